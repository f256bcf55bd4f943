"""Messages in the shapes of the model APIs, turned into the conventional `{role, parts}`."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from ...collector.model.attributes import Value, from_json, to_json
from .values import as_list, as_object, as_text, first

Fields: TypeAlias = Mapping[str, Value]

_ROLES = {
    **dict.fromkeys(("ai", "aimessagechunk", "model", "tool-call"), "assistant"),
    **dict.fromkeys(("function", "tool-response"), "tool"),
    "human": "user",
    "developer": "system",
}
# LangChain's messages have their role under `type`.
_TYPES_OF_MESSAGES = ("human", "ai", "AIMessageChunk", "system", "tool")
_FINISH_REASONS = {
    spelling: reason
    for reason, spellings in {
        "stop": ("end_turn", "stop_sequence", "completed"),
        "length": ("max_tokens", "max_output_tokens"),
        "tool_call": ("tool_calls", "tool_use", "tooluse", "function_call"),
        "content_filter": ("safety", "refusal", "content_filtered", "guardrail_intervened"),
    }.items()
    for spelling in spellings
}


def finish_reason(spelling: str) -> str:
    spelling = spelling.lower().replace("-", "_").removeprefix("finishreason.")  # A Python enum's name.
    return _FINISH_REASONS.get(spelling, spelling)


def input_messages(value: Value) -> str | None:
    """A list of messages, one message or a user's bare text, as the JSON of `gen_ai.input.messages`."""
    converted = [message(item, "user") for item in _items(value)]
    return to_json(converted) if converted else None


def output_messages(value: Value, reason: str = "") -> str | None:
    """The same for `gen_ai.output.messages`, where each message says why it ended."""
    converted = replies(value, reason)
    return to_json(converted) if converted else None


def replies(value: Value, reason: str = "") -> list[dict[str, Value]]:
    converted: list[dict[str, Value]] = []
    for item in _items(value):
        reply = message(item, "assistant")
        given = as_text(first(as_object(item), "finish_reason", "stop_reason", "finishReason")) or reason
        ended = finish_reason(given) or "stop"
        # Some APIs say `stop` also when they ask for a tool.
        if ended == "stop" and any(as_object(part).get("type") == "tool_call" for part in as_list(reply["parts"])):
            ended = "tool_call"
        converted.append({**reply, "finish_reason": ended})
    return converted


def system_instructions(value: Value) -> str | None:
    converted = parts(value)
    return to_json(converted) if converted else None


def message(value: Value, default_role: str) -> dict[str, Value]:
    source = as_object(value)
    if "lc" in source:
        source = as_object(source.get("kwargs")) or source
    if "role" not in source and source.get("type") in _TYPES_OF_MESSAGES:
        source = {**source, "role": source["type"]}
    is_item = "role" not in source and as_text(source.get("type")) in _BY_TYPE
    if is_item or source.keys().isdisjoint(("role", "parts", "content", "tool_calls")):
        # Bare content, or an item of a list in which calls and results stand beside the messages.
        source = {"parts": [value]}
    role = as_text(source.get("role")).lower()
    content = first(source, "parts", "content")
    if source.get("tool_call_id"):
        content = [{"type": "tool_call_response", "id": source["tool_call_id"], "response": content}]
    converted = parts(as_object(content).get("parts", content))
    if thought := as_text(first(source, "reasoning_content", "reasoning")):
        converted.insert(0, {"type": "reasoning", "content": thought})
    # Some sources list a call both in the content and beside it.
    converted += [call for call in parts(source.get("tool_calls")) if call not in converted]
    types = {as_text(as_object(part).get("type")) for part in converted}
    if types == {"tool_call_response"}:
        role = "tool"
    elif not role:
        role = default_role if types.isdisjoint(("tool_call", "reasoning")) else "assistant"
    result: dict[str, Value] = {"role": _ROLES.get(role, role), "parts": converted}
    if name := as_text(source.get("name")):
        result["name"] = name
    return result


def parts(content: Value) -> list[Value]:
    return [_part(item) for item in _items(content)]


def is_part(value: Value) -> bool:
    source = as_object(value)
    return "type" in source or not source.keys().isdisjoint((*_BY_MEMBER, "image", "document", "video", "cachePoint"))


def _items(value: Value) -> list[Value]:
    return [item for item in (as_list(value) if isinstance(value, list) else [value]) if item not in (None, "")]


def _part(value: Value) -> Fields:
    source = as_object(value)
    if not source:
        return {"type": "text", "content": _string(value)}
    kind = as_text(source.get("type"))
    if convert := _BY_TYPE.get(kind):
        return convert(source)
    if kind:
        return source
    for key, convert in _BY_MEMBER.items():
        if source.get(key) is not None:
            return convert({**source, **as_object(source[key])})
    return {"type": "text", "content": to_json(source)}


def _string(value: Value) -> str:
    return value if isinstance(value, str) else "" if value is None else to_json(value)


def _text(source: Fields) -> Fields:
    kind = "reasoning" if source.get("thought") is True else "text"
    return {"type": kind, "content": _string(first(source, "content", "text"))}


def _reasoning(source: Fields) -> Fields:
    found = next(filter(None, map(source.get, ("content", "thinking", "reasoning", "text", "summary"))), None)
    pieces = _items(found or source.get("reasoningText"))
    return {"type": "reasoning", "content": "\n".join(_string(as_object(each).get("text", each)) for each in pieces)}


def _image(source: Fields) -> Fields:
    holder = first(source, "image_url", "source") or source
    url = as_text(holder) or as_text(as_object(holder).get("url"))
    mime_type, content = as_object(holder).get("media_type"), as_object(holder).get("data")
    if url.startswith("data:"):
        header, _, content = url.removeprefix("data:").partition(",")
        mime_type = header.partition(";")[0]
    if isinstance(content, str):
        return {"type": "blob", "modality": "image", "mime_type": as_text(mime_type) or None, "content": content}
    return {"type": "uri", "modality": "image", "uri": url} if url else source


def _call_id(source: Fields) -> Value:
    found = first(source, "call_id", "toolCallId", "tool_use_id", "toolUseId", "tool_call_id", "ref", "id")
    return None if found is None else _string(found)


def _tool_call(source: Fields) -> Fields:
    function = as_object(source.get("function")) or source
    return {
        "type": "tool_call",
        "id": _call_id(source),
        "name": as_text(first(function, "name", "toolName", "tool_name")),
        "arguments": from_json(first(function, "arguments", "input", "args")),
    }


def _tool_response(source: Fields) -> Fields:
    response = first(source, "response", "result", "output", "content")
    return {"type": "tool_call_response", "id": _call_id(source), "response": response}


_BY_TYPE: dict[str, Callable[[Fields], Fields]] = {
    **dict.fromkeys(("text", "input_text", "output_text"), _text),
    **dict.fromkeys(("reasoning", "thinking", "redacted_thinking"), _reasoning),
    **dict.fromkeys(("image", "image_url", "input_image"), _image),
    **dict.fromkeys(("tool_call", "tool-call", "toolCall", "tool_use", "function", "function_call"), _tool_call),
    **dict.fromkeys(("tool_call_response", "tool-result", "tool_result", "function_call_output"), _tool_response),
}
# Some APIs give a part no type, and name its one member instead.
_BY_MEMBER: dict[str, Callable[[Fields], Fields]] = {
    "text": _text,
    **dict.fromkeys(("reasoningContent", "reasoning"), _reasoning),
    **dict.fromkeys(("toolUse", "toolRequest", "tool_call", "functionCall", "function_call", "function"), _tool_call),
    **dict.fromkeys(
        ("toolResult", "toolResponse", "tool_call_result", "functionResponse", "function_response"), _tool_response
    ),
}
