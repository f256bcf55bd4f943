"""A trace as bars on one time axis."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ....collector.agents import names
from ....collector.model.attributes import Value
from ..queries.spans import Span
from ..store.rows import Role
from . import messages
from .text import gist, line
from .tree import walk

_DEEPEST_INDENT = 8
_THINNEST_BAR = 0.5
_CONVENTIONAL = ("gen_ai.", "agentcol.", "error.")


class Bar(NamedTuple):
    span: Span
    depth: int
    left: float
    width: float
    """In percent of the axis, as is `left`."""
    label: str
    note: str


class Waterfall(NamedTuple):
    bars: list[Bar]
    length: int


def steps(spans: Sequence[Span], chosen: Span | None) -> Collection[Span]:
    """Without a runtime's inner workings, which may be nine spans in ten. Those that failed by themselves stay."""
    kept = {span for span, parent in walk(spans) if span.role != Role.INTERNAL or _own_error(span, parent)}
    is_hidden = chosen and all(span.span != chosen.span for span in kept)
    return spans if is_hidden or all(span.role == Role.INTERNAL for span in spans) else kept


def waterfall(spans: Sequence[Span], shown: Collection[Span]) -> Waterfall:
    start = min(span.started for span in shown)
    length = max(span.ended for span in shown) - start
    depths: dict[Span | None, int] = {None: -1}
    bars: list[Bar] = []
    for span, parent in walk(spans):
        depths[span] = depths[parent] + (span in shown)
        if span not in shown:
            continue
        width = max(100 * (span.ended - span.started) / (length or 1), _THINNEST_BAR)
        left = min(100 * (span.started - start) / (length or 1), 100 - width)
        bars.append(Bar(span, min(depths[span], _DEEPEST_INDENT), left, width, _label(span), _note(span, parent)))
    return Waterfall(bars, length)


def conventional_first(span: Span) -> list[tuple[str, Value]]:
    return sorted(span.attributes.items(), key=lambda pair: (not pair[0].startswith(_CONVENTIONAL), pair[0]))


def _own_error(span: Span, parent: Span | None) -> str:
    error = messages.error(span)
    return "" if parent and messages.error(parent) == error else error


def _label(span: Span) -> str:
    """A conventional name begins with the operation, which the row's icon already shows."""
    if span.role in (Role.INTERNAL, Role.APPROVAL):
        return "approval" if span.role == Role.APPROVAL else span.name
    return span.name.removeprefix(span.attributes.text(names.OPERATION)).strip() or span.name


def _note(span: Span, parent: Span | None) -> str:
    if span.role == Role.APPROVAL:
        return line(span.attributes.text(names.APPROVAL_DECISION))
    if span.failed:
        return line(_own_error(span, parent) if span.role == Role.INTERNAL else messages.error(span))
    if span.aside:
        return "side call"
    if span.role == Role.TOOL:
        return gist(span.attributes.get(names.TOOL_ARGUMENTS))
    return "second span of one call" if names.DUPLICATE_OF.encode() in span.message else ""
