"""What all steps share while they work on one group (a session or a trace): the time, ids, and the held records."""

from typing import TypeVar

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ...collector.agents.hashing import Hasher, Key
from ...collector.model.batch import Batch
from ...collector.model.records import EventRecord, Payload, Resource, Scope, SpanOrEvent, SpanRecord
from ...collector.plugins.components import Step
from ...collector.plugins.state import State
from .messages import Finished, Frozen, SpanMeaning, TurnEnd, TurnStart

K = TypeVar("K")
V = TypeVar("V")

HELD = "held/"
TRACE_ID_BYTES = 16
MOST_REMEMBERED = 2048
"""Of each kind of thing that a group remembers. The oldest give way."""
MOST_HELD = 1024
"""Of each kind of thing that a group holds back. Past this the oldest are emitted early."""
LONGEST_TEXT = 64 * 1024
"""Of a prompt or an answer that is stored with its group, and so with every request, until the turn's span leaves."""


class Stored(msgspec.Struct, omit_defaults=True, eq=False):
    """State that outlasts a request. Deadlines in it are on the partition's clock."""


def remember(memory: dict[K, V], key: K, value: V) -> None:
    memory[key] = value
    if len(memory) > MOST_REMEMBERED:
        del memory[next(iter(memory))]


class HeldSpan(Frozen, frozen=True):
    """A `Finished` span, as it is stored."""

    meaning: SpanMeaning
    slot: int
    deadline: int
    trace_id: bytes
    span_id: bytes


class Slots(Stored):
    serial: int = 0
    """Numbers the slots, and whatever else has no id of its own."""
    taken: set[int] = set()


class _HeldRecord(Stored):
    is_span: bool
    message: bytes
    resource: tuple[bytes, str]
    scope: tuple[bytes, str]
    source: str
    fallbacks: tuple[str, ...] = ()
    payloads: dict[str, Payload] | None = None


class HeldRecords:
    """Each has a numbered slot. It gets a row of its own, written once, only if it is still held after the request."""

    def __init__(self, state: State, group_id: Key, slots: Slots) -> None:
        self._state = state
        self._group_id = group_id
        self._slots = slots
        self._loaded: list[int] = []
        self._new: dict[int, SpanOrEvent] = {}
        self._resources: dict[tuple[bytes, str], Resource] = {}
        self._scopes: dict[tuple[bytes, str], Scope] = {}

    def next_serial(self) -> int:
        self._slots.serial += 1
        return self._slots.serial

    def put(self, record: SpanOrEvent) -> int:
        slot = self.next_serial()
        self._slots.taken.add(slot)
        self._new[slot] = record
        return slot

    def is_new(self, slot: int) -> bool:
        return slot in self._new

    def take(self, slot: int) -> SpanOrEvent:
        self._slots.taken.remove(slot)
        if slot in self._new:
            return self._new.pop(slot)
        self._loaded.append(slot)
        return self._load(slot)

    def take_span(self, slot: int) -> SpanRecord:
        record = self.take(slot)
        assert isinstance(record, SpanRecord)
        return record

    def put_finished(self, finished: Finished) -> HeldSpan:
        message = finished.span.message
        return HeldSpan(finished.meaning, self.put(finished.span), finished.deadline, message.trace_id, message.span_id)

    def take_finished(self, held: HeldSpan) -> Finished:
        was_stored = not self.is_new(held.slot)
        return Finished(self.take_span(held.slot), held.meaning, held.deadline, was_stored)

    def save(self) -> None:
        for slot in self._loaded:
            self._state.delete(self._key(slot))
        for slot, record in self._new.items():
            held = _HeldRecord(
                isinstance(record, SpanRecord),
                record.message.SerializePartialToString(),
                (record.resource.message.SerializePartialToString(), record.resource.schema_url),
                (record.scope.message.SerializePartialToString(), record.scope.schema_url),
                record.source,
                record.fallbacks,
                record.payloads and {key: kind for key, kind in record.payloads.items() if key in record.attributes},
            )
            self._state.put(self._key(slot), held)

    def clear(self) -> list[SpanOrEvent]:
        """Give up all that earlier requests left here."""
        stored = sorted(self._slots.taken.difference(self._new).union(self._loaded))
        records = [self._load(slot) for slot in stored]
        for slot in stored:
            self._state.delete(self._key(slot))
        return records

    def _key(self, slot: int) -> str:
        return f"{HELD}{self._group_id.hex()}/{slot}"

    def _load(self, slot: int) -> SpanOrEvent:
        held = self._state.get(self._key(slot), _HeldRecord)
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


class Group:
    def __init__(self, id: Key, hasher: Hasher, held: HeldRecords, step: Step, hold: int, turn_timeout: int) -> None:
        self.id = id
        """A trace id, or the shorter hash that names a session."""
        self.is_trace = len(id) == TRACE_ID_BYTES
        """A session's records say whose they are. A trace's spans may have to learn that from their ancestors."""
        self.hasher = hasher
        self.held = held
        self.now = step.clock
        """On the partition's clock."""
        self.closing = step.closing
        self.hold = hold
        self.hold_deadline = step.clock + hold
        self.turn_timeout = turn_timeout
        self.out = Batch()

    def is_over(self, deadline: int) -> bool:
        return self.closing or deadline <= self.now

    def derive_id(self, *values: object) -> Key:
        """An id that the same input gives again."""
        return self.hasher.key(self.id, *values)

    def new_id(self, activity: SpanMeaning | TurnStart | TurnEnd) -> Key:
        """An id for what has no key of its own."""
        serial = self.held.next_serial()
        return self.derive_id(activity.kind, activity.id or (activity.end, serial))
