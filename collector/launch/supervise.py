"""One command, from its first heartbeat to its exit code."""

import asyncio
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import aiohttp

from .child import run_child
from .client import Client, Connection, Launch, clients
from .reporter import Reporter
from .signals import Signals
from .variables import run_variables, without_other_backends

_NOT_EXECUTABLE = 126
_NOT_FOUND = 127


async def supervise(
    command: list[str],
    client: Client | None,
    connection: Connection,
    heartbeat: float,
    say: Callable[[str], None],
    signals: Signals,
    must_end: asyncio.Event,
    warn_of_silence: Callable[[str], None],
) -> int:
    """Run the command and return its exit status. Raises `LaunchError`.

    `warn_of_silence` is called if no request named the command's run.
    """
    with tempfile.TemporaryDirectory(prefix="agentcol-") as scratch:
        launch = Launch(command, run_variables(connection, os.environ))
        if client is not None:
            launch = client.prepare(launch, connection, Path(scratch))
        else:
            for each in clients().values():
                launch.variables.update(each.environment(connection))
        for warning in launch.warnings:
            say(warning)
        environ = without_other_backends(os.environ) | launch.variables
        async with aiohttp.ClientSession() as session:
            reporter = Reporter(connection, session)
            if problem := await reporter.heartbeat():
                say(f"{problem}; running the command anyway")
            has_run = True
            beating = asyncio.create_task(reporter.keep_beating(heartbeat))
            try:
                code = await run_child(launch.command, environ, signals, must_end)
            except OSError as error:
                hint = "; no shell reads the command, so give each word by itself" if " " in command[0] else ""
                say(f"cannot run {command[0]}: {error.strerror}{hint}")
                has_run, code = False, _NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE
            beating.cancel()
            if problem := await reporter.exit(code):
                say(f"the exit code was not reported: {problem}")
            elif has_run and reporter.has_sent is False:
                warn_of_silence(f"{Path(command[0]).name} sent no telemetry; {_advice(client)}")
    return code


def _advice(client: Client | None) -> str:
    if client is not None:
        return "`agentcol doctor` checks its settings"
    programs = ", ".join(program for each in clients().values() for program in each.programs)
    return f"if it starts an agent, make that the command ({programs}), or set the agent up with `agentcol setup`"
