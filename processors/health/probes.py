"""The probes: health's only I/O. One that cannot run says why, in words that hold no output and no absolute path."""

import asyncio
import os
import stat
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from ...collector.actions import templates
from ...collector.actions.commands import CommandError, run_command
from ...collector.agents.facts import Run
from ...collector.agents.health.record import Outcome
from ...collector.model.attributes import as_number
from .config import Counter, FileProbe, HttpProbe, Predicate, Probe

_MAX_BYTES = 16 * 2**20
_TOO_LARGE = "is larger than 16 MiB"


class _NoResultError(Exception):
    """The probe could not look."""


class _Sight(NamedTuple):
    failure: str
    """Empty if all was well."""
    text: str = ""


async def check_outcome(predicates: Sequence[Predicate], run: Run) -> tuple[Outcome, tuple[str, ...]]:
    """One failure is enough, whatever the other probes could or could not tell."""
    problems: list[str] = []
    for position, predicate in enumerate(predicates, start=1):
        label = predicate.name or f"outcome {position}, {_label(predicate)}"
        wanted = predicate.target.contains if predicate.target else ""
        try:
            failure, text = await _look(predicate, run, read=bool(wanted))
        except _NoResultError as error:
            problems.append(f"{label}: no result: {error}")
            continue
        if failure or wanted not in text:
            return Outcome.FAILED, (f"{label}: {failure or 'lacks the expected text'}",)
    return Outcome.UNKNOWN if problems else Outcome.PASSED, tuple(problems)


async def read_progress(counter: Counter, run: Run) -> float | str:
    """The number on the last line, or why there is none. The exit code is no guide: `grep -c` fails to count 0."""
    try:
        failure, text = await _look(counter, run, read=True)
    except _NoResultError as error:
        return f"progress, {_label(counter)}: {error}"
    number = as_number(text.strip().rpartition("\n")[2])
    return f"progress, {_label(counter)}: {failure or 'gave no number'}" if number is None else number


async def _look(probe: Probe, run: Run, *, read: bool) -> _Sight:
    try:
        if probe.target is None:
            return await _run(probe, run, read)
        async with asyncio.timeout(probe.timeout.seconds):
            if isinstance(target := probe.target, HttpProbe):
                return await _fetch(target, run, read)
            return await asyncio.to_thread(_open, templates.fill_path(target.path, run), read)
    except TimeoutError:
        raise _NoResultError(f"timed out after {probe.timeout}") from None
    except (CommandError, templates.UnusableIdError) as error:
        raise _NoResultError(error) from None


async def _run(probe: Probe, run: Run, read: bool) -> _Sight:
    env = templates.environment(run) | {name: value.reveal() for name, value in probe.env.items()}
    cwd = templates.fill_path(probe.cwd, run) if probe.cwd else None
    code, output = await run_command(probe.command, env, cwd, probe.timeout, capture=read)
    return _Sight(f"exited with code {code}" if code else "", _text(output))


async def _fetch(probe: HttpProbe, run: Run, read: bool) -> _Sight:
    import aiohttp

    url = templates.fill_url(probe.url, run)
    headers = {name: value.reveal() for name, value in probe.headers.items()}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session,
            session.get(url, headers=headers, allow_redirects=False) as response,
        ):
            if 300 <= response.status < 400:
                raise _NoResultError(f"answered {response.status}, and redirects are not followed")
            if not response.ok:
                return _Sight(f"answered {response.status}")
            body = bytearray()
            while read and (chunk := await response.content.readany()):
                body += chunk
                if len(body) > _MAX_BYTES:
                    raise _NoResultError(_TOO_LARGE)
            return _Sight("", _text(bytes(body)))
    except aiohttp.ClientConnectorError:
        raise _NoResultError("could not connect") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise _NoResultError(f"the request failed with {type(error).__name__}") from None


def _open(path: Path, read: bool) -> _Sight:
    try:
        mode = path.stat().st_mode
        if not read:
            return _Sight("")
        # Reading a pipe or a device could block this thread for ever.
        if not stat.S_ISREG(mode):
            raise _NoResultError("is not a regular file")
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return _Sight("does not exist")
    except OSError as error:
        raise _NoResultError(os.strerror(error.errno or 0)) from None
    if len(content) > _MAX_BYTES:
        raise _NoResultError(_TOO_LARGE)
    return _Sight("", _text(content))


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _label(probe: Probe) -> str:
    if isinstance(target := probe.target, FileProbe):
        return f"file {PurePath(target.path).name}"
    return "http" if target else f"command {PurePath(probe.command[0]).name}"
