"""Model and tool calls: their cost, and whether they repeat."""

from bisect import insort

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind
from ...collector.model.batch import Observation
from . import claims, ledger, waits, window
from .contracts import Contract
from .evidence import Call, Entry, Evidence, Moment, Origin, Repeat, Wait
from .text import reference

HISTORY = 32
_REPEATS_KEPT = 8
_MOST = 10**12
"""No call has more tokens or dollars, and sums of such numbers can still be stored."""


def count_cost(evidence: Evidence, contract: Contract, observation: Observation, at: int) -> None:
    entry = Entry(at, calls=1)
    if observation.fact.kind is Kind.MODEL:
        attributes = observation.record.attributes
        entry.usd = _amount(attributes.number(names.COST))
        entry.tokens = int(sum(_amount(attributes.number(key)) for key in (names.INPUT_TOKENS, names.OUTPUT_TOKENS)))
        evidence.usd += entry.usd
        if observation.fact.time >= evidence.progress.time:
            evidence.usd_since_progress += entry.usd
    ledger.add(evidence.ledger, entry, contract.config.window)


def count_work(evidence: Evidence, contract: Contract, fact: Fact, at: int) -> None:
    # Without a heartbeat only calls can show a stall, so it is their silence that a call ends.
    if contract.config.heartbeat is None and at - max(evidence.call_at, evidence.restart_at) > contract.config.window:
        window.restart(evidence, fact.time, at)
    claims.withdraw(evidence, contract, fact, at)
    evidence.call_at = max(evidence.call_at, at)
    if fact.time >= evidence.call_time:
        evidence.call_time = fact.time
        evidence.model_failed = fact.failed and fact.kind is Kind.MODEL


def count_tool(evidence: Evidence, contract: Contract, observation: Observation, now: Moment) -> None:
    fact, at = observation.fact, now.awake
    tool = observation.record.attributes.text(names.TOOL_NAME)
    polls = contract.is_polling(tool)
    if polls:
        waits.begin(evidence, Wait(Origin.POLLING, fact.time, now.wall, contract.config.wait.reason or "polling"))
    elif evidence.waits:
        waits.close_by_key(evidence, fact.keys, fact.time, at)
        waits.close_by_origin(evidence, Origin.POLLING, fact.time, at)
    evidence.tool_time = max(evidence.tool_time, fact.time)
    if evidence.result is not None and evidence.result.time <= fact.time:
        evidence.result = None

    twin_time = _remember(evidence, fact)
    if not twin_time:
        if not (fact.failed or polls):
            _count_action(evidence, contract, fact.time, at)
    elif fact.time >= evidence.restart_time and not any(wait.time <= fact.time for wait in evidence.waits):
        span = observation.record.message.span_id
        call_id = "" if span else reference(observation.record.attributes.text(names.TOOL_CALL_ID))
        evidence.repeats.append(Repeat(fact.time, at, twin_time, reference(tool), span, call_id))
        del evidence.repeats[: -max(contract.config.repeats or 0, _REPEATS_KEPT)]


def _count_action(evidence: Evidence, contract: Contract, time: int, at: int) -> None:
    progress = evidence.progress
    if progress.version == "actions":
        window.advance(evidence, contract, 1, time, at)
    elif contract.progress_probe is not None and (progress.problem or progress.best is None):
        # It may have been progress, and the probe cannot say: edit, test, edit, test must not pass for a loop.
        window.clear_repeats(evidence, time)


def _remember(evidence: Evidence, fact: Fact) -> int:
    """Add a call to the history, and return the time of the one that it repeats, if any."""
    if fact.time < evidence.new_work_time:
        return 0
    history, fingerprint = evidence.history, fact.fingerprint
    twin_time = max((call.time for call in history if call.fingerprint == fingerprint), default=0) if fingerprint else 0
    insort(history, Call(fact.time, fingerprint, fact.keys[0] if fact.keys else None), key=lambda call: call.time)
    del history[:-HISTORY]
    return twin_time


def _amount(number: float | None) -> float:
    return min(max(number or 0.0, 0.0), _MOST)
