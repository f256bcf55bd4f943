"""Running the user's command as if it had been typed: same terminal, same signals, same exit status."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from .signals import Signals

_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_GRACE_SECONDS = 10


async def run_child(
    command: Sequence[str], environ: Mapping[str, str], signals: Signals, must_end: asyncio.Event
) -> int:
    """The exit status as a shell gives it: 128 plus the number of a fatal signal. Raises `OSError`."""
    starting = asyncio.create_task(asyncio.create_subprocess_exec(*command, env=environ, close_fds=False))

    def pass_on(number: signal.Signals) -> None:
        if not starting.done():
            starting.add_done_callback(lambda _: pass_on(number))
        # The terminal has sent it to the child too, and a second Ctrl-C would end many an agent.
        elif number not in _FROM_THE_KEYBOARD or not _has_the_terminal():
            with suppress(OSError):
                starting.result().send_signal(number)

    with signals.routed(pass_on):
        child = await starting
        waits = [asyncio.create_task(child.wait()), asyncio.create_task(must_end.wait())]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        if child.returncode is None:
            await _end(child.pid)
        code = await waits[0]
        waits[1].cancel()
    return code if code >= 0 else 128 - code


async def _end(pid: int) -> None:
    """With all that it has started, since a wrapper such as `npx` would leave the agent running. They share our process
    group, for the terminal's sake, so each is signalled by itself."""
    family: set[psutil.Process] = set()
    with suppress(psutil.Error):
        family = _living({psutil.Process(pid)})
    _signal(family, signal.SIGTERM)
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            while family := _living(family):
                await asyncio.sleep(0.1)
    _signal(family, signal.SIGKILL)


def _living(processes: set[psutil.Process]) -> set[psutil.Process]:
    """Those that still run, and their descendants."""
    found: set[psutil.Process] = set()
    for process in processes:
        with suppress(psutil.Error):
            if process not in found and process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found |= {process, *process.children(recursive=True)}
    return found


def _signal(processes: set[psutil.Process], number: signal.Signals) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)


def _has_the_terminal() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
