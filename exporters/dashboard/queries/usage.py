"""What runs, sessions, traces and agents have used, and what the file holds. Every figure is a sum over calls."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from ..store.calls import SUMS
from .filters import Filter
from .report import Totals, report
from .selection import Selection

_CALLS_OF_SPANS = "texts CROSS JOIN call_rows AS c USING (key, copy)"


def of_each(
    db: sqlite3.Connection, kind: Literal["run", "session"], ids: Iterable[str], since: int = 0
) -> dict[tuple[str, ...], Totals]:
    """By agent and id."""
    return defaultdict(Totals, report(db, ("agent", kind), Selection(since, names={kind: list(ids)})))


def of_traces(db: sqlite3.Connection, traces: Sequence[bytes], since: int = 0) -> dict[bytes, Totals]:
    query = f"""
        SELECT texts.trace, {", ".join(f"sum({each})" for each in SUMS.values())} FROM {_CALLS_OF_SPANS}
        WHERE texts.trace IN ({", ".join("?" * len(traces))}) AND c.time >= ? GROUP BY 1
    """
    return defaultdict(Totals, {row[0]: Totals._make(row[1:]) for row in db.execute(query, (*traces, since))})


def of_spans(db: sqlite3.Connection, trace: bytes) -> dict[bytes, Totals]:
    """Of those that are calls."""
    query = f"SELECT texts.span, {', '.join(SUMS.values())} FROM {_CALLS_OF_SPANS} WHERE texts.trace = ?"
    return {row[0]: Totals._make(row[1:]) for row in db.execute(query, (trace,))}


class Activity(NamedTuple):
    agent: str
    sessions: int
    last: int
    sources: str


def activity(db: sqlite3.Connection, wanted: Filter) -> list[Activity]:
    query = f"""
        SELECT agent, count(DISTINCT session), max(ended), coalesce(group_concat(DISTINCT nullif(source, '')), '')
        FROM traces INDEXED BY traces_by_session WHERE steps > 0 AND {wanted.on_agents("agent")} GROUP BY agent
    """
    return list(map(Activity._make, db.execute(query, wanted.values)))


class Holdings(NamedTuple):
    traces: int
    spans: int
    runs: int


def holdings(db: sqlite3.Connection) -> Holdings:
    query = "SELECT (SELECT count(*) FROM traces), (SELECT count(*) FROM spans), (SELECT count(*) FROM runs)"
    return Holdings._make(db.execute(query).fetchone())


def sources(db: sqlite3.Connection) -> dict[str, tuple[int, int]]:
    """For each adapter: how many of its traces are kept, and when the latest arrived."""
    query = "SELECT source, count(*), max(received) FROM traces GROUP BY source"
    return {source: (count, received) for source, count, received in db.execute(query)}
