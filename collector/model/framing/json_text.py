"""Parsing JSON that a stranger sent: lenient where the meaning is clear, and with errors that quote none of it."""

import json
import re
from typing import Any, cast

import msgspec

MAX_NESTING = 30
"""Protobuf parsers stop at 100 messages, and each level of an attribute's value takes up to three."""
TOO_DEEP = f"nested more than {MAX_NESTING} levels deep"

GZIP_MARK = b"\x1f\x8b"
STRING = rb'"(?:[^"\\\n]++|\\.)*+"?'
"""A pattern. A string ends with its line at the latest, so a missing quote spoils that line alone."""

# The first two branches step over an escaped backslash and a whole surrogate pair.
_SURROGATE = re.compile(r"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_LONGEST_INTEGER = 100
_OTHER_FORMS = {
    (b"\xff\xfe", b"\xfe\xff", b"{\0", b"[\0", b"\0{", b"\0["): "the text is UTF-16; save it as UTF-8",
    (GZIP_MARK, b"PK\3\4", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ"): "the text is compressed; unpack it",
}


class JsonError(ValueError):
    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.line = line


def parse(text: bytes) -> Any:
    """Also reads `NaN` and `Infinity`. A lone surrogate, or a byte that is not UTF-8, becomes U+FFFD."""
    try:
        return msgspec.json.decode(text)
    except (ValueError, msgspec.MsgspecError, RecursionError):
        pass
    if problem := other_form(text):
        raise JsonError(problem)
    mended = mend_surrogates(text.decode("utf-8-sig", "replace").rstrip())
    try:
        return json.loads(mended, parse_int=_integer)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        raise JsonError(f"not JSON: {cause[0].lower()}{cause[1:]} at column {error.colno}", error.lineno) from None
    except RecursionError:
        raise JsonError(TOO_DEEP) from None


def other_form(opening: bytes) -> str:
    """What to do with a file or body that begins like this, if none of it can be read."""
    return next((advice for marks, advice in _OTHER_FORMS.items() if opening.startswith(marks)), "")


def mend_surrogates(text: str) -> str:
    return _SURROGATE.sub(lambda match: match[1] or r"\ufffd", text)


def too_deep(value: object) -> bool:
    level: list[Any] = [value]
    for _ in range(MAX_NESTING + 1):
        level = [item for item in level if isinstance(item, dict | list)]
        if not level:
            return False
        level = [child for item in level for child in _children(item)]
    return True


def _children(container: Any) -> Any:
    return cast(dict[str, Any], container).values() if isinstance(container, dict) else container


def _integer(digits: str) -> int | str:
    # Converting digits takes quadratic time, and Python refuses a few thousand of them.
    return int(digits) if len(digits) <= _LONGEST_INTEGER else digits
