"""Running the user's command as if it had been typed: same terminal, same signals, same exit status."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from .signals import Signals

_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


async def run_child(command: Sequence[str], environ: Mapping[str, str], signals: Signals) -> int:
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
        code = await (await starting).wait()
    return code if code >= 0 else 128 - code


def _has_the_terminal() -> bool:
    try:
        with Path("/dev/tty").open("rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
