"""Takes one group's new and held records through the steps. Read `Steps.run` first."""

from functools import partial
from operator import attrgetter

import msgspec
from msgspec.structs import replace

from ...collector.agents.facts import Dependency, Fact, Kind, Role, Unanswered
from ...collector.model.records import SpanOrEvent, SpanRecord
from ...collector.plugins.state import State
from . import duplicates, feeds, forwarding, instances, spans
from .ancestry import Tree, TreeState
from .calls import Calls, CallState, with_fingerprint
from .duplicates import Summary
from .group import Group, Slots, Stored
from .instances import InstanceReport
from .messages import (
    Call,
    Delegation,
    Finished,
    Fragment,
    Message,
    OtherSpan,
    Signal,
    SpanMeaning,
    SubagentName,
    TurnEnd,
    TurnEvent,
    TurnSpan,
    TurnStart,
    owner_of,
    read,
)
from .retries import Retries, SeenIds
from .runs import Report, Runs, RunState
from .totals import Totals, TotalState
from .turns import Turns, TurnState

GROUPS = "group/"
_TIME = attrgetter("time")


class GroupState(Stored):
    """All that is stored of one group. Each step is handed its own part, and no other."""

    expires: int = 0
    slots: Slots = msgspec.field(default_factory=Slots)
    seen: SeenIds = msgspec.field(default_factory=SeenIds)
    calls: CallState = msgspec.field(default_factory=CallState)
    turns: TurnState = msgspec.field(default_factory=TurnState)
    tree: TreeState = msgspec.field(default_factory=TreeState)
    recent_calls: list[Summary] = []
    totals: TotalState = msgspec.field(default_factory=TotalState)
    runs: RunState = msgspec.field(default_factory=RunState)

    def next_deadline(self) -> int | None:
        orphans = [orphan.span for orphan in self.tree.orphans]
        waiting = (*self.calls.open, *self.turns.turns.values(), *self.turns.roots, *orphans)
        return min([each.deadline for each in waiting if each.deadline is not None], default=None)


class Steps:
    def __init__(self, stored: GroupState, group: Group, state: State) -> None:
        self._group = group
        self._state = state
        self._retries = Retries(stored.seen, group, state)
        self._calls = Calls(stored.calls, group)
        self._turns = Turns(stored.turns, group, partial(instances.span_of_turn, state))
        self._tree = Tree(stored.tree, group)
        self._recent_calls = stored.recent_calls
        self._totals = Totals(stored.totals, self._tree, group)
        self._runs = Runs(stored.runs, group)
        self.calls_without_observations = 0
        """Of those that another agentcol has forwarded."""

    def run(self, records: list[SpanOrEvent]) -> list[InstanceReport]:
        """Put what is ready into `group.out`, and return what is for instances to report."""
        group = self._group
        records = self._retries.without_repeats(sorted(records, key=_TIME))
        finished = [span for record in records if (span := self._take_in(record))]

        finished += self._release_calls()
        roots, forgotten = self._turns.release(self._calls, self._tree)
        for root in roots:
            self._tree.add(root.span, root.meaning)

        if released := self._tree.release(finished + roots, run_is_open=self._runs.is_open):
            released = duplicates.mark_in_group(self._recent_calls, released, self._tree, group.hasher)
            self._emit(feeds.mark_duplicates(released, group, self._state))
        if forgotten:
            self._tree.forget(forgotten)

        self._runs.observe_contact(records, self._tree)
        observations, for_instances = self._runs.results(records)
        group.out.observations += observations
        return for_instances

    def _take_in(self, record: SpanOrEvent) -> Finished | None:
        """Hand each of a record's messages to its step. Returns a span that has nothing to be joined with."""
        if record.facts and record.facts[0].forwarded:
            self._take_observations(record)
        self._runs.share_given_run(record)
        if isinstance(record, SpanRecord):
            return self._take_in_span(record)
        messages = [read(fact) for fact in record.facts if fact.kind is not Kind.CONTACT]
        if not (messages and self._hand_out(messages, record, None)):
            self._group.out.events.append(record)
        return None

    def _take_in_span(self, record: SpanRecord) -> Finished | None:
        messages = [read(fact) for fact in record.facts]
        meaning = self._meaning_of(record, messages)
        if self._hand_out(messages, record, meaning):
            return None
        if not messages:
            self._group.out.spans.append(record)
        elif isinstance(meaning, TurnSpan):
            if self._totals.may_count(record, meaning):
                meaning = replace(meaning, awaits_calls=True)
            self._turns.hold_root(Finished(record, meaning, self._group.hold_deadline))
        else:
            first = record.facts[0]
            other = OtherSpan(record.time, owner=owner_of(first), keeps_identity=first.keeps_identity)
            self._turns.keep_together(record, other)
            return Finished(record, other, self._group.hold_deadline)
        return None

    def _hand_out(self, messages: list[Message], record: SpanOrEvent, meaning: SpanMeaning | None) -> bool:
        """True if a call now holds the record."""
        owner, is_held = _owning_fragment(messages, meaning), False
        for message in messages:
            if isinstance(message, Fragment):
                is_held |= self._add_fragment(message, record, owns_record=message is owner) and message is owner
            elif not isinstance(message, OtherSpan):
                self._handle(message, record)
        return is_held

    def _take_observations(self, record: SpanOrEvent) -> None:
        if (observations := forwarding.take(record)) is not None:
            self._group.out.observations += observations
        elif record.facts[0].kind in (Kind.MODEL, Kind.TOOL):
            self.calls_without_observations += 1

    def _meaning_of(self, span: SpanRecord, messages: list[Message]) -> SpanMeaning | None:
        """What a span itself is, given what the group knows. It takes its place in the tree."""
        meaning = _stated_meaning(messages)
        if meaning is not None:
            self._runs.note_instance(meaning.owner.instance)
        if meaning is not None and meaning.place.moves_to_turn and not isinstance(meaning, Call):
            meaning = self._turns.assign(meaning, span)
            self._turns.place(span, meaning, built=False)
        elif isinstance(meaning, OtherSpan) and (
            self._tree.is_subagent(span) or self._turns.starts_subagent(meaning.keys)
        ):
            # Claude Code's `tool.execution` span is a subagent's turn, which only its parent or its children show
            # (`claude-code/subagent`).
            owner = replace(meaning.owner, subagent=True)
            meaning = TurnSpan(meaning.end, span.message.start_time_unix_nano, owner, aside=meaning.aside)
        self._tree.add(span, meaning)
        return meaning

    def _add_fragment(self, fragment: Fragment, record: SpanOrEvent, *, owns_record: bool) -> bool:
        """False if its call has been emitted without it."""
        open_call = self._calls.call_for(fragment, record)
        if open_call is None:
            return False
        call = fragment.call
        if call.role is not Role.ADDS:
            call = self._turns.assign(call, record)
        if call.reported_early and not any(each.fragment.call.reported_early for each in open_call.held):
            # Claude Code's telemetry leaves every few seconds, by when a fast loop may have run its course. Its hooks
            # come at once (`claude-code/loop-invalid.hooks`).
            call = with_fingerprint(call, record, self._group.hasher)
            self._runs.observe(Report([call.as_fact()], record, call.owner))
        fragment = fragment if call is fragment.call else replace(fragment, call=call)
        self._calls.add(open_call, fragment, record, owns_record=owns_record)
        return True

    def _handle(self, message: Message, record: SpanOrEvent) -> None:
        if isinstance(message, TurnEvent) and message.role is Role.IS and not record.message.trace_id:
            message = replace(message, role=Role.BUILDS)  # An event outside any trace can be no span's.
        match message:
            case TurnStart():
                self._calls.cut_short(message.end)
                turn = self._turns.start(message, record)
                self._runs.observe(Report([message.as_fact(turn)], record, message.owner))
            case TurnEnd():
                self._calls.cut_short(message.end)
                if end := self._turns.end(message, record):
                    self._runs.observe(Report([end.as_fact()], record, end.owner))
            case Signal():
                self._runs.observe(Report([message.fact], record, message.owner))
            case Delegation():
                self._turns.expect_subagents(message.keys)
            case SubagentName():
                self._tree.name_subagent(record)
            case _:
                pass

    def _release_calls(self) -> list[Finished]:
        released: list[Finished] = []
        for finished, call, records in self._calls.release():
            self._turns.place(finished.span, call, built=finished.source is not None)
            if call.place.moves_to_turn:
                spans.point_at(finished.span, records)
            if call.role is not Role.IS or call.place.turn or len(records) > 1:  # Its ids or its identity are new.
                self._tree.add(finished.span, call)
            released.append(finished)
        return released

    def _emit(self, released: list[Finished]) -> None:
        self._totals.carry_up()
        tool_call_is_open = self._calls.has_open_tool_call()
        for each in sorted(released, key=_order_of_counting):
            span, meaning = each.span, each.meaning
            self._group.out.spans.append(span)
            if isinstance(meaning, Call):
                self._emit_call(each, meaning, tool_call_is_open)
            elif isinstance(meaning, TurnSpan):
                self._emit_turn(each, meaning)
        self._runs.name_outer_spans(released)

    def _emit_call(self, each: Finished, call: Call, tool_call_is_open: bool) -> None:
        span = each.span
        facts: list[Fact] = []
        total = self._totals.count(span, call)
        if total.shows_hidden_tool_call(call, tool_call_is_open=tool_call_is_open):
            fingerprint = self._group.hasher.key(Unanswered.FAILED)
            facts.append(Fact(Kind.TOOL, call.began, failed=True, fingerprint=fingerprint))
        if call.reported_early:
            facts.append(Fact(Kind.CONTACT, call.end))
        elif not (call.kind is Kind.APPROVAL and call.aside):
            facts.append(call.as_fact())
        self._runs.observe(Report(facts, span, call.owner, each))

    def _emit_turn(self, each: Finished, turn: TurnSpan) -> None:
        span, is_subagent = each.span, turn.owner.subagent or each.ancestry.nested
        # Nobody answers a subagent's last call.
        awaited = self._awaited_approvals(span, turn) if turn.ended_to_wait and not is_subagent else []
        has_own_usage = self._totals.count_own_usage(span, turn)
        turn = self._totals.close_turn(span, turn, is_subagent=is_subagent)
        spans.finish(span, turn)
        if turn.end_reported:
            self._runs.observe_notes(Report([Fact(Kind.CONTACT, turn.end)], span, turn.owner, each))
            return
        facts = [Fact(Kind.TURN_START, turn.began, aside=turn.aside)] if turn.role is not Role.BUILDS else []
        if has_own_usage:  # `health` takes the cost of a call that is aside, and does not count it as work.
            facts.append(Fact(Kind.MODEL, turn.end, turn.start, aside=True))
        facts += (Fact(Kind.WAIT, turn.end, keys=keys, dependency=Dependency.APPROVAL) for keys in awaited)
        facts.append(turn.as_fact())
        closed = replace(each, meaning=turn)
        self._runs.observe(Report(facts, span, turn.owner, closed))

    def _awaited_approvals(self, span: SpanRecord, turn: TurnSpan) -> list[tuple[bytes, ...]]:
        """The AI SDK ends a turn on the tool calls that need approval, and sends no span of them (`ai-sdk/*-approval`).

        Returns the keys of each. Without content their ids are not known, and there is one wait without a key.
        """
        if not turn.requests:
            return [()] if self._totals.ends_on_model_call(span) else []
        return [(key,) for key in turn.requests if not self._calls.was_emitted(Kind.TOOL, key)]


def _stated_meaning(messages: list[Message]) -> SpanMeaning | None:
    for message in messages:
        meaning = message.call if isinstance(message, Fragment) else message
        if isinstance(meaning, SpanMeaning) and meaning.role is Role.IS:
            return meaning
    return None


def _owning_fragment(messages: list[Message], meaning: SpanMeaning | None) -> Fragment | None:
    """A record that reports two calls is emitted with the one that it is, else with the last."""
    for message in reversed(messages):
        if isinstance(message, Fragment) and (meaning is None or message.call is meaning):
            return message
    return None


def _order_of_counting(each: Finished) -> tuple[int, int]:
    """A turn is added up after its calls, and a subagent's before its caller's."""
    meaning = each.meaning
    if not isinstance(meaning, TurnSpan):
        return 0, meaning.end
    return 1 if meaning.owner.subagent or each.ancestry.nested else 2, meaning.end
