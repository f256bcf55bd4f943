"""Storing calls, and keeping their totals true. Calls pass through the temporary table `incoming`, many at a time."""

import sqlite3
from collections.abc import Mapping, Sequence

from .rows import Call, Who
from .statements import with_values

SUMS = {
    "model_calls": "c.is_model",
    "tool_calls": "NOT c.is_model",
    "errors": "c.error != ''",
    **{name: f"c.{name}" for name in ("input", "output", "cache_read", "cache_write", "reasoning")},
    "cost": "coalesce(c.cost, 0.0)",
    "priced": "c.cost IS NOT NULL",
    "unpriced": "c.cost IS NULL AND c.input + c.output > 0",
    "estimated": "c.estimated",
    "duration": "c.duration",
}
"""The columns of a total, and what the call `c` adds to each."""

TOTALS = {"subject_total": "day, origin, subject", "session_total": "session, day, origin, run"}
"""A call's two references, each to the table of its name in the plural, with that table's key."""

_FIGURES = (
    "time, duration, is_model, error, input, output, cache_read, cache_write, reasoning, cost, estimated,"
    " trace, span, key, copy"
)
_ORIGIN = "agent, user, team, host, repo, source"
_SUBJECT = "kind, subagent, model, tool, mcp_server"

CREATE_INCOMING = f"""
    CREATE TEMP TABLE incoming (
        {", ".join(f"{name} REAL" if name in ("cost", "duration") else name for name in Call._fields)},
        kind, subagent, source, session, run, origin, subject, UNIQUE (key, copy), UNIQUE (trace, span)
    )
"""
_DROP_REPEATS = """
    DELETE FROM incoming WHERE EXISTS (SELECT 1 FROM call_rows WHERE key = incoming.key AND copy = incoming.copy)
    OR EXISTS (SELECT 1 FROM texts WHERE trace = incoming.trace AND span = incoming.span AND copy >= 0)
"""
# A subagent's calls count toward the agent whose turn it is.
_NAME = f"""
    UPDATE incoming SET
        kind = iif(is_model, 'model', 'tool'), subagent = iif(incoming.agent = t.agent, '', incoming.agent),
        agent = t.agent, source = t.source, session = t.session, run = t.run,
        {", ".join(f"{name} = coalesce(nullif(incoming.{name}, ''), t.{name})" for name in Who._fields)}
    FROM traces AS t WHERE t.id = incoming.trace
"""
_FILE = (
    "INSERT OR IGNORE INTO days SELECT day, date(day / 1e9, 'unixepoch', 'localtime') FROM incoming GROUP BY day",
    f"INSERT OR IGNORE INTO origins ({_ORIGIN}) SELECT {_ORIGIN} FROM incoming",
    f"INSERT OR IGNORE INTO subjects ({_SUBJECT}) SELECT {_SUBJECT} FROM incoming",
    f"""
    UPDATE incoming SET
        origin = (SELECT id FROM origins WHERE ({_ORIGIN}) = (incoming.{_ORIGIN.replace(", ", ", incoming.")})),
        subject = (SELECT id FROM subjects WHERE ({_SUBJECT}) = (incoming.{_SUBJECT.replace(", ", ", incoming.")}))
    """,
    *(
        f"""
        INSERT INTO {total}s ({key}, first, last, {", ".join(SUMS)})
        SELECT {key}, min(time), max(time), {", ".join(f"sum({each})" for each in SUMS.values())}
        FROM incoming AS c GROUP BY {key}
        ON CONFLICT ({key}) DO UPDATE SET first = min(first, excluded.first), last = max(last, excluded.last),
            {", ".join(f"{name} = {name} + excluded.{name}" for name in SUMS)}
        """
        for total, key in TOTALS.items()
    ),
    f"""
    INSERT INTO call_rows (subject_total, session_total, {_FIGURES})
    SELECT t.id, s.id, c.{_FIGURES.replace(", ", ", c.")} FROM incoming AS c
    CROSS JOIN subject_totals AS t USING ({TOTALS["subject_total"]})
    CROSS JOIN session_totals AS s INDEXED BY session_totals_by_session USING ({TOTALS["session_total"]})
    """,
    "DELETE FROM incoming",
)
_OF_TRACE = "SELECT c.id FROM texts JOIN call_rows AS c USING (key, copy) WHERE texts.trace = :trace"
_TAKE_BACK = f"""
    INSERT OR IGNORE INTO incoming ({_FIGURES}, day, agent, model, tool, mcp_server, user, team, host, repo)
    SELECT c.{_FIGURES.replace(", ", ", c.")}, day, coalesce(
        (SELECT agent FROM spans WHERE trace = c.trace AND span = c.span), ''
    ), model, tool, mcp_server, user, team, host, repo
    FROM call_rows AS c JOIN subject_totals AS t ON t.id = subject_total
    JOIN origins ON origins.id = origin JOIN subjects ON subjects.id = subject WHERE c.id IN ({_OF_TRACE})
"""
_SUPERSEDED = """
    SELECT id, trace, span FROM (
        SELECT c.id, c.trace, c.span, arrived, row_number() OVER (PARTITION BY key ORDER BY c.copy DESC) AS number
        FROM (SELECT key, count(*) AS arrived FROM incoming WHERE copy >= 0 GROUP BY key)
        CROSS JOIN call_rows AS c USING (key) WHERE c.copy < 0
    ) WHERE number <= arrived
"""


def add_calls(
    connection: sqlite3.Connection, calls: Sequence[Call], renamed: Sequence[bytes]
) -> list[tuple[bytes, bytes]]:
    """Their traces are stored already. The earlier calls of the `renamed` traces move to the new names.

    A live call takes the place of its copy from a transcript, which knows less. Returns those copies' span ids.
    """
    with_values(connection, f"INSERT OR IGNORE INTO incoming ({', '.join(Call._fields)}) {{values}}", calls)
    connection.execute(_DROP_REPEATS)
    superseded = connection.execute(_SUPERSEDED).fetchall()
    for id, _, _ in superseded:
        remove_calls(connection, "SELECT :id", {"id": id})
    for trace in renamed:
        if connection.execute(_TAKE_BACK, {"trace": trace}).rowcount:
            remove_calls(connection, _OF_TRACE, {"trace": trace})
    connection.execute(_NAME)
    file_incoming(connection)
    return [(trace, span) for _, trace, span in superseded]


def file_incoming(connection: sqlite3.Connection) -> None:
    for statement in _FILE:
        connection.execute(statement)


def remove_calls(connection: sqlite3.Connection, ids: str, values: Mapping[str, object]) -> int:
    """`ids` is a query for the calls' ids. Returns how many there were."""
    connection.execute("CREATE TEMP TABLE IF NOT EXISTS outgoing (id INTEGER PRIMARY KEY)")
    if not (count := connection.execute(f"INSERT OR IGNORE INTO outgoing {ids}", values).rowcount):
        return 0
    leaving = "FROM call_rows AS c WHERE c.id IN outgoing"
    for total in TOTALS:
        connection.execute(f"""
            UPDATE {total}s SET {", ".join(f"{name} = {total}s.{name} - less.{name}" for name in SUMS)}
            FROM (
                SELECT {total} AS id, {", ".join(f"sum({each}) AS {name}" for name, each in SUMS.items())}
                {leaving} GROUP BY 1
            ) AS less WHERE {total}s.id = less.id
        """)
        connection.execute(
            f"DELETE FROM {total}s WHERE id IN (SELECT {total} {leaving}) AND model_calls + tool_calls = 0"
        )
    connection.execute("DELETE FROM call_rows WHERE id IN outgoing")
    connection.execute("DELETE FROM outgoing")
    return count


def remove_unused_names(connection: sqlite3.Connection) -> None:
    for name in ("origin", "subject"):
        connection.execute(f"DELETE FROM {name}s WHERE id NOT IN (SELECT {name} FROM subject_totals)")
