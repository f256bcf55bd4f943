"""Claims of completion, and their results. Facts count in the sender's order; where times tie, in that of arrival."""

from ...collector.agents.facts import Fact
from ...collector.agents.health.record import Outcome
from ...collector.model.times import SECOND
from . import window
from .contracts import Contract
from .evidence import Evidence, Result

_ECHO = 10 * SECOND
"""Within this, with no work between them, two ends tell of one turn."""


def claim_done(evidence: Evidence, time: int, at: int) -> None:
    if time < evidence.work_time:
        window.begin_work(evidence, time, at)
    else:
        evidence.done_time = max(evidence.done_time, time)
        evidence.recheck = True


def end_turn(evidence: Evidence, contract: Contract, fact: Fact, at: int) -> None:
    if fact.time < evidence.work_time:
        if contract.turns_claim and not (fact.failed or fact.inferred or _waited(evidence, fact.time)):
            window.begin_work(evidence, fact.time, at)
    elif fact.failed:
        if fact.time > evidence.turn_end_time - _ECHO:
            evidence.turn_end_time, evidence.turn_failed_time = 0, fact.time
    elif fact.inferred:
        if fact.time <= evidence.turn_end_time < fact.time + _ECHO:
            evidence.turn_end_time = 0
    elif fact.time > evidence.turn_failed_time + _ECHO and not _was_waiting(evidence, fact.time):
        evidence.turn_end_time, evidence.turn_failed_time = max(evidence.turn_end_time, fact.time), 0


def withdraw(evidence: Evidence, contract: Contract, fact: Fact, at: int) -> None:
    """Work, or a crash, withdraws the claims that came before it."""
    stood = claim_time(evidence, contract)
    evidence.work_time = max(evidence.work_time, fact.time)
    if fact.time >= evidence.done_time:
        evidence.done_time = 0
    # A turn's last call often ends at the very time that the turn does.
    last_end = fact.time - 1 if 0 < fact.start < fact.time else fact.time
    if last_end >= evidence.turn_end_time:
        evidence.turn_end_time = 0
    if last_end >= evidence.turn_failed_time:
        evidence.turn_failed_time = 0
    if stood and not claim_time(evidence, contract):
        window.begin_work(evidence, fact.time, at)


def claim_time(evidence: Evidence, contract: Contract) -> int:
    """Of the latest claim that stands. A turn's end is judged anew each time, as a wait's answer may arrive late."""
    ended = evidence.turn_end_time
    if ended and contract.turns_claim and not _waited(evidence, ended):
        return max(ended, evidence.done_time)
    return evidence.done_time


def settle(evidence: Evidence, contract: Contract, at: int) -> None:
    """Note that a claim has come to stand, or has ceased to."""
    if not claim_time(evidence, contract):
        evidence.claim_at = 0
    elif not evidence.claim_at:
        evidence.claim_at = at
        evidence.claims += 1
        if contract.predicates:
            evidence.result = None


def take_result(evidence: Evidence, result: Result) -> None:
    if result.time >= max(evidence.tool_time, evidence.result.time if evidence.result else 0):
        evidence.result = result
        evidence.just_passed = result.outcome is Outcome.PASSED


def _was_waiting(evidence: Evidence, time: int) -> bool:
    return evidence.waited_from_time <= time < evidence.waited_until_time


def _waited(evidence: Evidence, time: int) -> bool:
    return any(wait.time <= time for wait in evidence.waits)
