"""What a call was given and what it returned, in the shape of any common model API or tracing decorator."""

from collections.abc import Mapping

from ...collector.agents import names
from ...collector.agents.names import Operation
from ...collector.model.attributes import Value, to_json
from . import messages
from .adapters import langchain
from .content import tool_definitions
from .token_counts import read_usage
from .values import as_list, as_object, as_payload, as_structure, as_text, dig, first

_SETTINGS = {
    **{name: name for name in ("model", "temperature", "top_p", "top_k", "seed", "stream", "max_tokens")},
    **{name: name for name in ("frequency_penalty", "presence_penalty", "stop_sequences")},
    **dict.fromkeys(("max_completion_tokens", "max_output_tokens", "maxOutputTokens"), "max_tokens"),
    "model_name": "model",
    "stop": "stop_sequences",
    "topP": "top_p",
    "topK": "top_k",
}
# `sanitize_inputs_outputs` is smolagents' own switch (smolagents/basic).
_PARTS_OF_A_CALL = frozenset(("args", "kwargs", "sanitize_inputs_outputs"))


def read_request(operation: str, value: Value) -> dict[str, Value]:
    given = unwrapped_call(as_structure(value))
    if operation == Operation.EXECUTE_TOOL:
        return {names.TOOL_ARGUMENTS: as_payload(given)}
    request = as_object(given)
    if operation not in names.MODEL_OPERATIONS:
        return {names.INPUT_MESSAGES: messages.input_messages(request.get("messages") or _only_text(given))}
    fields = {**as_object(request.get("config")), **request}
    history = first(fields, "messages", "contents", "input", "prompt") or given
    if len(as_list(history)) == 1 and as_list(as_list(history)[0]):  # LangChain sends a batch of one conversation.
        history = as_list(history)[0]
    instructions = first(fields, "instructions", "system", "system_instruction", "systemInstruction")
    # Gemini's API groups functions into tools.
    tools = [
        each for tool in as_list(fields.get("tools")) for each in as_list(dig(tool, "function_declarations")) or [tool]
    ]
    return {
        **read_settings(fields),
        names.INPUT_MESSAGES: messages.input_messages(history or None),
        names.SYSTEM_INSTRUCTIONS: messages.system_instructions(dig(instructions, "parts") or instructions),
        names.TOOL_DEFINITIONS: tool_definitions(tools),
    }


def read_response(operation: str, value: Value) -> dict[str, Value]:
    returned = as_structure(value)
    response = as_object(returned)
    if operation == Operation.EXECUTE_TOOL:
        return {names.TOOL_RESULT: langchain.tool_result(returned if response or returned != value else value)}
    if operation not in names.MODEL_OPERATIONS:
        answer = list(as_list(response.get("messages"))[-1:]) or as_text(response.get("text")) or _only_text(returned)
        return {names.OUTPUT_MESSAGES: messages.output_messages(answer)}
    listed = _replies(returned)
    about = as_object(first(as_object(next(iter(as_list(listed)), listed)), "meta", "response_metadata"))
    # A framework may pass on what the provider said beside its own reply, or within it.
    fields = {**about, **response, **as_object(first(response, "raw", "llm_output"))}
    reason = as_text(first(fields, "finish_reason", "finishReason", "stop_reason"))
    replies = [] if operation == Operation.EMBEDDINGS else messages.replies(listed, reason)
    return {
        **read_usage(first(fields, "usage", "usage_metadata", "usageMetadata", "token_usage")),
        names.RESPONSE_ID: as_text(first(fields, "id", "response_id", "responseId")),
        names.RESPONSE_MODEL: as_text(first(fields, "model", "model_name", "model_version", "modelVersion")),
        "openai.response.service_tier": as_text(fields.get("service_tier")),
        names.OUTPUT_MESSAGES: to_json(replies) if replies else None,
        names.FINISH_REASONS: [reply["finish_reason"] for reply in replies] or None,
    }


def read_settings(value: Value) -> dict[str, Value]:
    settings = as_object(as_structure(value))
    return {f"gen_ai.request.{_SETTINGS[key]}": settings[key] for key in settings if key in _SETTINGS}


def unwrapped_call(value: Value) -> Value:
    """A tracing decorator records what a function was called with as `{args, kwargs}`."""
    call = as_object(value)
    if not call or not call.keys() <= _PARTS_OF_A_CALL or not isinstance(call.get("kwargs"), dict):
        return value
    positional, named = as_list(call.get("args")), call["kwargs"]
    if not positional:
        return named
    return positional[0] if len(positional) == 1 and not named else {"args": positional, "kwargs": named}


def _only_text(value: Value) -> Value:
    """The prompt of `{"question": "…"}` is that text. Anything else is the application's own, and is kept whole."""
    members = list(as_object(value).values())
    return members[0] if len(members) == 1 and isinstance(members[0], str) else value or None


def _replies(returned: Value) -> Value:
    response = as_object(returned)
    if choices := as_list(first(response, "choices", "candidates")):
        return [_choice(as_object(each)) for each in choices]
    if batches := as_list(response.get("generations")):
        return [_choice(as_object(each)) for each in as_list(batches[0])]
    if items := as_list(response.get("output")):  # The Responses API lists the parts of its one reply as items.
        return {"parts": [part for item in items for part in as_list(messages.message(item, "")["parts"])]}
    if "text" in response and "role" not in response:
        calls = [{**as_object(call), "type": "tool_call"} for call in as_list(response.get("toolCalls"))]
        return {"content": response["text"], "tool_calls": calls}
    if listed := as_list(first(response, "replies", "messages")):
        return listed
    is_wrapped = "role" not in response and as_object(first(response, "message", "content"))
    return is_wrapped or returned or None


def _choice(choice: Mapping[str, Value]) -> Value:
    about = as_object(choice.get("generation_info")) or choice
    reply = messages.message(first(choice, "message", "content", "text"), "assistant")
    return {**reply, "finish_reason": first(about, "finish_reason", "finishReason")}
