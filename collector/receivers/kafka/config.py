"""The settings of the `kafka` receiver, under the OpenTelemetry Collector's keys."""

from typing import Annotated, Any, Literal, TypeAlias

from ...config.types import ByteSize, Duration, Settings, doc, ignored
from ...model.records import Signal
from ...model.times import MILLISECOND, SECOND
from ...network.kafka import (
    DEFAULT_TOPICS,
    LEFT_TO_THE_LIBRARY,
    Encoding,
    KafkaClient,
    check_brokers,
    check_topic,
)

Strategy: TypeAlias = Literal["cooperative-sticky", "range", "roundrobin"]

_ONCE_STORED = ignored("an offset is committed once its message is stored")


class Source(Settings, frozen=True, kw_only=True):
    topics: Annotated[
        tuple[str, ...],
        doc("Names, or regular expressions that begin with `^`. Unset: `otlp_spans`, `otlp_logs` or `otlp_metrics`."),
    ] = ()
    topic: Annotated[str, doc("The Collector's older key for one topic.")] = ""
    exclude_topics: Annotated[tuple[str, ...], doc("Regular expressions of topics to leave out.")] = ()
    encoding: Encoding = "otlp_proto"

    def __post_init__(self) -> None:
        if self.topic and self.topics:
            raise ValueError("set `topics` or `topic`, not both")
        for name in self.named:
            if not name.startswith("^"):
                check_topic(name)
        # The client library takes them as one list, with commas between.
        if not all(each and "," not in each for each in self.exclude_topics):
            raise ValueError("an entry of `exclude_topics` can be neither empty nor have a comma")

    @property
    def named(self) -> tuple[str, ...]:
        return (self.topic,) if self.topic else self.topics


class AutoCommit(Settings, frozen=True, kw_only=True):
    interval: Annotated[Duration, doc("How often the offsets of stored messages are committed.")] = Duration(SECOND)
    enable: Annotated[bool | None, _ONCE_STORED] = None

    def __post_init__(self) -> None:
        if self.interval < MILLISECOND:
            raise ValueError("`interval` must be 1ms or more")


class HeaderExtraction(Settings, frozen=True, kw_only=True):
    extract_headers: Annotated[bool, doc("Copy `headers` to resource attributes, as `kafka.header.NAME`.")] = False
    headers: Annotated[tuple[str, ...], doc("Their exact names.")] = ()


class KafkaReceiverConfig(KafkaClient, frozen=True, kw_only=True):
    traces: Annotated[Source, doc("Where traces are read.")] = Source()
    logs: Annotated[Source, doc("Where logs are read.")] = Source()
    metrics: Annotated[Source, doc("Where metrics are read.")] = Source()
    group_id: Annotated[str, doc("The consumer group. Its members share the messages.", min_length=1)] = (
        "otel-collector"
    )
    group_instance_id: Annotated[str, doc("Keeps this member's partitions for it through a quick restart.")] = ""
    group_rebalance_strategies: Annotated[
        tuple[Strategy, ...], doc("How the group shares out partitions. `cooperative-sticky` goes with no other.")
    ] = ("cooperative-sticky",)
    group_rebalance_strategy: Annotated[Strategy | None, doc("The Collector's older key for one strategy.")] = None
    initial_offset: Annotated[
        Literal["latest", "earliest"], doc("Where to begin in a partition for which the group has no offset.")
    ] = "latest"
    session_timeout: Annotated[Duration, doc("A member that is silent for this long has left.")] = Duration(10 * SECOND)
    heartbeat_interval: Annotated[Duration, doc("How often it tells the group that it is there.")] = Duration(
        3 * SECOND
    )
    autocommit: Annotated[AutoCommit, doc("When offsets are committed.")] = AutoCommit()
    min_fetch_size: Annotated[ByteSize, doc("The broker waits until it has this much to send.")] = ByteSize(1)
    max_fetch_wait: Annotated[Duration, doc("The longest that it waits.")] = Duration(250 * MILLISECOND)
    max_fetch_size: Annotated[ByteSize, doc("The most in one fetch. A larger message still passes.")] = ByteSize(2**20)
    max_partition_fetch_size: Annotated[ByteSize, doc("The same, for each partition.")] = ByteSize(2**20)
    header_extraction: Annotated[HeaderExtraction, doc("What to keep of a message's headers.")] = HeaderExtraction()
    max_decompress_batch_bytes: Annotated[int | None, LEFT_TO_THE_LIBRARY] = None
    message_marking: Annotated[Any, _ONCE_STORED] = None
    error_backoff: Annotated[Any, ignored("a refused message is tried again until it is stored")] = None
    partition_processing: Annotated[Any, ignored("each signal is read one message at a time")] = None
    telemetry: Annotated[Any, ignored("it has the counters that every receiver has")] = None

    def __post_init__(self) -> None:
        check_brokers(self)

    def source(self, signal: Signal) -> Source:
        return getattr(self, signal.value)

    def topics_of(self, signal: Signal) -> tuple[str, ...]:
        return self.source(signal).named or (DEFAULT_TOPICS[signal],)
