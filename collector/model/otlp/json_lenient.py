"""Irregular OTLP/JSON, read field by field: what has a clear meaning is taken, and the rest costs one record."""

import base64
from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any, cast

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.message import DecodeError, Message

from ..attributes import to_json
from ..batch import Rejection
from ..framing.json_text import MAX_NESTING, TOO_DEEP
from .json_schema import ID_SIZES, is_repeated, levels_inside

_RECORDS = frozenset({"spans", "log_records", "metrics", "data_points"})
_SHARED = frozenset({"Resource", "InstrumentationScope"})
_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_ENUM: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_UINT64: range(2**64),
}


class _FieldError(Exception):
    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path = ""

    def __str__(self) -> str:
        return f"{self.path.lstrip('.')[:200] or 'the request'}: {self.problem}"


def read_request(message: type[Message], value: object) -> tuple[Message, list[Rejection]]:
    """Raises `DecodeError` where the fault is in no single record."""
    lost: list[Rejection] = []
    try:
        fields = _message(cast(Descriptor, message.DESCRIPTOR), value, MAX_NESTING, lost)
    except _FieldError as error:
        raise DecodeError(str(error)) from None
    return message(**fields), lost


@cache
def _fields(message: Descriptor) -> dict[str, FieldDescriptor]:
    return {name: field for field in message.fields for name in (field.name, field.json_name)}


def _message(message: Descriptor, value: object, levels: int, lost: list[Rejection]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _FieldError("expected an object")
    levels = levels_inside(message, levels)
    if levels < 0:
        raise _FieldError(TOO_DEEP)
    known = _fields(message)
    fields: dict[str, Any] = {}
    for key, item in cast(dict[str, object], value).items():
        if item is None or (field := known.get(key)) is None:
            continue
        try:
            fields[field.name] = (_list if is_repeated(field) else _value)(field, item, levels, lost)
        except _FieldError as error:
            if message.name != "AnyValue" or field.message_type:
                error.path = f".{field.json_name}{error.path}" if levels == MAX_NESTING else ""
                raise
            # A value that does not fit its declared type, such as an integer past 64 bits, is kept as text.
            fields["string_value"] = item if isinstance(item, str) else to_json(item)
    return fields


def _list(field: FieldDescriptor, value: object, levels: int, lost: list[Rejection]) -> list[Any]:
    if not isinstance(value, list):
        raise _FieldError("expected an array")
    items: list[Any] = []
    for index, item in enumerate(cast(list[object], value)):
        if item is None and field.name != "values":
            continue
        try:
            items.append(_value(field, {} if item is None else item, levels, lost))
        except _FieldError as error:
            error.path = f"[{index}]{error.path}"
            if field.name in _RECORDS:
                lost.append(Rejection(f"{field.json_name}{error}"))
            elif field.containing_type and field.containing_type.name in _SHARED:
                # It would otherwise cost all the records under it.
                lost.append(Rejection(f"left out {field.containing_type.name}.{field.json_name}{error}", count=0))
            else:
                raise
    return items


def _value(field: FieldDescriptor, value: object, levels: int, lost: list[Rejection]) -> Any:
    if field.message_type:
        return _message(field.message_type, value, levels, lost)
    read, expected = _READERS.get(field.type, (_integer, "an integer within the field's range"))
    if field.name in ID_SIZES:
        read, expected = _id, f"{2 * ID_SIZES[field.name]} hex digits"
    try:
        return read(field, value)
    except (ValueError, TypeError, LookupError, ArithmeticError):
        raise _FieldError(f"expected {expected}") from None


def _text(_: FieldDescriptor, value: Any) -> str:
    if isinstance(value, dict | list):
        raise TypeError
    return value if isinstance(value, str) else to_json(value)


def _bytes(_: FieldDescriptor, value: Any) -> bytes:
    return base64.b64decode(value + "=" * (-len(value) % 4), altchars="-_", validate=True)


def _id(field: FieldDescriptor, value: Any) -> bytes:
    """Hex, or the base64 that a stock protobuf library writes."""
    size = ID_SIZES[field.name]
    data = bytes.fromhex(value) if len(value) in (0, 2 * size) else _bytes(field, value)
    if value and len(data) != size:
        raise ValueError
    return data


def _integer(field: FieldDescriptor, value: Any) -> int:
    number = Decimal(str(value))
    # The size is checked first, since 1e999999999 is short to write and long to convert.
    if number.adjusted() > 20 or number != int(number) or int(number) not in _RANGES[field.cpp_type]:
        raise ValueError
    return int(number)


def _enum(field: FieldDescriptor, value: Any) -> int:
    named = field.enum_type and field.enum_type.values_by_name.get(str(value).upper())
    return named.number if named else _integer(field, value)


_READERS: dict[int, tuple[Callable[[FieldDescriptor, Any], object], str]] = {
    FieldDescriptor.TYPE_STRING: (_text, "a string"),
    FieldDescriptor.TYPE_BYTES: (_bytes, "base64"),
    FieldDescriptor.TYPE_BOOL: (lambda _, value: {"true": True, "false": False}[str(value).lower()], "true or false"),
    FieldDescriptor.TYPE_DOUBLE: (lambda _, value: float(value), "a number"),
    FieldDescriptor.TYPE_ENUM: (_enum, "the number of one of its values"),
}
