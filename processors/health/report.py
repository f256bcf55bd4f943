"""What the record says. It says what was checked and where to look, and never what was found there."""

from hashlib import blake2b

from ...collector.agents.health.record import Confidence, HealthRecord, Outcome, Reason, Transition
from ...collector.model.times import SECOND, format_time
from . import incidents, ledger
from .evidence import Moment, Wait
from .incidents import Change
from .rule import Case, Row
from .tracked import Tracked, Verdict

_RESTS_ON_PROGRESS = frozenset(
    {
        *(Reason.OVERDUE_WAIT, Reason.REPEATING, Reason.PROGRESS, Reason.PROVIDER_ERRORS),
        *(Reason.NO_PROGRESS, Reason.WINDOW_OPEN, Reason.SILENT),
    }
)
_SPANS_CITED = 4


def verdict(case: Case, row: Row, alert: bool) -> Verdict:
    result = case.evidence.result
    notes = result.notes if result is not None and case.claimed() else ()
    if case.evidence.progress.problem:
        notes += (case.evidence.progress.problem,)
    wait = _shown_wait(case, row.reason)
    return Verdict(row.state, row.reason, alert, case.contract.config.name, _wait_id(wait) if wait else "", notes)


def describe(tracked: Tracked, case: Case, row: Row, verdict: Verdict, change: Change | None) -> HealthRecord:
    run, evidence, contract = tracked.run, tracked.evidence, case.contract
    is_weak = evidence.progress.version == "actions" and row.reason in _RESTS_ON_PROGRESS
    record = HealthRecord(
        agent=run.agent,
        agent_id=run.agent_id,
        conversation=run.conversation,
        run=run.id,
        state=row.state,
        previous_state=tracked.verdict and tracked.verdict.state,
        reason=row.reason,
        response=row.response,
        contract=contract.config.name,
        window=contract.config.window.seconds,
        alert=verdict.alert,
        confidence=Confidence.LOW if is_weak else Confidence.HIGH,
        source=tuple(dict.fromkeys(source.partition("/")[0] for source in tracked.sources)),
        outcome=case.outcome(),
        cost_over_limit=case.over_cost_limit(),
        evidence=(*verdict.notes, *_references(tracked, case, row.reason)),
        version_adapter=",".join(tracked.sources),
        version_progress=evidence.progress.version,
        version_outcome=contract.outcome_version,
        version_classifier=contract.classifier_version,
    )
    measure(record, tracked, case.now)
    if wait := _shown_wait(case, row.reason):
        record.dependency_id, record.dependency_since = verdict.wait, format_time(wait.since)
        record.dependency_reason, record.dependency_owner = wait.reason, wait.owner
        record.dependency_due = format_time(wait.due) if wait.due else ""
    if incident := change.incident if change else incidents.current(tracked):
        record.incident_id, record.incident_cause = incident.id, incident.cause
    if change:
        record.incident_transition = Transition.CLOSED if change.resolution else Transition.OPENED
        record.incident_resolution = change.resolution
    if tracked.replaces:
        record.replaces_agent, record.replaces_run = tracked.replaces.agent, tracked.replaces.id
    return record


def measure(record: HealthRecord, tracked: Tracked, now: Moment) -> None:
    """Fill in the figures, which change between records too."""
    evidence = tracked.evidence
    recent = ledger.total(evidence.ledger, now.awake, round(record.window * SECOND))
    record.contact_age = _seconds(now.wall - tracked.contact_wall)
    record.run_age = _seconds(now.awake - tracked.first_at)
    record.progress_age = _seconds(now.awake - evidence.progress.at) if evidence.progress.at else None
    record.progress_delta = _rounded(recent.progress)
    record.cost_usd, record.cost_tokens, record.cost_calls = _rounded(recent.usd), recent.tokens, recent.calls
    record.cost_per_progress = _rounded(recent.usd / max(recent.progress, 1))
    record.cost_since_progress = _rounded(evidence.usd_since_progress)
    record.run_cost = _rounded(evidence.usd)


def _shown_wait(case: Case, reason: Reason) -> Wait | None:
    """The oldest of those that decided."""
    if not case.waits:
        return None
    deciding = case.untyped_waits() if reason is Reason.UNTYPED_WAIT else case.pending_waits()
    return min(deciding or case.waits, key=lambda wait: wait.since)


def _wait_id(wait: Wait) -> str:
    return blake2b(f"{wait.since} {wait.reason}".encode(), digest_size=8).hexdigest()


def _references(tracked: Tracked, case: Case, reason: Reason) -> list[str]:
    found: list[str] = []
    spans = [tracked.span_id]
    if reason is Reason.REPEATING:
        repeats = case.repeats()[-_SPANS_CITED:]
        found += (f"tool: {repeat.tool}" if repeat.tool else "calls that the runtime refused" for repeat in repeats)
        found += (f"tool call: {repeat.call_id}" for repeat in repeats[-1:] if repeat.call_id)
        spans = [repeat.span for repeat in repeats]
    elif reason is Reason.EXITED:
        found.append(f"exit code: {tracked.evidence.exit_code}")
    elif reason is Reason.PROGRESS_UNKNOWN and not tracked.evidence.progress.problem:
        found.append("progress probe: has not run")
    elif reason is Reason.UNVERIFIED_CLAIM and case.contract.predicates and case.outcome() is Outcome.UNKNOWN:
        found += () if tracked.evidence.result else ("outcome probes: no result yet",)
    found += (f"span: {span.hex()}" for span in spans if span)
    return list(dict.fromkeys(found))


def _seconds(duration: int) -> float:
    return round(max(duration, 0) / SECOND, 3)


def _rounded(amount: float) -> float:
    return round(float(amount), 9)
