"""What each page shows. A function's name is that of its template."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ....collector.plugins.stats import Stat
from .. import queries
from ..queries.runs import Change, Run
from ..queries.selection import Window
from ..queries.traces import Session, Trace
from ..status import NEEDS_ATTENTION
from ..store.retention import used_bytes
from ..views import agents as agent_views
from ..views import guide, health, messages, replay
from ..views import pipeline as counters
from ..views.waterfall import conventional_first, steps, waterfall
from .visit import Visit, found

Values: TypeAlias = dict[str, object]

_CARDS = 20
_RECENT_RUNS = 10
_ROWS = 50
_RUNS_OF_A_SESSION = 5
_SPANS_OF_A_REPLAY = 200
_SPANS_OF_A_WATERFALL = 250


class Story(NamedTuple):
    """A run with what it was last asked to do."""

    run: Run
    trace: Trace | None
    title: str


class Turn(NamedTuple):
    number: int
    trace: Trace
    entries: Sequence[replay.Entry | Change]
    is_continued: bool
    is_open: bool


def overview(visit: Visit) -> Values:
    db, wanted = visit.db, visit.filter
    census = queries.runs.census(db, wanted.in_any_state())
    return {
        "census": census,
        "urgent": [_story(visit, run) for run in queries.runs.needing_attention(db, wanted, _CARDS)],
        "total": sum(census.get(each, 0) for each in NEEDS_ATTENTION if wanted.status in (None, each)),
        "recent": [_story(visit, run) for run in queries.runs.latest(db, wanted, Window(1, _RECENT_RUNS)).items],
        "problems": counters.problems(visit.context.stats),
        "guide": guide.Guide.of(visit.context) if queries.traces.is_empty(db) else None,
    }


def runs(visit: Visit) -> Values:
    page = queries.runs.latest(visit.db, visit.filter, visit.window(_ROWS))
    return {"page": page, "stories": [_story(visit, run) for run in page.items]}


def run(visit: Visit) -> Values:
    shown = found(queries.runs.find(visit.db, visit.text("agent"), visit.text("id")), "run")
    page = queries.traces.of_run(visit.db, shown, visit.window(_ROWS))
    return {
        "story": _story(visit, shown),
        "timeline": health.timeline(queries.runs.history(visit.db, shown), visit.now),
        "cited": [
            span for id in health.cited_spans(shown.record) if (span := queries.spans.find(visit.db, shown.trace, id))
        ],
        "page": page,
        "turns": [(trace, _title(visit, trace)) for trace in page.items],
    }


def agents(visit: Visit) -> Values:
    db, wanted = visit.db, visit.filter.by_agents(visit.db)
    calls = wanted.on_calls()
    activity, usage = queries.usage.activity(db, wanted), queries.report.report(db, agent_views.BY, calls)
    axis = agent_views.axis_for(queries.report.extent(db), wanted.since, visit.now)
    everyone = agent_views.agents(activity, usage, queries.runs.census_by_agent(db, wanted))
    window = visit.window(_ROWS)
    return {
        "page": window.cut(everyone[window.offset :]),
        "total": agent_views.total(usage),
        "charts": agent_views.charts(axis, queries.report.over_time(db, calls, axis.start, axis.step, axis.bars)),
        "sessions": _sessions(visit, Window(1, _RECENT_RUNS))["rows"] if wanted.agent else [],
    }


def sessions(visit: Visit) -> Values:
    return _sessions(visit, visit.window(_ROWS))


def session(visit: Visit) -> Values:
    db = visit.db
    shown = found(queries.traces.session(db, visit.text("agent"), visit.text("id")), "session")
    window = visit.window(_SPANS_OF_A_REPLAY).within(shown.spans)
    histories = [
        (run, queries.runs.history(db, run))
        for run in queries.runs.of_session(db, shown.agent, shown.id, _RUNS_OF_A_SESSION)
    ]
    changes = replay.worth_telling(change for _, history in histories for change in history)
    turns = _turns(visit, shown, window, changes)
    entries = [entry for turn in turns for entry in turn.entries if isinstance(entry, replay.Entry)]
    return {
        "session": shown,
        "title": messages.title(queries.spans.opening(db, shown.first_trace)),
        "timelines": [(run, health.timeline(history, visit.now)) for run, history in histories],
        "turns": turns,
        "missing": replay.missing_content(entries, may_yet_come=all(turn.is_open for turn in turns)),
        "advice": guide.content_advice({entry.span.source for entry in entries}),
        "number": window.number,
        "last": window.last(shown.spans),
    }


def traces(visit: Visit) -> Values:
    is_mixed = queries.traces.is_mixed(visit.db)
    only_turns = is_mixed and visit.text("show") != "all"
    page = queries.traces.latest(visit.db, visit.filter, visit.window(_ROWS), only_turns=only_turns)
    return {"page": page, "is_mixed": is_mixed, "turns": [(trace, _title(visit, trace)) for trace in page.items]}


def trace(visit: Visit) -> Values:
    db = visit.db
    shown = found(queries.traces.find(db, visit.id("id")), "trace")
    window = visit.window(_SPANS_OF_A_WATERFALL).within(shown.spans)
    chosen = found(queries.spans.find(db, shown.id, visit.id("span")), "span") if visit.text("span") else None
    if chosen:
        window = Window(queries.spans.position(db, chosen) // window.size + 1, window.size)
    spans = queries.spans.of_trace(db, shown.id, window.offset, window.size)
    chart = waterfall(spans, spans if visit.text("show") == "all" else steps(spans, chosen))
    chosen = chosen or chart.bars[0].span
    return {
        "trace": shown,
        "title": _title(visit, shown),
        "waterfall": chart,
        "hidden": len(spans) - len(chart.bars),
        "chosen": chosen,
        "attributes": conventional_first(chosen),
        "number": window.number,
        "last": window.last(shown.spans),
    }


def pipeline(visit: Visit) -> Values:
    stats = visit.context.stats
    return {
        "accepted": counters.tallies(stats, Stat.ACCEPTED, "receiver", "signal"),
        "refused": counters.tallies(stats, Stat.REFUSED, "receiver", "reason"),
        "redacted": counters.tallies(stats, Stat.REDACTIONS, "kind"),
        "not_understood": counters.tallies(stats, Stat.NOT_UNDERSTOOD, "scope", "signal"),
        "cut": counters.tallies(stats, Stat.TRUNCATED, "signal"),
        "dropped": counters.tallies(stats, Stat.DROPPED, "component", "signal", "reason"),
        "sources": counters.sources(stats, queries.usage.sources(visit.db)),
        "deliveries": counters.deliveries(stats),
        "problems": counters.problems(stats),
        "holdings": queries.usage.holdings(visit.db),
        "used_bytes": used_bytes(visit.db),
        "guide": guide.Guide.of(visit.context),
    }


PAGES: dict[str, Callable[[Visit], Values]] = {
    "/": overview,
    **{f"/{page.__name__}": page for page in (runs, run, agents, sessions, session, traces, trace, pipeline)},
}


def _title(visit: Visit, trace: Trace) -> str:
    span = queries.spans.opening(visit.db, trace.id)
    return messages.title(span) or (span.name if span and not trace.steps else "")


def _story(visit: Visit, run: Run) -> Story:
    trace = queries.traces.last_turn(visit.db, run)
    return Story(run, trace, _title(visit, trace) if trace else "")


def _sessions(visit: Visit, window: Window) -> Values:
    page = queries.traces.latest_of_each_session(visit.db, visit.filter, window)
    listed = [
        (found(queries.traces.session(visit.db, last.agent, last.session), "session"), last) for last in page.items
    ]
    rows = [
        (each, last.status, messages.title(queries.spans.opening(visit.db, each.first_trace))) for each, last in listed
    ]
    return {"page": page, "rows": rows}


def _turns(visit: Visit, session: Session, window: Window, changes: list[Change]) -> list[Turn]:
    """A long turn goes on over several pages. Each change of health stands in the turn in which it fell."""
    retelling = replay.Retelling()
    told: list[Turn] = []
    entries: list[list[replay.Entry]] = []
    for number, before, trace in queries.traces.of_session(visit.db, session, window):
        skipped = max(window.offset - before, 0)
        spans = queries.spans.of_trace(visit.db, trace.id, skipped, window.offset + window.size - before - skipped)
        if window.offset and not told:
            changes = [change for change in changes if change.time >= spans[0].started]
        if before + trace.spans >= window.offset + window.size < session.spans:
            changes = [change for change in changes if change.time <= spans[-1].ended]
        prompt = None if skipped else queries.spans.prompt(visit.db, trace.id)
        entries.append(retelling.turn(spans, prompt, is_whole=len(spans) == trace.spans))
        told.append(Turn(number, trace, (), skipped > 0, not skipped and replay.is_open(spans)))
    ends = [*(turn.trace.started for turn in told[1:]), float("inf")]
    return [
        turn._replace(entries=list(replay.with_changes(said, changes, end)))
        for turn, said, end in zip(told, entries, ends, strict=True)
    ]
