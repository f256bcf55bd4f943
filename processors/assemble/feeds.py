"""Counts a call or a turn once when two feeds that share no id both report it.

OpenClaw's run logs name a session and its spans only a trace, so they are in different groups (`openclaw/*-tools`).
Only the time and the name of the model or tool can pair them. The one that is emitted first stays, and the other is
marked as its duplicate. The adapter has the poorer feed wait for `hold`, so that the better one is first.
"""

from ...collector.agents import names
from ...collector.agents.facts import Kind, Role
from ...collector.agents.hashing import Key
from ...collector.model.times import HOUR, SECOND
from ...collector.plugins.state import State
from . import spans
from .group import Group, Stored
from .messages import Call, Finished, Frozen, TurnSpan

_FEEDS = "feeds/"
_KEPT = 256
# A log line is written a little after what it reports.
_SLACK = SECOND


class _Emitted(Frozen, frozen=True):
    subject: Key
    """Its kind, with its model or tool."""
    role: Role
    span_id: bytes
    start: int
    end: int
    has_usage: bool


class _Unpaired(Stored):
    emitted: list[_Emitted] = []


def mark_duplicates(released: list[Finished], group: Group, state: State) -> list[Finished]:
    """Returns the same spans, of which the duplicates are no longer calls or turns."""
    return [_checked(each, group, state) if each.meaning.owner.two_feeds else each for each in released]


def _checked(each: Finished, group: Group, state: State) -> Finished:
    span, meaning = each.span, each.meaning
    if not isinstance(meaning, Call | TurnSpan):
        return each
    attributes, key = span.attributes, _FEEDS + span.attributes.text(names.SOURCE)
    name = {Kind.MODEL: names.REQUEST_MODEL, Kind.TOOL: names.TOOL_NAME}.get(meaning.kind, "")
    subject, has_usage = group.hasher.key(meaning.kind, attributes.text(name)), names.OUTPUT_TOKENS in attributes
    new = _Emitted(subject, meaning.role, span.message.span_id, meaning.began, meaning.end, has_usage)
    unpaired = (state.get(key, _Unpaired) or _Unpaired()).emitted
    candidates = (other for other in unpaired if _may_be_one(new, other))
    first = min(candidates, key=lambda other: abs(other.start - new.start) + abs(other.end - new.end), default=None)
    others = [*unpaired[-_KEPT:], new] if first is None else [other for other in unpaired if other is not first]
    state.put(key, _Unpaired(others), due=group.now + HOUR)
    if first is None or (new.has_usage and not first.has_usage):  # Its tokens would be lost.
        return each
    spans.mark_as_duplicate(span, first.span_id)
    return each.as_other_span()


def _may_be_one(one: _Emitted, other: _Emitted) -> bool:
    overlap = one.start <= other.end + _SLACK and other.start <= one.end + _SLACK
    return overlap and one.subject == other.subject and one.role is not other.role
