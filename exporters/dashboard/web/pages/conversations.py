"""The list of sessions, and a session's replay."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from .....collector.agents.tree import walk
from ... import queries
from ...queries.report import Totals
from ...queries.runs import Change
from ...queries.spans import Span
from ...queries.traces import Session, Trace
from ...store.rows import Role
from ...views import entries, guide, health, turns
from ...views.entries import Entry
from ...views.replay import Retelling
from ...views.turns import Part, Slowest, Step, Turn
from ..visit import Values, Visit, found
from . import rows

_RUNS_SHOWN = 5
_PAGES_FOLLOWED = 3
"""A visitor who watches the last page gets the next ones added to it, up to this many in all."""


class Told(NamedTuple):
    """A turn, or one page's part of a long one."""

    part: Part
    span: bytes
    """At which its trace opens."""
    started: int
    duration: int
    totals: Totals
    usage: dict[bytes, Totals]
    """By span."""
    slowest: Slowest | None
    has_failed: bool
    is_open: bool
    entries: list[Entry]
    lines: list[Entry | Change]

    @property
    def is_whole(self) -> bool:
        return self.part.end - self.part.first == self.part.turn.steps

    @property
    def lacks_answer(self) -> bool:
        has_ended = self.part.end == self.part.turn.steps and not self.is_open
        return has_ended and entries.lacks_answer(self.entries)


class Place(NamedTuple):
    """Where a link opens."""

    page: int
    part: Part
    step: Span | None


class Book:
    """A session's turns on their pages. Only the traces that a page needs are read."""

    def __init__(self, visit: Visit, session: Session) -> None:
        self._db = db = visit.db
        self._shared = queries.traces.shared_by_turns(db, session.agent, session.id)
        self._spans = cache(self._read_spans)
        self._steps = cache(self._read_steps)
        self._usage = cache(self._read_usage)
        self.traces = queries.traces.of_session(db, session)
        self.pages = turns.pages(Turn(number, *each) for number, each in enumerate(self._sizes(), 1))

    def locate(self, trace: bytes, id: bytes) -> Place | None:
        """An internal span stands for the step above it."""
        parents = dict(walk(self._spans(trace)))
        span = next((span for span in parents if span.span == id), None)
        while span and span.role == Role.INTERNAL:
            span = parents[span]
        parts = ((number, part) for number, page in enumerate(self.pages, 1) for part in page)
        for number, part in (each for each in parts if each[1].turn.trace.id == trace):
            if span is None or any(step.span is span for step in self.steps(part.turn)[part.first : part.end]):
                return Place(number, part, span)
        return None

    def page_at(self, time: int) -> int:
        return max((number for number, page in enumerate(self.pages, 1) if self.start(page[0]) <= time), default=1)

    def steps(self, turn: Turn) -> list[Step]:
        return self._steps(turn.trace.id)[turn.position]

    def start(self, part: Part) -> int:
        if part.first or part.turn.position:
            return self.steps(part.turn)[part.first].span.started
        return part.turn.trace.started

    def tell(self, first: int, last: int, changes: Sequence[Change]) -> Iterator[Told]:
        """The pages of these numbers. Each change of health stands in the part in which it fell."""
        parts = [part for page in self.pages[first - 1 : last] for part in page]
        edges: list[float] = [
            *map(self.start, parts),
            self.start(self.pages[last][0]) if self.pages[last:] else math.inf,
        ]
        edges[0] = edges[0] if first > 1 else 0
        retelling = Retelling()
        for index, part in enumerate(parts):
            trace, steps = part.turn.trace, self.steps(part.turn)
            prompt = None if part.turn.position else queries.spans.prompt(self._db, trace.id)
            told = retelling.turn(steps, part.first, part.end, prompt)
            started, usage = min(span.started for span, _ in steps), self._usage(trace.id)
            yield Told(
                part,
                steps[part.first].span.span if part.first or part.turn.position else b"",
                started,
                max(span.ended for span, _ in steps) - started,
                Totals.of([usage[span.span] for span, _ in steps if span.span in usage]),
                usage,
                turns.slowest(steps),
                any(span.failed and span.role == Role.AGENT for span, above in steps if above is None),
                turns.is_open(steps, self._spans(trace.id)),
                told,
                entries.with_changes(told, [each for each in changes if edges[index] <= each.time < edges[index + 1]]),
            )

    def _sizes(self) -> Iterator[tuple[Trace, int, int]]:
        for trace in self.traces:
            sizes = map(len, self._steps(trace.id)) if trace.id in self._shared else [trace.steps]
            yield from ((trace, position, size) for position, size in enumerate(sizes))

    def _read_spans(self, trace: bytes) -> list[Span]:
        return queries.spans.of_trace(self._db, trace)

    def _read_steps(self, trace: bytes) -> list[list[Step]]:
        return turns.by_turn(turns.steps_of(self._spans(trace)), self._shared.get(trace, ()))

    def _read_usage(self, trace: bytes) -> dict[bytes, Totals]:
        return queries.usage.of_spans(self._db, trace)


def sessions(visit: Visit) -> Values:
    return {"page": rows.of_sessions(visit, visit.window(rows.ROWS))}


def session(visit: Visit) -> Values:
    db = visit.db
    shown = found(queries.traces.session(db, visit.text("agent"), visit.text("id")), "session")
    book = Book(visit, shown)
    histories = [
        (run, queries.runs.history(db, run)) for run in queries.runs.of_session(db, shown.agent, shown.id, _RUNS_SHOWN)
    ]
    changes = sorted((each for _, all in histories for each in entries.worth_telling(all)), key=lambda each: each.time)

    chosen_change = next((change for change in changes if change.id == visit.id("span")), None)
    place = book.locate(visit.id("trace"), visit.id("span")) if visit.text("trace") and not chosen_change else None
    number = book.page_at(chosen_change.time) if chosen_change else place.page if place else visit.number("page")
    first = last = min(number, len(book.pages))
    if visit.text("follow"):
        last = len(book.pages)
        first = min(max(visit.number("follow"), last - _PAGES_FOLLOWED + 1), last)

    told = list(book.tell(first, last, changes))
    said = [entry for each in told for entry in each.entries]
    missing = entries.missing_content(said, has_whole_turn=any(each.is_whole and not each.is_open for each in told))
    return {
        "session": shown,
        "who": book.traces[-1],
        "title": turns.title(queries.spans.opening(db, shown.first_trace)),
        "totals": queries.usage.of_each(db, "session", [shown.id])[shown.agent, shown.id],
        "timelines": [(run, health.timeline(history, visit.now)) for run, history in histories],
        "turns": told,
        "prompts": sum(entry.kind == "prompt" and not entry.depth for entry in said) if len(book.pages) == 1 else 0,
        "chosen": chosen_change or (place and _chosen(told, place, visit.text("q"))),
        "requests": {
            history[-1].id: Entry.of_call("asked", request)
            for run, history in histories
            if health.awaits_approval(run.record)
            and (request := queries.spans.request(db, shown.id, health.wait_began(run)))
        },
        "missing": missing,
        "advice": guide.advice_on(missing, {each.part.turn.trace.source for each in told}),
        "first": first,
        "number": last,
        "last": len(book.pages),
    }


def _chosen(told: Sequence[Told], place: Place, sought: str) -> Entry | Told | None:
    turn = next((each for each in told if each.part == place.part), None)
    return (turn and place.step and entries.of_span(turn.entries, place.step, sought)) or turn
