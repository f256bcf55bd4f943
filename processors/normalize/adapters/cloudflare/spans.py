"""The spans of Think, of `wrapAISDK` and of code that writes them alike, and the SDK's own bookkeeping."""

from collections.abc import Callable

from .....collector.agents import names
from .....collector.agents.conventions import has_failed, mark_failed
from .....collector.agents.facts import Decision, Fact, Kind
from .....collector.agents.hashing import Key
from .....collector.agents.names import Operation
from .....collector.model.records import SpanRecord
from ...spans import conform, describe
from ..ai_sdk import endings

PREFIX = "cloudflare.agents."
_OPERATION = f"{PREFIX}operation.name"
_INTEGRATION = f"{PREFIX}integration.name"
_APPROVAL = f"{PREFIX}tool.approval.state"
_INSTANCE = f"{PREFIX}session.name"
OWN_KEYS = (_OPERATION, _INTEGRATION, _APPROVAL, _INSTANCE)

_DECISIONS = {"requested": Decision.PENDING, "approved": Decision.APPROVED, "denied": Decision.DENIED}
_SUBAGENT = "agent-tool:"
_INVOCATIONS = frozenset(("fetch", "alarm", "hibernatableWebSocket", "jsrpc", "jsRpcCall", "jsRpcSession"))


def instance_key(key: Callable[..., Key], agent_class: str, name: str) -> Key:
    return key(PREFIX, agent_class, name)


def is_storage(span: SpanRecord) -> bool:
    return span.message.name.startswith("durable_object_storage_")


def is_of_the_platform(span: SpanRecord) -> bool:
    """The Workers runtime makes these around any code, an agent's or not (`cloudflare-agents/*`)."""
    return span.message.name in _INVOCATIONS or span.message.name.startswith("durable_object_")


def is_internal(span: SpanRecord) -> bool:
    return bool(span.facts) and span.facts[0].provisional_name


def normalize(span: SpanRecord, key: Callable[..., Key]) -> None:
    attributes = span.attributes
    if names.OPERATION not in attributes and _APPROVAL not in attributes:
        span.facts.append(_bookkeeping(span, key))
        return
    if decision := _DECISIONS.get(attributes.text(_APPROVAL)):
        attributes.update({names.OPERATION: Operation.TOOL_APPROVAL, names.APPROVAL_DECISION: decision})
    elif attributes.text(_OPERATION) == "tool.approval":
        unmake_tool_call(span)
    elif attributes.text(names.OPERATION) in (Operation.CHAT, Operation.INVOKE_AGENT):
        _settle(span)
    conform(span)
    fact = describe(span, key)
    if fact.kind is Kind.TURN:
        endings.describe_turn(span, fact)
    elif fact.kind is Kind.TOOL and fact.failed:
        fact.likeness = key(attributes.text(names.ERROR_TYPE))
    name = attributes.text(names.AGENT_ID)
    if f"{PREFIX}turn.request_id" in attributes:  # Think's turn, which bears the object's own names.
        fact.instance = instance_key(key, attributes.text(names.AGENT_NAME), name)
    if name.startswith(_SUBAGENT):
        # A subagent runs in a Durable Object of its own, but belongs to its caller's conversation
        # (`cloudflare-agents/think-subagent.events`).
        fact.subagent = True
        span.fallbacks += (names.CONVERSATION_ID,) if names.CONVERSATION_ID in attributes else ()


def unmake_tool_call(span: SpanRecord) -> None:
    """For a span that only wraps a pending or refused approval (`cloudflare-agents/think-approval.otlp`)."""
    span.attributes.remove((names.OPERATION,))
    span.message.name = f"tool_request {span.attributes.text(names.TOOL_NAME)}".rstrip()
    for fact in span.facts:
        fact.kind = Kind.CONTACT


def _bookkeeping(span: SpanRecord, key: Callable[..., Key]) -> Fact:
    attributes = span.attributes
    agent_class, name = attributes.text(names.AGENT_NAME), attributes.text(_INSTANCE)
    attributes.fill({names.AGENT_ID: name})
    instance = instance_key(key, agent_class, name) if name else None
    return Fact(Kind.CONTACT, span.time, provisional_name=True, instance=instance)


def _settle(span: SpanRecord) -> None:
    attributes = span.attributes
    if attributes.flag(f"{PREFIX}canceled") and not has_failed(span):
        mark_failed(span, endings.ABORTED)
    reason = attributes.text(f"{PREFIX}response.finish_reason")
    # A missing finish reason means an abort only in the SDK's own wrapper. Other code may never write one.
    if reason or attributes.text(_INTEGRATION) == "ai-sdk":
        endings.settle(span, reason)
    if attributes.text(names.OPERATION) == Operation.INVOKE_AGENT:
        attributes.remove((f"{PREFIX}usage.total_tokens",))
