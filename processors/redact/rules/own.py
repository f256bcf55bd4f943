"""Rules from the user's patterns and word lists."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from ..rule import EDGE, Candidate, Rule
from ..view import PLAIN_QUOTES
from .syntax import LONGEST, outline

ANY_ESCAPE = rb"\\u[0-9a-f]{4}|%[89a-f][0-9a-f]|\\x[89a-f][0-9a-f]|\\/"
"""Unlike the built-in rules, a user's may be about letters of any script."""

_IN_A_WORD = "[0-9A-Za-z\u00c0-\u024f\u0370-\u052f]"


def _length(text: str) -> int:
    return len(text.encode(errors="surrogateescape"))


@dataclass(frozen=True)
class _OwnRule(Rule):
    """Matches characters, not bytes."""

    flags: re.RegexFlag = re.ASCII

    @cached_property
    def _expression(self) -> re.Pattern[str]:
        return re.compile(self.pattern, self.flags)

    def candidates(self, text: bytes, start: int, stop: int) -> Iterator[Candidate]:
        offset = max(0, start - EDGE)
        piece = text[offset : stop + 2 * EDGE].translate(PLAIN_QUOTES).decode(errors="surrogateescape")
        group = "value" if "value" in self._expression.groupindex else 0
        seen = 0
        for match in self._matches(piece, len(text[offset:start].decode(errors="surrogateescape"))):
            first, last = match.span(group)
            if seen <= first < last:
                offset += _length(piece[seen:first])
                seen = first
                if offset >= stop:
                    return
                yield offset, offset + _length(piece[first:last]), self.kind

    def _matches(self, text: str, position: int) -> Iterator[re.Match[str]]:
        """Searches a stretch at a time, since a pattern such as `[A-Z]+-1` is quadratic in a run of capitals."""
        while position < len(text):
            limit = position + 2 * LONGEST
            found = self._expression.search(text, position, limit)
            if found is None or found.start() >= position + LONGEST:
                position += LONGEST
            elif match := self._expression.match(text, found.start()):
                yield match
                position = max(match.end(), match.start() + 1)
            else:
                position = found.start() + 1


def check_pattern(pattern: str) -> None:
    """Raises `ValueError` with what is wrong."""
    from ..scanner import refusal

    if reason := refusal(outline(pattern).trigger.encode()):
        raise ValueError(f"cannot be searched for: {reason}")


def pattern_rule(kind: str, pattern: str) -> Rule:
    shape = outline(pattern)
    return _OwnRule(kind, (shape.trigger,), pattern, reach=shape.reach)


def word_rule(kind: str, word: str) -> Rule:
    """A word or phrase, in any letter case. It must stand alone only in the scripts that put spaces between words."""
    pieces = word.split()
    pattern = r"[\s_+-]{1,8}".join(map(re.escape, pieces))
    if re.match(_IN_A_WORD, pieces[0]):
        pattern = f"(?<!{_IN_A_WORD}){pattern}"
    if re.match(_IN_A_WORD, pieces[-1][-1]):
        pattern = f"{pattern}(?!{_IN_A_WORD})"
    trigger = "".join(map(_in_any_case, max(pieces, key=len)))
    return _OwnRule(kind, (trigger,), pattern, reach=len(word.encode()) + 8 * len(pieces), flags=re.IGNORECASE)


def _in_any_case(letter: str) -> str:
    cases = {letter} if letter.isascii() else {letter, letter.lower(), letter.upper()}
    spellings = ["".join(f"\\x{byte:02x}" for byte in case.encode()) for case in sorted(cases)]
    return spellings[0] if len(spellings) == 1 else f"(?:{'|'.join(spellings)})"
