"""When two tool results count as equal. A loop shows only in equal results, so what is new every time is left out."""

import re
from collections.abc import Mapping
from hashlib import blake2b

from ...model.attributes import Value

# Each pattern begins with a literal or one class of characters, which `re` finds many times faster than a choice.
_NOISE = tuple(
    re.compile(pattern)
    for pattern in (
        r"[0-9a-f](?<![0-9a-zA-Z].)(?:"
        r"[0-9a-f]{7}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # A UUID
        r"|x[0-9a-f]{6,}"  # An address
        r"|(?:(?<=[a-f])|(?=[0-9]*[a-f]))[0-9a-f]{7,}\b"  # A hexadecimal id, but no plain number
        r")",
        r"[0-9](?<![\w.].)(?:"
        r"(?:[0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9])?[0-9][:_][0-9]{2}[:_][0-9]{2}(?:[.,_][0-9]+)?"  # A time of day
        r"|[0-9]*(?:[hm] ?[0-9]+){0,2}(?:[.,][0-9]+)? ?(?:[nuµm]?s|(?:milli)?sec(?:ond)?s?)\b(?! left| remaining)"
        r")",
        r"_(?:(?<=req_)|(?<=msg_)|(?<=call_)|(?<=toolu_))\w{8,}",
        r"/tmp/tmp\w{6,}",
    )
)
_NOISY_FIELD = re.compile(
    r"(?:duration|elapsed|latency|took)(?:_?ms|_?seconds)?|timestamp|(?:request|chunk|shell|trace)[ _-]?id",
    re.IGNORECASE,
)
_FIELD_VALUE = re.compile(r"[:=] ?\\?\"?[\w.#-]*[0-9#][\w.#-]*")
_FIELD_NAME = re.compile(rf"(?:{_NOISY_FIELD.pattern})\\?\"?$", re.IGNORECASE)
_DIGEST = re.compile("[0-9a-f]+")
_EDGE = 2048
"""Timings and ids stand near a result's start or end. The middle of a longer one is compared as it is."""
_CHUNK = 2**20
_DEPTH = 4
_MOST_PARTS = 32


def comparable(result: Value, depth: int = _DEPTH) -> Value:
    """A result without its durations, times of day and fresh ids. Other numbers stay: "30% done" is news."""
    if isinstance(result, str):
        if len(result) <= 2 * _EDGE:
            # A sender may give a hash in place of the result.
            return result if _DIGEST.fullmatch(result) else _without_noise(result)
        # The cuts are at line ends, so that they do not move with the length of a duration.
        start = result.find("\n", _EDGE // 2, _EDGE) + 1 or _EDGE
        end = result.rfind("\n", -_EDGE, -_EDGE // 2) + 1 or -_EDGE
        return _without_noise(result[:start]) + _middle(result, start, end % len(result)) + _without_noise(result[end:])
    if depth and isinstance(result, Mapping) and len(result) <= _MOST_PARTS:
        return {key: comparable(value, depth - 1) for key, value in result.items() if not _NOISY_FIELD.fullmatch(key)}
    if depth and isinstance(result, list) and len(result) <= _MOST_PARTS:
        return [comparable(item, depth - 1) for item in result]
    return result


def _middle(text: str, start: int, end: int) -> str:
    """A digest stands in for a very long one, which would else be in memory several times."""
    if end - start <= _CHUNK:
        return text[start:end]
    digest = blake2b()
    for position in range(start, end, _CHUNK):
        digest.update(text[position : min(position + _CHUNK, end)].encode(errors="replace"))
    return digest.hexdigest()


def _without_noise(text: str) -> str:
    for pattern in _NOISE:
        text = pattern.sub("#", text)
    return _FIELD_VALUE.sub(_unless_noisy, text)


def _unless_noisy(value: re.Match[str]) -> str:
    """Such as `"duration_ms": 41`, or Copilot CLI's `<shellId: 3 completed` (`faults/runtimes/copilot-loop`)."""
    return ":#" if _FIELD_NAME.search(value.string, max(value.start() - 20, 0), value.start()) else value[0]
