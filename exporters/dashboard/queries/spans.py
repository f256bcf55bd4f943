"""Spans."""

import sqlite3
from dataclasses import dataclass, fields
from functools import cached_property

from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from ....collector.model.attributes import Attributes

_IN_ORDER = "ORDER BY started, ended DESC, role, id"


@dataclass(frozen=True, eq=False)
class Span:
    trace: bytes
    span: bytes
    parent: bytes
    started: int
    ended: int
    name: str = ""
    role: str = ""
    failed: bool = False
    aside: bool = False
    agent: str = ""
    source: str = ""
    model: str = ""
    input: int = 0
    output: int = 0
    cost: float | None = None
    scope: str = ""
    resource: bytes = b""
    message: bytes = b""

    @cached_property
    def otlp(self) -> trace_pb2.Span:
        return trace_pb2.Span.FromString(self.message)

    @cached_property
    def attributes(self) -> Attributes:
        return Attributes(self.otlp.attributes)

    @property
    def events(self) -> list[tuple[str, Attributes]]:
        return [(event.name, Attributes(event.attributes)) for event in self.otlp.events]

    @property
    def resource_attributes(self) -> Attributes:
        return Attributes(Resource.FromString(self.resource).attributes)


_COLUMNS = ", ".join(field.name for field in fields(Span))


def find(db: sqlite3.Connection, trace: bytes, span: bytes) -> Span | None:
    row = db.execute(f"SELECT {_COLUMNS} FROM spans WHERE trace = ? AND span = ?", (trace, span)).fetchone()
    return row and Span(*row)


def of_trace(db: sqlite3.Connection, trace: bytes, offset: int, most: int) -> list[Span]:
    query = f"SELECT {_COLUMNS} FROM spans WHERE trace = ? {_IN_ORDER} LIMIT ? OFFSET ?"
    return [Span(*row) for row in db.execute(query, (trace, most, offset))]


def position(db: sqlite3.Connection, span: Span) -> int:
    """How many spans of its trace come before it."""
    query = f"""
        SELECT before FROM (SELECT id, row_number() OVER ({_IN_ORDER}) - 1 AS before FROM spans WHERE trace = :trace)
        WHERE id = (SELECT id FROM spans WHERE trace = :trace AND span = :span)
    """
    return db.execute(query, {"trace": span.trace, "span": span.span}).fetchone()[0]


def opening(db: sqlite3.Connection, trace: bytes) -> Span | None:
    """What best says what a trace is about: its first span with a prompt, else `prompt`, else its first span."""
    query = f"SELECT {_COLUMNS} FROM spans WHERE trace = ? AND has_prompt ORDER BY started, ended DESC LIMIT 1"
    row = db.execute(query, (trace,)).fetchone()
    return Span(*row) if row else prompt(db, trace) or next(iter(of_trace(db, trace, 0, 1)), None)


def prompt(db: sqlite3.Connection, trace: bytes) -> Span | None:
    """A stand-in for a turn's own span, with only the prompt that a log event told of."""
    row = db.execute("SELECT time, message FROM prompts WHERE trace = ?", (trace,)).fetchone()
    return row and Span(trace, b"", b"", row[0], row[0], message=row[1])
