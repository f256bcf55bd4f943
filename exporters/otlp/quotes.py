"""Quoting a backend. Its words may repeat the credentials or the telemetry that it was sent."""

import base64
import re
import secrets
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import cache
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from ...collector.agents.hashing import Hasher
from ...collector.model.batch import Batch
from ...collector.model.records import EventRecord, Resource, Scope
from ...collector.plugins.components import Context, Processor, Step
from ...collector.plugins.registry import Group, available
from ...collector.plugins.state import State
from ...collector.plugins.stats import Stats

_LONGEST_READ = 4096
_LONGEST_QUOTE = 300
_SHORTEST_SECRET = 6
_lock = threading.Lock()


def quote(text: str, credentials: Iterable[str]) -> str:
    """One short line, without the credentials or what `redact` finds. It blocks, the first time for about 0.3 s."""
    # The cut comes last, as half a secret would not be recognized.
    words = _redacted(_masked(text[:_LONGEST_READ], credentials)).split()
    if len(text) > _LONGEST_READ:
        words[-1:] = ["…"]
    line = "".join(each if each.isprintable() else "\N{REPLACEMENT CHARACTER}" for each in " ".join(words))
    return line if len(line) <= _LONGEST_QUOTE else line[: _LONGEST_QUOTE - 1] + "…"


def _masked(text: str, credentials: Iterable[str]) -> str:
    words: set[str] = set()
    for value in credentials:
        words.update(value.split())
        if value.lower().startswith("basic "):
            with suppress(ValueError):
                words.update(base64.b64decode(value.split()[-1]).decode().split(":", 1))
    # A header such as `version: 4` must not mask a part of every number.
    patterns = [
        re.escape(word) if len(word) >= _SHORTEST_SECRET else rf"(?<!\w){re.escape(word)}(?!\w)"
        for word in sorted(filter(None, words), key=len, reverse=True)
    ]
    return re.sub("|".join(patterns), "[REDACTED]", text) if patterns else text


def _redacted(text: str) -> str:
    event = EventRecord(LogRecord(), Resource.of({}), Scope.named(""))
    event.message.body.string_value = text.encode(errors="replace").decode()
    with _lock, closing(sqlite3.connect(":memory:")) as unused:
        _redact().process(Batch(events=[event]), Step(0, State(unused, "")))
    return event.message.body.string_value


@cache
def _redact() -> Processor[Any]:
    """With the built-in rules. A pipeline's own belongs to the engine's thread, and has seen all that was sent."""
    factory = available(Group.PROCESSORS)["redact"].load()
    return factory(factory.Config(), Context("redact", Stats(), Hasher(secrets.token_bytes(32))))
