"""Whose data `agentcol forget` removes, and how to tell it in whatever is stored."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from ..agents import names
from ..model.attributes import stringify
from ..model.records import Record

SESSION_KEYS = (names.CONVERSATION_ID, names.SESSION_ID, names.RUN_ID)


@dataclass(frozen=True)
class Whom:
    users: frozenset[str] = frozenset()
    """Values of `user.id`."""
    sessions: frozenset[str] = frozenset()
    """The ids of conversations and of runs, and the hexadecimal ids of their traces."""

    def with_sessions(self, more: Iterable[str]) -> Self:
        return type(self)(self.users, self.sessions.union(filter(None, more)))

    def owns(self, record: Record) -> bool:
        """For a span or a log record."""
        ids = (record.message.trace_id.hex(), *(stringify(record.lookup(key)) for key in SESSION_KEYS))
        return stringify(record.lookup(names.USER_ID)) in self.users or not self.sessions.isdisjoint(ids)

    def is_in(self, stored: bytes | str) -> bool:
        """Whether one of the ids is a whole string in MessagePack, protobuf or JSON, or a whole word in a text."""
        if isinstance(stored, str):
            return self._words.search(stored) is not None
        return self._encoded.search(stored) is not None

    @cached_property
    def _words(self) -> re.Pattern[str]:
        ids = "|".join(map(re.escape, self.users | self.sessions))
        return re.compile(rf"(?<![\w.@-])(?:{ids or '(?!)'})(?![\w.@-])")

    @cached_property
    def _encoded(self) -> re.Pattern[bytes]:
        forms = (form for id in self.users | self.sessions for form in _forms(id))
        return re.compile(b"|".join(map(re.escape, forms)) or b"(?!)")


def _forms(id: str) -> Iterator[bytes]:
    yield from (msgspec.msgpack.encode(id), msgspec.json.encode(id), AnyValue(string_value=id).SerializeToString())
    if re.fullmatch("[0-9a-f]{32}", id):
        yield bytes.fromhex(id)
