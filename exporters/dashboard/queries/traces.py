"""Traces, and the sessions that they make up."""

import sqlite3
from collections import defaultdict
from typing import Any, NamedTuple

from ..status import Status
from .filters import STATUS_OF_TRACE, Filter, Page, Window
from .runs import Run


class Trace(NamedTuple):
    id: bytes
    started: int
    ended: int
    agent: str
    session: str
    run: str
    source: str
    spans: int
    steps: int
    """Its spans that are an agent's turns, calls and approvals. Without any, it is other telemetry."""
    user: str
    team: str
    repo: str
    status: Status | None
    """Of its run."""


class Session(NamedTuple):
    agent: str
    id: str
    first_trace: bytes
    started: int
    ended: int
    turns: int


_COLUMNS = f"{', '.join(Trace._fields[:-1])}, {STATUS_OF_TRACE}"
_OF_SESSION = "agent = :agent AND session = :session AND steps > 0"
_MAY_HAVE_SEVERAL_TURNS = "steps - model_calls - tool_calls > 1"


def _trace(row: Any) -> Trace:
    return Trace._make((*row[:-1], row[-1] and Status(row[-1])))


def find(db: sqlite3.Connection, id: bytes) -> Trace | None:
    row = db.execute(f"SELECT {_COLUMNS} FROM traces WHERE id = ?", (id,)).fetchone()
    return row and _trace(row)


def latest(db: sqlite3.Connection, wanted: Filter, window: Window, *, only_turns: bool) -> Page[Trace]:
    query = f"""
        SELECT {_COLUMNS} FROM traces WHERE {wanted.on_traces(db)} AND steps >= {only_turns:d}
        ORDER BY ended DESC {window.sql}
    """
    return window.cut(list(map(_trace, db.execute(query, wanted.values))))


def latest_of_each_session(db: sqlite3.Connection, wanted: Filter, window: Window) -> Page[Trace]:
    query = f"""
        SELECT {_COLUMNS} FROM traces WHERE steps > 0 AND {wanted.on_traces(db)} AND id = (
            SELECT id FROM traces AS other WHERE other.agent = traces.agent AND other.session = traces.session
            AND steps > 0 ORDER BY ended DESC LIMIT 1
        ) ORDER BY ended DESC {window.sql}
    """
    return window.cut(list(map(_trace, db.execute(query, wanted.values))))


def of_run(db: sqlite3.Connection, run: Run, window: Window) -> Page[Trace]:
    """Latest first. Its health records may name traces that began under another name."""
    query = f"""
        SELECT {_COLUMNS} FROM traces WHERE id IN (
            SELECT id FROM traces WHERE agent = :agent AND run = :run
            UNION SELECT trace FROM history WHERE agent = :agent AND run = :run UNION SELECT :trace
        ) ORDER BY ended DESC {window.sql}
    """
    rows = db.execute(query, {"agent": run.agent, "run": run.id, "trace": run.trace})
    return window.cut(list(map(_trace, rows)))


def last_turn(db: sqlite3.Connection, run: Run) -> Trace | None:
    named = find(db, run.trace)
    if named and named.steps:
        return named
    query = f"""
        SELECT {_COLUMNS} FROM traces INDEXED BY traces_by_run WHERE agent = ? AND run = ? AND steps > 0
        ORDER BY ended DESC LIMIT 1
    """
    row = db.execute(query, (run.agent, run.id)).fetchone()
    return _trace(row) if row else named


def session(db: sqlite3.Connection, agent: str, id: str) -> Session | None:
    # Beside a lone `min`, SQLite takes a bare column from the row that has the minimum.
    query = f"""
        SELECT id, min(started), (SELECT max(ended) FROM traces WHERE {_OF_SESSION}), count(*)
        FROM traces WHERE {_OF_SESSION}
    """
    first, started, ended, traces = db.execute(query, {"agent": agent, "session": id}).fetchone()
    further = sum(len(turns) - 1 for turns in shared_by_turns(db, agent, id).values())
    return None if first is None else Session(agent, id, first, started, ended, traces + further)


def of_session(db: sqlite3.Connection, session: Session) -> list[Trace]:
    query = f"SELECT {_COLUMNS} FROM traces WHERE {_OF_SESSION} ORDER BY started, id"
    return list(map(_trace, db.execute(query, {"agent": session.agent, "session": session.id})))


def shared_by_turns(db: sqlite3.Connection, agent: str, session: str) -> dict[bytes, list[bytes]]:
    """The session's traces that hold several turns, each with the ids of those turns' spans.

    A turn is a span of the session's own agent with no step above it. Cloudflare Agents puts all the turns of one
    WebSocket in one trace (`think-approval.otlp`).
    """
    query = f"""
        WITH RECURSIVE above (trace, turn, started, role, parent) AS (
            SELECT trace, span, started, 'internal', parent FROM spans
            WHERE trace IN (SELECT id FROM traces WHERE {_OF_SESSION} AND {_MAY_HAVE_SEVERAL_TURNS})
            AND role = 'agent' AND agent IN ('', :agent) AND NOT aside
            UNION SELECT above.trace, turn, above.started, spans.role, spans.parent
            FROM above CROSS JOIN spans ON spans.trace = above.trace AND span = above.parent
            WHERE above.role = 'internal'
        ) SELECT trace, turn FROM above GROUP BY trace, turn HAVING sum(role != 'internal') = 0 ORDER BY min(started)
    """
    found: dict[bytes, list[bytes]] = defaultdict(list)
    for trace, turn in db.execute(query, {"agent": agent, "session": session}):
        found[trace].append(turn)
    return {trace: turns for trace, turns in found.items() if len(turns) > 1}


def agent_names(db: sqlite3.Connection, most: int) -> list[str]:
    """Every page asks. Stepping from one name to the next spares it the scan that `DISTINCT` makes."""
    query = f"""
        WITH RECURSIVE names (name) AS (
            SELECT '' UNION ALL SELECT (
                SELECT min(agent) FROM (
                    SELECT min(agent) AS agent FROM traces WHERE agent > name
                    UNION ALL SELECT min(agent) FROM runs WHERE agent > name
                )
            ) FROM names WHERE name IS NOT NULL
        ) SELECT name FROM names WHERE name != '' LIMIT {most:d}
    """
    return [name for (name,) in db.execute(query)]


def is_mixed(db: sqlite3.Connection) -> bool:
    """Whether there are both agents' turns and other traces."""
    query = "SELECT EXISTS (SELECT 1 FROM traces WHERE steps = 0) AND EXISTS (SELECT 1 FROM traces WHERE steps > 0)"
    return db.execute(query).fetchone()[0]


def is_empty(db: sqlite3.Connection) -> bool:
    return not db.execute("SELECT EXISTS (SELECT 1 FROM traces) OR EXISTS (SELECT 1 FROM runs)").fetchone()[0]
