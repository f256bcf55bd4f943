"""Stacked instrumentations each make a span of one call. One of them stays the call; the other loses its usage.

Of two that are both at hand the outer stays, unless only the inner has the content. Else the one that went on first.
"""

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind, Part, Role
from ...collector.agents.hashing import Hasher
from ...collector.model.records import SpanRecord
from ...collector.model.times import MILLISECOND
from . import building
from .thread import Sighting
from .work import Finished, Work

_KEPT = 64
# Two instrumentations read the clock at slightly different moments.
_SLACK = 50 * MILLISECOND


def demote(work: Work, released: list[Finished]) -> None:
    calls = [
        (sighting_of(each.span, each.fact, work.hasher), each)
        for each in released
        if each.fact.kind in (Kind.MODEL, Kind.TOOL)
    ]
    calls.sort(key=lambda pair: (pair[0].start, -pair[0].end))
    at_hand = {sighting.span_id: finished for sighting, finished in calls}
    recent = work.thread.sightings
    for sighting, finished in calls:
        same = _are_twins if finished.fact.role is Role.IS else _are_halves
        first = next((seen for seen in reversed(recent) if same(seen, sighting)), None)
        brings_usage = first is not None and sighting.tokens and not first.tokens
        if first is None or (brings_usage and first.span_id not in at_hand):  # Or the only usage would be lost.
            recent.append(sighting)
            del recent[:-_KEPT]
        elif (outer := at_hand.get(first.span_id)) is None:
            _demote(finished, first.span_id)
        elif content(finished.span) > content(outer.span):
            _merge(finished, outer)
            recent[recent.index(first)] = sighting
        else:
            _merge(outer, finished)
            if brings_usage:  # A further call within it has usage of its own.
                recent.remove(first)


def sighting_of(span: SpanRecord, fact: Fact, hasher: Hasher) -> Sighting:
    return Sighting(
        fact.kind,
        span.message.span_id,
        span.message.parent_span_id,
        span.message.start_time_unix_nano,
        span.message.end_time_unix_nano,
        hasher.key(span.scope.name),
        () if fact.by_order else tuple(key for key in fact.keys if key != span.message.span_id),
        span.attributes.integer(names.OUTPUT_TOKENS) or 0,
        fact.failed,
        _half(fact),
    )


def content(span: SpanRecord) -> int:
    return sum(key in span.attributes for key in (names.INPUT_MESSAGES, names.TOOL_ARGUMENTS))


def mark(twin: SpanRecord, staying: bytes) -> None:
    attributes = twin.attributes
    attributes.remove([key for key in attributes if key.startswith(names.USAGE_PREFIXES)])
    attributes.remove((names.OPERATION, names.TOOL_FINGERPRINT))
    attributes[names.DUPLICATE_OF] = staying.hex()


def overlap(one: Sighting, other: Sighting) -> bool:
    return one.start <= other.end + _SLACK and other.start <= one.end + _SLACK


def are_alike(one: Sighting, other: Sighting) -> bool:
    """For calls without ids: two instrumentations saw the same outcome, one within the time of the other."""
    nest = (one.start <= other.start and other.end <= one.end) or (other.start <= one.start and one.end <= other.end)
    return nest and one.scope != other.scope and (one.tokens, one.failed) == (other.tokens, other.failed)


def _half(fact: Fact) -> Role | None:
    if fact.kind is not Kind.MODEL or not fact.brings:
        return None
    is_half = fact.role is Role.BUILDS or (Part.REPORT in fact.awaits and Part.REPORT not in fact.brings)
    return fact.role if is_half else None


def _are_halves(one: Sighting, other: Sighting) -> bool:
    """The record that links a span to its report was lost, but they took the same time."""
    if one.half is None or other.half is None or one.half is other.half:
        return False
    return abs(one.start - other.start) <= _SLACK and abs(one.end - other.end) <= _SLACK


def _merge(staying: Finished, twin: Finished) -> None:
    building.complete(staying.span, twin.span)
    _demote(twin, staying.span.message.span_id)


def _demote(finished: Finished, staying: bytes) -> None:
    mark(finished.span, staying)
    finished.fact.kind = Kind.CONTACT


def _are_twins(one: Sighting, other: Sighting) -> bool:
    if one.kind is not other.kind or not overlap(one, other):
        return False
    if _are_halves(one, other):
        return True
    related = one.parent == other.span_id or other.parent == one.span_id
    if one.keys and other.keys:
        # Some APIs give every call the same id, so the calls of one instrumentation must be parent and child.
        return not set(one.keys).isdisjoint(other.keys) and (related or one.scope != other.scope)
    return one.kind is Kind.MODEL and (related or (one.parent == other.parent and are_alike(one, other)))
