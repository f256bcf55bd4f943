"""`agentcol findings`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from ....collector.agents.findings import FindingKind
from ....collector.cli.options import config_option
from ....collector.cli.terminal import printable
from .. import answers, queries, questions
from ..queries.findings import FILTERS, Listed
from ..views.formats import local, short_id
from .history import History, aligned, bad_options, echo, filter_options, format_option

_HEADINGS = ("TIME", "KIND", "RULE", "DETAIL", "TOOL", "USER", "TEAM", "HOST", "REPO", "AGENT", "RUN")


@click.command()
@click.option("--kind", type=click.Choice([each.value for each in FindingKind], case_sensitive=False))
@click.option("--rule", metavar="NAME", default="", help="Only this rule or vendor, such as force_push or AWS.")
@filter_options(FILTERS)
@click.option(
    "--limit", type=click.IntRange(1, 10**6), metavar="N", default=100, show_default=True, help="The latest N."
)
@format_option("table", "csv", "json")
@config_option
def findings(kind: str | None, rule: str, limit: int, form: str, config_path: Path | None, **options: Any) -> None:
    """List leaked credentials and risky tool calls, the latest first."""
    history = History(config_path)
    with bad_options():
        selection = history.selection(options, "")
    with history.reading() as db:
        found = queries.findings.latest(db, selection, kind or "", questions.typed(rule), 0, limit + 1)
    listed = answers.findings(found[:limit], history.people, history.url)
    if form == "json":
        click.echo(msgspec.json.encode(listed))
    elif form == "csv":
        click.echo(answers.as_csv(listed).encode(), nl=False)
    elif found:
        echo(_table(found[:limit], history.people))
    elif kind or rule or any(options.values()):
        echo(["No findings match."])
    else:
        echo([f"No findings in {history.path}.", "They need the `findings` processor and the `dashboard` exporter."])
    if len(found) > limit:
        click.echo(f"These are the latest {limit:,}; --limit gives more.", err=True)


def _table(found: Sequence[Listed], people: questions.People) -> Iterator[str]:
    """Without the columns that no finding has a value for."""
    rows = [[printable(cell, 60) for cell in _cells(each, people)] for each in found]
    columns = [column for column in zip(_HEADINGS, *rows, strict=True) if any(column[1:])]
    heading, *body = aligned(list(zip(*columns, strict=True)), left=len(columns))
    yield click.style(heading, bold=True)
    yield from body
    if any(each.finding.kind is FindingKind.SECRET for each in found):
        yield "\nRotate each secret. `agentcol redact` gives the tag of a value that you suspect."


def _cells(listed: Listed, people: questions.People) -> tuple[str, ...]:
    finding, user = listed.finding, people.name(listed.finding.user)
    what = f"{local(listed.time):%Y-%m-%d %H:%M}", finding.kind, finding.rule, finding.detail(user), finding.tool
    return *what, user, finding.team, finding.host, finding.repo, finding.agent, short_id(finding.run)
