"""The small SQLite file in which `webhook` or `recover` remembers what it has done."""

import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path

from ..collector.runtime.storage.database import connect, migrate
from ..collector.runtime.storage.deletion import OpenFiles


class OwnDatabase:
    """If the file is deleted while it is open, it is written back. Otherwise the next start would do it all again."""

    def __init__(
        self, path: Path | None, format: str, migrations: Sequence[str], report: Callable[[str], None]
    ) -> None:
        """Without a path it is in memory. Raises `sqlite3.Error`, `OSError` or `NewerFormatError`."""
        self._path = path
        self._format = format
        self._migrations = migrations
        self._report = report
        self._files = path and OpenFiles(path)
        self._parts = [Path(f"{path}{suffix}") for suffix in ("", "-wal", "-shm")]
        self._open()

    def execute(self, statement: str, values: Sequence[object] = ()) -> sqlite3.Cursor:
        self._restore()
        return self._connection.execute(statement, values)

    def close(self) -> None:
        self._restore()
        self._connection.close()

    def _open(self) -> None:
        self._connection = connect(self._path)
        migrate(self._connection, self._format, self._migrations)
        if self._files:
            self._files.note(*self._parts)

    def _restore(self) -> None:
        if not (self._path and self._files and self._files.is_gone(*self._parts)):
            return
        try:
            if self._files.is_gone(self._path) and self._path.exists():
                # Exporters of one type share the file, so another may have written it back already.
                self._connection.close()
            else:
                self._files.write_back(self._connection)
                self._report(f"{self._path.name} was deleted while in use, and has been written back")
            self._open()
        except (OSError, sqlite3.Error) as error:
            self._report(f"{self._path.name} is gone, and cannot be written back: {error}")
