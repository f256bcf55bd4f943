"""What the rules for numbers share: where a number begins and ends, and what may stand between it and its label."""

import re
from collections.abc import Iterable

from ..rule import QUOTE, Match, before, utf8

# Not a piece of a longer word, decimal or id.
START = r"(?<![0-9A-Za-z])(?<![0-9][-.])"
END = r"(?![0-9A-Za-z]|[-.][0-9])"
# In a serialized record, the byte before a string is its length, which may read as a digit.
FIRST_DIGIT = r"[^0-9][0-9]?"
# Nor need a UUID be opened for the digits between its dashes.
NOT_IN_A_UUID = r"(?:[^0-9a-f-]|[\n\x12\x1a*:\\].)"
LABEL_GAP = rf"(?i:[ _-]?(?:number|num|no\.?))?(?:[{QUOTE}\s:=#(\[*>]|\bis\b|{utf8('は', '番号')}){{0,12}}+"
CUT_TRIGGER = r"[0-9A-Z][ .+-]?[0-9][ -]?\s*(?:\\+n)*(?:\.\.\.|\xe2\x80\xa6|\\u2026|[\[(<]truncated)"
DASH = rf"(?:-|{utf8('ー')})"
_ID_PREFIX = re.compile(rb"(?<![A-Za-z])(?!(?i:tel|fax|phone|ssn))[A-Za-z]+[-_]\Z")
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))


def with_each(separators: Iterable[str], trigger: str) -> list[str]:
    """The trigger with each separator in place of `_`. Hyperscan skips ahead to a literal, but not to a class."""
    return [trigger.replace("_", re.escape(separator)) for separator in separators]


def digits_of(text: bytes) -> bytes:
    return text.translate(None, _NOT_DIGITS)


def stands_alone(match: Match) -> bool:
    """`ORD-415-555-0132` is an order."""
    return not _ID_PREFIX.search(before(match, 12))
