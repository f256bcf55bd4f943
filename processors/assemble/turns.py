"""A group's turns: which one a record belongs to, where its span goes in that turn's trace, and the turn's root.

A runtime that sends its own span of a turn needs little here: the span is held until the turn's calls are complete.
For one that sends only events, each turn is a `Turn` (see `turn.py`) with a trace of its own and a drafted root.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice
from typing import TypeAlias, TypeVar

from msgspec.structs import replace

from ...collector.agents import names
from ...collector.agents.facts import Kind, Part, Role
from ...collector.agents.hashing import Key
from ...collector.model.attributes import stringify
from ...collector.model.records import SpanOrEvent, SpanRecord
from ...collector.model.times import DAY, SECOND
from . import spans
from .ancestry import Tree
from .calls import Calls
from .group import LONGEST_TEXT, MOST_HELD, Group, HeldSpan, Stored
from .messages import Activity, Call, Finished, Owner, Place, SpanMeaning, TurnEnd, TurnEvent, TurnSpan, TurnStart
from .turn import Event, KnownBy, Phase, Turn

M = TypeVar("M", bound=SpanMeaning)
FindSpanOfTurn: TypeAlias = Callable[[Key, int, int], TurnSpan | None]
"""The span that an instance sent of the turn between two times."""

_TURNS_KEPT = 64
_DELEGATIONS_KEPT = 64
_MESSAGES_KEPT = 4
# A bound on searches keeps a request with very many turns from costing its square.
_TURNS_SEARCHED = 256
# OpenClaw's transcript and trajectory put a turn's start at different steps of getting ready (`openclaw/*-tools`).
_SAME_START = 30 * SECOND
# Cloudflare may report a cancellation just after the turn's end (`cloudflare-agents/chat-cancel.events`).
_AFTERMATH = 2 * SECOND


class TurnState(Stored):
    turns: dict[Key, Turn] = {}
    """In the order of their starts."""
    delegations: list[Key] = []
    """The tool calls under way that start subagents."""
    roots: list[HeldSpan] = []
    """The runtime's own spans of turns."""
    has_own_spans: bool = False
    """The runtime has sent a span in this group."""
    messages: dict[bytes, dict[str, str]] = {}
    """The prompts and answers that wait for the runtime's own span of their turn, by that span's id."""


class Turns:
    def __init__(self, state: TurnState, group: Group, find_span: FindSpanOfTurn) -> None:
        self._state = state
        self._turns = state.turns
        self._group = group
        self._find_span = find_span

    # What records say of turns

    def start(self, start: TurnStart, event: SpanOrEvent) -> Key:
        key = self._key_of_start(start, event) or self._group.new_id(start)
        turn = self._turn(key, start)
        if turn.known_by is not KnownBy.START and not start.owner.subagent and not start.aside:
            self._state.delegations.clear()
            for earlier in self._ended_by(turn, start):
                earlier.advance(Event.NEXT_TURN, self._group, start.role)
        if turn.known_by is KnownBy.SPAN:
            self._turns[key] = self._turns.pop(key)
        turn.known_by = KnownBy.START
        turn.start_feeds |= start.feed
        turn.aside |= start.aside
        turn.task = turn.task or event.attributes.text(names.TASK_NAME)
        self._share_trace(turn, start, event)
        self._add_to_draft(turn, start, event)
        self._keep_in_order(turn, start)
        return key

    def end(self, end: TurnEnd, event: SpanOrEvent) -> TurnEnd | None:
        """The end as `health` should hear of it now. None if it waits for the root, or is no news."""
        turn = self._turn_of_end(end, event)
        transition = turn.advance(Event.IMPLIED_END if end.outcome_implied else Event.END, self._group, end.role)
        if transition is None:
            return None
        # Of all the records that say how a turn ended, the worst is believed.
        turn.failed |= end.failed
        turn.inferred = end.inferred
        self._add_to_draft(turn, end, event)
        if not transition.reports_end:
            return None
        if span := self._own_span(turn):
            return replace(end, failed=turn.failed or span.failed, inferred=end.inferred or span.inferred)
        return replace(end, failed=turn.failed)

    def assign(self, meaning: M, record: SpanOrEvent) -> M:
        """Settle which turn something belongs in. That is done as it arrives, as the next record may start another."""
        place = meaning.place
        if meaning.role is Role.IS and not (place.turn or place.moves_to_turn):
            return meaning
        key = place.turn or self._current(meaning)
        if meaning.role is not Role.IS and record.message.trace_id and not place.moves_to_turn:
            # An event that was sent within a span stays under that span, unless its turn was started there too.
            turn = self._turns.get(key) if key else None
            key = key if turn and turn.parent_span_id == record.message.span_id else None
        else:
            key = key or self._group.new_id(meaning)
            self._note_work(self._turn(key, meaning), meaning)
        return meaning if key == place.turn else replace(meaning, place=replace(place, turn=key))

    def place(self, span: SpanRecord, meaning: SpanMeaning, *, built: bool) -> None:
        """Put a span into the trace of the turn that it was assigned."""
        message, place = span.message, meaning.place
        if self._state.delegations and isinstance(meaning, Call) and meaning.kind is Kind.TOOL:
            self._state.delegations = [key for key in self._state.delegations if key not in meaning.keys]
        key = place.turn or (self._turn_without_spans(span) if built else None)
        if key is None:
            if not built:
                self.keep_together(span, meaning)
            return
        turn = self._turn(key, meaning)
        message.trace_id = turn.trace_id
        # Gemini CLI makes a trace of each step. Such a trace moves into the turn's and keeps its shape.
        if built or not place.moves_to_turn or not message.parent_span_id:
            message.parent_span_id = self._group.derive_id(Kind.TOOL, place.parent) if place.parent else turn.span_id
        turn.aside &= meaning.aside
        turn.has_moved_spans |= place.moves_to_turn
        self._require_root(turn, span, meaning)
        if place.outer_turn and (outer := self._turns.get(turn.outer_turn or b"")) and not outer.needs_root:
            self._require_root(outer, span, meaning)

    def keep_together(self, span: SpanRecord, meaning: SpanMeaning) -> None:
        """Keep a runtime's own span in one trace with what is built of the same turn.

        Claude Code's events may lack the ids of its spans (`faults/runtimes/only-session-id-shared`).
        """
        self._state.has_own_spans = True
        turn = self._turn_around(span) if self._turns and not meaning.place.moves_to_turn else None
        if turn is not None and turn.needs_root:
            turn.own_trace_id = span.message.trace_id
            if turn.has_children:
                span.message.trace_id = turn.trace_id
            else:
                turn.trace_id = span.message.trace_id

    def expect_subagents(self, tool_calls: tuple[Key, ...]) -> None:
        self._state.delegations = [*self._state.delegations, *tool_calls][-_DELEGATIONS_KEPT:]

    def starts_subagent(self, tool_calls: tuple[Key, ...]) -> bool:
        return any(key in self._state.delegations for key in tool_calls)

    def hold_root(self, root: Finished) -> None:
        self._state.has_own_spans = True
        self._state.roots.append(self._group.held.put_finished(root))

    def release(self, calls: Calls, tree: Tree) -> tuple[list[Finished], set[bytes]]:
        """The roots of the turns that are over, and the span ids of the old turns that have given way to later ones."""
        roots = self._release_own_roots(calls, tree) if self._state.roots else []
        busy_turns = calls.open_turns()
        forgotten: set[bytes] = set()
        for position, (key, turn) in enumerate(list(self._turns.items()), -len(self._turns)):
            if turn.deadline is None:
                if position < -_TURNS_KEPT:
                    forgotten.add(self._turns.pop(key).span_id)
            elif self._group.is_over(turn.deadline) or position < -MOST_HELD:
                if key in busy_turns:
                    turn.deadline = self._group.now + SECOND
                elif root := self._build_root(turn):
                    roots.append(root)
        return roots, forgotten

    # Finding a turn

    def _recent(self) -> Iterator[tuple[Key, Turn]]:
        """The newest first."""
        return islice(reversed(self._turns.items()), _TURNS_SEARCHED)

    def _latest(self, time: int) -> Key | None:
        """The last main turn to start before a time. One that is known by its calls alone may have started earlier."""
        for key, turn in self._recent():
            if turn.is_main and (turn.start <= time or turn.known_by is KnownBy.CALLS):
                return key
        return None

    def _current(self, activity: Activity, grace: int = 0) -> Key | None:
        """The turn that was under way when something happened."""
        if (key := self._latest(activity.end)) is None:
            return None
        turn = self._turns[key]
        time = activity.began if activity.place.moves_to_turn else activity.end
        return key if turn.takes_new_work or time < turn.end + grace else None

    def _key_of_start(self, start: TurnStart, event: SpanOrEvent) -> Key | None:
        """Of the turn that a start is about, if other records have come first."""
        current = self._current(start)
        if start.by_order and current:
            return current
        if known := start.place.turn or self._started_by_another_feed(start) or self._known_by_span(event):
            return known
        if current is None or start.aside:
            return None
        turn = self._turns[current]
        calls_came_first = turn.known_by is not KnownBy.START and start.end <= turn.start
        return current if calls_came_first else None

    def _started_by_another_feed(self, start: TurnStart) -> Key | None:
        if not start.feed:
            return None
        others = [
            (abs(turn.start - start.end), key)
            for key, turn in self._recent()
            if turn.start_feeds and not turn.start_feeds & start.feed
        ]
        distance, key = min(others, default=(0, None))
        return key if distance <= _SAME_START else None

    def _known_by_span(self, event: SpanOrEvent) -> Key | None:
        trace_id = event.message.trace_id
        keys = [key for key, turn in self._recent() if turn.known_by is KnownBy.SPAN and turn.trace_id == trace_id]
        return keys[-1] if keys else None

    def _turn_of_end(self, end: TurnEnd, event: SpanOrEvent) -> Turn:
        if isinstance(event, SpanRecord) and end.outcome_implied and end.place.turn is None:
            trace_id = event.message.trace_id
            same = (key for key, turn in self._recent() if turn.trace_id == trace_id and turn.start <= end.end)
            turn = self._turn(next(same, None) or self._group.derive_id(event.message.span_id), end)
            turn.trace_id = trace_id
            if turn.known_by is KnownBy.CALLS:
                turn.known_by = KnownBy.SPAN
            return turn
        key = end.place.turn or (self._latest(end.end) if end.outcome_implied else self._current(end))
        if end.by_order and key not in self._turns:
            key = self._current(end, _AFTERMATH) or key
        return self._turn(key or self._group.new_id(end), end)

    def _turn_around(self, span: SpanRecord) -> Turn | None:
        """The turn that a runtime's own span is part of, told by their times."""
        message = span.message
        turn = self._turns.get(self._latest(span.time) or b"")
        if turn is None or turn.own_trace_id:
            return turn if turn and turn.own_trace_id == message.trace_id else None
        return turn if message.start_time_unix_nano <= turn.end else None

    def _turn_without_spans(self, built: SpanRecord) -> Key | None:
        """The turn of a call that was built right under the span that was taken for the turn's root.

        With tracing off, Claude Code's events name its caller's span (`faults/runtimes/claude-traceparent`).
        """
        if self._state.has_own_spans or (key := self._latest(built.time)) is None:
            return None
        turn = self._turns[key]
        if built.message.parent_span_id not in (turn.span_id, turn.parent_span_id):
            return None
        if turn.span_id == built.message.parent_span_id:
            turn.parent_span_id, turn.span_id = turn.span_id, self._group.derive_id(Kind.TURN, key)
            turn.advance(Event.NO_SPANS, self._group)
        return key

    def _ended_by(self, new: Turn, start: TurnStart) -> Iterator[Turn]:
        """The turns that are over once another starts. An earlier start has seen to those before it."""
        for _, turn in self._recent():
            if turn is not new and turn.is_main and turn.start <= start.end:
                yield turn
                if turn.known_by is KnownBy.START:
                    return

    def _keep_in_order(self, turn: Turn, start: TurnStart) -> None:
        """A start may arrive after that of the next turn."""
        started = (each for _, each in self._recent() if each.is_main and each.known_by is KnownBy.START)
        if turn.is_main and any(each.start > start.end for each in islice(started, 2)):
            in_order = sorted(self._turns.items(), key=lambda pair: pair[1].start)
            self._turns.clear()
            self._turns.update(in_order)

    def _turn(self, key: Key, first: Activity) -> Turn:
        """The turn with this key. If it is new, `first` is the first that is heard of it."""
        if turn := self._turns.get(key):
            return turn
        group, outer_key = self._group, first.place.outer_turn
        ids = group.hasher.digest(group.id + key), group.derive_id(Kind.TURN, key)
        turn = Turn(*ids, first.began, first.end, group.now + group.turn_timeout, outer_turn=outer_key)
        turn.owner = Owner(first.owner.subagent, two_feeds=first.owner.two_feeds)
        if isinstance(first, TurnEvent):
            turn.aside, turn.awaits = first.aside, first.awaits
            turn.owner = replace(turn.owner, instance=first.owner.instance)
            if Part.OUTCOME in first.awaits:  # Cloudflare's fibers and workflows (`cloudflare-agents/background.*`).
                turn.deadline = group.now + DAY
        if outer_key and outer_key != key:
            outer = self._turn(outer_key, replace(first, owner=replace(first.owner, subagent=False), place=Place()))
            turn.trace_id, turn.parent_span_id = outer.trace_id, outer.span_id
            # Claude Code's events do not say which tool call started a subagent, so that is known only if one is
            # under way (`claude-code/subagents-background` has two).
            if len(self._state.delegations) == 1:
                turn.parent_span_id = group.derive_id(Kind.TOOL, self._state.delegations.pop())
        self._turns[key] = turn
        return turn

    def _note_work(self, turn: Turn, meaning: SpanMeaning) -> None:
        was_paused = turn.phase is Phase.PAUSED
        turn.advance(Event.CALL if meaning.aside or meaning.began < turn.end else Event.NEW_WORK, self._group)
        if was_paused and turn.phase is Phase.RUNNING:
            turn.failed, turn.inferred = False, True
            if draft := self._take_draft(turn):
                turn.draft = self._group.held.put(spans.without_ending(draft))

    def _share_trace(self, turn: Turn, start: TurnStart, event: SpanOrEvent) -> None:
        """A turn goes into the trace that its start names. A start that names none is given the turn's."""
        message = event.message
        if message.trace_id and not turn.needs_root and not start.place.moves_to_turn:
            turn.trace_id = message.trace_id
            if start.role is Role.BUILDS:
                turn.parent_span_id = message.span_id
            else:
                # With tracing on, Claude Code sends the prompt's event within its own span of the turn.
                turn.span_id = message.span_id
                turn.advance(Event.ROOT, self._group)
                if draft := self._take_draft(turn):
                    self._keep_messages(turn, draft)
        elif start.role is Role.BUILDS and not message.trace_id:
            message.trace_id = turn.trace_id

    # The root

    def _require_root(self, turn: Turn, child: SpanRecord, meaning: SpanMeaning) -> None:
        turn.stretch_to(meaning)
        turn.needs_root = turn.has_children = True
        if turn.deadline is not None and turn.draft is None and meaning.owner.subagent == turn.owner.subagent:
            turn.draft = self._group.held.put(spans.with_identity_of(child))
            turn.owner = replace(turn.owner, provisional_name=meaning.owner.provisional_name)

    def _add_to_draft(self, turn: Turn, said: TurnStart | TurnEnd, event: SpanOrEvent) -> None:
        turn.stretch_to(said)
        if turn.deadline is None:
            if said.role is Role.ADDS and not event.message.trace_id:
                self._keep_messages(turn, event)
            return
        turn.needs_root |= said.role is Role.BUILDS
        if any(fact.kind is Kind.MODEL for fact in event.facts):
            event = spans.answer_of(event)
        is_start, is_provisional = isinstance(said, TurnStart), said.owner.provisional_name
        earlier = self._take_draft(turn)
        # The root takes its resource and small attributes from the best event: one that knows the agent's real name,
        # and of those the start.
        if earlier is None or (not is_provisional and (is_start or turn.owner.provisional_name)):
            draft = spans.from_event(event)
            turn.owner = replace(turn.owner, provisional_name=is_provisional)
        else:
            draft = earlier
        # The start keeps its prompt: until the turn ends, nothing else says what the agent was asked.
        spans.fill(draft, event, move_content=said.role is Role.BUILDS and not is_start)
        if earlier is not None and earlier is not draft:
            spans.fill(draft, earlier, move_content=False)
        turn.draft = self._group.held.put(draft)

    def _keep_messages(self, turn: Turn, record: SpanOrEvent) -> None:
        """Claude Code's hooks have the prompt and the answer when its span lacks them (`claude-code/waiting.hooks`)."""
        kept = self._state.messages
        for key in (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES):
            if 0 < len(text := stringify(record.attributes.get(key))) <= LONGEST_TEXT:
                kept.setdefault(turn.span_id, {})[key] = text
        if len(kept) > _MESSAGES_KEPT:
            del kept[next(iter(kept))]

    def _take_draft(self, turn: Turn) -> SpanRecord | None:
        slot, turn.draft = turn.draft, None
        return None if slot is None else self._group.held.take_span(slot)

    def _build_root(self, turn: Turn) -> Finished | None:
        phase = turn.phase
        turn.advance(Event.ROOT, self._group)
        root = self._take_draft(turn)
        if root is None or not turn.needs_root or self._own_span(turn):
            return None
        message = root.message
        message.trace_id, message.span_id, message.parent_span_id = turn.trace_id, turn.span_id, turn.parent_span_id
        message.start_time_unix_nano, message.end_time_unix_nano = turn.start, turn.end
        meaning = TurnSpan(
            turn.end,
            turn.start,
            turn.owner,
            role=Role.BUILDS,
            # Gemini CLI makes spans between its turns too. They are no turn, unless `totals` finds work among them.
            aside=turn.aside or (turn.has_moved_spans and turn.known_by is not KnownBy.START),
            failed=turn.failed,
            inferred=turn.inferred,
            outcome_implied=phase is not Phase.ENDED,
            end_reported=phase is not Phase.PAUSED,
        )
        return Finished(root, meaning, self._group.now, held=True)

    def _own_span(self, turn: Turn) -> TurnSpan | None:
        """The runtime's span of a turn, where that is in another group than the turn's events."""
        instance = turn.owner.instance
        return self._find_span(instance, turn.start, turn.end) if instance and not turn.aside else None

    def _release_own_roots(self, calls: Calls, tree: Tree) -> list[Finished]:
        busy_traces = calls.open_traces()
        by_span = {turn.span_id: turn for turn in self._turns.values()}
        roots, self._state.roots = self._state.roots, []
        awaiting = self._awaiting_calls(roots, tree)
        without_calls = _Intervals(awaiting) if awaiting else None
        released: list[Finished] = []
        for root in roots:
            assert isinstance(root.meaning, TurnSpan)
            named = by_span.get(root.span_id)
            turn = named or self._turn_at_the_time_of(root.meaning)
            has_events = named is not None or (turn is not None and turn.needs_root)
            is_complete = (
                root.trace_id not in busy_traces
                and (has_events or not root.meaning.awaits_events)
                # That is the turn itself, or a subagent whose totals it needs.
                and not (without_calls and without_calls.any_within(root.meaning))
            )
            if not (is_complete or self._group.is_over(root.deadline)):
                self._state.roots.append(root)
                continue
            finished = self._group.held.take_finished(root)
            finished.span.attributes.fill(self._state.messages.pop(root.span_id, {}))
            if turn is not None:
                finished = _with_events(finished, root.meaning, turn)
                finished = self._choose_root(finished, turn) if has_events and named is None else finished
            released.append(finished)
        return released

    def _awaiting_calls(self, roots: list[HeldSpan], tree: Tree) -> list[SpanMeaning]:
        """The turns that report usage, and below which no model call has come yet."""
        awaiting = [root for root in roots if isinstance(root.meaning, TurnSpan) and root.meaning.awaits_calls]
        done = tree.above_model_calls() if awaiting else ()
        return [
            root.meaning for root in awaiting if root.span_id not in done and not self._group.is_over(root.deadline)
        ]

    def _turn_at_the_time_of(self, root: TurnSpan) -> Turn | None:
        if root.owner.subagent or self._group.is_trace:
            return None
        turn = self._turns.get(self._latest(root.end) or b"")
        return turn if turn is not None and root.start <= turn.end else None

    def _choose_root(self, own: Finished, turn: Turn) -> Finished:
        """A turn has one root. The runtime's own span is that, unless calls have been built under another."""
        span, message = own.span, own.span.message
        if turn.has_children or turn.deadline is None:
            if message.span_id != turn.parent_span_id:
                message.trace_id, message.parent_span_id = turn.trace_id, turn.span_id
            if turn.phase is Phase.RUNNING:
                turn.advance(Event.IMPLIED_END, self._group)
                turn.inferred = False
                turn.stretch_to(own.meaning)
            spans.mark_as_duplicate(span, turn.span_id)
            return own.as_other_span()
        turn.trace_id, turn.span_id = message.trace_id, message.span_id
        turn.advance(Event.ROOT, self._group)
        if draft := self._take_draft(turn):
            spans.fill(span, draft, move_content=False)
        return own


class _Intervals:
    """Sorted, so that a request with very many turns does not cost its square."""

    def __init__(self, activities: Iterable[Activity]) -> None:
        times = sorted((each.start, each.end) for each in activities)
        self._starts = [start for start, _ in times]
        self._earliest_ends = [*accumulate((end for _, end in reversed(times)), min)][::-1]

    def any_within(self, outer: Activity) -> bool:
        first = bisect_left(self._starts, outer.start)
        return first < len(self._starts) and self._earliest_ends[first] <= outer.end


def _with_events(root: Finished, meaning: TurnSpan, turn: Turn) -> Finished:
    """Claude Code's span of a turn says neither that it was a command nor that it failed; its events and hooks do."""
    root.span.attributes.fill({names.TASK_NAME: turn.task})
    meaning = replace(
        meaning,
        aside=meaning.aside or turn.aside,
        failed=meaning.failed or (turn.has_ended and turn.failed),
        inferred=meaning.inferred or (turn.has_ended and turn.inferred),
    )
    return replace(root, meaning=meaning)
