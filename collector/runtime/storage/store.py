"""The collector's database: the queues, the processors' state and the receivers' checkpoints, under one commit."""

import sqlite3
from collections.abc import Collection, Generator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ...delivery.queue import MIGRATIONS, Load, Queue
from ...delivery.temporality import SERIES_MIGRATIONS, convert
from ...model.records import Signal
from ...plugins.components import StartError
from ...plugins.state import create_state_table
from ...plugins.stats import Reading, Stat, Stats
from .damage import is_damage, salvage, set_aside
from .database import COLLECTOR_DATABASE, Savepoint, connect, migrate
from .deletion import OpenFiles
from .entry_counts import count_entries, start_counting
from .leftovers import PIPELINE_MIGRATIONS, follow_renames
from .space import has_room, hold_room, keep_room, release_room
from .tally import Counts, Drop, Tally
from .versions import NewerFormatError

_CHECKPOINT_MIGRATIONS = (
    "CREATE TABLE checkpoints (receiver TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL, UNIQUE (receiver, key))",
)


class Store:
    """Used by one thread at a time."""

    connection: sqlite3.Connection

    def __init__(self, directory: Path, queues: Sequence[Queue], stats: Stats, *, fsync: bool) -> None:
        """Raises `StartError`."""
        self.path = directory / COLLECTOR_DATABASE
        self.queues = queues
        self._stats = stats
        self._fsync = fsync
        self._last_id = 0
        self._entries: dict[str, int] = {}
        self._uncommitted: list[tuple[Queue, Load, int]] = []
        self._tally = Tally(directory / "tally.json")
        self._database_files = [Path(f"{self.path}{suffix}") for suffix in ("", "-wal", "-shm")]
        self._was_deleted = False
        try:
            self._files = OpenFiles(self.path)
            self._files.note(self._tally.path)
            release_room(self.path)
            self._start(self._tally.read())
            keep_room(self.path)
        except (OSError, sqlite3.Error, NewerFormatError) as error:
            hint = "" if has_room(self.path, 0) else "; the disk is full"
            raise StartError(f"cannot open {self.path}: {error}{hint}") from None

    @property
    def uncommitted_bytes(self) -> int:
        return sum(load.bytes for _, load, _ in self._uncommitted)

    def refusal(self, size: int) -> tuple[str, str] | None:
        """Why `size` more bytes cannot be acknowledged now: a reason to count, and a message for the sender."""
        if self._is_deleted():
            return "storage", "the collector's data directory is gone"
        if not has_room(self.path, size):
            self._stats.problem("storage", "the disk is full, so senders are told to try again later")
            return "disk_full", "the disk is full"
        return None

    @contextmanager
    def transaction(self) -> Generator[None]:
        try:
            self.connection.execute("BEGIN IMMEDIATE")
            yield
            entries = count_entries(self.connection)
            if entries != self._entries and any(entries[owner] < before for owner, before in self._entries.items()):
                self._entries = {owner: min(entries[owner], before) for owner, before in self._entries.items()}
                self._write_tally()
            self.connection.execute("COMMIT")
            self._entries = entries
            for queue, load, now in self._uncommitted:
                queue.grow(load, now)
            self._write_tally()
        finally:
            self._uncommitted.clear()
            self.connection.rollback()

    def savepoint(self) -> Savepoint:
        rows = len(self._uncommitted)

        def forget_pushed() -> None:
            del self._uncommitted[rows:]

        return Savepoint(self.connection, forget_pushed)

    def push(self, queue: Queue, now: int, items: int, data: bytes) -> None:
        if queue.signal is Signal.METRICS and queue.temporality in ("cumulative", "delta"):
            converted = convert(self.connection, queue.exporter, queue.temporality, data, now)
            if not converted.items:
                return
            items, data = converted.items, converted.data
        # SQLite would reuse the ids of deleted rows, which lie behind the queue's mark.
        self._last_id += 1
        queue.insert(self.connection, self._last_id, now, items, data)
        self._uncommitted.append((queue, Load(1, items, len(data)), now))

    @property
    def last_row(self) -> int:
        """Rows are numbered in the order in which they were pushed, across all queues."""
        return self._last_id

    def last_delivered_row(self) -> int:
        """Up to this row, no queue has any waiting."""
        firsts = (queue.first_waiting(self.connection) for queue in self.queues if queue.waiting.requests)
        return min((first - 1 for first in firsts if first is not None), default=self._last_id)

    def trim(self) -> None:
        self._write_tally()
        for queue in self.queues:
            if queue.needs_trim:
                queue.trim(self.connection)

    def checkpoint(self, receiver: str) -> dict[str, bytes]:
        return dict(self.connection.execute("SELECT key, value FROM checkpoints WHERE receiver = ?", (receiver,)))

    def update_checkpoint(self, receiver: str, entries: Mapping[str, bytes | None]) -> None:
        for key, value in entries.items():
            if value is None:
                self.connection.execute("DELETE FROM checkpoints WHERE receiver = ? AND key = ?", (receiver, key))
            else:
                self.connection.execute("REPLACE INTO checkpoints VALUES (?, ?, ?)", (receiver, key, value))

    def follow_renames(self, pipelines: Mapping[str, Collection[str]]) -> None:
        """Before the processors read their state. `pipelines` has the ids of each one's exporters."""
        # After a failure the state stays under its old names, where the review of leftovers reports it.
        with suppress(sqlite3.Error), self.transaction():
            follow_renames(self.connection, pipelines)

    def restore(self) -> bool:
        """Put back the files that were deleted. True if `connection` is a new one afterwards."""
        if not self._files.is_gone():
            keep_room(self.path)
            return False
        self._is_deleted()
        try:
            self._files.reclaim_directory()
            if self._files.is_gone(self._tally.path):
                self._tally.reopen()
                self._files.note(self._tally.path)
                self._write_tally()
            if not self._files.is_gone(*self._database_files):
                return False
            self._files.write_back(self.connection)
            self._open()
        except (OSError, sqlite3.Error, StartError) as error:
            self._stats.problem("storage", f"cannot write {self.path} back: {error}")
            return False
        return True

    def rebuild(self) -> None:
        """Replace a damaged database with what can be read of it. `connection` is a new one afterwards."""
        expected = self._counts()
        self._replace(expected)
        self._count_missing(expected)

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self.trim()
        with suppress(OSError):
            self.restore()
        if self._files.is_gone(self.path):
            self._count_all_as_deleted()
        self._tally.write(self._counts())
        self.connection.close()
        self._tally.close()
        if any(queue.waiting.requests for queue in self.queues):
            hold_room(self.path, backlog=True)
        self._files.close()

    def _is_deleted(self) -> bool:
        """It lasts until a restart, since the exporters' own files, such as `recover.db`, are not written back."""
        self._was_deleted = self._was_deleted or self._files.is_gone(*self._database_files)
        if self._was_deleted:
            self._stats.gauge(Stat.STORAGE_DELETED, 1)
            self._stats.problem(
                "storage",
                "the data directory is gone, or its database is; what was acknowledged is written back and still goes"
                " out, but senders are refused until you restart agentcol",
            )
        return self._was_deleted

    def _count_all_as_deleted(self) -> None:
        for queue in self.queues:
            self._count_loss(queue.exporter, queue.signal, queue.waiting.items, "deleted")
            queue.waiting = Load()
        for owner, entries in self._entries.items():
            self._count_loss(owner.partition(" ")[0], "state", entries, "deleted")
        self._entries = {}

    def _start(self, before: Counts) -> None:
        for drop in before.dropped:
            self._stats.count(Stat.DROPPED, drop.items, **drop.labels)
        try:
            self._open()
            self._measure()
        except Exception as error:
            if not is_damage(error):
                raise
            self._replace(before)
        self._count_missing(before)

    def _open(self) -> None:
        self.connection = connect(self.path)
        self.connection.executescript(
            f"""
            PRAGMA synchronous = {"FULL" if self._fsync else "NORMAL"};
            PRAGMA fullfsync = {self._fsync:d}; -- On macOS, a plain fsync leaves the data in the drive's cache.
            PRAGMA journal_size_limit = {8 * 2**20};
            PRAGMA temp_store = MEMORY;
            PRAGMA secure_delete = OFF;
            PRAGMA cell_size_check = ON;
            """
        )
        create_state_table(self.connection)
        migrate(self.connection, "queue", MIGRATIONS)
        migrate(self.connection, "checkpoints", _CHECKPOINT_MIGRATIONS)
        migrate(self.connection, "pipelines", PIPELINE_MIGRATIONS)
        migrate(self.connection, "series", SERIES_MIGRATIONS)
        start_counting(self.connection)
        self._files.note(*self._database_files)

    def _measure(self) -> None:
        (last_id,) = self.connection.execute("SELECT coalesce(max(id), 0) FROM queue").fetchone()
        self._last_id = max(self._last_id, last_id)
        self._entries = count_entries(self.connection)
        for queue in self.queues:
            queue.measure(self.connection)

    def _replace(self, expected: Counts) -> None:
        if hasattr(self, "connection"):
            self.connection.close()
        self._files.forget(*self._database_files)
        damaged = set_aside(self.path)
        self._stats.problem("storage", f"the database is damaged: it is now {damaged}, and what can be read goes on")
        self._open()
        try:
            salvage(damaged, self.connection)
        except sqlite3.Error as error:
            self.connection.rollback()
            self._stats.problem("storage", f"cannot copy from the damaged database: {error}")
        # A processor's entries refer to one another, so it keeps all or none.
        for owner, entries in count_entries(self.connection).items():
            if entries < expected.state.get(owner, 0):
                self.connection.execute("DELETE FROM state WHERE owner = ?", (owner,))
        self._measure()

    def _counts(self, drops: Sequence[Reading] = ()) -> Counts:
        queued: dict[str, dict[str, int]] = {}
        for queue in self.queues:
            queued.setdefault(queue.exporter, {})[queue.signal] = queue.waiting.items
        return Counts(queued, self._entries, [Drop(drop.labels, int(drop.value)) for drop in drops])

    def _count_missing(self, expected: Counts) -> None:
        for queue in self.queues:
            missing = expected.queued.get(queue.exporter, {}).get(queue.signal, 0) - queue.waiting.items
            self._count_loss(queue.exporter, queue.signal, missing, "damaged")
        for owner, entries in expected.state.items():
            self._count_loss(owner.partition(" ")[0], "state", entries - self._entries.get(owner, 0), "damaged")
        self._write_tally()

    def _count_loss(self, component: str, signal: str, missing: int, reason: str) -> None:
        if missing > 0:
            self._stats.count(Stat.DROPPED, missing, component=component, signal=signal, reason=reason)
            cause = "damage" if reason == "damaged" else "the database's deletion"
            self._stats.problem(component, f"{cause} lost {missing} items of {signal}")

    def _write_tally(self) -> None:
        self._tally.write(self._counts(self._stats.readings(Stat.DROPPED)))
