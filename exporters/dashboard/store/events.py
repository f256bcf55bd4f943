"""Storing log events: health records, findings, and the prompt and pending approvals of a turn that is still open."""

import sqlite3
from collections.abc import Iterable

import msgspec
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ....collector.agents import names
from ....collector.agents.facts import Decision
from ....collector.agents.findings import findings_in
from ....collector.agents.health.record import health_records
from ....collector.model.attributes import Attributes
from ....collector.model.batch import Batch
from ....collector.model.records import EventRecord
from .health import add_health
from .rows import Who
from .schema import stored_name, stored_time
from .texts import add_prompt_text


def add_events(connection: sqlite3.Connection, batch: Batch, now: int) -> None:
    _add_prompts(connection, batch.events, now)
    _add_requests(connection, batch.events, now)
    add_findings(connection, batch.events, now)
    for event, record in health_records(batch):
        add_health(connection, event, record, now)


def add_findings(connection: sqlite3.Connection, events: Iterable[EventRecord], now: int) -> int:
    """Returns how many were new. They hold no content, so they are kept for as long as usage is."""
    added = 0
    for event, finding in findings_in(events):
        names = (finding.id, finding.rule, finding.tag, finding.agent, finding.run, finding.session, finding.tool)
        who = (finding.user, finding.team, finding.host, finding.repo)
        where = (stored_time(event.time), now, event.message.trace_id, event.message.span_id)
        row = (*map(stored_name, (*names, *who)), finding.kind.value, *where, msgspec.json.encode(finding))
        added += connection.execute(
            f"INSERT OR IGNORE INTO findings VALUES ({', '.join('?' * len(row))})", row
        ).rowcount
    return added


def _add_prompts(connection: sqlite3.Connection, events: Iterable[EventRecord], now: int) -> None:
    """The first of each trace is kept, in the form of a span."""
    for event in events:
        if event.message.trace_id and names.INPUT_MESSAGES in event.attributes and names.ASIDE not in event.attributes:
            span = _as_span(event, names.INPUT_MESSAGES)
            trace, time = event.message.trace_id, stored_time(event.time)
            row = (trace, now, time, span.SerializeToString())
            if connection.execute("INSERT OR IGNORE INTO prompts VALUES (?, ?, ?, ?)", row).rowcount:
                add_prompt_text(connection, trace, time, Attributes(span.attributes))


def _add_requests(connection: sqlite3.Connection, events: Iterable[EventRecord], now: int) -> None:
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
