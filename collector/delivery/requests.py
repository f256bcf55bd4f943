"""Cutting a serialized export request into smaller ones. A record is never cut."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..model.otlp.protobuf import decode, encode
from ..model.records import MetricRecord, Record, Signal

# A field's tag and length take at most this.
_FRAMING = 6


@dataclass(frozen=True, slots=True)
class Request:
    data: bytes
    items: int


def split(signal: Signal, request: Request, max_bytes: int, max_items: int = 0) -> list[Request]:
    """Each part is within the limits, or holds a single record, and its metrics have one temporality."""
    requests = _by_temporality(request) if signal is Signal.METRICS else [request]
    return [part for each in requests for part in _by_size(signal, each, max_bytes, max_items)]


def temporality_of(record: MetricRecord) -> int | None:
    """None for a gauge or a summary."""
    data = record.message.WhichOneof("data")
    return getattr(getattr(record.message, data), "aggregation_temporality", None) if data else None


def _by_temporality(request: Request) -> list[Request]:
    """A backend that takes only one refuses the whole request for a point of the other."""
    groups: dict[int | None, list[Record]] = {}
    for record in decode(Signal.METRICS, request.data).metrics:
        groups.setdefault(temporality_of(record), []).append(record)
    return [_request(Signal.METRICS, group) for group in groups.values()] if len(groups) > 1 else [request]


def _by_size(signal: Signal, request: Request, max_bytes: int, max_items: int) -> list[Request]:
    max_items = max_items or request.items
    if len(request.data) <= max_bytes and request.items <= max_items:
        return [request]
    groups: list[list[Record]] = [[]]
    size = items = 0
    for record in decode(signal, request.data).of_signal(signal):
        group = groups[-1]
        own = record.message.ByteSize() + _FRAMING
        size += own if group and group[-1].scope is record.scope else own + _envelope(record)
        items += record.count
        if group and (size > max_bytes or items > max_items):
            groups.append([])
            size, items = own + _envelope(record), record.count
        groups[-1].append(record)
    return [_request(signal, group) for group in groups]


def halve(signal: Signal, request: Request) -> list[Request]:
    """Empty for a request of one record."""
    records = decode(signal, request.data).of_signal(signal)
    middle = len(records) // 2
    return [_request(signal, records[:middle]), _request(signal, records[middle:])] if middle else []


def _envelope(record: Record) -> int:
    parts = (record.resource, record.scope)
    return sum(part.message.ByteSize() + len(part.schema_url.encode()) + 3 * _FRAMING for part in parts)


def _request(signal: Signal, records: Sequence[Record]) -> Request:
    return Request(encode(signal, records), sum(record.count for record in records))
