"""The API's lists of sessions and runs, the latest first."""

import sqlite3
from typing import NamedTuple

import msgspec

from ....collector.agents.health.record import HealthRecord
from .selection import OF_ORIGIN, OF_SESSION, TOTAL_OVERLAPS, Selection

OF_SESSIONS = (*OF_ORIGIN, *OF_SESSION)
"""The names by which sessions can be chosen."""


class Session(NamedTuple):
    agent: str
    id: str
    user: str
    team: str
    repo: str
    first: int
    last: int
    has_traces: bool


class Run(NamedTuple):
    agent: str
    id: str
    conversation: str
    status: str
    since: int
    contact: int
    record: HealthRecord


def sessions(db: sqlite3.Connection, selection: Selection, start: int, end: int) -> list[Session]:
    """From their calls, so they are listed for as long as usage is kept."""
    query = f"""
        SELECT *, EXISTS (SELECT 1 FROM traces WHERE agent = listed.agent AND session = listed.session) FROM (
            SELECT agent, session, max(user), max(team), max(repo), min(first), max(last) AS latest
            FROM session_totals AS t CROSS JOIN origins ON origins.id = origin
            WHERE {TOTAL_OVERLAPS} AND {selection.conditions()} GROUP BY session, agent
            HAVING sum(errors) >= {selection.failed:d} ORDER BY latest DESC LIMIT {end - start:d} OFFSET {start:d}
        ) AS listed
    """
    return list(map(Session._make, db.execute(query, selection.values)))


def runs(db: sqlite3.Connection, selection: Selection, status: str, start: int, end: int) -> list[Run]:
    query = f"""
        SELECT agent, run, conversation, status, since, contact, record FROM runs
        WHERE contact >= :since AND contact < :until AND :status IN ('', status)
        AND {selection.conditions({"session": "conversation"})}
        ORDER BY contact DESC LIMIT {end - start:d} OFFSET {start:d}
    """
    rows = db.execute(query, selection.values | {"status": status})
    return [Run._make((*row[:-1], msgspec.msgpack.decode(row[-1], type=HealthRecord))) for row in rows]
