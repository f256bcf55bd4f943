"""What a rule is made of: a trigger that the scanner finds quickly, an exact pattern, and a judge."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from urllib.parse import quote

if TYPE_CHECKING:
    from .scanner import Scanner

Match: TypeAlias = re.Match[bytes]
Candidate: TypeAlias = tuple[int, int, str]
"""Its start, its end, and its kind. Without a kind it is no finding, and only shows how far the rule has read."""
Reader: TypeAlias = Callable[[bytes, int, int], Iterator[Candidate]]
"""Gives the candidates of a view that its triggers between two places announce."""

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
    vendor: str
    """Whose format a credential has, if anyone's."""
    pseudonym: str
    value: str
    """Raw, so it may be neither stored nor sent."""


@dataclass(frozen=True)
class Rule:
    kind: str
    """Empty if it finds several."""
    triggers: Sequence[str]
    """Hyperscan expressions over bytes, in any letter case. One must match in or right after every finding.

    They also run over escaped text, so they assume nothing about what lies round the value.
    """
    pattern: str = ""
    """Matches on a view. The finding is the last group whose name begins with `value`, or else the whole match."""
    judge: Callable[[Match], object] | None = None
    read: Reader | None = None
    """In place of a pattern and a judge, where those cannot say it."""
    reach: int = 48
    """How far before the end of its first trigger a match can begin."""
    context: int = 0
    """How many more raw bytes the judge may want to see before the match."""
    ahead: int = 0
    """How many more raw bytes than `EDGE` it may want to see after its trigger."""
    verbatim: bool = False
    """Its value runs up to a delimiter, so a percent-encoded delimiter may be a part of it."""
    vendor: Callable[[str], str] = lambda _value: ""

    @cached_property
    def _compiled(self) -> re.Pattern[bytes]:
        return re.compile(self.pattern.encode())

    def candidates(self, text: bytes, start: int, stop: int) -> Iterator[Candidate]:
        """The matches that begin between `start` and `stop`, each to its full length."""
        return (self.read or self._matched)(text, start, stop)

    def _matched(self, text: bytes, start: int, stop: int) -> Iterator[Candidate]:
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


def lazy(pattern: str) -> Callable[[], re.Pattern[str]]:
    """A large pattern, compiled on its first use, so that the start is no slower."""
    return cache(lambda: re.compile(pattern))


def lazy_scan(*triggers: bytes) -> Callable[[bytes], list[int]]:
    """Gives the places at which the triggers' matches end. They too are compiled on their first use."""

    @cache
    def scanner() -> "Scanner":
        from .scanner import compiled

        return compiled(tuple((each, 0) for each in triggers), keep=True)

    return lambda text: [end for end, _ in scanner().scan(text)]


def in_characters(read: Callable[[str, int, int], Iterator[Candidate]], *, behind: int, ahead: int) -> Reader:
    """A reader of bytes from one of characters, which is shown so many bytes behind and ahead of its range."""

    def read_bytes(text: bytes, start: int, stop: int) -> Iterator[Candidate]:
        start = max(start, 0)
        origin = max(start - behind, 0)
        piece = decoded(text[origin : stop + ahead])
        places = Places(piece, origin)
        for first, last, kind in read(piece, len(decoded(text[origin:start])), len(decoded(text[origin:stop]))):
            yield places.in_bytes(first), places.in_bytes(last), kind

    return read_bytes


def decoded(text: bytes) -> str:
    """A piece of a text may begin or end inside a character."""
    return text.decode(errors="surrogateescape")


class Places:
    """Turns places in a `decoded` text into places in its bytes. It is quick if they come roughly in order."""

    def __init__(self, text: str, origin: int = 0) -> None:
        self._text, self._character, self._byte = text, 0, origin

    def in_bytes(self, place: int) -> int:
        first, last = sorted((self._character, place))
        length = len(self._text[first:last].encode(errors="surrogateescape"))
        self._character, self._byte = place, self._byte + (length if place == last else -length)
        return self._byte


def before(match: Match, length: int) -> bytes:
    return match.string[max(0, match.start() - length) : match.start()]


def after(match: Match, length: int) -> bytes:
    return match.string[match.end() : match.end() + length]


def utf8(*words: str) -> str:
    """A pattern for words outside ASCII."""
    return "|".join("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in words)


def spellings(*words: str) -> list[str]:
    """A literal trigger for each way in which a word may be written: capitalized too, and escaped in JSON in JSON.

    Hyperscan compiles and finds hundreds of literals more quickly than a few patterns.
    """
    found: list[str] = []
    for word in words:
        for case in dict.fromkeys((word,) if word.isascii() else (word, word.capitalize())):
            escaped = [letter if letter.isascii() else f"\\u{ord(letter):04x}" for letter in case]
            found += [case, *("".join(escaped).replace("\\", "\\" * depth) for depth in (1, 2))]
    return [utf8(each) for each in dict.fromkeys(found)]


def in_any_spelling(*words: str) -> str:
    """A trigger for words outside ASCII: as they are, JSON-escaped and percent-encoded."""
    escaped = ("".join(letter if letter.isascii() else rf"\\+u{ord(letter):04x}" for letter in word) for word in words)
    encoded = map(quote, words)
    return "|".join((utf8(*words), *escaped, *encoded))
