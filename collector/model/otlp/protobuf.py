"""Between OTLP export requests and batches."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, cast

import opentelemetry.proto.collector.logs.v1.logs_service_pb2 as logs
from google.protobuf.descriptor_pb2 import FieldDescriptorProto
from google.protobuf.message import Message
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces

from ..batch import Batch
from ..records import EventRecord, MetricRecord, Record, Resource, Scope, Signal, SpanRecord
from .mirror import mirror


@dataclass(frozen=True, slots=True)
class Layout:
    """The three signals have one shape, under different names."""

    request: type[Message]
    response: type[Message]
    record: Callable[[Any, Resource, Scope], Record]
    resources: str
    scopes: str
    items: str
    rejected: str


LAYOUTS = {
    Signal.TRACES: Layout(
        traces.ExportTraceServiceRequest,
        traces.ExportTraceServiceResponse,
        SpanRecord,
        "resource_spans",
        "scope_spans",
        "spans",
        "rejected_spans",
    ),
    Signal.LOGS: Layout(
        logs.ExportLogsServiceRequest,
        logs.ExportLogsServiceResponse,
        EventRecord,
        "resource_logs",
        "scope_logs",
        "log_records",
        "rejected_log_records",
    ),
    Signal.METRICS: Layout(
        metrics.ExportMetricsServiceRequest,
        metrics.ExportMetricsServiceResponse,
        MetricRecord,
        "resource_metrics",
        "scope_metrics",
        "metrics",
        "rejected_data_points",
    ),
}
_CONTENTS = frozenset({"resource", "scope", *(layout.items for layout in LAYOUTS.values())})


def decode(signal: Signal, data: bytes) -> Batch:
    """Raises protobuf's `DecodeError`."""
    return from_request(signal, LAYOUTS[signal].request.FromString(data))


def encode(signal: Signal, records: Iterable[Record]) -> bytes:
    """Each record is serialized where it is: copying it into a request first would parse it again."""
    layout = LAYOUTS[signal]
    request = mirror(layout.request, _leave_contents_serialized)()
    for resource, scopes in by_origin(records).items():
        by_resource = getattr(request, layout.resources).add(
            resource=resource.message.SerializePartialToString(), schema_url=resource.schema_url
        )
        for scope, items in scopes.items():
            by_scope = getattr(by_resource, layout.scopes).add(
                scope=scope.message.SerializePartialToString(), schema_url=scope.schema_url
            )
            getattr(by_scope, layout.items).extend([item.SerializePartialToString() for item in items])
    return request.SerializePartialToString()


def by_origin(records: Iterable[Record]) -> dict[Resource, dict[Scope, list[Message]]]:
    """The records' messages, grouped as a request holds them."""
    groups: dict[Resource, dict[Scope, list[Message]]] = {}
    resource, scope, items = None, None, list[Message]()
    for record in records:
        if record.scope is not scope or record.resource is not resource:
            resource, scope = record.resource, record.scope
            items = groups.setdefault(resource, {}).setdefault(scope, [])
        items.append(record.message)
    return groups


def from_request(signal: Signal, request: Message) -> Batch:
    layout = LAYOUTS[signal]
    batch = Batch()
    records = cast(list[Record], batch.of_signal(signal))
    for by_resource in getattr(request, layout.resources):
        resource = Resource(by_resource.resource, by_resource.schema_url)
        for by_scope in getattr(by_resource, layout.scopes):
            scope = Scope(by_scope.scope, by_scope.schema_url)
            records += [layout.record(item, resource, scope) for item in getattr(by_scope, layout.items)[:]]
    return batch


def to_request(signal: Signal, records: Iterable[Record]) -> Message:
    return LAYOUTS[signal].request.FromString(encode(signal, records))


def _leave_contents_serialized(field: FieldDescriptorProto) -> None:
    if field.name in _CONTENTS:
        field.type = field.TYPE_BYTES
        field.ClearField("type_name")
