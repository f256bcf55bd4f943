"""Messages in the shapes of the model APIs, turned into the conventional `{role, parts}`."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from ...collector.model.attributes import Value, from_json, stringify, to_json
from .values import as_object, as_text, first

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
        ended = finish_reason(given) if given else "stop"
        # Some APIs say `stop` also when they ask for a tool.
        is_call = ended == "stop" and "tool_call" in _types(reply["parts"])
        reply["finish_reason"] = "tool_call" if is_call else ended or "stop"
        converted.append(reply)
    return converted


def system_instructions(value: Value) -> str | None:
    converted = parts(value)
    return to_json(converted) if converted else None


def message(value: Value, default_role: str) -> dict[str, Any]:
    if isinstance(value, str):
        return {"role": default_role, "parts": parts(value)}
    source = value if isinstance(value, dict) and "role" in value and "lc" not in value else _unwrapped(value)
    content = first(source, "parts", "content")
    if call_id := source.get("tool_call_id"):
        converted = [_tool_response({"id": call_id, "response": content})]
    else:
        converted = parts(content.get("parts", content) if isinstance(content, dict) else content)
    if (thought := source.get("reasoning_content") or source.get("reasoning")) and isinstance(thought, str):
        converted.insert(0, {"type": "reasoning", "content": thought})
    if calls := source.get("tool_calls"):
        # Some sources list a call both in the content and beside it.
        converted += [call for call in parts(calls) if call not in converted]
    result: dict[str, Any] = {"role": _role(source.get("role"), converted, default_role), "parts": converted}
    if (name := source.get("name")) and isinstance(name, str):
        result["name"] = name
    return result


def parts(content: Value) -> list[Fields]:
    if isinstance(content, str):
        return [{"type": "text", "content": content}] if content else []
    return [_part(item) for item in _items(content)]


def is_part(value: Value) -> bool:
    source = as_object(value)
    return "type" in source or not source.keys().isdisjoint((*_BY_MEMBER, "image", "document", "video", "cachePoint"))


def _items(value: Value) -> list[Value]:
    if isinstance(value, list):
        return [item for item in value if item is not None and item != ""]
    return [] if value is None or value == "" else [value]


def _unwrapped(value: Value) -> Fields:
    """A message that does not come as a plain object with a `role`."""
    source = as_object(value)
    if "lc" in source:
        source = as_object(source.get("kwargs")) or source
    if "role" in source:
        return source
    if source.get("type") in _TYPES_OF_MESSAGES:
        return {**source, "role": source["type"]}
    if as_text(source.get("type")) in _BY_TYPE or source.keys().isdisjoint(("parts", "content", "tool_calls")):
        # Bare content, or an item of a list in which calls and results stand beside the messages.
        return {"parts": [value]}
    return source


def _role(given: Value, parts: list[Fields], default: str) -> str:
    if parts and parts[0]["type"] == "tool_call_response" and len(_types(parts)) == 1:
        return "tool"
    if given and isinstance(given, str):
        return _ROLES.get(role := given.lower(), role)
    return default if _types(parts).isdisjoint(("tool_call", "reasoning")) else "assistant"


def _types(parts: list[Fields]) -> set[str]:
    return {str(part["type"]) for part in parts}


def _part(value: Value) -> Fields:
    if not (value and isinstance(value, dict)):
        return {"type": "text", "content": stringify(value)}
    if (kind := value.get("type")) and isinstance(kind, str):
        return _BY_TYPE[kind](value) if kind in _BY_TYPE else value
    for key, convert in _BY_MEMBER.items():
        if value.get(key) is not None:
            return convert({**value, **as_object(value[key])})
    return {"type": "text", "content": to_json(value)}


def _text(source: Fields) -> Fields:
    kind = "reasoning" if source.get("thought") is True else "text"
    return {"type": kind, "content": stringify(first(source, "content", "text"))}


def _reasoning(source: Fields) -> Fields:
    found = next(filter(None, map(source.get, ("content", "thinking", "reasoning", "text", "summary"))), None)
    pieces = _items(found or source.get("reasoningText"))
    return {"type": "reasoning", "content": "\n".join(stringify(as_object(each).get("text", each)) for each in pieces)}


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
    return None if found is None else stringify(found)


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
