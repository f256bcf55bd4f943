"""The records of a streaming Tail Worker (`cloudflare-agents/think-tools.stream`).

One span is spread over several records, so an invocation's records must come in one request or file.
"""

from dataclasses import dataclass, field

from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from .....collector.model.records import RawRecord, Record, Resource, Scope, SpanRecord
from .....collector.model.times import parse_time
from ...adapter import Adapter, Arrival, BadRecordError, required
from ...values import as_list, as_object, as_text, dig
from . import tail
from .events import SCOPE, Fields, read_event

_MAX_OPEN = 1024


@dataclass(slots=True)
class _Invocation:
    onset: Fields
    resource: Resource
    scope: Scope
    spans: dict[bytes, SpanRecord] = field(default_factory=dict[bytes, SpanRecord])


def is_record(fields: Fields) -> bool:
    return "invocationId" in fields and "spanContext" in fields and "event" in fields


def read_record(record: Fields, raw: RawRecord, adapter: Adapter, arrival: Arrival) -> list[Record]:
    under_way: dict[str, _Invocation] = raw.notes.setdefault(SCOPE, {})
    event, invocation_id = as_object(record["event"]), as_text(record["invocationId"])
    kind = event.get("type")
    if kind == "onset":
        if len(under_way) >= _MAX_OPEN:
            del under_way[next(iter(under_way))]
        service = as_text(event.get("scriptName")) or as_text(event.get("entrypoint")) or "worker"
        under_way[invocation_id] = _Invocation(event, Resource.of({"service.name": service}), Scope.named(SCOPE))
    invocation = under_way.get(invocation_id)
    if kind == "diagnosticChannel":
        onset: Fields = invocation.onset if invocation else {}
        return [read_event(event, onset, raw, adapter, arrival)] if tail.is_from_agents(event) else []
    if invocation is None:
        raise BadRecordError("a streaming tail's record without its `onset`: send an invocation's records together")
    time = required("timestamp", record.get("timestamp"), parse_time)
    if kind == "outcome":
        if (outcome := as_text(event.get("outcome"))) != "exception":  # That has had a record of its own.
            tail.report_outcome(outcome, record.get("timestamp"), invocation.onset, raw, arrival)
        return _finish(under_way.pop(invocation_id), time, adapter, arrival)
    if kind == "exception":
        tail.report_exception({**event, "timestamp": record.get("timestamp")}, invocation.onset, raw, arrival)
    elif kind in ("onset", "spanOpen"):
        _open(invocation, event, as_object(record["spanContext"]), time)
    elif span := invocation.spans.get(_id(as_object(record["spanContext"]), "spanId", 8)):
        _change(span, event, time)
    return []


def _id(fields: Fields, name: str, size: int) -> bytes:
    try:
        return int(as_text(fields[name]), 16).to_bytes(size) if fields.get(name) else b""
    except (ValueError, OverflowError):
        raise BadRecordError(f"`{name}`: expected {2 * size} hex digits") from None


def _open(invocation: _Invocation, event: Fields, context: Fields, time: int) -> None:
    trace_id, span_id = _id(context, "traceId", 16), _id(event, "spanId", 8)
    if not (trace_id and span_id):
        raise BadRecordError("a span needs its `traceId` and `spanId`")
    span = Span(trace_id=trace_id, span_id=span_id, parent_span_id=_id(context, "spanId", 8), start_time_unix_nano=time)
    span.name = as_text(event.get("name")) or as_text(dig(event, "info", "type"))
    span.kind = Span.SPAN_KIND_SERVER if event is invocation.onset else Span.SPAN_KIND_INTERNAL
    invocation.spans[span_id] = SpanRecord(span, invocation.resource, invocation.scope)


def _change(span: SpanRecord, event: Fields, time: int) -> None:
    kind, info = event.get("type"), event.get("info")
    if kind == "attributes":
        span.attributes.update({as_text(pair.get("name")): pair.get("value") for pair in map(as_object, as_list(info))})
    elif kind == "spanClose":
        span.message.end_time_unix_nano = time
    elif kind == "spanUpdate" and dig(info, "status", "code") == "error":
        span.message.status.code = Status.STATUS_CODE_ERROR
        span.message.status.message = as_text(dig(info, "status", "message"))


def _finish(invocation: _Invocation, time: int, adapter: Adapter, arrival: Arrival) -> list[Record]:
    """Returns the Agents SDK's spans. The others join the batch, as they would over OTLP."""
    known: list[Record] = []
    for span in invocation.spans.values():
        span.message.end_time_unix_nano = span.message.end_time_unix_nano or time
        if adapter.recognizes(span):
            adapter.normalize(span, arrival)
            known.append(span)
        else:
            arrival.batch.add(span)
    return known
