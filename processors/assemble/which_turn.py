"""Finds the turn that a record belongs to."""

from collections.abc import Iterator
from itertools import islice

from ...collector.agents.facts import Fact
from ...collector.agents.hashing import Key
from ...collector.model.records import EventRecord, SpanRecord
from ...collector.model.times import SECOND
from .thread import Turn
from .work import Work

_RECENT = 256
# Two accounts of one turn put its start at different steps of getting ready.
_SAME_START = 30 * SECOND
# A runtime may tell that a turn was cancelled, or why it failed, just after it has told of its end.
_AFTERMATH = 2 * SECOND


def current(work: Work, fact: Fact, aftermath: int = 0) -> Key | None:
    """The turn that was under way at a fact's time."""
    if (key := _latest(work, fact)) is None:
        return None
    turn = work.thread.turns[key]
    over = (turn.ended and not turn.may_go_on) or (turn.deadline is None and not turn.started)
    began = fact.start if fact.moves_to_turn and fact.start else fact.time
    return key if not over or began < turn.fact.time + aftermath else None


def of_start(work: Work, event: SpanRecord | EventRecord, start: Fact) -> Key | None:
    under_way = current(work, start)
    if start.by_order and under_way:
        return under_way
    if known := start.turn or _started_by_another_account(work, start) or _ended_first(work, event):
        return known
    if under_way is None or start.aside:
        return None
    turn = work.thread.turns[under_way]
    calls_came_first = not turn.started and start.time <= turn.fact.start
    return under_way if calls_came_first else None


def of_end(work: Work, end: Fact) -> Key | None:
    key = end.turn or (_latest if end.outcome_implied else current)(work, end)
    if end.by_order and key not in work.thread.turns:
        return current(work, end, _AFTERMATH) or key
    return key


def of_trace(work: Work, span: SpanRecord, fact: Fact) -> Key | None:
    turns = _recent(work)
    trace_id = span.message.trace_id
    return next((key for key, turn in turns if turn.trace_id == trace_id and turn.fact.start <= fact.time), None)


def ended_by(work: Work, new: Turn, start: Fact) -> Iterator[Turn]:
    """The turns that are over once another starts. The start of one has seen to those before it."""
    for _, turn in _recent(work):
        if turn is not new and turn.is_main and turn.fact.start <= start.time:
            yield turn
            if turn.started:
                return


def _recent(work: Work) -> Iterator[tuple[Key, Turn]]:
    """The newest first. A bound keeps a request with very many turns from costing its square."""
    return islice(reversed(work.thread.turns.items()), _RECENT)


def _latest(work: Work, fact: Fact) -> Key | None:
    """The last to start before a fact, be it over or not. One that only its calls have told of may start earlier."""
    for key, turn in _recent(work):
        if turn.is_main and (turn.fact.start <= fact.time or not (turn.started or turn.ended_by_span)):
            return key
    return None


def _ended_first(work: Work, start: SpanRecord | EventRecord) -> Key | None:
    if not (trace_id := start.message.trace_id):
        return None
    early = [
        key for key, turn in _recent(work) if turn.trace_id == trace_id and turn.ended_by_span and not turn.started
    ]
    return early[-1] if early else None


def _started_by_another_account(work: Work, start: Fact) -> Key | None:
    if not (account := int(start.brings)):  # Flags are slow to combine.
        return None
    near = ((abs(turn.fact.start - start.time), key, turn) for key, turn in _recent(work))
    others = [
        (distance, key)
        for distance, key, turn in near
        if distance <= _SAME_START and turn.started_by and not int(turn.started_by) & account
    ]
    return min(others)[1] if others else None
