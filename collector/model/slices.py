"""A large request is worked through in slices, so that its memory is bounded and small requests can pass it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import cache
from typing import TypeVar

from .batch import Batch
from .records import RawRecord, Record, Resource, Scope, SpanRecord

T = TypeVar("T")

# An SDK's batch and the most that a gRPC server usually takes, so that an ordinary request is one slice.
SLICE_RECORDS = 512
SLICE_BYTES = 4 * 2**20
# Adapters look for a span's relatives in its request, so one trace may make a larger slice.
TRACE_RECORDS = 2048
TRACE_BYTES = 6 * 2**20


def pack(items: Iterable[T], trace_of: Callable[[T], bytes], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Items keep their order, but the spans of a trace join its first. What is no span has an empty trace id."""
    groups: dict[bytes | int, list[T]] = {}
    for position, item in enumerate(items):
        groups.setdefault(trace_of(item) or position, []).append(item)
    current: list[T] = []
    size = 0
    for key in list(groups):
        group = groups.pop(key)
        sizes = list(map(size_of, group))
        if current and (len(current) + len(group) > SLICE_RECORDS or size + sum(sizes) > SLICE_BYTES):
            yield current
            current, size = [], 0
        for item, its_size in zip(group, sizes, strict=True):
            if current and (len(current) >= TRACE_RECORDS or size + its_size > TRACE_BYTES):
                yield current
                current, size = [], 0
            current.append(item)
            size += its_size
    if current:
        yield current


def is_one_slice(batch: Batch) -> bool:
    return batch.count() <= SLICE_RECORDS


def slices_of(batch: Batch) -> Iterator[Batch]:
    """The batch itself if it is small. Else its records move into slices, each to be freed once it is done."""
    if is_one_slice(batch):
        yield batch
        return
    waiting = deque(pack([*batch.records(), *batch.raw], _trace_of, lambda _: 0))
    batch.clear()
    while waiting:
        yield _slice(waiting.popleft())


def _trace_of(item: Record | RawRecord) -> bytes:
    return item.message.trace_id if isinstance(item, SpanRecord) else b""


def _slice(items: list[Record | RawRecord]) -> Batch:
    """It has resources and scopes of its own, or a processor would change them once for each slice."""

    @cache
    def own_resource(shared: Resource) -> Resource:
        return Resource(deepcopy(shared.message), shared.schema_url)

    @cache
    def own_scope(shared: Scope) -> Scope:
        return Scope(deepcopy(shared.message), shared.schema_url)

    batch = Batch()
    for item in items:
        if isinstance(item, RawRecord):
            batch.raw.append(item)
        else:
            item.resource, item.scope = own_resource(item.resource), own_scope(item.scope)
            batch.add(item)
    return batch
