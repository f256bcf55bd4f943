"""From an OTLP request to Kafka messages."""

import hashlib
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ...collector.delivery.errors import TooLargeError
from ...collector.model.otlp import json, protobuf
from ...collector.model.records import MetricRecord, Record, Resource, Signal
from ...collector.network.kafka import is_topic
from .config import KafkaExporterConfig

# What Kafka adds to a message, with the header of its batch, and to each of its headers.
_FRAMING, _HEADER_FRAMING = 128, 10
# Each message repeats its resource, so together they can be far larger than their request.
_MOST_BYTES_AT_ONCE = 32 * 2**20


class Outgoing(NamedTuple):
    topic: str
    key: bytes | None
    value: bytes
    headers: list[tuple[str, str]]
    items: int


def messages_of(config: KafkaExporterConfig, signal: Signal, request: bytes) -> list[Outgoing]:
    """Raises `TooLargeError` before any is written, so that the request can be split and nothing goes twice."""
    headers, limit = _headers(config, signal), config.producer.max_message_bytes
    overhead = _FRAMING + sum(len(f"{name}{value}".encode()) + _HEADER_FRAMING for name, value in headers)
    messages, total = list[Outgoing](), 0
    for (topic, key), records in _grouped(config, signal, request).items():
        if config.destination(signal).encoding == "otlp_json":
            value = json.encode_records(signal, records)
        else:
            value = protobuf.encode(signal, records)
        total += len(value)
        if len(value) + len(key or b"") + overhead > limit or total > max(limit, _MOST_BYTES_AT_ONCE):
            raise TooLargeError("`producer.max_message_bytes` is too small")
        messages.append(Outgoing(topic, key, value, headers, sum(record.count for record in records)))
    return messages


def _headers(config: KafkaExporterConfig, signal: Signal) -> list[tuple[str, str]]:
    given = config.record_headers
    secrets = given.items() if isinstance(given, dict) else ((header.name, header.value) for header in given)
    pairs = ((name, value.reveal()) for name, value in secrets)
    return [*pairs, *([("otelcol.signal", signal.value)] if config.signal_header else [])]


def _grouped(
    config: KafkaExporterConfig, signal: Signal, request: bytes
) -> dict[tuple[str, bytes | None], list[Record]]:
    """By topic and key."""

    @cache
    def topic_of(resource: Resource) -> str:
        named = resource.attributes.text(config.topic_from_attribute) if config.topic_from_attribute else ""
        return named if is_topic(named) else config.topic_of(signal)

    key_of, groups = _keying(config, signal), dict[tuple[str, bytes | None], list[Record]]()
    for record in protobuf.decode(signal, request).of_signal(signal):
        groups.setdefault((topic_of(record.resource), key_of(record)), []).append(record)
    return groups


def _keying(config: KafkaExporterConfig, signal: Signal) -> Callable[[Record], bytes | None]:
    by_trace, by_resource = {
        Signal.TRACES: (config.partition_traces_by_id, False),
        Signal.LOGS: (config.partition_logs_by_trace_id, config.partition_logs_by_resource_attributes),
        Signal.METRICS: (False, config.partition_metrics_by_resource_attributes),
    }[signal]
    hash_of = cache(_hash)
    return _trace_key if by_trace else lambda record: hash_of(record.resource) if by_resource else None


def _trace_key(record: Record) -> bytes | None:
    trace = b"" if isinstance(record, MetricRecord) else record.message.trace_id
    return trace.hex().encode() if any(trace) else None


def _hash(resource: Resource) -> bytes:
    pairs = sorted(pair.SerializeToString() for pair in resource.message.attributes)
    return hashlib.blake2b(b"".join(pairs), digest_size=16).digest()
