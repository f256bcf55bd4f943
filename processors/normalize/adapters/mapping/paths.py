"""Paths such as `reply.choices[0].text`, which lead through attributes, objects, lists and JSON held in strings."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TypeAlias

import msgspec

from .....collector.model.attributes import Attributes, Value, from_json
from ...values import as_list, as_object

Steps: TypeAlias = tuple[str | int, ...]

ROOTS = ("$name", "$body", "$scope", "$events", "$file", "$first")

_STEP = re.compile(r"\[(-?\d{1,9})\]|([^.\[\]]+)")
_PATH = re.compile(r"[^.\[\]]+(?:\.[^.\[\]]+|\[-?\d{1,9}\])*")


@cache
def steps_of(path: str) -> Steps:
    """Raises `ValueError`."""
    if not _PATH.fullmatch(path):
        raise ValueError("expected a path such as usage.tokens or choices[0].text")
    steps = tuple(name or int(index) for index, name in _STEP.findall(path))
    if path.startswith("$") and steps[0] not in ROOTS:
        raise ValueError(f"a path that begins with `$` begins with one of {', '.join(ROOTS)}")
    return steps


@cache
def _splits(steps: Steps) -> tuple[tuple[str, Steps], ...]:
    """Each key that a path may begin with, and the rest. A key may have dots of its own, so the longest is first."""
    length = next((n for n, step in enumerate(steps) if isinstance(step, int)), len(steps))
    return tuple((".".join(map(str, steps[:taken])), steps[taken:]) for taken in range(length, 0, -1))


@cache
def first_keys(path: str) -> tuple[str, ...]:
    """The attributes of which one must be there for a path to lead anywhere. None for a path that begins with `$`."""
    return () if path.startswith("$") else tuple(key for key, _ in _splits(steps_of(path)))


class Found(msgspec.Struct):
    value: Value
    holder: str
    """The attribute or member that the path began with."""


class Walker:
    """Follows the paths of one record, and parses each JSON string on the way once."""

    def __init__(self) -> None:
        self._parsed: dict[str, Value] = {}

    def find(self, members: Mapping[str, Value] | Attributes, steps: Steps) -> Found | None:
        for key, rest in _splits(steps):
            if key in members and (value := self.follow(members.get(key), rest)) is not None:
                return Found(value, key)
        return None

    def follow(self, value: Value, steps: Steps) -> Value:
        if not steps:
            return value
        if isinstance(value, str):
            if value not in self._parsed:
                self._parsed[value] = from_json(value)
            value = self._parsed[value]
        if isinstance(steps[0], int):
            return self.follow(_item(as_list(value), steps[0]), steps[1:])
        found = self.find(as_object(value), steps)
        return found.value if found else None


def _item(items: Sequence[Value], index: int) -> Value:
    return items[index] if -len(items) <= index < len(items) else None
