"""The loads that are not OTLP: Claude Code's hooks, and the plain events of a job that reports with `curl`."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

import msgspec

from agentcol.collector.model.times import SECOND, format_time

from .loads import AT_ONCE, Request, Traffic
from .sessions import RECORDINGS, Author

SESSIONS = {"single": 150, "replay": 1200}

_HOOKS = ("edit-content", "subagent", "waiting")
_STEPS = 5
_TOKENS = 120
_SECONDS_BETWEEN_GROUPS = 120


@dataclass(frozen=True)
class _Session:
    conversation: str
    events: list[tuple[int, Any, Any]]
    """Each is its time, the event as it is posted, and the event as a file holds it."""
    personal: list[str]
    output_tokens: int = 0


def one_by_one(author: Author, count: int) -> Traffic:
    """Each event is a request."""
    sessions = _sessions(author, count)
    bodies = (msgspec.json.encode(posted) for _, posted, _ in _by_time(sessions))
    return _traffic(sessions, [Request(None, {"json": body}, 1) for body in bodies])


def one_file(author: Author, count: int) -> Traffic:
    sessions = _sessions(author, count)
    lines = [saved for _, _, saved in _by_time(sessions)]
    return _traffic(sessions, [Request(None, {"json": msgspec.json.Encoder().encode_lines(lines)}, len(lines))])


def _sessions(author: Author, count: int) -> list[_Session]:
    """Every other one is a job."""
    first = time.time_ns() - (count // AT_ONCE + 1) * _SECONDS_BETWEEN_GROUPS * SECOND
    starts = (first + n // AT_ONCE * _SECONDS_BETWEEN_GROUPS * SECOND + n * SECOND // AT_ONCE for n in range(count))
    kinds = islice(cycle(kind for name in _HOOKS for kind in (name, None)), count)
    return [
        _hooks(author, kind, start) if kind else _job(author, start) for kind, start in zip(kinds, starts, strict=True)
    ]


def _hooks(author: Author, name: str, start: int) -> _Session:
    text = author.with_fresh_ids((RECORDINGS / "claude-code" / f"{name}.hooks.jsonl").read_text())
    lines = [json.loads(line) for line in text.splitlines()]
    shift = start - int(lines[0]["received_unix_nano"])
    times = [int(line["received_unix_nano"]) + shift for line in lines]
    events = [
        (when, line["payload"], line | {"received_unix_nano": str(when)})
        for when, line in zip(times, lines, strict=True)
    ]
    return _Session(lines[0]["payload"]["session_id"], events, [])


def _job(author: Author, start: int) -> _Session:
    conversation, address = author.like("job-1"), author.address()

    def script() -> Iterator[dict[str, Any]]:
        yield {"type": "turn.start", "input": f"Publish this week's pages, and write to {address} when they are up."}
        for step in range(1, _STEPS + 1):
            page = author.like("page-1")
            yield {"type": "model", "model": "gpt-4o", "input_tokens": 900 * step, "output_tokens": _TOKENS}
            yield {"type": "tool", "tool": "publish", "arguments": {"page": page}, "result": f"{page} is up"}
            yield {"type": "progress", "value": step}
            yield {"type": "heartbeat"}
        yield {"type": "turn.end", "output": f"All {_STEPS} pages are up."}
        yield {"type": "outcome", "passed": True, "evidence": "each page answers 200"}

    posted = ({"agent": "publisher", "conversation": conversation, **event} for event in script())
    timed = ((start + number * SECOND, event) for number, event in enumerate(posted))
    events = [(when, event, event | {"time": format_time(when)}) for when, event in timed]
    return _Session(conversation, events, [address], _STEPS * _TOKENS)


def _by_time(sessions: list[_Session]) -> list[tuple[int, Any, Any]]:
    return sorted((event for session in sessions for event in session.events), key=lambda event: event[0])


def _traffic(sessions: list[_Session], requests: list[Request]) -> Traffic:
    return Traffic(
        requests,
        {session.conversation for session in sessions},
        [value for session in sessions for value in session.personal],
        sum(session.output_tokens for session in sessions),
    )
