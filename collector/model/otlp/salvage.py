"""OTLP protobuf from a stranger. A parser refuses a whole request for one odd value; here it costs a record at most."""

from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from google.protobuf.message import DecodeError, Message

from ..batch import Batch, Rejection
from ..records import Signal
from . import protobuf
from .mirror import mirror

_ITEMS = frozenset(layout.items for layout in protobuf.LAYOUTS.values())
_UNREADABLE = Rejection("a record is damaged, or nested too deeply")
_WRONG_ID = "a trace id must have 16 bytes, and a span id 8"
_TRACE_ID_SIZES = (0, 16)
_SPAN_ID_SIZES = (0, 8)


def decode(signal: Signal, data: bytes) -> Batch:
    """Raises `DecodeError` where the fault is in no single record."""
    try:
        batch = protobuf.decode(signal, data)
    except DecodeError:
        batch = _decode_each(signal, data)
    _reject_wrong_ids(batch)
    return batch


def _decode_each(signal: Signal, data: bytes) -> Batch:
    layout = protobuf.LAYOUTS[signal]
    rejections: list[Rejection] = []
    try:
        request = mirror(layout.request, _leave_records_unparsed).FromString(data)
        for by_resource in getattr(request, layout.resources):
            for by_scope in getattr(by_resource, layout.scopes):
                items = getattr(by_scope, layout.items)
                readable = [item for item in items if _is_readable(layout, item)]
                rejections += [_UNREADABLE] * (len(items) - len(readable))
                items[:] = readable
        batch = protobuf.decode(signal, _mend_text(layout.request, request.SerializeToString()))
    except DecodeError:
        raise DecodeError(f"the body is not an OTLP protobuf request for {signal}") from None
    batch.rejections = rejections
    return batch


def _is_readable(layout: protobuf.Layout, item: bytes) -> bool:
    # It is parsed inside its envelopes, since they count toward the limit on nesting.
    envelopes = {layout.resources: [{layout.scopes: [{layout.items: [item]}]}]}
    request = mirror(layout.request, _leave_records_unparsed)(**envelopes)
    try:
        mirror(layout.request, _leave_text_unchecked).FromString(request.SerializeToString())
    except DecodeError:
        return False
    return True


def _mend_text(message: type[Message], data: bytes) -> bytes:
    """JavaScript's encoders write half an emoji as bytes that are not UTF-8."""
    unchecked = mirror(message, _leave_text_unchecked).FromString(data)
    _replace_bad_bytes(unchecked, message.DESCRIPTOR)
    return unchecked.SerializeToString()


def _replace_bad_bytes(unchecked: Message, schema: Any) -> None:
    for field, value in unchecked.ListFields():
        real = schema.fields_by_number[field.number]
        if real.message_type:
            for item in [value] if isinstance(value, Message) else value:
                _replace_bad_bytes(item, real.message_type)
        elif real.type == real.TYPE_STRING and isinstance(value, bytes) and not value.isascii():
            setattr(unchecked, field.name, value.decode(errors="replace").encode())


def _leave_text_unchecked(field: FieldDescriptorProto) -> None:
    if field.type == field.TYPE_STRING:
        field.type = field.TYPE_BYTES


def _leave_records_unparsed(field: FieldDescriptorProto) -> None:
    _leave_text_unchecked(field)
    if field.name in _ITEMS:
        field.type = field.TYPE_BYTES
        field.ClearField("type_name")


def _reject_wrong_ids(batch: Batch) -> None:
    """A backend would refuse the whole request that such a record is later sent in."""
    for span in batch.spans:
        message = span.message
        if len(message.parent_span_id) not in _SPAN_ID_SIZES or any(map(_has_wrong_id, (message, *message.links[:]))):
            batch.reject(span, _WRONG_ID)
    for event in batch.events:
        if _has_wrong_id(event.message):
            batch.reject(event, _WRONG_ID)
    for metric in batch.metrics:
        if any(_has_wrong_id(each) for point in metric.points for each in getattr(point, "exemplars", ())):
            batch.reject(metric, _WRONG_ID)
    batch.sweep()


def _has_wrong_id(message: Any) -> bool:
    return len(message.trace_id) not in _TRACE_ID_SIZES or len(message.span_id) not in _SPAN_ID_SIZES
