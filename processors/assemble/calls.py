"""Joins the pieces of a model call, tool call or approval into one span and one fact."""

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind, Part, Role
from ...collector.agents.hashing import Key
from ...collector.model.records import EventRecord, SpanRecord
from ...collector.model.times import MINUTE
from . import building, runs, turns, which_call
from .thread import HELD, Call, Piece, remember
from .work import Finished, Work

KINDS = frozenset((Kind.MODEL, Kind.TOOL, Kind.APPROVAL))
_LONGEST_CALL = 15 * MINUTE


def add(work: Work, record: SpanRecord | EventRecord, fact: Fact, *, carries: bool) -> bool:
    """Give a record to its call. False if that call has gone on already, and the record is not needed."""
    matches = which_call.find(work, record, fact)
    if matches is None:
        return False
    call = matches[0] if matches else Call(fact.kind, work.now + work.hold)
    for other in matches[1:]:
        work.calls.merge(call, other)
    if not matches or not call.has_maker:
        if fact.announces:
            call.deadline = work.now + max(work.hold, _LONGEST_CALL)
        elif fact.role is not Role.ADDS:
            call.deadline = work.now + work.hold
    if fact.role is not Role.ADDS:
        call.trace_id = call.trace_id or record.message.trace_id
        turns.enter(work, record, fact)
    if fact.tell_at_once and not any(piece.fact.tell_at_once for piece in call.pieces):
        _fingerprint(work, record, fact)
        work.out.observations.append(runs.observe(work, record, fact))
    work.calls.add(call, Piece(fact, work.shelf.put(record), carries))
    return True


def cut_short(work: Work, time: int) -> None:
    """A turn has started or ended, so no call from before is still under way."""
    for call in [call for call in work.calls.announced if call.pieces[0].fact.time <= time]:
        call.deadline = min(call.deadline, work.now + work.hold)
        work.calls.announced.remove(call)


def release(work: Work) -> list[Finished]:
    """The spans of the calls that are complete, or have waited long enough."""
    surplus = len(work.thread.calls) - HELD
    ready: list[Call] = []
    still_open: list[Call] = []
    for position, call in enumerate(work.thread.calls):
        (ready if position < surplus or work.is_over(call.deadline) or call.is_complete else still_open).append(call)
    work.thread.calls = still_open
    return [finished for call in ready if (finished := _join(work, call))]


def _join(work: Work, call: Call) -> Finished | None:
    maker = call.maker
    held = not any(work.shelf.is_new(piece.slot) for piece in call.pieces)
    pieces = sorted(call.pieces, key=lambda piece: piece is not maker)
    records = [work.shelf.take(piece.slot) for piece in pieces]
    for piece, record in zip(pieces, records, strict=True):
        if piece.carries and (piece is not maker or isinstance(record, EventRecord)):
            # A span that only added to another call still has its own place in the trace.
            work.out.add(record)
    if maker is None:
        return None
    first = records[0]
    span = first if isinstance(first, SpanRecord) else building.span_from(first)
    if messages := [each for piece, each in zip(pieces, records, strict=True) if Part.MESSAGE in piece.fact.brings]:
        building.gather_messages(span, messages)
    for piece, record in zip(pieces, records, strict=True):
        if record is not span:
            if Part.USAGE in piece.fact.brings & ~maker.fact.brings:
                span.attributes.remove((*names.USAGE, names.COST_ESTIMATED))
            building.fill(span, record, move=piece.carries and isinstance(record, EventRecord))
    fact = _merge([piece.fact for piece in pieces])
    if span is not first:
        span.message.span_id = _span_id(work, fact)
        fact.parent = fact.parent and _parent_key(work, fact, fact.parent)
    if fact.kind is Kind.TOOL:
        work.thread.last_tool_end = max(work.thread.last_tool_end, fact.time)
    which_call.note_finished(work, call)
    turns.place(work, span, fact, first)
    if fact.moves_to_turn:
        building.point_at(span, records)
    _fingerprint(work, span, fact)
    building.finish(span, fact)
    return Finished(span, fact, call.deadline, held)


def _span_id(work: Work, fact: Fact) -> Key:
    """From the call's key, by which its children find it, unless another call has had that key."""
    if not fact.keys or fact.by_order:
        return work.derive_from(fact)
    if fact.kind is Kind.TOOL and (stand_in := work.thread.next_calls.pop(fact.keys[0], None)):
        return work.derive(Kind.TOOL, stand_in)
    is_taken = fact.kind is not Kind.MODEL and which_call.is_finished(work, fact.kind, fact.keys[0])
    return work.derive_from(fact) if is_taken else work.derive(fact.kind, fact.keys[0])


def _parent_key(work: Work, approval: Fact, key: Key) -> Key:
    """An approval comes before its call ends, so one that follows a call with its key is for the next such call."""
    thread = work.thread
    if approval.time <= thread.last_tool_end or not which_call.is_finished(work, Kind.TOOL, key):
        return key
    if key not in thread.next_calls:
        remember(thread.next_calls, key, work.derive_from(approval))
    return thread.next_calls[key]


def _merge(facts: list[Fact]) -> Fact:
    """The first is the maker's."""
    if len(facts) == 1:
        return facts[0]
    merged = msgspec.structs.replace(facts[0], keys=tuple(dict.fromkeys(key for fact in facts for key in fact.keys)))
    for fact in facts[1:]:
        merged.failed |= fact.failed
        merged.brings |= fact.brings
        merged.aside |= fact.aside
        merged.tell_at_once |= fact.tell_at_once
        merged.subagent |= fact.subagent
        merged.start = merged.start or fact.start
        merged.time = max(merged.time, fact.time) if fact.by_order and merged.role is Role.BUILDS else merged.time
        merged.arguments = merged.arguments or fact.arguments
        merged.result = merged.result or fact.result
        merged.likeness = merged.likeness or fact.likeness
        merged.fingerprint = merged.fingerprint or fact.fingerprint
        merged.requests = merged.requests or fact.requests
        merged.decision = merged.decision or fact.decision
    return merged


def _fingerprint(work: Work, record: SpanRecord | EventRecord, fact: Fact) -> None:
    """A failed call is told by its arguments, or by what is known without them. A successful one needs its result."""
    if fact.kind is not Kind.TOOL:
        return
    told_by = (fact.arguments or fact.likeness,) if fact.failed else (fact.arguments, fact.result)
    if fact.fingerprint is None and all(told_by):
        fact.fingerprint = work.hasher.key(record.attributes.text(names.TOOL_NAME), *told_by)
    if fact.fingerprint is not None:
        record.attributes.fill({names.TOOL_FINGERPRINT: fact.fingerprint.hex()})
