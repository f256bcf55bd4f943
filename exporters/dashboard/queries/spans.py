"""Spans. A trace's outline is cheap to read whole, so a span's content is read only when a page shows it."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1 import trace_pb2

from ....collector.agents import messages
from ....collector.model.attributes import Attributes
from ....collector.model.times import SECOND

_COLUMNS = "trace, span, parent, started, ended, name, role, failed, aside, agent, source, model"
_LONGEST_EXPORT_DELAY = 10 * SECOND
_LONGEST_HOOK_DELAY = SECOND


@dataclass(eq=False)
class Span:
    read: Callable[["Span"], bytes]
    """Gives it as protobuf."""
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

    @property
    def duration(self) -> int:
        return self.ended - self.started

    @cached_property
    def otlp(self) -> trace_pb2.Span:
        return trace_pb2.Span.FromString(self.read(self))

    @cached_property
    def attributes(self) -> Attributes:
        return Attributes(self.otlp.attributes)

    @property
    def events(self) -> list[tuple[str, Attributes]]:
        return [(event.name, Attributes(event.attributes)) for event in self.otlp.events]

    @property
    def error(self) -> str:
        return messages.cause(self.attributes, self.otlp.status.message) if self.failed else ""


def _select(db: sqlite3.Connection, clauses: str, *values: object) -> list[Span]:
    read = partial(_message, db)
    return [Span(read, *row) for row in db.execute(f"SELECT {_COLUMNS} FROM spans WHERE {clauses}", values)]


def _message(db: sqlite3.Connection, span: Span) -> bytes:
    return db.execute("SELECT message FROM spans WHERE trace = ? AND span = ?", (span.trace, span.span)).fetchone()[0]


def find(db: sqlite3.Connection, trace: bytes, span: bytes) -> Span | None:
    return next(iter(_select(db, "trace = ? AND span = ?", trace, span)), None)


def of_trace(db: sqlite3.Connection, trace: bytes) -> list[Span]:
    return _select(db, "trace = ? ORDER BY started, ended DESC, role, id", trace)


def last_steps(db: sqlite3.Connection, trace: bytes, until: int, most: int) -> list[Span]:
    """The last few that began by then, in order."""
    clauses = "trace = ? AND started <= ? AND role != 'internal' ORDER BY started DESC, ended, role DESC LIMIT ?"
    return _select(db, clauses, trace, until, most)[::-1]


def origin(db: sqlite3.Connection, span: Span) -> tuple[Attributes, str]:
    """Its resource, and the name of its scope."""
    query = "SELECT resource, scope FROM spans WHERE trace = ? AND span = ?"
    resource, scope = db.execute(query, (span.trace, span.span)).fetchone() or (b"", "")
    return Attributes(Resource.FromString(resource).attributes), scope


def opening(db: sqlite3.Connection, trace: bytes) -> Span | None:
    """What best says what a trace is about: its first span with a prompt, else `prompt`, else its first span."""
    if found := _select(db, "trace = ? AND has_prompt ORDER BY started, ended DESC LIMIT 1", trace):
        return found[0]
    return prompt(db, trace) or next(iter(_select(db, "trace = ? ORDER BY started, ended DESC LIMIT 1", trace)), None)


def prompt(db: sqlite3.Connection, trace: bytes) -> Span | None:
    """A stand-in for a turn's own span, with only the prompt that a log event reported."""
    row = db.execute("SELECT time, message FROM prompts WHERE trace = ?", (trace,)).fetchone()
    return row and Span(lambda _: row[1], trace, b"", b"", row[0], row[0])


def request(db: sqlite3.Connection, session: str, time: int) -> Span | None:
    """A stand-in for the call that a permission prompt is about, whose wait was noticed at this time."""
    query = "SELECT message, source FROM requests WHERE session = ? AND time BETWEEN ? AND ? ORDER BY time DESC LIMIT 1"
    row = db.execute(query, (session, time - _LONGEST_EXPORT_DELAY, time + _LONGEST_HOOK_DELAY)).fetchone()
    return row and Span(lambda _: row[0], b"", b"", b"", time, time, source=row[1])
