"""Adds up the calls under each turn, and sees from them how it ended and what it asked for in vain."""

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Decision, Dependency, Fact, Kind, Unanswered
from ...collector.model.records import SpanRecord
from ...collector.model.times import MILLISECOND
from . import which_call
from .thread import Tally, Thread, remember
from .work import Work

_DEEPEST = 128
# A tool call may be reported before the model call that asked for it, so two model calls in a row prove nothing.
_HEALTHY_STREAK = 2
# Each span reads its own clock, so a call may seem to outlast its turn.
_SLACK = 50 * MILLISECOND


def carry_up(thread: Thread, span: SpanRecord) -> None:
    """Move what was counted under a span before it arrived on toward its turn."""
    span_id = span.message.span_id
    if span_id in thread.tallies and not thread.nodes[span_id].turn:
        _add(thread.tallies.pop(span_id), _above(thread, span.message.parent_span_id))


def count_call(work: Work, span: SpanRecord, fact: Fact) -> list[Fact]:
    """Returns the tool call that the runtime hid, if this call shows that there was one."""
    tally = _above(work.thread, span.message.parent_span_id)
    own = Tally()
    if not fact.aside:
        own.last = own.newest = Fact(fact.kind, fact.time, fact.start, failed=fact.failed, decision=fact.decision)
    if fact.kind is Kind.MODEL:
        own.input_tokens = span.attributes.integer(names.INPUT_TOKENS) or 0
        own.output_tokens = span.attributes.integer(names.OUTPUT_TOKENS) or 0
        own.cost = span.attributes.number(names.COST)
    _add(own, tally)
    if fact.kind is Kind.TOOL or any(call.kind is Kind.TOOL for call in work.thread.calls):
        tally.streak = 0
    elif fact.unanswered is Unanswered.FAILED and not fact.aside and not fact.failed:
        tally.streak += 1
        if tally.streak > _HEALTHY_STREAK:
            hidden = Fact(Kind.TOOL, fact.start or fact.time, failed=True, subagent=fact.subagent)
            return [msgspec.structs.replace(hidden, fingerprint=work.hasher.key(Unanswered.FAILED))]
    return []


def count_approval(work: Work, span: SpanRecord, fact: Fact) -> None:
    """An approval that the runtime reports needs no wait to be inferred for it."""
    _add(Tally(newest=Fact(fact.kind, fact.time, fact.start)), _above(work.thread, span.message.parent_span_id))


def close_turn(work: Work, span: SpanRecord, fact: Fact, *, nested: bool) -> list[Fact]:
    """Write a turn's totals and settle its outcome. Returns the waits that it leaves open."""
    tally = work.thread.tallies.pop(span.message.span_id, Tally())
    last = tally.last
    # A background subagent works on after its span, and chance decides how much of that has come by now.
    in_background = (fact.subagent or nested) and last is not None and last.time > fact.time + _SLACK
    if not in_background and (tally.input_tokens or tally.output_tokens or tally.cost is not None):
        totals = {names.TOTAL_INPUT_TOKENS: tally.input_tokens, names.TOTAL_OUTPUT_TOKENS: tally.output_tokens}
        span.attributes.update({**totals, names.TOTAL_COST: tally.cost and round(tally.cost, 10)})
        if span.message.parent_span_id:
            _add(
                msgspec.structs.replace(tally, last=None, newest=None), _above(work.thread, span.message.parent_span_id)
            )
    if last is not None:
        fact.aside = False
        fact.time = max(fact.time, last.time)
        fact.failed |= fact.outcome_implied and last.kind is Kind.MODEL and last.failed
        fact.inferred |= fact.outcome_implied and last.decision is Decision.DENIED
    if fact.unanswered is not Unanswered.WAIT or fact.subagent or nested:  # Nobody answers a subagent's last call.
        return []
    unanswered = [(key,) for key in fact.requests if not which_call.is_finished(work, Kind.TOOL, key)]
    if not fact.requests and tally.newest is not None and tally.newest.kind is Kind.MODEL:
        unanswered = [()]
    return [Fact(Kind.WAIT, fact.time, keys=keys, dependency=Dependency.APPROVAL) for keys in unanswered]


def _above(thread: Thread, span_id: bytes) -> Tally:
    """The tally of the nearest turn, or of the nearest ancestor that has yet to arrive."""
    for _ in range(_DEEPEST):
        node = thread.nodes.get(span_id)
        if node is None or node.turn:
            break
        span_id = node.parent
    if span_id not in thread.tallies:
        remember(thread.tallies, span_id, Tally())
    return thread.tallies[span_id]


def _add(part: Tally, total: Tally) -> None:
    total.input_tokens = min(total.input_tokens + part.input_tokens, 2**62)
    total.output_tokens = min(total.output_tokens + part.output_tokens, 2**62)
    if part.cost is not None:
        total.cost = (total.cost or 0) + part.cost
    if part.last is not None and (total.last is None or part.last.time >= total.last.time):
        total.last = part.last
    if part.newest is not None and (total.newest is None or part.newest.start >= total.newest.start):
        total.newest = part.newest
