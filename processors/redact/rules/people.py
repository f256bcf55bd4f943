"""What a person's name looks like, and the words in prose that announce one."""

import re
from collections.abc import Iterator

from ..rule import Candidate, Rule, in_characters, lazy, spellings
from .labels import label_of
from .values import is_placeholder
from .words import (
    CAPITAL,
    FUNCTION_WORDS,
    HANGUL,
    IDEOGRAPH,
    KATAKANA,
    LETTER,
    PARTICLES,
    PLACEHOLDERS,
    THINGS,
    word_set,
)

_MOST_WORDS = 6
_ALSO_NAMES = word_set("will an do he so can my her page case ho")
_NO_NAME = (FUNCTION_WORDS | PLACEHOLDERS | THINGS) - _ALSO_NAMES
_TITLES = "Mrs|Mr|Ms|Mx|Miss|Dr|Prof|Mme|Mlle|Herrn?|Frau|Sra|Sr|Sig|Dott|Ing|Dipl|Señora?"

_next_word = lazy(
    rf" {{0,2}}(?:(?:{PARTICLES.replace(' ', '|')}) )*(?:(?:{_TITLES}|{CAPITAL}{{1,2}})\.(?= ?{CAPITAL})"
    rf"|(?P<word>(?:[dl]['\u2019]|al-|el-)?{CAPITAL}{LETTER}*+(?:['\u2019-](?!s\b){LETTER}++)*+)(?![\w(\[/@]|\.\w))"
)
_without_capitals = lazy(
    rf"[{IDEOGRAPH}{KATAKANA}]{{1,10}}+(?: [{IDEOGRAPH}{KATAKANA}]{{1,10}}+(?!:))?"
    rf"|[{HANGUL}]{{2,5}}?(?=입니다|이고|이에요|예요|님|[^{HANGUL}]|\Z)|[\u0590-\u0e7f]++(?: [\u0590-\u0e7f]++){{0,3}}"
)
_NAME_CHARACTERS = re.compile(rf"(?:{LETTER}|[\u0300-\u036f\u0900-\u0e7f '\u2019,・-]|\.(?![a-z])){{1,80}}")
_HUMP = re.compile(r"[a-z]{4}[A-Z]|[A-Z]{2}[a-z]")
"""As in a class's name. McKay and DeShawn have a shorter one."""


def is_everyday(word: str) -> bool:
    return word.lower() in _NO_NAME


def name_end(text: str, start: int) -> int:
    """Where the name that begins at `start` ends. Without one, that is `start`."""
    if match := _without_capitals().match(text, start):
        return start if is_placeholder(match[0].encode()) else match.end()
    end = position = start
    for _ in range(_MOST_WORDS):
        match = _next_word().match(text, position)
        if match is None or (position > start and match[0][0] != " " and text[position - 1] != "."):
            break
        if word := match["word"]:
            is_initial = len(word) == 1 and end > start and word != "I"
            if (word.lower() in _NO_NAME and not is_initial) or _HUMP.search(word) or _is_next_label(text, match):
                break
            end = match.end()
        position = match.end()
    return end


def _is_next_label(text: str, word: re.Match[str]) -> bool:
    return text.startswith(":", word.end()) and label_of(word["word"]) is not None


def reads_as_name(value: str) -> bool:
    """Whether a value is a name by its own looks: capitalized, and with no everyday word."""
    return all(part and name_end(part, 0) == len(part.removesuffix(".")) for part in value.split(", ", 1))


def has_no_everyday_word(value: str) -> bool:
    return not any(len(word) > 1 and (is_everyday(word) or _HUMP.search(word)) for word in re.findall(r"\w+", value))


def may_be_name(value: str) -> bool:
    """Under a label that leaves no doubt, all is a name but a type, a placeholder or the label in other words."""
    if not _NAME_CHARACTERS.fullmatch(value) or label_of(value):
        return False
    words = re.findall(f"{LETTER}+", value.lower())
    if not words or len(words) > _MOST_WORDS or "name" in value.lower():
        return False
    if len(words) > 1 and not value.istitle() and not value.isupper() and not has_no_everyday_word(value):
        return False
    return not PLACEHOLDERS.issuperset(words) and (value.isascii() or not is_placeholder(value.encode()))


_announced = lazy(
    r"(?<!\w)(?:(?P<own>(?i:my (?:full )?name(?: is|['\u2019]s)))"
    r"|(?i:(?:his|her) name is|je m['\u2019]appelle|me llamo|mi nombre es|mein name ist|ich heiße|mi chiamo"
    rf"|meu nome é|меня зовут)|(?:{_TITLES})\.?(?! (?:{_TITLES})\b)|mrs?\.) |我叫|私の名前は|제 이름은 "
)
_IN_SMALL_LETTERS = re.compile(r"[a-z\u00df-\u017f]{2,20}(?: [a-z\u00df-\u017f]{2,20})?(?=[.,!\n\"\x01-\x03]| and |\Z)")


def _read_announced(text: str, start: int, stop: int) -> Iterator[Candidate]:
    for cue in _announced().finditer(text, start, stop + 8):
        end = name_end(text, cue.end())
        if cue["own"] and (typed := _IN_SMALL_LETTERS.match(text, cue.end())):
            end = typed.end() if _NO_NAME.isdisjoint(typed[0].split()) else end
        if end > cue.end() + 1:
            yield cue.end(), end, "person"


RULES = (
    Rule(
        "person",
        (
            *spellings("my name", "my full name", "his name is", "her name is", "appelle ", "me llamo", "mi nombre es"),
            *spellings("mein name ist", "ich heiße", "mi chiamo", "meu nome"),
            r"(?-i:(?:[Mm]rs?|Ms|Mx|Miss|Dr|Prof|Mme|Mlle|Herrn?|Frau|Sra)\.? [A-Z\\\xc3-\xd3])",
            *spellings("зовут", "Señor", "我叫", "私の名前は", "이름은"),
        ),
        read=in_characters(_read_announced, behind=4, ahead=128),
        reach=32,
        context=24,
    ),
)
