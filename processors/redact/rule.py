"""What a rule is made of: a trigger that the scanner finds quickly, an exact pattern, and a judge."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias
from urllib.parse import quote

Match: TypeAlias = re.Match[bytes]
Candidate: TypeAlias = tuple[int, int, str]
"""Its start, its end, and its kind. Without a kind it is no finding, and only shows how far the rule has read."""

EDGE = 96
"""No pattern looks further than this past the end of its match."""

QUOTE = r"\"'`\x01-\x03"
"""For a character class: every quote of a view."""
OPENS = r"(?! ?(?:[,:]\s*+(?:[-\d\[{\"\x01-\x03]|null|true|false|\Z)|[\]}]\s*+(?:[,\]}\"\x01-\x03]|\Z)))"
"""After a quote: it does not close a string of JSON, as the last one of `["password: ", 1]` does."""
CUT_MARK = r"\s{0,4}(?:\.\.\.|\xe2\x80\xa6|[\[(<](?i:truncated))"
"""What a sender writes where it has cut a value short."""
AT_CUT = rf"(?={CUT_MARK}|\Z)"
"""An SDK's length limit leaves no mark."""


class Found(NamedTuple):
    """A value that was replaced."""

    kind: str
    rule: str
    vendor: str
    """Whose format a credential has, if anyone's."""
    pseudonym: str
    value: str
    """Raw, so it may be neither stored nor sent."""


@dataclass(frozen=True)
class Rule:
    kind: str
    triggers: Sequence[str]
    """Hyperscan expressions over bytes, in any letter case. One must match in or right after every finding.

    They also run over serialized records and escaped text, so they assume nothing about what lies round the value.
    """
    pattern: str
    """Matches on a view. The finding is the last group whose name begins with `value`, or else the whole match."""
    judge: Callable[[Match], object] | None = None
    reach: int = 48
    """How far before the end of its first trigger a match can begin."""
    context: int = 0
    """How many more raw bytes the judge may want to see before the match."""
    verbatim: bool = False
    """Its value runs up to a delimiter, so a percent-encoded delimiter may be a part of it."""
    name: str = ""
    """Where the kind alone does not tell how the value was known."""
    vendor: Callable[[str], str] = lambda _value: ""

    @cached_property
    def _compiled(self) -> re.Pattern[bytes]:
        return re.compile(self.pattern.encode())

    def candidates(self, text: bytes, start: int, stop: int) -> Iterator[Candidate]:
        """The matches that begin between `start` and `stop`, each to its full length."""
        limit = stop + EDGE
        refused_to = 0
        while start < stop and (found := self._compiled.search(text, start, limit)) and found.start() < stop:
            # The search took its limit for the end of the text.
            match = self._compiled.match(text, found.start()) if found.end() + EDGE > limit < len(text) else found
            if match is None:
                start = found.start() + 1
                continue
            group = match.lastgroup or ""
            first, last = match.span(group if group.startswith("value") else 0)
            accepted = self.judge is None or bool(self.judge(match))
            yield first, last, self.kind if accepted else ""
            if accepted:
                start = match.end()
            else:
                # A real match may begin inside a refused one. To look there only once keeps the time linear.
                start = max(first, match.start() + 1, last - 24 if match.start() < refused_to else 0)
                refused_to = last


def before(match: Match, length: int) -> bytes:
    return match.string[max(0, match.start() - length) : match.start()]


def after(match: Match, length: int) -> bytes:
    return match.string[match.end() : match.end() + length]


def utf8(*words: str) -> str:
    """A pattern for words outside ASCII."""
    return "|".join("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)


def in_any_spelling(*words: str) -> str:
    """A trigger for words outside ASCII: as they are, JSON-escaped and percent-encoded."""
    escaped = ("".join(letter if letter.isascii() else rf"\\+u{ord(letter):04x}" for letter in word) for word in words)
    encoded = map(quote, words)
    return "|".join((utf8(*words), *escaped, *encoded))
