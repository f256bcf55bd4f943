"""Storing what only log events say of a turn that goes on: what it was asked, and what it wants approved."""

import sqlite3
from collections.abc import Iterable

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ....collector.agents import names
from ....collector.agents.facts import Decision
from ....collector.model.attributes import Attributes
from ....collector.model.records import EventRecord
from .rows import Who
from .schema import stored_name, stored_time
from .texts import add_prompt_text


def add_prompts(connection: sqlite3.Connection, events: Iterable[EventRecord], now: int) -> None:
    """The first of each trace is kept, in the form of a span."""
    for event in events:
        if event.message.trace_id and names.INPUT_MESSAGES in event.attributes and names.ASIDE not in event.attributes:
            span = _as_span(event, names.INPUT_MESSAGES)
            trace, time = event.message.trace_id, stored_time(event.time)
            row = (trace, now, time, span.SerializeToString())
            if connection.execute("INSERT OR IGNORE INTO prompts VALUES (?, ?, ?, ?)", row).rowcount:
                add_prompt_text(connection, trace, time, Attributes(span.attributes))


def add_requests(connection: sqlite3.Connection, events: Iterable[EventRecord], now: int) -> None:
    for event in events:
        text = event.attributes.text
        if text(names.APPROVAL_DECISION) == Decision.PENDING and (session := stored_name(text(names.CONVERSATION_ID))):
            message = _as_span(event, names.TOOL_NAME, names.TOOL_ARGUMENTS).SerializeToString()
            source = stored_name(text(names.SOURCE).partition("/")[0])
            row = (session, stored_time(event.time), now, Who.of(event).user, source, message)
            connection.execute("INSERT OR IGNORE INTO requests VALUES (?, ?, ?, ?, ?, ?)", row)


def _as_span(event: EventRecord, *keys: str) -> Span:
    span = Span()
    Attributes(span.attributes).copy_from(event.attributes, keys)
    return span
