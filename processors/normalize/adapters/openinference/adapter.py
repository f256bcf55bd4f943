import re
from collections.abc import Container, Mapping

from .....collector.agents import names
from .....collector.agents.conventions import mark_failed
from .....collector.agents.names import Operation
from .....collector.model.attributes import Value, from_json, to_json
from .....collector.model.records import Payload, Record, SpanRecord
from ... import messages
from ...adapter import Arrival, declare_payloads
from ...exchange import unwrapped_call
from ...key_cache import prefixed
from ...values import as_object, as_payload, as_text
from .. import langchain
from ..genai import GenAI
from . import model_call
from .model_call import CONTENT_PARAMETERS, FLATTENED, PARAMETERS, shown

_KIND = "openinference.span.kind"
_VALUES = ("input.value", "output.value", "input.mime_type", "output.mime_type")
_FLATTENED_KEYS = prefixed(*FLATTENED)
_OBJECT = re.compile(r"<[\w.]+ object at 0x\w+>")
_OPERATIONS = {
    "LLM": Operation.CHAT,
    "EMBEDDING": Operation.EMBEDDINGS,
    "TOOL": Operation.EXECUTE_TOOL,
    "AGENT": Operation.INVOKE_AGENT,
    "RETRIEVER": "retrieval",
}


class OpenInference(GenAI):
    name = "openinference"
    priority = -40
    content_advice = "Leave `OPENINFERENCE_HIDE_INPUTS` and `OPENINFERENCE_HIDE_OUTPUTS` unset."

    def recognizes(self, record: Record) -> bool:
        return isinstance(record, SpanRecord) and _KIND in record.attributes

    def translate(self, span: SpanRecord, arrival: Arrival) -> Container[str]:
        attributes = span.attributes
        metadata = as_object(attributes.json("metadata"))
        operation = _operation(span, metadata)
        if operation:
            attributes[names.OPERATION] = operation
        else:
            attributes.remove((names.OPERATION,))
        attributes.fill(
            {
                names.AGENT_NAME: attributes.text("agent.name") or as_text(metadata.get("lc_agent_name")),
                names.CONVERSATION_ID: attributes.get(names.SESSION_ID),
            }
        )
        flattened = _FLATTENED_KEYS.among(attributes)
        parameters = self._parameters(span)
        if operation not in names.MODEL_OPERATIONS:
            model_call.read_totals(attributes)
        content: Mapping[str, Value] = {}
        match operation:
            case Operation.CHAT:
                model_call.read_facts(attributes, parameters)
                content = model_call.read_content(span, flattened, parameters)
            case Operation.EMBEDDINGS:
                model_call.read_facts(attributes, parameters)
                return ()
            case Operation.EXECUTE_TOOL:
                _tool(span, metadata)
            case Operation.INVOKE_AGENT | Operation.INVOKE_WORKFLOW:
                content = _agent_or_workflow(span, operation)
            case _:
                # A step keeps its input and output, which have no conventional place. Its messages repeat them.
                self.discard(span, flattened if "input.value" in attributes else ())
                return ()
        attributes.update(content)
        self.discard(span, (*flattened, *_VALUES))
        return [key for key, value in content.items() if value]

    def _parameters(self, span: SpanRecord) -> Mapping[str, Value]:
        key = PARAMETERS if PARAMETERS in span.attributes else "embedding.invocation_parameters"
        parameters = as_object(span.attributes.json(key))
        if parameters and parameters.keys().isdisjoint(CONTENT_PARAMETERS):
            return parameters
        if parameters and not self.config.keep_original:
            span.attributes[key] = to_json({k: v for k, v in parameters.items() if k not in CONTENT_PARAMETERS})
        elif key in span.attributes:
            declare_payloads(span, {key: Payload.MESSAGES})
        return parameters


def _operation(span: SpanRecord, metadata: Mapping[str, Value]) -> str | None:
    attributes = span.attributes
    kind = attributes.text(_KIND).upper()
    if kind in ("AGENT", "CHAIN") and _is_langchain(span):
        is_root = not span.message.parent_span_id
        return langchain.operation_of(span.message.name, metadata, is_root=is_root, is_agent=kind == "AGENT")
    if span.scope.name.endswith(("openai_agents", "openai-agents")):
        if kind == "AGENT" and "agent.name" not in attributes and "graph.node.id" not in attributes:
            return Operation.INVOKE_WORKFLOW
        if kind == "TOOL" and "tool.name" not in attributes:  # A handoff.
            return None
    return _OPERATIONS.get(kind)


def _is_langchain(span: SpanRecord) -> bool:
    return span.scope.name.endswith("langchain")


def _tool(span: SpanRecord, metadata: Mapping[str, Value]) -> None:
    attributes = span.attributes
    result = shown(attributes, "output.value")
    if _is_langchain(span):
        message = from_json(result)
        if langchain.has_tool_failed(message):
            mark_failed(span)
        result = langchain.tool_result(message)
        attributes.update({names.TOOL_RESULT: result})
    attributes.fill(
        {
            names.TOOL_NAME: attributes.text("tool.name") or span.message.name,
            names.TOOL_CALL_ID: attributes.text("tool.id") or as_text(metadata.get("lc_tool_call_id")),
            "gen_ai.tool.description": attributes.text("tool.description"),
            names.TOOL_ARGUMENTS: _arguments(shown(attributes, "input.value")),
            names.TOOL_RESULT: as_payload(result),
        }
    )


def _arguments(value: Value) -> str | None:
    """Some instrumentations record the Python call, with objects that the framework passes in (llamaindex/basic)."""
    call = from_json(value) if '"kwargs"' in as_text(value) else value
    if (given := unwrapped_call(call)) is call:
        return as_payload(value)
    named = as_object(given)
    return as_payload({key: each for key, each in named.items() if not _OBJECT.fullmatch(as_text(each))} or given)


def _agent_or_workflow(span: SpanRecord, operation: str) -> dict[str, Value]:
    """Names it, and returns its content."""
    attributes, name = span.attributes, span.message.name
    if operation == Operation.INVOKE_WORKFLOW:
        attributes.fill({names.WORKFLOW_NAME: name})
    elif name != langchain.UNNAMED_GRAPH:
        attributes.fill({names.AGENT_NAME: name})
    given, produced = shown(attributes, "input.value"), shown(attributes, "output.value")
    if _is_langchain(span):
        return langchain.turn_content(from_json(given), from_json(produced))
    content = {
        names.INPUT_MESSAGES: messages.input_messages(given),
        names.OUTPUT_MESSAGES: messages.output_messages(produced),
    }
    return {key: value for key, value in content.items() if key not in attributes}
