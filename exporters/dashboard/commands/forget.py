"""`agentcol forget`."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import click

from ....collector.cli.options import config_option
from ....collector.cli.terminal import plural, printable
from ....collector.plugins.forgetting import Whom
from ....collector.runtime.forget import forget_in
from ....collector.runtime.storage.database import COLLECTOR_DATABASE, connect, erase_deleted
from ..questions import typed
from ..store import forgetting
from ..store.statements import transaction
from .history import History, errors_of, writing

_NOTICES = ("webhook.db", "recover.db")
_STILL_READ = "a reader holds its log open, so deleted bytes are still in it; close the reader, and run this again"
_OUT_OF_REACH = (
    "what was already sent to a backend, a gateway or a webhook, or written by a `file` exporter",
    "the agents' own transcripts and logs, which `agentcol import` will now pass over",
    "a gateway's list of tokens, and with it `agentcol senders`: take their token out of the list",
    "backups and snapshots of the data directory, and the disk's own unused blocks",
)


@click.command()
@click.option("--user", "users", metavar="USER", multiple=True, help="A user, by name, address or pseudonym.")
@click.option("--session", "sessions", metavar="ID", multiple=True, help="A session, or a run.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@config_option
def forget(users: tuple[str, ...], sessions: tuple[str, ...], yes: bool, config_path: Path | None) -> None:
    """Remove a user's or a session's data from all that this collector stores.

    That is the history, the search index, the queues, the processors' state, and what `webhook` and `recover` keep.
    The files are then written anew, so no deleted bytes stay in them. It cannot be undone.
    """
    users, sessions = tuple(map(typed, users)), tuple(map(typed, sessions))
    if not (users or sessions) or not all((*users, *sessions)):
        raise click.UsageError("say whom to forget, with --user USER or --session ID")
    history = History(config_path)
    directory = history.data_dir
    if not directory.is_dir():
        raise click.ClickException(f"there is no data directory {directory}; -c or AGENTCOL_DATA_DIR names another")
    whom = Whom(frozenset(id for user in users for id in history.people.ids(user)), frozenset(sessions))
    with ExitStack() as stack:
        paths = sorted({history.path, *directory.glob("dashboard*.db")})
        files = {path: stack.enter_context(writing(path)) for path in paths}
        for connection in files.values():
            whom = forgetting.with_all_their_ids(connection, whom)
        if not yes:
            calls = plural(sum(forgetting.count_calls(connection, whom) for connection in files.values()), "call")
            named = printable(", ".join((*users, *sessions)))
            click.confirm(f"Remove {named}, with {calls}, from {directory} for good?", abort=True, err=True)
        failures = list(_remove(directory, files, whom))
    click.echo("\nOut of this command's reach:")
    for line in (*_OUT_OF_REACH, *_unread_files(directory, paths)):
        click.echo(f"- {line}")
    if failures:
        raise click.ClickException("; ".join(failures))


def _remove(directory: Path, files: dict[Path, sqlite3.Connection], whom: Whom) -> Iterator[str]:
    """Yields what failed. The queues come first, or they would fill the other files again."""
    with errors_of(directory / COLLECTOR_DATABASE):
        done = forget_in(directory, whom)
    if done.error:
        yield f"{COLLECTOR_DATABASE}: {done.error}"
    whom = whom.with_sessions(done.whom.sessions)
    counts = [done.queued, done.entries]
    click.echo(f"{COLLECTOR_DATABASE}: removed {', '.join(map(plural, counts, ('queued record', 'state row')))}")
    for path, connection in files.items():
        with errors_of(path):
            whom = forgetting.with_all_their_ids(connection, whom)
            counts += (removed := forgetting.forget(connection, whom, time.time_ns()))
            if not erase_deleted(path):
                yield f"{path.name}: {_STILL_READ}"
        click.echo(f"{path.name}: removed {', '.join(map(plural, removed, ('call', 'trace', 'run', 'finding')))}")
    for path in filter(Path.exists, (directory / name for name in _NOTICES)):
        with errors_of(path), closing(connect(path)) as connection:
            counts.append(_remove_rows(connection, whom))
            if not erase_deleted(path):
                yield f"{path.name}: {_STILL_READ}"
        click.echo(f"{path.name}: removed {plural(counts[-1], 'row')}")
    if not any(counts):
        click.echo("Nothing of theirs was stored. `agentcol report --by user` or `--by session` lists the ids.")


def _remove_rows(connection: sqlite3.Connection, whom: Whom) -> int:
    removed = 0
    with transaction(connection):
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'formats'")
        for (table,) in tables.fetchall():
            for rowid, *values in connection.execute(f'SELECT rowid, * FROM "{table}"').fetchall():
                if any(isinstance(value, str | bytes) and whom.is_in(value) for value in values):
                    removed += connection.execute(f'DELETE FROM "{table}" WHERE rowid = ?', (rowid,)).rowcount
    return removed


def _unread_files(directory: Path, dashboards: list[Path]) -> Iterator[str]:
    known = {COLLECTOR_DATABASE, *_NOTICES, *(path.name for path in dashboards)}
    for path in sorted((*directory.glob("*.db"), *directory.glob("*.damaged"))):
        if path.name not in known:
            yield f"{path}, which {'is damaged: delete it' if path.suffix == '.damaged' else 'a plug-in keeps'}"
