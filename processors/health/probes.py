"""Probes: when they run, and how. One that cannot run says why, in words that hold no output and no absolute path."""

import asyncio
import os
import secrets
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

import click
import msgspec

from ...collector.actions import templates
from ...collector.actions.commands import Capture, CommandError, run_command
from ...collector.agents.facts import Run
from ...collector.agents.health.record import Outcome
from ...collector.model.attributes import as_number
from ...collector.model.times import MINUTE, SECOND
from ...collector.plugins.components import Step
from ...collector.plugins.state import State
from .config import Contract, Counter, FileProbe, HttpProbe, Predicate, Probe, ProtectedFiles, ShellCheck
from .inputs import label
from .runs import ProbeRun, TrackedRun
from .signals import Result

_MAX_BYTES = 16 * 2**20
_TOO_LARGE = "is larger than 16 MiB"
_WATCH = 5 * SECOND
"""A job dies with its process, so one that is under way is looked at this often."""
_LOST = 60 * MINUTE
_BACK_OFF = 4
"""A check that has not passed is repeated after this share of the claim's age, so ever more rarely."""
_RECHECKS = "rechecks"
_RECHECKS_AT_ONCE = 4
"""Half of the jobs that the collector runs at once, so that a first check never waits behind them."""
_ACTIVE = 15 * MINUTE
"""Progress is probed at least this long after a run's last contact."""
_TAIL_LENGTH = 4000
"""Characters of a failed check's output that an agent is shown."""
_SHORTEST_SECRET = 6


@dataclass(slots=True)
class OutcomeJob:
    run: Run
    asked_at: int
    predicates: tuple[Predicate, ...]
    claim: int
    result: Result
    redact: Callable[[str], str]
    ticket: bytes = b""
    """Of the agent that waits for the result."""
    output: str = ""
    """For that agent alone: the redacted end of the failed probe's output. It must never be stored."""

    async def __call__(self) -> "OutcomeJob":
        await asyncio.sleep((self.result.at - self.asked_at) / SECOND)
        self.result.outcome, self.result.notes = await self._check()
        return self

    async def _check(self) -> tuple[Outcome, tuple[str, ...]]:
        """One failure is enough, whatever the other probes could or could not tell."""
        problems: list[str] = []
        for position, predicate in enumerate(self.predicates, start=1):
            name = predicate.name or f"outcome {position}, {_label(predicate)}"
            if isinstance(predicate, ShellCheck):
                name = label(await asyncio.to_thread(self.redact, _valid(predicate.command[-1]))) or f"check {position}"
            try:
                failure, output = await _test(predicate, self.run, with_output=bool(self.ticket))
            except _NoResultError as error:
                problems.append(f"{name}: no result: {error}")
                continue
            if failure:
                if self.ticket and output:
                    self.output = await asyncio.to_thread(_tail, output, predicate, self.redact)
                return Outcome.FAILED, (f"{name}: {failure}",)
        return Outcome.UNKNOWN if problems else Outcome.PASSED, tuple(problems)


@dataclass(slots=True)
class ProgressJob:
    run: Run
    asked_at: int
    counter: Counter
    reading: float | str = ""

    async def __call__(self) -> "ProgressJob":
        self.reading = await _read_progress(self.counter, self.run)
        return self


class _Rechecks(msgspec.Struct, gc=False):
    process: str
    started_at: dict[str, int] = {}
    """By the run's key."""


class Scheduler:
    """Starts probes, and takes their results. A run has at most one probe of each kind under way."""

    def __init__(self, interval: int) -> None:
        # A probe that is stored under another process's name has died with that process.
        self._process = secrets.token_hex(4)
        self._interval = interval
        self.redactors: Sequence[Callable[[str], str]] = ()

    def start_due(self, tracked: TrackedRun, contract: Contract, step: Step) -> int | None:
        """Start the probes that are due, and return when to come back."""
        if not step.live or not (contract.predicates or contract.progress_probe):
            return None
        evidence, at = tracked.evidence, step.clock
        outcome_due = self._outcome_due(tracked, contract, at, closing=step.closing)
        if (
            outcome_due is not None
            and (outcome_due <= at or step.closing)
            and self._start_check(tracked, contract, step)
        ):
            result = Result(Outcome.UNKNOWN, evidence.claim_time(contract), max(outcome_due, at))
            ticket = tracked.steering.stop.ticket if tracked.steering.stop else b""
            step.ask(
                OutcomeJob(tracked.run, at, contract.predicates, evidence.claim.count, result, self._redact, ticket)
            )
        counter = None if step.closing else contract.progress_probe
        progress_due = counter and _progress_due(tracked, contract, counter, at)
        if counter and progress_due is not None and progress_due <= at and self._start(tracked.progress_probe, at):
            step.ask(ProgressJob(tracked.run, at, counter))
        dues = (due if due > at else at + _WATCH for due in (outcome_due, progress_due) if due is not None)
        return min(dues, default=None)

    def is_checking_outcome(self, tracked: TrackedRun) -> bool:
        return tracked.outcome_probe.process == self._process

    def take_result(self, job: OutcomeJob | ProgressJob, tracked: TrackedRun, contract: Contract, at: int) -> None:
        evidence = tracked.evidence
        probe = tracked.outcome_probe if isinstance(job, OutcomeJob) else tracked.progress_probe
        if (probe.process, probe.asked_at) != (self._process, job.asked_at):
            return
        probe.process, probe.finished_at = "", at
        if isinstance(job, OutcomeJob):
            # A result says nothing of a claim that was made after further work.
            if evidence.claim.at and (job.claim, job.predicates) == (evidence.claim.count, contract.predicates):
                evidence.check.is_outdated = False
                evidence.take_result(job.result)
        elif job.counter is contract.progress_probe:
            if isinstance(job.reading, str):
                evidence.progress.problem = job.reading
            else:
                evidence.read_counter(job.reading, contract, evidence.contact.time, at)

    def free_slot(self, job: OutcomeJob | ProgressJob, state: State) -> None:
        if isinstance(job, OutcomeJob) and (rechecks := state.get(_RECHECKS, _Rechecks)):
            rechecks.started_at.pop(job.run.key, None)
            state.put(_RECHECKS, rechecks if rechecks.started_at else None)

    def _redact(self, text: str) -> str:
        """Where nothing can redact a text, none of it is passed on."""
        for redact in self.redactors:
            text = redact(text)
        return text if self.redactors else ""

    def _start_check(self, tracked: TrackedRun, contract: Contract, step: Step) -> bool:
        evidence, at = tracked.evidence, step.clock
        result = evidence.check.result
        if result is None or evidence.check.is_outdated or result.at < evidence.claim.at + contract.config.grace:
            return self._start(tracked.outcome_probe, at)
        known = step.state.get(_RECHECKS, _Rechecks)
        started = known.started_at if known and known.process == self._process else {}
        under_way = {key: time for key, time in started.items() if at - time < _LOST}
        if len(under_way) >= _RECHECKS_AT_ONCE or not self._start(tracked.outcome_probe, at):
            return False
        step.state.put(_RECHECKS, _Rechecks(self._process, under_way | {tracked.run.key: at}))
        return True

    def _start(self, probe: ProbeRun, at: int) -> bool:
        if probe.process == self._process and at - probe.asked_at < _LOST:
            return False
        probe.process, probe.asked_at = self._process, at
        return True

    def _outcome_due(self, tracked: TrackedRun, contract: Contract, at: int, *, closing: bool) -> int | None:
        evidence, result = tracked.evidence, tracked.evidence.check.result
        if not (contract.predicates and evidence.claim.at):
            return None
        if result is None or evidence.check.is_outdated:
            return at
        if result.outcome is Outcome.PASSED:
            return None
        grace_end = evidence.claim.at + contract.config.grace
        dues = [grace_end] if result.at < grace_end else []
        if not closing:
            finished_at = tracked.outcome_probe.finished_at
            dues.append(finished_at + max(self._interval, (finished_at - evidence.claim.at) // _BACK_OFF))
        return min(dues, default=None)


def _progress_due(tracked: TrackedRun, contract: Contract, counter: Counter, at: int) -> int | None:
    evidence = tracked.evidence
    is_active = bool(evidence.waits.open) or at - evidence.contact.at < max(contract.config.window, _ACTIVE)
    if evidence.claim.at or evidence.contact.exit_time or not is_active:
        return None
    return tracked.progress_probe.finished_at + counter.every


class _NoResultError(Exception):
    """The probe could not look."""


class _Finding(NamedTuple):
    failure: str
    """Empty if all was well."""
    text: str = ""


async def _test(predicate: Predicate, run: Run, *, with_output: bool) -> _Finding:
    """Of a file or a page, the text is never returned."""
    if isinstance(predicate, ProtectedFiles):
        changes = await asyncio.to_thread(predicate.changes)
        advice = "Put these back as they were:"
        return _Finding(f"{len(changes)} changed", _valid("\n".join([advice, *changes]))) if changes else _Finding("")
    if predicate.target is None:
        return await _run(predicate, run, Capture.OUTPUT_AND_ERRORS if with_output else Capture.NOTHING)
    wanted = predicate.target.contains
    failure, text = await _look(predicate, run, read=bool(wanted))
    return _Finding(failure or ("" if wanted in text else "lacks the expected text"))


def _tail(output: str, probe: Probe, redact: Callable[[str], str]) -> str:
    """It is redacted before it is cut, since half a secret is not recognized. Nor is one with a colour code in it."""
    output = click.unstyle(output)
    for name, secret in probe.env.items():
        if len(value := secret.reveal()) >= _SHORTEST_SECRET:
            output = output.replace(value, f"${name}")
    output = redact(output).rstrip()
    return output if len(output) <= _TAIL_LENGTH else f"…{output[-_TAIL_LENGTH:]}"


async def _read_progress(counter: Counter, run: Run) -> float | str:
    """The number on the last line, or why there is none. The exit code is no guide: `grep -c` fails to count 0."""
    try:
        failure, text = await _look(counter, run, read=True)
    except _NoResultError as error:
        return f"progress, {_label(counter)}: {error}"
    number = as_number(text.strip().rpartition("\n")[2])
    return f"progress, {_label(counter)}: {failure or 'gave no number'}" if number is None else number


async def _look(probe: Probe, run: Run, *, read: bool) -> _Finding:
    if probe.target is None:
        return await _run(probe, run, Capture.OUTPUT)
    try:
        async with asyncio.timeout(probe.timeout.seconds):
            if isinstance(target := probe.target, HttpProbe):
                return await _fetch(target, run, read)
            return await asyncio.to_thread(_open, templates.fill_path(target.path, run), read)
    except TimeoutError:
        raise _NoResultError(f"timed out after {probe.timeout}") from None
    except templates.UnusableIdError as error:
        raise _NoResultError(error) from None


async def _run(probe: Probe, run: Run, capture: Capture) -> _Finding:
    inherited = dict(os.environ) if isinstance(probe, ShellCheck) else {}
    env = inherited | templates.environment(run) | {name: value.reveal() for name, value in probe.env.items()}
    try:
        cwd = templates.fill_path(probe.cwd, run) if probe.cwd else None
        code, output = await run_command(probe.command, env, cwd, probe.timeout, capture=capture)
    except (CommandError, templates.UnusableIdError) as error:
        raise _NoResultError(error) from None
    return _Finding(f"exited with code {code}" if code else "", _text(output))


async def _fetch(probe: HttpProbe, run: Run, read: bool) -> _Finding:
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
                return _Finding(f"answered {response.status}")
            body = bytearray()
            while read and (chunk := await response.content.readany()):
                body += chunk
                if len(body) > _MAX_BYTES:
                    raise _NoResultError(_TOO_LARGE)
            return _Finding("", _text(bytes(body)))
    except aiohttp.ClientConnectorError:
        raise _NoResultError("could not connect") from None
    except (aiohttp.ClientError, ValueError) as error:
        raise _NoResultError(f"the request failed with {type(error).__name__}") from None


def _open(path: Path, read: bool) -> _Finding:
    try:
        mode = path.stat().st_mode
        if not read:
            return _Finding("")
        # Reading a pipe or a device could block this thread for ever.
        if not stat.S_ISREG(mode):
            raise _NoResultError("is not a regular file")
        with path.open("rb") as file:
            content = file.read(_MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return _Finding("does not exist")
    except OSError as error:
        raise _NoResultError(os.strerror(error.errno or 0)) from None
    if len(content) > _MAX_BYTES:
        raise _NoResultError(_TOO_LARGE)
    return _Finding("", _text(content))


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


def _valid(text: str) -> str:
    """An argument or a file's name may hold bytes that are not UTF-8."""
    return _text(os.fsencode(text))


def _label(probe: Probe) -> str:
    if isinstance(target := probe.target, FileProbe):
        return f"file {PurePath(target.path).name}"
    return "http" if target else f"command {PurePath(probe.command[0]).name}"
