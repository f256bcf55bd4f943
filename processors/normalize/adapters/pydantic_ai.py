"""Pydantic AI, in each version of its format."""

from collections.abc import Mapping

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from ....collector.agents import names
from ....collector.agents.conventions import has_failed
from ....collector.agents.facts import Decision
from ....collector.agents.names import Operation
from ....collector.model.attributes import Attributes, Value, to_json
from ....collector.model.records import Payload, Record, SpanRecord
from .. import message_events, messages
from ..adapter import Arrival, declare_payloads
from ..content import tool_definitions
from ..values import as_list, as_object, as_text, dig, first
from .genai import GenAI

_SCHEMA = "logfire.json_schema"
_DEFERRAL = "pydantic_ai.tool.deferral.name"
_PAYLOADS = {
    **dict.fromkeys(("metadata", "pydantic_ai.instructions"), Payload.MESSAGES),
    "pydantic_ai.tool.deferral.metadata": Payload.TOOLS,
}
_COPIED = {
    "agent_name": names.AGENT_NAME,
    "model_name": names.REQUEST_MODEL,
    "gen_ai.usage.details.cache_read_tokens": names.CACHE_READ_TOKENS,
    "gen_ai.usage.details.cache_write_tokens": names.CACHE_CREATION_TOKENS,
    "gen_ai.usage.details.reasoning_tokens": names.REASONING_TOKENS,
    "gen_ai.usage.details.thoughts_tokens": names.REASONING_TOKENS,
}


class PydanticAI(GenAI):
    name = "pydantic-ai"
    priority = -30
    content_advice = "Leave `include_content` on in `InstrumentationSettings`."

    def recognizes(self, record: Record) -> bool:
        return isinstance(record, SpanRecord) and record.scope.name == "pydantic-ai"

    def normalize(self, record: Record, arrival: Arrival) -> None:
        super().normalize(record, arrival)
        _mend_schema(record.attributes)

    def translate(self, span: SpanRecord, arrival: Arrival) -> None:
        attributes = span.attributes
        attributes.fill({new: attributes.get(old) for old, new in _COPIED.items() if old in attributes})
        if present := {key: payload for key, payload in _PAYLOADS.items() if key in attributes}:
            declare_payloads(span, present)
        # The first formats name the operation of model calls alone.
        if names.TOOL_NAME in attributes:
            attributes.fill({names.OPERATION: Operation.EXECUTE_TOOL})
            self._tool(span)
        elif "agent_name" in attributes or attributes.text(names.OPERATION) == Operation.INVOKE_AGENT:
            attributes.fill({names.OPERATION: Operation.INVOKE_AGENT})
            self._agent(span)
        else:
            self._model_call(span)

    def _tool(self, span: SpanRecord) -> None:
        attributes = span.attributes
        for old, new in (("tool_arguments", names.TOOL_ARGUMENTS), ("tool_response", names.TOOL_RESULT)):
            attributes.fill({new: self.take(span, old, Payload.TOOLS)})
        if deferral := attributes.text(_DEFERRAL):
            # The tool has not run. Before format 5 that is marked as an error.
            if span.message.status.code == Status.STATUS_CODE_ERROR:
                span.message.ClearField("status")
            attributes.remove((names.OPERATION, names.ERROR_TYPE))
            if deferral == "ApprovalRequired":
                attributes.update({names.OPERATION: Operation.TOOL_APPROVAL, names.APPROVAL_DECISION: Decision.PENDING})

    def _agent(self, span: SpanRecord) -> None:
        """The span holds the whole conversation. What lies between the prompt and the result is on its calls."""
        attributes = span.attributes
        history = as_list(attributes.json("pydantic_ai.all_messages"))
        new = history[max(attributes.integer("pydantic_ai.new_message_index") or 0, 0) :]
        answered = next((n for n, each in enumerate(new) if dig(each, "role") == "assistant"), len(new))
        result = self.take(span, "final_result", Payload.MESSAGES)
        attributes.fill(
            {
                names.INPUT_MESSAGES: messages.input_messages(list(new[:answered])),
                names.OUTPUT_MESSAGES: None if has_failed(span) else messages.output_messages(result),
            }
        )
        for key in ("pydantic_ai.all_messages", "all_messages_events"):
            self.take(span, key, Payload.MESSAGES)

    def _model_call(self, span: SpanRecord) -> None:
        attributes = span.attributes
        if "events" in attributes:
            events = [as_object(each) for each in as_list(attributes.json("events"))]
            attributes.fill(message_events.read_messages((as_text(each.get("event.name")), each) for each in events))
        if names.TOOL_DEFINITIONS not in attributes:
            tools = first(as_object(attributes.json("model_request_parameters")), "function_tools")
            attributes.fill({names.TOOL_DEFINITIONS: tool_definitions(tools)})
        for key in ("events", "model_request_parameters"):
            self.take(span, key, Payload.MESSAGES)
        if "operation.cost" in attributes:
            attributes.fill({names.COST: attributes.get("operation.cost"), names.COST_ESTIMATED: True})


def _mend_schema(attributes: Attributes) -> None:
    """Logfire reads there which attributes hold JSON."""
    schema = as_object(attributes.json(_SCHEMA))
    if listed := as_object(schema.get("properties")):
        kinds: Mapping[str, Value] = {
            **{key: {"type": "array"} for key in (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES)},
            **{key: {"type": "object"} for key in (names.TOOL_ARGUMENTS, names.TOOL_RESULT)},
            **listed,
        }
        attributes[_SCHEMA] = to_json({**schema, "properties": {k: v for k, v in kinds.items() if k in attributes}})
