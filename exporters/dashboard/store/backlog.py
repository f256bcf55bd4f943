"""The second half of the migration from version 1: calls and words are read from the spans, which SQL cannot do."""

import sqlite3

from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ....collector.model.attributes import Attributes
from ....collector.model.records import Resource, Scope, SpanRecord
from .calls import add_calls
from .rows import Step
from .spans import note_who
from .statements import transaction
from .texts import add_prompt_text, add_texts

_NEXT = "trace IN (SELECT trace FROM backlog ORDER BY trace LIMIT 100)"
_SPANS_AT_ONCE = 500


def has_backlog(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT EXISTS (SELECT 1 FROM backlog)").fetchone()[0]


def work_off_backlog(connection: sqlite3.Connection) -> None:
    """In small transactions, so it goes on where it was interrupted."""
    while has_backlog(connection):
        with transaction(connection):
            # Twice, because a trace's last span may be the one that names its user.
            for store in (note_who, _add_calls_and_texts):
                spans = connection.execute(f"SELECT message, resource FROM spans WHERE {_NEXT}")
                while rows := spans.fetchmany(_SPANS_AT_ONCE):
                    store(connection, [_step(*row) for row in rows])
            for trace, time, message in connection.execute(f"SELECT trace, time, message FROM prompts WHERE {_NEXT}"):
                add_prompt_text(connection, trace, time, Attributes(Span.FromString(message).attributes))
            connection.execute(f"DELETE FROM backlog WHERE {_NEXT}")


def _add_calls_and_texts(connection: sqlite3.Connection, steps: list[Step]) -> None:
    add_calls(connection, [step.call for step in steps if step.call], ())
    add_texts(connection, steps)


def _step(message: bytes, resource: bytes) -> Step:
    origin = Resource(resource_pb2.Resource.FromString(resource))
    return Step.of(SpanRecord(Span.FromString(message), origin, Scope.named("")))
