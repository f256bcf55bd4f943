"""The spans of OpenClaw's OTLP plugin. They name no agent and no session, so each turn's trace is a run."""

from .....collector.agents import names
from .....collector.agents.conventions import mark_failed
from .....collector.agents.facts import Decision, Part
from .....collector.agents.names import Operation
from .....collector.model.records import Payload, SpanRecord
from ...adapter import Adapter
from ...sessions import set_apart
from ...spans import conform, conform_attributes, describe

_OPERATIONS = {
    "openclaw.run": Operation.INVOKE_AGENT,
    # It says `text_completion` for the chat completions API, and `invoke_agent` for another agent's whole turn.
    "openclaw.model.call": Operation.CHAT,
    "openclaw.tool.execution": Operation.EXECUTE_TOOL,
}
_CONTENT = {
    "openclaw.content.input_messages": (names.INPUT_MESSAGES, Payload.MESSAGES),
    "openclaw.content.output_messages": (names.OUTPUT_MESSAGES, Payload.MESSAGES),
    "openclaw.content.system_prompt": (names.SYSTEM_INSTRUCTIONS, Payload.MESSAGES),
    "openclaw.content.tool_definitions": (names.TOOL_DEFINITIONS, Payload.TOOLS),
    "openclaw.content.tool_input": (names.TOOL_ARGUMENTS, Payload.TOOLS),
    "openclaw.content.tool_output": (names.TOOL_RESULT, Payload.TOOLS),
}
_TOTALS = {names.INPUT_TOKENS: names.TOTAL_INPUT_TOKENS, names.OUTPUT_TOKENS: names.TOTAL_OUTPUT_TOKENS}


def normalize_span(span: SpanRecord, adapter: Adapter) -> None:
    attributes = span.attributes
    for key in attributes.keys() & _CONTENT.keys():
        name, payload = _CONTENT[key]
        attributes.fill({name: adapter.take(span, key, payload)})
    operation = _operation(span)
    if operation is None:
        _normalize_other(span)
        return
    outcome, category = attributes.text("openclaw.outcome"), attributes.text("openclaw.errorCategory")
    attributes[names.OPERATION] = operation
    if operation is Operation.EXECUTE_TOOL:
        attributes.fill({names.TOOL_NAME: attributes.text("openclaw.toolName")})
    if outcome == "blocked":
        mark_failed(span, "denied", attributes.text("openclaw.deniedReason"))
    elif category or outcome == "error":
        mark_failed(span, category)
    conform(span)
    fact = describe(span, adapter.key)
    fact.two_feeds = True
    if operation is Operation.INVOKE_AGENT:
        fact.outcome_implied, fact.inferred = True, outcome == "aborted"
        return
    # No report comes in its trace. The wait lets the run logs, which know more of the call, be counted first.
    fact.awaits = Part.REPORT
    if operation is Operation.EXECUTE_TOOL and fact.failed:
        fact.decision = Decision.DENIED if outcome == "blocked" else None
        known = (names.ERROR_TYPE, "openclaw.errorCode", "openclaw.tool.params.length")
        fact.likeness = adapter.key(*map(attributes.get, known))


def _operation(span: SpanRecord) -> Operation | None:
    name = span.message.name
    # With the latest conventions opted in, a model call is named after its model.
    if not name.startswith("openclaw.") and names.REQUEST_MODEL in span.attributes:
        return Operation.CHAT
    return _OPERATIONS.get(name)


def _normalize_other(span: SpanRecord) -> None:
    """`session.stuck` is among these, as it is also sent for a call that is only slow (`openclaw/*-slow.otlp`)."""
    attributes = span.attributes
    if span.message.name == "openclaw.model.usage":
        # A whole turn's tokens, which its model calls may have too.
        conform_attributes(attributes)
        attributes.rename(_TOTALS)
        attributes.remove([key for key in attributes if key.startswith(("gen_ai.usage.", "openclaw.tokens."))])
    attributes.remove((names.OPERATION,))
    if attributes.integer("openclaw.exec.exit_code"):
        mark_failed(span, "nonzero_exit")
    set_apart(span)
