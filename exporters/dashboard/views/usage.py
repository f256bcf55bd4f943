"""Usage by one key, as a table and as a chart over time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..queries.report import Row, Totals
from ..queries.usage import Activity
from ..status import Status
from .chart import Axis, Chart, chart
from .formats import compact, dollars

KEYS = {
    "model": "Model",
    "user": "Person",
    "team": "Team",
    "repo": "Repository",
    "tool": "Tool",
    "mcp_server": "MCP server",
    "agent": "Agent",
}
"""What the page offers, of all that calls can be grouped by."""
OF_TOOLS = ("tool", "mcp_server")
OTHERS = "all others"
SERIES = 5


@dataclass(frozen=True)
class Measure:
    name: str
    of: Callable[[Totals], float]
    format: Callable[[float], str]


COST = Measure("Cost", lambda totals: totals.cost or 0, dollars)
TOKENS = Measure("Tokens", lambda totals: totals.input + totals.output, compact)
CALLS = Measure("Calls", lambda totals: totals.calls, compact)


class Agent(NamedTuple):
    name: str
    activity: Activity | None
    """None for one that has sent signals, but no call."""
    run_counts: Mapping[Status, int]
    models: list[str]
    """The costliest first."""
    total: Totals


def total(rows: Iterable[Row]) -> Totals:
    return Totals.of([row.totals for row in rows])


def measure_for(totals: Totals) -> Measure:
    return next((measure for measure in (COST, TOKENS) if measure.of(totals)), CALLS)


def over_time(axis: Axis, steps: Sequence[Sequence[Row]], leaders: Mapping[str, str], measure: Measure) -> Chart:
    """Each step has a row for each value of one key. The `leaders`, with their labels, get a series of their own."""
    series = [[measure.of(total(row for row in step if row.keys[0] == name)) for step in steps] for name in leaders]
    rest = [measure.of(total(row for row in step if row.keys[0] not in leaders)) for step in steps]
    return chart(axis, [*zip(leaders.values(), series, strict=True), (OTHERS, rest)], measure.format)


def summed(rows: Iterable[Row]) -> list[Row]:
    """By their second key, the costliest first."""
    found = [Row((name,), total(group)) for name, group in _grouped(rows, 1).items()]
    return sorted(found, key=lambda row: _rank(row.totals))


def agents(
    activity: Sequence[Activity],
    usage: Sequence[Row],
    by_model: Sequence[Row],
    run_counts: Mapping[str, Mapping[Status, int]],
) -> list[Agent]:
    """The costliest first. The first key of each row is its agent."""
    active = {row.agent: row for row in activity}
    used, models = _grouped(usage, 0), _grouped(by_model, 0)
    found = [
        Agent(
            name,
            active.get(name),
            run_counts.get(name, {}),
            [row.keys[0] for row in summed(models[name]) if row.keys[0]],
            total(used[name]),
        )
        for name in sorted(active.keys() | run_counts.keys() | used.keys())
    ]
    return sorted(found, key=lambda agent: _rank(agent.total))


def _grouped(rows: Iterable[Row], position: int) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.keys[position]].append(row)
    return groups


def _rank(totals: Totals) -> tuple[float, float]:
    return -COST.of(totals), -TOKENS.of(totals)
