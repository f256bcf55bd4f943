"""Telemetry's text on a page. This is the one place that makes markup by hand."""

import re
from collections.abc import Mapping
from textwrap import indent

import msgspec
from markupsafe import Markup, escape

from ....collector.agents.messages import as_written
from ....collector.model.attributes import Value, stringify, to_json

_MARKS = re.compile(
    r"(?P<redacted>\[[a-z][a-z0-9_]{0,31}:[0-9a-f]{8}\])"
    r"|(?P<cut>\[truncated [^\[\]]{1,48}\])"
    r"|(?P<withheld>\[withheld\]|\[not stored\]|<REDACTED>)"
)
_MEANINGS = {
    "redacted": "Redacted. Equal values have equal tags.",
    "cut": "Cut to fit the size limit.",
    "withheld": "Not recorded, or not stored.",
}
# A terminal's colours, its other control sequences, its titles and links, and its short escapes.
_ESCAPES = re.compile(r"\x1b(?:\[([0-9;]*)m|\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])")
_COLORS = {
    str(base + index): color
    for base in (31, 91)
    for index, color in enumerate(("red", "green", "yellow", "blue", "purple", "teal"))
}
_ENDS_COLOR = ("", "0", "00", "30", "37", "38", "39", "90", "97")
_STRING_IN_LINE = re.compile(r'( *)((?:"(?:[^"\\]|\\.)*+": )?+)("(?:[^"\\]|\\.)*+")(,?)')
_SHORTEST_INDENTED = 32
_LONGEST_INDENTED = 2**20
_MOST_INDENTING = 2**24
_DEEPEST_QUOTING = 3


def marked(text: str) -> Markup:
    """Escaped, with its redactions and cuts set off, and in the colours that a terminal would give it."""
    pieces: list[str] = []
    color, (plain, *rest) = "", _ESCAPES.split(text)
    for codes, piece in zip((None, *rest[::2]), (plain, *rest[1::2]), strict=True):
        color = color if codes is None else _color(codes, color)
        pieces += (f'<span class="{color}">', _marks(piece), "</span>") if color and piece else (_marks(piece),)
    return Markup("".join(pieces))


def _color(codes: str, color: str) -> str:
    for code in codes.split(";"):
        color = "" if code in _ENDS_COLOR else _COLORS.get(code, color)
        if code in ("38", "48"):  # The numbers after these pick from a palette.
            break
    return color


def _marks(text: str) -> str:
    pieces: list[str] = []
    position = 0
    for match in _MARKS.finditer(text):
        kind = match.lastgroup or ""
        pieces += escape(text[position : match.start()]), f'<mark class="{kind}" title="{_MEANINGS[kind]}">'
        pieces += escape(match[0]), "</mark>"
        position = match.end()
    return "".join((*pieces, escape(text[position:])))


def highlighted(text: str, query: str) -> Markup:
    """Marked, with the words of a search in bold."""
    words = sorted(set(re.findall(r"[^\W_]+", query)), key=len, reverse=True)
    pieces = re.split(f"({'|'.join(words)})", text, flags=re.IGNORECASE) if words else [text]
    return Markup().join(Markup("<b>%s</b>") % each if index % 2 else marked(each) for index, each in enumerate(pieces))


def prose(text: str) -> Markup:
    """Our own sentences, with what stands in backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def line(text: str, width: int = 160) -> str:
    words = " ".join(_ESCAPES.sub("", text[: width * 4]).split())
    return words if len(words) <= width else words[: width - 1].rstrip() + "…"


def readable(value: Value, quoted: int = 0) -> str:
    """JSON indented, and a JSON string as the text that it holds. One of several lines stands in triple quotes."""
    parsed = as_written(value)
    if not isinstance(parsed, Mapping | list):
        return parsed if isinstance(parsed, str) else stringify(value)
    text = to_json(parsed)
    # Indenting multiplies the size of what is deeply nested.
    is_too_large = len(text) > _LONGEST_INDENTED or (text.count("[") + text.count("{")) * len(text) > _MOST_INDENTING
    if is_too_large or (len(text) <= _SHORTEST_INDENTED and not _has_escapes(text)):
        return text
    return "\n".join(_unfolded(each, quoted) for each in msgspec.json.format(text, indent=2).split("\n"))


def _has_escapes(json: str) -> bool:
    return "\\n" in json or "\\u001b" in json


def _unfolded(json_line: str, quoted: int) -> str:
    if quoted >= _DEEPEST_QUOTING or not _has_escapes(json_line) or not (match := _STRING_IN_LINE.fullmatch(json_line)):
        return json_line
    margin, key, string, comma = match.groups()
    text = readable(msgspec.json.decode(string), quoted + 1)
    if "\n" not in text and "\x1b" not in text:
        return json_line
    return f'{margin}{key}"""\n{indent(text.removesuffix(chr(10)), margin + "  ")}\n{margin}"""{comma}'


def gist(arguments: Value) -> str:
    """A tool call's arguments on one line."""
    parsed = as_written(arguments)
    if not isinstance(parsed, Mapping):
        return line(stringify(parsed))
    shown = list(parsed.items())[:8]
    words = (value if isinstance(value, str) else f"{key}: {stringify(value)}" for key, value in shown)
    return line(" · ".join(line(word, 160 // min(len(shown), 2)) for word in words))
