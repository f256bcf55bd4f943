"""Text as its reader would see it: escapes undone, at any depth of JSON, with a way back to the raw bytes.

Rules match on a view, so that each is written once, for the plain form of its value. A finding begins and ends between
escapes, and so never cuts one in half.
"""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import TypeAlias
from urllib.parse import unquote_to_bytes

Span: TypeAlias = tuple[int, int]

QUOTES = b'"\x01\x02\x03'
"""A view's double quote at each depth of escaping, so that a rule can tell which one ends its string."""
PLAIN_QUOTES = bytes.maketrans(QUOTES, b'"' * len(QUOTES))
HIDDEN = b"\x1a"
"""Stands for a pseudonym, in which no rule can then find anything."""
PSEUDONYM = r"\[[a-z][a-z0-9_]{0,31}:[0-9a-f]{8}\]"

_COLOUR_MARK = re.compile(rb"\x1b\[|\\(?:u001[bB]|x1[bB]|033|e)\[")
_COLOUR = rb"\[[0-9;?]{0,24}[A-Za-z]"
_INSIDE_A_WORD = re.compile(rb"(?<=\S)\S")
_HEX = rb"[0-9A-Fa-f]"
# Every alternative begins with a literal byte, which lets `re` skip ahead quickly.
_ESCAPES = [
    rb'\\\\*+[n"]',  # Nearly all are these.
    # A Windows user's name may begin with n, r, t or u.
    *(rb"\\" * run + rb"(?i:Users)" + rb"\\" * run for run in (1, 2, 4, 8)),
    rb"\\\\*+(?:(?:u001[bB]|x1[bB]|033|e)%b|u[dD][89abAB]%b{2}\\+u%b{4}|u%b{4}|x%b{2}|[nrtbf/\"'])?"
    % (_COLOUR, _HEX, _HEX, _HEX, _HEX),
    rb"\x1b" + _COLOUR,
    PSEUDONYM.encode(),
    rb"&(?:#[0-9]{2,5}|#x%b{2,4}|quot|amp|lt|gt|nbsp);" % _HEX,
    rb"\xef(?:\xbc[\x81-\xbf]|\xbd[\x80-\x9e])",
    rb"\xe3\x80\x80",
    rb"\xc2\xa0",
    rb"\xe2(?:\x80[\x89\x90-\x93\xaf]|\x88\x92)",
]
_PERCENT = (
    rb"%(?:[eE][0-9A-Fa-f](?:%[89abAB][0-9A-Fa-f]){2}|1[bB]%5[bB](?:[0-9]|%3[bB]){0,24}m|(?:25){0,2}[0-9A-Fa-f]{2})"
)
_SPLIT = {
    False: re.compile(b"(%b)" % b"|".join(_ESCAPES)).split,
    True: re.compile(b"(%b)" % b"|".join([*_ESCAPES, _PERCENT])).split,
}

DISGUISES = (
    rb"%(?:[2-7][0-9a-f]|[0-9a-f]{2}[0-9]{3}|ef%b[cd])",
    rb"\\(?:u00(?:[2-7][0-9a-f]|a0)|uff[0-5][0-9a-f]|x[2-7][0-9a-f]|(?:u[0-9a-f]{2}|x)[0-9a-f]{2}[0-9]{2})",
    rb"&(?:#[0-9x]|quot;|nbsp;[0-9])",
    rb"\xef(?:\xbc\x89[0-9]|\xbc[\x8b\x8d\x8e\x90-\x9a\x9d\xa0-\xba]|\xbd[\x81-\x9a])",
    rb"[!-~](?:\x1b|\\(?:u001b|x1b|033|e))\[[0-9;]*[mK][!-\[\]-~]",
    rb"[0-9](?:\xc2\xa0|\xe3\x80\x80|\xe2\x80[\x89\x90-\x93\xaf]|\xe2\x88\x92)[0-9]",
)
"""Triggers for the escapes that can sit inside a value, and so hide it from its own rule's trigger."""

_FOLDED = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},
    **dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" ")),
    **dict.fromkeys((0x2010, 0x2011, 0x2012, 0x2013, 0x2212), ord("-")),
}
_LETTERS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b"\b", b"f": b"\f", b"": b"\\"}


def quote_depth(backslashes: int) -> int:
    """How many strings lie round a quote that follows so many backslashes: 0, 1, 3, 7 give 0, 1, 2, 3."""
    return (backslashes ^ (backslashes + 1)).bit_length() - 1


def _fold(text: str) -> bytes:
    return text.translate(_FOLDED).encode(errors="replace")


def _backslashed(escape: bytes) -> bytes:
    body = escape.lstrip(b"\\")
    if body == b'"':
        depth = quote_depth(len(escape) - 1)
        return b"\\" * (len(escape) > 1 << depth) + bytes([QUOTES[min(depth, len(QUOTES) - 1)]])
    if b"[" in body:
        return b" "
    if body.endswith(b"\\"):
        return b"\\Users\\"
    if body.startswith(b"u"):
        return _fold(bytes.fromhex(re.sub(r"[\\u]", "", body.decode())).decode("utf-16-be", "replace"))
    if body.startswith(b"x"):
        return bytes.fromhex(body[1:].decode())
    return _LETTERS.get(body, body)


def _meaning(escape: bytes) -> bytes:
    match escape[:1]:
        case b"\\":
            return _backslashed(escape)
        case b"[":
            return HIDDEN
        case b"\x1b":
            return b" "
        case b"&":
            return _fold(html.unescape(escape.decode()))
        case b"%" if escape.endswith(b"m"):
            return b" "
        case b"%" if escape.count(b"%") == 1:
            return unquote_to_bytes(b"%" + escape[-2:])
        case _:
            return _fold(unquote_to_bytes(escape).decode(errors="replace"))


class _Meanings(dict[bytes, bytes]):
    def __missing__(self, escape: bytes) -> bytes:
        if len(self) > 20_000:
            self.clear()
        meaning = _meaning(escape)
        if len(escape) < 64:
            self[escape] = meaning
        return meaning


_meaning_of = _Meanings().__getitem__


class View:
    __slots__ = ("_offsets", "_parts", "_raw_parts", "joined", "percent", "text")

    def __init__(self, raw: bytes, *, percent: bool = True, joined: bool = False) -> None:
        """`percent` undoes percent-encoding too. A colour code reads as a space, or if `joined` as nothing."""
        self.percent, self.joined = percent, joined
        self._raw_parts: list[bytes] = _SPLIT[percent](raw)
        self._parts = self._raw_parts.copy()
        self._parts[1::2] = map(_meaning_of, self._parts[1::2])
        if joined:
            self._parts[1::2] = (b"" if _COLOUR_MARK.search(e) else _meaning_of(e) for e in self._raw_parts[1::2])
        self._offsets: tuple[Sequence[int], Sequence[int]] | None = None
        self.text = b"".join(self._parts)

    def has_colour(self) -> bool:
        escapes = b"".join(self._raw_parts[1::2])
        return b"[" in escapes and bool(_COLOUR_MARK.search(escapes))

    def joints(self) -> list[int]:
        """The places in the text where a colour code lay inside a word."""
        ends = accumulate(map(len, self._parts))
        empty = (end for place, end in enumerate(ends) if place % 2 and not self._parts[place])
        return [end for end in empty if _INSIDE_A_WORD.match(self.text, end)]

    def raw_span(self, start: int, end: int) -> tuple[int, int]:
        """Where a span of the text lies in the raw bytes. A place inside an escape is that escape's start."""
        if len(self._parts) == 1:
            return start, end
        if self._offsets is None:
            self._offsets = (
                list(accumulate(map(len, self._parts), initial=0)),
                list(accumulate(map(len, self._raw_parts), initial=0)),
            )
        starts, raw_starts = self._offsets
        # Parts that read as nothing stay outside the span.
        first, last = bisect_right(starts, start) - 1, bisect_left(starts, end)
        last -= starts[last] > end
        return (
            raw_starts[first] + (0 if first % 2 else start - starts[first]),
            raw_starts[last] + (0 if last % 2 else end - starts[last]),
        )


def widened(spans: Iterable[Span], margin: int) -> list[Span]:
    """In order and apart, with so many more bytes at each end."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and start - margin <= result[-1][1]:
            result[-1] = result[-1][0], max(result[-1][1], end + margin)
        else:
            result.append((max(start - margin, 0), end + margin))
    return result


def other_views(raw: bytes, view: View) -> Iterator[View]:
    """A percent sign may be meant as it stands, and a colour code may part two words or lie inside one."""
    if b"%" in raw and (verbatim := View(raw, percent=False)).text != view.text:
        yield verbatim
    if view.has_colour():
        yield View(raw, joined=True)
