"""Keeping room on the disk, and giving back what the database no longer needs."""

import os
import sqlite3
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from .directory import private

_MIB = 2**20
_RESERVE = 16 * _MIB
_STEP = _MIB
_STEPS_AT_ONCE = 64
_ROOM_TO_OPEN = _MIB // 4
_ROOM_TO_DRAIN = 4 * _STEP
_SPARE_WHEN_BUSY = 32 * _MIB
_SPARE_WHEN_QUIET = _MIB // 4


def has_room(database: Path, size: int) -> bool:
    """A write goes to the log and later to the main file. A reserve stays free, or nothing could be deleted again."""
    disk = os.statvfs(_folder_of(database))
    total, free = disk.f_blocks * disk.f_frsize, disk.f_bavail * disk.f_frsize
    needed = 2 * size + min(_RESERVE, total // 8)
    # Some network and sandbox file systems report no size at all.
    return not total or free >= 4 * _RESERVE + needed or free - _log_size(database) >= needed


def hold_room(database: Path, *, backlog: bool = False) -> None:
    """For the next start, should the disk fill meanwhile: SQLite needs room to open a database, more to empty it."""
    with suppress(OSError), open(_placeholder(database), "wb", opener=private) as file:
        file.write(bytes(_ROOM_TO_DRAIN if backlog else _ROOM_TO_OPEN))


def keep_room(database: Path) -> None:
    """While the collector runs, as it may be killed. What a start on a full disk has freed is left for draining."""
    if not _placeholder(database).exists() and has_room(database, 0):
        hold_room(database)


def release_room(database: Path) -> None:
    _placeholder(database).unlink(missing_ok=True)


def reclaim(connection: sqlite3.Connection, database: Path, *, busy: bool) -> bool:
    """Shrink the files, and say whether there is more to do. A busy database keeps some free pages to reuse."""
    spare = _SPARE_WHEN_BUSY if busy else _SPARE_WHEN_QUIET
    page = _pragma(connection, "page_size")
    if not busy and _log_size(database) > spare:
        _pragma(connection, "wal_checkpoint(TRUNCATE)")
    for _ in range(_STEPS_AT_ONCE):
        if _pragma(connection, "freelist_count") * page <= spare:
            return False
        # `execute` would stop after the first page.
        connection.executescript(f"PRAGMA incremental_vacuum({_STEP // page})")
        _pragma(connection, "wal_checkpoint(TRUNCATE)")
    return True


@lru_cache(maxsize=8)
def _folder_of(database: Path) -> str:
    """It is asked for with each request, and takes pathlib longer than the system call."""
    return str(database.parent)


def _placeholder(database: Path) -> Path:
    return database.with_suffix(".room")


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return connection.execute(f"PRAGMA {name}").fetchone()[0]


def _log_size(database: Path) -> int:
    log = Path(f"{database}-wal")
    return log.stat().st_size if log.exists() else 0
