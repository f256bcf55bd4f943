"""From OTLP/JSON to protobuf without a step in Python for each field.

msgspec parses the text into dictionaries of the right types. A mirror of the schema, whose fields have their JSON
names, takes those as constructor arguments, and its bytes are the real message's.
"""

from functools import cache
from typing import Any, TypedDict, cast

import msgspec
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from google.protobuf.message import Message

from ..framing.json_text import MAX_NESTING
from .mirror import mirror


class _TraceId(bytes):
    size = 16


class _SpanId(bytes):
    size = 8


_IDS = {"trace_id": _TraceId, "span_id": _SpanId, "parent_span_id": _SpanId}
ID_SIZES = {name: kind.size for name, kind in _IDS.items()}
_SCALARS = {
    FieldDescriptor.TYPE_STRING: str,
    FieldDescriptor.TYPE_BYTES: bytes,
    FieldDescriptor.TYPE_BOOL: bool,
    FieldDescriptor.TYPE_DOUBLE: float,
}


def parse_regular(message: type[Message], text: bytes) -> Message | None:
    """None unless the text is JSON that follows the specification throughout."""
    try:
        # No step is kept in a variable, so that each copy of a huge value is freed once the next is made.
        return message.FromString(
            mirror(message, _use_json_name)(**_decoder(message).decode(text)).SerializePartialToString()
        )
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError):
        return None


def is_repeated(field: FieldDescriptor) -> bool:
    # `is_repeated` took the place of `label` in protobuf 6.
    return field.is_repeated if hasattr(field, "is_repeated") else cast(Any, field).label == field.LABEL_REPEATED


def json_name(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def levels_inside(message: Descriptor, levels: int) -> int:
    """How many more levels of nesting a value may have, once inside this message."""
    return levels - (message.name in ("ArrayValue", "KeyValueList"))


@cache
def _decoder(message: type[Message]) -> msgspec.json.Decoder[dict[str, Any]]:
    return msgspec.json.Decoder(_shape(message.DESCRIPTOR, MAX_NESTING), strict=False, dec_hook=_read_id)


@cache
def _shape(message: Descriptor, levels: int) -> Any:
    levels = levels_inside(message, levels)
    if levels < 0:
        return _Unreadable
    # A key in snake case must fail here, or it would be passed over as unknown.
    fields: dict[str, Any] = {field.name: _Unreadable for field in message.fields}
    for field in message.fields:
        if field.message_type:
            kind: Any = _shape(field.message_type, levels)
        else:
            kind = _IDS.get(field.name) or _SCALARS.get(field.type, int)
        # Codex sends a null body. Other nulls are left to the lenient reader, since msgspec takes "null" for one too.
        if field.name == "body":
            kind = kind | None
        fields[field.json_name] = list[kind] if is_repeated(field) else kind
    return cast(Any, TypedDict)(message.name, fields, total=False)


class _Unreadable:
    pass


def _read_id(kind: type, text: Any) -> bytes:
    if not issubclass(kind, _TraceId | _SpanId) or len(text) not in (0, 2 * kind.size):
        raise ValueError
    return kind.fromhex(text)


def _use_json_name(field: FieldDescriptorProto) -> None:
    field.name = json_name(field.name)
