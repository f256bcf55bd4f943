"""Held records. Each has a row of its own, written once, and only if it is still held when the step ends."""

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ...collector.model.records import EventRecord, Payload, Resource, Scope, SpanRecord
from ...collector.plugins.state import State
from .thread import Thread


class _Held(msgspec.Struct, omit_defaults=True):
    is_span: bool
    message: bytes
    resource: tuple[bytes, str]
    scope: tuple[bytes, str]
    source: str
    fallbacks: tuple[str, ...] = ()
    payloads: dict[str, Payload] | None = None


class Shelf:
    def __init__(self, state: State, name: str, thread: Thread) -> None:
        self._state = state
        self._name = name
        self._thread = thread
        self._stored = frozenset(thread.slots)
        self._new: dict[int, SpanRecord | EventRecord] = {}
        self._resources: dict[tuple[bytes, str], Resource] = {}
        self._scopes: dict[tuple[bytes, str], Scope] = {}

    def put(self, record: SpanRecord | EventRecord) -> int:
        self._thread.serial += 1
        slot = self._thread.serial
        self._thread.slots.add(slot)
        self._new[slot] = record
        return slot

    def is_new(self, slot: int) -> bool:
        return slot in self._new

    def take(self, slot: int) -> SpanRecord | EventRecord:
        self._thread.slots.remove(slot)
        return self._new.pop(slot) if slot in self._new else self._load(slot)

    def take_span(self, slot: int) -> SpanRecord:
        record = self.take(slot)
        assert isinstance(record, SpanRecord)
        return record

    def save(self) -> None:
        for slot in self._stored - self._thread.slots:
            self._state.delete(self._key(slot))
        for slot, record in self._new.items():
            held = _Held(
                isinstance(record, SpanRecord),
                record.message.SerializeToString(),
                (record.resource.message.SerializeToString(), record.resource.schema_url),
                (record.scope.message.SerializeToString(), record.scope.schema_url),
                record.source,
                record.fallbacks,
                record.payloads and {key: kind for key, kind in record.payloads.items() if key in record.attributes},
            )
            self._state.put(self._key(slot), held)

    def clear(self) -> list[SpanRecord | EventRecord]:
        """Give up all that was held before this step."""
        records = [self._load(slot) for slot in sorted(self._stored)]
        for slot in self._stored:
            self._state.delete(self._key(slot))
        return records

    def _key(self, slot: int) -> str:
        return f"held/{self._name}/{slot}"

    def _load(self, slot: int) -> SpanRecord | EventRecord:
        held = self._state.get(self._key(slot), _Held)
        assert held is not None
        if held.resource not in self._resources:
            message = resource_pb2.Resource.FromString(held.resource[0])
            self._resources[held.resource] = Resource(message, held.resource[1])
        if held.scope not in self._scopes:
            self._scopes[held.scope] = Scope(InstrumentationScope.FromString(held.scope[0]), held.scope[1])
        origin = self._resources[held.resource], self._scopes[held.scope]
        if held.is_span:
            record = SpanRecord(Span.FromString(held.message), *origin)
        else:
            record = EventRecord(LogRecord.FromString(held.message), *origin)
        record.source, record.fallbacks, record.payloads = held.source, held.fallbacks, held.payloads
        return record
