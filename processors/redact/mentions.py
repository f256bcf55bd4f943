"""Later mentions of personal values that were found by their label or shape: "Thank you, Mia"."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count, islice
from typing import TypeAlias

from .rule import Found, Places, decoded, lazy, lazy_scan
from .rules.dates import DATE, MONTHS, Day, readings
from .rules.people import is_everyday
from .rules.streets import street_of
from .rules.words import HANGUL, HIRAGANA, IDEOGRAPH, KATAKANA
from .view import DISGUISES, Span, View, widened

KINDS = frozenset({"person", "address", "birth_date", "national_id", "ssn", "my_number", "phone"})
"""Those that a mention shows less clearly than a record does."""

_Words: TypeAlias = tuple[str, ...]
_Mention: TypeAlias = tuple[int, int, Found]

_UNSPACED = f"{IDEOGRAPH}{KATAKANA}{HIRAGANA}{HANGUL}"
_LETTER = rf"[^\W\d_{_UNSPACED}]"
_WORD = rf"{_LETTER}++|\d++|[{_UNSPACED}]"
_word = lazy(_WORD)
_next_word = lazy(rf"[\s_.,'\u2019()/+-]{{0,3}}+({_WORD})")
_part_of_a_word = lazy(rf"{_LETTER}|\d")
_date = lazy(DATE)
_MOST_WORDS = 16
_FEW = 32
"""Up to so many words, to search for each is quicker than to split the text."""
_NEAR = 1024
"""No mention is longer, with what is read on either side of it."""
_disguises = lazy_scan(*DISGUISES)
_ONLY_LETTERS = "".join(letter if letter.isalpha() else " " for letter in map(chr, range(128)))
_ONLY_DIGITS = "".join(letter if letter.isdigit() else " " for letter in map(chr, range(128)))
_CODE_BEFORE = re.compile(r"(?:\w[._]|[/$@]|(?:role|type)\W{2,4})\Z")
_CODE_AFTER = re.compile(r"[(_=]|\.[a-z]|[\"\x01-\x03]:")
_ADDRESSES = re.compile(r"\b(?:(?:Mrs?|Ms|Dr)\.?|Dear|(?:you|Thanks|Hi|Hello),) \Z")
_ASKS = re.compile(r" (?:I|you|we|it|he|she|they|the|this|that|there)\b")
_versions = count()


def _words(text: str) -> _Words:
    return tuple(word.lower() for word in _word().findall(text))


class Known:
    """The values of one conversation. One thread at a time may change it, while any number read it."""

    def __init__(self, values: Iterable[Found] = ()) -> None:
        self.values: dict[str, Found] = {}
        self.version = next(_versions)
        """No other `Known` has it, and this one only until it changes."""
        self.by_words: dict[_Words, tuple[str, Found]] = {}
        """Each with its spelling."""
        self.by_day: dict[Day, Found] = {}
        self.first_words: frozenset[str] = frozenset()
        """With which a mention can begin, or of a date its year."""
        self.key_words: frozenset[str] = frozenset()
        """Every mention has one of them. Of a phone number that is not its country code, which any text may have."""
        self.handed_on: object = None
        """Of a trace: to whom, and at which version."""
        self.add(values)

    def add(self, values: Iterable[Found]) -> None:
        if new := {each.value: each for each in values if each.value not in self.values}:
            self.values.update(new)
            self._index(new.values())

    def latest(self, most: int) -> "Known":
        if len(self.values) <= most:
            return self
        # With room for more, so that the index is not built again for each.
        return Known(islice(self.values.values(), len(self.values) - most * 3 // 4, None))

    def _index(self, values: Iterable[Found]) -> None:
        first_words: set[str] = set()
        key_words: set[str] = set()
        for found in values:
            if found.kind == "birth_date":
                days = readings(found.value.partition("T")[0])
                self.by_day.update(dict.fromkeys(days, found))
                for year, month, day in (each for each in days if each[0] > 99):
                    first_words.add(str(year))
                    key_words.update((str(year), f"{year}{month:02}{day:02}"))
            for spelling in _spellings(found):
                # A whole value outranks a part of another.
                if (words := _words(spelling)[:_MOST_WORDS]) and (
                    spelling == found.value or words not in self.by_words
                ):
                    self.by_words[words] = spelling, found
                    first_words.add(words[0])
                    key_words.add(max(reversed(words), key=len))
        self.first_words |= first_words
        self.key_words |= key_words
        self.version = next(_versions)


def _spellings(found: Found) -> list[str]:
    """The value, and those parts of it that would give it away."""
    value = found.value
    if found.kind == "person":
        parts = [part for part in re.split(r"[ ,・]+", value) if not part[:1].islower() and not part.endswith(".")]
        return [each for each in (value, *parts) if len(each) > 1]
    if found.kind == "address":
        return [each for each in (value, street_of(value)) if len(each) > 4 and not (each.isalpha() and each.isascii())]
    return [value, re.sub(r"\W", "", value)] if len(value) > 5 else []


def find_mentions(texts: Collection[bytes], known: Sequence[Known]) -> Iterator[tuple[bytes, list[_Mention]]]:
    """The texts that have any. Their mentions are in order and apart, each with its place in the raw bytes."""
    key_words = known[0].key_words if len(known) == 1 else frozenset[str]().union(*(each.key_words for each in known))
    short = [text for text in texts if len(text) <= _NEAR]
    stretches = {text: _stretches(text, key_words) for text in texts if len(text) > _NEAR}
    if _among(key_words, decoded(View(b"\0".join(short)).text).lower()):
        stretches |= {text: [(0, len(text))] for text in short}
    for text, spans in stretches.items():
        if mentions := [
            (start + first, start + last, found)
            for start, end in spans
            for first, last, found in _in_stretch(text[start:end], key_words, known)
        ]:
            yield text, mentions


def _stretches(raw: bytes, key_words: frozenset[str]) -> list[Span]:
    """The parts of a long text round each key word, and round each escape that may hide a letter of one."""
    if len(key_words) > _FEW or not all(map(str.isascii, key_words)):
        return [(0, len(raw))]
    places = _disguises(raw)
    small = raw.lower()
    for word in map(str.encode, key_words):
        place = -_NEAR
        while (place := small.find(word, place + _NEAR)) >= 0:
            places += (place, place + _NEAR)
    return widened(((place, place) for place in places), _NEAR)


def _among(words: frozenset[str], text: str) -> Collection[str]:
    """The words that a text in small letters may have."""
    if len(words) <= _FEW:
        return [word for word in words if word in text]
    if not text.isascii():
        return words.intersection(_word().findall(text))
    return words.intersection(text.translate(_ONLY_LETTERS).split() + text.translate(_ONLY_DIGITS).split())


def _in_stretch(raw: bytes, key_words: frozenset[str], known: Sequence[Known]) -> list[_Mention]:
    view = View(raw)
    text = decoded(view.text)
    small = text.lower()
    if not _among(key_words, small):
        return []
    present = _among(frozenset[str]().union(*(each.first_words for each in known)), small)
    places = Places(text)
    mentions: list[_Mention] = []
    covered = 0
    for start, end, found in sorted(_mentions(text, present, known), key=lambda each: (each[0], -each[1])):
        if start >= covered:
            mentions.append((*view.raw_span(places.in_bytes(start), places.in_bytes(end)), found))
            covered = end
    return mentions


def _mentions(text: str, first_words: Iterable[str], known: Sequence[Known]) -> Iterator[_Mention]:
    small = text.replace("\u0130", "i").lower()  # The one capital whose small letter is longer.
    for word in (each.replace("i\u0307", "i") for each in first_words):
        start = -1
        while (start := small.find(word, start + 1)) >= 0:
            if len(word) == 4 and word.isdigit():
                yield from _dates_near(text, start, known)
            is_inside = start and _part_of_a_word().match(text, start) and _part_of_a_word().match(text, start - 1)
            if not is_inside and (whole := _word().match(small, start)) and whole[0] == word:
                yield from _at(text, start, known)


def _at(text: str, start: int, known: Sequence[Known]) -> Iterator[_Mention]:
    matches: list[re.Match[str]] = []
    while len(matches) < _MOST_WORDS and (match := _next_word().match(text, matches[-1].end() if matches else start)):
        matches.append(match)
    words = tuple(match[1].lower() for match in matches)

    def look_up(key: _Words) -> tuple[str, Found] | None:
        return next(filter(None, (each.by_words.get(key) for each in known)), None)

    for length in range(len(words), 1, -1):
        if entry := look_up(words[:length]):
            yield start, matches[length - 1].end(), entry[1]
            return
    if not (entry := look_up(words[:1])):
        return
    # Two names together are a person in any letter case, and so `mia_li_3668` and `mia.li` are too.
    second = look_up(words[1:2])
    is_pair = second and entry[1].kind == second[1].kind == "person" and not all(map(is_everyday, words[:2]))
    if second and is_pair and len(matches[1][0]) <= len(words[1]) + 1:
        yield from ((*matches[0].span(1), entry[1]), (*matches[1].span(1), second[1]))
    elif _stands_for_it(text, *matches[0].span(1), entry[0]):
        yield *matches[0].span(1), entry[1]


def _stands_for_it(text: str, start: int, end: int, spelling: str) -> bool:
    """One word may be something else: `MIA` is an airport, `brown` a colour, and "May 20" a date."""
    word = text[start:end]
    if word not in (spelling, word.capitalize()) and not (word.isupper() and len(word) > 3):
        return False
    lead = text[max(0, start - 12) : start]
    if _part_of_a_word().match(text, end) or _CODE_BEFORE.search(lead) or _CODE_AFTER.match(text, end):
        return False
    if is_everyday(word):  # A customer called Price.
        return word.istitle() and bool(_ADDRESSES.search(lead))
    if word.lower() in MONTHS and (
        re.match(r"\.? \d", text[end : end + 3]) or re.search(r"(?:\d\w*|\bof|\bin) \Z", lead)
    ):
        return False
    return word not in ("May", "Will", "Can") or not _ASKS.match(text, end)


def _dates_near(text: str, year: int, known: Sequence[Known]) -> Iterator[_Mention]:
    for date in _date().finditer(text, max(0, year - 24), year + 16):
        if found := next(filter(None, (each.by_day.get(day) for day in readings(date[0]) for each in known)), None):
            yield *date.span(), found
