"""Whose data `agentcol forget` removes, and how to tell it in whatever is stored."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self, cast

import msgspec

from ..agents import names
from ..model.attributes import Value, stringify
from ..model.records import Record

_SESSION_KEYS = (names.CONVERSATION_ID, names.SESSION_ID, names.RUN_ID)

_SEPARATOR = re.compile(r"[:/| \0]")
_RUN_KEY = re.compile(r"\d+:")
_DISTINCTIVE = 12
_MOST_SEPARATORS = 24
_TRACE_ID_BYTES = 16
_PROTOBUF_STRING = re.compile(rb"\n(?=([\x01-\x7f]|[\x80-\xff][\x01-\x07]))")
"""Field 1 and its length: an attribute's string value, or a span's trace id."""


@dataclass(frozen=True)
class Whom:
    users: frozenset[str] = frozenset()
    """Values of `user.id`."""
    sessions: frozenset[str] = frozenset()
    """The ids of conversations and of runs, and the hexadecimal ids of their traces."""
    shared: frozenset[str] = frozenset()
    """Sessions that the users share with others. Of these, only the users' own records go."""

    def with_sessions(self, more: Iterable[str]) -> Self:
        return replace(self, sessions=self.sessions.union(filter(None, more)))

    def owns(self, record: Record) -> bool:
        """For a span or a log record. One that is not normalized may name them under any key, as Codex's spans do."""
        if user_of(record) in self.users or not self.sessions.isdisjoint(sessions_of(record)):
            return True
        return names.CONVERSATION_ID not in record.attributes and self.is_surely_in(record.message.SerializeToString())

    def is_named_by(self, attribute: Callable[[str], Value]) -> bool:
        """For a metric or one of its points, which have no trace."""
        sessions = (stringify(attribute(key)) for key in _SESSION_KEYS)
        return stringify(attribute(names.USER_ID)) in self.users or not self.sessions.isdisjoint(sessions)

    def is_in(self, stored: bytes | str) -> bool:
        """Whether an id is a whole string in MessagePack, JSON or protobuf, or ends a key."""
        if isinstance(stored, str):
            return not self._ids.isdisjoint(_endings(stored))
        return not self._ids.isdisjoint(_strings(stored))

    def is_surely_in(self, stored: bytes) -> bool:
        """For data that may be anyone's, where a short id such as `1` or `main` would be a coincidence."""
        return any(len(text) >= _DISTINCTIVE and text in self._ids for text in _strings(stored))

    @cached_property
    def _ids(self) -> frozenset[str]:
        return (self.users | self.sessions) - {""}


def user_of(record: Record) -> str:
    return stringify(record.lookup(names.USER_ID))


def sessions_of(record: Record) -> list[str]:
    """The ids of a span's or a log record's trace, conversation, session and run, as `Whom.sessions` has them."""
    ids = (record.message.trace_id.hex(), *(stringify(record.lookup(key)) for key in _SESSION_KEYS))
    return [id for id in ids if id]


def _endings(key: str) -> Iterator[str]:
    """An id may hold separators itself. Earlier parts of a key are no ids: a run's begins with a length."""
    yield key
    yield from (key[found.end() :] for found in islice(_SEPARATOR.finditer(key), _MOST_SEPARATORS))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from _endings(value) if _RUN_KEY.match(value) else (value,)
    elif isinstance(value, dict | list):
        for item in cast("Iterable[Any]", value.values() if isinstance(value, dict) else value):
            yield from _strings(item)
    elif isinstance(value, bytes):
        yield value.hex() if len(value) == _TRACE_ID_BYTES else ""
        for decode in (msgspec.msgpack.decode, msgspec.json.decode):
            with suppress(ValueError, TypeError, RecursionError):
                yield from _strings(decode(value))
                return
        for found in _PROTOBUF_STRING.finditer(value):
            size = found[1][0] if len(found[1]) == 1 else found[1][0] - 128 + 128 * found[1][1]
            text = value[found.end(1) : found.end(1) + size]
            yield from (text.decode(errors="replace"), text.hex() if size == _TRACE_ID_BYTES else "")
