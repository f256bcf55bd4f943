"""A batch: what one request brought, in any mix of signals. Processors change it in place."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import msgspec

from ..agents.facts import Fact, Run
from .records import EventRecord, MetricRecord, RawRecord, Record, Signal, SpanOrEvent, SpanRecord

_LISTS = {Signal.TRACES: "spans", Signal.LOGS: "events", Signal.METRICS: "metrics"}


@dataclass(slots=True, frozen=True)
class Rejection:
    """Input that was refused. The sender is told, so the reason names a field and never quotes a value."""

    reason: str
    line: int = 0
    count: int = 1
    signal: Signal | None = None
    """Of a record that a processor rejected, and that was therefore counted on its way in."""

    def __str__(self) -> str:
        return f"line {self.line}: {self.reason}" if self.line else self.reason


@dataclass(slots=True)
class Observation:
    """What `assemble` reports to `health`: each call, turn and signal once, with the run that it counts toward."""

    fact: Fact
    run: Run
    record: SpanOrEvent
    """Where to read text, usage and ids. Of a call, it is the finished span, unless the fact is to `tell_at_once`."""
    replaces: Run | None = None
    """The same run, as it was known before this record named it."""
    held: bool = False
    """The record was held. Its arrival has already been reported, as contact."""
    arrived: int = 0
    """In a cluster, where a batch may hold several requests: when the one that brought it was taken."""


class Batch(msgspec.Struct):
    spans: list[SpanRecord] = []
    events: list[EventRecord] = []
    metrics: list[MetricRecord] = []
    raw: list[RawRecord] = []
    observations: list[Observation] = []
    rejections: list[Rejection] = []
    drops: list[tuple[Record, str]] = []
    size: int = 0
    """The bytes that it arrived as, if its receiver says so. A small request may pass a large one."""

    def __bool__(self) -> bool:
        return bool(self.spans or self.events or self.metrics or self.raw or self.observations)

    def count(self) -> int:
        """Of its records, raw ones too."""
        return len(self.spans) + len(self.events) + len(self.metrics) + len(self.raw)

    def records(self) -> Iterator[Record]:
        return chain(self.spans, self.events, self.metrics)

    def of_signal(self, signal: Signal) -> Sequence[Record]:
        return getattr(self, _LISTS[signal])

    def add(self, record: Record) -> None:
        if isinstance(record, SpanRecord):
            self.spans.append(record)
        elif isinstance(record, EventRecord):
            self.events.append(record)
        elif isinstance(record, MetricRecord):
            self.metrics.append(record)

    def extend(self, other: "Batch") -> None:
        self.spans += other.spans
        self.events += other.events
        self.metrics += other.metrics
        self.raw += other.raw
        self.rejections += other.rejections

    def merge(self, other: "Batch") -> None:
        """Like `extend`, and also take its observations and drops."""
        self.extend(other)
        self.observations += other.observations
        self.drops += other.drops

    def copy(self) -> "Batch":
        """The same records and observations, in lists of its own."""
        return Batch(self.spans[:], self.events[:], self.metrics[:], self.raw[:], self.observations[:])

    def clear(self) -> None:
        """Forget all but the rejections."""
        self.spans, self.events, self.metrics, self.raw, self.observations, self.drops = [], [], [], [], [], []

    def drop(self, record: Record, reason: str) -> None:
        """Leave a record out once this processor returns. The reason is a counter's label: one short word."""
        record.dropped = True
        self.drops.append((record, reason))

    def reject(self, record: Record | RawRecord, reason: str) -> None:
        """Drop a record as bad input, and tell its sender why."""
        if isinstance(record, RawRecord):
            self.rejections.append(Rejection(reason, record.line, signal=Signal.LOGS))
        else:
            self.rejections.append(Rejection(reason, count=record.count, signal=record.signal))
            self.drop(record, "rejected")

    def sweep(self) -> list[tuple[Record, str]]:
        """Remove the dropped records, and return them with their reasons."""
        drops, self.drops = self.drops, []
        if drops:
            self.spans = [record for record in self.spans if not record.dropped]
            self.events = [record for record in self.events if not record.dropped]
            self.metrics = [record for record in self.metrics if not record.dropped]
        return drops

    def latest_time(self) -> int:
        return max([0] + [record.time for record in self.records()])
