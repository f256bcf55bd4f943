"""`agentcol report`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from ....collector.cli.options import config_option
from ....collector.cli.terminal import dollars, duration, plural, printable, table
from ....collector.model.times import LATEST_TIME
from .. import answers, questions
from ..queries import report as reports
from ..queries.report import Row, Totals
from ..queries.selection import Selection
from ..questions import People
from ..views.formats import local
from .history import History, bad_options, echo, echo_answers, format_option, selection_options

_HEADINGS = ("COST", "CALLS", "ERRORS", "INPUT", "CACHED", "OUTPUT", "TIME")


@click.command()
@click.option(
    "--by",
    metavar="KEYS",
    multiple=True,
    default=[questions.DEFAULT_KEYS],
    help=f"Any of {', '.join(reports.KEYS)}, with commas. The default is {questions.DEFAULT_KEYS}.",
)
@selection_options
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Only the first N rows.")
@format_option
@config_option
def report(by: tuple[str, ...], limit: int | None, form: str, config_path: Path | None, **options: Any) -> None:
    """Show what the agents' calls cost, and how many failed.

    With no options: the last 30 days, by day and model. Days are those of this machine's time zone.
    """
    history = History(config_path)
    with bad_options():
        keys, selection = questions.keys(by), history.selection(options, questions.DEFAULT_SINCE)
    with history.reading() as db:
        rows, extent = reports.report(db, keys, selection), reports.extent(db)
    if form != "table":
        echo_answers(form, answers.report(keys, rows[:limit], history.people), answers.report_columns(keys))
    else:
        echo(_table(keys, rows, limit, selection, history.people) if rows else _nothing(history, selection, extent))


def _table(
    keys: Sequence[str], rows: Sequence[Row], limit: int | None, selection: Selection, people: People
) -> Iterator[str]:
    total = Totals.of([row.totals for row in rows])
    headings = [*(key.replace("_", " ").upper() for key in keys), *_HEADINGS]
    body = [[*_names(keys, row, people), *_figures(row.totals)] for row in rows[:limit]]
    footer = [["Total", *[""] * (len(keys) - 1), *_figures(total)]] if keys else []
    heading, *lines = table(headings, [*body, *footer], figures=len(_HEADINGS))
    yield click.style(heading, bold=True)
    yield from lines[: len(body)]
    if len(body) < len(rows):
        yield f"… and {plural(len(rows) - len(body), 'more row')}"
    yield from (click.style(line, bold=True) for line in lines[len(body) :])
    yield ""
    yield f"Calls {_period(selection)}. INPUT includes CACHED."
    if total.estimated:
        yield f"The cost of {plural(total.estimated, 'call')} is estimated from list prices."
    if total.unpriced:
        yield f"≥ and ?: {plural(total.unpriced, 'call')} had no price. Add their model to `normalize.prices`."


def _names(keys: Sequence[str], row: Row, people: People) -> Iterator[str]:
    for key, name in zip(keys, row.keys, strict=True):
        yield printable(people.name(name) if key == "user" else name, 72) or "(none)"


def _figures(totals: Totals) -> list[str]:
    cost = "?" if totals.cost is None else ("≥ " if totals.unpriced else "") + dollars(totals.cost)
    counts = (totals.calls, totals.errors, totals.input, totals.cache_read, totals.output)
    return [cost, *(f"{count:,}" for count in counts), duration(int(totals.duration))]


def _period(selection: Selection) -> str:
    start = f"from {local(selection.since):%Y-%m-%d %H:%M %Z}" if selection.since else "from the start"
    return start if selection.until > LATEST_TIME else f"{start} to {local(selection.until):%Y-%m-%d %H:%M %Z}"


def _nothing(history: History, selection: Selection, extent: tuple[int, int] | None) -> Iterator[str]:
    if extent:
        yield f"No {'such ' if selection.names or selection.failed else ''}calls {_period(selection)}."
        yield f"The history reaches from {local(extent[0]):%Y-%m-%d} to {local(extent[1]):%Y-%m-%d}: try --since all."
        return
    yield f"No calls in {history.path}."
    if not history.is_configured:
        yield "The history is what the `dashboard` exporter stores, and this configuration has none."
    yield "`agentcol import` reads the sessions that Claude Code and Codex have kept. `agentcol run` collects new ones."
