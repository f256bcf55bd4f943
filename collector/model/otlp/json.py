"""OTLP/JSON: protobuf's JSON, but with ids in hex and enums as integers."""

import math
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import msgspec
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import DecodeError, Message

from ..attributes import Pairs
from ..batch import Batch
from ..framing import json_text
from ..records import Record, Resource, Scope, Signal
from .json_lenient import read_request
from .json_schema import ID_SIZES, is_repeated, json_name, parse_regular
from .protobuf import LAYOUTS, by_origin, from_request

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


def encode_records(signal: Signal, records: Iterable[Record]) -> bytes:
    """Their export request, as one line."""
    by_resource_key, by_scope_key, items_key = _request_keys(signal)
    request = [
        _group(
            "resource",
            resource,
            by_scope_key,
            [_group("scope", scope, items_key, [_message(item) for item in items]) for scope, items in scopes.items()],
        )
        for resource, scopes in by_origin(records).items()
    ]
    return msgspec.json.encode({by_resource_key: request})


@cache
def _request_keys(signal: Signal) -> list[str]:
    layout = LAYOUTS[signal]
    return [json_name(name) for name in (layout.resources, layout.scopes, layout.items)]


def _group(name: str, origin: Resource | Scope, key: str, members: list[dict[str, object]]) -> dict[str, object]:
    group: dict[str, object] = {name: _message(origin.message), key: members}
    if origin.schema_url:
        group["schemaUrl"] = origin.schema_url
    return group


def _message(message: Message) -> dict[str, object]:
    fields: dict[str, object] = {}
    for field, value in message.ListFields():
        name, write = _writer(field)
        fields[name] = value if write is None else write(value)
    return fields


@cache
def _writer(field: FieldDescriptor) -> tuple[str, _Writer | None]:
    write: _Writer | None = None
    if field.message_type and field.message_type.name == "KeyValue":
        return field.json_name, _pairs
    if field.message_type:
        write = _message
    elif field.name in ID_SIZES:
        write = bytes.hex
    elif field.cpp_type in _64_BITS:
        write = str
    elif field.cpp_type == field.CPPTYPE_DOUBLE:
        write = _double
    return field.json_name, _each(write) if is_repeated(field) else write


def _each(write: _Writer | None) -> _Writer:
    return list if write is None else lambda values: list(map(write, values[:]))


def _pairs(pairs: Pairs) -> list[dict[str, object]]:
    """Most of a request is attributes, and most of those are strings and integers."""
    written: list[dict[str, object]] = []
    for pair in pairs[:]:
        value = pair.value
        if text := value.string_value:
            written.append({"key": pair.key, "value": {"stringValue": text}})
        elif number := value.int_value:
            written.append({"key": pair.key, "value": {"intValue": str(number)}})
        else:
            written.append({"key": pair.key, "value": _message(value)})
    return written


def _double(number: float) -> float | str:
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
