"""What each agent has done and used."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ....collector.model.times import DAY
from ..queries.usage import Activity, Usage
from ..status import Status
from .chart import Axis, Chart, chart
from .formats import compact, dollars


class Total(NamedTuple):
    calls: int
    input: int
    output: int
    cost: float | None
    unpriced: int
    """Calls that used tokens and have no price, so that `cost` is too low."""

    @classmethod
    def of(cls, rows: Sequence[Usage]) -> "Total":
        costs = [row.cost for row in rows if row.cost is not None]
        return cls(
            sum(row.calls for row in rows),
            sum(row.input for row in rows),
            sum(row.output for row in rows),
            sum(costs) if costs else None,
            sum(row.unpriced for row in rows),
        )


@dataclass(frozen=True, slots=True)
class Agent:
    name: str
    activity: Activity | None
    """None for one that has sent signals, but no call."""
    census: Mapping[Status, int]
    usage: Sequence[Usage]
    total: Total

    @property
    def models(self) -> dict[str, Total]:
        return _totals(self.usage, lambda row: row.model or "unknown model")

    @property
    def subagents(self) -> dict[str, Total]:
        return _totals((row for row in self.usage if row.subagent not in ("", self.name)), lambda row: row.subagent)


def agents(
    activity: Sequence[Activity], usage: Sequence[Usage], census: Mapping[str, Mapping[Status, int]]
) -> list[Agent]:
    """The costliest first."""
    active = {row.agent: row for row in activity}
    used = _grouped(usage, lambda row: row.agent)
    found = [
        Agent(name, active.get(name), census.get(name, {}), used[name], Total.of(used[name]))
        for name in active.keys() | census.keys()
    ]
    return sorted(found, key=lambda agent: (-(agent.total.cost or 0), -agent.total.input, agent.name))


def axis_for(usage: Sequence[Usage], since: int, now: int) -> Axis:
    """Up to now, unless all the data is from long ago, as a replayed file's may be."""
    first = since or min((row.first for row in usage), default=now)
    last = max((row.last for row in usage), default=now)
    return Axis.covering(first, max(last, now) if since or now - last < DAY else last)


def charts(axis: Axis, steps: Sequence[tuple[float, float]]) -> dict[str, Chart]:
    tokens, cost = zip(*steps, strict=True)
    return {"Tokens": chart(axis, tokens, compact), "Cost": chart(axis, cost, dollars)}


def _totals(rows: Iterable[Usage], key: Callable[[Usage], str]) -> dict[str, Total]:
    totals = {name: Total.of(group) for name, group in _grouped(rows, key).items()}
    return dict(sorted(totals.items(), key=lambda item: -item[1].input))


def _grouped(rows: Iterable[Usage], key: Callable[[Usage], str]) -> dict[str, list[Usage]]:
    groups: dict[str, list[Usage]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups
