"""Joins the fragments of a model call, a tool call or an approval into one span.

Claude Code reports a tool call in a hook, a log event and a span (`claude-code/edit-content`). Fragments of one kind
that share a key are one call. It is complete when it has every part that any fragment awaits, and is emitted then, or
as it stands when its deadline comes.
"""

from collections.abc import Iterator
from itertools import islice
from typing import TypeAlias

from msgspec.structs import replace

from ...collector.agents import names
from ...collector.agents.facts import Kind, Part, Role
from ...collector.agents.hashing import Hasher, Key
from ...collector.model.records import EventRecord, SpanOrEvent, SpanRecord
from ...collector.model.times import MINUTE
from . import spans
from .group import MOST_HELD, MOST_REMEMBERED, Group, Stored, remember
from .messages import Call, Finished, Fragment, Frozen

# Gemini CLI and Codex report a model call as it begins, and the rest when it ends (`gemini-cli/edit-content`).
_LONGEST_CALL = 15 * MINUTE
# A fragment without a key follows its call closely.
_NEARBY = 64
_REPORT, _USAGE, _MESSAGE = int(Part.REPORT), int(Part.USAGE), int(Part.MESSAGE)


class HeldFragment(Frozen, frozen=True):
    fragment: Fragment
    slot: int
    owns_record: bool
    """One record may report two calls, such as a refusal and the refused tool call. It is emitted with one of them."""


class OpenCall(Stored):
    kind: Kind
    deadline: int
    held: list[HeldFragment] = []
    trace_id: bytes = b""
    brought: int = 0
    awaited: int = 0
    role: Role = Role.ADDS
    """The best of its fragments' roles. While that is `ADDS`, there is nothing to make a span from."""
    is_overtaken: bool = False
    """It was announced, and its turn has ended without the rest of it."""

    @property
    def is_complete(self) -> bool:
        return not self.awaited & ~self.brought and self.role is not Role.ADDS

    def add(self, held: HeldFragment) -> None:
        fragment = held.fragment
        self.held.append(held)
        self.brought |= fragment.brings
        self.awaited |= fragment.awaits
        if self.role is Role.ADDS or fragment.call.role is Role.IS:
            self.role = fragment.call.role

    def base_first(self) -> list[HeldFragment]:
        """The base is what the span is made from: the runtime's own span, else the best record that can build one."""
        if len(self.held) == 1 or self.role is Role.ADDS:
            return self.held
        candidates = (each for each in self.held if each.fragment.call.role is self.role)
        base = min(candidates, key=lambda each: each.fragment.call.owner.provisional_name)
        return [base, *(each for each in self.held if each is not base)]


class CallState(Stored):
    open: list[OpenCall] = []
    emitted: bytearray = bytearray()
    """Hashes, end to end: one for each key of each emitted call, and one more for each feed that reported the call."""
    last_tool_end: int = 0
    next_span_keys: dict[Key, Key] = {}
    """For a tool call id that is used again: what the next call's span id is made from. Its approval points there."""


Joined: TypeAlias = tuple[Finished, Call, list[SpanOrEvent]]
"""A call's span, its meaning, and the records that it was made from."""


class Calls:
    def __init__(self, state: CallState, group: Group) -> None:
        self._state = state
        self._group = group
        # Two indexes of the open calls, so that a large request does not cost its square.
        self._by_key: dict[tuple[Kind, Key], dict[OpenCall, None]] = {}
        self._announced: set[OpenCall] = set()
        for call in state.open:
            for each in call.held:
                self._index(call, each.fragment)

    def call_for(self, fragment: Fragment, record: SpanOrEvent) -> OpenCall | None:
        """The call that a fragment belongs to, which may be a new one. None if that call was emitted without it."""
        call = fragment.call
        if call.by_order:
            matches = self._match_by_order(fragment)
        else:
            # Some providers reuse tool call ids. If the same feed reports an id twice, that is two calls. A record
            # without an id of its own may be a mere copy, and proves nothing.
            has_id = isinstance(record, SpanRecord) or record.facts[0].id is not None
            may_reuse_key = has_id and call.kind is not Kind.MODEL
            if call.role is not Role.IS and self._is_late(fragment, may_reuse_key):
                return None
            matches = self._match_by_key(fragment, may_reuse_key)
        if not matches:
            return OpenCall(call.kind, self._group.hold_deadline)
        for other in matches[1:]:
            self._merge(matches[0], other)
        return matches[0]

    def add(self, open_call: OpenCall, fragment: Fragment, record: SpanOrEvent, *, owns_record: bool) -> None:
        group, makes_span = self._group, fragment.call.role is not Role.ADDS
        if open_call.role is Role.ADDS:
            if fragment.announces:
                open_call.deadline = group.now + max(group.hold, _LONGEST_CALL)
            elif makes_span:
                open_call.deadline = group.hold_deadline
        if makes_span:
            open_call.trace_id = open_call.trace_id or record.message.trace_id
        self._attach(open_call, HeldFragment(fragment, group.held.put(record), owns_record))

    def cut_short(self, time: int) -> None:
        """A turn has started or ended, so no call that was announced before is still under way."""
        for call in [call for call in self._announced if call.held[0].fragment.call.end <= time]:
            call.deadline = min(call.deadline, self._group.hold_deadline)
            call.is_overtaken = True
            self._announced.remove(call)

    def release(self) -> Iterator[Joined]:
        """The calls that are complete or have waited long enough. No fragment may be added after this."""
        calls, self._state.open = self._state.open, []
        surplus = len(calls) - MOST_HELD
        for position, call in enumerate(calls):
            if not (position < surplus or self._group.is_over(call.deadline) or call.is_complete):
                self._state.open.append(call)
            elif joined := self._join(call):
                yield joined

    def open_traces(self) -> set[bytes]:
        return {call.trace_id for call in self._state.open}

    def open_turns(self) -> set[Key | None]:
        reports = [each.fragment.call for call in self._state.open for each in call.held]
        return {call.place.turn for call in reports if call.role is not Role.ADDS}

    def has_open_tool_call(self) -> bool:
        return Kind.TOOL in [call.kind for call in self._state.open]

    def was_emitted(self, kind: Kind, key: Key) -> bool:
        return self._group.hasher.key(kind, key) in self._state.emitted

    # Finding a fragment's call

    def _is_late(self, fragment: Fragment, may_reuse_key: bool) -> bool:
        call, emitted, hash_of = fragment.call, self._state.emitted, self._group.hasher.key
        calls_emitted = max([0, *[emitted.count(hash_of(call.kind, key)) for key in call.keys]])
        if not calls_emitted or not may_reuse_key:
            return calls_emitted > 0
        by_this_feed = hash_of(call.kind, call.keys[0], fragment.feed)
        if emitted.count(by_this_feed) >= calls_emitted:
            return False  # Its feed has reported each of those calls, so this is a further one.
        self._note_emitted(by_this_feed)
        return True

    def _match_by_key(self, fragment: Fragment, may_reuse_key: bool) -> list[OpenCall]:
        """A fragment with two keys may show that two open calls are one. No feed reports a tool call twice."""
        candidates = self._candidates(fragment.call)
        if not candidates or fragment.call.kind is Kind.MODEL:
            return candidates
        matches: list[OpenCall] = []
        feeds = {fragment.feed} if may_reuse_key else set[tuple[Role, int]]()
        for call in sorted(candidates, key=lambda call: call.is_overtaken):
            its_feeds = [each.fragment.feed for each in call.held]
            if feeds.isdisjoint(its_feeds):
                feeds.update(its_feeds)
                matches.append(call)
        return matches

    def _match_by_order(self, fragment: Fragment) -> list[OpenCall]:
        """Codex's model calls and Gemini CLI's tool calls have no ids (`codex/edit-default`, `gemini-cli/*`)."""
        new = fragment.call
        if new.keys:
            candidates = self._candidates(new)
        else:
            candidates = [call for call in self._state.open[-_NEARBY:] if fragment.brings and call.kind is new.kind]
        lacking = [
            call
            for call in candidates
            if not call.brought & fragment.brings and not (fragment.announces and call.is_complete)
        ]
        # A span is paired with an event that has the same arguments, else with the oldest. Other fragments add to the
        # latest call.
        counterparts = [call for call in lacking if new.keys and _roles(call) | {new.role} == {Role.IS, Role.BUILDS}]
        alike = [call for call in counterparts if call.held[0].fragment.call.arguments == new.arguments]
        return alike[:1] or counterparts[:1] or lacking[-1:]

    def _candidates(self, new: Call) -> list[OpenCall]:
        """The open calls that share a key with it, oldest first. Two spans are never one call."""
        found: set[OpenCall] = set()
        for key in new.keys:
            if calls := self._by_key.get((new.kind, key)):
                found.update(islice(reversed(calls), MOST_HELD))
        if not found:
            return []
        ordered = sorted(found, key=lambda call: call.held[0].slot)
        return [call for call in ordered if call.role is not Role.IS] if new.role is Role.IS else ordered

    def _index(self, call: OpenCall, fragment: Fragment) -> None:
        for key in fragment.call.keys:
            self._by_key.setdefault((call.kind, key), {})[call] = None
        if fragment.announces:
            self._announced.add(call)

    def _attach(self, call: OpenCall, held: HeldFragment) -> None:
        self._index(call, held.fragment)
        if not call.held:
            self._state.open.append(call)
        call.add(held)

    def _merge(self, call: OpenCall, other: OpenCall) -> None:
        self._state.open.remove(other)
        for held in other.held:
            for key in held.fragment.call.keys:
                self._by_key[other.kind, key].pop(other, None)
            self._attach(call, held)

    # Making a call's span

    def _join(self, open_call: OpenCall) -> Joined | None:
        group = self._group
        was_held = not group.held.is_new(open_call.held[-1].slot)
        parts = [(each, group.held.take(each.slot)) for each in open_call.base_first()]
        base, source = parts[0]
        makes_span = open_call.role is not Role.ADDS
        for each, record in parts:
            # Events are still emitted as events, and a span that only added to this call keeps its place in the trace.
            if each.owns_record and (each is not base or not makes_span or isinstance(record, EventRecord)):
                group.out.add(record)
        if not makes_span:
            return None
        span, call = _make_span(open_call, parts), base.fragment.call
        for each, _ in parts[1:]:
            call = _combine(call, each.fragment.call)
        if _is_half(open_call, base.fragment):
            call = replace(call, is_half=True)
        if span is not source:
            spans.locate(span, source, self._span_id(call), call)
            if call.place.parent:
                call = replace(call, place=replace(call.place, parent=self._parent_key(call, call.place.parent)))
        self._remember(open_call, call)
        call = with_fingerprint(call, span, group.hasher)
        spans.finish(span, call)
        finished = Finished(span, call, open_call.deadline, was_held, None if span is source else source)
        return finished, call, [record for _, record in parts]

    def _span_id(self, call: Call) -> Key:
        """It is made from the call's key, so that the call's children can name it before it exists."""
        group = self._group
        if not call.keys or call.by_order:
            return group.new_id(call)
        if call.kind is Kind.TOOL and (promised := self._state.next_span_keys.pop(call.keys[0], None)):
            return group.derive_id(Kind.TOOL, promised)
        is_taken = call.kind is not Kind.MODEL and self.was_emitted(call.kind, call.keys[0])
        return group.new_id(call) if is_taken else group.derive_id(call.kind, call.keys[0])

    def _parent_key(self, approval: Call, key: Key) -> Key:
        """An approval comes before its call ends. If that key's call has ended, it is for the next with the key."""
        state = self._state
        if approval.end <= state.last_tool_end or not self.was_emitted(Kind.TOOL, key):
            return key
        if key not in state.next_span_keys:
            remember(state.next_span_keys, key, self._group.new_id(approval))
        return state.next_span_keys[key]

    def _remember(self, open_call: OpenCall, call: Call) -> None:
        """So that a fragment that comes too late does not make a second span."""
        if call.kind is Kind.TOOL:
            self._state.last_tool_end = max(self._state.last_tool_end, call.end)
        hash_of = self._group.hasher.key
        keys: dict[Key, None] = {}
        for each in open_call.held:
            report = each.fragment.call
            if report.keys and not report.by_order:
                keys |= dict.fromkeys(report.keys)
                if call.kind is not Kind.MODEL and report.role is not Role.IS:
                    self._note_emitted(hash_of(call.kind, report.keys[0], each.fragment.feed))
        for key in keys:
            self._note_emitted(hash_of(call.kind, key))

    def _note_emitted(self, hashed: Key) -> None:
        self._state.emitted += hashed
        del self._state.emitted[: -MOST_REMEMBERED * len(hashed)]


def with_fingerprint(call: Call, record: SpanOrEvent, hasher: Hasher) -> Call:
    """Tool calls with the same fingerprint repeat each other. It is written onto the record too.

    A failed call is known by its arguments, or by what stands in for them. A successful one also needs its result.
    """
    if call.kind is not Kind.TOOL:
        return call
    known_by = (call.arguments or call.fallback_fingerprint,) if call.failed else (call.arguments, call.result)
    if call.fingerprint is None and all(known_by):
        call = replace(call, fingerprint=hasher.key(record.attributes.text(names.TOOL_NAME), *known_by))
    if call.fingerprint is not None:
        record.attributes.fill({names.TOOL_FINGERPRINT: call.fingerprint.hex()})
    return call


def _roles(call: OpenCall) -> set[Role]:
    return {each.fragment.call.role for each in call.held}


def _is_half(call: OpenCall, base: Fragment) -> bool:
    if call.kind is not Kind.MODEL or not call.brought:
        return False
    return base.call.role is Role.BUILDS or bool(base.awaits & _REPORT and not call.brought & _REPORT)


def _make_span(call: OpenCall, parts: list[tuple[HeldFragment, SpanOrEvent]]) -> SpanRecord:
    """The first part is the base."""
    base, source = parts[0]
    span = source if isinstance(source, SpanRecord) else spans.from_event(source)
    if call.brought & _MESSAGE:
        spans.gather_messages(span, [record for each, record in parts if each.fragment.brings & _MESSAGE])
    for each, record in parts:
        if record is not span and (record is not source or spans.has_content(record)):
            if each.fragment.brings & ~base.fragment.brings & _USAGE:
                # Gemini CLI's span leaves out the cache and the reasoning, which its event has.
                span.attributes.remove((*names.USAGE, names.COST_ESTIMATED))
            spans.fill(span, record, move_content=each.owns_record)
            if each.owns_record and isinstance(record, SpanRecord):
                spans.mark_as_part(record)
            if each.fragment.announces and isinstance(record, SpanRecord):
                # Logfire reports a streamed call's request in a span of its own (`logfire/other`).
                message = span.message
                message.start_time_unix_nano = min(message.start_time_unix_nano, record.message.start_time_unix_nano)
    return span


def _combine(call: Call, other: Call) -> Call:
    """What the first says stands. The other fills its gaps."""
    return replace(
        call,
        start=call.start or other.start,
        # Codex reports a model call when its reply begins, and the usage when it ends (`codex/edit-default`).
        end=max(call.end, other.end) if other.by_order and call.role is Role.BUILDS else call.end,
        aside=call.aside or other.aside,
        keys=tuple(dict.fromkeys((*call.keys, *other.keys))),
        failed=call.failed or other.failed,
        decision=call.decision or other.decision,
        arguments=call.arguments or other.arguments,
        result=call.result or other.result,
        fallback_fingerprint=call.fallback_fingerprint or other.fallback_fingerprint,
        fingerprint=call.fingerprint or other.fingerprint,
        requests=call.requests or other.requests,
        reported_early=call.reported_early or other.reported_early,
    )
