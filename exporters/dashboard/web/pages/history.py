"""The pages on the history: agents, usage, search and findings."""

from dataclasses import replace

from ... import queries, questions
from ...queries.filters import Window
from ...queries.selection import NAMES
from ...views import usage as views
from ...views.chart import Axis, chart
from ..visit import Values, Visit, bad_parameter
from . import rows

_MOST_HITS = 1000


def agents(visit: Visit) -> Values:
    db, wanted = visit.db, visit.filter.by_agents(visit.db)
    calls = wanted.on_calls()
    used = queries.report.report(db, ("agent", "subagent"), calls)
    by_model = queries.report.report(db, ("agent", "model"), calls)
    everyone = views.agents(
        queries.usage.activity(db, wanted), used, by_model, queries.runs.counts_by_agent(db, wanted)
    )
    axis = Axis.over(queries.report.extent(db), wanted.since, visit.now)
    steps = queries.report.over_time(db, calls, axis.start, axis.step, axis.bars)
    window = visit.window(rows.ROWS)
    return {
        "page": window.cut(everyone[window.offset :]),
        "total": views.total(used),
        "charts": {
            measure.name: chart(axis, [("", list(map(measure.of, steps)))], measure.format)
            for measure in (views.COST, views.TOKENS)
        },
        "models": views.summed(by_model)[: rows.ROWS],
        "subagents": [row for row in views.summed(used) if row.keys[0]][: rows.ROWS] if wanted.agent else [],
        "sessions": rows.of_sessions(visit, Window(1, rows.FEW_ROWS)).items if wanted.agent else [],
    }


def usage(visit: Visit) -> Values:
    db, since = visit.db, visit.text("since") or questions.DEFAULT_SINCE
    key = next(iter(questions.keys([visit.text("by")])), "model")
    if key not in views.KEYS:
        raise bad_parameter("by", f"expected one of {', '.join(views.KEYS)}")
    calls = visit.calls(since)
    used = queries.report.report(db, [key], calls)
    total = views.total(used)
    measure = views.measure_for(total)
    used.sort(key=lambda row: -measure.of(row.totals))

    extent, last = queries.report.extent(db), calls.until - 1
    axis = Axis.over(extent and (extent[0], min(extent[1], last)), calls.since, min(visit.now, last))
    edges = (axis.edges(index) for index in range(axis.bars))
    steps = [
        queries.report.report(db, [key], replace(calls, since=max(start, calls.since), until=min(end, calls.until)))
        for start, end in edges
    ]
    leaders = {row.keys[0]: visit.name(key, row.keys[0]) for row in used[: views.SERIES]}
    window = visit.window(rows.ROWS)
    return {
        "key": key,
        "since": since,
        "total": total,
        "measure": measure,
        "chart": views.over_time(axis, steps, leaders, measure),
        "leaders": list(leaders),
        "page": window.cut(used[window.offset :]),
    }


def search(visit: Visit) -> Values:
    text, calls = questions.words(visit.text("q")), visit.calls(visit.text("since"))
    window = visit.window(rows.ROWS).within(_MOST_HITS)
    is_asked = bool(text or calls.failed or calls.uses(NAMES))
    most = min(window.offset + window.size + 1, _MOST_HITS)
    hits = queries.search.search(visit.db, text, calls, most) if is_asked else []
    return {
        "text": text,
        "is_asked": is_asked,
        "is_cut": len(hits) == _MOST_HITS,
        "page": window.cut(hits[window.offset :]),
    }


def findings(visit: Visit) -> Values:
    wanted, window = questions.findings(visit.text("kind"), visit.text("rule")), visit.window(rows.ROWS)
    selection = visit.calls(visit.text("since"))
    found = queries.findings.latest(visit.db, selection, wanted, window.offset, window.size + 1)
    return {"page": window.cut(found), "rules": queries.findings.counts(visit.db, selection)}
