"""A pipeline in one partition. `run` and `replay` share it, and differ only in the time that they hand it.

Its processors form stages. The first, `prepare`, has those that come before any that remembers. Each processor that
remembers begins a keyed stage: what enters it is sorted by `key_of`, and what another partition owns goes into the
outbox. With one partition nothing is sorted, and a batch passes through all stages in one call.
"""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from ..model import parcel
from ..model.batch import Batch
from ..model.parcel import Parcel
from ..plugins.components import Job, Pages, Partition, Processor, StartError, Step
from ..plugins.state import HEADER, Header, State
from ..plugins.stats import Stat
from . import isolation, shuffle
from .clock import BETWEEN_SAVES, PULSE, Clock
from .storage.database import is_storage_failure
from .storage.versions import NewerFormatError, check_version

_WHOLE = Partition()


@dataclass(frozen=True, slots=True)
class AskedJob:
    run: Job
    stage: int


class _FirstReleaseClock(msgspec.Struct):
    """What `health` kept under the key `clock` before the core had a clock."""

    wall: int


class Pipeline:
    """The caller holds the transaction, and ends each piece of work with `save` or `discard`."""

    def __init__(
        self,
        name: str,
        processors: Sequence[Processor[Any]],
        connection: sqlite3.Connection,
        *,
        live: bool,
        partition: Partition = _WHOLE,
    ) -> None:
        self.name = name
        self.owners = [f"{each.context.id} {name}" for each in processors]
        """The names under which the processors keep their state."""
        self.clock = Clock(0, 0, live=live)
        self.outbox: list[tuple[int, bytes]] = []
        """Parcels in their wire form, each after its partition. The caller empties it, in the state's transaction."""
        self._live = live
        self._partition = partition
        self._stages = [(each, State(connection, owner)) for each, owner in zip(processors, self.owners, strict=True)]
        self._first_remembering = next((n for n, each in enumerate(processors) if each.remembers), len(processors))
        self._jobs: list[AskedJob] = []
        self._clock_saved = 0
        for place, processor in enumerate(processors):
            processor.placed_before(processors[place + 1 :])

    def start(self, now: int) -> None:
        """Set the clock, and migrate what an earlier release stored. Raises `StartError`."""
        headers = [state.get(HEADER, Header) if each.remembers else None for each, state in self._stages]
        if last := max(filter(None, headers), key=lambda header: header.clock, default=None):
            self.clock = Clock(last.clock, last.wall, live=self._live)
        else:
            # The first release's times are on the wall clock, so this one goes on from when that release last ran.
            states = (state for each, state in self._stages if each.context.id.partition("/")[0] == "health")
            stopped = max(
                (old.wall for state in states if (old := state.get("clock", _FirstReleaseClock))), default=now
            )
            self.clock = Clock(stopped, stopped, live=self._live)
        self.clock.resume(now)
        for stage, header in enumerate(headers):
            self._migrate(stage, header, now)

    def prepare(self, batch: Batch, now: int) -> None:
        """Run the leading processors, which remember nothing. Only then is the time of a raw record known."""
        for stage in range(self._first_remembering):
            self._process(stage, batch, now)
        for raw in batch.raw:
            batch.reject(raw, "this is not OTLP, and the pipeline has no `normalize` processor to read it")
        batch.raw.clear()

    def complete(self, batch: Batch, now: int) -> None:
        """Run the rest of the processors on a prepared batch."""
        self._pass_on(self._first_remembering, batch, now)

    def take(self, arrived: Parcel, now: int, *, closing: bool = False) -> Batch:
        """Run a parcel from an outbox through its processor and those after it."""
        stage = [each.context.id for each, _ in self._stages].index(arrived.processor)
        batch = arrived.batch
        self._process(stage, batch, now)
        if arrived.messages:
            step = self._step(stage, now, closing=closing)
            isolation.receive(self._stages[stage][0], arrived.messages, batch, step)
            self._end(stage, batch, step)
        self._pass_on(stage + 1, batch, now)
        return batch

    def tick(self, now: int) -> Batch:
        """What time alone brings. What one processor releases passes through those after it."""
        batch, clock = Batch(), self.clock.read(now)
        for stage, (processor, state) in enumerate(self._stages):
            self._enter(stage, batch, now)
            if processor.remembers and state.due(clock if processor.uses_clock else now, limit=1):
                step = self._step(stage, now)
                isolation.tick(processor, batch, step)
                self._end(stage, batch, step)
        return batch

    def close(self, now: int) -> Iterator[Batch]:
        """Nothing more will arrive. Each processor in turn releases what it holds, a page of its keys at a time."""
        for stage in range(len(self._stages)):
            yield from self.close_processor(stage, now)

    def close_processor(self, stage: int, now: int) -> Iterator[Batch]:
        pages, before = Pages(), None
        while pages.last_keys != before:
            before = dict(pages.last_keys)
            batch, step = Batch(), self._step(stage, now, closing=True)
            step.pages = pages
            isolation.tick(self._stages[stage][0], batch, step)
            self._end(stage, batch, step)
            self._pass_on(stage + 1, batch, now)
            yield batch

    def finish(self, job: AskedJob, result: object, now: int) -> Batch:
        """Hand a job's result to the processor that asked for it."""
        batch, step = Batch(), self._step(job.stage, now)
        isolation.finish(self._stages[job.stage][0], result, batch, step)
        self._end(job.stage, batch, step)
        self._pass_on(job.stage + 1, batch, now)
        return batch

    def next_due(self) -> int | None:
        """When to `tick`, on the wall clock."""
        times: list[int] = []
        for processor, state in self._stages:
            if not processor.remembers or (due := state.next_due()) is None:
                continue
            times.append(self.clock.wall_time_of(due) if processor.uses_clock else due)
            if processor.uses_clock and self._live:
                times.append(self.clock.wall + PULSE)
        return min(times, default=None)

    def save(self) -> list[AskedJob]:
        """Write the processors' state, and return the jobs to run once that is committed."""
        if self._live and abs(self.clock.wall - self._clock_saved) >= BETWEEN_SAVES:
            self._clock_saved = self.clock.wall
            for processor, state in self._stages:
                if processor.uses_clock:
                    state.put(HEADER, self._header(processor))
        for _, state in self._stages:
            state.save()
        jobs, self._jobs = self._jobs, []
        return jobs

    def discard(self) -> None:
        for _, state in self._stages:
            state.discard()
        self._jobs.clear()
        self.outbox.clear()
        self._clock_saved = 0

    def _header(self, processor: Processor[Any]) -> Header:
        return Header(processor.state_version, self.clock.time, self.clock.wall)

    def _migrate(self, stage: int, header: Header | None, now: int) -> None:
        processor, state = self._stages[stage]
        version = header.version if header else 1
        state.discard()
        if version == processor.state_version:
            return
        try:
            check_version(f"`{processor.context.id}` state", version, processor.state_version)
            with state.attempt():
                if state.keys(limit=1):
                    processor.migrate(version, self._step(stage, now))
                state.put(HEADER, self._header(processor))
        except NewerFormatError as error:
            raise StartError(f"cannot use the data directory: {error}") from None
        except Exception as error:
            processor.context.stats.fault(processor.context.id, error)
            cause = error if is_storage_failure(error) else type(error).__name__
            raise StartError(
                f"`{processor.context.id}` cannot migrate its state, which is unchanged: {cause}"
            ) from None

    def _step(self, stage: int, now: int, *, closing: bool = False) -> Step:
        clock = self.clock.read(now) if stage >= self._first_remembering else now
        return Step(now, self._stages[stage][1], self._live, closing, clock=clock, partition=self._partition)

    def _pass_on(self, first: int, batch: Batch, now: int) -> None:
        for stage in range(first, len(self._stages)):
            self._enter(stage, batch, now)

    def _enter(self, stage: int, batch: Batch, now: int) -> None:
        processor = self._stages[stage][0]
        if self._partition.of > 1 and processor.remembers:
            shares = shuffle.by_partition(processor, batch, self._partition)
            batch.clear()
            batch.merge(shares.pop(self._partition.number, Batch()))
            for number, share in shares.items():
                self.outbox.append((number, parcel.encode(Parcel(self.name, processor.context.id, share))))
        self._process(stage, batch, now)

    def _process(self, stage: int, batch: Batch, now: int) -> None:
        if batch:
            step = self._step(stage, now)
            isolation.process(self._stages[stage][0], batch, step)
            self._end(stage, batch, step)

    def _end(self, stage: int, batch: Batch, step: Step) -> None:
        processor = self._stages[stage][0]
        while step.sent:
            messages = defaultdict[int, list[msgspec.Struct]](list)
            for key, message in step.sent:
                messages[self._partition.owner_of(key)].append(message)
            step.sent.clear()
            own = messages.pop(self._partition.number, None)
            for number, each in messages.items():
                self.outbox.append((number, parcel.encode(Parcel(self.name, processor.context.id, messages=each))))
            if own:
                isolation.receive(processor, own, batch, step)
        self._jobs += [AskedJob(job, stage) for job in step.jobs]
        if not batch.drops:
            return
        dropped = Counter[tuple[str, str]]()
        for record, reason in batch.sweep():
            dropped[record.signal, reason] += record.count
        for (signal, reason), count in dropped.items():
            processor.context.stats.count(
                Stat.DROPPED, count, component=processor.context.id, signal=signal, reason=reason
            )
