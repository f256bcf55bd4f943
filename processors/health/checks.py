"""When probes run, and what their results do to the evidence. A run has at most one of each kind under way."""

import asyncio
from dataclasses import dataclass

from ...collector.agents.facts import Run
from ...collector.agents.health.record import Outcome
from ...collector.model.times import MINUTE, SECOND
from ...collector.plugins.components import Step
from . import claims, probes, window
from .config import Counter, Predicate
from .contracts import Contract
from .evidence import Result
from .tracked import Check, Tracked

_WATCH = 5 * SECOND
"""A job dies with its process, so one that is under way is looked at this often."""
_LOST = 60 * MINUTE
_ACTIVE = 15 * MINUTE
"""Progress is probed at least this long after a run's last contact."""


@dataclass(slots=True)
class OutcomeJob:
    run: Run
    asked_at: int
    predicates: tuple[Predicate, ...]
    claim: int
    result: Result

    async def __call__(self) -> "OutcomeJob":
        await asyncio.sleep((self.result.at - self.asked_at) / SECOND)
        self.result.outcome, self.result.notes = await probes.check_outcome(self.predicates, self.run)
        return self


@dataclass(slots=True)
class ProgressJob:
    run: Run
    asked_at: int
    counter: Counter
    reading: float | str = ""

    async def __call__(self) -> "ProgressJob":
        self.reading = await probes.read_progress(self.counter, self.run)
        return self


class Checks:
    def __init__(self, process: str, interval: int) -> None:
        self._process = process
        self._interval = interval

    def ask(self, tracked: Tracked, contract: Contract, step: Step, at: int) -> int | None:
        """Ask for the probes that are due, and return when to come back."""
        if not step.live or not (contract.predicates or contract.progress_probe):
            return None
        evidence = tracked.evidence
        outcome_due = self._outcome_due(tracked, contract, at, closing=step.closing)
        if outcome_due is not None and (outcome_due <= at or step.closing) and self._start(tracked.outcome_check, at):
            result = Result(Outcome.UNKNOWN, claims.claim_time(evidence, contract), max(outcome_due, at))
            step.ask(OutcomeJob(tracked.run, at, contract.predicates, evidence.claims, result))
        counter = None if step.closing else contract.progress_probe
        progress_due = counter and _progress_due(tracked, contract, counter, at)
        if counter and progress_due is not None and progress_due <= at and self._start(tracked.progress_check, at):
            step.ask(ProgressJob(tracked.run, at, counter))
        dues = (due if due > at else at + _WATCH for due in (outcome_due, progress_due) if due is not None)
        return min(dues, default=None)

    def is_checking_outcome(self, tracked: Tracked) -> bool:
        return tracked.outcome_check.process == self._process

    def take(self, job: OutcomeJob | ProgressJob, tracked: Tracked, contract: Contract, at: int) -> None:
        evidence = tracked.evidence
        check = tracked.outcome_check if isinstance(job, OutcomeJob) else tracked.progress_check
        if (check.process, check.asked_at) != (self._process, job.asked_at):
            return
        check.process, check.finished_at = "", at
        if isinstance(job, OutcomeJob):
            # A result says nothing of a claim that was made after further work.
            if evidence.claim_at and (job.claim, job.predicates) == (evidence.claims, contract.predicates):
                evidence.recheck = False
                claims.take_result(evidence, job.result)
        elif job.counter is contract.progress_probe:
            if isinstance(job.reading, str):
                evidence.progress.problem = job.reading
            else:
                window.read_counter(evidence, contract, job.reading, evidence.newest_time, at)

    def _start(self, check: Check, at: int) -> bool:
        if check.process == self._process and at - check.asked_at < _LOST:
            return False
        check.process, check.asked_at = self._process, at
        return True

    def _outcome_due(self, tracked: Tracked, contract: Contract, at: int, *, closing: bool) -> int | None:
        evidence, result = tracked.evidence, tracked.evidence.result
        if not (contract.predicates and evidence.claim_at):
            return None
        if result is None or evidence.recheck:
            return at
        if result.outcome is Outcome.PASSED:
            return None
        grace_end = evidence.claim_at + contract.config.grace
        dues = [grace_end] if result.at < grace_end else []
        if not closing:
            dues.append(tracked.outcome_check.finished_at + self._interval)
        return min(dues, default=None)


def _progress_due(tracked: Tracked, contract: Contract, counter: Counter, at: int) -> int | None:
    evidence = tracked.evidence
    is_active = bool(evidence.waits) or at - evidence.contact_at < max(contract.config.window, _ACTIVE)
    if evidence.claim_at or evidence.exit_time or not is_active:
        return None
    return tracked.progress_check.finished_at + counter.every
