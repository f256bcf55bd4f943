"""Records: the OTLP messages themselves, so that what agentcol does not understand passes whole."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeAlias

from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ..agents.facts import Fact
from .attributes import Attributes, Pairs, Value

DataPoint: TypeAlias = (
    metrics_pb2.NumberDataPoint
    | metrics_pb2.HistogramDataPoint
    | metrics_pb2.ExponentialHistogramDataPoint
    | metrics_pb2.SummaryDataPoint
)

RESOURCE_PARAMETER = "resource."
"""What a parameter of `/v1/events` begins with that gives a resource attribute."""


class Signal(StrEnum):
    TRACES = "traces"
    LOGS = "logs"
    METRICS = "metrics"


class Payload(StrEnum):
    """The classes of content that a user can choose not to store."""

    MESSAGES = "messages"
    TOOLS = "tools"
    REASONING = "reasoning"


class _Attributed:
    __slots__ = ("_attributes",)

    def __init__(self) -> None:
        self._attributes: Attributes | None = None

    @property
    def attributes(self) -> Attributes:
        """Indexed on first use, and then shared by all processors."""
        if self._attributes is None:
            self._attributes = Attributes(self._pairs())
        return self._attributes

    def _pairs(self) -> Pairs:
        raise NotImplementedError


class Resource(_Attributed):
    """Shared by the records that arrived under it."""

    __slots__ = ("message", "schema_url")

    def __init__(self, message: resource_pb2.Resource, schema_url: str = "") -> None:
        super().__init__()
        self.message = message
        self.schema_url = schema_url

    @classmethod
    def of(cls, attributes: Mapping[str, Value]) -> "Resource":
        resource = cls(resource_pb2.Resource())
        resource.attributes.update(attributes)
        return resource

    def _pairs(self) -> Pairs:
        return self.message.attributes


class Scope(_Attributed):
    __slots__ = ("message", "name", "schema_url")

    def __init__(self, message: InstrumentationScope, schema_url: str = "") -> None:
        super().__init__()
        self.message = message
        self.name = message.name
        self.schema_url = schema_url

    @classmethod
    def named(cls, name: str) -> "Scope":
        return cls(InstrumentationScope(name=name))

    def _pairs(self) -> Pairs:
        return self.message.attributes


class Record(_Attributed):
    __slots__ = ("dropped", "facts", "fallbacks", "payloads", "resource", "scope", "source", "unstored")
    signal: Signal
    message: Any

    def __init__(self, resource: Resource, scope: Scope) -> None:
        self._attributes = None
        self.resource = resource
        self.scope = scope
        self.source = ""
        """The adapter that knew the record, with its version. Empty for what is not an agent's telemetry."""
        self.facts: list[Fact] = []
        self.fallbacks: tuple[str, ...] = ()
        """The identity attributes that hold only a fallback, which an ancestor's identity replaces."""
        self.payloads: dict[str, Payload] | None = None
        """The source's own keys that still hold content, here or on a span event; the key `""` is a log's body."""
        self.unstored: dict[str, Value] | None = None
        """Raw content that is not to be kept, under its conventional keys, for `findings`. `redact` discards it."""
        self.dropped = False

    @property
    def time(self) -> int:
        raise NotImplementedError

    @property
    def count(self) -> int:
        """How many items OTLP counts this as."""
        return 1

    def lookup(self, key: str) -> Value:
        """An attribute of the record, else of its resource."""
        value = self.attributes.get(key)
        return self.resource.attributes.get(key) if value is None else value

    def indexed_keys(self) -> tuple[str, ...]:
        """The keys of its attributes, or none if they have not been looked at."""
        return () if self._attributes is None else tuple(self._attributes.keys())

    def use_index(self, index: dict[str, int]) -> None:
        """Of a copy of a record: the positions of the `indexed_keys`, which then need not be read again."""
        self._attributes = Attributes(self._pairs(), index)

    def restore(self, serialized: bytes) -> None:
        """Go back to the message as it was, after a change that failed half way."""
        self.message = self.message.FromString(serialized)
        self._attributes = None
        self.facts.clear()

    def _pairs(self) -> Pairs:
        return self.message.attributes


class SpanRecord(Record):
    __slots__ = ("message",)
    signal = Signal.TRACES
    message: Span

    def __init__(self, message: Span, resource: Resource, scope: Scope) -> None:
        super().__init__(resource, scope)
        self.message = message

    @property
    def time(self) -> int:
        return self.message.end_time_unix_nano or self.message.start_time_unix_nano


class EventRecord(Record):
    """A log record."""

    __slots__ = ("message",)
    signal = Signal.LOGS
    message: LogRecord

    def __init__(self, message: LogRecord, resource: Resource, scope: Scope) -> None:
        super().__init__(resource, scope)
        self.message = message

    @property
    def time(self) -> int:
        return self.message.time_unix_nano or self.message.observed_time_unix_nano


if TYPE_CHECKING:
    SpanOrEvent: TypeAlias = SpanRecord | EventRecord
else:
    # For the fields of observations and messages: msgspec cannot decode a union of classes that are not its own.
    SpanOrEvent = Record


class MetricRecord(Record):
    """One metric with its data points. Its `attributes` are the metric's metadata; each point has its own."""

    __slots__ = ("message",)
    signal = Signal.METRICS
    message: metrics_pb2.Metric

    def __init__(self, message: metrics_pb2.Metric, resource: Resource, scope: Scope) -> None:
        super().__init__(resource, scope)
        self.message = message

    @property
    def points(self) -> Sequence[DataPoint]:
        data = self.message.WhichOneof("data")
        return getattr(self.message, data).data_points if data else ()

    @property
    def time(self) -> int:
        return max((point.time_unix_nano for point in self.points), default=0)

    @property
    def count(self) -> int:
        return len(self.points)

    def _pairs(self) -> Pairs:
        return self.message.metadata


@dataclass(slots=True)
class ReturnAddress:
    """Where the sender of a raw record can be answered while it waits."""

    ticket: bytes
    form: Callable[[str], Value] | None = None
    """Puts a text into the JSON that the sender reads. The adapter sets it if it passes the ticket on in a fact."""


@dataclass(slots=True)
class RawRecord:
    """A JSON value that is not OTLP. An adapter replaces it; it is never stored or exported itself."""

    value: Value
    arrived: int
    line: int = 0
    parameters: Mapping[str, str] = field(default_factory=dict[str, str])
    """The `agent`, `run` and `resource.KEY` parameters of the URL that it was posted to."""
    file: str = ""
    first_line: Value = None
    """The first value of its file, where some formats name their session."""
    notes: dict[str, Any] = field(default_factory=dict[str, Any])
    """Shared by the values of one file or request, for a format that spreads a record over several. Never stored."""
    stamp: Mapping[str, str] = field(default_factory=dict[str, str])
    """The attributes of the token that it came with, for the records that are made of it."""
    return_address: ReturnAddress | None = None

    def copy(self, notes: dict[str, Any]) -> "RawRecord":
        """With a value of its own, and these notes."""
        # On a large value, `deepcopy` is twenty times slower.
        return replace(self, value=pickle.loads(pickle.dumps(self.value)), notes=notes)
