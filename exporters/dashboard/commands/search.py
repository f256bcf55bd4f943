"""`agentcol search`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from ....collector.agents.conventions import UNKNOWN_ERROR
from ....collector.cli.options import config_option
from ....collector.cli.terminal import printable
from .. import answers, questions
from ..queries import search as searches
from ..queries.search import Hit
from ..views.formats import local, period
from ..web import links
from .history import History, bad_options, echo, echo_answers, format_option, selection_options

_KINDS = {"agent": "turn", "model": "model call", "tool": "tool call"}


@click.command()
@click.argument("text", nargs=-1)
@selection_options
@click.option(
    "--limit", type=click.IntRange(1, 10**6), metavar="N", default=20, show_default=True, help="The latest N."
)
@format_option
@config_option
def search(text: tuple[str, ...], limit: int, form: str, config_path: Path | None, **options: Any) -> None:
    """Find sessions and calls by their words.

    It looks in prompts, replies, tool calls and errors for every word of TEXT, in any letter case. Words that are
    quoted together must stand together. A redacted value is found by its tag. With filters alone it lists calls, as in
    `agentcol search --tool Bash --failed`.
    """
    history = History(config_path)
    with bad_options():
        # The shell has taken the quotes off a phrase that stands among other words.
        words = questions.words(" ".join(f'"{each}"' if " " in each and text[1:] else each for each in text))
        selection = history.selection(options, "")
    with history.reading() as db:
        hits = searches.search(db, words, selection, limit + 1)
    if form != "table":
        echo_answers(form, answers.hits(hits[:limit], history.people, history.url))
    elif hits:
        echo(_lines(hits[:limit], history))
        if len(hits) > limit:
            click.echo(f"These are the latest {limit:,}; --limit gives more.")
    else:
        kept = period(history.config.keeps_content_for)
        echo(["Nothing found.", f"Words are kept for {kept}, where the agent sent them or `import` had --content."])


def _lines(hits: Sequence[Hit], history: History) -> Iterator[str]:
    sessions: dict[tuple[str, str], list[Hit]] = {}
    for hit in hits:
        sessions.setdefault((hit.agent, hit.session), []).append(hit)
    for (agent, session), found in sessions.items():
        user = history.people.name(found[0].user)
        yield click.style(printable(f"{agent}, session {session}{f', user {user}' if user else ''}", 400), bold=True)
        if any(hit.has_trace for hit in found):
            yield click.style(history.url + links.session(agent, session), dim=True)
        for hit in found:
            yield from _hit_lines(hit, history.url)
        yield ""


def _hit_lines(hit: Hit, url: str) -> Iterator[str]:
    what = printable(f"{_KINDS.get(hit.kind, hit.kind)} {hit.tool or hit.model}", 80)
    failure = printable(f"failed {hit.error.removeprefix(UNKNOWN_ERROR)}", 60)
    yield f"  {local(hit.time):%Y-%m-%d %H:%M:%S}  {what}" + (
        click.style(f"  {failure}", fg="red") if hit.failed else ""
    )
    if hit.excerpt:
        yield f"    {printable(hit.excerpt, 330)}"
    ids = f"trace {hit.trace.hex()}, span {hit.span.hex()}; its content has expired"
    yield click.style(f"    {url + links.trace(hit.trace, hit.span) if hit.has_trace else ids}", dim=True)
