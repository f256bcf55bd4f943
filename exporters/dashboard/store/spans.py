"""Storing spans, with their traces, calls and words. A span that is already there adds to no sum."""

import sqlite3
from collections.abc import Sequence

from ....collector.agents import names
from ....collector.agents.conventions import has_failed
from ....collector.model.records import Resource
from .calls import add_calls
from .rows import Step, Who
from .schema import UNNAMED, stored_name
from .statements import with_values
from .texts import add_texts

_INSERT = """
    INSERT OR IGNORE INTO spans (
        trace, span, parent, started, ended, name, role, failed, aside, agent, conversation, run, source, model,
        has_prompt, service, scope, resource, message, input, output, owner
    ) SELECT *, 0, 0, '' FROM ({values})
"""
_SUM_UP = """
    INSERT INTO traces (id, received, started, ended, spans, steps, model_calls, tool_calls)
    SELECT trace, :now, min(started), max(ended), count(*), sum(role != 'internal'), sum(role = 'model'),
        sum(role = 'tool')
    FROM {spans} GROUP BY trace
    ON CONFLICT (id) DO UPDATE SET
        received = :now, started = min(started, excluded.started), ended = max(ended, excluded.ended),
        spans = spans + excluded.spans, steps = steps + excluded.steps,
        model_calls = model_calls + excluded.model_calls, tool_calls = tool_calls + excluded.tool_calls
"""
# A trace belongs to the agent that began first: that is its root, or until the root comes, no subagent.
_NAME_TRACES = """
    UPDATE traces SET (agent, session, run, source) = (
        SELECT coalesce(nullif(agent, ''), service),
            coalesce(nullif(conversation, ''), nullif(run, ''), lower(hex(trace))),
            coalesce(nullif(run, ''), nullif(conversation, ''), lower(hex(trace))), source
        FROM spans WHERE trace = traces.id AND (role != 'internal' OR traces.steps = 0)
        ORDER BY started, ended DESC, role LIMIT 1
    ) WHERE received = :now
"""
_NOTE_WHO = f"""
    WITH who (trace, {", ".join(Who._fields)}) AS ({{values}})
    UPDATE traces SET {", ".join(f"{name} = coalesce(nullif(traces.{name}, ''), who.{name})" for name in Who._fields)}
    FROM who WHERE id = who.trace
"""
_NAMES = """
    SELECT id, agent, session, run, source, user, team, host, repo FROM traces WHERE received = :now AND agent != ''
"""
# A run's record is repeated only now and then, and its calls show that it is still there.
_NOTE_CONTACT = """
    UPDATE runs SET contact = max(contact, min(latest.ended, :now))
    FROM (
        SELECT agent, run, max(ended) AS ended
        FROM traces INDEXED BY traces_by_arrival WHERE received = :now GROUP BY 1, 2
    ) AS latest WHERE runs.agent = latest.agent AND runs.run = latest.run AND status != 'unreachable'
"""


def add_spans(connection: sqlite3.Connection, steps: Sequence[Step], now: int) -> None:
    origins = {resource: _origin(resource) for resource in {step.record.resource for step in steps}}
    (known,) = connection.execute("SELECT coalesce(max(id), 0) FROM spans").fetchone()
    rows = [_row(step, *origins[step.record.resource]) for step in steps]
    with_values(connection, _INSERT, rows)
    values = {"now": now, "known": known}
    connection.execute(_SUM_UP.format(spans="spans NOT INDEXED WHERE id > :known"), values)
    before = set(connection.execute(_NAMES, values).fetchall())
    connection.execute(_NAME_TRACES, values)
    note_who(connection, steps)
    renamed = [row[0] for row in before.difference(connection.execute(_NAMES, values).fetchall())] if before else []
    superseded = add_calls(connection, [step.call for step in steps if step.call], renamed)
    if superseded:
        _replace_spans(connection, superseded, rows, now)
    add_texts(connection, steps)
    connection.execute(_NOTE_CONTACT, values)


def note_who(connection: sqlite3.Connection, steps: Sequence[Step]) -> None:
    """Some runtimes name the user on a turn's own span alone, so a call that names none takes its trace's."""
    known: dict[bytes, Who] = {}
    for trace, who in dict.fromkeys((step.record.message.trace_id, step.who) for step in steps if any(step.who)):
        known[trace] = Who(*(first or later for first, later in zip(known.get(trace, who), who, strict=True)))
    with_values(connection, _NOTE_WHO, [(trace, *who) for trace, who in known.items()])


def remove_trace(connection: sqlite3.Connection, trace: bytes) -> None:
    """Its content. Its calls stay."""
    for table, column in (("texts", "trace"), ("spans", "trace"), ("traces", "id")):
        connection.execute(f"DELETE FROM {table} WHERE {column} = ?", (trace,))


def _replace_spans(
    connection: sqlite3.Connection, old: Sequence[tuple[bytes, bytes]], new: Sequence[Sequence[object]], now: int
) -> None:
    """A transcript's spans make way for the live ones, which they have kept out if their ids are the same."""
    for table in ("spans", "texts"):
        connection.executemany(f"DELETE FROM {table} WHERE trace = ? AND span = ?", old)
    with_values(connection, _INSERT, new)
    for trace in {trace for trace, _ in old}:
        values = {"trace": trace, "now": now}
        connection.execute(
            "UPDATE traces SET (spans, steps, model_calls, tool_calls) = (0, 0, 0, 0) WHERE id = :trace", values
        )
        connection.execute(_SUM_UP.format(spans="spans WHERE trace = :trace"), values)
        if connection.execute(
            "SELECT 1 FROM traces WHERE id = :trace AND model_calls + tool_calls = 0", values
        ).fetchone():
            remove_trace(connection, trace)


def _origin(resource: Resource) -> tuple[str, bytes]:
    return stored_name(resource.attributes.text(names.SERVICE_NAME)) or UNNAMED, resource.message.SerializeToString()


def _row(step: Step, service: str, resource: bytes) -> tuple[object, ...]:
    record, call = step.record, step.call
    span, attributes, text = record.message, record.attributes, record.attributes.text
    aside = names.ASIDE in attributes and bool(attributes.flag(names.ASIDE))
    return (
        *(span.trace_id, span.span_id, span.parent_span_id, step.started, step.ended),
        *(stored_name(span.name), step.role.value, int(has_failed(record)), int(aside)),
        *(stored_name(text(key)) for key in (names.AGENT_NAME, names.CONVERSATION_ID, names.RUN_ID)),
        stored_name(text(names.SOURCE).partition("/")[0]),
        call.model if call else "",
        *(int(names.INPUT_MESSAGES in attributes and not aside), service, stored_name(record.scope.name)),
        *(resource, span.SerializeToString()),
    )
