"""Finding steps by their words while their content is kept, and calls by their names for as long as their usage is."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..store.rows import DOLLAR
from ..store.texts import BREAK, LABELS, indexed
from .report import days
from .selection import LONGEST_DAY, OF_ORIGIN, OF_SESSION, OF_SUBJECT, TOTAL_OVERLAPS, Selection

LONGEST_TEXT = 500

_SHORTEST_PREFIX = 3
_BEFORE, _EXCERPT = 40, 160
_TERM = re.compile(r'"([^"]*)"|(\S+)')
_WORD = re.compile(r"[^\W_]+")
_FOUND_BY_NAME = ("session", "tool", "model", "mcp_server")
_JOIN_SUBJECT = """
    LEFT JOIN call_rows AS c ON c.key = x.key AND c.copy = x.copy
    LEFT JOIN subject_totals AS t ON t.id = c.subject_total LEFT JOIN subjects ON subjects.id = t.subject
"""


class Hit(NamedTuple):
    time: int
    trace: bytes
    span: bytes
    """Empty for the prompt of a turn that has not ended."""
    kind: str
    """`model`, `tool`, `agent` (a turn) or `approval`."""
    failed: bool
    agent: str
    user: str
    session: str
    run: str
    model: str
    tool: str
    error: str
    cost: float | None
    has_trace: bool
    """Whether its trace is still kept, and so has a page."""
    excerpt: str


def search(db: sqlite3.Connection, text: str, selection: Selection, most: int) -> list[Hit]:
    """The latest first. A step must have every word of `text`, and words in double quotes one after another."""
    text = text.strip()
    if not text:
        return _calls(db, selection, most)
    hits = _steps(db, text, selection, most)
    for name in _FOUND_BY_NAME:
        if text in selection.names.get(name, (text,)) and _is_name(db, name, text):
            hits += _calls(db, replace(selection, names={**selection.names, name: [text]}), most)
    distinct = {(hit.trace, hit.span): hit for hit in reversed(hits)}
    return sorted(distinct.values(), key=lambda hit: -hit.time)[:most]


def _steps(db: sqlite3.Connection, text: str, selection: Selection, most: int) -> list[Hit]:
    terms = [indexed(quoted or bare) for quoted, bare in _TERM.findall(text)]
    if not (phrases := list(_phrases(terms))):
        return []
    columns = {name: f"traces.{name}" for name in (*OF_ORIGIN, *OF_SESSION)} | {"kind": "x.role"}
    traces = "CROSS JOIN traces ON traces.id = x.trace"
    query = f"""
        SELECT x.time, x.trace, x.span, x.role, x.failed, traces.agent, traces.user, traces.session, traces.run,
            coalesce(model, ''), coalesce(tool, ''), coalesce(error, ''), c.cost, 1, x.text
        FROM (
            SELECT x.id FROM words CROSS JOIN texts AS x ON x.id = words.rowid
            {traces if selection.uses((*OF_ORIGIN, *OF_SESSION)) else ""}
            {_JOIN_SUBJECT if selection.uses(OF_SUBJECT) else ""}
            WHERE words MATCH :match AND x.time >= :since AND x.time < :until AND x.failed >= {selection.failed:d}
            AND {selection.conditions(columns)}
            AND (x.span != x'' OR NOT EXISTS (SELECT 1 FROM spans WHERE trace = x.trace AND has_prompt))
            ORDER BY x.time DESC LIMIT {most:d}
        ) CROSS JOIN texts AS x USING (id) {traces} {_JOIN_SUBJECT}
    """
    rows = db.execute(query, selection.values | {"match": " ".join(phrases)})
    return [_hit((*row[:-1], _excerpt(row[-1], terms))) for row in rows]


def _phrases(terms: Sequence[str]) -> Iterator[str]:
    """In quotes, nothing is an operator of the index's query language. A term's last word may go on."""
    for term in terms:
        if words := _WORD.findall(term):
            goes_on = len(words[-1]) >= _SHORTEST_PREFIX and term.endswith(words[-1])
            yield '"' + term.replace('"', " ") + '"' + ("*" if goes_on else "")


def _excerpt(text: str, terms: Sequence[str]) -> str:
    text = " ".join(text.partition(LABELS)[0].replace(BREAK, "").split())
    patterns = (r"[\W_]*".join(words) for term in terms if (words := _WORD.findall(term)))
    found = re.search("|".join(patterns), text, re.IGNORECASE)
    start = max(found.start() - _BEFORE, 0) if found else 0
    return f"{'…' if start else ''}{text[start : start + _EXCERPT]}{'…' if start + _EXCERPT < len(text) else ''}"


def _is_name(db: sqlite3.Connection, name: str, value: str) -> bool:
    table = "session_totals" if name in OF_SESSION else "subjects"
    return db.execute(f"SELECT EXISTS (SELECT 1 FROM {table} WHERE {name} = ?)", (value,)).fetchone()[0]


def _calls(db: sqlite3.Connection, selection: Selection, most: int) -> list[Hit]:
    """Day by day from the latest, until there are enough. A session's are few, and are read at once."""
    if selection.uses(OF_SESSION):
        source = """
            session_totals AS s CROSS JOIN call_rows AS c ON c.session_total = s.id
            CROSS JOIN subject_totals AS t ON t.id = c.subject_total
            CROSS JOIN origins ON origins.id = t.origin CROSS JOIN subjects ON subjects.id = t.subject
        """
        return _latest(db, source, selection, most, {})
    source = f"""
        subject_totals AS t CROSS JOIN origins ON origins.id = t.origin CROSS JOIN subjects ON subjects.id = t.subject
        CROSS JOIN call_rows AS c ON c.subject_total = t.id AND t.day = :day AND {TOTAL_OVERLAPS}
    """
    hits: list[Hit] = []
    for day in reversed(days(db, selection)):
        if len(hits) == most:
            if hits[-1].time >= day + LONGEST_DAY:
                break
            selection = replace(selection, since=hits[-1].time)
        hits = sorted(hits + _latest(db, source, selection, most, {"day": day}), key=lambda hit: -hit.time)[:most]
    return hits


def _latest(db: sqlite3.Connection, source: str, selection: Selection, most: int, values: dict[str, int]) -> list[Hit]:
    query = f"""
        SELECT c.time, c.trace, c.span, kind, error != '', agent, user, session, run, model, tool, error, c.cost,
            c.trace IN (SELECT id FROM traces),
            coalesce((SELECT text FROM texts WHERE trace = c.trace AND span = c.span), '')
        FROM (
            SELECT c.id FROM {source} WHERE {selection.conditions()} AND c.time >= :since AND c.time < :until
            {"AND c.error != ''" if selection.failed else ""} ORDER BY c.time DESC LIMIT {most:d}
        ) CROSS JOIN call_rows AS c USING (id)
        JOIN subject_totals AS t ON t.id = c.subject_total JOIN session_totals AS s ON s.id = c.session_total
        JOIN origins ON origins.id = t.origin JOIN subjects ON subjects.id = t.subject ORDER BY c.time DESC
    """
    return [_hit((*row[:-1], _excerpt(row[-1], ()))) for row in db.execute(query, selection.values | values)]


def _hit(row: Sequence[Any]) -> Hit:
    hit = Hit._make(row)
    return hit._replace(failed=bool(hit.failed), has_trace=bool(hit.has_trace), cost=hit.cost and hit.cost / DOLLAR)
