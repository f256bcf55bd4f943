"""Records of people: one set of triggers for the labels of fields and the headings of tables."""

from collections.abc import Iterator

from ..rule import Candidate, Rule, spellings
from .fields import NEIGHBOURHOOD, read_fields
from .labels import KINDS, Label, role_trigger, triggers
from .tables import read_tables

_CLOSERS = r"[\\\"'`\x01-\x03*\]]*"
_SIGN = rf"{_CLOSERS}(?: *[:=|>]|, ?{_CLOSERS}value)"
_NEXT_CELL = rf"{_CLOSERS}(?:[,;][^ ]|\t|\\t| *\|)"
_VALUE_NEXT = r" \(|\.? ?(?:#|(?-i:[A-Z]*[0-9+]))| (?:is|was|on|ist|est|es|am|le)[ :]"
_AFTER_A_LABEL = rf"(?:[ _.-]?(?:number|num|no|nr|value|kana|kanji|[0-9]))?(?:{_SIGN}|{_NEXT_CELL}|{_VALUE_NEXT})"
_CAPITAL_NEXT = (
    rf"{_CLOSERS}(?: *[:|>]| *=>? *[\\\"'\x01-\x03]|, ?{_CLOSERS}value)[\\\"'`\x01-\x03*\[ :]*(?-i:[A-Z\xc3-\xed]|\\u)"
)
_DOUBTFUL = (Label.ROLE, Label.NAME, Label.HALF_NAME)


def _read(text: bytes, start: int, stop: int) -> Iterator[Candidate]:
    yield from read_fields(text, start, stop)
    yield from read_tables(text, start, stop)


RULES = (
    Rule(
        "",
        (
            *triggers((label for label in KINDS if label not in _DOUBTFUL), _AFTER_A_LABEL),
            rf"{role_trigger()}(?:{_CAPITAL_NEXT}|,? (?-i:[A-Z][a-z]+ [A-Z]))",
            f"(?:name|nom|nombre|nome|naam|namn|navn|first|last|given|family){_CAPITAL_NEXT}",
            *spellings("имя", "名前", "名字", "이름", '"姓', "姓:", "姓\uff1a", "id,name", "メール", "邮箱", "이메일"),
            rf"line_?[12]{_SIGN}",
            f"(?:e-?mail|gender|password|secret|api_key){_NEXT_CELL}",
            rf"[,;\t|] ?{_CLOSERS}\w*(?:name|mail|phone|address|dob|birth|ssn|password){_CLOSERS}(?:[\r\n]|\\[rn])",
            r"name, (?:last.?name|e-?mail|phone|address|dob),",
        ),
        read=_read,
        reach=64,
        context=NEIGHBOURHOOD,
        ahead=NEIGHBOURHOOD,
    ),
)
