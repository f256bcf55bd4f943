"""Texts in, names and addresses out: picks the sentences that are worth the model's time, and judges its scores."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ..memo import Memo
from ..rules.dates import MONTHS
from ..rules.people import is_everyday
from ..rules.streets import address_end
from ..rules.words import IDEOGRAPH, LETTER, PARTICLES, word_set
from ..view import PSEUDONYM

if TYPE_CHECKING:
    from .model import Model

Entity: TypeAlias = tuple[str, str]
"""Its kind and its text."""

_MEMO_BYTES = 16 * 2**20
_MOST_WORDS = 64
_COMMON = 4000
"""The rank in the model's vocabulary up to which a word is an everyday one."""
_SURE, _CUED = 0.5, 0.02

_CODE_BLOCK = re.compile(r"(?ms)^ *```.*?(?:^ *```|\Z)")
_TOKEN = re.compile(
    rf"(?P<code>`[^`\n]{{1,200}}`|{PSEUDONYM}|[^\s\w]?\b\w++(?:(?:[_/=@\\]|\.(?=[a-z])|::|://?)[\w-]++)++|\w*_\w*+)"
    rf"|[{IDEOGRAPH}]|[^\W{IDEOGRAPH}]++|[^\s*#]"
)
_SENTENCE = re.compile(r"(?:[^\n.!?]|[.!?](?!\s)|(?<=\b[A-Z])\.|(?<=\b(?:Mr|Ms|Dr|St))\.)++[.!?]?")
_GREETING = re.compile(
    r"(?i:\b(?:hi|hello|hey|dear|thanks|thank you|regards|named (?:him|her)|calls? me|I'm|I am),? )\Z"
)
_SPEAKS = re.compile(r"(?:,[\w ]{1,40},)? (?:said|says|asked|wrote|lives|was born|is from)\b|, (?:can|could|please)\b")
_HOUSE_NUMBER = re.compile(r"(?<![\w.,:$#-])(?:\d{1,5} ){1,2}\Z")
_NUMBER_AFTER = re.compile(r" \d{1,4}\b(?![.,:-]\d)")
_STREET_WORD = re.compile(r"(?i: ?\b(?:street|avenue|road|boulevard|lane|st|ave|rd)\b)")
_SOFTWARE = word_set(
    "sympy astropy numpy scipy pandas flask pytest pylint matplotlib seaborn jinja napoleon jenkins kafka cassandra "
    "celery redis postgres rust ansible gradle maven llama mistral alexa siri"
)
_PARTICLES = word_set(PARTICLES)


class Scores(NamedTuple):
    """How likely a word is to be part of each kind of name."""

    person: float
    place: float


class _Word(NamedTuple):
    start: int
    end: int
    text: str
    """As the model is shown it."""


class Recognizer:
    """Threads may share one."""

    def __init__(self, model: "Model") -> None:
        self._model = model
        self._memo = Memo[str, list[Entity]](_MEMO_BYTES, lambda found: 100 * len(found))

    def find(self, texts: Iterable[str]) -> dict[str, list[Entity]]:
        return self._memo.results(set(texts), self._find_new)

    def _find_new(self, texts: set[str]) -> dict[str, list[Entity]]:
        sentences = [(text, words) for text in texts for words in self._sentences(text)]
        found: dict[str, list[Entity]] = {text: [] for text in texts}
        scores = self._model.score([[word.text for word in words] for _, words in sentences])
        for (text, words), its_scores in zip(sentences, scores, strict=True):
            found[text] += self._people(text, words, its_scores)
            found[text] += _addresses(text, words, its_scores)
        return found

    def _sentences(self, text: str) -> Iterator[list[_Word]]:
        """Those that have a word which could be a name."""
        prose = _CODE_BLOCK.sub(lambda block: "\n" * len(block[0]), text)
        has_no_capitals = re.sub(r"\bI\b", "", prose).islower()
        for sentence in _SENTENCE.finditer(prose):
            tokens = _TOKEN.finditer(prose, *sentence.span())
            words = [_Word(*each.span(), "it" if each["code"] else each[0]) for each in tokens]
            if has_no_capitals:
                words = [word._replace(text=self._capitalized(word.text)) for word in words]
            for start in range(0, len(words), _MOST_WORDS):
                # With some words of the next stretch, so that a name at its end is seen whole.
                stretch = words[start : start + _MOST_WORDS + 4]
                if any(self._could_be_a_name(word.text, place) for place, word in enumerate(stretch)):
                    yield stretch

    def _capitalized(self, word: str) -> str:
        """The model goes by capitals, and people often type none."""
        ranks = self._model.ranks
        is_unknown = word.isalpha() and len(word) > 2 and word not in ranks
        return word.capitalize() if is_unknown and word.rstrip("s") not in ranks else word

    def _could_be_a_name(self, word: str, place: int) -> bool:
        if not word[0].isalpha() or word[0].islower() or word.lower() in _SOFTWARE or is_everyday(word):
            return False
        if word.isascii() and (word.isupper() or re.search("[a-z]{4}[A-Z]", word)):
            return False
        return place > 0 or not self._is_common(word)

    def _is_common(self, word: str) -> bool:
        return self._model.ranks.get(word.lower(), _COMMON) < _COMMON

    def _people(self, text: str, words: Sequence[_Word], scores: Sequence[Scores]) -> Iterator[Entity]:
        for run in _capitalized_runs(text, words):
            inner = [place for place in run if scores[place].person >= _SURE and self._is_name_word(words[place].text)]
            if not inner and self._is_cued(text, words, run) and max(scores[place].person for place in run) >= _CUED:
                inner = [place for place in run if self._is_name_word(words[place].text)]
            if inner:
                # The model often misses the given name or the family name beside one that it is sure of.
                rare = [place for place in run if self._is_rare(words[place].text)]
                first, last = min(inner + rare[:1]), max(inner + rare[-1:])
                yield "person", text[words[first].start : words[last].end]

    def _is_name_word(self, word: str) -> bool:
        return len(word) > 1 - (not word.isascii()) and word[0].isalpha() and self._could_be_a_name(word, 1)

    def _is_rare(self, word: str) -> bool:
        return self._is_name_word(word) and word.lower() not in self._model.ranks

    def _is_cued(self, text: str, words: Sequence[_Word], run: Sequence[int]) -> bool:
        start, end = words[run[0]].start, words[run[-1]].end
        if not any(self._is_rare(words[place].text) for place in run):
            return False
        if len(run) > 2 and len(words[run[1]].text) == 1 and words[run[1]].text.isupper():  # A middle initial.
            return True
        return bool(_GREETING.search(text, max(0, start - 16), start) or _SPEAKS.match(text, end))


def _capitalized_runs(text: str, words: Sequence[_Word]) -> Iterator[list[int]]:
    """The places of words that stand together as the parts of one name would."""

    def is_in_a_name(place: int) -> bool:
        word = words[place].text
        if word in ("-", "'", "\u2019"):
            return bool(
                re.match(rf"{LETTER}.(?!s\b){LETTER}", text[max(0, words[place].start - 1) : words[place].end + 2])
            )
        if word == ".":
            return place > 0 and len(words[place - 1].text) == 1
        return word in _PARTICLES or (word[0].isalpha() and not word[0].islower())

    return (list(run) for is_in, run in groupby(range(len(words)), is_in_a_name) if is_in)


def _addresses(text: str, words: Sequence[_Word], scores: Sequence[Scores]) -> Iterator[Entity]:
    """A place is an address if it has a house number or a street word. A town alone is not personal."""
    for run in _capitalized_runs(text, words):
        start, end = words[run[0]].start, words[run[-1]].end
        if max(scores[place].place for place in run) < _SURE or any(words[each].text.lower() in MONTHS for each in run):
            continue
        before, after = _HOUSE_NUMBER.search(text, max(0, start - 14), start), _NUMBER_AFTER.match(text, end)
        is_street = _STREET_WORD.match(text, end) or _STREET_WORD.fullmatch(words[run[-1]].text)
        if (before and after) or (is_street and len(run) + bool(_STREET_WORD.match(text, end)) > 1):
            yield (
                "address",
                text[before.start() if before else start : address_end(text, after.end() if after else end)],
            )
