"""A receiver's way into the engine: a request is prepared on a lane's thread, and then stored on the engine's."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from ...model.batch import Batch, Rejection
from ...model.records import Signal
from ...model.slices import is_one_slice, slices_of
from ...plugins.components import OverloadedError
from ...plugins.stats import Stat, Stats
from ..storage.store import Store
from .backlog import Backlog
from .lanes import Lane, Lanes
from .routing import count_items
from .thread import Engine
from .work import Checkpoint, Parcels, Prepared, RefusedError, Work


@dataclass(frozen=True, slots=True)
class Machinery:
    """What the intakes of all receivers share."""

    lanes: Lanes
    engine: Engine
    backlog: Backlog
    work: Work
    store: Store


class EngineIntake:
    def __init__(self, receiver: str, signals: Collection[Signal], machinery: Machinery, stats: Stats) -> None:
        self._receiver = receiver
        self._signals = signals
        self._lanes, self._engine, self._backlog = machinery.lanes, machinery.engine, machinery.backlog
        self._work, self._store = machinery.work, machinery.store
        self._stats = stats

    async def accept(self, batch: Batch, checkpoint: Mapping[str, bytes | None] | None = None) -> None:
        if not batch and not checkpoint:
            return
        if not is_one_slice(batch):
            # Slicing empties a batch, and a receiver may hand this one in again after a refusal.
            copy = Batch()
            copy.extend(batch)
            batch.rejections += await self._accept_slices(iter([copy]), checkpoint or {})
            return
        lane = self._lanes.of(batch)
        try:
            async with lane.places:
                batch.rejections += await self._store_whole(lane, batch, checkpoint or {})
        except OverloadedError as error:
            self._count_refusal(error)
            raise

    async def accept_slices(self, slices: Iterator[Batch]) -> list[Rejection]:
        return await self._accept_slices(slices, {})

    async def checkpoint(self) -> dict[str, bytes]:
        return await self._engine.read(lambda: self._store.checkpoint(self._receiver))

    async def _accept_slices(self, batches: Iterator[Batch], checkpoint: Checkpoint) -> list[Rejection]:
        lane, slices = self._lanes.large, chain.from_iterable(map(slices_of, batches))
        try:
            async with lane.places:
                first = await lane.run(lambda: [each for _ in range(2) if (each := next(slices, None)) is not None])
                if len(first) < 2:
                    return await self._store_whole(lane, first[0] if first else Batch(), checkpoint)
                # Popped, so that nothing holds a slice that is done.
                return await self._store_slices(lane, chain((first.pop(0) for _ in range(2)), slices), checkpoint)
        except OverloadedError as error:
            self._count_refusal(error)
            raise

    async def _store_whole(self, lane: Lane, batch: Batch, checkpoint: Checkpoint) -> list[Rejection]:
        counts = count_items(batch)

        def prepare() -> Prepared:
            return self._work.prepare(self._receiver, batch, time.time_ns())

        def accept(prepared: Prepared) -> list[Rejection]:
            return self._work.accept(prepared, checkpoint, time.time_ns())

        is_tiny = lane is self._lanes.tiny
        if is_tiny and not self._work.preparing_may_wait:
            # Passing through one more thread would double the context switches, which cost more than preparing it.
            rejections = await self._engine.write(lambda: accept(prepare()))
        else:
            rejections = await self._engine.write_after(lane.thread, prepare, accept, urgent=is_tiny)
        return rejections + self._count_accepted(counts, rejections)

    async def _store_slices(self, lane: Lane, slices: Iterator[Batch], checkpoint: Checkpoint) -> list[Rejection]:
        parcels = Parcels(self._receiver, self._backlog.new_name())
        counts = Counter[Signal]()

        def prepare_next() -> bool:
            if (batch := next(slices, None)) is not None:
                counts.update(count_items(batch))
                self._work.prepare_slice(parcels, batch, time.time_ns())
            return batch is not None

        try:
            while await lane.run(prepare_next):
                await self._engine.write(lambda: self._work.put_slice(parcels, time.time_ns()), urgent=False)
            is_through, rejections = self._backlog.expect(parcels.request)
            if await self._engine.write(lambda: self._work.admit(parcels, checkpoint, time.time_ns()), urgent=False):
                self._backlog.wake()
                await is_through.wait()
        except BaseException:
            # What cannot be removed now goes at the next start.
            with suppress(RefusedError):
                await self._engine.write(lambda: self._work.withdraw(parcels.request), urgent=False)
            self._backlog.wake()
            raise
        finally:
            self._backlog.release(parcels.request)
        rejections = parcels.rejections + rejections
        return rejections + self._count_accepted(counts, rejections)

    def _count_refusal(self, error: OverloadedError) -> None:
        reason = error.reason if isinstance(error, RefusedError) else "processor"
        self._stats.count(Stat.REFUSED, receiver=self._receiver, reason=reason)

    def _count_accepted(self, counts: Mapping[Signal, int], rejections: list[Rejection]) -> list[Rejection]:
        """Returns the signals that no pipeline takes."""
        unwanted: list[Rejection] = []
        for signal, count in counts.items():
            if signal in self._signals:
                rejected = sum(each.count for each in rejections if each.signal is signal)
                self._stats.count(Stat.ACCEPTED, max(count - rejected, 0), receiver=self._receiver, signal=signal)
            else:
                unwanted.append(Rejection(f"no pipeline takes in {signal} from this receiver", count=count))
        return unwanted
