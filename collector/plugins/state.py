"""The processors' memory: one SQLite table, so that timeouts, expiry and rollback come from one place.

Values are msgspec structs, stored as MessagePack maps. A stored struct may gain a field with a default, or lose one;
any other change needs a migration: see `Processor.migrate`.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any, TypeAlias, TypeVar

import msgspec
from isal.isal_zlib import crc32  # pyright: ignore[reportUnknownVariableType]

from ..runtime.storage.database import DamagedError, Savepoint, is_storage_failure, migrate, stored_version

T = TypeVar("T")

_MIGRATIONS = (
    """
    CREATE TABLE state (
        owner TEXT NOT NULL, key TEXT NOT NULL, due INTEGER, value BLOB NOT NULL, checksum INTEGER NOT NULL,
        UNIQUE (owner, key)
    );
    CREATE INDEX state_due ON state (owner, due) WHERE due IS NOT NULL
    """,
    # The table is the same, but the first release would misread headers and migrated values, and must refuse them.
    "SELECT 1",
)
# Without `OR FAIL`, which an upsert cannot have, SQLite copies each page to undo that one statement.
_UPDATE_ALL = "UPDATE OR FAIL state SET due = ?3, value = ?4, checksum = ?5 WHERE owner = ?1 AND key = ?2"
# Setting `due` rewrites its index, even with the same time.
_UPDATE_VALUE = "UPDATE OR FAIL state SET value = ?4, checksum = ?5 WHERE owner = ?1 AND key = ?2"
_LAST_CHARACTER = "\U0010ffff"
_LATEST = 2**63 - 1
_MOST_ROW_BYTES = 8 * 2**20
_ROW_OVERHEAD = 200
_encode = msgspec.msgpack.Encoder().encode

_Row: TypeAlias = tuple[bytes | None, int | None]
"""A key's encoded value, if it has one, and its due time."""

HEADER = _LAST_CHARACTER + "header"
"""The key of a processor's `Header`. It sorts after all that `State.keys` lists."""


class Header(msgspec.Struct, gc=False):
    """What the core keeps with a processor's state, so that the two are never parted."""

    version: int
    clock: int
    wall: int
    """The wall clock's time when the partition's clock showed `clock`."""


class State:
    """One processor's keys. Within a step `get` returns the same object each time, and `put` is written once."""

    def __init__(self, connection: sqlite3.Connection, owner: str, *, exclusive: bool = False) -> None:
        """`exclusive` promises that nothing else writes this owner's rows, so they need not be read again."""
        self._exclusive = exclusive
        self._connection = connection
        self._cursor = connection.cursor()
        self.owner = owner
        self._values: dict[str, Any] = {}
        self._changed: dict[str, int | None] = {}
        self._rows: dict[str, _Row] = {}
        """What the database is known to hold."""
        self._row_bytes = 0
        self._failure: sqlite3.Error | None = None
        self._needs_guard = False
        """An attempt is under way, and has written nothing yet."""
        self._savepoint: Savepoint | None = None
        self._earliest: int | None = None
        """No key is due before this. None if that is not known."""

    def get(self, key: str, type: type[T]) -> T | None:
        if key in self._values:
            return self._values[key]
        data, _ = self._rows.get(key) or self._read(key)
        value = self._values[key] = None if data is None else msgspec.msgpack.decode(data, type=type)
        return value

    def put(self, key: str, value: object, due: int | None = None) -> None:
        """Keep a value, with the time from which `due` returns its key."""
        if due is not None and not 0 <= due <= _LATEST:
            due = _LATEST if due > 0 else 0
        self._values[key] = value
        self._changed[key] = None if due is None else int(due)

    def delete(self, key: str) -> None:
        self.put(key, None)

    def due(self, now: int, limit: int = -1) -> list[str]:
        """The keys whose time has come, earliest first. Each stays due until it is put again or deleted."""
        self._write()
        rows = self._run(
            "SELECT key FROM state WHERE owner = ? AND due <= ? ORDER BY due LIMIT ?",
            (self.owner, min(now, _LATEST), limit),
        )
        return [key for (key,) in rows]

    def next_due(self) -> int | None:
        self._write()
        query = "SELECT min(due) FROM state WHERE owner = ? AND due IS NOT NULL"
        return self._run(query, (self.owner,))[0][0]

    def earliest_due(self) -> int | None:
        """Like `next_due`, but it seldom needs the database, and may be too early."""
        if self._changed:
            self._write()
        if self._earliest is None:
            due = self.next_due()
            self._earliest = _LATEST if due is None else due
        return None if self._earliest == _LATEST else self._earliest

    def is_due(self, now: int) -> bool:
        # A command such as `agentcol dismiss` may have made a key due.
        if not self._exclusive or (self._earliest is not None and self._earliest <= now):
            self._earliest = None
        due = self.earliest_due()
        if due is None or due > now:
            return False
        self._earliest = None  # The caller is about to deal with that key.
        return True

    def keys(self, prefix: str = "", *, after: str | None = None, limit: int = -1) -> list[str]:
        self._write()
        rows = self._run(
            "SELECT key FROM state WHERE owner = ? AND key >= ? AND key < ? ORDER BY key LIMIT ?",
            (self.owner, prefix if after is None else after + "\0", prefix + _LAST_CHARACTER, limit),
        )
        return [key for (key,) in rows]

    def due_of(self, key: str) -> int | None:
        self._write()
        [(due,)] = self._run("SELECT due FROM state WHERE owner = ? AND key = ?", (self.owner, key)) or [(None,)]
        return due

    def reschedule(self, key: str, due: int | None) -> int | None:
        """Change a key's time without reading its value, and return the time that it had."""
        before, self._earliest = self.due_of(key), None
        self._guard()
        self._rows.pop(key, None)
        self._run("UPDATE state SET due = ? WHERE owner = ? AND key = ?", (due, self.owner, key))
        return before

    def attempt(self) -> AbstractContextManager[None]:
        """A step whose changes are saved, or after an exception undone."""
        return self

    def __enter__(self) -> None:
        self._needs_guard = True

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        # Only the disk can fail the last write half way, and that ends the whole transaction.
        self._needs_guard = False
        try:
            # A processor that guards against its own bugs must not hide a failing disk or a damaged file.
            if self._failure:
                raise self._failure
            if error is None:
                self.save()
        except BaseException as failure:
            error = failure
            raise
        finally:
            if error is not None:
                self.discard()
            if savepoint := self._savepoint:
                self._savepoint = None
                savepoint.end(undo=error is not None)

    def save(self) -> None:
        """End the step: write its changes into the open transaction."""
        if self._values or self._row_bytes:
            self._write()
            self._values.clear()
            if not self._exclusive or self._row_bytes > _MOST_ROW_BYTES:
                self._forget_rows()

    def discard(self) -> None:
        """End a step that failed. The caller rolls the transaction back."""
        self._changed.clear()
        self._values.clear()
        self._forget_rows()
        self._failure = self._earliest = None
        self._needs_guard = False

    def _read(self, key: str) -> _Row:
        rows = self._run("SELECT value, checksum, due FROM state WHERE owner = ? AND key = ?", (self.owner, key))
        data, checksum, due = rows[0] if rows else (None, None, None)
        if rows and not is_intact(data, checksum):
            self._failure = DamagedError()
            raise self._failure
        return self._keep_row(key, data, due)

    def _keep_row(self, key: str, data: bytes | None, due: int | None) -> _Row:
        self._row_bytes += _ROW_OVERHEAD + len(data or b"")
        row = self._rows[key] = data, due
        return row

    def _forget_rows(self) -> None:
        self._rows.clear()
        self._row_bytes = 0

    def _guard(self) -> None:
        """Most steps write only at their end, and need no savepoint."""
        if self._needs_guard:
            self._needs_guard = False
            self._savepoint = Savepoint(self._connection)

    def _run(self, statement: str, parameters: tuple[object, ...]) -> list[Any]:
        if self._failure:
            raise self._failure
        try:
            return self._cursor.execute(statement, parameters).fetchall()
        except sqlite3.Error as error:
            if is_storage_failure(error):
                self._failure = error
            raise

    def _write(self) -> None:
        if not self._changed:
            return
        self._guard()
        "".join(self._changed).encode()  # What cannot be stored must fail before anything is.
        values = [self._values[key] for key in self._changed]
        encoded = [None if value is None else _encode(value) for value in values]
        for (key, due), data in zip(self._changed.items(), encoded, strict=True):
            self._store(key, due, data)
        self._changed.clear()

    def _store(self, key: str, due: int | None, data: bytes | None) -> None:
        before = self._rows.pop(key, None)
        may_exist = before is None or before[0] is not None
        if data is None:
            due = None
            if may_exist:
                self._run("DELETE FROM state WHERE owner = ? AND key = ?", (self.owner, key))
        elif before != (data, due):
            row = (self.owner, key, due, data, crc32(data))
            if may_exist:
                self._run(_UPDATE_VALUE if before and before[1] == due else _UPDATE_ALL, row)
            if not (may_exist and self._cursor.rowcount):
                self._run("INSERT OR FAIL INTO state VALUES (?, ?, ?, ?, ?)", row)
        if self._exclusive:
            self._keep_row(key, data, due)
        if due is not None and self._earliest is not None and due < self._earliest:
            self._earliest = due


def is_intact(value: object, checksum: object) -> bool:
    """SQLite checks the structure of its pages, but not what they hold."""
    return isinstance(value, bytes) and checksum == crc32(value)


def create_state_table(connection: sqlite3.Connection) -> None:
    migrate(connection, "state", _MIGRATIONS)


def read_all(connection: sqlite3.Connection, processor_type: str, prefix: str, type: type[T]) -> Iterator[T]:
    """The values that every processor of one type keeps under a key prefix, for a command that only reads."""
    stored_version(connection, "state", _MIGRATIONS)
    rows = connection.execute(
        "SELECT value FROM state WHERE (owner GLOB ?1 || ' *' OR owner GLOB ?1 || '/*') AND key >= ?2 AND key < ?3",
        (processor_type, prefix, prefix + _LAST_CHARACTER),
    )
    return (msgspec.msgpack.decode(value, type=type) for (value,) in rows)
