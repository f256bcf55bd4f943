"""A model call's span, where nearly everything is said twice: flattened, and as the API's own JSON."""

from collections.abc import Mapping
from contextlib import suppress

import msgspec

from .....collector.agents import names
from .....collector.model.attributes import Attributes, Value, from_json, to_json
from .....collector.model.records import SpanRecord
from ... import messages
from ...content import tool_definitions
from ...cost.reported import read_response
from ...exchange import read_settings
from ...flattened import numbered, unflatten
from ...spans import complete_usage
from ...values import as_list, as_object, as_text, dig, first

HIDDEN = "__REDACTED__"
PARAMETERS = "llm.invocation_parameters"
CONTENT_PARAMETERS = (
    "instructions",
    "system",
    "system_instruction",
    "messages",
    "input",
    "prompt",
    "tools",
    "functions",
)
FLATTENED = ("llm.input_messages.", "llm.output_messages.", "llm.tools.")

_COPIED = {
    "llm.request.model_name": names.REQUEST_MODEL,
    "llm.response.model_name": names.RESPONSE_MODEL,
    "llm.token_count.prompt": names.INPUT_TOKENS,
    "llm.token_count.completion": names.OUTPUT_TOKENS,
    "llm.token_count.prompt_details.cache_read": names.CACHE_READ_TOKENS,
    "llm.token_count.prompt_details.cache_write": names.CACHE_CREATION_TOKENS,
    "llm.token_count.completion_details.reasoning": names.REASONING_TOKENS,
    "llm.cost.total": names.COST,
}


class _Identified(msgspec.Struct, gc=False):
    id: str | None = None


class _Response(_Identified):
    llm_output: _Identified | None = None


_RESPONSE = msgspec.json.Decoder(_Response)


def read_facts(attributes: Attributes, parameters: Mapping[str, Value]) -> None:
    """All but the content."""
    attributes.fill(_copied(attributes))
    response = attributes.text("output.value")
    attributes.fill(read_settings(parameters))
    model = attributes.text("llm.model_name") or attributes.text("embedding.model_name")
    attributes.fill(
        {
            names.PROVIDER: attributes.text("llm.provider") or attributes.text("llm.system"),
            names.REQUEST_MODEL: model,
            names.RESPONSE_MODEL: model if names.INPUT_TOKENS in attributes else None,
            names.RESPONSE_ID: _response_id(response),
        }
    )
    read_response(attributes, response)
    complete_usage(attributes, attributes.integer("llm.token_count.total"))


def read_totals(attributes: Attributes) -> None:
    """Of a span that is no model call. It may be all that reports the calls within it."""
    if usage := _copied(attributes):
        attributes.fill({**usage, names.REQUEST_MODEL: attributes.text("llm.model_name")})


def read_content(span: SpanRecord, flattened: list[str], parameters: Mapping[str, Value]) -> dict[str, Value]:
    attributes = span.attributes
    inputs, outputs, tools = (unflatten(attributes, flattened, prefix) for prefix in FLATTENED)
    history = [_message(item) for item in inputs]
    # The SDK keeps 128 attributes, which a long conversation outgrows.
    if not history or span.message.dropped_attributes_count:
        history = _history(attributes, parameters) or history
    replies = _replies([_message(item) for item in outputs], attributes)
    return {
        names.INPUT_MESSAGES: messages.input_messages(history),
        names.OUTPUT_MESSAGES: to_json(replies) if replies else None,
        names.FINISH_REASONS: [replies[-1]["finish_reason"]] if outputs else attributes.get("llm.finish_reason"),
        names.TOOL_DEFINITIONS: tool_definitions(
            [dig(item, "tool", "json_schema") for item in tools] or parameters.get("tools")
        ),
    }


def shown(attributes: Attributes, key: str) -> Value:
    """A value, unless the instrumentation was told to hide it."""
    value = attributes.get(key)
    return None if value == HIDDEN else value


def _copied(attributes: Attributes) -> dict[str, Value]:
    keys = attributes.keys()
    return {new: attributes.get(old) for old, new in _COPIED.items() if old in keys}


def _response_id(text: str) -> str | None:
    with suppress(msgspec.MsgspecError, RecursionError):
        response = _RESPONSE.decode(text)
        return response.id or (response.llm_output and response.llm_output.id)
    return None


def _history(attributes: Attributes, parameters: Mapping[str, Value]) -> list[Value]:
    text = shown(attributes, "input.value")
    request = from_json(text)
    fields = {**parameters, **as_object(request)}
    given = first(fields, "messages", "input", "contents", "prompt") or (request if as_list(request) else text)
    listed = list(as_list(given)) or ([given] if given else [])
    if len(listed) == 1 and isinstance(listed[0], list):  # LangChain sends a batch of one conversation.
        listed = [_unwrapped(item) for item in listed[0]]
    instructions = first(fields, "instructions", "system")
    return [{"role": "system", "content": instructions}, *listed] if instructions and listed else listed


def _unwrapped(item: Value) -> Value:
    fields = as_object(dig(item, "kwargs"))
    return {"role": fields.get("type"), **fields} if fields else item


def _replies(outputs: list[Value], attributes: Attributes) -> list[dict[str, Value]]:
    reason = attributes.text("llm.finish_reason")
    replies = messages.replies(outputs or shown(attributes, "output.value"), reason)
    if len(replies) > 1 and attributes.text(names.RESPONSE_ID).startswith("resp_"):
        # The Responses API lists the parts of its one reply as items.
        return messages.replies({"parts": [part for reply in replies for part in as_list(reply["parts"])]}, reason)
    return replies


def _message(item: Value) -> Value:
    source = as_object(dig(item, "message"))
    parts = [part for each in numbered(source.get("contents")) if (part := _part(as_object(each)))]
    text = source.get("content")
    if text not in (None, HIDDEN) and not any(part["type"] == "text" for part in parts):
        parts.insert(0, {"type": "text", "content": text})
    calls: list[Value] = [dig(each, "tool_call") for each in numbered(source.get("tool_calls"))]
    if name := source.get("function_call_name"):
        calls.append({"function": {"name": name, "arguments": source.get("function_call_arguments_json")}})
    is_result = "tool_call_id" in source and len(parts) == 1
    return {
        "role": source.get("role") or ("assistant" if calls else ""),
        "name": source.get("name"),
        "tool_call_id": source.get("tool_call_id"),
        "content": parts[0].get("content", parts) if is_result else parts,
        "tool_calls": calls,
    }


def _part(item: Mapping[str, Value]) -> Mapping[str, Value] | None:
    if call := as_object(item.get("tool_call")):
        return {**call, "type": "tool_call"}
    content = as_object(item.get("message_content"))
    if url := dig(content, "image", "image", "url"):
        return None if url == HIDDEN else {"type": "image_url", "image_url": url}
    text = content.get("text")
    is_reasoning = as_text(content.get("type")) in ("reasoning", "thinking")
    return None if text in (None, HIDDEN) else {"type": "reasoning" if is_reasoning else "text", "content": text}
