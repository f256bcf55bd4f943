"""The rows of the lists of runs, sessions and traces, which several pages have. Figures are of the chosen period."""

from collections.abc import Sequence
from typing import NamedTuple

from ... import queries
from ...queries.filters import Page, Window
from ...queries.report import Totals
from ...queries.runs import Run
from ...queries.traces import Session, Trace
from ...status import Status
from ...views import turns
from ..visit import Visit, found

ROWS = 50
FEW_ROWS = 10


class RunRow(NamedTuple):
    run: Run
    title: str
    totals: Totals


class SessionRow(NamedTuple):
    session: Session
    status: Status | None
    title: str
    totals: Totals


class TraceRow(NamedTuple):
    trace: Trace
    title: str
    totals: Totals


def title(visit: Visit, trace: Trace | None) -> str:
    span = trace and queries.spans.opening(visit.db, trace.id)
    return turns.title(span) or (span.name if trace and span and not trace.steps else "")


def of_runs(visit: Visit, window: Window) -> Page[RunRow]:
    page = queries.runs.latest(visit.db, visit.filter, window)
    used = queries.usage.of_each(visit.db, "run", (run.id for run in page.items), visit.filter.since)
    return page.of(
        RunRow(run, title(visit, queries.traces.last_turn(visit.db, run)), used[run.agent, run.id])
        for run in page.items
    )


def of_sessions(visit: Visit, window: Window) -> Page[SessionRow]:
    db = visit.db
    page = queries.traces.latest_of_each_session(db, visit.filter, window)
    used = queries.usage.of_each(db, "session", (last.session for last in page.items), visit.filter.since)
    sessions = (found(queries.traces.session(db, last.agent, last.session), "session") for last in page.items)
    return page.of(
        SessionRow(
            each, last.status, turns.title(queries.spans.opening(db, each.first_trace)), used[each.agent, each.id]
        )
        for each, last in zip(sessions, page.items, strict=True)
    )


def of_traces(visit: Visit, traces: Sequence[Trace]) -> list[TraceRow]:
    used = queries.usage.of_traces(visit.db, [trace.id for trace in traces], visit.filter.since)
    return [TraceRow(trace, title(visit, trace), used[trace.id]) for trace in traces]
