"""Cutting a large OTLP request into smaller ones without parsing it, which can take a hundred times its size."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from ..slices import SLICE_BYTES, pack

MAX_RECORDS = 100_000
MAX_VALUES = 2_000_000
"""In one record, which cannot be cut. Each takes about 100 bytes of memory. A map, list, message or key counts more."""

_MOST_REPEATS = 4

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


def cut(
    body: bytes, entries: Iterable[Entry], build: Callable[[Slice], bytes], fits: Callable[[bytes], bool]
) -> Iterator[bytes]:
    """`build` writes a slice as a request, and `fits` holds one to `MAX_VALUES`. Raises `TooLargeError`."""
    waiting = deque([entry for entry, _ in items] for items in pack(_sized(entries), _trace_of, itemgetter(1)))
    if len(waiting) <= 1 and fits(body):
        yield body
        return
    written = 0
    while waiting:
        chosen = waiting.popleft()
        resources = grouped(chosen)
        written += sum(len(resource) + sum(map(len, scopes)) for resource, scopes in resources.items())
        if written > _MOST_REPEATS * len(body) + SLICE_BYTES:
            raise TooLargeError("its resources and scopes are too large to repeat for each slice of its records")
        if fits(part := build(resources)):
            yield part
        elif len(chosen) > 1:
            waiting.extendleft((chosen[len(chosen) // 2 :], chosen[: len(chosen) // 2]))
        else:
            raise too_many_values()


def grouped(entries: Iterable[Entry]) -> Slice:
    resources: Slice = {}
    for entry in entries:
        resources.setdefault(entry.resource, {}).setdefault(entry.scope, []).append(entry.record)
    return resources


def too_many_values() -> TooLargeError:
    return TooLargeError(f"one record holds more than {MAX_VALUES:,} values")


def _sized(entries: Iterable[Entry]) -> Iterator[tuple[Entry, int]]:
    """An envelope's size goes to its first record."""
    resource = scope = b""
    for count, entry in enumerate(entries, start=1):
        check_records(count)
        size = len(entry.record)
        size += 0 if entry.resource is resource else len(entry.resource)
        size += 0 if entry.scope is scope else len(entry.scope)
        resource, scope = entry.resource, entry.scope
        yield entry, size


def _trace_of(sized: tuple[Entry, int]) -> bytes:
    return sized[0].trace
