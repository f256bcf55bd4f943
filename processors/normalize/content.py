"""Makes the conventional content attributes JSON strings that fit their schemas."""

from collections.abc import Callable, Container
from typing import Any, Literal

import msgspec

from ...collector.agents import names
from ...collector.model.attributes import Attributes, Value, from_json, to_json
from . import messages
from .values import as_list, as_object, as_payload, as_text, first


# Most content is right as it comes. These structs let the JSON parser confirm that, without a walk in Python.
class _Text(msgspec.Struct, tag="text", gc=False):
    content: str


class _Reasoning(_Text, tag="reasoning"):
    pass


class _ToolCall(msgspec.Struct, tag="tool_call", gc=False):
    name: str
    arguments: dict[str, msgspec.Raw] | None = None


class _ToolResponse(msgspec.Struct, tag="tool_call_response", gc=False):
    response: msgspec.Raw


class _User(msgspec.Struct, tag="user", tag_field="role", gc=False):
    parts: list[_Text]


class _System(_User, tag="system"):
    pass


class _Tool(msgspec.Struct, tag="tool", tag_field="role", gc=False):
    parts: list[_Text | _ToolResponse]


class _Assistant(msgspec.Struct, tag="assistant", tag_field="role", gc=False):
    parts: list[_Text | _Reasoning | _ToolCall]


class _Output(msgspec.Struct, gc=False):
    role: Literal["assistant"]
    parts: list[_Text | _Reasoning | _ToolCall]
    finish_reason: Literal["stop", "length", "content_filter", "tool_call", "error"]


class _Definition(msgspec.Struct, gc=False):
    type: str
    name: str


_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")


def tool_definitions(value: Value) -> str | None:
    definitions: list[Value] = []
    for item in as_list(value):
        source = as_object(from_json(item)) or {"name": item}
        tool = as_object(source.get("function")) or source
        kind = as_text(source.get("type"))
        # A provider's built-in tool has only its type.
        definition: dict[str, Value] = {"type": kind or "function", "name": as_text(tool.get("name")) or kind}
        if description := as_text(tool.get("description")):
            definition["description"] = description
        if (parameters := from_json(first(tool, *_SCHEMA_KEYS))) is not None:
            definition["parameters"] = parameters
        definitions.append(definition)
    return to_json(definitions) if definitions else None


def _structure(value: Value) -> Value:
    """Text that merely parses as JSON, such as `42`, stays text."""
    parsed = from_json(value)
    return parsed if isinstance(parsed, list | dict) else value


_FORMS: dict[str, tuple[msgspec.json.Decoder[Any], Callable[[Value, str], str | None]]] = {
    names.INPUT_MESSAGES: (
        msgspec.json.Decoder(list[_User | _System | _Tool | _Assistant]),
        lambda value, _: messages.input_messages(value),
    ),
    names.OUTPUT_MESSAGES: (msgspec.json.Decoder(list[_Output]), messages.output_messages),
    names.SYSTEM_INSTRUCTIONS: (
        msgspec.json.Decoder(list[_Text]),
        lambda value, _: messages.system_instructions(value),
    ),
    names.TOOL_DEFINITIONS: (msgspec.json.Decoder(list[_Definition]), lambda value, _: tool_definitions(value)),
}


def conform_content(attributes: Attributes, converted: Container[str]) -> None:
    keys = attributes.keys()
    for key, (decoder, convert) in _FORMS.items():
        if key in keys and key not in converted and not _fits(attributes.text(key), decoder):
            reasons = as_list(attributes.get(names.FINISH_REASONS))
            text = convert(_structure(attributes.get(key)), as_text(reasons[0]) if reasons else "")
            if text is None:
                attributes.remove((key,))
            else:
                attributes[key] = text
    for key in (names.TOOL_ARGUMENTS, names.TOOL_RESULT):
        if key in keys and not attributes.message(key).HasField("string_value"):
            attributes[key] = as_payload(attributes.get(key)) or ""


def _fits(text: str, decoder: msgspec.json.Decoder[Any]) -> bool:
    try:
        decoder.decode(text)
    except (msgspec.MsgspecError, RecursionError):
        return False
    return True
