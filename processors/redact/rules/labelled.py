"""Whether a value is what its label says. A label alone proves little: code, schemas and forms have the same ones."""

import re
from collections.abc import Iterable

from ..rule import lazy
from .dates import DATE, readings
from .labels import KINDS, Label
from .people import has_no_everyday_word, may_be_name, reads_as_name
from .streets import POSTCODE, has_street
from .values import is_placeholder
from .words import FUNCTION_WORDS, HANGUL, IDEOGRAPH, LETTER, PLACEHOLDERS

_DIGITS = r"\d(?:(?:[ ./-]|[ -]?\(|\)[ -]?)?\d){{{},{}}}"
SHAPES = {
    Label.POSTCODE: lazy(POSTCODE),
    Label.BIRTH_DATE: lazy(rf"{DATE}(?:[T ]\d\d:\d\d[\d:.+Z-]*)?"),
    Label.NATIONAL_ID: lazy(
        r"(?:[A-Z]{1,3}[ -]?)?(?=[A-Za-z]*\d)[A-Za-z\d]++(?:[./-][A-Z\d]++| \d++| [A-Z]\b(?! [a-z])){0,7}"
    ),
    Label.SSN: lazy(r"\d{3}[ .-]?\d\d[ .-]?\d{4}"),
    Label.PHONE: lazy(r"\+?\(?" + _DIGITS.format(6, 14) + r"(?: ?(?:x|ext\.? ?)\d{1,5})?"),
    Label.CARD: lazy(r"\d(?:[ -]?\d){11,18}"),
}
"""The values that show by themselves where they end."""

_OF_A_PERSON = frozenset(Label) - {Label.NAME, Label.HALF_NAME, Label.ROLE, Label.FULL_NAME, Label.POSTCODE}
_NO_NUMBER_OF_A_PERSON = re.compile(
    r"\d{4}[-/]\d\d[-/]\d\d|(?:.* )?\d+\.\d+(?: .*)?|\d{1,3}(?:\.\d{1,3}){3}|0x\w+|v?\d+\.\d\d?\.\d+.*"
)
_CODE = re.compile(r"^[(/]|[_=<>{}\[\]$@|\\*%]|://|\w\(|0x|\d\.\d+\.\d|\w:\w|\?:|\):")
_HOUSE_NUMBER = re.compile(r"(?<![\w.])\d{1,6}[A-Za-z]?\b")
_east_asian_place = lazy(rf"[{IDEOGRAPH}{HANGUL}].*[\d市区町村县路街]")


def is_of_a_person(neighbours: Iterable[Label | None]) -> bool:
    """Whether a record with these labels is a person's."""
    return not _OF_A_PERSON.isdisjoint(neighbours)


def kind_of(label: Label, value: str, *, of_a_person: bool = False) -> str:
    """The kind of a whole value, or nothing if it is not what its label says."""
    return KINDS[label] if label in KINDS and len(value) <= 200 and _fits(label, value.strip(), of_a_person) else ""


def _fits(label: Label, value: str, of_a_person: bool) -> bool:
    match label:
        case Label.NAME_PART:
            return may_be_name(value)
        case Label.FULL_NAME:
            return may_be_name(value) and (" " in value or reads_as_name(value) or not value.isascii())
        case Label.ROLE:
            return " " in value and reads_as_name(value)
        case Label.NAME | Label.HALF_NAME:
            is_name = has_no_everyday_word(value) if " " in value else reads_as_name(value)
            return of_a_person and is_name and may_be_name(value)
        case Label.ADDRESS | Label.STREET:
            return _is_address(value, is_one_line=label is Label.STREET)
        case _:
            return _has_its_shape(label, value)


def _has_its_shape(label: Label, value: str) -> bool:
    if not SHAPES[label]().fullmatch(value):
        return False
    if label is Label.BIRTH_DATE:
        return bool(readings(re.sub(r"[T ]\d\d:.*", "", value)))
    if label is Label.POSTCODE:
        return True
    return sum(map(str.isdigit, value)) >= 4 and 6 <= len(value) <= 24 and not _NO_NUMBER_OF_A_PERSON.fullmatch(value)


def _is_address(value: str, is_one_line: bool) -> bool:
    if _CODE.search(value):
        return False
    if _east_asian_place().search(value):
        return not is_placeholder(value.encode(errors="replace"))
    words = re.findall(f"{LETTER}{{2,}}", value)
    small = [word.lower() for word in words]
    if {"address", "line"}.intersection(small) or (words and PLACEHOLDERS.union(["street"]).issuperset(small)):
        return False
    if has_street(value):
        return True
    is_prose = sum(word in FUNCTION_WORDS for word in words) > 1 or not any(word[0].isupper() for word in words)
    has_number = bool(_HOUSE_NUMBER.search(value))
    if is_one_line:
        return not is_prose or (has_number and len(value) > 1 and len(words) <= 3 and FUNCTION_WORDS.isdisjoint(small))
    return not is_prose and len(words) + has_number > 1 and (has_number or "," in value)
