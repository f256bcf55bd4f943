"""Adds up the calls under each turn, and tells from them how the turn ended."""

import re

from msgspec.structs import replace

from ...collector.agents import names
from ...collector.agents.facts import Decision, Kind, Role
from ...collector.model.attributes import Attributes
from ...collector.model.records import SpanRecord
from ...collector.model.times import MILLISECOND
from .ancestry import Tree
from .group import LONGEST_TEXT, Group, Stored, remember
from .messages import Call, Frozen, TurnSpan

_MOST_TOKENS = 2**62
_PARTS_OF_TOTALS = {*names.TOTALS.values()} - {names.TOTAL_INPUT_TOKENS, names.TOTAL_OUTPUT_TOKENS, names.TOTAL_COST}
_TOOL_CALL = re.compile(r'"type"\s*:\s*"tool_call"')
# The conventions require a provider on a turn, also where no model call names one.
_UNKNOWN_PROVIDER = "unknown"
# A tool call may be reported before the model call that asked for it, so two model calls in a row prove nothing.
_HEALTHY_STREAK = 2
# Each span reads its own clock, so a call may seem to outlast its turn.
_SLACK = 50 * MILLISECOND


class Usage(Frozen, frozen=True):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            min(self.input_tokens + other.input_tokens, _MOST_TOKENS),
            min(self.output_tokens + other.output_tokens, _MOST_TOKENS),
            self.cost if other.cost is None else (self.cost or 0) + other.cost,
        )


_NO_USAGE = Usage()


class Step(Frozen, frozen=True):
    """A call or an approval, as far as it shows how a turn ended."""

    kind: Kind
    end: int
    start: int = 0
    failed: bool = False
    denied: bool = False


class Total(Stored, gc=False):
    """Of the calls under one span."""

    usage: Usage = _NO_USAGE
    last_ended: Step | None = None
    """Of the agent's own calls."""
    last_begun: Step | None = None
    """A streamed model call may end after the tools that it asked for (`ai-sdk/v7-stream-tools`)."""
    model_calls_in_a_row: int = 0
    provider: str = ""
    answer: str = ""
    """The reply of the last call, if that is a model call."""

    def add(self, usage: Usage, ended: Step | None = None, begun: Step | None = None) -> None:
        if usage is not _NO_USAGE:
            self.usage += usage
        if ended is not None and (self.last_ended is None or ended.end >= self.last_ended.end):
            self.last_ended = ended
        if begun is not None and (self.last_begun is None or begun.start >= self.last_begun.start):
            self.last_begun = begun

    def shows_hidden_tool_call(self, call: Call, *, tool_call_is_open: bool) -> bool:
        """Claude Code reports no tool call that fails validation, so a loop of them is only model calls in a row.

        See `claude-code/loop-invalid`. Call this once for each call, as it keeps the count.
        """
        if call.kind is Kind.APPROVAL:
            return False
        if call.kind is Kind.TOOL or tool_call_is_open:
            self.model_calls_in_a_row = 0
        elif call.hides_invalid_calls and not call.aside and not call.failed:
            self.model_calls_in_a_row += 1
            return self.model_calls_in_a_row > _HEALTHY_STREAK
        return False


class TotalState(Stored):
    totals: dict[bytes, Total] = {}
    provider: str = ""
    """Of the group's latest model call."""


class Totals:
    """A total is kept under its turn's span id, or until the turn is known, under the first ancestor still to come."""

    def __init__(self, state: TotalState, tree: Tree, group: Group) -> None:
        self._state = state
        self._totals = state.totals
        self._group = group
        self._tree = tree

    def carry_up(self) -> None:
        """Move the totals of spans that have now arrived on toward their turns."""
        for span_id in [span_id for span_id in self._totals if self._tree.turn_above(span_id) != span_id]:
            part = self._totals.pop(span_id)
            total = self._above(span_id)
            total.add(part.usage, part.last_ended, part.last_begun)
            total.provider = total.provider or part.provider

    def count(self, span: SpanRecord, call: Call) -> Total:
        """Returns the total that the call has been added to."""
        total, attributes = self._above(span.message.parent_span_id), span.attributes
        step = Step(call.kind, call.end, call.start, call.failed, call.decision is Decision.DENIED)
        if call.kind is Kind.APPROVAL:
            total.add(_NO_USAGE, begun=step)
            return total
        is_model, own = call.kind is Kind.MODEL, None if call.aside else step
        total.add(_usage_of(attributes) if is_model else _NO_USAGE, own, own)
        if is_model and not call.aside and (provider := attributes.text(names.PROVIDER)):
            total.provider = self._state.provider = provider
        if total.last_ended is step and not self._group.is_trace:
            # Claude Code reports the reply on the model call alone (`claude-code/edit-content`).
            reply = attributes.text(names.OUTPUT_MESSAGES)
            total.answer = reply if 0 < len(reply) <= LONGEST_TEXT and not _TOOL_CALL.search(reply) else ""
        return total

    def ends_on_model_call(self, span: SpanRecord) -> bool:
        """Whether nothing was begun after the last model call of a turn that is not closed yet."""
        last = self._totals.get(span.message.span_id, Total()).last_begun
        return last is not None and last.kind is Kind.MODEL

    def may_count(self, span: SpanRecord, turn: TurnSpan) -> bool:
        """Whether a turn's span reports usage that may be all there is. A session or an instance reports its calls."""
        is_on_its_own = self._group.is_trace and not turn.owner.instance and not turn.owner.forwarded
        return is_on_its_own and (names.TOTAL_INPUT_TOKENS in span.attributes or names.TOTAL_COST in span.attributes)

    def count_own_usage(self, span: SpanRecord, turn: TurnSpan) -> bool:
        """Let what a turn's span reports count, where no call below it has reported the same. Returns whether it did.

        A hosted agent's client sees no model calls at all (`faults/runtimes/conventions-remote-agent`).
        """
        attributes, below = span.attributes, self._totals.get(span.message.span_id, Total()).usage
        is_estimate = bool(attributes.pop(names.TOTAL_COST_ESTIMATED))
        if not turn.awaits_calls:
            counted = {}
        elif not (below.input_tokens or below.output_tokens or below.cost):
            counted = names.TOTALS
        elif below.cost is None and not is_estimate:
            counted = {names.COST: names.TOTAL_COST}
        else:
            counted = {}
        own = {key: value for key, total in counted.items() if (value := attributes.get(total))}
        if is_estimate:
            attributes.remove((names.TOTAL_COST,))
        if own:
            attributes.update({**own, names.COST_ESTIMATED: is_estimate or None})
            self._above(span.message.span_id).add(_usage_of(attributes))
        return bool(own)

    def close_turn(self, span: SpanRecord, turn: TurnSpan, *, is_subagent: bool) -> TurnSpan:
        """Write a turn's totals onto its span, and return the turn as its calls show it."""
        total = self._totals.pop(span.message.span_id, Total())
        usage, last = total.usage, total.last_ended
        # A background subagent works on after its span, and chance decides how much of that has come by now
        # (`claude-code/subagents-background`).
        in_background = is_subagent and last is not None and last.end > turn.end + _SLACK
        if usage != _NO_USAGE and not in_background:
            if span.attributes.integer(names.TOTAL_INPUT_TOKENS) != usage.input_tokens:
                span.attributes.remove(_PARTS_OF_TOTALS)  # The runtime's own, which are then of other calls.
            tokens = {names.TOTAL_INPUT_TOKENS: usage.input_tokens, names.TOTAL_OUTPUT_TOKENS: usage.output_tokens}
            span.attributes.update({**tokens, names.TOTAL_COST: usage.cost and round(usage.cost, 10)})
            if span.message.parent_span_id:
                self._above(span.message.parent_span_id).add(usage)
        if last is not None or not turn.aside:
            provider = total.provider or self._state.provider or _UNKNOWN_PROVIDER
            span.attributes.fill({names.PROVIDER: provider, names.OUTPUT_MESSAGES: total.answer})
        if last is None:
            return turn
        # A turn whose status is OK has failed too if its last call did and it gave no answer
        # (`faults/health/success-against-evidence`).
        follows_its_calls = turn.outcome_implied or (
            turn.role is Role.IS and names.OUTPUT_MESSAGES not in span.attributes
        )
        return replace(
            turn,
            end=max(turn.end, last.end),
            aside=False,
            failed=turn.failed or (follows_its_calls and last.kind is Kind.MODEL and last.failed),
            inferred=turn.inferred or (turn.outcome_implied and last.denied),
        )

    def _above(self, span_id: bytes) -> Total:
        key = self._tree.turn_above(span_id)
        if key not in self._totals:
            remember(self._totals, key, Total())
        return self._totals[key]


def _usage_of(attributes: Attributes) -> Usage:
    tokens = attributes.integer(names.INPUT_TOKENS) or 0, attributes.integer(names.OUTPUT_TOKENS) or 0
    return Usage(*tokens, attributes.number(names.COST))
