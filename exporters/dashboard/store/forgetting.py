"""Removing a user or a session from the file, and keeping them from coming back."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ....collector.model.records import Record
from ....collector.plugins.forgetting import Whom, sessions_of, user_of
from .calls import remove_calls, remove_unused_names
from .schema import stored_key, stored_name
from .statements import transaction

_USERS = "(SELECT value FROM json_each(:users))"
_SESSIONS = "(SELECT value FROM json_each(:sessions))"
_THEIRS = f"(user IN {_USERS} OR session IN {_SESSIONS} OR run IN {_SESSIONS})"
_CALLS = f"""
    FROM session_totals AS t CROSS JOIN origins ON origins.id = origin
    CROSS JOIN call_rows AS c ON session_total = t.id WHERE {_THEIRS}
"""
_SESSIONS_AND_USERS = """
    SELECT session, run, user FROM session_totals JOIN origins ON origins.id = origin
    UNION SELECT session, run, user FROM traces
    UNION SELECT coalesce(nullif(session, ''), run), run, user FROM findings
"""
_TRACES = f"""
    SELECT id FROM traces WHERE {_THEIRS}
    UNION SELECT trace FROM spans WHERE conversation IN {_SESSIONS} OR run IN {_SESSIONS}
    UNION SELECT trace FROM runs WHERE (conversation IN {_SESSIONS} OR run IN {_SESSIONS}) AND trace != x''
    UNION SELECT c.trace {_CALLS}
"""


class Removed(NamedTuple):
    calls: int
    traces: int
    runs: int
    findings: int


def with_all_their_ids(connection: sqlite3.Connection, whom: Whom) -> Whom:
    """Add the sessions and runs that are theirs alone, and the traces that are still kept."""
    users, given = set(map(stored_name, whom.users)), set(map(stored_name, whom.sessions))
    rows = connection.execute(_SESSIONS_AND_USERS).fetchall()
    # A run without calls has only its health record to name its user.
    by_user = Whom(whom.users)
    health = connection.execute("SELECT coalesce(nullif(conversation, ''), run), run, record FROM runs")
    rows += [(session, run, min(users) if users and by_user.is_in(record) else "") for session, run, record in health]
    named = {session for session, run, _ in rows if session in given or run in given}
    own = {session for session, _, user in rows if user in users}
    shared = own & {session for session, _, user in rows if user and user not in users}
    sessions = named | (own - shared)
    runs = {run for session, run, _ in rows if session in sessions}
    spanning = {run for session, run, _ in rows if session not in sessions}
    whom = replace(whom.with_sessions(sessions | (runs - spanning)), shared=whom.shared | shared | (runs & spanning))
    kept = f"SELECT id FROM ({_TRACES}) WHERE id IN (SELECT id FROM traces UNION ALL SELECT trace FROM prompts)"
    whom = whom.with_sessions(trace.hex() for (trace,) in connection.execute(kept, _values(whom)))
    # A runtime's internal traces belong to no session, but may name one under a key of their own.
    internal = "SELECT trace, message, resource FROM traces JOIN spans ON trace = traces.id WHERE steps = 0"
    return whom.with_sessions(
        row[0].hex() for row in connection.execute(internal) if any(map(whom.is_surely_in, row[1:]))
    )


def count_calls(connection: sqlite3.Connection, whom: Whom) -> int:
    return connection.execute(f"SELECT count(*) {_CALLS}", _values(whom)).fetchone()[0]


def forget(connection: sqlite3.Connection, whom: Whom, now: int) -> Removed:
    """`whom` has all their ids. What is deleted stays in the file's free pages until it is written anew."""
    values = _values(whom)
    connection.create_function("is_named", 1, whom.is_in)
    with transaction(connection):
        marks = [*(_mark("user", user) for user in whom.users), *(_mark("session", id) for id in whom.sessions)]
        connection.executemany("REPLACE INTO forgotten VALUES (?, ?)", [(mark, now) for mark in marks])
        calls = remove_calls(connection, f"SELECT c.id {_CALLS}", values)
        remove_unused_names(connection)
        traces = connection.execute(f"DELETE FROM traces WHERE lower(hex(id)) IN {_SESSIONS}", values).rowcount
        for table in ("spans", "texts", "prompts", "backlog"):
            connection.execute(f"DELETE FROM {table} WHERE lower(hex(trace)) IN {_SESSIONS}", values)
        connection.execute(f"DELETE FROM requests WHERE session IN {_SESSIONS} OR user IN {_USERS}", values)
        theirs = f"run IN {_SESSIONS} OR lower(hex(trace)) IN {_SESSIONS} OR is_named(record)"
        connection.execute(f"DELETE FROM history WHERE {theirs}", values)
        runs = connection.execute(f"DELETE FROM runs WHERE {theirs}", values).rowcount
        findings = connection.execute(f"DELETE FROM findings WHERE {_THEIRS}", values).rowcount
        # The index only notes a removal, and keeps the words, until it is merged whole.
        connection.execute("INSERT INTO words (words) VALUES ('optimize')")
    return Removed(calls, traces, runs, findings)


class Marks:
    """What was forgotten, as hashes: users, and the ids of sessions."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._are_any = connection.execute("SELECT EXISTS (SELECT 1 FROM forgotten)").fetchone()[0]
        self._times: dict[int, int] = {}

    def __bool__(self) -> bool:
        return bool(self._are_any)

    def covers(self, record: Record, time: int) -> bool:
        """Whether its user or session was forgotten at this time or later. What they do afterwards is new."""
        return self._has_any((*_session_marks(record), _mark("user", user_of(record))), time)

    def bars(self, record: Record, time: int) -> bool:
        """For an import, to which a forgotten session is closed for good."""
        return self.covers(record, time) or self._has_any(_session_marks(record))

    def _has_any(self, keys: Iterable[int], time: int = 0) -> bool:
        return any(self._time(key) >= time for key in keys)

    def _time(self, key: int) -> int:
        if key not in self._times:
            found = self._connection.execute("SELECT time FROM forgotten WHERE key = ?", (key,)).fetchone()
            self._times[key] = found[0] if found else -1
        return self._times[key]


def _session_marks(record: Record) -> list[int]:
    return [_mark("session", id) for id in sessions_of(record)]


def _mark(kind: str, id: str) -> int:
    return stored_key(kind, stored_name(id))


def _values(whom: Whom) -> dict[str, object]:
    return {name: json.dumps(list(map(stored_name, getattr(whom, name)))) for name in ("users", "sessions")}
