"""The pages about runs: those that need attention, all of them, and one."""

from typing import NamedTuple

from .....collector.agents.health.record import Reason
from .....collector.model.times import MILLISECOND, SECOND
from .....collector.network.senders import live_senders
from ... import queries
from ...queries.filters import Window
from ...queries.report import Totals
from ...queries.runs import Change, Run
from ...queries.selection import Selection
from ...queries.spans import Span
from ...queries.traces import Trace
from ...status import NEEDS_ATTENTION, Status
from ...views import approvals, health, pipeline, turns
from ...views.entries import Entry
from ...views.guide import Guide
from ...views.replay import Conversation
from ..visit import Values, Visit, found
from . import rows

_CARDS = 20
_STEPS_BEFORE_A_WAIT = 30
_WAIT_MARGIN = 20 * MILLISECOND


class Card(NamedTuple):
    """A run in one state, with what a person needs to act on it."""

    run: Run
    trace: Trace | None
    title: str
    recent: Totals
    check: Change | None
    """The failed check of a false success."""
    cited: list[Span]
    awaited: list[Entry]
    """The calls that it wants approved."""

    @property
    def focus(self) -> bytes:
        """The span or the check at which its replay and its trace open."""
        if self.check:
            return self.check.id
        spans = (*self.cited, *(entry.span for entry in self.awaited))
        return next((span.span for span in reversed(spans) if self.trace and span.trace == self.trace.id), b"")


def overview(visit: Visit) -> Values:
    db, wanted = visit.db, visit.filter
    run_counts = queries.runs.counts(db, wanted.in_any_state())
    return {
        "run_counts": run_counts,
        "urgent": [_card(visit, run, visit.now) for run in queries.runs.needing_attention(db, wanted, _CARDS)],
        "total": sum(run_counts.get(each, 0) for each in NEEDS_ATTENTION if wanted.status in (None, each)),
        "recent": rows.of_runs(visit, Window(1, rows.FEW_ROWS)).items,
        "problems": pipeline.problems(visit.context.stats),
        "silent": [sender for sender in live_senders(visit.context.extensions) if sender.is_silent],
        "guide": Guide.of(visit.context, visit.host) if queries.traces.is_empty(db) else None,
    }


def runs(visit: Visit) -> Values:
    return {"page": rows.of_runs(visit, visit.window(rows.ROWS))}


def run(visit: Visit) -> Values:
    db = visit.db
    shown = found(queries.runs.find(db, visit.text("agent"), visit.text("id")), "run")
    history = queries.runs.history(db, shown)
    earlier = None
    if visit.text("at"):
        earlier = found(next((change for change in history if change.id == visit.id("at")), None), "state")
    page = queries.traces.of_run(db, shown, visit.window(rows.ROWS))
    return {
        "run": shown,
        "card": _card(visit, health.as_of(shown, earlier), earlier.time) if earlier else _card(visit, shown, visit.now),
        "earlier": earlier,
        "totals": queries.usage.of_each(db, "run", [shown.id])[shown.agent, shown.id],
        "timeline": health.timeline(history, visit.now),
        "page": page.of(rows.of_traces(visit, page.items)),
    }


def _card(visit: Visit, run: Run, now: int) -> Card:
    db = visit.db
    trace = queries.traces.last_turn(db, run)
    until = run.time if health.is_dated(run, now) else now
    names = {"agent": [run.agent], "run": [run.id]}
    recent = queries.report.total(db, Selection(max(until - round(run.record.window * SECOND), 0), until + 1, names))
    check = None
    if run.status is Status.FALSE_SUCCESS:
        checks = (each for each in queries.runs.history(db, run) if each.record.reason is Reason.OUTCOME_FAILED)
        check = max((each for each in checks if each.time <= run.time), key=lambda each: each.time, default=None)
    # Health cites a run's latest span, which is no evidence of a failed check.
    ids = () if check else health.cited_spans(run.record)
    cited = [span for id in ids if (span := queries.spans.find(db, run.trace, id))]
    return Card(run, trace, rows.title(visit, trace), recent, check, cited, _awaited(visit, run, trace))


def _awaited(visit: Visit, run: Run, trace: Trace | None) -> list[Entry]:
    if not health.awaits_approval(run.record):
        return []
    began = health.wait_began(run)
    spans = queries.spans.last_steps(visit.db, trace.id, began + _WAIT_MARGIN, _STEPS_BEFORE_A_WAIT) if trace else []
    steps = turns.steps_of(spans)
    questions = approvals.open_questions(Conversation().turn(steps, 0, len(steps)), began)
    if not questions and (request := queries.spans.request(visit.db, run.conversation, began)):
        return [Entry.of_call("asked", request)]
    return questions
