"""Reading what a normalized span says, to show it to a person. It comes from outside, and may have any shape."""

from collections.abc import Mapping
from typing import TypeAlias

import msgspec

from ..model.attributes import Attributes, Value, stringify
from . import names
from .conventions import UNKNOWN_ERROR

Fields: TypeAlias = Mapping[str, Value]

_NOT_SPOKEN = ("reasoning", "tool_", "server_tool_")
_KEEPING_DIGITS = msgspec.json.Decoder(float_hook=msgspec.Raw)


def as_written(value: Value) -> Value:
    """Like `from_json`, but `stringify` gives a fraction back with its own digits: version 1.10 is not 1.1."""
    try:
        return _KEEPING_DIGITS.decode(value) if isinstance(value, str) else value
    except (msgspec.MsgspecError, RecursionError):
        return value


def read(attributes: Attributes, key: str) -> list[Fields]:
    """Messages, or for instructions, parts. What is no list is taken for one text."""
    value = as_written(attributes.get(key))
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


def of_role(messages: list[Fields], role: str) -> list[Fields]:
    return [message for message in messages if message.get("role") == role]


def unanswered(messages: list[Fields]) -> list[Fields]:
    """What came since the model last spoke. A call's input repeats the whole conversation."""
    answered = max((index for index, each in enumerate(messages) if each.get("role") == "assistant"), default=-1)
    return messages[answered + 1 :]


def last_prompt(attributes: Attributes) -> str:
    return spoken(parts(of_role(read(attributes, names.INPUT_MESSAGES), "user")[-1:]))


def cause(attributes: Attributes, status_message: str) -> str:
    """Of a failed span: the kind of error, unless the message begins with it, and the message."""
    kind = attributes.text(names.ERROR_TYPE).removeprefix(UNKNOWN_ERROR).rpartition(".")[2]
    message = status_message or attributes.text(names.ERROR_MESSAGE)
    return (message if kind in message[: len(kind) + 16] else f"{kind}: {message}".removesuffix(": ")) or "failed"


def _spoken(part: Fields) -> str:
    kind = stringify(part.get("type"))
    if kind.startswith(_NOT_SPOKEN):
        return ""
    return stringify(part.get("content")) if kind in ("text", "") else f"({kind[:40]})"


def _objects(value: Value) -> list[Fields]:
    items = value if isinstance(value, list) else []
    return [item if isinstance(item, Mapping) else {"type": "text", "content": item} for item in items]
