"""Reading the conventional messages on a span. They come from outside, and may have any shape."""

from collections.abc import Mapping
from typing import TypeAlias

from ....collector.agents import names
from ....collector.agents.conventions import UNKNOWN_ERROR
from ....collector.model.attributes import Value, stringify
from ..queries.spans import Span
from .text import line

Fields: TypeAlias = Mapping[str, Value]

_NOT_SPOKEN = ("reasoning", "tool_", "server_tool_")


def read(span: Span, key: str) -> list[Fields]:
    """Messages, or for instructions, parts. What is no list is taken for one text."""
    value = span.attributes.json(key)
    if isinstance(value, list):
        return _objects(value)
    part: Fields = {"type": "text", "content": value}
    return [] if value is None else [{**part, "role": "user", "parts": [part]}]


def parts(messages: list[Fields], kind: str | None = None) -> list[Fields]:
    found = (part for message in messages for part in _objects(message.get("parts")))
    return [part for part in found if kind is None or part.get("type") == kind]


def spoken(parts: list[Fields]) -> str:
    """The text, with a note where an image or a file stands."""
    return "\n\n".join(filter(None, map(_spoken, parts))).strip()


def prompt(messages: list[Fields]) -> str:
    """What the user said since the model last did. A call's input repeats the whole conversation."""
    answered = max((index for index, each in enumerate(messages) if each.get("role") == "assistant"), default=-1)
    return spoken(parts([message for message in messages[answered + 1 :] if message.get("role") == "user"]))


def title(span: Span | None) -> str:
    """What a turn was asked to do."""
    if span is None:
        return ""
    asked = [message for message in read(span, names.INPUT_MESSAGES) if message.get("role") == "user"]
    return line(spoken(parts(asked[-1:])) or span.attributes.text(names.TASK_NAME))


def error(span: Span) -> str:
    if not span.failed:
        return ""
    text = span.attributes.text
    kind = text(names.ERROR_TYPE).removeprefix(UNKNOWN_ERROR).rpartition(".")[2]
    message = span.otlp.status.message or text(names.ERROR_MESSAGE)
    return (message if kind in message[: len(kind) + 16] else f"{kind}: {message}".removesuffix(": ")) or "failed"


def _spoken(part: Fields) -> str:
    kind = stringify(part.get("type"))
    if kind.startswith(_NOT_SPOKEN):
        return ""
    return stringify(part.get("content")) if kind in ("text", "") else f"({line(kind, 40)})"


def _objects(value: Value) -> list[Fields]:
    items = value if isinstance(value, list) else []
    return [item if isinstance(item, Mapping) else {"type": "text", "content": item} for item in items]
