"""The queue of one exporter and signal: rows of serialized OTLP requests, in the collector's database."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass, field

import msgspec
from isal.isal_zlib import crc32  # pyright: ignore[reportUnknownVariableType]

from ..model.records import Signal
from ..runtime.storage.database import DamagedError
from .config import QueueConfig, Sizer

# The index holds all but the data, so that measuring a backlog does not read it.
MIGRATIONS = (
    """
    CREATE TABLE queue (
        id INTEGER PRIMARY KEY, exporter TEXT NOT NULL, signal TEXT NOT NULL, time INTEGER NOT NULL,
        items INTEGER NOT NULL, bytes INTEGER NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL
    );
    CREATE INDEX queue_order ON queue (exporter, signal, id, time, items, bytes)
    """,
)
_RANGE = "FROM queue WHERE exporter = ? AND signal = ? AND id > ? AND id <= ?"
_LAST_ID = 2**63 - 1


class Load(msgspec.Struct, frozen=True, gc=False):
    requests: int = 0
    items: int = 0
    bytes: int = 0

    def __add__(self, other: "Load") -> "Load":
        return Load(self.requests + other.requests, self.items + other.items, self.bytes + other.bytes)

    def __sub__(self, other: "Load") -> "Load":
        return Load(self.requests - other.requests, self.items - other.items, self.bytes - other.bytes)

    def measured_in(self, unit: str) -> int:
        return getattr(self, Sizer(unit))


@dataclass(slots=True)
class Head:
    """The oldest rows of a queue. Serialized requests of one signal, joined, are one request."""

    last_id: int = 0
    items: int = 0
    requests: list[bytes] = field(default_factory=list[bytes])
    damaged: int = 0
    """The items of rows that failed their checksum, and are left out."""


class Queue:
    """Its methods belong to the engine's thread. Any thread may read `waiting` and `oldest`.

    Delivery only moves a mark in memory, and `trim` deletes behind it, so a disk that takes no writes still drains.
    """

    def __init__(
        self,
        exporter: str,
        signal: Signal,
        config: QueueConfig,
        only_event: str | tuple[str, ...] = "",
        temporality: str = "keep",
    ) -> None:
        self.exporter = exporter
        self.signal = signal
        self.config = config
        self.only_events: tuple[str, ...] = (
            (only_event,) if only_event and isinstance(only_event, str) else tuple(only_event)
        )
        self.temporality = temporality
        self.waiting = Load()
        self.oldest = 0
        """When the oldest waiting row came, in nanoseconds since the epoch; 0 without one."""
        self._settled = 0
        self._trimmed = 0

    @property
    def needs_trim(self) -> bool:
        return self._trimmed < self._settled

    @property
    def fullness(self) -> float:
        """The share of `queue_size` that is used."""
        return self.config.queue_size and self.waiting.measured_in(self.config.sizer) / self.config.queue_size

    def measure(self, connection: sqlite3.Connection) -> None:
        self.waiting = self._load(connection, _LAST_ID)
        self._find_oldest(connection)

    def insert(self, connection: sqlite3.Connection, id: int, now: int, items: int, data: bytes) -> None:
        """Follow it with `grow` once it is committed."""
        row = (id, self.exporter, self.signal.value, now, items, len(data), crc32(data), data)
        connection.execute("INSERT INTO queue VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def grow(self, load: Load, now: int) -> None:
        self.waiting += load
        self.oldest = self.oldest or now

    def peek(self, connection: sqlite3.Connection, max_bytes: int) -> Head:
        """At least one row, if any waits."""
        head, size = Head(), 0
        query = f"SELECT id, CAST(items AS INTEGER), checksum, CAST(data AS BLOB) {_RANGE} ORDER BY id"
        with closing(connection.execute(query, self._range(_LAST_ID))) as rows:
            for id, items, checksum, data in rows:
                if None in (items, data):
                    raise DamagedError
                size += len(data)
                if head.last_id and size > max_bytes:
                    break
                head.last_id = id
                if crc32(data) == checksum:
                    head.items += items
                    head.requests.append(data)
                else:
                    head.damaged += items
        if self.waiting.requests and not head.last_id:
            raise DamagedError
        return head

    def settle(self, connection: sqlite3.Connection, last_id: int) -> Load:
        """The rows up to `last_id` are delivered or counted as dropped. Returns those that were still waiting."""
        load = self._load(connection, last_id)
        self._settled = max(self._settled, last_id)
        self.waiting -= load
        self._find_oldest(connection)
        return load

    def first_waiting(self, connection: sqlite3.Connection) -> int | None:
        first = connection.execute(f"SELECT id {_RANGE} ORDER BY id LIMIT 1", self._range(_LAST_ID)).fetchone()
        return first and first[0]

    def settle_oldest(self, connection: sqlite3.Connection) -> Load:
        if (first := self.first_waiting(connection)) is None:
            raise DamagedError
        return self.settle(connection, first)

    def trim(self, connection: sqlite3.Connection) -> None:
        """Outside a transaction. It goes in small steps, since even deleting needs some room on the disk."""
        delete = f"DELETE FROM queue WHERE id IN (SELECT id {_RANGE} ORDER BY id LIMIT 256)"
        while connection.execute(delete, (self.exporter, self.signal.value, 0, self._settled)).rowcount == 256:
            pass
        self._trimmed = self._settled

    def _load(self, connection: sqlite3.Connection, last_id: int) -> Load:
        totals = connection.execute(f"SELECT count(*), total(items), total(bytes) {_RANGE}", self._range(last_id))
        return Load(*map(int, totals.fetchone()))

    def _find_oldest(self, connection: sqlite3.Connection) -> None:
        query = f"SELECT CAST(time AS INTEGER) {_RANGE} ORDER BY id LIMIT 1"
        (self.oldest,) = connection.execute(query, self._range(_LAST_ID)).fetchone() or (0,)

    def _range(self, last_id: int) -> tuple[str, str, int, int]:
        return self.exporter, self.signal.value, self._settled, last_id
