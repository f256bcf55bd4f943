"""Finds a model's hidden reasoning, in the shapes that providers and frameworks give it."""

import re
from typing import Any, cast

from ...collector.model.attributes import from_json, to_json
from .rule import lazy_scan

NOT_STORED = "[not stored]"

_triggers = lazy_scan(
    rb"""(?:["'_](?:reasoning|thinking)|["']thought)(?:\\*["']\s*[,})]|(?:_?(?:content|text|details))?"""
    rb"""\\*["']\s*:\s*(?:\\*["'][^"'\\]|\\*["']\\+n|\[\s*[^\s\]]|true))|<think(?:ing)?>"""
)
"""A part's type, or a member with something in it."""
_TYPES = ("reasoning", "thinking", "redacted_thinking")
_MEMBERS = ("reasoning_content", "reasoning_details", "reasoningContent", "thinking_blocks")
_TYPED_PART = re.compile(rf"""type\\*["']?\s*[:=]\s*\\*["'](?:{"|".join(_TYPES)})\\*["']|{"|".join(_MEMBERS)}""")
_MOST_DEPTH = 64


def is_spoken_of(text: bytes) -> bool:
    """A rough test for a short text, which holds wherever `may_be_in` does."""
    small = text.lower()
    return b"reasoning" in small or b"thinking" in small or b"thought" in small or b"<think>" in small


def may_be_in(text: bytes) -> bool:
    return bool(_triggers(text))


def is_part(item: object) -> bool:
    members = cast("dict[str, Any]", item) if isinstance(item, dict) else {}
    return members.get("type") in _TYPES or members.get("thought") is True


def removed_from(item: dict[str, Any]) -> dict[str, Any]:
    """A message or a part, without the reasoning among its own members and in its own text."""
    kept = {key: value for key, value in item.items() if not key.startswith(("reasoning", "thinking"))}
    if isinstance(content := kept.get("content"), str):
        kept["content"] = _removed_from_text(content)
    return kept


def _removed_from_text(text: str) -> str:
    if opening := re.match(r"\s*<(think(?:ing)?)>", text):
        return text.partition(f"</{opening[1]}>")[2].lstrip()
    # A framework's whole state, or messages that the sender cut short, arrive as the text of one message.
    if text[:64].lstrip().startswith(("[", "{")) and _TYPED_PART.search(text):
        state = from_json(text)
        return to_json(_pruned(state, 0)) if isinstance(state, list | dict) else NOT_STORED
    return text


def _pruned(value: object, depth: int) -> Any:
    """Here a member called just `reasoning` stays, since it is as likely a field of the answer."""
    if depth > _MOST_DEPTH:
        return NOT_STORED
    if isinstance(value, list):
        return [_pruned(item, depth + 1) for item in cast("list[object]", value) if not is_part(item)]
    if isinstance(value, dict):
        members = cast("dict[str, object]", value).items()
        return {key: _pruned(each, depth + 1) for key, each in members if key not in _MEMBERS and not is_part(each)}
    return value
