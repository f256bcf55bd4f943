"""Writes pseudonyms into a text so that JSON stays JSON, at any depth of nesting and also when it is cut short."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import TypeAlias

from .view import Span, quote_depth

Edit: TypeAlias = tuple[int, int, bytes]
"""A span's start and end, and what takes its place."""

_QUOTE = re.compile(rb'\\\\*+"?|"')
_SPACE = rb"(?:\s|\\++[nrt])"
_JSON_START = re.compile(rb'%b{0,64}+(?:\{%b*+\\*+"|\[%b*+(?:\\*+"|[-\d{\[tfn]))' % (_SPACE, _SPACE, _SPACE))
_SYNTAX_AND_NUMBERS = re.compile(rb"(?:[-+.\deE,:\[\]{}]|%b|true|false|null)*+" % _SPACE)
_NUMBER_BYTES = b"0123456789+-.eE"
_NUMBER = re.compile(rb"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?(?=%b*+(?:[,\]}]|\Z))" % _SPACE)
_NUMERIC = re.compile(rb"[-+]?\d++(?:\.\d++)?")
_KEY_BEFORE = re.compile(rb'(\\*")\s?:\s?\Z')


class _Nesting:
    """Follows the strings of JSON within JSON, from left to right."""

    def __init__(self, text: bytes) -> None:
        self._text = text
        self._position = 0
        self.levels = [bool(_JSON_START.match(text))]
        """For the text itself and each string that is open: whether it holds JSON."""

    @property
    def quote(self) -> bytes:
        """As it is written to open a string here."""
        return b"\\" * (2 ** (len(self.levels) - 1) - 1) + b'"'

    def next_quote(self, stop: int) -> tuple[int, int] | None:
        """Pass the next quote before `stop` that is JSON syntax, and return its place."""
        levels = self.levels
        if levels[0]:
            for quote in _QUOTE.finditer(self._text, self._position, stop):
                end = quote.end()
                if self._text[end - 1] != ord('"'):
                    continue
                depth = quote_depth(end - quote.start() - 1)
                if depth < len(levels) - 1:
                    del levels[depth + 1 :]
                elif depth == len(levels) - 1 and levels[-1]:
                    levels.append(bool(_JSON_START.match(self._text, end)))
                else:
                    continue
                self._position = end
                return end - (1 << depth), end
        self._position = max(self._position, stop)
        return None

    def advance(self, stop: int) -> None:
        while self.next_quote(stop):
            pass


def fitted(text: bytes, edits: Iterable[Edit]) -> list[Edit]:
    """The edits that put pseudonyms in place of values and harm no JSON. Both lists are in order and apart."""
    result: list[Edit] = []
    position = 0
    nesting: _Nesting | None = None
    for start, end, pseudonym in edits:
        its_edits = [(start, end, pseudonym)]
        if text.find(b'"', start, end) >= 0:
            nesting = nesting or _Nesting(text)
            its_edits = _between_quotes(text, start, end, pseudonym, nesting)
        elif _NUMERIC.fullmatch(text, start, end) and text[start - 1 : start] != b'"':
            nesting = nesting or _Nesting(text)
            its_edits = [_as_string(text, start, end, pseudonym, nesting)]
        for edit in its_edits:
            if edit[0] >= position:
                result.append(edit)
                position = edit[1]
    return result


def spliced(text: bytes, edits: Iterable[Edit]) -> bytes:
    pieces: list[bytes] = []
    position = 0
    for start, end, replacement in edits:
        pieces += (text[position:start], replacement)
        position = end
    pieces.append(text[position:])
    return b"".join(pieces)


def touched(spans: Iterable[Span], edits: Sequence[Edit]) -> list[Span]:
    """The spans that an edit lies in or beside, at their places in the spliced text."""
    starts, ends = [start for start, _, _ in edits], [end for _, end, _ in edits]
    shifts = list(accumulate((len(replacement) - (end - start) for start, end, replacement in edits), initial=0))
    result: list[Span] = []
    for start, end in spans:
        first, last = bisect_left(ends, start), bisect_right(starts, end)
        if first < last:
            result.append((min(start, starts[first]) + shifts[first], max(end, ends[last - 1]) + shifts[last]))
    return result


def _as_string(text: bytes, start: int, end: int, pseudonym: bytes, nesting: _Nesting) -> Edit:
    """A number of JSON is replaced whole, by a string."""
    lead = text[max(0, start - 32) : start]
    first = start - len(lead) + len(lead.rstrip(_NUMBER_BYTES))
    number = _NUMBER.match(text, first)
    if number is None or number.end() < end:
        return start, end, pseudonym
    nesting.advance(start)
    if nesting.levels[-1]:
        quote = nesting.quote
    elif (key := _KEY_BEFORE.search(lead)) and quote_depth(len(key[1]) - 1) >= len(nesting.levels) - 1:
        quote = key[1]  # JSON in the midst of other text.
    else:
        return start, end, pseudonym
    return first, number.end(), quote + pseudonym + quote


def _between_quotes(text: bytes, start: int, end: int, pseudonym: bytes, nesting: _Nesting) -> list[Edit]:
    """A finding that runs over several strings is replaced in each and in each number. The syntax stays."""
    nesting.advance(start)
    edits: list[Edit] = []
    while start < end:
        outside_strings, quote = nesting.levels[-1], nesting.quote
        stop, resume = nesting.next_quote(end) or (end, end)
        if outside_strings and _SYNTAX_AND_NUMBERS.fullmatch(text, start, stop):
            edits += [(*number.span(), quote + pseudonym + quote) for number in _NUMBER.finditer(text, start, stop)]
        elif start < stop:
            edits.append((start, stop, pseudonym))
        start = resume
    return edits
