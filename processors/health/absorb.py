"""From an observation to evidence."""

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Decision, Dependency, Fact, Kind
from ...collector.agents.health.record import Outcome
from ...collector.model.batch import Observation
from ...collector.model.times import MINUTE, SECOND
from . import calls, claims, waits, window
from .contracts import Contract
from .evidence import Evidence, Moment, Origin, Result, Wait
from .text import reference

_MAX_KEYS = 8
_SAME_CLOCK = 5 * SECOND
_WRONG_CLOCK = MINUTE


def opens_wait(fact: Fact) -> bool:
    return fact.kind is Kind.WAIT or (fact.kind is Kind.APPROVAL and fact.decision is Decision.PENDING)


def absorb(evidence: Evidence, contract: Contract, observation: Observation, now: Moment) -> None:
    """`now` is when it arrived, or in a replay when it happened."""
    fact, at = observation.fact, now.awake
    if fact.kind is Kind.PROGRESS and fact.value is not None:
        evidence.has_reported = True
    window.adopt_definitions(evidence, contract)
    _contact(evidence, contract, observation, now)

    if fact.kind is Kind.MODEL or fact.kind is Kind.TOOL:
        calls.count_cost(evidence, contract, observation, at)
        if not fact.aside:
            # A call that was held had arrived by the last contact, and its release is no sign of work.
            calls.count_work(evidence, contract, fact, min(at, evidence.contact_at) if observation.held else at)
            if fact.kind is Kind.TOOL:
                calls.count_tool(evidence, contract, observation, now)
    elif fact.kind is not Kind.CONTACT:
        _event(evidence, contract, observation, now)

    if contract.counter is not None and contract.counter.attribute:
        value = observation.record.attributes.number(contract.counter.attribute)
        if value is not None:
            window.read_counter(evidence, contract, value, fact.time, at)


def _contact(evidence: Evidence, contract: Contract, observation: Observation, now: Moment) -> None:
    fact = observation.fact
    if evidence.newest_time > now.wall + 2 * _WRONG_CLOCK and fact.time <= now.wall + _SAME_CLOCK:
        _rewind(evidence, fact.time)
    evidence.newest_time = max(evidence.newest_time, fact.time)
    if not (observation.held and evidence.contact_at):
        if now.awake - evidence.contact_at > contract.config.window:
            window.restart(evidence, fact.time if evidence.contact_at else 0, now.awake)
        evidence.contact_at = max(evidence.contact_at, now.awake)
    # A last heartbeat may share its second with the exit.
    if fact.time > evidence.exit_time or (fact.time == evidence.exit_time and fact.kind is not Kind.CONTACT):
        evidence.exit_time = 0


def _rewind(known: msgspec.Struct, time: int) -> None:
    """A clock that was far ahead must not outrank all that a right one says after it."""
    for name in known.__struct_fields__:
        value = getattr(known, name)
        if name.endswith("time"):
            setattr(known, name, min(value, time))
        for part in value if name in ("history", "repeats", "waits") else [value]:
            if isinstance(part, msgspec.Struct):
                _rewind(part, time)


def _event(evidence: Evidence, contract: Contract, observation: Observation, now: Moment) -> None:
    fact, at = observation.fact, now.awake
    match fact.kind:
        case Kind.TURN_START if not (fact.aside or fact.subagent):
            _start_turn(evidence, contract, fact, at)
        case Kind.TURN_END if not (fact.aside or fact.subagent):
            claims.end_turn(evidence, contract, fact, at)
        case Kind.WAIT | Kind.APPROVAL if opens_wait(fact):
            waits.begin(evidence, _wait(observation, now))
        case Kind.RESUME | Kind.APPROVAL:
            _resume(evidence, fact, at)
        case Kind.PROGRESS:
            _progress(evidence, contract, fact, at)
        case Kind.OUTCOME if not contract.predicates:
            note = reference(observation.record.attributes.text(names.OUTCOME_EVIDENCE))
            outcome = Outcome.FAILED if fact.failed else Outcome.PASSED
            claims.take_result(evidence, Result(outcome, fact.time, at, (note,) if note else ()))
        case Kind.EXIT if fact.value:
            _crash(evidence, contract, fact, at)
        case Kind.EXIT | Kind.DONE:
            waits.close_by_origin(evidence, Origin.POLLING, fact.time, at)
            claims.claim_done(evidence, fact.time, at)
        case _:
            pass


def _start_turn(evidence: Evidence, contract: Contract, fact: Fact, at: int) -> None:
    evidence.turn_start_time = max(evidence.turn_start_time, fact.time)
    claims.withdraw(evidence, contract, fact, at)
    waits.close_by_origin(evidence, Origin.RUNTIME, fact.time, at)
    if contract.turns_claim:
        window.begin_work(evidence, fact.time, at)


def _resume(evidence: Evidence, fact: Fact, at: int) -> None:
    if fact.kind is Kind.RESUME and not fact.keys:
        waits.resume_all(evidence, fact.time, at)
    else:
        waits.answer(evidence, fact.keys, fact.time, at)
    # One that is aside follows every call, in case a wait was open. It restarts the window only by closing one.
    if not fact.aside:
        window.restart(evidence, fact.time, at)


def _progress(evidence: Evidence, contract: Contract, fact: Fact, at: int) -> None:
    if fact.value is None:
        if evidence.progress.version == "actions":
            window.advance(evidence, contract, 1, fact.time, at)
    elif evidence.progress.version == "reported":
        window.read_counter(evidence, contract, fact.value, fact.time, at)


def _crash(evidence: Evidence, contract: Contract, fact: Fact, at: int) -> None:
    claims.withdraw(evidence, contract, fact, at)
    if fact.time >= evidence.newest_time:
        evidence.exit_time = fact.time
        evidence.exit_code = int(min(max(fact.value or 0, -(2**32)), 2**32))


def _wait(observation: Observation, now: Moment) -> Wait:
    fact, attributes = observation.fact, observation.record.attributes
    due = fact.due or 0
    if due and abs(now.wall - fact.time) > _WRONG_CLOCK:
        due = max(due + now.wall - fact.time, 1)
    wait = Wait(Origin.REPORTED, fact.time, now.wall, due=min(due, 2**63 - 1), keys=fact.keys[:_MAX_KEYS])
    if fact.dependency is not None or fact.kind is Kind.APPROVAL:
        wait.origin, wait.reason = Origin.RUNTIME, str(fact.dependency or Dependency.APPROVAL)
    else:
        wait.reason = reference(attributes.text(names.WAIT_REASON))
        wait.owner = reference(attributes.text(names.WAIT_OWNER))
    return wait
