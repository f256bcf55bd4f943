"""The record as telemetry: a log event, and where an incident opens or closes, a span too."""

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO, SEVERITY_NUMBER_WARN, LogRecord
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from ...collector.agents import names
from ...collector.agents.hashing import Hasher
from ...collector.agents.health.record import HealthRecord, Transition
from ...collector.agents.health.words import summary
from ...collector.model.batch import Batch
from ...collector.model.records import EventRecord, Resource, Scope, SpanRecord
from .tracked import Tracked

SCOPE = "agentcol.health"


def emit(batch: Batch, record: HealthRecord, tracked: Tracked, time: int, hasher: Hasher) -> None:
    resource = Resource(resource_pb2.Resource.FromString(tracked.resource))
    resource.attributes.fill({names.SERVICE_NAME: record.agent})
    scope = Scope.named(SCOPE)
    log = LogRecord(
        time_unix_nano=time,
        observed_time_unix_nano=time,
        event_name=names.HEALTH_EVENT,
        severity_number=SEVERITY_NUMBER_WARN if record.alert else SEVERITY_NUMBER_INFO,
        severity_text="WARN" if record.alert else "INFO",
        trace_id=tracked.trace_id,
        span_id=tracked.parent_id,
    )
    log.body.string_value = summary(record)
    event = EventRecord(log, resource, scope)
    event.attributes.update(record.attributes())
    batch.events.append(event)
    if record.incident_transition is None:
        return

    span = Span(
        name=names.HEALTH_EVENT,
        kind=Span.SPAN_KIND_INTERNAL,
        trace_id=tracked.trace_id or hasher.digest(f"health {tracked.run.key}".encode()),
        span_id=hasher.key(record.incident_id, str(record.incident_transition)),
        parent_span_id=tracked.parent_id,
        start_time_unix_nano=time,
        end_time_unix_nano=time,
        attributes=log.attributes,
    )
    if record.incident_transition is Transition.OPENED:
        span.status.code, span.status.message = Status.STATUS_CODE_ERROR, log.body.string_value
    batch.spans.append(SpanRecord(span, resource, scope))
