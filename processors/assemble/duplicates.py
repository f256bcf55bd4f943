"""Stacked instrumentations each make a span of the same call (`openinference/openai-agents-doubled`).

One of the spans stays the call. The other is marked as its duplicate, and loses its usage and its operation. If both
are at hand, the outer one stays, unless only the inner one has the content. Otherwise the one that was emitted first.
"""

from functools import lru_cache, partial

from msgspec.structs import replace

from ...collector.agents import names
from ...collector.agents.conventions import mark_failed
from ...collector.agents.facts import Kind, Role
from ...collector.agents.hashing import Hasher, Key
from ...collector.model.records import Resource, SpanRecord
from ...collector.model.times import HOUR, MILLISECOND
from ...collector.plugins.state import State
from . import spans
from .ancestry import Tree
from .group import Stored
from .messages import Call, Finished, Fragment, Frozen, read

PROCESSES = "process/"
_KEPT = 64
_LONGEST_CACHED = 256
_COMPARED = 1024
# Two instrumentations read the clock at slightly different moments.
_SLACK = 50 * MILLISECOND


class Summary(Frozen, frozen=True):
    """Enough of a call's span to know its duplicate."""

    kind: Kind
    span_id: bytes
    parent: bytes
    start: int
    end: int
    scope: Key
    keys: tuple[Key, ...] = ()
    tokens: int = 0
    failed: bool = False
    half: Role | None = None
    """If the call has only its span or only its event: that one's role."""
    tool: str = ""


class Process(Stored):
    """The latest model calls of each instrumentation in one process, with their traces."""

    calls: dict[Key, list[tuple[bytes, Summary]]] = {}


def mark_in_group(recent: list[Summary], released: list[Finished], tree: Tree, hasher: Hasher) -> list[Finished]:
    """Returns the same spans, of which the duplicates are no longer calls. `recent` is the group's memory."""
    calls = [
        (_summarize(each.span, call, hasher), each.span, call.role)
        for each in released
        if isinstance(call := each.meaning, Call) and call.kind is not Kind.APPROVAL
    ]
    calls.sort(key=lambda call: (call[0].start, -call[0].end))
    at_hand = {summary.span_id: span for summary, span, _ in calls}
    duplicates: set[SpanRecord] = set()
    failed: set[SpanRecord | None] = set()
    for summary, span, role in calls:
        first = _first_span(summary, role, recent, tree)
        outer = at_hand.get(first.span_id) if first else None
        if first is None or (outer is None and _has_the_only_usage(summary, first)):
            recent.append(summary)
            del recent[:-_KEPT]
        elif outer is not None and _content(span) > _content(outer):
            duplicates.add(_mark(outer, summary.span_id, span))
            failed.add(span if first.failed and first.kind is Kind.TOOL else None)
            recent[recent.index(first)] = summary
        else:
            duplicates.add(_mark(span, first.span_id, outer))
            failed.add(outer if summary.failed and summary.kind is Kind.TOOL else None)
            if _has_the_only_usage(summary, first):  # A further call within the outer span has usage of its own.
                recent.remove(first)
    return [_revised(each, duplicates, failed) for each in released] if duplicates else released


def mark_across_traces(records: list[SpanRecord], hasher: Hasher, state: State | None = None, now: int = 0) -> None:
    """An instrumentation that sees no span around a model call starts a trace for it (`openllmetry/*-decorators`).

    The calls of a process are compared across its traces only once it has sent such a lone span. Without `state`, they
    are compared with each other alone. A duplicate loses its facts.
    """
    by_resource: dict[Resource, list[SpanRecord]] = {}
    for span in filter(_is_model_span, records):
        by_resource.setdefault(span.resource, []).append(span)
    by_process: dict[str, list[SpanRecord]] = {}
    for resource, calls in by_resource.items():
        key = PROCESSES + hasher.digest(resource.message.SerializePartialToString()).hex()
        by_process.setdefault(key, []).extend(calls)
    for key, calls in by_process.items():
        process = state.get(key, Process) if state else None
        if process is not None or not all(span.message.parent_span_id for span in calls):
            process = process or Process()
            _compare_in_process(process, calls, hasher)
            if state:
                state.put(key, process, due=now + HOUR)


def _first_span(call: Summary, role: Role, recent: list[Summary], tree: Tree) -> Summary | None:
    """The span that is known of the same call. One that was built can only be the other half of a call."""
    if role is Role.IS or call.half is not None:
        earliest, latest = call.start - _SLACK, call.end + _SLACK
        for seen in reversed(recent):
            overlaps = earliest <= seen.end and seen.start <= latest and seen.kind is call.kind
            if overlaps and (_are_halves(seen, call) or (role is Role.IS and _are_one_call(tree, seen, call))):
                return seen
    return None


def _compare_in_process(process: Process, calls: list[SpanRecord], hasher: Hasher) -> None:
    at_hand = {span.message.span_id: span for span in calls}
    # The one that has its place in an agent's trace stays, else the one with the content.
    for span in sorted(calls, key=lambda span: (not span.message.parent_span_id, -_content(span))):
        fragment, trace = read(span.facts[0]), span.message.trace_id
        assert isinstance(fragment, Fragment)
        summary = _summarize(span, fragment.call, hasher)
        others = (each for scope, seen in process.calls.items() if scope != summary.scope for each in seen[-_COMPARED:])
        first = next((each for other, each in others if other != trace and _are_one_lone_call(each, summary)), None)
        if first is None or (first.span_id not in at_hand and _has_the_only_usage(summary, first)):
            process.calls.setdefault(summary.scope, []).append((trace, summary))
        else:
            _mark(span, first.span_id, at_hand.get(first.span_id)).facts.clear()
    process.calls = {scope: seen[-_KEPT:] for scope, seen in list(process.calls.items())[-_KEPT:]}


def _is_model_span(span: SpanRecord) -> bool:
    if len(span.facts) != 1:
        return False
    fact = span.facts[0]
    return fact.kind is Kind.MODEL and fact.role is Role.IS and fact.thread is None


def _summarize(span: SpanRecord, call: Call, hasher: Hasher) -> Summary:
    message, span_id, scope = span.message, span.message.span_id, span.scope.name
    return Summary(
        call.kind,
        span_id,
        message.parent_span_id,
        message.start_time_unix_nano,
        message.end_time_unix_nano,
        _hash_of_scope(hasher, scope) if len(scope) <= _LONGEST_CACHED else hasher.key(scope),
        () if call.by_order else tuple([key for key in call.keys if key != span_id]),
        span.attributes.integer(names.OUTPUT_TOKENS) or 0,
        call.failed,
        call.role if call.is_half else None,
        span.attributes.text(names.TOOL_NAME) if call.kind is Kind.TOOL else "",
    )


@lru_cache(maxsize=64)
def _hash_of_scope(hasher: Hasher, name: str) -> Key:
    return hasher.key(name)


def _content(span: SpanRecord) -> int:
    return sum(key in span.attributes for key in (names.INPUT_MESSAGES, names.TOOL_ARGUMENTS))


def _has_the_only_usage(one: Summary, other: Summary) -> bool:
    return bool(one.tokens and not other.tokens)


def _mark(duplicate: SpanRecord, call_id: bytes, call: SpanRecord | None) -> SpanRecord:
    if call is not None:
        spans.complete(call, duplicate)
    spans.mark_as_duplicate(duplicate, call_id)
    return duplicate


def _revised(each: Finished, duplicates: set[SpanRecord], failed: set[SpanRecord | None]) -> Finished:
    """A tool call has failed if any of its spans says so. A model call's inner span may be a retried attempt."""
    if each.span in duplicates:
        return each.as_other_span()
    if each.span in failed:
        mark_failed(each.span)
        return replace(each, meaning=replace(each.meaning, failed=True))
    return each


def _are_one_call(tree: Tree, one: Summary, other: Summary) -> bool:
    """Of two spans of one kind that overlap in time."""
    if one.keys and other.keys and set(one.keys).isdisjoint(other.keys):
        return False
    is_tool = one.kind is Kind.TOOL
    is_part_of = partial(tree.is_part_of, across_tools=is_tool)
    related = is_part_of(one.span_id, other.span_id) or is_part_of(other.span_id, one.span_id)
    if one.keys and other.keys:
        # Some APIs give every call the same id, so the calls of one instrumentation must be parent and child.
        return related or one.scope != other.scope
    if is_tool:
        # A framework, an MCP client and its server each make a span, and only the first has an id (`mcp/basic`).
        return related and (_is_named_after(one.tool, other.tool) or _is_named_after(other.tool, one.tool))
    return related or (one.parent == other.parent and _are_alike(one, other))


def _is_named_after(name: str, tool: str) -> bool:
    """Frameworks put a server's name before its tool's."""
    prefix = name.removesuffix(tool)
    return bool(tool) and prefix != name and not prefix[-1:].isalnum()


def _are_one_lone_call(one: Summary, other: Summary) -> bool:
    if (one.parent and other.parent) or not _overlap(one, other):
        return False
    return not set(one.keys).isdisjoint(other.keys) if one.keys and other.keys else _are_alike(one, other)


def _are_halves(one: Summary, other: Summary) -> bool:
    """The record that links Gemini CLI's span to its event was lost, but the two took the same time."""
    if one.half is None or other.half is None or one.half is other.half:
        return False
    return abs(one.start - other.start) <= _SLACK and abs(one.end - other.end) <= _SLACK


def _are_alike(one: Summary, other: Summary) -> bool:
    """For calls without ids: two instrumentations saw the same outcome, one within the time of the other."""
    nest = (one.start <= other.start and other.end <= one.end) or (other.start <= one.start and one.end <= other.end)
    return nest and one.scope != other.scope and (one.tokens, one.failed) == (other.tokens, other.failed)


def _overlap(one: Summary, other: Summary) -> bool:
    return one.start <= other.end + _SLACK and other.start <= one.end + _SLACK
