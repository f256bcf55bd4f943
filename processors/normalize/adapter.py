"""The contract of an adapter: it describes one runtime's records, one at a time, and remembers nothing."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, TypeVar

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from ...collector.agents.hashing import Hasher
from ...collector.model.attributes import Value
from ...collector.model.batch import Batch
from ...collector.model.records import EventRecord, Payload, RawRecord, Record, Resource, Scope, SpanRecord
from .config import NormalizeConfig

T = TypeVar("T")
Texts = tuple[tuple[str, str], ...]
NAME = "$name"


class BadRecordError(Exception):
    """Bad input. The sender gets the message, so it names the field and quotes no value."""


class Arrival:
    """The request that a record came in."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.not_understood: list[Record] = []
        """Records that an adapter took for an agent's, but could not read."""
        self.original: bytes | None = None
        """The OTLP record that is being normalized, serialized as it came."""
        self.resource_texts: dict[Resource, Texts] = {}
        """The cache of `Dispatch`."""
        self._origins: dict[tuple[str, str], tuple[Resource, Scope]] = {}

    def parent_of(self, span: SpanRecord) -> SpanRecord | None:
        """A span's parent if it came in the same request, as one that ends at the same moment all but always does."""
        return self._spans.get((span.message.trace_id, span.message.parent_span_id))

    def new_event(self, name: str, time: int, raw: RawRecord, *, service: str, scope: str) -> EventRecord:
        """An empty log event for `Adapter.read` to fill and return."""
        if (service, scope) not in self._origins:
            self._origins[service, scope] = Resource.of({"service.name": service}), Scope.named(scope)
        message = LogRecord(event_name=name, time_unix_nano=time, observed_time_unix_nano=raw.arrived)
        message.body.string_value = name
        return EventRecord(message, *self._origins[service, scope])

    @cached_property
    def _spans(self) -> dict[tuple[bytes, bytes], SpanRecord]:
        return {(span.message.trace_id, span.message.span_id): span for span in self.batch.spans}


class Adapter:
    name: str
    version: ClassVar[int] = 1
    """Raise it when the same input gives other facts than before."""
    priority: int = 0
    """Adapters are asked in order of falling priority. One that knows only a general style comes late."""
    known_by: frozenset[str] = frozenset()
    """The attributes that `may_know` looks at. `$name` is the name of the span or event."""
    reads_lines: bool = True
    """Set it to false where `read` is overridden but would know no JSON value."""
    content_advice: ClassVar[str] = ""
    """How to make the runtime send messages and tool content: a sentence, with settings in `backticks`."""
    missing_parts: ClassVar[Mapping[str, str]] = {}
    """Other advice for a `reply`, a call's `arguments`, `result` or `failure`, or a pending `request` for approval."""

    def __init__(self, config: NormalizeConfig, hasher: Hasher) -> None:
        self.config = config
        self.key = hasher.key
        self.source = f"{self.name}/{self.version}"

    @classmethod
    def instances(cls, config: NormalizeConfig, hasher: Hasher) -> Sequence["Adapter"]:
        """The adapters that its entry point stands for."""
        return [cls(config, hasher)]

    @classmethod
    def advice(cls) -> Mapping[str, str]:
        """The `content_advice` of each of them by name, and their `missing_parts` by name and part."""
        return {
            cls.name: cls.content_advice,
            **{f"{cls.name} {part}": text for part, text in cls.missing_parts.items()},
        }

    def may_know(self, scope: str, texts: Mapping[str, str]) -> bool:
        """Whether `recognizes` should be asked about such a record. The answer is cached.

        `texts` has those of `known_by` that the record or its resource has. One that is long or no text is empty.
        """
        return True

    def recognizes(self, record: Record) -> bool:
        """Whether an OTLP record is this runtime's, judged by the record alone."""
        return False

    def is_plumbing(self, record: Record) -> bool:
        """Whether a record that no adapter recognized is the platform's own, and so not worth a user's mapping."""
        return False

    def normalize(self, record: Record, arrival: Arrival) -> None:
        """Rewrite a record in place and attach its facts. One left without facts counts as contact.

        Raises `BadRecordError`.
        """

    def read(self, raw: RawRecord, arrival: Arrival) -> list[Record] | None:
        """The normalized records that replace a JSON value, or None if it is not this runtime's.

        Raises `BadRecordError`.
        """
        return None

    def arrange(self, arrival: Arrival) -> None:
        """Look at a request as a whole, if it had spans of this runtime. All its records have been normalized."""

    def take(self, record: Record, key: str, payload: Payload) -> Value:
        """Read a source's payload attribute that is moving to its conventional place."""
        if not self.config.keep_original:
            return record.attributes.pop(key)
        declare_payloads(record, {key: payload})
        return record.attributes.get(key)


def name_of(record: Record) -> str:
    """Older SDKs have no field for an event's name, and put it in an attribute."""
    if isinstance(record, EventRecord):
        return record.message.event_name or record.attributes.text("event.name")
    return record.message.name


def declare_payloads(record: Record, payloads: Mapping[str, Payload]) -> None:
    """Say which of the source's own keys may hold content, so that `redact` can remove every copy."""
    record.payloads = {**record.payloads, **payloads} if record.payloads else {**payloads}


def declare_if_any(record: Record, payloads: Mapping[str, Payload]) -> None:
    """The same for attributes that most records lack. Every later processor has less to do for those."""
    if not record.attributes.keys().isdisjoint(payloads):
        declare_payloads(record, payloads)


def required(field: str, value: Value, read: Callable[[Value], T]) -> T:
    """Read a field of an event. Raises `BadRecordError`."""
    if value is None:
        raise BadRecordError(f"`{field}` is missing")
    try:
        return read(value)
    except ValueError as error:
        raise BadRecordError(f"`{field}`: {error}") from None
