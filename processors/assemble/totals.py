"""Adds up the calls under each turn, and tells from them how the turn ended."""

from msgspec.structs import replace

from ...collector.agents import names
from ...collector.agents.facts import Decision, Kind
from ...collector.model.records import SpanRecord
from ...collector.model.times import MILLISECOND
from .ancestry import Tree
from .group import Stored, remember
from .messages import Call, Frozen, TurnSpan

_MOST_TOKENS = 2**62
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

    def add(self, usage: Usage, ended: Step | None = None, begun: Step | None = None) -> None:
        if usage is not _NO_USAGE:
            self.usage += usage
        if ended is not None and (self.last_ended is None or ended.end >= self.last_ended.end):
            self.last_ended = ended
        if begun is not None and (self.last_begun is None or begun.start >= self.last_begun.start):
            self.last_begun = begun


class Totals:
    """A total is kept under its turn's span id, or until the turn is known, under the first ancestor still to come."""

    def __init__(self, totals: dict[bytes, Total], tree: Tree) -> None:
        self._totals = totals
        self._tree = tree

    def carry_up(self) -> None:
        """Move the totals of spans that have now arrived on toward their turns."""
        for span_id in [span_id for span_id in self._totals if self._tree.turn_above(span_id) != span_id]:
            part = self._totals.pop(span_id)
            self._above(span_id).add(part.usage, part.last_ended, part.last_begun)

    def count(self, span: SpanRecord, call: Call, *, tool_call_is_open: bool) -> bool:
        """Returns whether the call shows that the runtime has hidden a failed tool call.

        Claude Code reports no tool call that fails validation, so a loop of them is only model calls in a row
        (`claude-code/loop-invalid`).
        """
        total = self._above(span.message.parent_span_id)
        step = Step(call.kind, call.end, call.start, call.failed, call.decision is Decision.DENIED)
        if call.kind is Kind.APPROVAL:
            total.add(_NO_USAGE, begun=step)
            return False
        own = None if call.aside else step
        total.add(_usage_of(span) if call.kind is Kind.MODEL else _NO_USAGE, own, own)
        if call.kind is Kind.TOOL or tool_call_is_open:
            total.model_calls_in_a_row = 0
        elif call.hides_invalid_calls and not call.aside and not call.failed:
            total.model_calls_in_a_row += 1
            return total.model_calls_in_a_row > _HEALTHY_STREAK
        return False

    def ends_on_model_call(self, span: SpanRecord) -> bool:
        """Whether nothing was begun after the last model call of a turn that is not closed yet."""
        last = self._totals.get(span.message.span_id, Total()).last_begun
        return last is not None and last.kind is Kind.MODEL

    def close_turn(self, span: SpanRecord, turn: TurnSpan, *, is_subagent: bool) -> TurnSpan:
        """Write a turn's totals onto its span, and return the turn as its calls show it."""
        total = self._totals.pop(span.message.span_id, Total())
        usage, last = total.usage, total.last_ended
        # A background subagent works on after its span, and chance decides how much of that has come by now
        # (`claude-code/subagents-background`).
        in_background = is_subagent and last is not None and last.end > turn.end + _SLACK
        if usage != _NO_USAGE and not in_background:
            tokens = {names.TOTAL_INPUT_TOKENS: usage.input_tokens, names.TOTAL_OUTPUT_TOKENS: usage.output_tokens}
            span.attributes.update({**tokens, names.TOTAL_COST: usage.cost and round(usage.cost, 10)})
            if span.message.parent_span_id:
                self._above(span.message.parent_span_id).add(usage)
        if last is None:
            return turn
        return replace(
            turn,
            end=max(turn.end, last.end),
            aside=False,
            failed=turn.failed or (turn.outcome_implied and last.kind is Kind.MODEL and last.failed),
            inferred=turn.inferred or (turn.outcome_implied and last.denied),
        )

    def _above(self, span_id: bytes) -> Total:
        key = self._tree.turn_above(span_id)
        if key not in self._totals:
            remember(self._totals, key, Total())
        return self._totals[key]


def _usage_of(span: SpanRecord) -> Usage:
    attributes = span.attributes
    tokens = attributes.integer(names.INPUT_TOKENS) or 0, attributes.integer(names.OUTPUT_TOKENS) or 0
    return Usage(*tokens, attributes.number(names.COST))
