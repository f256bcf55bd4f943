"""What the conventions ask of a span beyond its attributes: its name, kind and status."""

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from ..model.records import SpanRecord
from . import names
from .names import Operation

UNKNOWN_ERROR = "_OTHER"

_SUBJECTS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(names.MODEL_OPERATIONS, (names.REQUEST_MODEL, names.RESPONSE_MODEL)),
    Operation.EXECUTE_TOOL: (names.TOOL_NAME,),
    Operation.TOOL_APPROVAL: (names.TOOL_NAME,),
    Operation.INVOKE_AGENT: (names.AGENT_NAME,),
    Operation.INVOKE_WORKFLOW: (names.WORKFLOW_NAME,),
}


def name_span(span: SpanRecord) -> None:
    """Give a span the name and kind of its operation. One of any other operation keeps its own, as MCP's do."""
    attributes = span.attributes
    operation = attributes.text(names.OPERATION)
    if operation not in _SUBJECTS or names.MCP_METHOD in attributes:
        return
    subject = next((text for key in _SUBJECTS[operation] if (text := attributes.text(key))), "")
    span.message.name = f"{operation} {subject}".rstrip()
    if operation in names.MODEL_OPERATIONS:
        span.message.kind = Span.SPAN_KIND_CLIENT
    elif operation != Operation.INVOKE_AGENT or span.message.kind != Span.SPAN_KIND_CLIENT:  # A remote agent.
        span.message.kind = Span.SPAN_KIND_INTERNAL


def has_failed(span: SpanRecord) -> bool:
    return span.message.status.code == Status.STATUS_CODE_ERROR or names.ERROR_TYPE in span.attributes


def mark_failed(span: SpanRecord, error_type: str = "", message: str = "") -> None:
    """What the span already says of its error stays."""
    span.attributes.fill({names.ERROR_TYPE: error_type or UNKNOWN_ERROR})
    span.message.status.code = Status.STATUS_CODE_ERROR
    span.message.status.message = span.message.status.message or message
