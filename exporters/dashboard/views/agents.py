"""What each agent has done and used."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ....collector.model.times import DAY
from ..queries.report import Row, Totals
from ..queries.usage import Activity
from ..status import Status
from .chart import Axis, Chart, chart
from .formats import compact, dollars

BY = ("agent", "subagent", "model")
"""The keys of the rows of usage below."""


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    activity: Activity | None
    """None for one that has sent signals, but no call."""
    census: Mapping[Status, int]
    usage: Sequence[Row]
    total: Totals

    @property
    def models(self) -> dict[str, Totals]:
        return _totals(self.usage, lambda row: row.keys[2] or "unknown model")

    @property
    def subagents(self) -> dict[str, Totals]:
        return _totals((row for row in self.usage if row.keys[1]), lambda row: row.keys[1])


def agents(
    activity: Sequence[Activity], usage: Sequence[Row], census: Mapping[str, Mapping[Status, int]]
) -> list[Agent]:
    """The costliest first."""
    active = {row.agent: row for row in activity}
    used = _grouped(usage, lambda row: row.keys[0])
    found = [
        Agent(name, active.get(name), census.get(name, {}), used[name], total(used[name]))
        for name in active.keys() | census.keys() | used.keys()
    ]
    return sorted(found, key=lambda agent: (-(agent.total.cost or 0), -agent.total.input, agent.name))


def axis_for(extent: tuple[int, int] | None, since: int, now: int) -> Axis:
    """Up to now, unless all the data is from long ago, as a replayed file's may be."""
    first, last = extent or (now, now)
    return Axis.covering(since or first, max(last, now) if since or now - last < DAY else last)


def charts(axis: Axis, steps: Sequence[Totals]) -> dict[str, Chart]:
    tokens, cost = [step.input + step.output for step in steps], [step.cost or 0 for step in steps]
    return {"Tokens": chart(axis, tokens, compact), "Cost": chart(axis, cost, dollars)}


def total(rows: Iterable[Row]) -> Totals:
    return Totals.of([row.totals for row in rows])


def _totals(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, Totals]:
    totals = {name: total(group) for name, group in _grouped(rows, key).items()}
    return dict(sorted(totals.items(), key=lambda item: -item[1].input))


def _grouped(rows: Iterable[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups
