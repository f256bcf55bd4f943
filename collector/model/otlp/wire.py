"""Sizing up a protobuf request without parsing it, which can take a hundred times its size in memory."""

from collections.abc import Iterator

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
# The field that holds the next level, in a request, a resource's envelope and a scope's. All signals agree.
_CONTENT = (1, 2, 2)


def outer_fields(data: memoryview, level: int = 0) -> Iterator[bool]:
    """For each field outside the records, whether it holds a record. What is not protobuf gives no useful answer."""
    position = 0
    while position < len(data):
        tag, position = _varint(data, position)
        size = 8 if tag & 7 == _FIXED64 else 4 if tag & 7 == _FIXED32 else 0
        if tag & 7 == _VARINT:
            _, position = _varint(data, position)
        elif tag & 7 == _DELIMITED:
            size, position = _varint(data, position)
        is_content = tag == _CONTENT[level] << 3 | _DELIMITED
        is_innermost = level == len(_CONTENT) - 1
        yield is_content and is_innermost
        if is_content and not is_innermost:
            yield from outer_fields(data[position : position + size], level + 1)
        position += size


def _varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    return 0, len(data)
