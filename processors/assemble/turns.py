"""Keeps a thread's turns, and gives each built span its place in one."""

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind, Part, Role
from ...collector.agents.hashing import Key
from ...collector.model.records import EventRecord, SpanRecord
from ...collector.model.times import DAY
from . import building, instances, roots, which_turn
from .thread import Turn
from .work import Work

_DELEGATIONS_KEPT = 64


def start(work: Work, event: SpanRecord | EventRecord, fact: Fact) -> None:
    fact.turn = which_turn.of_start(work, event, fact) or work.derive_from(fact)
    turn = _turn(work, fact.turn, fact)
    if not turn.started and not fact.subagent and not fact.aside:
        work.thread.delegations.clear()
        for earlier in which_turn.ended_by(work, turn, fact):
            roots.close_soon(work, earlier, fact)
    if turn.ended_by_span and not turn.started:
        # Turns are kept in the order of their starts.
        work.thread.turns[fact.turn] = work.thread.turns.pop(fact.turn)
    turn.started = True
    turn.started_by |= fact.brings
    turn.fact.aside |= fact.aside
    turn.task = turn.task or event.attributes.text(names.TASK_NAME)
    if event.message.trace_id and not turn.owed and not fact.moves_to_turn:
        turn.trace_id = event.message.trace_id
        if fact.role is Role.BUILDS:
            turn.parent_span_id = event.message.span_id
        else:
            turn.span_id = event.message.span_id
            roots.discard(work, turn)
    elif fact.role is Role.BUILDS and not event.message.trace_id:
        event.message.trace_id = turn.trace_id
    roots.absorb(work, turn, event, fact)


def end(work: Work, event: SpanRecord | EventRecord, fact: Fact) -> bool:
    """Returns whether the end is to be told now, and not with the root."""
    if isinstance(event, SpanRecord) and fact.outcome_implied and fact.turn is None:
        # The span of a turn may overtake all of its events.
        fact.turn = which_turn.of_trace(work, event, fact) or work.derive(event.message.span_id)
        turn = _turn(work, fact.turn, fact)
        turn.trace_id, turn.ended_by_span = event.message.trace_id, True
    turn = _turn(work, which_turn.of_end(work, fact) or work.derive_from(fact), fact)
    if turn.ended and fact.outcome_implied and not turn.may_go_on:
        return False
    turn.ended = True
    turn.fact.failed |= fact.failed
    turn.fact.inferred = fact.inferred
    turn.fact.outcome_implied = fact.outcome_implied
    roots.absorb(work, turn, event, fact)
    roots.close_soon(work, turn, fact)
    if turn.deadline is not None and Part.SPAN in turn.fact.awaits:
        turn.deadline = work.now + work.hold  # That may be longer than a silent turn is given.
    # Of all that tell how a turn ended, the worst is believed.
    fact.failed = turn.fact.failed
    if real := instances.real_turn(work, turn.fact):
        fact.failed |= real.failed
        fact.inferred |= real.inferred
    return not turn.may_go_on


def enter(work: Work, record: SpanRecord | EventRecord, fact: Fact) -> None:
    """Settle which turn a call belongs in as it arrives, since the next record may start another."""
    if fact.role is Role.IS:
        if fact.turn is None and not fact.moves_to_turn:
            return
    elif record.message.trace_id and not fact.moves_to_turn:
        # An event that was sent within a span stays there, unless its turn was too.
        current = fact.turn or which_turn.current(work, fact)
        turn = work.thread.turns.get(current) if current else None
        fact.turn = current if turn and turn.parent_span_id == record.message.span_id else None
        return
    fact.turn = fact.turn or which_turn.current(work, fact) or work.derive_from(fact)
    turn = _turn(work, fact.turn, fact)
    if turn.may_go_on and not fact.aside and (fact.start or fact.time) >= turn.fact.time:
        turn.ended, turn.fact.failed, turn.fact.inferred = False, False, True
        if turn.draft is not None:
            turn.draft = work.shelf.put(building.without_ending(work.shelf.take_span(turn.draft)))
    if turn.deadline is not None and not turn.ended:
        turn.deadline = work.now + work.turn_timeout


def place(work: Work, span: SpanRecord, fact: Fact, maker: SpanRecord | EventRecord) -> None:
    """Give a built span its trace, parent and times, and move a real one that names a turn into that turn's trace."""
    message = span.message
    if span is not maker:
        message.trace_id, message.parent_span_id = maker.message.trace_id, maker.message.span_id
        message.start_time_unix_nano, message.end_time_unix_nano = min(fact.start or fact.time, fact.time), fact.time
    if fact.kind is Kind.TOOL:
        work.thread.delegations = [key for key in work.thread.delegations if key not in fact.keys]
    if fact.turn is None:
        return
    turn = _turn(work, fact.turn, fact)
    message.trace_id = turn.trace_id
    # A trace that moves to a turn keeps its shape.
    if not (fact.moves_to_turn and span is maker and message.parent_span_id):
        message.parent_span_id = work.derive(Kind.TOOL, fact.parent) if fact.parent else turn.span_id
    turn.fact.aside &= fact.aside
    turn.fact.moves_to_turn |= fact.moves_to_turn
    roots.owe(work, turn, span, fact)
    if fact.outer_turn and (outer := work.thread.turns.get(turn.fact.outer_turn or b"")) and not outer.owed:
        roots.owe(work, outer, span, fact)


def expect_subagents(work: Work, tool_calls: tuple[Key, ...]) -> None:
    work.thread.delegations = [*work.thread.delegations, *tool_calls][-_DELEGATIONS_KEPT:]


def _turn(work: Work, key: Key, fact: Fact) -> Turn:
    thread = work.thread
    if turn := thread.turns.get(key):
        return turn
    own = Fact(Kind.TURN, fact.time, fact.start or fact.time, role=Role.BUILDS, thread=fact.thread, inferred=True)
    own.subagent, own.outer_turn, own.outcome_implied = fact.subagent, fact.outer_turn, True
    if fact.kind in (Kind.TURN_START, Kind.TURN_END):
        own.aside, own.awaits, own.instance = fact.aside, fact.awaits, fact.instance
    trace_id = work.hasher.digest(work.id + key)
    timeout = DAY if Part.OUTCOME in own.awaits else work.turn_timeout
    turn = Turn(trace_id, work.derive(Kind.TURN, key), own, work.now + timeout)
    if fact.outer_turn and fact.outer_turn != key:
        outer = _turn(work, fact.outer_turn, msgspec.structs.replace(fact, subagent=False, outer_turn=None))
        turn.trace_id, turn.parent_span_id = outer.trace_id, outer.span_id
        # With several calls under way that start subagents, nothing says which one started this.
        if len(thread.delegations) == 1:
            turn.parent_span_id = work.derive(Kind.TOOL, thread.delegations.pop())
    thread.turns[key] = turn
    return turn
