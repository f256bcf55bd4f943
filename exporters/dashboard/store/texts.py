"""The words of each step, for the search."""

import re
import sqlite3
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from ....collector.agents import names
from ....collector.agents.conventions import has_failed
from ....collector.model.attributes import Attributes, Value, stringify
from .rows import Role, Step
from .statements import with_values

BREAK = "\x1f"
"""Stands round each character of a script that has no spaces, which SQLite would take for one long word."""
LABELS = "\x1e"
"""Stands between a step's content and its names and ids, which are found too but make a poor excerpt."""

# Thai and Lao, Burmese, Khmer, kana and Han, Hangul, and more Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+")
_COLOR = re.compile(r"\x1b\[[0-9;]*m")
_NAMES = (names.TASK_NAME, names.ERROR_TYPE, names.APPROVAL_DECISION, names.TOOL_CALL_ID, names.RESPONSE_ID)
_INSERT = "INSERT OR IGNORE INTO texts (trace, span, time, role, failed, key, copy, text) {values}"


def indexed(text: str) -> str:
    """The form in which text is both stored and looked for."""
    text = _COLOR.sub("", text).replace("\0", " ").replace(LABELS, " ")
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", text.encode(errors="replace").decode())
    return _UNSPACED.sub(lambda run: BREAK + BREAK.join(run[0]) + BREAK, text)


def add_texts(connection: sqlite3.Connection, steps: Sequence[Step]) -> None:
    with_values(connection, _INSERT, [_row(step) for step in steps if step.role is not Role.INTERNAL])


def add_prompt_text(connection: sqlite3.Connection, trace: bytes, time: int, attributes: Attributes) -> None:
    text = indexed("\n".join(_said(attributes)))
    with_values(connection, _INSERT, [(trace, b"", time, Role.AGENT.value, False, None, None, text)])


def _row(step: Step) -> tuple[object, ...]:
    span, attributes = step.record.message, step.record.attributes
    lines = (
        *_said(attributes),
        *_leaves([attributes.json(key) for key in (names.TOOL_ARGUMENTS, names.TOOL_RESULT)]),
        span.status.message or attributes.text(names.ERROR_MESSAGE),
    )
    labels = (span.name.removeprefix(attributes.text(names.OPERATION)), *map(attributes.text, _NAMES))
    return (
        *(span.trace_id, span.span_id, step.ended, step.role.value, has_failed(step.record)),
        *((step.call.key, step.call.copy) if step.call else (None, None)),
        indexed("\n".join(filter(None, lines))) + LABELS + indexed(" ".join(labels)),
    )


def _said(attributes: Attributes) -> Iterator[str]:
    """A call's input repeats the whole conversation. Only what came after the model last spoke is new."""
    heard, answered = (_as_list(attributes.json(key)) for key in (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES))
    roles = [message.get("role") if isinstance(message, Mapping) else None for message in heard]
    start = max((index + 1 for index, role in enumerate(roles) if role == "assistant"), default=0)
    new = [message for message, role in zip(heard[start:], roles[start:], strict=True) if role != "system"]
    for message in (*new, *answered):
        for part in _as_list(message.get("parts")) if isinstance(message, Mapping) else [message]:
            if not isinstance(part, Mapping):
                yield from _leaves(part)
            elif part.get("type") != "blob":
                yield from _leaves([part.get(key) for key in ("content", "arguments", "response")])


def _as_list(value: Value) -> Sequence[Value]:
    return value if isinstance(value, list) else [value]


def _leaves(value: Value) -> Iterator[str]:
    """In JSON text, the `n` of an escaped line break would join the word after it."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, Mapping):
            pending += reversed(list(value.values()))
        elif isinstance(value, list):
            pending += reversed(value)
        elif value is not None and not isinstance(value, bool | bytes):
            yield stringify(value)
