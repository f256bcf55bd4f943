"""Telemetry's text on a page. This is the one place that makes markup by hand."""

import re
from collections.abc import Mapping

import msgspec
from markupsafe import Markup, escape

from ....collector.model.attributes import Value, from_json, stringify, to_json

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
_SHORTEST_INDENTED = 32
_LONGEST_INDENTED = 2**16


def marked(text: str) -> Markup:
    """Escaped, with its redactions and cuts set off."""
    pieces: list[str] = []
    position = 0
    for match in _MARKS.finditer(text):
        kind = match.lastgroup or ""
        pieces += escape(text[position : match.start()]), f'<mark class="{kind}" title="{_MEANINGS[kind]}">'
        pieces += escape(match[0]), "</mark>"
        position = match.end()
    return Markup("".join((*pieces, escape(text[position:]))))


def prose(text: str) -> Markup:
    """Our own sentences, with what stands in backticks as code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def line(text: str, width: int = 160) -> str:
    words = " ".join(text[: width * 4].split())
    return words if len(words) <= width else words[: width - 1].rstrip() + "…"


def readable(value: Value) -> str:
    """JSON indented, and a JSON string as the text that it holds."""
    parsed = from_json(value)
    if not isinstance(parsed, Mapping | list):
        return parsed if isinstance(parsed, str) else stringify(value)
    text = to_json(parsed)
    # Indenting multiplies the size of what is deeply nested.
    is_indented = _SHORTEST_INDENTED < len(text) < _LONGEST_INDENTED and not _is_deep(text)
    return msgspec.json.format(text, indent=2) if is_indented else text


def _is_deep(text: str) -> bool:
    return (text.count("[") + text.count("{")) * len(text) > _LONGEST_INDENTED * 256


def gist(arguments: Value) -> str:
    """A tool call's arguments on one line."""
    parsed = from_json(arguments)
    if not isinstance(parsed, Mapping):
        return line(stringify(parsed))
    shown = list(parsed.items())[:8]
    words = (value if isinstance(value, str) else f"{key}: {stringify(value)}" for key, value in shown)
    return line(" · ".join(line(word, 160 // min(len(shown), 2)) for word in words))
