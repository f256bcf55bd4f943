"""What only the tree of an invocation's spans shows. They are exported together, when the invocation ends."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from .....collector.agents import names
from .....collector.agents.conventions import has_failed
from .....collector.agents.facts import Decision, Kind
from .....collector.agents.hashing import Key
from .....collector.agents.names import Operation
from .....collector.model.batch import Batch
from .....collector.model.records import SpanRecord
from ...config import CloudflareSettings
from .spans import is_internal, unmake_tool_call


class _Above(NamedTuple):
    """What a span takes over from its ancestors."""

    parent: SpanRecord | None = None
    parent_id: bytes | None = None
    """That of the nearest ancestor that is kept, if the parent is dropped."""
    instance: Key | None = None
    turn_trace: bytes = b""


def arrange(batch: Batch, source: str, settings: CloudflareSettings) -> None:
    traces = {span.message.trace_id for span in batch.spans if span.source == source}
    spans = [span for span in batch.spans if span.message.trace_id in traces]
    children: defaultdict[tuple[bytes, bytes], list[SpanRecord]] = defaultdict(list)
    for span in spans:
        children[span.message.trace_id, span.message.parent_span_id].append(span)
    stack = [(span, _Above()) for span in _tops(spans)]
    while stack:
        span, above = stack.pop()
        below = children.pop((span.message.trace_id, span.message.span_id), [])
        # A turn that came without its calls stays in the trace where they are.
        handed = _place(span, above, batch, settings, movable=bool(below) and settings.trace_per_turn)
        stack += ((child, handed) for child in below)


def _tops(spans: list[SpanRecord]) -> Iterator[SpanRecord]:
    ids = {(span.message.trace_id, span.message.span_id) for span in spans}
    return (span for span in spans if (span.message.trace_id, span.message.parent_span_id) not in ids)


def _place(span: SpanRecord, above: _Above, batch: Batch, settings: CloudflareSettings, *, movable: bool) -> _Above:
    message, instance, trace = span.message, above.instance, above.turn_trace
    if above.parent_id is not None:
        message.parent_span_id = above.parent_id
    for fact in span.facts:
        instance = fact.instance = fact.instance or instance
        if fact.decision in (Decision.PENDING, Decision.DENIED) and above.parent and _wraps(above.parent, span):
            unmake_tool_call(above.parent)
        if fact.kind is Kind.TURN and movable and not trace:
            trace = message.trace_id[:8] + message.span_id
            if message.parent_span_id:
                message.links.add(trace_id=message.trace_id, span_id=message.parent_span_id)
            message.parent_span_id = b""
    message.trace_id = trace or message.trace_id
    if settings.drop_internal_spans and is_internal(span) and not has_failed(span):
        batch.drop(span, "internal")
        return _Above(above.parent, message.parent_span_id, instance, trace)
    return _Above(span, None, instance, trace)


def _wraps(parent: SpanRecord, approval: SpanRecord) -> bool:
    call_id = parent.attributes.text(names.TOOL_CALL_ID)
    is_tool = parent.attributes.text(names.OPERATION) == Operation.EXECUTE_TOOL
    return is_tool and approval.attributes.text(names.TOOL_CALL_ID) in ("", call_id)
