"""OTLP/JSON: protobuf's JSON, but with ids in hex and enums as integers."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from ..batch import Batch
from ..framing import json_text
from ..records import Signal
from .json_lenient import read_request
from .json_schema import ID_SIZES, is_repeated, parse_regular
from .protobuf import LAYOUTS, from_request

_Writer = Callable[[Any], object]
_64_BITS = (FieldDescriptor.CPPTYPE_INT64, FieldDescriptor.CPPTYPE_UINT64)


def decode(signal: Signal, data: bytes) -> Batch:
    """A bad record becomes one of the batch's rejections. Raises `DecodeError`, which quotes nothing of the data."""
    message = LAYOUTS[signal].request
    if (request := parse_regular(message, data)) is not None:
        return from_request(signal, request)
    try:
        value = json_text.parse(data)
    except json_text.JsonError as error:
        raise DecodeError(f"line {error.line}: {error}") from None
    request, rejections = read_request(message, value)
    batch = from_request(signal, request)
    batch.rejections = rejections
    return batch


def encode(request: Message) -> bytes:
    """Any OTLP message, as one line."""
    return msgspec.json.encode(_message(request))


def _message(message: Message) -> dict[str, object]:
    fields: dict[str, object] = {}
    for field, value in message.ListFields():
        name, write = _writer(field)
        fields[name] = value if write is None else write(value)
    return fields


@cache
def _writer(field: FieldDescriptor) -> tuple[str, _Writer | None]:
    write: _Writer | None = None
    if field.message_type:
        write = _pair if field.message_type.name == "KeyValue" else _message
    elif field.name in ID_SIZES:
        write = bytes.hex
    elif field.cpp_type in _64_BITS:
        write = str
    elif field.cpp_type == field.CPPTYPE_DOUBLE:
        write = _double
    return field.json_name, _each(write) if is_repeated(field) else write


def _each(write: _Writer | None) -> _Writer:
    return list if write is None else lambda values: list(map(write, values))


def _pair(pair: Any) -> dict[str, object]:
    value = pair.value
    text = value.string_value
    return {"key": pair.key, "value": {"stringValue": text} if text else _message(value)}


def _double(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
