"""What the runs of one agent share. It belongs to the agent's name, and runs reach it only by these messages.

- Questions. An answer ends the wait with its key in any run of the agent, whichever of the two arrives first.
  The AI SDK asks for an approval in one trace and gets it in the next, which is another run (`ai-sdk/v7-approval`).
- Which run is meant by a metric that names only the agent or a conversation.
- How many runs are in each state, for the gauge.
"""

from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias

import msgspec
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from ...collector.agents import names
from ...collector.agents.facts import Run
from ...collector.agents.hashing import Key
from ...collector.agents.health.record import RUNS_GAUGE, STATE, HealthState
from ...collector.model.attributes import Attributes
from ...collector.model.batch import Batch
from ...collector.model.records import MetricRecord, Resource, Scope
from ...collector.model.times import MINUTE
from ...collector.plugins.components import Step
from ...collector.plugins.state import State
from .config import HealthConfig
from .inputs import MetricReading
from .report import SCOPE

GAUGE = "gauge"
"""Due when the gauge is next written. Its value is false once the gauge for the collector's stop is written."""
_QUESTIONS = "question:"
_ALIASES = "alias:"
_COUNTS = "census:"  # As release 0.1.0 stored it.
_ANSWER_KEPT = 10 * MINUTE
_MAX_WAITING_RUNS = 8
_MAX_AGENTS = 200
"""In the gauge, the runs of further agents share one series for each state."""


class Asked(msgspec.Struct, frozen=True, gc=False):
    run: Run
    keys: tuple[Key, ...]
    time: int


class Answered(msgspec.Struct, frozen=True, gc=False):
    run: Run
    keys: tuple[Key, ...]
    time: int
    only_if_asked: bool
    """A tool call answers the request to approve it. Most calls had none, and nothing is stored for them."""


class ReadsMetric(msgspec.Struct, frozen=True, gc=False):
    """This run is now the one meant by a point that names only its conversation, or only its agent."""

    run: Run


class CountsChanged(msgspec.Struct, frozen=True, gc=False):
    agent: str
    changes: dict[HealthState, int]


class UnnamedReading(msgspec.Struct, frozen=True, gc=False):
    """A reading that has no run id."""

    reading: MetricReading


class AnsweredElsewhere(msgspec.Struct, frozen=True, gc=False):
    """To a run that waits: another run had the answer."""

    run_key: str
    keys: tuple[Key, ...]
    time: int


class RunsReading(msgspec.Struct, frozen=True, gc=False):
    """To a run: a reading that is meant for it."""

    run_key: str
    reading: MetricReading


AgentMessage: TypeAlias = Asked | Answered | ReadsMetric | CountsChanged | UnnamedReading


class _Question(msgspec.Struct, omit_defaults=True, gc=False):
    runs: list[str] = []
    answer_time: int = 0


class _Counts(msgspec.Struct, gc=False):
    agent: str
    runs: dict[HealthState, int] = {}


class Agents:
    """The agents that one partition owns."""

    def __init__(self, config: HealthConfig, step: Step) -> None:
        self._interval = config.interval
        self._step = step
        self._state = step.state
        self._expiry = step.clock + config.retention

    def receive(self, message: AgentMessage) -> list[AnsweredElsewhere | RunsReading]:
        """Returns the messages that it has for runs."""
        match message:
            case Asked():
                return list(self._ask(message))
            case Answered():
                return list(self._answer(message))
            case ReadsMetric(run):
                for agent_id, conversation in {("", run.conversation), (run.agent_id, ""), ("", "")}:
                    self._state.put(_alias(Run(run.agent, "", agent_id, conversation)), run.key, due=self._expiry)
            case UnnamedReading(reading):
                if run_key := self._state.get(_alias(reading.run), str):
                    return [RunsReading(run_key, reading)]
            case CountsChanged(agent, changes):
                change_counts(self._state, agent, changes)
                if not self._state.get(GAUGE, bool):
                    self._schedule_gauge(is_final=False)
        return []

    def write_gauge(self, batch: Batch) -> None:
        if self._step.closing and self._state.get(GAUGE, bool) is False:
            self._schedule_gauge(is_final=True)
        elif gauge := self._gauge():
            batch.metrics.append(gauge)
            self._schedule_gauge(is_final=self._step.closing)
        else:
            self._state.delete(GAUGE)

    def _schedule_gauge(self, *, is_final: bool) -> None:
        """A replay writes it only at its end."""
        self._state.put(GAUGE, not is_final, due=self._step.clock + self._interval if self._step.live else None)

    def _gauge(self) -> MetricRecord | None:
        """A state that a run has left is reported as 0, and an agent without runs is reported one last time."""
        series = Counter[tuple[str | None, HealthState]]()
        for position, key in enumerate(self._state.keys(_COUNTS)):
            if counts := self._state.get(key, _Counts):
                for health, runs in counts.runs.items():
                    series[counts.agent if position < _MAX_AGENTS else None, health] += runs
                if not any(counts.runs.values()):
                    self._state.delete(key)
        if not series:
            return None
        metric = Metric(name=RUNS_GAUGE, unit="{run}", description="The runs that health knows, by agent and state.")
        for (agent, health), runs in series.items():
            point = metric.gauge.data_points.add(time_unix_nano=self._step.now, as_int=runs)
            owner = {"otel.metric.overflow": True} if agent is None else {names.AGENT_NAME: agent}
            Attributes(point.attributes).update({**owner, STATE: health})
        return MetricRecord(metric, Resource.of({names.SERVICE_NAME: "agentcol"}), Scope.named(SCOPE))

    def _ask(self, asked: Asked) -> Iterator[AnsweredElsewhere]:
        run_key = asked.run.key
        for key in asked.keys:
            question = self._state.get(_question(asked.run, key), _Question) or _Question()
            if question.answer_time >= asked.time:
                yield AnsweredElsewhere(run_key, (key,), question.answer_time)
            else:
                question.runs = [*(each for each in question.runs if each != run_key), run_key][-_MAX_WAITING_RUNS:]
                self._state.put(_question(asked.run, key), question, due=self._expiry)

    def _answer(self, answered: Answered) -> Iterator[AnsweredElsewhere]:
        for key in answered.keys:
            name = _question(answered.run, key)
            question = self._state.get(name, _Question)
            if question is None and answered.only_if_asked:
                continue
            question = question or _Question()
            for run_key in question.runs:
                if run_key != answered.run.key:
                    yield AnsweredElsewhere(run_key, (key,), answered.time)
            closed = _Question([], max(question.answer_time, answered.time))
            self._state.put(name, closed, due=self._step.clock + _ANSWER_KEPT)


def change_counts(state: State, agent: str, changes: dict[HealthState, int]) -> None:
    counts = state.get(_COUNTS + agent, _Counts) or _Counts(agent)
    for health, change in changes.items():
        counts.runs[health] = counts.runs.get(health, 0) + change
    state.put(_COUNTS + agent, counts)


def _question(run: Run, key: Key) -> str:
    return f"{_QUESTIONS}{key.hex()}:{run.agent}"


def _alias(run: Run) -> str:
    return _ALIASES + Run(run.agent, f"c{run.conversation}" if run.conversation else f"a{run.agent_id}").key
