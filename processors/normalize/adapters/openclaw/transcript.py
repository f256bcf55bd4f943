"""A session's transcript: a line for each message, written as it is complete."""

import re

from .....collector.agents.facts import Part, Role
from .....collector.model.records import RawRecord, Record
from ...adapter import Adapter, Arrival
from ...values import as_object, as_text
from .runlog import SERVICE, Line, RunLog, time_of

_TYPES = frozenset(
    (
        *("message", "model_change", "thinking_level_change", "custom", "custom_message"),
        *("compaction", "branch_summary", "label", "session_info", "reset", "leaf"),
    )
)
_PATH = re.compile(r"(?:^|/)agents/([^/]+)/(?:sessions/([0-9a-f-]{36})?|agent/)[^/]*$")


def recognizes(raw: RawRecord) -> bool:
    """Under a session's first line, a type that a later version adds is known too."""
    line = as_object(raw.value)
    if "id" not in line or "timestamp" not in line:
        return False
    if "parentId" not in line:
        return _is_header(line)
    return as_text(line.get("type")) in _TYPES or _is_header(as_object(raw.first_line))


def read(raw: RawRecord, adapter: Adapter, arrival: Arrival) -> list[Record]:
    line = as_object(raw.value)
    header = _header(raw)
    agent, named = path.groups("") if (path := _PATH.search(raw.file)) else ("", "")
    log = RunLog(raw, adapter, arrival, as_text(header.get("id")) if header else named, agent)
    time, message = time_of(line, "timestamp"), as_object(line.get("message"))
    if header and header.get("parentSession") and time < time_of(header, "timestamp"):
        return []  # A fork starts with a copy of its parent's history.
    match message.get("role"):
        case "user":
            log.prompt(message.get("content"), time, Role.BUILDS, Part.INPUT)
        case "assistant":
            log.reply(message, time)
        case "toolResult":
            log.result_message(message, time)
        case _:
            log.event(as_text(line.get("type")), time)
    return log.finish()


def _header(raw: RawRecord) -> Line | None:
    """Only a session's first line names it. One file or request may hold several sessions, one after another."""
    line, first = as_object(raw.value), as_object(raw.first_line)
    note = f"{SERVICE} {as_text(first.get('id'))}"
    if _is_header(line):
        raw.notes[note] = line
    return raw.notes.get(note) or (first if _is_header(first) else None)


def _is_header(line: Line) -> bool:
    return line.get("type") == "session" and ("version" in line or "cwd" in line)
