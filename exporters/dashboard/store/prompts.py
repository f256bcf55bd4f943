"""Storing the prompts that log events tell of. A stuck run is in mid-turn, and nothing else says what it was asked."""

import sqlite3
from collections.abc import Iterable

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ....collector.agents import names
from ....collector.model.attributes import Attributes
from ....collector.model.records import EventRecord
from .schema import stored_time
from .texts import add_prompt_text


def add_prompts(connection: sqlite3.Connection, events: Iterable[EventRecord], now: int) -> None:
    """The first of each trace is kept, in the form of a span."""
    for event in events:
        if event.message.trace_id and names.INPUT_MESSAGES in event.attributes and names.ASIDE not in event.attributes:
            span = Span()
            Attributes(span.attributes).copy_from(event.attributes, (names.INPUT_MESSAGES,))
            trace, time = event.message.trace_id, stored_time(event.time)
            row = (trace, now, time, span.SerializeToString())
            if connection.execute("INSERT OR IGNORE INTO prompts VALUES (?, ?, ?, ?)", row).rowcount:
                add_prompt_text(connection, trace, time, Attributes(span.attributes))
