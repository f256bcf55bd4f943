"""Which pipeline gets which part of a batch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from ...delivery.queue import Queue
from ...model.batch import Batch
from ...model.otlp.protobuf import decode, encode
from ...model.records import Signal
from ...plugins.components import Processor

_ALL = frozenset(Signal)


@dataclass(frozen=True, eq=False)
class Route:
    """A pipeline, with its ends."""

    name: str
    receivers: Sequence[str]
    signals: Sequence[Signal]
    processors: Sequence[Processor[Any]]
    queues: Sequence[Queue]

    @cached_property
    def wanted(self) -> list[tuple[Signal, tuple[str, ...]]]:
        """The different requests that its queues take: a signal, and the only events of it if not all."""
        return list(dict.fromkeys((queue.signal, queue.only_events) for queue in self.queues))


def count_items(batch: Batch) -> dict[Signal, int]:
    """Of the signals that are present. A raw record is a log record."""
    counts = {Signal.TRACES: len(batch.spans), Signal.LOGS: len(batch.events) + len(batch.raw)}
    present = {signal: count for signal, count in counts.items() if count}
    if batch.metrics:
        present[Signal.METRICS] = sum(metric.count for metric in batch.metrics)
    return present


class Request(NamedTuple):
    """A serialized OTLP request, for the queues of one signal that take all of it or only some events."""

    signal: Signal
    only_events: tuple[str, ...]
    items: int
    data: bytes


def requests_for(route: Route, batch: Batch) -> Iterator[Request]:
    """What a pipeline's queues want of its output."""
    for signal, only_events in route.wanted:
        records = batch.of_signal(signal)
        if only_events:
            records = [each for each in records if signal is Signal.LOGS and each.message.event_name in only_events]
        if records:
            items = sum(metric.count for metric in batch.metrics) if signal is Signal.METRICS else len(records)
            yield Request(signal, only_events, items, encode(signal, records))


def share_out(batch: Batch, routes: Sequence[Route]) -> list[tuple[Route, Batch]]:
    """Processors change records in place, so only the first taker of a signal gets the originals."""
    if len(routes) == 1 and _ALL.issubset(routes[0].signals):
        return [(routes[0], batch.copy())] if batch else []
    taken: set[Signal] = set()
    shares: list[tuple[Route, Batch]] = []
    for route in routes:
        share = Batch()
        for signal in route.signals:
            part = _part(batch, signal)
            share.extend(_copy(part, signal, route) if signal in taken else part)
            taken.add(signal)
        if share:
            shares.append((route, share))
    return shares


def _part(batch: Batch, signal: Signal) -> Batch:
    match signal:
        case Signal.TRACES:
            return Batch(spans=batch.spans)
        case Signal.LOGS:
            return Batch(events=batch.events, raw=batch.raw)
        case Signal.METRICS:
            return Batch(metrics=batch.metrics)


def _copy(part: Batch, signal: Signal, route: Route) -> Batch:
    copy = decode(signal, encode(signal, part.of_signal(signal)))
    # Each pipeline keeps its own notes, from one slice of a request to the next.
    copy.raw = [raw.copy(raw.notes.setdefault(f"pipeline {route.name}", {})) for raw in part.raw]
    return copy
