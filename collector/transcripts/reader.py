"""The contract of a transcript's reader, and the turns that it gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path
from typing import ClassVar, TypeAlias

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ..agents import names
from ..agents.conventions import mark_failed
from ..agents.names import Operation
from ..model.attributes import Value
from ..model.records import Resource, Scope, SpanRecord
from ..model.times import parse_time

SCOPE = "agentcol.transcript."
"""Followed by the runtime's name."""

Line: TypeAlias = Mapping[str, Value]


@dataclass(slots=True)
class Node:
    """A turn, or a call within one. Its content is raw."""

    operation: Operation
    id: str
    """The same whenever the file is read, however far it has grown."""
    start: int
    end: int
    attributes: dict[str, Value] = field(default_factory=dict[str, Value])
    error: str = ""
    """The type of the error, if it failed."""
    error_message: str = ""
    children: list["Node"] = field(default_factory=list["Node"])


@dataclass(slots=True)
class Turn:
    session: str
    root: Node
    resource: dict[str, Value]

    def spans(self, runtime: str) -> list[SpanRecord]:
        """Parents come first. The ids are hashes of the runtime's own, so reading a turn again gives the same spans."""
        trace = _hash(16, runtime, self.session, self.root.id)
        origin = (
            Resource.of({key: value for key, value in self.resource.items() if value}),
            Scope.named(SCOPE + runtime),
        )
        spans: list[SpanRecord] = []
        pending = [(self.root, b"")]
        while pending:
            node, parent = pending.pop()
            message = Span(trace_id=trace, span_id=_hash(8, node.operation, node.id), parent_span_id=parent)
            end = max(node.end, node.start, *(child.end for child in node.children))
            message.start_time_unix_nano, message.end_time_unix_nano = node.start or end, end
            span = SpanRecord(message, *origin)
            span.attributes.update({names.OPERATION: node.operation, names.CONVERSATION_ID: self.session})
            span.attributes.fill(node.attributes)
            if node.error:
                mark_failed(span, node.error, node.error_message)
            spans.append(span)
            pending += ((child, span.message.span_id) for child in reversed(node.children))
        return spans


class Reader(ABC):
    name: ClassVar[str]
    """The runtime's, as its adapter has it."""

    @abstractmethod
    def folders(self, environ: Mapping[str, str], home: Path) -> list[Path]:
        """Where the runtime keeps its transcripts."""

    @abstractmethod
    def recognizes(self, line: Line) -> bool:
        """Whether one of a file's first lines shows it to be this runtime's."""

    def companions(self, path: Path) -> list[Path]:
        """Further transcripts that are part of this one, and are read with it."""
        return []

    @abstractmethod
    def turns(self, lines: Iterable[Line], path: Path, read: Callable[[Path], Iterator[Line]]) -> Iterator[Turn]:
        """`read` gives the lines of another file, and none if it is not there."""


def time_of(line: Line) -> int:
    """Zero if it has none."""
    with suppress(ValueError):
        return parse_time(line["timestamp"]) if line.get("timestamp") else 0
    return 0


def _hash(size: int, *parts: str) -> bytes:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=size).digest()
