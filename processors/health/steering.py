"""Sending an agent back to work: it waits at its stop while the check runs, and is told if the check has failed.

Replies leave as jobs, and so only after the attempt is stored. The check's output passes from job to job in memory.
"""

import secrets

from ...collector.agents.health.check_output import enclose
from ...collector.agents.health.record import Outcome
from ...collector.plugins.components import Step
from ...collector.plugins.replies import Replies, Reply, ReplyJob
from .config import Contract
from .inputs import Exit, Stopping, TurnEnd, Update
from .probes import OutcomeJob
from .rule import Case
from .runs import Stop, TrackedRun
from .signals import Moment


class Steerer:
    """Each `Stopping` gets one answer, which is empty unless the agent is sent back."""

    def __init__(self, replies: Replies) -> None:
        self._replies = replies
        # The check of a stop that is stored under another process's name has died with that process.
        self._process = secrets.token_hex(4)

    def update(self, tracked: TrackedRun, update: Update, contract: Contract, now: Moment, step: Step) -> None:
        """Call it once the evidence has taken the update."""
        steering = tracked.steering
        match update.event:
            case Stopping(ticket):
                self._answer(tracked, step)
                steering.stop = Stop(ticket, update.time, self._process)
                if contract.attempts:
                    # It may have done nothing since its last stop, but what was found then is out of date.
                    tracked.evidence.claim.at = 0
                if _may_send_back(tracked, contract, now):
                    step.ask(ReplyJob(self._replies, ticket, Reply(more_within=contract.config.longest_check)))
                else:
                    self._answer(tracked, step)
            case Exit() | TurnEnd(interrupted=True):
                steering.claim_sent_back = 0
                if steering.stop and update.time >= steering.stop.time:
                    self._answer(tracked, step)
            case _:
                pass

    def take_result(self, tracked: TrackedRun, job: OutcomeJob, contract: Contract, now: Moment, step: Step) -> None:
        steering, config, claim = tracked.steering, contract.config, tracked.evidence.claim
        if steering.stop is None or job.ticket != steering.stop.ticket:
            return
        if job.result.outcome is not Outcome.PASSED and job.result.at < claim.at + config.grace:
            return
        text = ""
        if job.result.outcome is Outcome.FAILED and _may_send_back(tracked, contract, now):
            steering.attempts += 1
            steering.claim_sent_back = claim.count
            text = _message(job, steering.attempts, contract)
        self._answer(tracked, step, text)

    def release_if_pointless(self, tracked: TrackedRun, step: Step) -> None:
        """Let an agent go that waits for a check which will not come."""
        if stop := tracked.steering.stop:
            awaits_check = tracked.evidence.claim.at or tracked.outcome_probe.process
            if step.closing or stop.process != self._process or not awaits_check:
                self._answer(tracked, step)

    def _answer(self, tracked: TrackedRun, step: Step, text: str = "") -> None:
        if stop := tracked.steering.stop:
            tracked.steering.stop = None
            step.ask(ReplyJob(self._replies, stop.ticket, Reply(text)))


def _may_send_back(tracked: TrackedRun, contract: Contract, now: Moment) -> bool:
    return tracked.steering.attempts < contract.attempts and not Case(tracked.evidence, contract, now).over_budget()


def _message(job: OutcomeJob, attempt: int, contract: Contract) -> str:
    text = (
        f"The task is not done yet, because this check failed: {'; '.join(job.result.notes)}.\n"
        "Find the cause and fix it, without weakening the check. It runs again when you stop. "
        f"This is attempt {attempt} of {contract.attempts}."
    )
    return f"{text}\n\nThe end of the check's output:\n{enclose(job.output)}" if job.output else text
