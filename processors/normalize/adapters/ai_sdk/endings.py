"""How a model call or a turn of the AI SDK ended. Cloudflare's wrapper of the SDK ends its spans alike."""

from .....collector.agents import names
from .....collector.agents.conventions import has_failed, mark_failed
from .....collector.agents.facts import Fact, Unanswered
from .....collector.model.attributes import Value
from .....collector.model.records import SpanRecord
from ...messages import finish_reason
from ...values import as_text

ABORTED = "aborted"
_TOOL_CALL = "tool_call"
_CUT_OFF = (_TOOL_CALL, "length", "content_filter")


def settle(span: SpanRecord, reason: str = "") -> None:
    """Spell the finish reason as messages do, and mark the failures that the SDK leaves unmarked."""
    attributes = span.attributes
    given = attributes.get(names.FINISH_REASONS)
    reason = finish_reason(reason or _last(given))
    if reason and given != [reason]:
        attributes[names.FINISH_REASONS] = [reason]
    if reason == "error" and not has_failed(span):
        mark_failed(span)
    elif not reason and names.OUTPUT_TOKENS not in attributes and not has_failed(span):
        # An aborted stream has no error status, only no finish reason and no usage (`ai-sdk/v7-stream-errors`).
        mark_failed(span, ABORTED)


def describe_turn(span: SpanRecord, fact: Fact) -> bool:
    """Returns whether the turn ended on tool calls.

    They then wait for a person (`ai-sdk/v6-approval`), or the step limit ended the turn (`ai-sdk/v6-tool-loop`).
    """
    reason = _last(span.attributes.get(names.FINISH_REASONS))
    fact.inferred = reason in _CUT_OFF
    if reason == _TOOL_CALL:
        fact.unanswered = Unanswered.WAIT
    return reason == _TOOL_CALL


def _last(reasons: Value) -> str:
    return as_text(reasons[-1]) if reasons and isinstance(reasons, list) else ""
