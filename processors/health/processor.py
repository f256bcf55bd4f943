"""The `health` processor. It hands each input and message to the run or the agent that it concerns."""

from collections.abc import Sequence
from typing import Any, get_args

import msgspec

from ...collector.model.batch import Batch, Observation
from ...collector.model.records import Record
from ...collector.plugins.components import Context, Processor, Step
from ...collector.plugins.forgetting import Whom
from ...collector.plugins.replies import ReplyJob
from ...collector.plugins.state import State
from . import inputs, migration, sorting
from .agents import GAUGE, AgentMessage, RunsReading, UnnamedReading, change_counts
from .config import Contracts, HealthConfig
from .judge import CLOCK_LAG, INBOXES, Judge, RunMessage
from .probes import OutcomeJob, ProgressJob, Scheduler
from .runs import RUNS, Runs
from .sorting import Unsorted
from .steering import Steerer

_KEYS_AT_ONCE = 200
"""Bounds a tick's time, and the runs that are in memory together."""


class Health(Processor[HealthConfig]):
    """Names each run's state from five signals: availability, progress, dependency, outcome and cost."""

    Config = HealthConfig
    remembers = True
    needs = ("assemble",)
    reads_observations = True
    safe_to_repeat = True
    uses_clock = True
    messages = (Unsorted, *get_args(RunMessage), *get_args(AgentMessage))
    state_version = 2

    def __init__(self, config: HealthConfig, context: Context) -> None:
        super().__init__(config, context)
        self._contracts = Contracts(config.contracts)
        self._probes = Scheduler(config.interval)
        self._steerer = Steerer(context.replies)
        context.replies.are_offered |= any(each.steer and each.steer.attempts for each in config.contracts)

    def placed_after(self, earlier: Sequence[Processor[Any]]) -> None:
        self._probes.redactors = [each.redact_text for each in earlier if each.redacts]

    def key_of(self, item: Record | Observation) -> None:
        """Records stay where they are, and their updates are sent to the runs."""

    def configured_keys(self) -> list[str]:
        return [key for contract in self.config.contracts for key in contract.match]

    def process(self, batch: Batch, step: Step) -> None:
        if not (batch.observations or batch.metrics):
            return
        judge = self._judge(batch, step)
        updates = inputs.read_updates(batch.observations, self._contracts)
        if step.partition.of > 1:
            sorting.send(updates, step)
        else:
            for update in updates:
                judge.receive(update)
        for record in batch.metrics:
            if record.message.name in self._contracts.counter_metrics:
                for reading in inputs.read_metric(record):
                    if reading.run.id:
                        judge.send(reading.run.key, RunsReading(reading.run.key, reading))
                    else:
                        judge.send(reading.run.agent, UnnamedReading(reading))
        self._finish(judge)

    def receive(self, messages: list[Unsorted | RunMessage | AgentMessage], batch: Batch, step: Step) -> None:
        judge = self._judge(batch, step)
        sorting.hold([update for each in messages if isinstance(each, Unsorted) for update in each.updates], step)
        # A run that is asked for must first have had the updates that came before its successor's.
        for message in (*sorting.release(step), *(each for each in messages if not isinstance(each, Unsorted))):
            judge.receive(message)
        self._finish(judge)

    def tick(self, batch: Batch, step: Step) -> None:
        judge = self._judge(batch, step)
        for update in sorting.release(step, everything=step.closing):
            judge.receive(update)
        for key in step.state.due(step.clock, limit=_KEYS_AT_ONCE):
            if key == GAUGE:
                judge.agents.write_gauge(batch)
            elif key == CLOCK_LAG:
                judge.check_clock_lag()
            elif key.startswith(INBOXES):
                judge.empty_inbox(key.removeprefix(INBOXES))
            elif key.startswith(RUNS) and (tracked := judge.runs.get(key.removeprefix(RUNS))):
                judge.review(tracked)
            else:
                step.state.delete(key)
        self._finish(judge)
        if step.closing:
            self._close(judge, batch, step)

    def finish(self, result: object, batch: Batch, step: Step) -> None:
        if isinstance(result, OutcomeJob | ProgressJob):
            judge = self._judge(batch, step)
            judge.take_result(result)
            judge.finish()
        elif isinstance(result, ReplyJob):
            advice = "if its hook timed out, install the hooks again with `agentcol setup`"
            self.context.stats.problem(self.context.id, f"an agent was gone before it could be sent back; {advice}")

    def migrate(self, version: int, step: Step) -> None:
        migration.from_version_1(step)

    @classmethod
    def forget(cls, whom: Whom, state: State) -> None:
        """Without a last record, which would name the run again."""
        runs = Runs(state)
        for key in state.keys(RUNS):
            tracked = runs.get(key.removeprefix(RUNS))
            if tracked and whom.is_in(msgspec.msgpack.encode(tracked)):
                runs.remove(tracked)
                if verdict := tracked.reported.verdict:
                    change_counts(state, tracked.run.agent, {verdict.state: -1})
            state.save()

    def _judge(self, batch: Batch, step: Step) -> Judge:
        return Judge(self.config, self._contracts, self.context.hasher, self._probes, self._steerer, batch, step)

    def _close(self, judge: Judge, batch: Batch, step: Step) -> None:
        keys = step.page(RUNS)
        for key in keys:
            if (tracked := judge.runs.get(key.removeprefix(RUNS))) and not tracked.reported.is_final:
                judge.write_final_record(tracked)
        judge.finish()
        if not keys:
            judge.agents.write_gauge(batch)

    def _finish(self, judge: Judge) -> None:
        """Store what has changed, and make room for the runs that are new."""
        judge.finish()
        if not judge.runs.has_grown or (excess := len(judge.runs) - self.config.max_runs) <= 0:
            return
        self.context.stats.problem(self.context.id, "there are more runs than `max_runs`; the oldest are forgotten")
        for key in judge.runs.silent_longest(excess):
            if tracked := judge.runs.get(key):
                judge.forget(tracked)
        judge.finish()
