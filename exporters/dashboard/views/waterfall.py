"""A trace as bars on one time axis."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from opentelemetry.proto.trace.v1 import trace_pb2

from ....collector.agents import names
from ....collector.agents.tree import walk
from ....collector.model.attributes import Attributes, Value
from ..queries.runs import Change
from ..queries.spans import Span
from ..queries.traces import Trace
from ..store.rows import Role
from .health import evidence
from .text import gist, line

CHECK = "check"
"""The role of the row that stands for a failed check."""

_DEEPEST_INDENT = 8
_THINNEST_BAR = 0.5
_CONVENTIONAL = ("gen_ai.", "agentcol.", "error.")


class Row(NamedTuple):
    span: Span
    parent: Span | None
    depth: int

    @property
    def label(self) -> str:
        return label(self.span)

    @property
    def note(self) -> str:
        span = self.span
        if span.role == Role.APPROVAL:
            return line(span.attributes.text(names.APPROVAL_DECISION))
        if span.failed:
            return line(_own_error(span, self.parent) if span.role == Role.INTERNAL else span.error)
        if span.aside:
            return "side call"
        if span.role == Role.TOOL:
            return gist(span.attributes.get(names.TOOL_ARGUMENTS))
        return "second span of one call" if names.DUPLICATE_OF in span.attributes else ""


class TimeAxis(NamedTuple):
    """Of all the rows, whichever page they are on."""

    start: int
    length: int

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "TimeAxis":
        start = min(row.span.started for row in rows)
        return cls(start, max(row.span.ended for row in rows) - start)

    def bar(self, span: Span) -> tuple[float, float]:
        """Its left edge and its width, in percent."""
        width = max(100 * span.duration / (self.length or 1), _THINNEST_BAR)
        return min(100 * (span.started - self.start) / (self.length or 1), 100 - width), width


def without_internals(spans: Sequence[Span]) -> Collection[Span]:
    """A runtime's inner workings may be nine spans in ten. Those that failed by themselves stay."""
    kept = {span for span, parent in walk(spans) if span.role != Role.INTERNAL or _own_error(span, parent)}
    return set(spans) if all(span.role == Role.INTERNAL for span in spans) else kept


def failed_calls(spans: Sequence[Span]) -> Collection[Span]:
    return {span for span in spans if span.failed and span.role in (Role.MODEL, Role.TOOL)}


def rows(spans: Sequence[Span], shown: Collection[Span]) -> list[Row]:
    depths: dict[Span | None, int] = {None: -1}
    found: list[Row] = []
    for span, parent in walk(spans):
        depths[span] = depths[parent] + (span in shown)
        if span in shown:
            found.append(Row(span, parent, min(depths[span], _DEEPEST_INDENT)))
    return found


def failed_check(trace: Trace, change: Change) -> Span:
    """A check has no span, so its health record stands in for one. It may have run long after the trace's end."""
    message = trace_pb2.Span(status=trace_pb2.Status(message="; ".join(evidence(change.record))))
    Attributes(message.attributes).update(change.record.attributes())
    time = min(max(change.time, trace.started), trace.ended)
    return Span(
        lambda _: message.SerializeToString(), trace.id, change.id, b"", time, time, "Check failed", CHECK, True
    )


def label(span: Span) -> str:
    """A conventional name begins with the operation, which the row's icon already shows."""
    if span.role in (Role.INTERNAL, Role.APPROVAL):
        return "approval" if span.role == Role.APPROVAL else span.name
    return span.name.removeprefix(span.attributes.text(names.OPERATION)).strip() or span.name


def conventional_first(span: Span) -> list[tuple[str, Value]]:
    return sorted(span.attributes.items(), key=lambda pair: (not pair[0].startswith(_CONVENTIONAL), pair[0]))


def _own_error(span: Span, parent: Span | None) -> str:
    return "" if not span.failed or (parent and parent.error == span.error) else span.error
