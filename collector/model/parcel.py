"""What passes between stages and partitions, and its wire form.

The wire form is a MessagePack map with a `version`. Each record stands in it once, as its protobuf bytes with its
facts and notes, and observations and messages refer to it by position. As in the state, a struct may gain a field with
a default, or lose one; any other change needs a new version.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ..agents.facts import Fact
from .batch import Batch, Observation
from .records import EventRecord, MetricRecord, Payload, Record, Resource, Scope, Signal, SpanRecord

VERSION = 1

_CLASSES: dict[Signal, tuple[Any, Any]] = {
    Signal.TRACES: (SpanRecord, Span),
    Signal.LOGS: (EventRecord, LogRecord),
    Signal.METRICS: (MetricRecord, Metric),
}


class UnreadableError(Exception):
    """The bytes are damaged, or a later release wrote them."""


@dataclass(slots=True)
class Parcel:
    """Records, observations and messages on their way to one processor. Raw records never travel."""

    pipeline: str
    processor: str = ""
    """Its id. Empty for what has just been prepared, and so is for the first processor that remembers."""
    batch: Batch = field(default_factory=Batch)
    messages: list[msgspec.Struct] = field(default_factory=list[msgspec.Struct])
    arrived: int = 0
    """In a cluster: when the request that caused it was taken, for the observations that are made of it."""
    settled: int = 0
    """`Step.settled` where its messages were sent. It holds where they arrive too, as they come after all of that."""


class _Record(msgspec.Struct, array_like=True, gc=False):
    signal: Signal
    message: bytes
    resource: int
    scope: int
    source: str
    facts: list[Fact]
    fallbacks: tuple[str, ...]
    payloads: dict[str, Payload] | None
    shape: int | None = None


class _Versioned(msgspec.Struct):
    version: int


class _Wire(_Versioned):
    pipeline: str
    processor: str
    resources: list[tuple[bytes, str]]
    scopes: list[tuple[bytes, str]]
    records: list[_Record]
    in_batch: int
    """So many of the records, from the first, are the batch's. The rest are only referred to."""
    observations: msgspec.Raw
    messages: list[tuple[str, msgspec.Raw]]
    arrived: int = 0
    settled: int = 0
    shapes: list[tuple[str, ...]] = []
    """The records' lists of attribute keys. There are few, and indexing a record costs more than parsing it."""


def encode(parcel: Parcel) -> bytes:
    positions = {record: position for position, record in enumerate(dict.fromkeys(parcel.batch.records()))}
    in_batch = len(positions)

    def position_of(value: object) -> int:
        if not isinstance(value, Record):
            raise TypeError(f"a message cannot carry a {type(value).__name__}")
        return positions.setdefault(value, len(positions))

    encoder = msgspec.msgpack.Encoder(enc_hook=position_of)
    observations = msgspec.Raw(encoder.encode(parcel.batch.observations))
    messages = [(type(message).__name__, msgspec.Raw(encoder.encode(message))) for message in parcel.messages]
    resources: dict[Resource, int] = {}
    scopes: dict[Scope, int] = {}
    shapes: dict[tuple[str, ...], int] = {}
    records = [
        _Record(
            record.signal,
            record.message.SerializePartialToString(),
            resources.setdefault(record.resource, len(resources)),
            scopes.setdefault(record.scope, len(scopes)),
            record.source,
            record.facts,
            record.fallbacks,
            record.payloads,
            shapes.setdefault(keys, len(shapes)) if (keys := record.indexed_keys()) else None,
        )
        for record in positions
    ]
    origins = _serialized(resources), _serialized(scopes)
    contents = records, in_batch, observations, messages
    times = parcel.arrived, parcel.settled
    return encoder.encode(_Wire(VERSION, parcel.pipeline, parcel.processor, *origins, *contents, *times, list(shapes)))


def decode(data: bytes, message_types: Callable[[str, str], Iterable[type[msgspec.Struct]]]) -> Parcel:
    """`message_types` gives the `messages` of a processor, by its pipeline and id. Raises `UnreadableError`."""
    try:
        version = msgspec.msgpack.decode(data, type=_Versioned).version
        if version <= VERSION:
            return _parcel(msgspec.msgpack.decode(data, type=_Wire), message_types)
    except UnreadableError:
        raise
    except Exception as error:
        raise UnreadableError(f"a parcel cannot be read: {type(error).__name__}") from error
    raise UnreadableError(f"a parcel's format is version {version}, and this release reads up to {VERSION}")


def _serialized(origins: Iterable[Resource | Scope]) -> list[tuple[bytes, str]]:
    return [(origin.message.SerializePartialToString(), origin.schema_url) for origin in origins]


def _parcel(wire: _Wire, message_types: Callable[[str, str], Iterable[type[msgspec.Struct]]]) -> Parcel:
    resources = [Resource(resource_pb2.Resource.FromString(data), url) for data, url in wire.resources]
    scopes = [Scope(InstrumentationScope.FromString(data), url) for data, url in wire.scopes]
    indexes = [dict(zip(keys, range(len(keys)), strict=True)) for keys in wire.shapes]
    records: list[Record] = []
    for each in wire.records:
        record_class, message_class = _CLASSES[each.signal]
        record = record_class(message_class.FromString(each.message), resources[each.resource], scopes[each.scope])
        record.source, record.facts = each.source, each.facts
        record.fallbacks, record.payloads = each.fallbacks, each.payloads
        if each.shape is not None:
            record.use_index(indexes[each.shape].copy())
        records.append(record)

    def record_at(_: type, position: int) -> Record:
        return records[position]

    def read(data: msgspec.Raw, type: Any) -> Any:
        return msgspec.msgpack.decode(data, type=type, dec_hook=record_at)

    batch = Batch(observations=read(wire.observations, list[Observation]))
    for record in records[: wire.in_batch]:
        batch.add(record)
    types = {each.__name__: each for each in message_types(wire.pipeline, wire.processor)}
    messages = [read(data, types[name]) for name, data in wire.messages]
    return Parcel(wire.pipeline, wire.processor, batch, messages, wire.arrived, wire.settled)
