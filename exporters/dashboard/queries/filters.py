"""What a visitor has asked to see: the filters, and one page of a list."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Generic, TypeVar

from ..status import Status
from .selection import Selection

T = TypeVar("T")
U = TypeVar("U")

STATUS_OF_TRACE = "(SELECT status FROM runs WHERE runs.agent = traces.agent AND runs.run = traces.run)"

_FEW_RUNS = 5000


@dataclass(frozen=True, slots=True)
class Filter:
    agent: str = ""
    status: Status | None = None
    since: int = 0
    among: str = ""
    """A JSON array of agents."""

    @property
    def values(self) -> dict[str, object]:
        """The parameters of the conditions below."""
        return asdict(self)

    def in_any_state(self) -> "Filter":
        return replace(self, status=None)

    def on_runs(self) -> str:
        return _all_of(
            self.since and "runs.contact >= :since",
            self.agent and "runs.agent = :agent",
            self.status and "runs.status = :status",
        )

    def on_traces(self, db: sqlite3.Connection) -> str:
        """For a rare state it is quicker to begin at the runs, and for a common one at the latest traces."""
        in_state = f"SELECT agent, run FROM runs WHERE status = :status LIMIT {_FEW_RUNS}"
        if self.status and db.execute(f"SELECT count(*) FROM ({in_state})", self.values).fetchone()[0] < _FEW_RUNS:
            state = f"traces.id IN (SELECT id FROM ({in_state}) CROSS JOIN traces USING (agent, run))"
        else:
            state = self.status and f"{STATUS_OF_TRACE} = :status"
        return _all_of(self.since and "traces.ended >= :since", self.agent and "+traces.agent = :agent", state)

    def by_agents(self, db: sqlite3.Connection) -> "Filter":
        """For sums over whole agents, a state chooses those that have a run in it."""
        if self.status is None:
            return self
        query = f"SELECT json_group_array(agent) FROM (SELECT agent FROM runs WHERE {self.on_runs()} GROUP BY agent)"
        return replace(self, status=None, among=db.execute(query, self.values).fetchone()[0])

    def on_calls(self) -> Selection:
        """After `by_agents`."""
        agents = json.loads(self.among) if self.among else [self.agent] if self.agent else None
        return Selection(self.since, names={} if agents is None else {"agent": agents})

    def on_agents(self, agent: str, time: str = "ended") -> str:
        return _all_of(
            self.since and f"{time} >= :since",
            self.agent and f"{agent} = :agent",
            self.among and f"+{agent} IN (SELECT value FROM json_each(:among))",
        )


def _all_of(*conditions: object) -> str:
    return " AND ".join(str(condition) for condition in conditions if condition) or "1"


@dataclass(frozen=True, slots=True)
class Window:
    """One page of a list, counted from 1."""

    number: int
    size: int

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def sql(self) -> str:
        """One row more than fits tells that there is a next page."""
        return f"LIMIT {self.size + 1:d} OFFSET {self.offset:d}"

    def last(self, total: int) -> int:
        return max(-(-total // self.size), 1)

    def within(self, total: int) -> "Window":
        return Window(min(self.number, self.last(total)), self.size)

    def cut(self, rows: list[T]) -> "Page[T]":
        return Page(rows[: self.size], self.number, len(rows) > self.size)


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T]
    number: int
    has_more: bool

    def of(self, items: Iterable[U]) -> "Page[U]":
        return Page(list(items), self.number, self.has_more)
