"""Cutting a request in protobuf's wire format."""

from collections.abc import Iterator
from itertools import count, starmap
from typing import Any

from google.protobuf.message import DecodeError

from ..records import Signal
from ..slices import TRACE_BYTES
from .cutting import MAX_VALUES, Bytes, Entry, Slice, check_records, cut
from .protobuf import LAYOUTS

# A record may bring its own resource and scope, each with an envelope and a schema URL.
_FIELDS_PER_RECORD = 7
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
# The tags of the fields that hold the next level. All signals agree.
_RESOURCES, _SCOPES, _ITEMS = (number << 3 | _DELIMITED for number in (1, 2, 2))
_TRACE_ID = b"\x0a\x10"
"""How a span begins, since encoders write its fields in order."""
_DEEPEST = 100
_LONG_LENGTHS = bytes(range(32, 256))


def cut_protobuf(signal: Signal, body: bytes) -> Iterator[bytes]:
    """Raises `TooLargeError` or `DecodeError`."""
    schema = LAYOUTS[signal].request.DESCRIPTOR

    def fits(part: bytes) -> bool:
        # Counting is slow, and only short fields can be very many.
        is_sparse = len(part) <= TRACE_BYTES and 3 * len(part.translate(None, _LONG_LENGTHS)) <= MAX_VALUES
        return is_sparse or _values_left(memoryview(part), schema, MAX_VALUES, _DEEPEST) >= 0

    try:
        yield from cut(body, _entries(signal, memoryview(body)), _request, fits)
    except _MalformedError:
        raise DecodeError(f"the body is not an OTLP protobuf request for {signal}") from None


class _MalformedError(Exception):
    pass


def _entries(signal: Signal, body: memoryview) -> Iterator[Entry]:
    seen = count()

    def split(data: memoryview, inner_tag: int) -> tuple[bytes, list[memoryview]]:
        rest, inner = bytearray(), list[memoryview]()
        for tag, start, content, end in _fields(data):
            check_records(max(next(seen) // _FIELDS_PER_RECORD, len(inner)))
            if tag == inner_tag:
                inner.append(data[content:end])
            else:
                rest += data[start:end]
        return bytes(rest), inner

    for by_resource in split(body, _RESOURCES)[1]:
        resource, scopes = split(by_resource, _SCOPES)
        for by_scope in scopes:
            scope, records = split(by_scope, _ITEMS)
            for record in records:
                has_trace = signal is Signal.TRACES and bytes(record[:2]) == _TRACE_ID
                yield Entry(resource, scope, record, bytes(record[2:18]) if has_trace else b"")


def _values_left(data: memoryview, schema: Any, left: int, levels: int) -> int:
    """What is left of the limit after this message. A damaged one is for the decoder to reject."""
    try:
        for tag, _, content, end in _fields(data):
            field, left = schema.fields_by_number.get(tag >> 3), left - 1
            if field is not None and tag & 7 == _DELIMITED:
                if field.message_type and levels:
                    left = _values_left(data[content:end], field.message_type, left - 2, levels - 1)
                elif field.type not in (field.TYPE_STRING, field.TYPE_BYTES):
                    left -= (end - content) // 8  # Packed numbers.
            if left < 0:
                break
    except _MalformedError:
        pass
    return left


def _fields(data: memoryview) -> Iterator[tuple[int, int, int, int]]:
    """Each field's tag, and where it starts, where its content starts, and where it ends."""
    start = 0
    while start < len(data):
        tag, content = _varint(data, start)
        if tag & 7 == _DELIMITED:
            size, content = _varint(data, content)
        elif tag & 7 == _VARINT:
            size = _varint(data, content)[1] - content
        elif tag & 7 in (_FIXED64, _FIXED32):
            size = 8 if tag & 7 == _FIXED64 else 4
        else:
            raise _MalformedError
        if tag < 8 or content + size > len(data):
            raise _MalformedError
        yield tag, start, content, content + size
        start = content + size


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise _MalformedError


def _request(resources: Slice) -> bytes:
    def by_scope(scope: bytes, records: list[Bytes]) -> bytes:
        return _field(_SCOPES, scope, *(_field(_ITEMS, record) for record in records))

    return b"".join(
        _field(_RESOURCES, resource, *starmap(by_scope, scopes.items())) for resource, scopes in resources.items()
    )


def _field(tag: int, *contents: Bytes) -> bytes:
    head, size = bytearray([tag]), sum(map(len, contents))
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    head.append(size)
    return b"".join((head, *contents))
