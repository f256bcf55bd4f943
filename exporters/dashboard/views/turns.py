"""A session as turns, and those laid out on pages."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ....collector.agents import messages, names
from ....collector.agents.tree import walk
from ..queries.spans import Span
from ..queries.traces import Trace
from ..store.rows import Role
from .text import line

_STEPS_OF_A_PAGE = 200
_LONGEST_UNCUT_TURN = 400


class Step(NamedTuple):
    """A span that is an agent's turn, a call or an approval."""

    span: Span
    above: Span | None
    """The nearest such span above it."""


class Turn(NamedTuple):
    number: int
    trace: Trace
    position: int
    """Among the turns of its trace, from 0."""
    steps: int


class Part(NamedTuple):
    """The steps of a turn that stand on one page: all of them, unless it is very long."""

    turn: Turn
    first: int
    end: int


class Slowest(NamedTuple):
    span: Span
    duration: int


def steps_of(spans: Sequence[Span]) -> list[Step]:
    """In the order of their tree."""
    nearest: dict[Span | None, Span | None] = {None: None}
    steps: list[Step] = []
    for span, parent in walk(spans):
        nearest[span] = nearest[parent] if span.role == Role.INTERNAL else span
        if span.role != Role.INTERNAL:
            steps.append(Step(span, nearest[parent]))
    return steps


def by_turn(steps: list[Step], turn_spans: Sequence[bytes]) -> list[list[Step]]:
    """A step that is under none of the turns' spans goes with the last that began before it."""
    if not turn_spans:
        return [steps]
    positions = {id: position for position, id in enumerate(turn_spans)}
    starts = sorted(span.started for span, _ in steps if span.span in positions)
    turns: list[list[Step]] = [[] for _ in turn_spans]
    position = 0
    for step in steps:
        if step.above is None:
            position = positions.get(step.span.span, max(bisect_right(starts, step.span.started) - 1, 0))
        turns[position].append(step)
    return turns


def pages(turns: Iterable[Turn]) -> list[list[Part]]:
    """A turn that is added or grows changes only the last page."""
    laid_out: list[list[Part]] = []
    room = 0
    for turn in turns:
        for first in range(0, turn.steps, _LONGEST_UNCUT_TURN):
            end = min(first + _LONGEST_UNCUT_TURN, turn.steps)
            if end - first > room:
                laid_out.append([])
                room = _STEPS_OF_A_PAGE
            laid_out[-1].append(Part(turn, first, end))
            room -= end - first
    return laid_out


def is_open(steps: Sequence[Step], spans: Sequence[Span]) -> bool:
    """A span is sent when it ends, so the root of an open turn is missing."""
    root = spans[0].parent
    return steps[0].span.role != Role.AGENT and bool(root) and all(span.span != root for span in spans)


def slowest(steps: Sequence[Step]) -> Slowest | None:
    """Of two or more calls. A wait for approval is not the call's own time, nor is a subagent's work."""
    others = Counter[Span | None]()
    for span, above in steps:
        others[above] += span.duration
    calls = [Slowest(span, span.duration - others[span]) for span, _ in steps if span.role in (Role.MODEL, Role.TOOL)]
    longest = max(calls, key=lambda call: call.duration, default=None)
    return longest if longest and longest.duration > 0 and len(calls) > 1 else None


def title(span: Span | None) -> str:
    """What a turn was asked to do."""
    return line(messages.last_prompt(span.attributes) or span.attributes.text(names.TASK_NAME)) if span else ""
