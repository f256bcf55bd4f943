"""A first, generous cut of a very long value, so that `redact` need not read what the real cut will remove.

It keeps several times what the real cut can, since redaction may shorten the text. It takes out only whole items of a
JSON container, and the middle of a long string. The redactor itself picks the ends of such a string, and reads past
each cut to do so, so that no secret is cut in half and missed.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw

from ...collector.plugins.components import Excerpt
from .text import byte_length, note, without_blobs
from .tree import ITEMS_THAT_SHARE, decoded, encode, like_its_neighbours

_LEAST_BUDGET = 4096
_WORTH_CUTTING = 8
"""How many budgets long a value must be."""
_COST_OF_A_MEMBER = 32
_MOST_DEPTH = 24

_decode = partial(decoded, msgspec.json.Decoder(list[Raw] | dict[str, Raw] | str))


def cut_early(text: str, limit: int, excerpt: Excerpt) -> str:
    return _cut_text(text, max(2 * limit, _LEAST_BUDGET), excerpt, 0)


def _cut_text(text: str, budget: int, excerpt: Excerpt, depth: int) -> str:
    """The budget is what to keep at each end."""
    if len(text) <= _WORTH_CUTTING * budget:
        return text
    try:
        value = _decode(text)
    except (msgspec.DecodeError, RecursionError):
        return _keep_ends(text, budget, excerpt)
    cut = _cut_value(value, budget, excerpt, depth)
    return text if depth == 0 and isinstance(value, list) and cut == value else encode(cut).decode()


def _keep_ends(text: str, budget: int, excerpt: Excerpt) -> str:
    head = tail = budget
    # Base64 gives way to a note, and so leaves room for the text beyond it.
    while head < len(text) and len(without_blobs(text[:head])) < budget // 2:
        head *= 2
    while tail < len(text) and len(without_blobs(text[-tail:])) < budget // 2:
        tail *= 2
    if 2 * (head + tail) > len(text):
        return text
    gone = byte_length(text) - byte_length(text[:head] + text[-tail:])  # A slice of the middle would copy nearly all.
    return excerpt(text, 0, head) + note(gone) + excerpt(text, len(text) - tail, len(text))


def _cut_value(value: list[Raw] | dict[str, Raw] | str, budget: int, excerpt: Excerpt, depth: int) -> Any:
    if depth > _MOST_DEPTH:
        return value
    if isinstance(value, str):
        return _cut_text(value, budget, excerpt, depth + 1)
    if isinstance(value, dict):
        members = list(value.items())
        kept = budget // _COST_OF_A_MEMBER
        result = dict(zip(value, _cut_each([raw for _, raw in members[:kept]], budget, excerpt, depth), strict=False))
        if gone := members[kept:]:
            result["agentcol.truncated"] = note(len(encode(dict(gone))) - 1, len(gone))
        return result
    if value and _is_object(value[0]) and "role" in _decode(value[0]):
        # Each message is cut alike in every call that repeats it, so that `redact` knows it again.
        return [_cut_each([message], budget, excerpt, depth)[0] for message in value]
    first, last = _count_within(value, budget), len(value) - _count_within(reversed(value), budget)
    if first >= last:
        return _cut_each(value, budget, excerpt, depth)
    items = _cut_each(value[:first] + value[last:], budget, excerpt, depth)
    gone = note(sum(map(len, value[first:last])) + last - first, last - first)
    items.insert(first, like_its_neighbours(gone, {} if _is_object(value[first]) else None))
    return items


def _is_object(raw: Raw) -> bool:
    return memoryview(raw)[0] == ord("{")


def _count_within(items: Iterable[Raw], budget: int) -> int:
    """How many items use up the budget. The real cut keeps several large items, each in part."""
    count = spent = 0
    for item in items:
        if spent >= budget:
            break
        count, spent = count + 1, spent + min(len(item) + 1, budget // ITEMS_THAT_SHARE)
    return count


def _cut_each(values: Sequence[Raw], budget: int, excerpt: Excerpt, depth: int) -> list[Any]:
    """The real cut shares its bytes evenly among the large ones."""
    share = max(budget // max(sum(len(raw) > budget for raw in values), 1), _LEAST_BUDGET)
    return [_cut_raw(raw, share, excerpt, depth + 1) if len(raw) > _WORTH_CUTTING * share else raw for raw in values]


def _cut_raw(raw: Raw, budget: int, excerpt: Excerpt, depth: int) -> Any:
    try:
        return _cut_value(_decode(raw), budget, excerpt, depth)
    except msgspec.DecodeError:  # A very long number.
        return raw
