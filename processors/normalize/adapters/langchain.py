"""LangChain's objects, as the instrumentations that listen to its callbacks serialize them."""

from collections.abc import Mapping

from ....collector.agents import names
from ....collector.model.attributes import Value, from_json
from .. import messages
from ..values import as_list, as_object, as_payload, as_text, first

UNNAMED_GRAPH = "LangGraph"


def turn_content(given: Value, produced: Value) -> dict[str, Value]:
    """What an agent was asked and what it answered, from its graph's state before and after."""
    before, after = _messages(given), _messages(produced)
    return {
        names.INPUT_MESSAGES: messages.input_messages(before or _text(given, "input")),
        names.OUTPUT_MESSAGES: messages.output_messages(after[-1:] or _text(produced, "output")),
    }


def tool_result(value: Value) -> str | None:
    """The content of a tool's message, without the ids that would make every result a new one."""
    fields = _fields(from_json(value))
    return as_payload(fields.get("content") if fields.get("type") == "tool" else value)


def has_tool_failed(value: Value) -> bool:
    """A tool that handles its own errors returns them."""
    fields = _fields(from_json(value))
    return fields.get("type") == "tool" and fields.get("status") == "error"


def _fields(value: Value) -> Mapping[str, Value]:
    source = as_object(value)
    return as_object(first(source, "kwargs", "data")) or source


def _text(state: Value, key: str) -> Value:
    """A state of another shape is the application's own, and is kept whole."""
    return as_text(as_object(state).get(key)) or as_payload(state or None)


def _messages(state: Value) -> list[Value]:
    listed = as_object(state).get("messages")
    return [_message(item) for item in (as_list(listed) if isinstance(listed, list) else [listed]) if item]


def _message(value: Value) -> Value:
    if len(pair := as_list(value)) == 2:
        return {"role": pair[0], "content": pair[1]}
    fields = _fields(value)
    return {"role": fields.get("type"), **fields} if "content" in fields else value
