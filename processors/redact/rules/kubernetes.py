"""The values of a Kubernetes Secret, in YAML or JSON. Base64 hides them from every other rule."""

import re
from collections.abc import Iterator

from ..rule import Candidate, Rule
from .values import is_placeholder

_LONGEST_DATA = 65_536
"""How far before its `kind` the `data` of a Secret is looked for. `kubectl` writes them in that order."""
_Q = rb'["\x01-\x03]'
_NUMBER = rb"(?: *\d+(?:\t|\xe2\x86\x92))?"
_YAML_DATA = re.compile(
    rb"(?<![\w.-])(?:data|stringData):[ \t]*+\r?\n%b(?P<indent> ++)[^\n]*+(?:\n%b(?P=indent)[^\n]*+)*+"
    % (_NUMBER, _NUMBER)
)
_YAML_VALUE = re.compile(rb"(?m)^%b *+(?:[\w.-]++: ++[\"'\x01-\x03]?+)?+(?![|>#])([^\r\n\"'\x01-\x03]++)" % _NUMBER)
_JSON_DATA = re.compile(rb"(%b)(?:data|stringData)\1: ?\{(?:[\s:,]|\1(?:(?!\1).)*+\1)*+\}?" % _Q, re.DOTALL)
_KIND = rb"(?<![\w.-])kind%b?: ?[\"'\x01-\x03]?(\w+)" % _Q
_KIND_NEXT = re.compile(rb"[^A-Za-z-]{0,48}(?:immutable\W+\w+[\W\d]{0,48})?" + _KIND)
_KIND_OR_NEW_DOCUMENT = re.compile(_KIND + rb"|\n---")


def _is_of_a_secret(data: re.Match[bytes]) -> bool:
    if following := _KIND_NEXT.match(data.string, data.end()):
        return following[1] == b"Secret"
    earlier = _KIND_OR_NEW_DOCUMENT.findall(data.string, max(0, data.start() - 2048), data.start())
    return earlier[-1:] == [b"Secret"]


def _read(text: bytes, start: int, stop: int) -> Iterator[Candidate]:
    for pattern in (_YAML_DATA, _JSON_DATA):
        position = max(start, 0)
        while (found := pattern.search(text, position, stop + 2048)) and (data := pattern.match(text, found.start())):
            position = data.end()
            if _is_of_a_secret(data):
                yield from ((*value.span(1), "secret") for value in _values(data) if not is_placeholder(value[1]))
                yield position, position, ""


def _values(data: re.Match[bytes]) -> Iterator[re.Match[bytes]]:
    text = data.string
    if data.re is _YAML_DATA:
        return _YAML_VALUE.finditer(text, text.index(b"\n", data.start()), data.end())
    quote = data[1]
    member = re.compile(rb"%b: ?%b([^%b]++)" % (quote, quote, quote))
    return member.finditer(text, data.start(), data.end())


RULES = (
    Rule(
        "secret",
        (r"(?-i:kind[\\\"\x01-\x03]*: ?[\\\"'\x01-\x03]*Secret)[^a-z]",),
        read=_read,
        reach=_LONGEST_DATA,
        ahead=2048,
        vendor=lambda _: "Kubernetes",
    ),
)
