"""Runs and their health."""

import sqlite3
from collections import defaultdict
from itertools import groupby
from typing import Any, NamedTuple

import msgspec

from ....collector.agents.health.record import HealthRecord
from ..status import NEEDS_ATTENTION, NEEDS_ATTENTION_SQL, Status
from .filters import Filter, Page, Window

CHANGES_SHOWN = 200

_RECORD = msgspec.msgpack.Decoder(HealthRecord)
_COLUMNS = "agent, run, conversation, time, since, contact, trace, status, record"
_URGENCY = (
    f"CASE status {' '.join(f'WHEN {each.value!r} THEN {rank}' for rank, each in enumerate(NEEDS_ATTENTION))} END"
)


class Run(NamedTuple):
    agent: str
    id: str
    conversation: str
    time: int
    """Of its latest record."""
    since: int
    contact: int
    trace: bytes
    status: Status
    record: HealthRecord


class Change(NamedTuple):
    id: bytes
    """As long as a span's, so that a link can name either."""
    agent: str
    run: str
    """As the run is named now, which its record of the time may not know."""
    time: int
    trace: bytes
    status: Status
    record: HealthRecord


def _run(row: Any) -> Run:
    return Run._make((*row[:-2], Status(row[-2]), _RECORD.decode(row[-1])))


def find(db: sqlite3.Connection, agent: str, run: str) -> Run | None:
    row = db.execute(f"SELECT {_COLUMNS} FROM runs WHERE agent = ? AND run = ?", (agent, run)).fetchone()
    return row and _run(row)


def needing_attention(db: sqlite3.Connection, wanted: Filter, most: int) -> list[Run]:
    query = f"""
        SELECT {_COLUMNS} FROM runs WHERE {NEEDS_ATTENTION_SQL} AND {wanted.on_runs()}
        ORDER BY {_URGENCY}, since DESC LIMIT {most:d}
    """
    return list(map(_run, db.execute(query, wanted.values)))


def count_needing_attention(db: sqlite3.Connection) -> int:
    return db.execute(f"SELECT count(*) FROM runs WHERE {NEEDS_ATTENTION_SQL}").fetchone()[0]


def latest(db: sqlite3.Connection, wanted: Filter, window: Window) -> Page[Run]:
    query = f"SELECT {_COLUMNS} FROM runs WHERE {wanted.on_runs()} ORDER BY contact DESC {window.sql}"
    return window.cut(list(map(_run, db.execute(query, wanted.values))))


def counts(db: sqlite3.Connection, wanted: Filter) -> dict[Status, int]:
    query = f"SELECT status, count(*) FROM runs WHERE {wanted.on_runs()} GROUP BY status"
    counts = dict(db.execute(query, wanted.values).fetchall())
    return {status: counts[status] for status in Status if status in counts}


def counts_by_agent(db: sqlite3.Connection, wanted: Filter) -> dict[str, dict[Status, int]]:
    query = f"SELECT status, agent, count(*) FROM runs WHERE {wanted.on_agents('agent', 'contact')} GROUP BY 1, 2"
    found: dict[str, dict[Status, int]] = defaultdict(dict)
    for status, agent, count in db.execute(query, wanted.values):
        found[agent][Status(status)] = count
    return {agent: {each: counts[each] for each in Status if each in counts} for agent, counts in found.items()}


def of_session(db: sqlite3.Connection, agent: str, session: str, most: int) -> list[Run]:
    """The latest few, oldest first."""
    query = f"""
        SELECT {_COLUMNS} FROM runs WHERE agent = :agent AND run IN (
            SELECT run FROM traces WHERE agent = :agent AND session = :session
            UNION SELECT run FROM runs WHERE agent = :agent AND conversation = :session
        ) ORDER BY contact DESC LIMIT {most:d}
    """
    return list(map(_run, db.execute(query, {"agent": agent, "session": session})))[::-1]


def history(db: sqlite3.Connection, run: Run) -> list[Change]:
    """The latest changes, oldest first. Never empty."""
    query = f"""
        SELECT id, time, trace, status, record FROM history WHERE agent = ? AND run = ?
        ORDER BY time DESC, id DESC LIMIT {CHANGES_SHOWN}
    """
    rows = db.execute(query, (run.agent, run.id)).fetchall()
    changes = [
        Change(id.to_bytes(8), run.agent, run.id, time, trace, Status(status), _RECORD.decode(record))
        for id, time, trace, status, record in rows
    ]
    # A run that merged into this one brings its own beginning along.
    distinct = [next(same) for _, same in groupby(changes[::-1], lambda each: (each.status, each.record.reason))]
    return distinct or [Change(bytes(8), run.agent, run.id, run.since, run.trace, run.status, run.record)]
