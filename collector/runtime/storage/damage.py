"""Telling a damaged database from a failing disk, and saving what can still be read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ...plugins.state import is_intact
from .database import is_disk_failure

_TABLES = ("queue", "state", "checkpoints", "series")
_LARGEST_ROWID = 2**63 - 1


def is_damage(error: Exception) -> bool:
    """For errors of the core's own statements, which are known to be valid."""
    return isinstance(error, sqlite3.DatabaseError | UnicodeDecodeError) and not is_disk_failure(error)


def set_aside(path: Path) -> Path:
    """Only the latest damaged file is kept, so that they cannot fill the disk."""
    target = Path(f"{path}.damaged")
    for suffix in ("-shm", "-wal", ""):
        Path(f"{target}{suffix}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{target}{suffix}")
    return target


def salvage(damaged: Path, connection: sqlite3.Connection) -> None:
    """Copy each readable row into the same table of a new database."""
    with closing(sqlite3.connect(damaged, isolation_level=None)) as source:
        # This makes SQLite read a file that is shorter than its header says.
        source.execute("PRAGMA writable_schema = ON")
        connection.execute("BEGIN")
        for table in _TABLES:
            for row in _readable_rows(source, table):
                with suppress(sqlite3.IntegrityError, sqlite3.ProgrammingError):
                    insert = f"INSERT INTO {table} SELECT {', '.join('?' * len(row))}"
                    connection.execute(insert, row)
        connection.create_function("is_intact", 2, is_intact)
        connection.execute("DELETE FROM state WHERE NOT is_intact(value, checksum)")
        connection.execute("COMMIT")


def _readable_rows(source: sqlite3.Connection, table: str) -> Iterator[list[Any]]:
    query = f"SELECT rowid, * FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
    after = failures = 0
    while after < _LARGEST_ROWID:
        try:
            found = source.execute(query, (after,)).fetchone()
        except (sqlite3.DatabaseError, UnicodeDecodeError):
            found = (after,)
        if found is None:
            return
        if found[0] > after:
            after, *row = found
            failures = 0
            yield row
        else:
            # Ever longer steps cross a bad page quickly, and end the search in a table that is gone.
            failures += 1 + failures // 16
            after += 1 + failures // 16
