"""A run's health in plain words, and as a timeline."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ....collector.agents.facts import Dependency
from ....collector.agents.health.record import HealthRecord, Outcome, Reason
from ....collector.agents.health.words import EXPLANATIONS, Explanation, details, overspending
from ....collector.model.times import SECOND, parse_time
from ..queries.report import Totals
from ..queries.runs import Change, Run
from ..status import NEEDS_ATTENTION, Status
from .formats import ago, compact, cost, dollars, number, period, plural

_EXPIRED = Explanation("incident expired", "It stayed silent until it was forgotten, with its incident still open.", "")
_EARLIER = {
    Status.FALSE_SUCCESS: "Its check failed earlier",
    Status.STUCK: "It was stuck earlier",
    Status.UNREACHABLE: "It was unreachable earlier",
    Status.OVERSPENDING: "It spent too much earlier",
}
_OUTCOMES = {Outcome.PASSED: "Check passed", Outcome.FAILED: "Check failed"}
_CLAIMS = (Reason.OUTCOME_PASSED, Reason.OUTCOME_FAILED, Reason.UNVERIFIED_CLAIM)
_STALLS = (Reason.REPEATING, Reason.NO_PROGRESS, Reason.PROVIDER_ERRORS, Reason.PROGRESS_REGRESSED)
_THINNEST_STRETCH = 0.8
_MOST_CITED = 20


class Signal(NamedTuple):
    name: str
    reading: str
    detail: str
    decides: bool
    """The state rests on this signal."""


def explain(status: Status, record: HealthRecord) -> Explanation:
    now = EXPLANATIONS[record.reason]
    if status is Status.DISMISSED:
        return Explanation(now.label, f"{now.meaning} Its incident was dismissed.", "")
    if status in NEEDS_ATTENTION and record.has_open_incident and not record.alert:
        return Explanation(
            f"incident still open; now {now.label}",
            f"{_EARLIER[status]}, and that incident is still open. {now.meaning}",
            f"Look at what happened. If nothing is left to do, run `agentcol dismiss {record.incident_id}`.",
        )
    return {Status.OVERSPENDING: overspending(record), Status.EXPIRED: _EXPIRED}.get(status) or now


def as_of(run: Run, change: Change) -> Run:
    """The run as it was when it came into an earlier state."""
    contact = change.time - round(change.record.contact_age * SECOND)
    return run._replace(
        time=change.time,
        since=change.time,
        contact=contact,
        trace=change.trace,
        status=change.status,
        record=change.record,
    )


def awaits_approval(record: HealthRecord) -> bool:
    return record.dependency_reason in (Dependency.APPROVAL, Dependency.QUESTION)


def wait_began(reported: Run | Change) -> int:
    try:
        return parse_time(reported.record.dependency_since)
    except ValueError:
        return reported.time


def evidence(record: HealthRecord) -> list[str]:
    return [reference for reference in record.evidence if not reference.startswith("span: ")]


def particulars(record: HealthRecord) -> list[str]:
    return details(record) if record.alert or record.reason is Reason.DEPENDENCY else []


def cited_spans(record: HealthRecord) -> list[bytes]:
    cited = (re.fullmatch("span: ([0-9a-f]{16})", reference) for reference in record.evidence[:_MOST_CITED])
    return [bytes.fromhex(match[1]) for match in cited if match]


def is_dated(run: Run, now: int) -> bool:
    """A silent run gets no new record, so the window that its figures are of lies in the past."""
    return now - run.time > run.record.window * SECOND > 0


def signals(run: Run, recent: Totals, now: int) -> list[Signal]:
    """`recent` is of the calls in its window."""
    record = run.record
    window = period(record.window * SECOND)
    return [
        _availability(run, now),
        _progress(run, now, window),
        _dependency(record, now),
        _outcome(record),
        _cost(record, recent, window),
    ]


def _availability(run: Run, now: int) -> Signal:
    if run.record.reason is Reason.HEARTBEAT_MISSED:
        return Signal("Availability", f"Silent for {period(now - run.contact)}", "", True)
    has_exited = run.record.reason is Reason.EXITED
    return Signal("Availability", f"{'Exited' if has_exited else 'Seen'} {ago(run.contact, now)}", "", has_exited)


def _progress(run: Run, now: int, window: str) -> Signal:
    record = run.record
    reading = f"+{number(record.progress_delta)} in {window}" if record.progress_delta else f"None in {window}"
    if record.progress_age is None:
        return Signal(
            "Progress",
            "None yet",
            f"run began {ago(run.time - round(record.run_age * SECOND), now)}",
            record.reason in _STALLS,
        )
    last = ago(run.time - round(record.progress_age * SECOND), now)
    return Signal("Progress", reading, f"last {last}", record.reason in _STALLS)


def _dependency(record: HealthRecord, now: int) -> Signal:
    if not (record.dependency_id or record.dependency_reason or record.dependency_owner):
        return Signal("Dependency", "None", "", False)
    details = [f"owner: {record.dependency_owner}"] if record.dependency_owner else []
    with suppress(ValueError):
        due = parse_time(record.dependency_due)
        details.append(f"due {ago(due, now)}")
    decides = record.reason in (Reason.DEPENDENCY, Reason.OVERDUE_WAIT, Reason.UNTYPED_WAIT)
    return Signal("Dependency", record.dependency_reason or "No reason given", ", ".join(details), decides)


def _outcome(record: HealthRecord) -> Signal:
    if record.reason not in _CLAIMS:
        return Signal("Outcome", _OUTCOMES.get(record.outcome, "No claim"), "", False)
    reading = _OUTCOMES.get(record.outcome, "Not verified")
    return Signal("Outcome", reading, "ended", record.outcome is Outcome.FAILED)


def _cost(record: HealthRecord, recent: Totals, window: str) -> Signal:
    used = f"{compact(recent.input + recent.output)} tokens, {plural(recent.model_calls, 'model call')}"
    if record.cost_over_budget:
        return Signal("Cost", f"{dollars(record.run_cost or 0)} of {dollars(record.cost_budget or 0)}", used, True)
    if record.cost_over_limit:
        return Signal("Cost", f"{dollars(record.cost_since_progress or 0)} without progress", used, True)
    return Signal("Cost", f"{cost(recent)} in {window}", used, False)


class Stretch(NamedTuple):
    change: Change
    length: int
    left: float
    width: float
    """In percent of the timeline, as is `left`."""


def timeline(changes: Sequence[Change], now: int) -> list[Stretch]:
    """The last state may have lasted for days, so it gets no more room than all those before it."""
    ends = [*(change.time for change in changes[1:]), max(now, changes[-1].time)]
    lengths = [end - change.time for change, end in zip(changes, ends, strict=True)]
    before = sum(lengths[:-1])
    is_over = changes[-1].status not in (*NEEDS_ATTENTION, Status.WORKING)
    shown = [*lengths[:-1], min(lengths[-1], before // 4 if is_over else before) or 1]
    widths = [max(100 * length / sum(shown), _THINNEST_STRETCH) for length in shown]
    scale, left = 100 / sum(widths), 0.0
    stretches: list[Stretch] = []
    for change, length, width in zip(changes, lengths, widths, strict=True):
        stretches.append(Stretch(change, length, left, width * scale))
        left += width * scale
    return stretches
