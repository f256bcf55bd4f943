"""`agentcol approve`: release a recovery that waits for a person."""

import sqlite3
from contextlib import closing
from pathlib import Path

import click

from ...collector.agents.health.words import summary
from ...collector.cli.options import config_option, data_dir_of
from ...collector.cli.terminal import printable, say
from ...collector.runtime.storage.versions import NewerFormatError
from .attempts import FILE, Attempt, Attempts, Stage

_SHORTEST_ID = 6
_REFUSALS = {
    Stage.DECLINED: "is past a ceiling or at low confidence, so it has no action to approve",
    Stage.READY: "is approved already",
    Stage.STARTED: "has had its one action",
    Stage.WITHDRAWN: "has closed, and needs no action",
}


@click.command()
@click.argument("incident", required=False)
@config_option
def approve(incident: str | None, config_path: Path | None) -> None:
    """Release a recovery that waits for approval.

    Without INCIDENT, it lists those that wait. The first six characters of the id are enough.
    """
    data_dir = data_dir_of(config_path)
    try:
        with closing(Attempts(data_dir if (data_dir / FILE).exists() else None, say)) as attempts:
            if incident is None:
                click.echo("\n".join(map(_line, attempts.held())) or "No recovery waits for approval.")
            else:
                _release(attempts, printable(incident).lower())
    except (sqlite3.Error, OSError, NewerFormatError) as error:
        raise click.ClickException(f"cannot use {data_dir / FILE}: {error}") from None


def _release(attempts: Attempts, given: str) -> None:
    if len(given) < _SHORTEST_ID:
        raise click.ClickException(f"give at least the first {_SHORTEST_ID} characters of the incident's id")
    found = attempts.starting_with(given)
    if len(found) != 1:
        fault = "several incidents begin with" if found else "no recovery is held for incident"
        raise click.ClickException(f"{fault} `{given}`; `agentcol approve` lists those that are held")
    (attempt,) = found
    if not attempts.move(attempt.incident, Stage.HELD, Stage.READY):
        raise click.ClickException(f"incident {attempt.incident} {_REFUSALS.get(attempt.stage, 'has just changed')}")
    click.echo(f"Approved {_line(attempt)}\nThe collector runs it now, or when it next starts.")


def _line(attempt: Attempt) -> str:
    record = attempt.record
    return printable(
        f"{attempt.incident}: {record.response} for {record.agent} (run {record.run}), {summary(record)}", 400
    )
