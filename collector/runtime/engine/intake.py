"""A receiver's way into the engine."""

import time
from collections.abc import Collection, Mapping

from ...model.batch import Batch, Rejection
from ...model.records import Signal
from ...plugins.stats import Stat, Stats
from ..storage.store import Store
from .routing import count_items
from .thread import Engine
from .work import RefusedError, Work


class EngineIntake:
    def __init__(
        self, receiver: str, signals: Collection[Signal], engine: Engine, work: Work, store: Store, stats: Stats
    ) -> None:
        self._receiver = receiver
        self._signals = signals
        self._engine = engine
        self._work = work
        self._store = store
        self._stats = stats

    async def accept(self, batch: Batch, checkpoint: Mapping[str, bytes | None] | None = None) -> None:
        if not batch and not checkpoint:
            return
        counts = count_items(batch)
        try:
            batch.rejections += await self._engine.write(
                lambda: self._work.accept(self._receiver, batch, checkpoint or {}, time.time_ns())
            )
        except RefusedError as error:
            self._stats.count(Stat.REFUSED, receiver=self._receiver, reason=error.reason)
            raise
        for signal, count in counts.items():
            if signal in self._signals:
                self._stats.count(Stat.ACCEPTED, count, receiver=self._receiver, signal=signal)
            else:
                batch.rejections.append(Rejection(f"no pipeline takes in {signal} from this receiver", count=count))

    async def checkpoint(self) -> dict[str, bytes]:
        return await self._engine.read(lambda: self._store.checkpoint(self._receiver))
