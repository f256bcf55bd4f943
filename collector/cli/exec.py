"""`agentcol exec`."""

import asyncio
import os
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath

import click

from ..agents.health.record import HealthState
from ..agents.health.words import summary
from ..config.model import type_of
from ..config.types import Duration
from ..launch.client import Client, Connection, LaunchError, client_for
from ..launch.resource import detect
from ..launch.signals import Signals
from ..launch.variables import resource_in
from ..plugins.components import StartError
from ..plugins.registry import Group
from .endpoint import endpoint_option, given_token
from .options import load_or_exit
from .terminal import printable

_REQUIREMENT_NOT_MET = 3


@click.command("exec", context_settings={"allow_interspersed_args": False})
@click.option("--agent", metavar="NAME", help="The agent's name.  [default: the program's]")
@click.option("--run", metavar="ID", help="The run's id.  [default: a new one]")
@endpoint_option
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
    help="Exit with 3 unless the run ends in this state, such as `completed`. Needs --config.",
)
@click.option(
    "--heartbeat",
    type=Duration.parse,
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
    config_path: Path | None,
    require: str | None,
    heartbeat: Duration,
    detects: bool,
    command: tuple[str, ...],
) -> None:
    """Run an agent with its telemetry pointed at the collector.

    It adds heartbeats and the exit code, and passes the terminal, signals and the exit status through.
    """
    from ..launch.supervise import supervise

    if require and config_path is None:
        raise click.UsageError("--require needs --config: the outcome is checked by a collector of the command's own")
    if not heartbeat:
        raise click.BadParameter("expected more than 0", param_hint="--heartbeat")
    if not PurePath(command[0]).name:
        raise click.BadParameter("expected a program's name or path", param_hint="COMMAND")
    client = client_for(command[0])
    agent = _name(agent, "--agent") or (client.agent if client else PurePath(command[0]).name)
    # Letters in the id keep it from passing for a card or phone number.
    run = _name(run, "--run") or f"run-{secrets.token_hex(3)}x{secrets.token_hex(3)}"
    resource = (detect(os.environ) if detects else {}) | resource_in(os.environ)
    connection = Connection(endpoint, agent, run, "" if config_path else given_token(), resource)
    signals = Signals()

    async def start(endpoint: str) -> int:
        reaching = replace(connection, endpoint=endpoint)
        return await supervise(list(command), client, reaching, heartbeat.seconds, _say, signals)

    work = start(endpoint) if config_path is None else _gate(start, config_path, client, connection, require, signals)
    try:
        code = asyncio.run(signals.guard(work))
    except LaunchError as error:
        raise click.UsageError(str(error)) from None
    except StartError as error:
        raise click.ClickException(str(error)) from None
    raise click.exceptions.Exit(code)


async def _gate(
    start: Callable[[str], Awaitable[int]],
    path: Path,
    client: Client | None,
    connection: Connection,
    require: str | None,
    signals: Signals,
) -> int:
    from ..launch.gate import with_private_collector
    from .summary import closing

    configuration = load_or_exit(path, needs=(Group.RECEIVERS,))
    if require and "health" not in map(type_of, configuration.processors):
        raise LaunchError("--require needs the `health` processor in a pipeline of the configuration")
    managed = client.managed_endpoint() if client else ""
    code, health, undelivered = await with_private_collector(
        configuration, connection.agent, connection.run, start, signals, managed
    )
    for line in closing(undelivered, ephemeral=True):
        _say(line)
    unmet = require is not None and (health is None or health.state != require)
    found = summary(health) if health else "no health record"
    _say(f"{connection.agent} {connection.run}: {found}" + (f"; required {require}" if unmet else ""))
    return _REQUIREMENT_NOT_MET if unmet else code or int(bool(undelivered))


def _name(given: str | None, option: str) -> str:
    if given is not None and not (given.strip() and given.isprintable()):
        raise click.BadParameter("expected printable text", param_hint=option)
    return (given or "").strip()


def _say(message: str) -> None:
    # The terminal may have hung up.
    with suppress(OSError):
        click.echo(f"agentcol: {printable(message, 1000)}", err=True)
