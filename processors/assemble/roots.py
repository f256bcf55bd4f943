"""A turn's root span: holds a real one until its calls are done, and drafts one for a runtime that sends none."""

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind, Part, Role
from ...collector.model.records import EventRecord, SpanRecord
from ...collector.model.times import SECOND
from . import building, instances
from .thread import HELD, Turn
from .work import Finished, Work

_TURNS_KEPT = 64
# What only adds to a turn, such as a hook, is sent at once and overtakes the turn's last batch of events.
_OVERTAKING = 10 * SECOND


def hold(work: Work, root: Finished) -> None:
    work.thread.roots.append(work.put_aside(root))


def release(work: Work) -> list[Finished]:
    """The roots whose turns are over."""
    return _release_real(work) + _release_drafted(work)


def owe(work: Work, turn: Turn, span: SpanRecord, fact: Fact) -> None:
    """A span was built into the turn, which so needs a root."""
    _stretch(turn, fact)
    turn.owed = True
    if turn.deadline is not None and turn.draft is None and fact.subagent == turn.fact.subagent:
        turn.draft = work.shelf.put(building.span_beside(span))
        turn.fact.provisional_name = fact.provisional_name


def absorb(work: Work, turn: Turn, event: SpanRecord | EventRecord, fact: Fact) -> None:
    """Take what a turn's start or end says into its draft."""
    _stretch(turn, fact)
    if turn.deadline is None:
        return
    turn.owed |= fact.role is Role.BUILDS
    if any(other.kind is Kind.MODEL for other in event.facts):
        event = building.answer_of(event)
    earlier = None if turn.draft is None else work.shelf.take_span(turn.draft)
    if earlier is None or (not fact.provisional_name and (turn.fact.provisional_name or fact.kind is Kind.TURN_START)):
        draft = building.span_from(event)
        turn.fact.provisional_name = fact.provisional_name
    else:
        draft = earlier
    # The start keeps its prompt: until the turn ends, nothing else says what the agent was asked.
    building.fill(draft, event, move=fact.role is Role.BUILDS and fact.kind is not Kind.TURN_START)
    if earlier is not None and earlier is not draft:
        building.fill(draft, earlier, move=False)
    turn.draft = work.shelf.put(draft)


def close_soon(work: Work, turn: Turn, cause: Fact) -> None:
    if turn.deadline is not None:
        delay = min(work.hold, _OVERTAKING) if cause.role is Role.ADDS else 0
        turn.deadline = min(turn.deadline, work.now + (work.hold if Part.SPAN in turn.fact.awaits else delay))


def discard(work: Work, turn: Turn) -> SpanRecord | None:
    draft = None if turn.draft is None else work.shelf.take_span(turn.draft)
    turn.deadline = turn.draft = None
    return draft


def _release_real(work: Work) -> list[Finished]:
    thread = work.thread
    if not thread.roots:
        return []
    busy = {call.trace_id for call in thread.calls}
    by_span = {turn.span_id: turn for turn in thread.turns.values()}
    held, thread.roots = thread.roots, []
    released: list[Finished] = []
    for waiting in held:
        turn = by_span.get(waiting.span_id)
        if work.is_over(waiting.deadline) or (waiting.trace_id not in busy and (turn or not waiting.fact.awaits)):
            released.append(_with_what_events_said(work.take_back(waiting), turn))
        else:
            thread.roots.append(waiting)
    return released


def _release_drafted(work: Work) -> list[Finished]:
    turns = work.thread.turns
    busy = {piece.fact.turn for call in work.thread.calls for piece in call.pieces if piece.fact.role is not Role.ADDS}
    released: list[Finished] = []
    for position, (key, turn) in enumerate(list(turns.items()), start=-len(turns)):
        if turn.deadline is None:
            if position < -_TURNS_KEPT:
                work.forgotten.add(turns.pop(key).span_id)
        elif work.is_over(turn.deadline) or position < -HELD:
            if key in busy:
                turn.deadline = work.now + SECOND
            elif root := _close(work, turn):
                released.append(root)
    return released


def _stretch(turn: Turn, fact: Fact) -> None:
    turn.fact.start = min(turn.fact.start, fact.start or fact.time)
    turn.fact.time = max(turn.fact.time, fact.time)


def _close(work: Work, turn: Turn) -> Finished | None:
    root = discard(work, turn)
    if root is None or not turn.owed or instances.real_turn(work, turn.fact):
        return None
    message = root.message
    message.trace_id, message.span_id, message.parent_span_id = turn.trace_id, turn.span_id, turn.parent_span_id
    message.start_time_unix_nano, message.end_time_unix_nano = turn.fact.start, turn.fact.time
    fact = msgspec.structs.replace(turn.fact)
    # What moves in outside any turn makes none, unless `tally` finds work of the agent's own in it.
    fact.aside |= fact.moves_to_turn and not turn.started
    return Finished(root, fact, work.now, held=True, untold_end=turn.ended and fact.outcome_implied)


def _with_what_events_said(root: Finished, turn: Turn | None) -> Finished:
    if turn is not None:
        root.fact.aside |= turn.fact.aside
        root.span.attributes.fill({names.TASK_NAME: turn.task})
        if turn.ended:
            root.fact.failed |= turn.fact.failed
            root.fact.inferred |= turn.fact.inferred
    return root
