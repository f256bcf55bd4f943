"""A pipeline: one loop over processors. `run` and `replay` share it, and differ only in the clock they hand it."""

import sqlite3
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..model.batch import Batch
from ..plugins.components import Job, Processor, Step
from ..plugins.state import State
from ..plugins.stats import Stat
from . import isolation


@dataclass(frozen=True, slots=True)
class AskedJob:
    run: Job
    stage: int


class Pipeline:
    """The caller holds the transaction, and ends each piece of work with `save` or `discard`."""

    def __init__(
        self, name: str, processors: Sequence[Processor[Any]], connection: sqlite3.Connection, *, live: bool
    ) -> None:
        self.name = name
        self._live = live
        self.owners = [f"{each.context.id} {name}" for each in processors]
        """The names under which the processors keep their state."""
        self._stages = [(each, State(connection, owner)) for each, owner in zip(processors, self.owners, strict=True)]
        self._first_remembering = next((n for n, each in enumerate(processors) if each.remembers), len(processors))
        self._jobs: list[AskedJob] = []

    def prepare(self, batch: Batch, now: int) -> None:
        """Run the leading processors, which remember nothing. Only then is the time of a raw record known."""
        for stage in range(self._first_remembering):
            self._process(stage, batch, now)
        for raw in batch.raw:
            batch.reject(raw, "this is not OTLP, and the pipeline has no `normalize` processor to read it")
        batch.raw.clear()

    def complete(self, batch: Batch, now: int) -> None:
        """Run the rest of the processors on a prepared batch."""
        for stage in range(self._first_remembering, len(self._stages)):
            self._process(stage, batch, now)

    def tick(self, now: int, *, closing: bool = False) -> Batch:
        """What time alone brings. What one processor releases passes through those after it."""
        batch = Batch()
        for stage, (processor, state) in enumerate(self._stages):
            self._process(stage, batch, now)
            if closing or (processor.remembers and state.due(now, limit=1)):
                step = Step(now, state, self._live, closing)
                isolation.tick(processor, batch, step)
                self._end(stage, batch, step)
        return batch

    def finish(self, job: AskedJob, result: object, now: int) -> Batch:
        """Hand a job's result to the processor that asked for it."""
        batch = Batch()
        processor, state = self._stages[job.stage]
        step = Step(now, state, self._live)
        isolation.finish(processor, result, batch, step)
        self._end(job.stage, batch, step)
        for stage in range(job.stage + 1, len(self._stages)):
            self._process(stage, batch, now)
        return batch

    def next_due(self) -> int | None:
        times = (state.next_due() for processor, state in self._stages if processor.remembers)
        return min((time for time in times if time is not None), default=None)

    def save(self) -> list[AskedJob]:
        """Write the processors' state, and return the jobs to run once that is committed."""
        for _, state in self._stages:
            state.save()
        jobs, self._jobs = self._jobs, []
        return jobs

    def discard(self) -> None:
        for _, state in self._stages:
            state.discard()
        self._jobs.clear()

    def _process(self, stage: int, batch: Batch, now: int) -> None:
        if batch:
            processor, state = self._stages[stage]
            step = Step(now, state, self._live)
            isolation.process(processor, batch, step)
            self._end(stage, batch, step)

    def _end(self, stage: int, batch: Batch, step: Step) -> None:
        self._jobs += [AskedJob(job, stage) for job in step.jobs]
        if not batch.drops:
            return
        context = self._stages[stage][0].context
        dropped = Counter[tuple[str, str]]()
        for record, reason in batch.sweep():
            dropped[record.signal, reason] += record.count
        for (signal, reason), count in dropped.items():
            context.stats.count(Stat.DROPPED, count, component=context.id, signal=signal, reason=reason)
