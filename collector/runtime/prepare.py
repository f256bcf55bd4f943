"""A pipeline's first stage: its leading processors, which remember nothing. It may run on any thread or machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from ..model.batch import Batch
from ..plugins.components import Job, Processor, Step
from ..plugins.state import State, create_state_table
from . import isolation
from .storage.database import connect


@dataclass(frozen=True, slots=True)
class AskedJob:
    run: Job
    position: int
    """Of the processor that asked, in its pipeline."""


class Preparation:
    def __init__(self, processors: Sequence[Processor[Any]], *, live: bool) -> None:
        """`processors` are all of a pipeline's."""
        self.processors = list(takewhile(lambda each: not each.remembers, processors))
        # A plug-in may use `step.state` without saying that it remembers. What it puts there stays in memory.
        self._memory = connect(None)
        create_state_table(self._memory)
        self.states = [State(self._memory, each.context.id) for each in self.processors]
        self._live = live

    def __del__(self) -> None:
        self._memory.close()

    def run(self, batch: Batch, now: int, *, first: int = 0) -> list[AskedJob]:
        """Afterwards no raw record is left. Raises `OverloadedError` if a processor asks the sender to try again."""
        jobs: list[AskedJob] = []
        for position, processor in enumerate(self.processors[first:], first):
            if batch:
                step = Step(now, self.states[position], self._live, clock=now, may_refuse=self._live)
                isolation.process(processor, batch, step)
                isolation.count_drops(processor, batch)
                jobs += [AskedJob(job, position) for job in step.jobs]
        for raw in batch.raw:
            batch.reject(raw, "this is not OTLP, and the pipeline has no `normalize` processor to read it")
        batch.raw.clear()
        return jobs

    def finish(self, job: AskedJob, result: object, batch: Batch, now: int) -> list[AskedJob]:
        """Hand over a job's result, and prepare what that adds to `batch`. Raises `OverloadedError`."""
        processor, step = self.processors[job.position], Step(now, self.states[job.position], self._live, clock=now)
        isolation.finish(processor, result, batch, step)
        isolation.count_drops(processor, batch)
        return [AskedJob(each, job.position) for each in step.jobs] + self.run(batch, now, first=job.position + 1)
