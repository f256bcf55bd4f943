"""Opening a versioned SQLite file."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from .versions import check_version

COLLECTOR_DATABASE = "agentcol.db"
"""In the data directory. It holds the queues and the processors' state, so that one commit covers both."""

_PATIENCE_SECONDS = 20
_DISK_FAILURES = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
}


class DamagedError(sqlite3.DatabaseError):
    """The database gave an answer that cannot be right."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


class UndoneError(sqlite3.OperationalError):
    """SQLite has rolled the transaction back by itself."""

    sqlite_errorcode = sqlite3.SQLITE_IOERR


def connect(path: Path | None) -> sqlite3.Connection:
    """Open a database that only its owner can read, or one in memory. Transactions are explicit."""
    if path is not None:
        path.touch(mode=0o600)
    connection = sqlite3.connect(path or ":memory:", isolation_level=None, check_same_thread=False)
    # It lets deleted rows give their space back. On a file that is not new it still writes, which a full disk refuses.
    if connection.execute("PRAGMA page_count").fetchone() == (0,):
        connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
    connection.execute("PRAGMA journal_mode = WAL")
    return connection


def connect_read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)


class Savepoint:
    """An exception undoes what was written inside."""

    def __init__(self, connection: sqlite3.Connection, on_undo: Callable[[], None] | None = None) -> None:
        self._connection = connection
        self._on_undo = on_undo
        connection.execute("SAVEPOINT step")

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.end(undo=error is not None)

    def end(self, *, undo: bool) -> None:
        if undo and self._on_undo:
            self._on_undo()
        # A failing disk makes SQLite undo the whole transaction. Nothing may go on then, whoever caught that error.
        if not self._connection.in_transaction:
            raise UndoneError("the disk is full or failing")
        try:
            if undo:
                self._connection.execute("ROLLBACK TO step")
        finally:
            self._connection.execute("RELEASE step")


def erase_deleted(path: Path) -> bool:
    """Write the file anew, without what lingers in its free pages and its log. False if a reader kept the log."""
    # A connection of its own, since one that keeps temporary tables in memory would build the whole copy there.
    with closing(sqlite3.connect(path, timeout=_PATIENCE_SECONDS, isolation_level=None)) as connection:
        connection.execute("VACUUM")
        # A running collector may be copying the log back itself, and SQLite does not wait for that.
        end = time.monotonic() + _PATIENCE_SECONDS
        while (busy := connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]) and time.monotonic() < end:
            time.sleep(0.1)
        return not busy


def is_disk_failure(error: BaseException) -> bool:
    """The file is sound, and may work again later."""
    return _code(error) in _DISK_FAILURES


def is_storage_failure(error: BaseException) -> bool:
    """The disk or the file is at fault, and not the code that asked."""
    return is_disk_failure(error) or _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def stored_version(connection: sqlite3.Connection, name: str, migrations: Sequence[str]) -> int:
    """Raises `NewerFormatError`."""
    (stored,) = connection.execute("SELECT version FROM formats WHERE name = ?", (name,)).fetchone() or (0,)
    check_version(name, stored, len(migrations))
    return stored


def migrate(connection: sqlite3.Connection, name: str, migrations: Sequence[str]) -> None:
    """Bring the stored format `name` up to date. Its version is the number of SQL scripts that have run.

    A released script never changes: a new format appends one.
    """
    connection.execute("CREATE TABLE IF NOT EXISTS formats (name TEXT PRIMARY KEY, version INTEGER NOT NULL)")
    stored = stored_version(connection, name, migrations)
    for version, script in enumerate(migrations[stored:], start=stored + 1):
        connection.executescript(f"BEGIN; {script};")
        connection.execute("REPLACE INTO formats VALUES (?, ?)", (name, version))
        connection.execute("COMMIT")
