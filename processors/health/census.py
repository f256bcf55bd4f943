"""How many runs there are, by agent and state."""

from collections import Counter

import msgspec
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from ...collector.agents import names
from ...collector.agents.health.record import RUNS_GAUGE, STATE, HealthState
from ...collector.model.attributes import Attributes
from ...collector.model.records import MetricRecord, Resource, Scope
from ...collector.plugins.state import State
from .output import SCOPE

_PREFIX = "census:"
_MAX_AGENTS = 200
"""The runs of further agents share one series a state."""


class _Counts(msgspec.Struct, gc=False):
    agent: str
    runs: dict[HealthState, int] = {}


def move(state: State, agent: str, before: HealthState | None, after: HealthState | None) -> None:
    if before is after:
        return
    counts = state.get(_PREFIX + agent, _Counts) or _Counts(agent)
    if before is not None:
        counts.runs[before] = counts.runs.get(before, 1) - 1
    if after is not None:
        counts.runs[after] = counts.runs.get(after, 0) + 1
    state.put(_PREFIX + agent, counts)


def gauge(state: State, now: int) -> MetricRecord | None:
    """A state that a run has left is told as 0, and an agent without runs is told so once."""
    series = Counter[tuple[str | None, HealthState]]()
    for position, key in enumerate(state.keys(_PREFIX)):
        if counts := state.get(key, _Counts):
            for health, runs in counts.runs.items():
                series[counts.agent if position < _MAX_AGENTS else None, health] += runs
            if not any(counts.runs.values()):
                state.delete(key)
    if not series:
        return None
    metric = Metric(name=RUNS_GAUGE, unit="{run}", description="The runs that health knows, by agent and state.")
    for (agent, health), runs in series.items():
        point = metric.gauge.data_points.add(time_unix_nano=now, as_int=runs)
        owner = {"otel.metric.overflow": True} if agent is None else {names.AGENT_NAME: agent}
        Attributes(point.attributes).update({**owner, STATE: health})
    return MetricRecord(metric, Resource.of({names.SERVICE_NAME: "agentcol"}), Scope.named(SCOPE))
