"""Findings, the latest first."""

import json
import sqlite3
from typing import NamedTuple

import msgspec

from ....collector.agents.findings import Finding
from .selection import Selection

FILTERS = ("agent", "tool", "user", "team", "repo", "host", "session", "run")
"""Those of a `Selection` that apply to findings."""


class Wanted(NamedTuple):
    kind: str = ""
    rule: str = ""
    tags: list[str] | None = None


class Listed(NamedTuple):
    finding: Finding
    time: int
    trace: bytes
    span: bytes
    has_trace: bool


def latest(db: sqlite3.Connection, selection: Selection, wanted: Wanted, offset: int, most: int) -> list[Listed]:
    query = f"""
        SELECT record, time, trace, span, trace IN (SELECT id FROM traces) FROM findings
        WHERE {_conditions(selection)} AND :kind IN ('', kind) AND :rule IN ('', lower(rule))
        {"" if wanted.tags is None else "AND tag IN (SELECT value FROM json_each(:tags))"}
        ORDER BY time DESC, id LIMIT {most:d} OFFSET {offset:d}
    """
    values = {"kind": wanted.kind, "rule": wanted.rule.lower(), "tags": json.dumps(wanted.tags)}
    rows = db.execute(query, selection.values | values)
    return [
        Listed(msgspec.json.decode(record, type=Finding), time, trace, span, bool(kept))
        for record, time, trace, span, kept in rows
    ]


def counts(db: sqlite3.Connection, selection: Selection) -> list[tuple[str, str, int]]:
    """Each kind and rule, with how many findings it has. Secrets come first."""
    query = f"""
        SELECT kind, rule, count(*) FROM findings WHERE {_conditions(selection)}
        GROUP BY kind, rule ORDER BY kind DESC, count(*) DESC, rule LIMIT 50
    """
    return db.execute(query, selection.values).fetchall()


def _conditions(selection: Selection) -> str:
    own = Selection(names={name: values for name, values in selection.names.items() if name in FILTERS})
    return f"time >= :since AND time < :until AND {own.conditions()}"
