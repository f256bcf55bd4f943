"""Personal values beside their label: in JSON, YAML, XML, queries, "Name: …" lines and sentences."""

import re
from collections.abc import Iterator

from ..rule import QUOTE, Candidate, in_characters, lazy
from .labelled import SHAPES, is_of_a_person, kind_of
from .labels import KINDS, Label, label_of
from .people import may_be_name, name_end
from .streets import address_end
from .words import CAPITAL, LETTER, word_set

NEIGHBOURHOOD = 320
_LONGEST_LABEL = 40
_PAST_A_TRIGGER = 16
"""A label may go on after it: `passport_number`."""

# A label's last letter, any hint such as (YYYY-MM-DD), and what gives it a value.
_sign = lazy(
    rf"(?![A-Za-z_])(?:(?<=\w)(?P<gap>\.?(?: ?\([^()\n]{{1,16}}\))?[{QUOTE}\]*]{{0,3}})(?:"
    rf"(?P<assigns> {{0,24}}(?:=>|[:=|>#])(?![=:/])"
    rf"|, ?[{QUOTE}]value[{QUOTE}]: ?(?:\{{[{QUOTE}]stringValue[{QUOTE}]:)?)"
    r"|(?P<says> (?:is|was|on|ist|est|es|am|le)\b:?)|(?P<adds>, (?=[A-Z]))"
    r"|(?P<touches> (?=[\d(+A-Z])|(?<![\x00-\x7f])(?=[\d+]))"
    r")(?:\*\*)?[ \t]{0,24}+(?P<next_line>\r?\n\s{0,16}+)?"
    r"|(?P<particle>[は是为은는])[:、]? ?)"
)
_WORDS_BACKWARDS = re.compile(r"(?:[\w'\u2019.-]++|(?<! ) )++")
"""For a reversed text. A search for what ends at a place would try each start."""
_ENDS_AT = {'"': '"', "\x01": '"\x01', "\x02": '"\x01\x02', "\x03": '"\x01-\x03', "'": "'\"\x01", "`": "`"}
_QUOTED = {quote: re.compile(f"[^{ends}]{{0,201}}+") for quote, ends in _ENDS_AT.items()}
_NEXT_ITEM = re.compile(rf"[{QUOTE}],\s{{0,24}}")
_LIST = re.compile(rf"\[\s{{0,24}}(?=[{QUOTE}])")
_REST_OF_LINE = re.compile(
    r"(?:[^\r\n\"\x01-\x03|<&;}\x1a。]){0,200}?(?= *(?:[\r\n\"\x01-\x03|<&;}\x1a。]|\Z|,? \w+:|(?<=\w{5})\. ))"
)
_ENDS_A_VALUE = re.compile(
    rf"(?!'s) *(?:[\r\n{QUOTE}|<&;,)}}\]\x1a。、]|\Z|\*\*|\.(?!\w)|[!?])"
    rf"| +(?:[(#-]|and |with |born |(?:\w+ ){{0,2}}\w+:)|[^\x00-\x7f]"
)
_ENDS_A_NUMBER = re.compile(r"(?![0-9A-Za-z_(]|[-.:/][0-9])")
_ONE_WORD = re.compile(rf"{LETTER}++(?=[ \t]*(?:[\r\n&<]|\Z))")
_FLAT_OBJECT = re.compile(r"\{[^{}]{0,160}\}")
_DATE_MEMBER = re.compile(rf"(?:date|year|month|day)[{QUOTE}]?: ?[{QUOTE}]?(\d[\d/T:.Z-]*)")

_name_before_birth = lazy(
    rf"(?P<name>{CAPITAL}[\w'.-]*+(?: [\w'.-]++){{1,4}}?)"
    rf"(?:, | \(| - | was | with )\**(?i:dob|born|date of birth|birth ?date)\Z"
)

_KEY = re.compile(
    rf"(?<![\w-])(?<!\w )(\w[\w -]{{0,40}}+)[{QUOTE}*]{{0,2}} ?[:=|>](?! ?[{QUOTE}]?(?:\d+\.\d+\.|0x|\w+://))"
)
_RECORD_EDGE = re.compile(r"\{|\}|\n *- (?=[a-z])|\n---|\n[ *]*[Nn]ame\**:")
_PARENT = re.compile(rf"\b(\w{{1,40}}+)[{QUOTE}]?:\s*+(?:\[\s*+)?[{{-]?\s*\Z")
_OF_A_THING = word_set(
    "version namespace sku price category description summary type kind path url size labels license homepage"
)
_PEOPLE = re.compile(r"(?i:user|contact|profile|member|billing|shipping|people)s?\Z")


def _read(text: str, start: int, stop: int) -> Iterator[Candidate]:
    stop += _PAST_A_TRIGGER
    for sign in _sign().finditer(text, start, stop + 64):
        if sign.start() >= stop:
            break
        backwards = _WORDS_BACKWARDS.match(text[max(0, sign.start() - _LONGEST_LABEL) : sign.start()][::-1])
        if backwards and (label := _label(words := backwards[0][::-1])) and label in KINDS:
            yield from _values(label, words, sign)


def _label(words: str) -> Label | None:
    """In "Your details are below. Name: …", the capital shows where the label begins."""
    begins_anew = words.endswith(" Name") and re.search(r"(?:\b[a-z]+|[\d.]) Name\Z", words)
    return label_of(words) or (Label.NAME if begins_anew else None)


def _values(label: Label, words: str, sign: re.Match[str]) -> Iterator[Candidate]:
    text, position = sign.string, sign.end()
    if label is Label.ROLE and (sign["touches"] or sign["adds"]):  # "for passenger Kevin Smith"
        end = name_end(text, position)
        if (
            text[sign.start() - 4 : sign.start()].islower()
            and words.split()[-1].islower()
            and " " in text[position:end]
        ):
            yield position, end, "person"
        return
    if sign["adds"] or (not sign["assigns"] and label in (Label.ROLE, Label.NAME, Label.HALF_NAME, Label.POSTCODE)):
        return
    if (sign["touches"] and label not in SHAPES) or sign[0].startswith("' |"):  # A union of types.
        return
    if label is Label.BIRTH_DATE and (parts := _FLAT_OBJECT.match(text, position)):
        yield from ((*part.span(1), KINDS[label]) for part in _DATE_MEMBER.finditer(text, *parts.span()))
        return
    for first, last in _quoted(text, position) or _bare(label, sign):
        value = text[first:last]
        is_open = label in (Label.NAME, Label.HALF_NAME) and may_be_name(value)
        if kind := kind_of(label, value, of_a_person=is_open and _is_of_a_person(label, words, sign, value, last)):
            yield first, last, kind
            if label is Label.BIRTH_DATE:
                yield from _whose(text, sign.start())


def _whose(text: str, label_end: int) -> Iterator[Candidate]:
    """The name before a date of birth: "Kevin Smith (DOB: …)"."""
    if before := _name_before_birth().search(text, max(0, label_end - 80), label_end):
        starts = (word.start() + before.start() for word in re.finditer(r"\S+", before["name"]))
        first = next((start for start in starts if name_end(text, start) == before.end("name")), None)
        if first is not None and " " in text[first : before.end("name")]:
            yield first, before.end("name"), "person"


def _quoted(text: str, position: int) -> list[tuple[int, int]]:
    """One string, or those of a list."""
    opening = _LIST.match(text, position)
    position = opening.end() if opening else position
    spans: list[tuple[int, int]] = []
    while (pattern := _QUOTED.get(text[position : position + 1])) and (value := pattern.match(text, position + 1)):
        spans.append(value.span())
        if not (opening and (comma := _NEXT_ITEM.match(text, value.end()))):
            break
        position = comma.end()
    return spans


def _bare(label: Label, sign: re.Match[str]) -> list[tuple[int, int]]:
    """A value without quotes, which in code is an expression."""
    text, first = sign.string, sign.end()
    if label in SHAPES:
        shape = SHAPES[label]().match(text, first)
        return [shape.span()] if shape and _ENDS_A_NUMBER.match(text, shape.end()) else []
    if sign[0].endswith(" = ") or (sign["assigns"] == ">" and text[first - 2 : first] == "->"):
        return []
    if KINDS[label] == "address":
        line = _REST_OF_LINE.match(text, first)
        if not line or sign["says"]:  # In a sentence, only its shape shows where it ends.
            return []
        return [(first, address_end(text, first + len(line[0].rstrip(" .,"))))]
    last = name_end(text, first)
    if last == first and label is Label.NAME_PART and not sign["says"] and (word := _ONE_WORD.match(text, first)):
        last = word.end() if sign[0].endswith(": ") and word[0].islower() and not sign["next_line"] else first
    return [(first, last)] if last > first and (sign["says"] or _ENDS_A_VALUE.match(text, last)) else []


def _is_of_a_person(label: Label, words: str, sign: re.Match[str], value: str, end: int) -> bool:
    """A bare `name` is mostly a tool's, a file's or a package's, so the rest of its record decides."""
    text, start = sign.string, sign.start()
    before = _flattened(text[max(0, start - NEIGHBOURHOOD) : start])
    own_before = _RECORD_EDGE.split(before)[-1]
    own_after = _RECORD_EDGE.split(_flattened(text[end : end + NEIGHBOURHOOD]), maxsplit=1)[0]
    keys = {key.strip() for key in _KEY.findall(f"{own_before}\n{own_after}")}
    neighbours = {label_of(key) for key in keys}
    if label is Label.HALF_NAME:
        return Label.HALF_NAME in neighbours and (
            Label.NAME in map(label_of, _KEY.findall(before)) or is_of_a_person(neighbours)
        )
    if not _OF_A_THING.isdisjoint(map(str.lower, keys)):
        return " " in value and is_of_a_person(neighbours)
    if is_of_a_person(neighbours):
        return " " in value or not text.startswith(" = ", start)
    for opening in (before.removesuffix(own_before), before.removesuffix(words.lstrip())):
        if (parent := _PARENT.search(opening[-64:])) and (
            label_of(parent[1]) is Label.ROLE or _PEOPLE.search(parent[1])
        ):
            return True
    # A form's line, or a name that is somebody's: `user_name`.
    return " " in value and (words.endswith("Name") and not words.lower().startswith("display"))


def _flattened(text: str) -> str:
    """Without the objects that lie whole within it."""
    return re.sub(r"\{[^{}]*\}", "", re.sub(r"\{[^{}]*\}", "", text))


read_fields = in_characters(_read, behind=NEIGHBOURHOOD, ahead=2 * NEIGHBOURHOOD)
