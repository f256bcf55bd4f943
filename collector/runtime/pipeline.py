"""A pipeline in one partition. `run` and `replay` share it, and differ only in the time that they hand it.

Its processors form stages. The first, `prepare`, has those that come before any that remembers. Each processor that
remembers begins a keyed stage: what enters it is sorted by `key_of`, and what another partition owns goes into the
outbox. With one partition nothing is sorted, and a batch passes through all stages in one call.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ..model import parcel
from ..model.batch import Batch
from ..model.parcel import Parcel, UnreadableError
from ..plugins.components import WHOLE, Pages, Partition, Processor, Step
from ..plugins.state import HEADER, Header, State
from . import isolation, shuffle
from .clock import BETWEEN_SAVES, Clock
from .migration import migrate
from .prepare import AskedJob, Preparation


class Pipeline:
    """The caller holds the transaction, and ends each piece of work with `save` or `discard`."""

    def __init__(
        self,
        name: str,
        processors: Sequence[Processor[Any]],
        connection: sqlite3.Connection,
        *,
        live: bool,
        partition: Partition = WHOLE,
    ) -> None:
        self.name = name
        self.owners = [f"{each.context.id} {name}" for each in processors]
        """The names under which the processors keep their state."""
        self.clock = Clock(live=live)
        self.outbox: list[tuple[int, bytes]] = []
        """Parcels in their wire form, each after its partition. The caller empties it, in the state's transaction."""
        self.settled = 0
        """For `Step.settled`. The caller raises it."""
        self._live = live
        self._partition = partition
        self.preparation = Preparation(processors, live=live)
        self._processors = processors
        self._first_keyed = len(self.preparation.processors)
        stored = [State(connection, owner, exclusive=not live) for owner in self.owners[self._first_keyed :]]
        self._states = [*self.preparation.states, *stored]
        self._keyed = list(zip(processors[self._first_keyed :], stored, strict=True))
        self._remembering = [(processor, state) for processor, state in self._keyed if processor.remembers]
        self._jobs: list[AskedJob] = []
        self._clock_saved = 0
        for place, processor in enumerate(processors):
            processor.placed_before(processors[place + 1 :])
            processor.placed_after(processors[:place])

    def start(self, now: int) -> None:
        """Set the clock, and migrate what an earlier release stored. Raises `StartError`."""
        self.clock.resume([state for _, state in self._remembering], now)
        for position, processor in enumerate(self._processors):
            if processor.remembers:
                migrate(processor, self._step(position, now))

    def prepare(self, batch: Batch, now: int) -> None:
        """Run the first stage here and now. Only then is the time of a raw record known."""
        self._jobs += self.preparation.run(batch, now)

    def complete(self, batch: Batch, now: int) -> None:
        """Run the keyed stages on a prepared batch."""
        self._pass_on(self._first_keyed, batch, now)

    def deal(self, batch: Batch, keyless_to: Partition, arrived: int = 0) -> list[tuple[int, bytes]]:
        """In place of `complete`: a prepared batch as parcels, each after its partition. It touches no state."""
        shares = {keyless_to.number: batch}
        if self._keyed and keyless_to.of > 1:
            self._keyed[0][0].survey(batch)
            shares = shuffle.by_partition(self._keyed[0][0], batch, keyless_to)
        return [(n, parcel.encode(Parcel(self.name, batch=share, arrived=arrived))) for n, share in shares.items()]

    def message_types(self, processor: str) -> Sequence[type[msgspec.Struct]]:
        """For `parcel.decode`. Raises `UnreadableError`."""
        return self._processors[self._position_of(processor)].messages if processor else ()

    def take(self, parcels: Sequence[Parcel], now: int, *, closing: bool = False) -> Batch:
        """Run parcels that were dealt or sent to this partition through their processors and those after them.

        The first processor gets one request at a time, as on one machine. Each later one gets all as one batch.
        """
        batch, waiting = Batch(), defaultdict[int, list[Parcel]](list)
        for each in parcels:
            waiting[self._position_of(each.processor)].append(each)
            self.settled = max(self.settled, each.settled)
        for each in waiting[self._first_keyed]:
            if self._keyed:
                self._process(self._first_keyed, each.batch, now, each.arrived)
                self._receive(self._first_keyed, each.messages, each.batch, now, each.arrived, closing=closing)
            batch.merge(each.batch)
        for position in range(self._first_keyed + 1, len(self._processors)):
            self._keep_own_share(position, batch)
            own, batch = batch, Batch()
            for share in (*(each.batch for each in waiting[position]), own):
                batch.merge(share)
            self._process(position, batch, now)
            messages = [message for each in waiting[position] for message in each.messages]
            self._receive(position, messages, batch, now, closing=closing)
        return batch

    def tick(self, now: int) -> Batch:
        """What time alone brings. What one processor releases passes through those after it."""
        batch, clock = Batch(), self.clock.read(now)
        for position, (processor, state) in enumerate(self._keyed, self._first_keyed):
            self._enter(position, batch, now)
            if processor.remembers and state.is_due(clock if processor.uses_clock else now):
                step = self._step(position, now)
                isolation.tick(processor, batch, step)
                self._end(position, batch, step)
        return batch

    def close(self, now: int) -> Iterator[Batch]:
        """Nothing more will arrive. Each processor in turn releases what it holds, a page of its keys at a time."""
        for position in range(len(self._processors)):
            yield from self.close_processor(position, now)

    def close_processor(self, position: int, now: int) -> Iterator[Batch]:
        """Of several partitions, all must close one processor and empty their outboxes before any closes the next."""
        pages, before = Pages(), None
        while pages.last_keys != before:
            before, now = dict(pages.last_keys), max(now, self.clock.wall)
            batch, step = Batch(), self._step(position, now, closing=True)
            step.pages = pages
            isolation.tick(self._processors[position], batch, step)
            self._end(position, batch, step)
            self._pass_on(position + 1, batch, now)
            yield batch

    def finish(self, job: AskedJob, result: object, now: int) -> Batch:
        """Hand a job's result to the processor that asked for it."""
        batch, step = Batch(), self._step(job.position, now)
        isolation.finish(self._processors[job.position], result, batch, step)
        self._end(job.position, batch, step)
        self._pass_on(job.position + 1, batch, now)
        return batch

    def next_due(self) -> int | None:
        """When to `tick`, on the wall clock."""
        times = [
            self.clock.when_to_read(due) if processor.uses_clock else due
            for processor, state in self._remembering
            if (due := state.earliest_due()) is not None
        ]
        return min(times) if times else None

    def save(self) -> list[AskedJob]:
        """Write the processors' state, and return the jobs to run once that is committed."""
        if self._live and abs(self.clock.wall - self._clock_saved) >= BETWEEN_SAVES:
            self._clock_saved = self.clock.wall
            for processor, state in self._remembering:
                if processor.uses_clock:
                    state.put(HEADER, Header(processor.state_version, self.clock.time, self.clock.wall))
        for _, state in self._keyed:
            state.save()
        jobs, self._jobs = self._jobs, []
        return jobs

    def discard(self) -> None:
        """Also after a transaction has been rolled back, or the state has been changed from outside."""
        for _, state in self._keyed:
            state.discard()
        self._jobs.clear()
        self.outbox.clear()
        self._clock_saved = 0

    def _position_of(self, id: str) -> int:
        if not id:
            return self._first_keyed
        for position, (processor, _) in enumerate(self._keyed, self._first_keyed):
            if processor.context.id == id:
                return position
        raise UnreadableError(f"a parcel is for `{id}`, which the pipeline `{self.name}` does not have")

    def _step(self, position: int, now: int, *, closing: bool = False) -> Step:
        state = self._states[position]
        clock = self.clock.read(now)
        return Step(now, state, self._live, closing, clock=clock, partition=self._partition, settled=self.settled)

    def _pass_on(self, first: int, batch: Batch, now: int) -> None:
        for position in range(first, len(self._processors)):
            self._enter(position, batch, now)

    def _enter(self, position: int, batch: Batch, now: int) -> None:
        if self._partition.of > 1:
            self._keep_own_share(position, batch)
        self._process(position, batch, now)

    def _keep_own_share(self, position: int, batch: Batch) -> None:
        processor = self._processors[position]
        if self._partition.of > 1 and processor.remembers and batch:
            shares = shuffle.by_partition(processor, batch, self._partition)
            batch.clear()
            batch.merge(shares.pop(self._partition.number, Batch()))
            for number, share in shares.items():
                self.outbox.append((number, parcel.encode(Parcel(self.name, processor.context.id, share))))

    def _process(self, position: int, batch: Batch, now: int, arrived: int = 0) -> None:
        if batch:
            step = self._step(position, now)
            isolation.process(self._processors[position], batch, step)
            self._end(position, batch, step, arrived)

    def _receive(
        self, position: int, messages: list[msgspec.Struct], batch: Batch, now: int, arrived: int = 0, *, closing: bool
    ) -> None:
        if messages:
            step = self._step(position, now, closing=closing)
            isolation.receive(self._processors[position], messages, batch, step)
            self._end(position, batch, step, arrived)

    def _end(self, position: int, batch: Batch, step: Step, arrived: int = 0) -> None:
        """`arrived` is the time of the request that caused the step, if one did."""
        processor = self._processors[position]
        while step.sent:
            messages = defaultdict[int, list[msgspec.Struct]](list)
            for key, message in step.sent:
                messages[self._partition.owner_of(key)].append(message)
            step.sent.clear()
            own = messages.pop(self._partition.number, None)
            for number, each in messages.items():
                sent = Parcel(self.name, processor.context.id, Batch(), each, arrived, self.settled)
                self.outbox.append((number, parcel.encode(sent)))
            if own:
                isolation.receive(processor, own, batch, step)
        if arrived or self._partition.of > 1:
            for observation in batch.observations:
                observation.arrived = observation.arrived or arrived or step.now
        if step.jobs:
            self._jobs += [AskedJob(job, position) for job in step.jobs]
        isolation.count_drops(processor, batch)
