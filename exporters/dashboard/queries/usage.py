"""Who has been active, and what the file holds."""

import sqlite3
from typing import NamedTuple

from .selection import Filter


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
