"""Cutting a JSON value to a size, so that it keeps its shape and a list of messages still fits its schema.

A container first picks the children that it can give a useful share, and shares out the rest of its bytes evenly among
those. A function here returns None for a value that cannot be made to fit, and its container then leaves that out.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import msgspec

from ...collector.model.framing.json_text import mend_surrogates
from .text import NOTE, byte_length, cut_text, may_hold_blob, note, noted_bytes, without_blobs

T = TypeVar("T")
Note: TypeAlias = Callable[[str, Any], Any]
"""Makes the item that stands for those left out of a list, from its text and the first of them."""

ITEMS_THAT_SHARE = 8
"""How many large items of a list are kept, each in part."""

_MOST_DEPTH = 48
_DEPTH_OF_A_STRING = 12
_DIGITS_OF_AN_EARLIER_CUT = 12
_LEAST_ITEM = 200
_LEAST_MEMBER = 40
_LONGEST_LABEL = 256
_LABEL = re.compile(r"(?:.*[_.-])?(?:id|uuid|name|type|role|model|modality|reason)|.*[a-z](?:Id|ID|Name|Type|Reason)")
_BULKY = ("parts", "content", "response", "arguments")
_REQUIRED = frozenset(
    {"role", "parts", "type", "finish_reason", "name", "content", "response", "id", "modality", "uri", "file_id"}
)

encode = msgspec.json.Encoder().encode
# A fraction stays as it was written.
_decoder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(float_hook=lambda text: msgspec.Raw(text.encode()))


class Fitted(NamedTuple):
    value: Any
    size: int


def is_label(key: str, size: int) -> bool:
    """Whether a string is an id or a name, which is of use only whole."""
    return size <= _LONGEST_LABEL and len(key) <= _LONGEST_LABEL and bool(_LABEL.fullmatch(key))


def decoded(decoder: msgspec.json.Decoder[T], text: str | bytes | msgspec.Raw) -> T:
    try:
        return decoder.decode(text)
    except msgspec.DecodeError:
        # JavaScript writes half a character where it has cut a string.
        return decoder.decode(mend_surrogates(text if isinstance(text, str) else bytes(text).decode()))


def parse(text: bytes) -> Any:
    """The object, list or string that a text holds, or None."""
    if not text[:64].lstrip().startswith((b"{", b"[", b'"')):
        return None
    try:
        return decoded(_decoder, text)
    except msgspec.DecodeError:
        return None
    except RecursionError:
        return note(len(text))


def text_part(text: str, _first: Any) -> Any:
    return {"type": "text", "content": text}


def like_its_neighbours(text: str, first: Any) -> Any:
    if not isinstance(first, dict):
        return text
    item = cast("dict[str, Any]", first)
    if "role" not in item:
        return {"truncated": text}
    labels = {key: item[key] for key in ("role", "finish_reason") if key in item}
    return labels | ({"parts": [text_part(text, None)]} if "parts" in item else {"content": text})


def strip_blobs(value: Any, depth: int = 0) -> Any:
    if isinstance(value, str):
        inner = parse(value.encode()) if depth < _MOST_DEPTH and may_hold_blob(value) else None
        if inner is None:
            return without_blobs(value)
        stripped = strip_blobs(inner, depth + _DEPTH_OF_A_STRING)
        return value if stripped == inner else encode(stripped).decode()
    if isinstance(value, bytes):
        return note(len(value)) if len(value) > _LONGEST_LABEL else value
    if isinstance(value, list) and depth < _MOST_DEPTH:
        return [strip_blobs(item, depth + 1) for item in cast("list[Any]", value)]
    if isinstance(value, dict) and depth < _MOST_DEPTH:
        members = cast("dict[str, Any]", value)
        content = members.get("content")
        if members.get("type") == "blob" and isinstance(content, str) and len(content) > _LONGEST_LABEL:
            return members | {"content": note(len(content))}
        return {key: strip_blobs(member, depth + 1) for key, member in members.items()}
    return cast("Any", value)


def measured(value: Any) -> Fitted:
    return Fitted(value, len(encode(value)))


def fit(whole: Fitted, limit: int, make_note: Note = like_its_neighbours, depth: int = 0) -> Fitted | None:
    """The value, cut so that its JSON has at most `limit` bytes."""
    value = whole.value
    if whole.size <= limit:
        return whole
    if isinstance(value, str):
        return _fit_string(value.encode(), whole.size, limit, depth)
    if isinstance(value, list) and depth < _MOST_DEPTH:
        return _fit_list(cast("list[Any]", value), whole.size, limit, make_note, depth + 1)
    if isinstance(value, dict) and depth < _MOST_DEPTH:
        return _fit_object(cast("dict[str, Any]", value), whole.size, limit, depth + 1)
    return None


def _within(value: Any, limit: int) -> Fitted | None:
    whole = measured(value)
    return whole if whole.size <= limit else None


def _fit_string(text: bytes, size: int, limit: int, depth: int) -> Fitted | None:
    parsed = parse(text) if depth < _MOST_DEPTH else None
    inner = None if parsed is None else measured(parsed)
    # Escapes take bytes too, and how many shows only after the cut.
    room = (limit - 2) * len(text) // size
    for _ in range(4):
        if inner is None:
            cut = cut_text(text, room)
        else:
            fitted = fit(inner, room, depth=depth + _DEPTH_OF_A_STRING)
            cut = fitted and encode(fitted.value).decode()
        if cut is None:
            break
        cut_size = len(encode(cut))
        if cut_size <= limit:
            return Fitted(cut, cut_size)
        room = min(room, byte_length(cut)) * limit // cut_size - 8
    return _within(note(len(text)), limit)


class _Child(NamedTuple):
    place: Any
    whole: Fitted
    least: int
    make_note: Note = like_its_neighbours


def _share(children: Sequence[_Child], spare: int, depth: int) -> Iterator[tuple[_Child, Fitted | None]]:
    """Each child gets its least and an even part of the spare bytes. What one leaves goes to the larger ones."""
    for done, child in enumerate(sorted(children, key=lambda child: child.whole.size - child.least)):
        share = child.least + spare // (len(children) - done)
        fitted = fit(child.whole, share, child.make_note, depth)
        if fitted is None and child.make_note is not text_part and isinstance(child.place, str):
            fitted = _within(note(child.whole.size), share)
        spare += child.least - (fitted.size if fitted else 0)
        yield child, fitted


def _by_worth(items: list[Any]) -> Iterator[int]:
    """Of a conversation, the first message and then the latest; of any other list, both ends."""
    yield 0
    is_conversation = isinstance(items[0], dict) and "role" in items[0]
    for step in range(1, len(items)):
        yield len(items) - step if is_conversation else len(items) - (step + 1) // 2 if step % 2 else step // 2


def _is_divisible(value: Any) -> bool:
    return isinstance(value, str | list | dict)


def _pick_items(items: list[Any], measure: Callable[[int], Fitted], room: int) -> tuple[list[_Child], int]:
    """The items that can have a useful share, and the bytes that are then left."""
    useful = min(max(room // ITEMS_THAT_SHARE, _LEAST_ITEM), room // min(len(items), 2) - 1)
    children: list[_Child] = []
    for index in _by_worth(items):
        whole = measure(index)
        least = min(whole.size, useful) if _is_divisible(whole.value) else whole.size
        if least < 1 or least + 1 > room:
            break
        room -= least + 1
        children.append(_Child(index, whole, least))
    return children, room


def _fit_list(items: list[Any], size: int, limit: int, make_note: Note, depth: int) -> Fitted | None:
    if not items:
        return None
    # The note takes after an item that is not known yet, whose role may be a little longer.
    reserve = len(encode(make_note(note(size, len(items)), items[len(items) // 2]))) + 16

    @cache
    def measure(index: int) -> Fitted:
        return measured(items[index]) if len(items) > 1 else Fitted(items[0], size - 2)

    children, room = _pick_items(items, measure, limit - 1)
    if len(children) < len(items):
        children, room = _pick_items(items, measure, limit - 1 - reserve)
    kept = {child.place: (child, fitted) for child, fitted in _share(children, room, depth) if fitted}
    result = [kept[index][1].value for index in sorted(kept)]
    if len(kept) == len(items):
        return _within(result, limit)
    gap = next(index for index in range(len(items)) if index not in kept)
    remark = make_note(_note_for([item for index, item in enumerate(items) if index not in kept]), items[gap])
    with_remark = _within([*result[:gap], remark, *result[gap:]], limit)
    return with_remark or _within([make_note(_note_for(items), items[0])], limit)


def _note_for(gone: list[Any] | dict[str, Any]) -> str:
    """One of the items may be the note of an earlier cut, and then counts as all that it stands for."""
    data = encode(gone)
    count = len(gone)
    if NOTE.search(data):
        for item in gone.values() if isinstance(gone, dict) else gone:
            text = cast("dict[str, Any]", item).get("truncated") if isinstance(item, dict) else item
            if isinstance(text, str) and (earlier := NOTE.fullmatch(text.encode())):
                count += int(earlier[1] or 1) - 1
    return note(len(data) - 2 + noted_bytes(data), count)


def _fit_object(members: dict[str, Any], size: int, limit: int, depth: int) -> Fitted | None:
    is_conventional = "type" in members or "role" in members
    required = _REQUIRED.intersection(members) if is_conventional else frozenset[str]()
    reserve = len(encode({"truncated": note(size, len(members))})) + _DIGITS_OF_AN_EARLIER_CUT * (
        "agentcol.truncated" in members
    )
    keys = sorted(members, key=lambda key: key not in required)
    children, room = _pick_members(_members(members, keys, size), limit - 1)
    if len(children) < len(members):
        children, room = _pick_members(children, limit - reserve)
    kept = {child.place: (child, fitted) for child, fitted in _share(children, room, depth) if fitted}
    if not required <= kept.keys():
        return None
    result = {key: kept[key][1].value for key in members if key in kept}
    if len(kept) < len(members):
        remark = "truncated" if "truncated" not in result else "agentcol.truncated"
        result[remark] = _note_for({key: member for key, member in members.items() if key not in kept})
    return _within(result, limit)


def _members(members: dict[str, Any], keys: list[str], size: int) -> Iterator[_Child]:
    """The likely bulk has the size that the other members leave, which spares encoding it at each level."""
    bulk = next((key for key in _BULKY if key in members), None)
    for key in keys:
        rest = len(encode(members | {key: 0})) - 1 if key == bulk else None
        yield _member(key, measured(members[key]) if rest is None else Fitted(members[key], size - rest))


def _pick_members(candidates: Iterable[_Child], room: int) -> tuple[list[_Child], int]:
    children: list[_Child] = []
    for child in candidates:
        cost = len(encode(child.place)) + child.least + 2
        if cost > room:
            break
        room -= cost
        children.append(child)
    return children, room


def _member(key: str, whole: Fitted) -> _Child:
    value = whole.value
    if not _is_divisible(value) or (isinstance(value, str) and is_label(key, whole.size)):
        return _Child(key, whole, whole.size)
    return _Child(key, whole, min(whole.size, _LEAST_MEMBER), text_part if key == "parts" else like_its_neighbours)
