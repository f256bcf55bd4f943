"""The rule: a pure function of the evidence, the contract and the time. The first row that holds decides."""

from collections.abc import Callable

import msgspec

from ...collector.agents.health.record import Cause, Outcome, Reason, Response
from ...collector.agents.health.record import HealthState as State
from .config import Contract
from .evidence import Evidence
from .signals import Moment, Repeat, Wait

_EQUAL_CALLS = 3
_FAILURES_IN_A_ROW = 3


class Case:
    """The questions that the rows ask."""

    __slots__ = ("contract", "evidence", "now", "waits", "window_start")

    def __init__(self, evidence: Evidence, contract: Contract, now: Moment) -> None:
        self.evidence = evidence
        self.contract = contract
        self.now = now
        self.window_start = now.clock - contract.config.window
        self.waits = evidence.waits.with_defaults(contract.config.wait) if evidence.waits.open else []

    def is_uneventful(self) -> bool:
        """No row before `progressed` can hold, so `decide` skips them. A new row there needs its signal here."""
        evidence = self.evidence
        return not (
            evidence.contact.exit_time
            or self.contract.config.heartbeat
            or self.waits
            or evidence.claim.at
            or evidence.window.repeats
            or evidence.claim.turn_failed_time
            or self.contract.progress_probe
            or evidence.progress.regressed_at
            or evidence.calls.model_failures
        )

    def exited(self) -> bool:
        return self.evidence.contact.exit_time > 0

    def heartbeat_missed(self) -> bool:
        heartbeat = self.contract.config.heartbeat
        return heartbeat is not None and not self.claimed() and self.now.clock - self.evidence.contact.at > heartbeat

    def untyped_waits(self) -> list[Wait]:
        return self.waits and [wait for wait in self.waits if not (wait.reason and wait.owner and wait.due)]

    def pending_waits(self) -> list[Wait]:
        return self.waits and [wait for wait in self.waits if wait.due > self.now.wall]

    def claimed(self) -> bool:
        return self.evidence.claim.at > 0

    def claim_passed(self) -> bool:
        return self.claimed() and self.outcome() is Outcome.PASSED

    def claim_failed(self) -> bool:
        return self.claimed() and self.outcome() is Outcome.FAILED

    def overdue_waits(self) -> list[Wait]:
        """A wait does not count if the run has made progress since it began, and still does."""
        if not self.waits or self.claimed():
            return []
        late = (wait for wait in self.waits if wait.reason and wait.owner and 0 < wait.due <= self.now.wall)
        return [wait for wait in late if not (wait.worked_on and self.progressed())]

    def repeating(self) -> bool:
        """To revert a file, edit it again and rerun the tests is several repeats in a row, and healthy. So one call
        must also have come a third time with the same result."""
        limit = self.contract.config.repeats
        if limit is None or len(self.evidence.window.repeats) < limit:
            return False
        return any(repeat.equal_calls >= min(limit, _EQUAL_CALLS) for repeat in self.repeats()[limit - 1 :])

    def turn_failed(self) -> bool:
        return self.contract.turns_claim and self.evidence.claim.turn_failed_time > 0

    def unmeasured(self) -> bool:
        """A probe that gave no number, or has yet to give its first, must not pass for a lack of progress."""
        progress = self.evidence.progress
        return self.contract.progress_probe is not None and (
            progress.problem != "" or (progress.best is None and self.stalled())
        )

    def regressed(self) -> bool:
        return self.evidence.progress.regressed_at > max(self.window_start, 0)

    def progressed(self) -> bool:
        return self.evidence.progress.at > max(self.window_start, 0)

    def throttled(self) -> bool:
        calls = self.evidence.calls
        if not calls.model_failures or self.progressed():
            return False
        return self.stalled() or calls.at > calls.first_failure_at + self.contract.config.window

    def provider_failing(self) -> bool:
        return self.evidence.calls.model_failures >= _FAILURES_IN_A_ROW

    def stalled(self) -> bool:
        """An agent that sits idle is not stuck, unless its contract asks for heartbeats."""
        config = self.contract.config
        contact = self.evidence.calls.at if config.heartbeat is None else self.evidence.contact.at
        return contact > self.evidence.window.at + config.window

    def window_open(self) -> bool:
        return self.evidence.window.at > self.window_start

    def repeats(self) -> list[Repeat]:
        return [repeat for repeat in self.evidence.window.repeats if repeat.at > self.window_start]

    def outcome(self) -> Outcome:
        result, grace = self.evidence.check.result, self.contract.config.grace
        if result is None:
            return Outcome.UNKNOWN
        if result.outcome is Outcome.FAILED and grace and self.claimed():
            # A probe can look again once the grace is over, so only that look counts.
            known_at = result.at if self.contract.predicates else self.now.clock
            if known_at < self.evidence.claim.at + grace:
                return Outcome.UNKNOWN
        return result.outcome

    def over_cost_limit(self) -> bool:
        limit = self.contract.config.max_cost_without_progress
        return limit is not None and round(self.evidence.cost.usd_since_progress, 9) > limit

    def over_budget(self) -> bool:
        budget = self.contract.config.max_cost
        return budget is not None and round(self.evidence.cost.usd, 9) >= budget


class Row(msgspec.Struct, frozen=True):
    holds: Callable[[Case], object]
    state: State
    reason: Reason
    response: Response


ROWS = (
    Row(Case.exited, State.UNREACHABLE, Reason.EXITED, Response.CHECK_RUNTIME),
    Row(Case.heartbeat_missed, State.UNREACHABLE, Reason.HEARTBEAT_MISSED, Response.CHECK_RUNTIME),
    Row(Case.overdue_waits, State.STUCK, Reason.OVERDUE_WAIT, Response.NOTIFY_OWNER),
    Row(Case.untyped_waits, State.UNCERTAIN, Reason.UNTYPED_WAIT, Response.COLLECT_EVIDENCE),
    Row(Case.pending_waits, State.WAITING, Reason.DEPENDENCY, Response.NOTIFY_OWNER),
    Row(Case.claim_passed, State.COMPLETED, Reason.OUTCOME_PASSED, Response.NONE),
    Row(Case.claim_failed, State.FALSE_SUCCESS, Reason.OUTCOME_FAILED, Response.REOPEN),
    Row(Case.claimed, State.UNCERTAIN, Reason.UNVERIFIED_CLAIM, Response.COLLECT_EVIDENCE),
    Row(Case.repeating, State.STUCK, Reason.REPEATING, Response.RETRY_ONCE),
    Row(Case.turn_failed, State.UNCERTAIN, Reason.TURN_FAILED, Response.COLLECT_EVIDENCE),
    Row(Case.unmeasured, State.UNCERTAIN, Reason.PROGRESS_UNKNOWN, Response.COLLECT_EVIDENCE),
    Row(Case.regressed, State.UNCERTAIN, Reason.PROGRESS_REGRESSED, Response.COLLECT_EVIDENCE),
    Row(Case.throttled, State.STUCK, Reason.PROVIDER_ERRORS, Response.CHECK_RUNTIME),
    Row(Case.provider_failing, State.UNCERTAIN, Reason.PROVIDER_ERRORS, Response.CHECK_RUNTIME),
    Row(Case.progressed, State.WORKING, Reason.PROGRESS, Response.NONE),
    Row(Case.stalled, State.STUCK, Reason.NO_PROGRESS, Response.RETRY_ONCE),
    Row(Case.window_open, State.UNCERTAIN, Reason.WINDOW_OPEN, Response.NONE),
)
_UNEVENTFUL_ROWS = ROWS[[row.holds for row in ROWS].index(Case.progressed) :]
OTHERWISE = Row(bool, State.UNCERTAIN, Reason.SILENT, Response.COLLECT_EVIDENCE)
_CAUSES = {State.STUCK: Cause.STUCK, State.FALSE_SUCCESS: Cause.FALSE_SUCCESS, State.UNREACHABLE: Cause.UNREACHABLE}


def decide(case: Case) -> Row:
    for row in _UNEVENTFUL_ROWS if case.is_uneventful() else ROWS:
        if row.holds(case):
            return row
    return OTHERWISE


def causes(case: Case, row: Row) -> list[Cause]:
    """The causes for an incident that hold now."""
    found = [_CAUSES[row.state]] if row.state in _CAUSES else []
    if case.over_cost_limit():
        found.append(Cause.COST)
    if case.over_budget():
        found.append(Cause.BUDGET)
    return found


def deadlines(evidence: Evidence, contract: Contract, now: Moment) -> list[int]:
    """Each time, on the partition's clock, at which the same evidence may be judged differently. Some may be past."""
    config, window = contract.config, contract.config.window
    times = [evidence.window.at + window, evidence.progress.at + window, evidence.progress.regressed_at + window]
    if config.heartbeat is not None:
        times.append(evidence.contact.at + config.heartbeat + 1)
    if config.grace:
        times.append(evidence.claim.at + config.grace)
    if config.repeats is not None and len(evidence.window.repeats) >= config.repeats:
        times += [repeat.at + window for repeat in evidence.window.repeats]
    if evidence.waits.open:
        times += [wait.due - now.lag for wait in evidence.waits.with_defaults(config.wait)]
    return times
