"""`agentcol findings`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import click

from ....collector.agents.findings import FindingKind
from ....collector.agents.hashing import Hasher
from ....collector.cli.options import config_option
from ....collector.cli.terminal import printable, table
from .. import answers, queries, questions
from ..queries.findings import FILTERS, Listed
from ..views.formats import local, short_id
from .history import History, bad_options, echo, echo_answers, filter_options, format_option

_KINDS = ("api_key", "jwt", "password", "secret", "authorization")
# A value may follow a name and `=`, end in `=`, or stand in a URL.
_WORDS = [re.compile(each) for each in (r"""[^\s"',;]{8,}""", r"""[^\s"',;=]{8,}=*(?![^\s"',;])""", r"[^\s:@=&]{8,}")]
_HEADINGS = ("LINE", "TIME", "KIND", "RULE", "DETAIL", "TOOL", "USER", "TEAM", "HOST", "REPO", "AGENT", "RUN")


@click.command()
@click.option("--kind", metavar="KIND", default="", help="Only `secret` or `action`.")
@click.option(
    "--in",
    "suspects",
    type=click.File(encoding="utf-8-sig", errors="replace"),
    metavar="FILE",
    help="Only the secrets that stand in this file, each with its line. `-` is standard input.",
)
@click.option("--rule", metavar="NAME", default="", help="Only this rule or vendor, such as force_push or AWS.")
@filter_options(FILTERS)
@click.option(
    "--limit", type=click.IntRange(1, 10**6), metavar="N", default=100, show_default=True, help="The latest N."
)
@format_option
@config_option
def findings(
    kind: str, rule: str, suspects: TextIO | None, limit: int, form: str, config_path: Path | None, **options: Any
) -> None:
    """List leaked credentials and risky tool calls, the latest first."""
    history = History(config_path)
    with bad_options():
        selection, wanted = history.selection(options, ""), questions.findings(kind, rule)
    lines = _tags(suspects, history.hasher) if suspects and history.path.exists() else {}
    with history.reading() as db:
        found = queries.findings.latest(
            db, selection, wanted._replace(tags=list(lines) if suspects else None), 0, limit + 1
        )
    listed = answers.findings(found[:limit], history.people, history.url)
    for answer in listed if suspects else ():
        answer["line"] = lines[str(answer["tag"])]
    if form != "table":
        echo_answers(form, listed)
    elif found:
        echo(_table(found[:limit], history.people, lines))
    elif kind or rule or suspects or any(options.values()):
        echo(["No findings match."])
    else:
        echo([f"No findings in {history.path}.", "They need the `findings` processor and the `dashboard` exporter."])
    if len(found) > limit:
        click.echo(f"These are the latest {limit:,}; --limit gives more.", err=True)


def _tags(lines: Iterable[str], hasher: Hasher) -> dict[str, int]:
    """The tag that each word would have as a secret of any kind, with the number of its line."""
    words = ((number, word) for number, line in enumerate(lines, 1) for form in _WORDS for word in form.findall(line))
    return {hasher.pseudonym(kind, word): number for number, word in words for kind in _KINDS}


def _table(found: Sequence[Listed], people: questions.People, lines: Mapping[str, int]) -> Iterator[str]:
    """Without the columns that no finding has a value for."""
    rows = [(str(lines.get(each.finding.tag, "")), *_cells(each, people)) for each in found]
    columns = [[printable(cell, 60) for cell in each] for each in zip(_HEADINGS, *rows, strict=True) if any(each[1:])]
    headings, *cells = zip(*columns, strict=True)
    heading, *body = table(headings, cells)
    yield click.style(heading, bold=True)
    yield from body
    if not lines and any(each.finding.kind is FindingKind.SECRET for each in found):
        yield "\nRotate each secret. --in FILE tells which of the keys in a file it is."


def _cells(listed: Listed, people: questions.People) -> tuple[str, ...]:
    finding, user = listed.finding, people.name(listed.finding.user)
    what = f"{local(listed.time):%Y-%m-%d %H:%M}", finding.kind, finding.rule, finding.detail(user), finding.tool
    return *what, user, finding.team, finding.host, finding.repo, finding.agent, short_id(finding.run)
