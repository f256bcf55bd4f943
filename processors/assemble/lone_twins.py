"""Twins in two traces: an instrumentation that sees no span around a model call starts a trace for it.

A process's calls are compared across its traces only once it has sent such a lone span.
"""

import msgspec

from ...collector.agents.facts import Kind, Role
from ...collector.agents.hashing import Hasher, Key
from ...collector.model.records import Resource, SpanRecord
from ...collector.model.times import HOUR
from ...collector.plugins.state import State
from . import building, twins
from .thread import Sighting

_PREFIX = "process/"
_COMPARED = 1024
_STORED = 64


class _Process(msgspec.Struct):
    """The latest calls of each instrumentation, with their traces."""

    calls: dict[Key, list[tuple[bytes, Sighting]]] = {}


def demote(spans: list[SpanRecord], state: State, hasher: Hasher, now: int) -> None:
    """Runs before the spans are sorted into threads. A twin leaves without facts."""
    by_resource: dict[Resource, list[SpanRecord]] = {}
    for span in filter(_is_model_call, spans):
        by_resource.setdefault(span.resource, []).append(span)
    by_process: dict[str, list[SpanRecord]] = {}
    for resource, calls in by_resource.items():
        by_process.setdefault(_PREFIX + hasher.digest(resource.message.SerializeToString()).hex(), []).extend(calls)
    for key, calls in by_process.items():
        process = state.get(key, _Process)
        if process is None and all(span.message.parent_span_id for span in calls):
            continue
        process = process or _Process()
        _compare(process, calls, hasher)
        state.put(key, process, due=now + HOUR)


def _is_model_call(span: SpanRecord) -> bool:
    if len(span.facts) != 1:
        return False
    fact = span.facts[0]
    return fact.kind is Kind.MODEL and fact.role is Role.IS and fact.thread is None


def _compare(process: _Process, calls: list[SpanRecord], hasher: Hasher) -> None:
    at_hand = {span.message.span_id: span for span in calls}
    # The one that has its place in an agent's trace stays, else the one with the content.
    for span in sorted(calls, key=lambda span: (not span.message.parent_span_id, -twins.content(span))):
        sighting = twins.sighting_of(span, span.facts[0], hasher)
        others = (
            each for scope, seen in process.calls.items() if scope != sighting.scope for each in seen[-_COMPARED:]
        )
        trace = span.message.trace_id
        first = next((each for other, each in others if other != trace and _are_twins(each, sighting)), None)
        if first is None or (sighting.tokens and not first.tokens and first.span_id not in at_hand):
            process.calls.setdefault(sighting.scope, []).append((trace, sighting))
            continue
        if staying := at_hand.get(first.span_id):
            building.complete(staying, span)
        twins.mark(span, first.span_id)
        span.facts.clear()
    process.calls = {scope: seen[-_STORED:] for scope, seen in list(process.calls.items())[-_STORED:]}


def _are_twins(one: Sighting, other: Sighting) -> bool:
    if (one.parent and other.parent) or not twins.overlap(one, other):
        return False
    if one.keys and other.keys:
        return not set(one.keys).isdisjoint(other.keys)
    return twins.are_alike(one, other)
