"""What all steps share while they work on one group (a session or a trace): the time, ids, and the held records."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ...collector.agents.hashing import Hasher, Key
from ...collector.model.batch import Batch
from ...collector.model.records import EventRecord, Payload, Resource, Scope, SpanOrEvent, SpanRecord
from ...collector.plugins.state import State
from .messages import Frozen, SpanMeaning, TurnEnd, TurnStart

K = TypeVar("K")
V = TypeVar("V")

HELD = "held/"
TRACE_ID_BYTES = 16
MOST_REMEMBERED = 2048
"""Of each kind of thing that a group remembers. The oldest give way."""
MOST_HELD = 1024
"""Of each kind of thing that a group holds back. Past this the oldest are emitted early."""


class Stored(msgspec.Struct, omit_defaults=True, eq=False):
    """State that outlasts a request. Deadlines in it are on the partition's clock."""


def remember(memory: dict[K, V], key: K, value: V) -> None:
    memory[key] = value
    if len(memory) > MOST_REMEMBERED:
        del memory[next(iter(memory))]


class Finished(NamedTuple):
    """A span that needs nothing more from the other records of its call or turn."""

    span: SpanRecord
    meaning: SpanMeaning
    deadline: int
    """Until when it may still wait for its ancestors."""
    held: bool = False
    """It arrived with an earlier request."""
    source: SpanOrEvent | None = None
    """The event that it was built from."""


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
        self._stored = frozenset(slots.taken)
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
        return self._new.pop(slot) if slot in self._new else self._load(slot)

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
        for slot in self._stored - self._slots.taken:
            self._state.delete(self._key(slot))
        for slot, record in self._new.items():
            held = _HeldRecord(
                isinstance(record, SpanRecord),
                record.message.SerializeToString(),
                (record.resource.message.SerializeToString(), record.resource.schema_url),
                (record.scope.message.SerializeToString(), record.scope.schema_url),
                record.source,
                record.fallbacks,
                record.payloads and {key: kind for key, kind in record.payloads.items() if key in record.attributes},
            )
            self._state.put(self._key(slot), held)

    def clear(self) -> list[SpanOrEvent]:
        """Give up all that earlier requests left here."""
        records = [self._load(slot) for slot in sorted(self._stored)]
        for slot in self._stored:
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


@dataclass(slots=True)
class Group:
    id: Key
    """A trace id, or the shorter hash that names a session."""
    hasher: Hasher
    held: HeldRecords
    now: int
    """On the partition's clock."""
    closing: bool
    hold: int
    turn_timeout: int
    out: Batch = field(default_factory=Batch)

    @property
    def is_trace(self) -> bool:
        """A session's records say whose they are. A trace's spans may have to learn that from their ancestors."""
        return len(self.id) == TRACE_ID_BYTES

    @property
    def hold_deadline(self) -> int:
        return self.now + self.hold

    def is_over(self, deadline: int) -> bool:
        return self.closing or deadline <= self.now

    def derive_id(self, *values: object) -> Key:
        """An id that the same input gives again."""
        return self.hasher.key(self.id, *values)

    def new_id(self, activity: SpanMeaning | TurnStart | TurnEnd) -> Key:
        """An id for what has no key of its own."""
        serial = self.held.next_serial()
        return self.derive_id(activity.kind, activity.id or (activity.end, serial))
