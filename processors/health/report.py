"""The health record: what it says, and its form as telemetry. It says where to look, and never what was found there."""

import struct
from functools import lru_cache
from hashlib import blake2b

import msgspec
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_INFO, SEVERITY_NUMBER_WARN, LogRecord
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from ...collector.agents import names
from ...collector.agents.hashing import Hasher
from ...collector.agents.health.record import Confidence, HealthRecord, Outcome, Reason, Response, Transition
from ...collector.agents.health.words import summary
from ...collector.model.attributes import Value, write_value
from ...collector.model.batch import Batch
from ...collector.model.records import EventRecord, Resource, Scope, SpanRecord
from ...collector.model.times import SECOND, format_time
from .rule import Case, Row
from .runs import IncidentChange, TrackedRun, Verdict
from .signals import Moment, Wait

SCOPE = "agentcol.health"
_RESTS_ON_PROGRESS = frozenset(
    {
        *(Reason.OVERDUE_WAIT, Reason.REPEATING, Reason.PROGRESS, Reason.PROVIDER_ERRORS),
        *(Reason.NO_PROGRESS, Reason.WINDOW_OPEN, Reason.SILENT),
    }
)
_ATTRIBUTE_NAMES = [field.encode_name for field in msgspec.structs.fields(HealthRecord)]
_SPANS_CITED = 4
_CACHED = 1024
"""A run's next record repeats most of its last one, so the parts of recent records are kept in their finished form."""


def verdict(tracked: TrackedRun, case: Case, row: Row) -> Verdict:
    result = case.evidence.check.result
    notes = result.notes if result is not None and case.claimed() else ()
    if case.evidence.progress.problem:
        notes += (case.evidence.progress.problem,)
    if tracked.has_looped and row.reason is not Reason.REPEATING:
        notes += ("looped earlier",)
    if attempts := tracked.steering.attempts:
        notes += (f"sent back: attempt {attempts} of {max(case.contract.attempts, attempts)}",)
    wait = _wait_id(_shown_wait(case)) if case.waits else ""
    return Verdict(row.state, row.reason, tracked.incidents.alert, case.contract.config.name, wait, notes)


def describe(
    tracked: TrackedRun, case: Case, row: Row, decided: Verdict, change: IncidentChange | None
) -> HealthRecord:
    run, evidence, contract, previous = tracked.run, tracked.evidence, case.contract, tracked.reported.verdict
    source, version_adapter = _adapters(*tracked.source.adapters)
    is_weak = evidence.progress.version == "actions" and row.reason in _RESTS_ON_PROGRESS
    # `recover` must not reopen a task that the agent has just taken up again.
    is_sent_back = row.response is Response.REOPEN and 0 < tracked.steering.claim_sent_back == evidence.claim.count
    record = HealthRecord(
        agent=run.agent,
        agent_id=run.agent_id,
        conversation=run.conversation,
        run=run.id,
        state=row.state,
        previous_state=previous and previous.state,
        reason=row.reason,
        response=Response.NONE if is_sent_back else row.response,
        contract=contract.config.name,
        window=contract.config.window.seconds,
        alert=decided.alert,
        confidence=Confidence.LOW if is_weak else Confidence.HIGH,
        source=source,
        outcome=case.outcome(),
        run_started=_format_time(tracked.source.start_wall),
        run_looped=tracked.has_looped or None,
        cost_over_limit=case.over_cost_limit(),
        cost_budget=contract.config.max_cost,
        cost_over_budget=case.over_budget() or None,
        steer_attempts=tracked.steering.attempts if contract.attempts else None,
        steer_limit=contract.attempts or None,
        evidence=(*decided.notes, *_references(tracked, case, row.reason)),
        version_adapter=version_adapter,
        version_progress=evidence.progress.version,
        version_outcome=contract.outcome_version,
        version_classifier=contract.classifier_version,
    )
    measure(record, tracked, case.now)
    if case.waits:
        wait = _shown_wait(case)
        record.dependency_id, record.dependency_since = decided.wait, format_time(wait.since)
        record.dependency_reason, record.dependency_owner = wait.reason, wait.owner
        record.dependency_due = format_time(wait.due) if wait.due else ""
    if incident := change.incident if change else tracked.incidents.current():
        record.incident_id, record.incident_cause = incident.id, incident.cause
    if change:
        record.incident_transition = Transition.CLOSED if change.resolution else Transition.OPENED
        record.incident_resolution = change.resolution
    if former := tracked.reported.replaces:
        record.replaces_agent, record.replaces_run = former.agent, former.id
    return record


def measure(record: HealthRecord, tracked: TrackedRun, now: Moment) -> None:
    """Fill in the figures, which change between records too."""
    evidence = tracked.evidence
    recent = evidence.cost.total_since(now.clock - round(record.window * SECOND))
    record.contact_age = _seconds(now.wall - tracked.source.contact_wall)
    record.run_age = _seconds(now.clock - tracked.first_at)
    record.progress_age = _seconds(now.clock - evidence.progress.at) if evidence.progress.at else None
    record.progress_delta = _rounded(recent.progress)
    record.cost_tokens, record.cost_calls = recent.tokens, recent.calls
    if evidence.cost.is_known:
        record.cost_usd = _rounded(recent.usd)
        record.cost_per_progress = _rounded(recent.usd / max(recent.progress, 1))
        record.cost_since_progress = _rounded(evidence.cost.usd_since_progress)
        record.run_cost = _rounded(evidence.cost.usd)
    else:
        record.cost_usd = record.cost_per_progress = record.cost_since_progress = record.run_cost = None


def emit(batch: Batch, record: HealthRecord, tracked: TrackedRun, time: int, hasher: Hasher) -> None:
    """As a log event and, where an incident opens or closes, as a span too."""
    source = tracked.source
    resource = Resource(resource_pb2.Resource.FromString(_with_service_name(source.resource, record.agent)))
    scope = Scope.named(SCOPE)
    keys = (*source.who, *_ATTRIBUTE_NAMES)
    values = (*source.who.values(), *msgspec.structs.astuple(record))
    log = LogRecord.FromString(b"".join(map(_serialized_attribute, keys, values)))
    log.time_unix_nano = log.observed_time_unix_nano = time
    log.event_name, log.body.string_value = names.HEALTH_EVENT, summary(record)
    log.severity_number = SEVERITY_NUMBER_WARN if record.alert else SEVERITY_NUMBER_INFO
    log.severity_text = "WARN" if record.alert else "INFO"
    log.trace_id, log.span_id = source.trace_id, source.parent_id
    batch.events.append(EventRecord(log, resource, scope))
    if record.incident_transition is None:
        return

    span = Span(
        name=names.HEALTH_EVENT,
        kind=Span.SPAN_KIND_INTERNAL,
        trace_id=source.trace_id or hasher.digest(f"health {tracked.run.key}".encode()),
        span_id=hasher.key(record.incident_id, str(record.incident_transition)),
        parent_span_id=source.parent_id,
        start_time_unix_nano=time,
        end_time_unix_nano=time,
        attributes=log.attributes,
    )
    if record.incident_transition is Transition.OPENED:
        span.status.code, span.status.message = Status.STATUS_CODE_ERROR, log.body.string_value
    batch.spans.append(SpanRecord(span, resource, scope))


@lru_cache(_CACHED, typed=True)
def _serialized_attribute(key: str, value: Value) -> bytes:
    """A log record with this one attribute. Parsing many of them joined is far faster than setting each."""
    if value in (None, "", ()):
        return b""
    if type(value) is float and value:  # Most are new, and differ from a zero only in the last eight bytes.
        return _serialized_attribute(key, 0.0)[:-8] + struct.pack("<d", value)
    log = LogRecord()
    write_value(log.attributes.add(key=key).value, value)
    return log.SerializeToString()


@lru_cache(_CACHED // 4)
def _with_service_name(serialized_resource: bytes, name: str) -> bytes:
    resource = Resource(resource_pb2.Resource.FromString(serialized_resource))
    resource.attributes.fill({names.SERVICE_NAME: name})
    return resource.message.SerializeToString()


@lru_cache(_CACHED)
def _adapters(*adapters: str) -> tuple[tuple[str, ...], str]:
    """Their names, and the same with versions."""
    return tuple(dict.fromkeys(adapter.partition("/")[0] for adapter in adapters)), ",".join(adapters)


_format_time = lru_cache(_CACHED)(format_time)


def _shown_wait(case: Case) -> Wait:
    """The oldest of those that decided."""
    deciding = case.overdue_waits() or case.untyped_waits() or case.pending_waits()
    return min(deciding or case.waits, key=lambda wait: wait.since)


def _wait_id(wait: Wait) -> str:
    return blake2b(f"{wait.since} {wait.reason}".encode(), digest_size=8).hexdigest()


def _references(tracked: TrackedRun, case: Case, reason: Reason) -> list[str]:
    found: list[str] = []
    spans = [tracked.source.span_id]
    if reason is Reason.REPEATING:
        repeats = case.repeats()[-_SPANS_CITED:]
        found += (f"tool: {repeat.tool}" if repeat.tool else "calls that the runtime refused" for repeat in repeats)
        found += (f"tool call: {repeat.call_id}" for repeat in repeats[-1:] if repeat.call_id)
        spans = [repeat.span_id for repeat in repeats]
    elif reason is Reason.EXITED:
        found.append(f"exit code: {tracked.evidence.contact.exit_code}")
    elif reason is Reason.PROGRESS_UNKNOWN and not tracked.evidence.progress.problem:
        found.append("progress probe: has not run")
    elif reason is Reason.UNVERIFIED_CLAIM and case.contract.predicates and case.outcome() is Outcome.UNKNOWN:
        found += () if tracked.evidence.check.result else ("outcome probes: no result yet",)
    found += [f"span: {span.hex()}" for span in spans if span]
    return list(dict.fromkeys(found))


def _seconds(duration: int) -> float:
    return round(duration / SECOND, 3) if duration > 0 else 0.0


def _rounded(amount: float) -> float:
    return round(float(amount), 9) if amount else 0.0
