"""OpenLLMetry (Traceloop): its decorators' spans, and model calls in the flattened dialect or the conventional one."""

from ....collector.agents import names
from ....collector.agents.conventions import mark_failed
from ....collector.agents.names import Operation
from ....collector.model.attributes import Value, from_json, to_json
from ....collector.model.records import Record, SpanRecord
from .. import messages
from ..adapter import Arrival
from ..clues import operation_named
from ..content import tool_definitions
from ..exchange import unwrapped_call
from ..flattened import numbered, unflatten
from ..key_cache import prefixed
from ..spans import complete_usage, set_server
from ..values import as_list, as_object, as_payload, as_text, first
from . import langchain
from .genai import GenAI

_KIND, _REQUEST_TYPE, _ENTITY = "traceloop.span.kind", "llm.request.type", "traceloop.entity.name"
_INPUT, _OUTPUT = "traceloop.entity.input", "traceloop.entity.output"
_STATE_COPIES = ("gen_ai.task.input", "gen_ai.task.output")
_PROPERTY = "traceloop.association.properties."
_LANGCHAIN = "opentelemetry.instrumentation.langchain"
_FLATTENED = ("gen_ai.prompt.", "gen_ai.completion.", "llm.request.functions.")
_FLATTENED_KEYS = prefixed(*_FLATTENED)
_OWN_KEYS = prefixed("traceloop.", "gen_ai.is_")
_OPERATIONS = {
    "workflow": Operation.INVOKE_WORKFLOW,
    "agent": Operation.INVOKE_AGENT,
    "tool": Operation.EXECUTE_TOOL,
    "chat": Operation.CHAT,
    "completion": Operation.TEXT_COMPLETION,
    "embedding": Operation.EMBEDDINGS,
}
_SUBJECTS = {
    Operation.INVOKE_WORKFLOW: names.WORKFLOW_NAME,
    Operation.INVOKE_AGENT: names.AGENT_NAME,
    Operation.EXECUTE_TOOL: names.TOOL_NAME,
}
_COPIED = {
    # The application picks these keys.
    **{_PROPERTY + key: names.CONVERSATION_ID for key in ("conversation_id", "session_id", "thread_id", "chat_id")},
    _PROPERTY + "lc_agent_name": names.AGENT_NAME,
    **dict.fromkeys(("gen_ai.is_streaming", "llm.is_streaming"), "gen_ai.request.stream"),
    **{f"llm.{key}": f"gen_ai.request.{key}" for key in ("frequency_penalty", "presence_penalty", "top_k")},
}


class OpenLLMetry(GenAI):
    name = "openllmetry"
    priority = -50
    content_advice = "Leave `TRACELOOP_TRACE_CONTENT` unset, or set it to `true`."

    def recognizes(self, record: Record) -> bool:
        if not isinstance(record, SpanRecord):
            return False
        attributes = record.attributes
        if _KIND in attributes or _REQUEST_TYPE in attributes:
            return True
        # It also marks the spans of HTTP clients and databases, which are not an agent's.
        return names.OPERATION in attributes and (record.scope.name == _LANGCHAIN or bool(_OWN_KEYS.among(attributes)))

    def translate(self, span: SpanRecord, arrival: Arrival) -> None:
        attributes = span.attributes
        keys = attributes.keys()
        for old, new in _COPIED.items():
            if old in keys:
                attributes.fill({new: attributes.get(old)})
        self.discard(span, _STATE_COPIES if _INPUT in attributes else ())
        style = attributes.text(_KIND) or attributes.text(_REQUEST_TYPE)
        given = attributes.text(names.OPERATION)
        operation = operation_named(given) or given or _OPERATIONS.get(style) or operation_named(style)
        if span.scope.name == _LANGCHAIN:
            operation = self._langchain(span, operation, arrival)
        elif operation in _SUBJECTS:
            self._decorated(span, operation)
        if operation in ("", "execute_task"):
            attributes.remove((names.OPERATION,))
            return
        attributes[names.OPERATION] = operation
        if operation in names.MODEL_OPERATIONS:
            self._model_call(span)
        elif operation in _SUBJECTS and attributes.text(_ENTITY) != langchain.UNNAMED_GRAPH:
            attributes.fill({_SUBJECTS[Operation(operation)]: attributes.text(_ENTITY)})
            if operation == Operation.INVOKE_WORKFLOW:
                attributes.fill({names.WORKFLOW_NAME: span.message.name})

    def _decorated(self, span: SpanRecord, operation: str) -> None:
        attributes = span.attributes
        given, produced = as_payload(unwrapped_call(attributes.json(_INPUT))), as_payload(attributes.json(_OUTPUT))
        if operation == Operation.EXECUTE_TOOL:
            attributes.fill({names.TOOL_ARGUMENTS: given, names.TOOL_RESULT: produced})
        else:
            attributes.fill(
                {
                    names.INPUT_MESSAGES: messages.input_messages(given),
                    names.OUTPUT_MESSAGES: messages.output_messages(produced),
                }
            )
        self.discard(span, (_INPUT, _OUTPUT))

    def _langchain(self, span: SpanRecord, operation: str, arrival: Arrival) -> str:
        """Its callbacks wrap every value. Returns the span's real operation."""
        attributes = span.attributes
        attributes.remove((names.AGENT_ID,))  # It is new for each run.
        if attributes.text(names.AGENT_NAME) == langchain.UNNAMED_GRAPH:
            attributes.remove((names.AGENT_NAME,))
        if operation not in _SUBJECTS:
            return operation
        given, produced = as_object(attributes.json(_INPUT)), as_object(attributes.json(_OUTPUT))
        holder = span
        if operation == Operation.EXECUTE_TOOL:
            if langchain.has_tool_failed(produced.get("output")):
                mark_failed(span)
            content = {
                names.TOOL_CALL_ID: attributes.text(_PROPERTY + "lc_tool_call_id"),
                names.TOOL_ARGUMENTS: as_payload(first(given, "inputs", "input_str")),
                names.TOOL_RESULT: langchain.tool_result(produced.get("output")),
            }
        else:
            content = langchain.turn_content(given.get("inputs"), produced.get("outputs"))
            if _KIND in attributes and attributes.text(names.PROVIDER) == "langgraph" and span.message.parent_span_id:
                # A graph's run has a second span around this one, which is the agent's.
                operation, holder = "", arrival.parent_of(span)
            elif _KIND in attributes and _PROPERTY + "lc_agent_name" in attributes:
                operation = Operation.INVOKE_AGENT
        if holder is not None and (given or produced):
            holder.attributes.update(content)
            self.discard(span, (_INPUT, _OUTPUT))
        return operation

    def _model_call(self, span: SpanRecord) -> None:
        attributes = span.attributes
        keys = [key for key in _FLATTENED_KEYS.among(attributes) if _is_numbered(key)]
        if keys and attributes.text(names.OPERATION) != Operation.EMBEDDINGS:
            prompts, completions, functions = (unflatten(attributes, keys, prefix) for prefix in _FLATTENED)
            replies = messages.replies([_message(item) for item in completions])
            attributes.fill(
                {
                    names.INPUT_MESSAGES: messages.input_messages([_message(item) for item in prompts]),
                    names.OUTPUT_MESSAGES: to_json(replies) if replies else None,
                    names.FINISH_REASONS: [reply["finish_reason"] for reply in replies] or None,
                    names.TOOL_DEFINITIONS: tool_definitions(functions),
                }
            )
            self.discard(span, keys)
        # What the older release writes for a setting that was not given.
        unset: dict[str, Value] = {"gen_ai.request.reasoning_effort": [], "llm.headers": "None"}
        attributes.remove([key for key, value in unset.items() if attributes.get(key) == value])
        if "server.address" not in attributes:
            set_server(attributes, attributes.text("gen_ai.openai.api_base"))
        total = attributes.integer("gen_ai.usage.total_tokens") or attributes.integer("llm.usage.total_tokens")
        complete_usage(attributes, total)


def _is_numbered(key: str) -> bool:
    """`gen_ai.prompt.name` is a conventional attribute."""
    return not key.startswith("gen_ai.prompt.") or key.split(".", 3)[2].isdecimal()


def _message(item: Value) -> Value:
    source = as_object(item)
    content = source.get("content")
    # Content of several parts is written as JSON.
    blocks = as_list(from_json(content)) if as_text(content).startswith("[{") and "tool_call_id" not in source else ()
    calls = [{**as_object(call), "type": "tool_call"} for call in numbered(source.get("tool_calls"))]
    if source.get("role") == "thinking":
        return {"role": "assistant", "content": [{"type": "reasoning", "content": content}]}
    return {
        **source,
        "content": blocks if blocks and all(map(messages.is_part, blocks)) else content,
        "tool_calls": calls,
    }
