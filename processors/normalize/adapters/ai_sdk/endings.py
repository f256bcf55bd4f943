"""How a model call or a turn of the AI SDK ended. Cloudflare's wrapper of the SDK ends its spans alike."""

from .....collector.agents import names
from .....collector.agents.conventions import has_failed, mark_failed
from .....collector.agents.facts import Fact, Unanswered
from .....collector.model.records import SpanRecord
from ...messages import finish_reason
from ...values import as_list, as_text

ABORTED = "aborted"
_TOOL_CALL = "tool_call"
_CUT_OFF = (_TOOL_CALL, "length", "content_filter")


def settle(span: SpanRecord, reason: str = "") -> None:
    """Spell the finish reason as messages do, and mark the failures that the SDK leaves unmarked."""
    attributes = span.attributes
    reason = finish_reason(reason or _reason(span))
    if reason:
        attributes[names.FINISH_REASONS] = [reason]
    if reason == "error" and not has_failed(span):
        mark_failed(span)
    elif not reason and names.OUTPUT_TOKENS not in attributes and not has_failed(span):
        # A stream that was aborted has no status: it only lacks all that comes with the last chunk.
        mark_failed(span, ABORTED)


def describe_turn(span: SpanRecord, fact: Fact) -> bool:
    """True if it ended on tool calls: then a person is to answer them, or else the step limit cut it off."""
    reason = _reason(span)
    fact.inferred = reason in _CUT_OFF
    if reason == _TOOL_CALL:
        fact.unanswered = Unanswered.WAIT
    return reason == _TOOL_CALL


def _reason(span: SpanRecord) -> str:
    reasons = as_list(span.attributes.get(names.FINISH_REASONS))
    return as_text(reasons[-1]) if reasons else ""
