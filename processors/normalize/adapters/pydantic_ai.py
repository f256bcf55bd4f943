"""What Pydantic AI needs beyond a table: deferred tools, and content that is spread over a span."""

from collections.abc import Mapping

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from ....collector.agents import names
from ....collector.agents.conventions import has_failed
from ....collector.agents.facts import Decision
from ....collector.agents.names import Operation
from ....collector.model.attributes import Attributes, Value, to_json
from ....collector.model.records import Payload, Record, SpanRecord
from .. import message_events, messages
from ..adapter import Arrival
from ..content import tool_definitions
from ..values import as_list, as_object, as_text, dig, first
from .mapping.adapter import Mapped

_SCHEMA = "logfire.json_schema"
_DEFERRAL = "pydantic_ai.tool.deferral.name"


class PydanticAI(Mapped):
    def normalize(self, record: Record, arrival: Arrival) -> None:
        super().normalize(record, arrival)
        _mend_schema(record.attributes)

    def translate(self, span: SpanRecord, arrival: Arrival) -> None:
        operation = span.attributes.text(names.OPERATION)
        if deferral := span.attributes.text(_DEFERRAL):
            _defer(span, deferral)
        elif operation == Operation.INVOKE_AGENT:
            self._agent(span)
        elif operation != Operation.EXECUTE_TOOL:
            self._model_call(span)

    def _agent(self, span: SpanRecord) -> None:
        """The span holds the whole conversation. What lies between the prompt and the result is on its calls."""
        attributes = span.attributes
        history = as_list(attributes.json("pydantic_ai.all_messages"))
        new = history[max(attributes.integer("pydantic_ai.new_message_index") or 0, 0) :]
        answered = next((n for n, each in enumerate(new) if dig(each, "role") == "assistant"), len(new))
        attributes.fill({names.INPUT_MESSAGES: messages.input_messages(list(new[:answered]))})
        if has_failed(span):
            attributes.remove((names.OUTPUT_MESSAGES,))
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


def _defer(span: SpanRecord, reason: str) -> None:
    """The tool has not run. Before format 5 that is marked as an error."""
    if span.message.status.code == Status.STATUS_CODE_ERROR:
        span.message.ClearField("status")
    span.attributes.remove((names.OPERATION, names.ERROR_TYPE))
    if reason == "ApprovalRequired":
        span.attributes.update({names.OPERATION: Operation.TOOL_APPROVAL, names.APPROVAL_DECISION: Decision.PENDING})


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
