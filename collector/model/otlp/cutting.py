"""Cutting a large OTLP request into smaller ones without parsing it, which can take a hundred times its size."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from ..slices import SLICE_BYTES, pack

MAX_RECORDS = 100_000
MAX_VALUES = 2_000_000
"""In one record, which cannot be cut. A map, list or message counts three times in JSON, and twice in protobuf."""

Bytes: TypeAlias = bytes | memoryview
Slice: TypeAlias = dict[bytes, dict[bytes, list[Bytes]]]
"""Records, by resource and scope."""


class TooLargeError(Exception):
    """A request is past a stated limit."""


class Entry(NamedTuple):
    """A record as it was sent, with what its resource's and scope's envelopes hold beside the next level."""

    resource: bytes
    scope: bytes
    record: Bytes
    trace: bytes


def check_records(records: int) -> None:
    if records > MAX_RECORDS:
        raise TooLargeError(f"the request holds more than {MAX_RECORDS:,} records")


def into_slices(entries: Iterable[Entry], size: int) -> list[Slice]:
    """Raises `TooLargeError`."""
    sized: list[tuple[Entry, int]] = []
    resource = scope = b""
    for entry in entries:
        envelopes = 0 if entry.resource is resource else len(entry.resource)
        envelopes += 0 if entry.scope is scope else len(entry.scope)
        resource, scope = entry.resource, entry.scope
        sized.append((entry, len(entry.record) + envelopes))
        check_records(len(sized))
    slices: list[Slice] = []
    for items in pack(sized, lambda item: item[0].trace, lambda item: item[1]):
        slices.append(defaultdict(lambda: defaultdict(list)))
        for entry, _ in items:
            slices[-1][entry.resource][entry.scope].append(entry.record)
    repeated = sum(len(each) + sum(map(len, scopes)) for part in slices for each, scopes in part.items())
    if repeated > 4 * size + SLICE_BYTES:
        raise TooLargeError("its resources and scopes are too large to repeat for each slice of its records")
    return slices


def too_many_values() -> TooLargeError:
    return TooLargeError(f"one record holds more than {MAX_VALUES:,} values")
