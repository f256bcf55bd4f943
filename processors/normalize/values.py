"""Reading JSON of an uncertain shape. A value of another type than expected reads as an empty one."""

import re
from collections.abc import Mapping, Sequence

from ...collector.model.attributes import Value, as_number, from_json, to_json

_WORD = re.compile(r"[A-Z]?[a-z\d]+|[A-Z]+(?![a-z])")


def as_object(value: Value) -> Mapping[str, Value]:
    return value if isinstance(value, dict) else {}


def as_list(value: Value) -> Sequence[Value]:
    return value if isinstance(value, list) else ()


def as_text(value: Value) -> str:
    return value if isinstance(value, str) else ""


def as_count(value: Value) -> int | None:
    """A whole number that is not negative, also one that was sent as text."""
    number = value if type(value) is int else as_number(value)
    return int(number) if number is not None and 0 <= number < 2**53 else None


def as_payload(value: Value) -> str | None:
    """A tool's arguments or result as the string that a span holds: text as it is, anything else as JSON."""
    return value if value is None or isinstance(value, str) else to_json(value)


def first(source: Mapping[str, Value], *keys: str) -> Value:
    """The value of the first of several spellings that is there."""
    for key in keys:
        if (value := source.get(key)) is not None:
            return value
    return None


def dig(value: Value, *path: str) -> Value:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def unquoted(value: Value) -> Value:
    """Text that was written as JSON, without its quotes. Any other value comes back as it is."""
    return from_json(value) if isinstance(value, str) and value.startswith('"') else value


def as_structure(value: Value) -> Value:
    """The object, list or quoted text that a string holds. Text that merely parses, such as `42`, stays text."""
    parsed = from_json(value)
    return parsed if isinstance(parsed, list | dict | str) else value


def words_of(key: str) -> tuple[str, ...]:
    """`mlflow.chat.tokenUsage` has the words mlflow, chat, token and usage."""
    return tuple(word.lower() for word in _WORD.findall(key))
