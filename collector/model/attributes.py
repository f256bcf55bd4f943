"""OTLP attribute lists as Python mappings. Walking protobuf from Python is slow, so a list is indexed once."""

import math
from collections.abc import Iterable, Iterator, KeysView, Mapping, Sequence
from itertools import count
from typing import TypeAlias

import msgspec
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer
from google.protobuf.wrappers_pb2 import BytesValue
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

Value: TypeAlias = "str | bool | int | float | bytes | Sequence[Value] | Mapping[str, Value] | None"
Pairs: TypeAlias = "RepeatedCompositeFieldContainer[KeyValue]"

_INT64 = range(-(2**63), 2**63)


def read_value(source: AnyValue) -> Value:
    # Asking which field is set costs more than trying the two usual ones.
    if usual := source.string_value or source.int_value:
        return usual
    match source.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [read_value(item) for item in source.array_value.values[:]]
        case "kvlist_value":
            return {pair.key: read_value(pair.value) for pair in source.kvlist_value.values[:]}
        case scalar:
            return getattr(source, scalar)


def read_utf8(source: AnyValue) -> bytes:
    """A string value's bytes, else none. For a long text it is several times quicker than to decode and encode it."""
    return BytesValue.FromString(source.SerializeToString()).value  # Both fields have the number 1.


def write_value(target: AnyValue, value: Value) -> None:
    if isinstance(value, str):
        target.string_value = value
    elif isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, int):
        if value in _INT64:
            target.int_value = value
        else:
            target.string_value = str(value)
    elif isinstance(value, float):
        target.double_value = value
    elif isinstance(value, bytes):
        target.bytes_value = value
    elif value is None:
        target.Clear()
    elif isinstance(value, Mapping):
        target.kvlist_value.Clear()
        target.kvlist_value.SetInParent()
        for key, item in value.items():
            write_value(target.kvlist_value.values.add(key=key).value, item)
    else:
        target.array_value.Clear()
        target.array_value.SetInParent()
        for item in value:
            write_value(target.array_value.values.add(), item)


def as_number(value: object) -> float | None:
    """A finite number, also one that was sent as text."""
    if isinstance(value, bool) or not isinstance(value, (int, float, str)):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def stringify(value: Value) -> str:
    """A string as it is, nothing as the empty string, and any other value as JSON."""
    return value if isinstance(value, str) else "" if value is None else to_json(value)


def from_json(value: Value) -> Value:
    """What a JSON string holds. Any other value, broken JSON included, comes back as it is."""
    if not isinstance(value, str):
        return value
    try:
        return msgspec.json.decode(value)
    except (msgspec.MsgspecError, RecursionError):
        return value


class Attributes:
    """A live view of an attribute list: each change goes straight into the protobuf message.

    Add and remove keys only through the one view of a list, or its index goes stale. The index holds positions and
    not the pairs, since protobuf tracks each object that Python holds, and slows down as they grow in number.
    """

    __slots__ = ("_index", "_pairs")

    def __init__(self, pairs: Pairs, index: dict[str, int] | None = None) -> None:
        """`index` has each key's position, if an earlier view of the same list knew them. It is taken over."""
        self._pairs = pairs
        if index is not None and len(index) == len(pairs):
            self._index = index
            return
        self._index = {pair.key: position for position, pair in enumerate(pairs[:])}
        # A repeated key would hide its first value from every processor, `redact` among them.
        if len(self._index) != len(pairs):
            self._keep_last_values()

    def __contains__(self, key: str) -> bool:
        return key in self._index

    def __iter__(self) -> Iterator[str]:
        return iter(self._index)

    def __len__(self) -> int:
        return len(self._index)

    def keys(self) -> KeysView[str]:
        """In the order of the message's pairs. The view follows later changes."""
        return self._index.keys()

    def items(self) -> list[tuple[str, Value]]:
        return [(key, read_value(pair.value)) for key, pair in zip(self._index, self._pairs[:], strict=True)]

    def message(self, key: str) -> AnyValue:
        """The protobuf value itself, to read or change in place."""
        return self._pairs[self._index[key]].value

    def get(self, key: str) -> Value:
        if key not in self._index:
            return None
        value = self._pairs[self._index[key]].value
        return value.string_value or value.int_value or read_value(value)

    def text(self, key: str) -> str:
        """The value if it is a string, else the empty string."""
        return self._pairs[self._index[key]].value.string_value if key in self._index else ""

    def number(self, key: str) -> float | None:
        return as_number(self.get(key)) if key in self._index else None

    def texts(self, keys: Iterable[str]) -> tuple[str, ...]:
        """`text` of each key, in one call."""
        index, pairs = self._index, self._pairs
        return tuple([pairs[index[key]].value.string_value if key in index else "" for key in keys])

    def numbers(self, keys: Iterable[str]) -> list[float | None]:
        """`number` of each key, in one call."""
        index, pairs = self._index, self._pairs
        numbers: list[float | None] = []
        for key in keys:
            if key not in index:
                numbers.append(None)
            elif whole := (value := pairs[index[key]].value).int_value:
                numbers.append(float(whole))
            else:
                numbers.append(as_number(value.double_value or read_value(value)))
        return numbers

    def integer(self, key: str) -> int | None:
        value = self.get(key)
        if value is None or type(value) is int:
            return value
        number = as_number(value)
        return int(number) if number is not None and int(number) in _INT64 else None

    def flag(self, key: str) -> bool | None:
        value = self.get(key)
        if isinstance(value, str):
            return {"true": True, "false": False}.get(value.lower())
        return value if isinstance(value, bool) else None

    def json(self, key: str) -> Value:
        return from_json(self.get(key))

    def __setitem__(self, key: str, value: Value) -> None:
        index = self._index
        if key in index:
            pair = self._pairs[index[key]]
        else:
            pair = self._pairs.add()
            pair.key = key
            index[key] = len(index)
        if type(value) is str:
            pair.value.string_value = value
        elif type(value) is int and value in _INT64:
            pair.value.int_value = value
        elif type(value) is float:
            pair.value.double_value = value
        else:
            write_value(pair.value, value)

    def update(self, values: Mapping[str, Value]) -> None:
        """Set each value that is known: None and the empty string are passed over."""
        for key, value in values.items():
            if value is not None and value != "":
                self[key] = value

    def fill(self, values: Mapping[str, Value]) -> None:
        """Like `update`, but a value that is already there stays."""
        for key, value in values.items():
            if key not in self._index and value is not None and value != "":
                self[key] = value

    def copy_from(self, other: "Attributes", keys: Iterable[str]) -> None:
        """Take those of `keys` that `other` has and this list lacks."""
        mine, theirs = self._index, other._index
        if wanted := {key: theirs[key] for key in keys if key in theirs and key not in mine}:
            self._pairs.extend(map(other._pairs.__getitem__, wanted.values()))
            mine.update(zip(wanted, count(len(mine))))

    def note_added(self, positions: Mapping[str, int]) -> None:
        """Index the pairs that are parsed straight onto the end of the list. Their keys must be new, and in order."""
        self._index.update(positions)

    def pop(self, key: str) -> Value:
        if key not in self._index:
            return None
        value, position = self.get(key), self._index.pop(key)
        del self._pairs[position]
        self._renumber_from(position)
        return value

    def remove(self, keys: Iterable[str]) -> None:
        index = self._index
        if unwanted := index.keys() & keys:
            positions = sorted(map(index.pop, unwanted), reverse=True)
            for position in positions:
                del self._pairs[position]
            self._renumber_from(positions[-1])

    def rename(self, names: Mapping[str, str]) -> None:
        """Move values to new keys. Where the new key is taken, its value stays and the old one goes."""
        index = self._index
        if index.keys().isdisjoint(names):
            return
        present = [(old, new) for old, new in names.items() if old in index and old != new]
        keys = list(index)
        for old, new in present:
            if new not in index:
                position = index[new] = index.pop(old)
                keys[position] = self._pairs[position].key = new
        index.clear()
        index.update(zip(keys, count()))
        if left := [old for old, _ in present if old in index]:
            self.remove(left)

    def _renumber_from(self, position: int) -> None:
        self._index.update(zip(list(self._index)[position:], count(position)))

    def _keep_last_values(self) -> None:
        kept = [self._pairs[position] for position in self._index.values()]
        del self._pairs[:]
        self._pairs.extend(kept)
        self._index = dict(zip(self._index, count()))
