"""The list of traces, and a trace's waterfall."""

from collections.abc import Collection, Sequence

from .....collector.agents.health.record import Reason
from ... import queries
from ...queries.filters import Window
from ...queries.report import Totals
from ...queries.spans import Span
from ...queries.traces import Trace
from ...views import turns, waterfall
from ..visit import Values, Visit, found
from . import rows

_ROWS_OF_A_WATERFALL = 250


def traces(visit: Visit) -> Values:
    is_mixed = queries.traces.is_mixed(visit.db)
    only_turns = is_mixed and visit.text("show") != "all"
    page = queries.traces.latest(visit.db, visit.filter, visit.window(rows.ROWS), only_turns=only_turns)
    return {"page": page.of(rows.of_traces(visit, page.items)), "is_mixed": is_mixed}


def trace(visit: Visit) -> Values:
    db = visit.db
    shown = found(queries.traces.find(db, visit.id("id")), "trace")
    spans = [*queries.spans.of_trace(db, shown.id), *_failed_checks(visit, shown)]
    chosen = None
    if visit.text("span"):
        chosen = found(next((span for span in spans if span.span == visit.id("span")), None), "span")
    show, kept = _choose(spans, visit.text("show"), chosen)
    all_rows = waterfall.rows(spans, kept)

    window = visit.window(_ROWS_OF_A_WATERFALL).within(len(all_rows))
    if chosen:
        window = Window([row.span for row in all_rows].index(chosen) // window.size + 1, window.size)
    page = all_rows[window.offset : window.offset + window.size]
    chosen = chosen or page[0].span
    usage = queries.usage.of_spans(db, shown.id)
    return {
        "trace": shown,
        "title": rows.title(visit, shown),
        "totals": Totals.of(list(usage.values())),
        "usage": usage,
        "slowest": turns.slowest(turns.steps_of(spans)),
        "rows": page,
        "axis": waterfall.TimeAxis.of(all_rows),
        "show": show,
        "hidden": len(spans) - len(all_rows),
        "chosen": chosen,
        "attributes": waterfall.conventional_first(chosen),
        "origin": queries.spans.origin(db, chosen),
        "number": window.number,
        "last": window.last(len(all_rows)),
    }


def _choose(spans: Sequence[Span], show: str, chosen: Span | None) -> tuple[str, Collection[Span]]:
    """The narrowest view, from the one asked for, that has any spans, and the chosen one among them."""
    if show == "failed" and (kept := waterfall.failed_calls(spans)) and chosen in (None, *kept):
        return show, kept
    if show != "all" and (kept := waterfall.without_internals(spans)) and chosen in (None, *kept):
        return "", kept
    return "all", set(spans)


def _failed_checks(visit: Visit, trace: Trace) -> list[Span]:
    run = queries.runs.find(visit.db, trace.agent, trace.run)
    return [
        waterfall.failed_check(trace, change)
        for change in (queries.runs.history(visit.db, run) if run else ())
        if change.record.reason is Reason.OUTCOME_FAILED and (change.trace == trace.id or change.id == visit.id("span"))
    ]
