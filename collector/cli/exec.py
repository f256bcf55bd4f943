"""`agentcol exec`."""

import asyncio
import math
import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePath

import click

from ..agents.health.record import HealthState
from ..agents.health.terms import Terms
from ..config.types import Duration
from ..launch.client import Connection, LaunchError, client_for
from ..launch.protection import Protection
from ..launch.resource import detect
from ..launch.signals import Signals
from ..launch.variables import resource_in
from ..plugins.components import StartError
from .endpoint import endpoint_option, given_token
from .terminal import say


def _period(text: str) -> Duration:
    if duration := Duration.parse(text):
        return duration
    raise ValueError("expected more than 0")


def _dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 < (amount := float(text.strip().removeprefix("$"))) < math.inf:
            return amount
    raise ValueError("expected dollars above 0, such as 2.50")


def _shell_line(text: str) -> str:
    # An unset variable in a job's script leaves an empty line, which would always pass.
    if not text.strip():
        raise ValueError("expected a shell line, such as 'make test'")
    return text


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.option("--agent", metavar="NAME", help="The agent's name.  [default: the program's]")
@click.option("--run", metavar="ID", help="The run's id.  [default: a new one]")
@endpoint_option
@click.option(
    "--check",
    "checks",
    type=_shell_line,
    multiple=True,
    metavar="LINE",
    help="A shell line that must succeed when the agent ends, such as 'make test'. Can be repeated.",
)
@click.option(
    "--check-timeout",
    type=_period,
    default="30m",
    show_default=True,
    metavar="DURATION",
    help="How long each check may take.",
)
@click.option(
    "--attempts",
    type=click.IntRange(0, 100),
    default=0,
    metavar="N",
    help="Send Claude Code back to work up to N times when it stops and the check fails.",
)
@click.option(
    "--protect",
    "protected",
    multiple=True,
    metavar="GLOB",
    help="Fail the check if such a file was changed, added or deleted. Quote it. Can be repeated.",
)
@click.option("--max-cost", type=_dollars, metavar="DOLLARS", help="End the command once it has spent this much.")
@click.option(
    "--config",
    "-c",
    "config_path",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Start a private collector with this configuration, on free ports, for as long as the command runs.",
)
@click.option(
    "--require",
    type=click.Choice([state.value for state in HealthState], case_sensitive=False),
    metavar="STATE",
    help="Exit with 3 unless the run ends in this state, such as `completed`. Needs --config or --check.",
)
@click.option(
    "--heartbeat",
    type=_period,
    default="5s",
    show_default=True,
    metavar="DURATION",
    help="The time between heartbeats.",
)
@click.option(
    "--detect/--no-detect",
    "detects",
    default=True,
    show_default=True,
    help="Add the host, the repository and the branch to the resource attributes.",
)
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def exec_(
    agent: str | None,
    run: str | None,
    endpoint: str,
    checks: tuple[str, ...],
    check_timeout: Duration,
    attempts: int,
    protected: tuple[str, ...],
    max_cost: float | None,
    config_path: Path | None,
    require: str | None,
    heartbeat: Duration,
    detects: bool,
    command: tuple[str, ...],
) -> None:
    """Run an agent with its telemetry pointed at the collector.

    It adds heartbeats and the exit code, and passes the terminal, signals and the exit status through.
    With --check, --max-cost or --config it judges the run itself, and exits with 3 if that falls short.
    """
    from ..launch.supervise import supervise

    if not PurePath(command[0]).name:
        raise click.BadParameter("expected a program's name or path", param_hint="COMMAND")
    client = client_for(command[0])
    agent = _name(agent, "--agent") or (client.agent if client else PurePath(command[0]).name)
    # Letters in the id keep it from passing for a card or phone number.
    run = _name(run, "--run") or f"run-{secrets.token_hex(3)}x{secrets.token_hex(3)}"
    resource = (detect(os.environ) if detects else {}) | resource_in(os.environ)
    connection = Connection(endpoint, agent, run, "" if config_path else given_token(), resource)
    signals = Signals()

    async def start(connection: Connection, must_end: asyncio.Event, warn_of_silence: Callable[[str], None]) -> int:
        return await supervise(
            list(command), client, connection, heartbeat.seconds, say, signals, must_end, warn_of_silence
        )

    try:
        terms = Terms(checks, check_timeout, Protection(protected).changes if protected else None, attempts, max_cost)
        if terms or config_path:
            from .job import Job

            require = require or (HealthState.COMPLETED.value if terms.verify else None)
            work = Job(connection, client, terms, config_path, require).run(start, signals)
        elif require:
            raise LaunchError("--require needs --config or --check: a collector of the command's own judges the run")
        else:
            work = start(connection, asyncio.Event(), say)
        code = asyncio.run(signals.guard(work))
    except LaunchError as error:
        raise click.UsageError(str(error)) from None
    except StartError as error:
        raise click.ClickException(str(error)) from None
    raise click.exceptions.Exit(code)


def _name(given: str | None, option: str) -> str:
    if given is not None and not (given.strip() and given.isprintable()):
        raise click.BadParameter("expected printable text", param_hint=option)
    return (given or "").strip()
