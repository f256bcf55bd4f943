"""The file that a command works on, and the options that choose calls in it."""

import socket
import sqlite3
import sys
import time
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from ....collector.agents.hashing import Hasher
from ....collector.cli.options import load_or_exit
from ....collector.cli.senders import real_names_of
from ....collector.config import parts
from ....collector.network.endpoint import Endpoint
from ....collector.plugins.components import StartError
from ....collector.runtime.storage.database import connect_read_only, stored_version
from ....collector.runtime.storage.directory import is_claimed, pseudonym_key
from ....collector.runtime.storage.versions import NewerFormatError
from .. import answers, questions
from ..config import DashboardConfig
from ..queries.selection import Selection
from ..questions import People, QuestionError
from ..store.backlog import has_backlog, work_off_backlog
from ..store.file import file_of, open_for_writing
from ..store.schema import FORMAT, MIGRATIONS

F = TypeVar("F", bound=Callable[..., Any])

_FILTERS = {
    "agent": "Only this agent. Give a filter more than once for any of several values.",
    "model": "Only this model.",
    "tool": "Only this tool.",
    "mcp-server": "Only the tools of this MCP server.",
    "user": "Only this user, by name or by pseudonym.",
    "team": "Only this team.",
    "repo": "Only this repository.",
    "host": "Only this host.",
    "session": "Only this session.",
    "run": "Only this run.",
}
_PATIENCE_MS = 120_000


def selection_options(command: F) -> F:
    return filter_options(_FILTERS)(click.option("--failed", is_flag=True, help="Only what failed.")(command))


def filter_options(names: Collection[str]) -> Callable[[F], F]:
    """The options on time, and on these names."""
    options = [
        click.option("--since", metavar="WHEN", help="From then on: 30d, 2026-07-01, 2026-07, today, a time, or all."),
        click.option("--until", metavar="WHEN", default="", help="Up to then. A date or a month is included whole."),
        *(
            click.option(f"--{period}", metavar="DATE", multiple=True, help=f"Only the {period} of this date.")
            for period in ("day", "week", "month")
        ),
        *(click.option(f"--{name}", metavar="NAME", multiple=True, help=_FILTERS[name]) for name in names),
    ]
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def format_option(command: F) -> F:
    forms = click.Choice(("table", "csv", "json"), case_sensitive=False)
    return click.option("--format", "form", type=forms, default="table")(command)


def echo(lines: Iterable[str]) -> None:
    """For a terminal, whose encoding may lack some characters."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo("\n".join(lines).encode(encoding, "replace").decode(encoding))


def echo_answers(form: str, found: Sequence[answers.Answer], columns: Sequence[str] = ()) -> None:
    """As JSON or CSV, which are UTF-8 whatever the terminal's encoding."""
    click.echo(
        msgspec.json.encode(found) if form == "json" else answers.as_csv(found, columns).encode(), nl=form == "json"
    )


@contextmanager
def bad_options() -> Generator[None]:
    try:
        yield
    except QuestionError as error:
        raise click.BadParameter(str(error), param_hint="TEXT" if error.name == "q" else f"'--{error.name}'") from None


class History:
    """The file of the configuration's first `dashboard` exporter."""

    def __init__(self, config_path: Path | None) -> None:
        self._config_path = config_path
        configuration = load_or_exit(config_path, part=parts.history)
        first = next(iter(configuration.exporters.values()), None)
        self.is_configured = first is not None
        self.config: DashboardConfig = first.config if first else DashboardConfig()
        self.data_dir = configuration.data_dir
        self.path = file_of(self.data_dir, first.id if first else "dashboard")

    @property
    def url(self) -> str:
        """Where the dashboard is, if the collector runs."""
        endpoint = self.config.endpoint
        if endpoint.is_every_address:
            endpoint = Endpoint(next(iter(self.config.allowed_hosts), socket.gethostname()), endpoint.port)
        return f"{'https' if self.config.tls else 'http'}://{endpoint}"

    @cached_property
    def people(self) -> People:
        return People(real_names_of(self._config_path), lambda: self.hasher if self.data_dir.is_dir() else None)

    @cached_property
    def hasher(self) -> Hasher:
        """The collector's own, so that pseudonyms are the same."""
        service = load_or_exit(self._config_path, part=partial(parts.history, keyed=True)).service
        with errors_of(self.data_dir):
            return service.hasher(lambda: pseudonym_key(self.data_dir))

    def selection(self, options: Mapping[str, Any], since: str) -> Selection:
        """`since` holds unless the options say anything of time."""
        if options["since"] is not None or any(options[name] for name in ("until", "day", "week", "month")):
            since = options["since"] or ""
        return questions.selection(
            options,
            since,
            options["until"],
            failed=options.get("failed", False),
            people=self.people,
            now=time.time_ns(),
        )

    @contextmanager
    def reading(self) -> Generator[sqlite3.Connection]:
        """Without a file it is an empty history, and none is made."""
        with errors_of(self.path):
            if self.path.exists() and not _is_current(self.path):
                with writing(self.path):
                    pass
            with closing(connect_read_only(self.path) if self.path.exists() else open_for_writing(None)) as db:
                db.execute("BEGIN")
                yield db


@contextmanager
def writing(path: Path) -> Generator[sqlite3.Connection]:
    with errors_of(path):
        if path.exists() and _version(path) in range(1, len(MIGRATIONS)) and is_claimed(path.parent):
            raise click.ClickException(f"an earlier release of agentcol is writing {path}; restart it as this one")
        with closing(open_for_writing(path)) as connection:
            connection.execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
            if has_backlog(connection):
                click.echo(f"Bringing {path} up to date, which happens once.", err=True)
                work_off_backlog(connection)
            yield connection


@contextmanager
def errors_of(path: Path) -> Generator[None]:
    try:
        yield
    except StartError as error:
        raise click.ClickException(str(error)) from None
    except BrokenPipeError:
        raise
    except (sqlite3.Error, NewerFormatError, OSError) as error:
        raise click.ClickException(f"cannot use {path}: {getattr(error, 'strerror', None) or error}") from None


def _version(path: Path) -> int:
    with closing(connect_read_only(path)) as db:
        is_new = not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'formats'").fetchone()
        return 0 if is_new else stored_version(db, FORMAT, MIGRATIONS)


def _is_current(path: Path) -> bool:
    with closing(connect_read_only(path)) as db:
        return _version(path) == len(MIGRATIONS) and not has_backlog(db)
