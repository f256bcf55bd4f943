"""Storing spans. One that is already there is passed over, so a repeated delivery adds to no sum."""

import sqlite3
from collections.abc import Sequence
from enum import StrEnum
from itertools import chain

from ....collector.agents import names
from ....collector.agents.conventions import has_failed
from ....collector.agents.names import Operation
from ....collector.model.records import Resource, SpanRecord
from .schema import UNNAMED, stored_name, stored_time


class Role(StrEnum):
    """What a span is to the pages. The values are stored."""

    AGENT = "agent"
    MODEL = "model"
    TOOL = "tool"
    APPROVAL = "approval"
    INTERNAL = "internal"


_ROLES: dict[str, Role] = {
    **dict.fromkeys(names.MODEL_OPERATIONS, Role.MODEL),
    Operation.INVOKE_AGENT: Role.AGENT,
    Operation.INVOKE_WORKFLOW: Role.AGENT,
    Operation.EXECUTE_TOOL: Role.TOOL,
    Operation.TOOL_APPROVAL: Role.APPROVAL,
}
# Larger values are nonsense, and their sums would overflow.
_MOST_TOKENS = 10**12
_MOST_DOLLARS = 10**9
# Each statement gives the interpreter's lock away, and waits for it again behind the processors.
_ROWS_A_STATEMENT = 250

_ADD_TO_TRACES = """
    INSERT INTO traces
        (id, received, started, ended, spans, steps, model_calls, tool_calls, errors, input, output, cost)
    SELECT trace, :now, min(started), max(ended), count(*), sum(role != 'internal'), sum(role = 'model'),
        sum(role = 'tool'), sum(failed AND role != 'internal'), sum(input), sum(output), sum(cost)
    FROM spans NOT INDEXED WHERE id > :known GROUP BY trace
    ON CONFLICT (id) DO UPDATE SET
        received = :now, started = min(started, excluded.started), ended = max(ended, excluded.ended),
        spans = spans + excluded.spans, steps = steps + excluded.steps, errors = errors + excluded.errors,
        model_calls = model_calls + excluded.model_calls, tool_calls = tool_calls + excluded.tool_calls,
        input = input + excluded.input, output = output + excluded.output,
        cost = coalesce(cost + excluded.cost, cost, excluded.cost)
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
_HAND_DOWN = """
    UPDATE spans SET owner = traces.agent FROM traces INDEXED BY traces_by_arrival
    WHERE received = :now AND spans.trace = traces.id AND role = 'model' AND owner != traces.agent
"""
# A run's record is repeated only now and then, and its calls show that it is still there.
_NOTE_CONTACT = """
    UPDATE runs SET contact = max(contact, min(latest.ended, :now))
    FROM (
        SELECT agent, run, max(ended) AS ended
        FROM traces INDEXED BY traces_by_arrival WHERE received = :now GROUP BY 1, 2
    ) AS latest WHERE runs.agent = latest.agent AND runs.run = latest.run AND status != 'unreachable'
"""


def add_spans(connection: sqlite3.Connection, spans: Sequence[SpanRecord], now: int) -> None:
    origins = {resource: _origin(resource) for resource in {span.resource for span in spans}}
    # An incident's span repeats a health record, which is stored as such.
    rows = [_row(span, *origins[span.resource]) for span in spans if span.message.name != names.HEALTH_EVENT]
    (known,) = connection.execute("SELECT coalesce(max(id), 0) FROM spans").fetchone()
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        chunk = rows[start : start + _ROWS_A_STATEMENT]
        places = ",".join([f"(NULL{',?' * len(chunk[0])})"] * len(chunk))
        connection.execute(f"INSERT OR IGNORE INTO spans VALUES {places}", list(chain.from_iterable(chunk)))
    connection.execute(_ADD_TO_TRACES, {"now": now, "known": known})
    for statement in (_NAME_TRACES, _HAND_DOWN, _NOTE_CONTACT):
        connection.execute(statement, {"now": now})


def _origin(resource: Resource) -> tuple[str, bytes]:
    return stored_name(resource.attributes.text(names.SERVICE_NAME)) or UNNAMED, resource.message.SerializeToString()


def _row(record: SpanRecord, service: str, resource: bytes) -> tuple[object, ...]:
    span, attributes, text = record.message, record.attributes, record.attributes.text
    role = Role.INTERNAL if names.DUPLICATE_OF in attributes else _ROLES.get(text(names.OPERATION), Role.INTERNAL)
    aside = names.ASIDE in attributes and bool(attributes.flag(names.ASIDE))
    started = stored_time(span.start_time_unix_nano or span.end_time_unix_nano)
    return (
        *(span.trace_id, span.span_id, span.parent_span_id),
        *(started, max(started, stored_time(span.end_time_unix_nano))),
        *(stored_name(span.name), role.value, int(has_failed(record)), int(aside)),
        *(stored_name(text(key)) for key in (names.AGENT_NAME, names.CONVERSATION_ID, names.RUN_ID)),
        stored_name(text(names.SOURCE).partition("/")[0]),
        *(_usage(record) if role is Role.MODEL else ("", 0, 0, None)),
        *(int(names.INPUT_MESSAGES in attributes and not aside), service, stored_name(record.scope.name)),
        *(stored_name(text(names.AGENT_NAME)) or service, resource, span.SerializeToString()),
    )


def _usage(record: SpanRecord) -> tuple[str, int, int, float | None]:
    attributes = record.attributes
    cost = attributes.number(names.COST)
    return (
        stored_name(attributes.text(names.REQUEST_MODEL) or attributes.text(names.RESPONSE_MODEL)),
        min(max(attributes.integer(names.INPUT_TOKENS) or 0, 0), _MOST_TOKENS),
        min(max(attributes.integer(names.OUTPUT_TOKENS) or 0, 0), _MOST_TOKENS),
        cost if cost is not None and 0 <= cost <= _MOST_DOLLARS else None,
    )
