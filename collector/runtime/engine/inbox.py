"""Where the prepared slices of a large request wait on disk.

One transaction for the whole request would hold up all others, and one for each slice would store half of a request
that is then refused. So the slices are first put here, where they count for nothing. One small commit then admits them
all, and from then on they pass through the keyed stages one at a time, also after a restart.
"""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from itertools import filterfalse

from ...model import parcel
from ...model.records import Record
from ...plugins.state import State

OWNER = "(inbox)"

_SLICE = "slice/"
_ADMITTED = "admitted/"


class Inbox:
    """One pipeline's. Its entries are rows of the state, which gives them a checksum and makes them follow a rename."""

    def __init__(self, connection: sqlite3.Connection, pipeline: str) -> None:
        self.state = State(connection, f"{OWNER} {pipeline}")

    def put(self, request: str, number: int, data: bytes, now: int) -> None:
        """Requests are taken in the order of their names. The time only dates an entry whose pipeline is gone."""
        self.state.put(f"{_SLICE}{request}/{number:06}", data, due=now)

    def admit(self, request: str, now: int) -> None:
        if self._slices(request, 1):
            self.state.put(_ADMITTED + request, True, due=now)

    def withdraw(self, request: str) -> None:
        """Remove a request's slices, unless it has been admitted."""
        if not self.has(request):
            for key in self._slices(request):
                self.state.delete(key)

    def withdraw_all(self) -> None:
        for request in {key.split("/")[1] for key in self.state.keys(_SLICE)}:
            self.withdraw(request)

    def has(self, request: str) -> bool:
        """Whether it has been admitted, and is not yet through."""
        return bool(self.state.get(_ADMITTED + request, bool))

    def first(self) -> str | None:
        return next((key.removeprefix(_ADMITTED) for key in self.state.keys(_ADMITTED, limit=1)), None)

    def take(self, request: str) -> bytes | None:
        """Its next slice. After the last the request is gone."""
        keys = self._slices(request, 2)
        if len(keys) < 2:
            self.state.delete(_ADMITTED + request)
        if not keys:
            return None
        data = self.state.get(keys[0], bytes)
        self.state.delete(keys[0])
        return data

    def keep_only(self, stays: Callable[[Record], bool]) -> None:
        """For `agentcol forget`: a slice holds the records of many senders."""
        for key in self.state.keys(_SLICE):
            with suppress(parcel.UnreadableError):
                waiting = parcel.decode(self.state.get(key, bytes) or b"", lambda _pipeline, _id: ())
                for record in filterfalse(stays, waiting.batch.records()):
                    waiting.batch.drop(record, "forgotten")
                waiting.batch.sweep()
                self.state.put(key, parcel.encode(waiting), due=self.state.due_of(key))
            self.state.save()

    def _slices(self, request: str, limit: int = -1) -> list[str]:
        return self.state.keys(f"{_SLICE}{request}/", limit=limit)
