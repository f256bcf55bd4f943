"""Running a configured command. It may run code that an agent wrote, so it gets none of the collector's secrets."""

import asyncio
import os
import signal
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from enum import Enum, auto
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

from ..config.types import Duration

_INHERITED = ("PATH", "HOME")
_OUTPUT_KEPT = 2**16
_LARGEST_PIPE = 2**20


class Capture(Enum):
    NOTHING = auto()
    OUTPUT = auto()
    OUTPUT_AND_ERRORS = auto()


class CommandError(Exception):
    """It did not run to its end. The message says why, and holds no path and no output."""


class Finished(NamedTuple):
    code: int
    output: bytes
    """The end of what was to be captured."""


def check_command(command: Sequence[str]) -> None:
    """Raises `ValueError`."""
    if len(command) == 1 and " " in command[0] and not Path(command[0]).exists():
        raise ValueError("`command` is a list of arguments, such as [pytest, -q], and never a shell line")


async def run_command(
    command: Sequence[str],
    env: Mapping[str, str],
    cwd: Path | None,
    timeout: Duration,
    *,
    capture: Capture = Capture.NOTHING,
) -> Finished:
    """Raises `CommandError`."""
    inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    with _tail() if capture is not Capture.NOTHING else nullcontext((DEVNULL, b"")) as (pipe, output):
        try:
            process = await asyncio.create_subprocess_exec(
                *command,
                env={**inherited, **env},
                cwd=cwd,
                stdin=DEVNULL,
                stdout=pipe,
                stderr=pipe if capture is Capture.OUTPUT_AND_ERRORS else DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            subject = "`cwd`" if cwd is not None and str(error.filename) == str(cwd) else "it"
            raise CommandError(f"{subject} could not be used: {error.strerror}") from None
        except ValueError:
            raise CommandError("an argument or a variable holds a null character") from None
        try:
            async with asyncio.timeout(timeout.seconds):
                code = await process.wait()
        except TimeoutError:
            _kill_group(process)
            raise CommandError(f"timed out after {timeout}") from None
        except asyncio.CancelledError:
            _kill_group(process)
            raise
    if code < 0:
        raise CommandError(f"was ended by signal {-code}")
    return Finished(code, bytes(output))


@contextmanager
def _tail() -> Generator[tuple[int, bytearray]]:
    """A pipe to write to, and the end of what was written. Unlike asyncio's own pipes it is not read until it closes,
    which a server that the command left running would put off for ever."""
    loop, output = asyncio.get_running_loop(), bytearray()
    source, sink = os.pipe()
    os.set_blocking(source, False)

    def read() -> None:
        with suppress(BlockingIOError):
            output.extend(os.read(source, _LARGEST_PIPE))
            del output[:-_OUTPUT_KEPT]

    loop.add_reader(source, read)
    try:
        yield sink, output
        read()
    finally:
        loop.remove_reader(source)
        os.close(source)
        os.close(sink)


def _kill_group(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
