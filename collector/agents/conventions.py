"""What the conventions ask of a span beyond its attributes: its name, kind and status."""

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from ..model.records import SpanRecord
from . import names
from .names import Operation

UNKNOWN_ERROR = "_OTHER"

_CLIENT, _INTERNAL = Span.SPAN_KIND_CLIENT, Span.SPAN_KIND_INTERNAL
_SUBJECTS: dict[str, str] = {
    **dict.fromkeys(names.MODEL_OPERATIONS, names.REQUEST_MODEL),
    Operation.EXECUTE_TOOL: names.TOOL_NAME,
    Operation.TOOL_APPROVAL: names.TOOL_NAME,
    Operation.INVOKE_AGENT: names.AGENT_NAME,
    Operation.INVOKE_WORKFLOW: names.WORKFLOW_NAME,
}


def name_span(span: SpanRecord) -> None:
    """Give a span the name and kind of its operation. One of any other operation keeps its own, as MCP's do."""
    attributes, message = span.attributes, span.message
    operation = attributes.text(names.OPERATION)
    if operation not in _SUBJECTS or names.MCP_METHOD in attributes:
        return
    subject = attributes.text(_SUBJECTS[operation])
    if operation in names.MODEL_OPERATIONS:
        subject = subject or attributes.text(names.RESPONSE_MODEL)
        message.kind = _CLIENT
    elif operation != Operation.INVOKE_AGENT or message.kind != _CLIENT:  # A remote agent is a client.
        message.kind = _INTERNAL
    message.name = f"{operation} {subject}".rstrip()


def has_failed(span: SpanRecord) -> bool:
    return span.message.status.code == Status.STATUS_CODE_ERROR or names.ERROR_TYPE in span.attributes


def mark_failed(span: SpanRecord, error_type: str = "", message: str = "") -> None:
    """What the span already says of its error stays."""
    span.attributes.fill({names.ERROR_TYPE: error_type or UNKNOWN_ERROR})
    span.message.status.code = Status.STATUS_CODE_ERROR
    span.message.status.message = span.message.status.message or message
