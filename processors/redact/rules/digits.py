"""What the rules for numbers share: where a number begins and ends, and what may stand between it and its label."""

import re
from collections.abc import Iterable

from ..rule import QUOTE, Match, before, utf8

# Not a piece of a longer word, decimal or id.
START = r"(?<![0-9A-Za-z])(?<![0-9][-.])"
END = r"(?![0-9A-Za-z]|[-.][0-9])"
LABEL_GAP = rf"(?i:[ _-]?(?:number|num|no\.?))?(?:[{QUOTE}\s:=#(\[*>]|\bis\b|{utf8('は', '番号')}){{0,12}}+"
CUT_TRIGGER = r"[0-9A-Z][ .+-]?[0-9][ -]?\s*(?:\\+n)*(?:\.\.\.|\xe2\x80\xa6|\\u2026|[\[(<]truncated)"
DASH = rf"(?:-|{utf8('ー')})"
_ID_PREFIX = re.compile(rb"(?<![A-Za-z])(?!(?i:tel|fax|phone|ssn))[A-Za-z]+[-_]\Z")
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))


def with_each(literals: Iterable[str], trigger: str) -> list[str]:
    """The trigger with each literal in place of `_`. Hyperscan skips ahead to a literal, but not to a class."""
    return [trigger.replace("_", re.escape(literal)) for literal in literals]


def digits_of(text: bytes) -> bytes:
    return text.translate(None, _NOT_DIGITS)


def stands_alone(match: Match) -> bool:
    """`ORD-415-555-0132` is an order."""
    return not _ID_PREFIX.search(before(match, 12))
