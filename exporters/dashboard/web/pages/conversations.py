"""The list of sessions, and a session's replay."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from .....collector.agents.tree import walk
from .....collector.model.times import LATEST_TIME
from ... import queries
from ...queries.report import Totals
from ...queries.spans import Span
from ...queries.traces import Session, Trace
from ...store.rows import Role
from ...views import entries, guide, health, turns
from ...views.entries import Entry, ShownTurn
from ...views.replay import Conversation
from ...views.turns import Part, Step, Turn
from ..visit import Values, Visit, found
from . import rows

_RUNS_SHOWN = 5
_PAGES_FOLLOWED = 3
"""A visitor who watches the last page gets the next ones added to it, up to this many in all."""


class Place(NamedTuple):
    """Where a link opens."""

    page: int
    part: Part
    step: Span | None


class Layout:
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

    def turns_on(self, first: int, last: int) -> Iterator[ShownTurn]:
        """The pages of these numbers."""
        parts = [part for page in self.pages[first - 1 : last] for part in page]
        edges = [*map(self.start, parts), self.start(self.pages[last][0]) if self.pages[last:] else LATEST_TIME + 1]
        edges[0] = edges[0] if first > 1 else 0
        conversation = Conversation()
        for part, period in zip(parts, pairwise(edges), strict=True):
            trace, steps = part.turn.trace, self.steps(part.turn)
            prompt = None if part.turn.position else queries.spans.prompt(self._db, trace.id)
            yield ShownTurn(
                part,
                steps,
                range(*period),
                self._usage(trace.id),
                turns.is_open(steps, self._spans(trace.id)),
                conversation.turn(steps, part.first, part.end, prompt),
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
    layout = Layout(visit, shown)
    histories = [
        (run, queries.runs.history(db, run)) for run in queries.runs.of_session(db, shown.agent, shown.id, _RUNS_SHOWN)
    ]
    chosen_change = next((each for _, history in histories for each in history if each.id == visit.id("span")), None)
    place = layout.locate(visit.id("trace"), visit.id("span")) if visit.text("trace") and not chosen_change else None
    number = layout.page_at(chosen_change.time) if chosen_change else place.page if place else visit.number("page")
    first = last = min(number, len(layout.pages))
    if visit.text("follow"):
        last = len(layout.pages)
        first = min(max(visit.number("follow"), last - _PAGES_FOLLOWED + 1), last)

    shown_turns = list(layout.turns_on(first, last))
    said = [entry for each in shown_turns for entry in each.entries]
    has_approvals = any(entry.kind == "asked" for entry in said)
    changes = [each for _, history in histories for each in entries.worth_showing(history, has_approvals=has_approvals)]
    missing = entries.missing_content(said, has_whole_turn=any(each.is_whole for each in shown_turns))
    return {
        "session": shown,
        "who": layout.traces[-1],
        "title": turns.title(queries.spans.opening(db, shown.first_trace)),
        "totals": queries.usage.of_each(db, "session", [shown.id])[shown.agent, shown.id],
        "timelines": [(run, health.timeline(history, visit.now)) for run, history in histories],
        "turns": [(each, each.lines(changes)) for each in shown_turns],
        "prompts": sum(entry.kind == "prompt" and not entry.depth for entry in said) if len(layout.pages) == 1 else 0,
        "chosen": chosen_change or (place and _chosen(shown_turns, place, visit.text("q"))),
        "requests": {
            history[-1].id: Entry.of_call("asked", request)
            for run, history in histories
            if health.awaits_approval(run.record)
            and (request := queries.spans.request(db, shown.id, health.wait_began(run)))
        },
        "missing": missing,
        "advice": guide.advice_on(missing, {each.part.turn.trace.source for each in shown_turns}),
        "first": first,
        "number": last,
        "last": len(layout.pages),
    }


def _chosen(shown_turns: Sequence[ShownTurn], place: Place, sought: str) -> Entry | ShownTurn | None:
    turn = next((each for each in shown_turns if each.part == place.part), None)
    return (turn and place.step and entries.of_span(turn.entries, place.step, sought)) or turn
