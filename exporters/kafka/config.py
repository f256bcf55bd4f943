"""The settings of the `kafka` exporter, under the OpenTelemetry Collector's keys."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec

from ...collector.config.types import ByteSize, Duration, Settings, doc, ignored
from ...collector.delivery.client import Headers
from ...collector.delivery.config import ExporterConfig
from ...collector.model.records import Signal
from ...collector.model.times import MILLISECOND, SECOND
from ...collector.network.kafka import (
    DEFAULT_TOPICS,
    LEFT_TO_THE_LIBRARY,
    Encoding,
    KafkaClient,
    check_brokers,
    check_topic,
)

_NO_METADATA = ignored("a request's headers are not kept")


class Destination(Settings, frozen=True, kw_only=True):
    topic: Annotated[str, doc("Unset: `otlp_spans`, `otlp_logs` or `otlp_metrics`.")] = ""
    encoding: Encoding = "otlp_proto"
    topic_from_metadata_key: Annotated[str | None, _NO_METADATA] = None
    message_key_from_metadata_key: Annotated[str | None, _NO_METADATA] = None

    def __post_init__(self) -> None:
        if self.topic:
            check_topic(self.topic)


class CompressionParams(Settings, frozen=True, kw_only=True):
    level: Annotated[int, doc("Of `gzip`, `lz4` or `zstd`. -1: the usual one.", ge=-1, le=12)] = -1


class ProducerConfig(Settings, frozen=True, kw_only=True):
    max_message_bytes: Annotated[ByteSize, doc("A request that is larger before compression is split.")] = ByteSize(
        10**6
    )
    required_acks: Annotated[
        Literal[-1, 0, 1] | Literal["all"],
        doc("How many replicas must have a message: -1 means `all`. With fewer, a broker's failure can lose it."),
    ] = "all"
    compression: Annotated[Literal["none", "gzip", "snappy", "lz4", "zstd"], doc("Of the messages.")] = "none"
    compression_params: Annotated[CompressionParams, doc("How hard to compress.")] = CompressionParams()
    allow_auto_topic_creation: Annotated[bool, doc("Let the brokers create a topic that is missing.")] = True
    linger: Annotated[Duration, doc("How long messages gather, to go as one.")] = Duration(10 * MILLISECOND)
    max_inflight_requests_per_broker: Annotated[int, doc("Above 1, a retry can change the order.", ge=1)] = 1
    flush_max_messages: Annotated[int | None, LEFT_TO_THE_LIBRARY] = None
    max_broker_write_bytes: Annotated[int | None, LEFT_TO_THE_LIBRARY] = None


class StickyKey(Settings, frozen=True, kw_only=True):
    hasher: Annotated[
        Literal["sarama_compat", "murmur2"], doc("From a key to its partition. Java's clients use `murmur2`.")
    ] = "sarama_compat"


class Spread(Settings, frozen=True):
    """Naming it turns it on."""


class RecordPartitioner(Settings, frozen=True, kw_only=True):
    sticky_key: Annotated[StickyKey, doc("Messages with one key go to one partition.")] = StickyKey()
    round_robin: Annotated[Spread | None, doc("Spread messages at random, whatever their keys.")] = None
    least_backup: Annotated[Spread | None, doc("The same as `round_robin` here.")] = None


if TYPE_CHECKING:

    class _Base(ExporterConfig, KafkaClient, frozen=True, kw_only=True): ...

else:
    # A struct can inherit fields from one base only.
    _FIELDS = [(field.name, field.type, field.default) for field in msgspec.structs.fields(KafkaClient)]
    _Base = msgspec.defstruct("_Base", _FIELDS, bases=(ExporterConfig,), frozen=True, kw_only=True)


class KafkaExporterConfig(_Base, frozen=True, kw_only=True):
    traces: Annotated[Destination, doc("Where traces go.")] = Destination()
    logs: Annotated[Destination, doc("Where logs go.")] = Destination()
    metrics: Annotated[Destination, doc("Where metrics go.")] = Destination()
    topic_from_attribute: Annotated[
        str, doc("A resource attribute. Where its value is a legal name, that is the topic.")
    ] = ""
    partition_traces_by_id: Annotated[bool, doc("A message for each trace, with its id in hex as the key.")] = False
    partition_logs_by_trace_id: Annotated[bool, doc("The same for logs. Those of no trace have no key.")] = False
    partition_logs_by_resource_attributes: Annotated[
        bool, doc("A message for each resource, with a hash of its attributes as the key.")
    ] = False
    partition_metrics_by_resource_attributes: Annotated[bool, doc("The same for metrics.")] = False
    record_partitioner: Annotated[RecordPartitioner, doc("Which partition gets a message.")] = RecordPartitioner()
    record_headers: Annotated[Headers, doc("Headers for every message.")] = ()
    signal_header: Annotated[bool, doc("Name each message's signal in the header `otelcol.signal`.")] = False
    timeout: Annotated[Duration, doc("How long one try may take. 0: no limit.")] = Duration(5 * SECOND)
    producer: Annotated[ProducerConfig, doc("How messages are written.")] = ProducerConfig()
    include_metadata_keys: Annotated[Any, _NO_METADATA] = None

    def __post_init__(self) -> None:
        check_brokers(self)
        if self.partition_logs_by_trace_id and self.partition_logs_by_resource_attributes:
            raise ValueError("set `partition_logs_by_trace_id` or `partition_logs_by_resource_attributes`, not both")

    def destination(self, signal: Signal) -> Destination:
        return getattr(self, signal.value)

    def topic_of(self, signal: Signal) -> str:
        return self.destination(signal).topic or DEFAULT_TOPICS[signal]
