"""Noticing that open files were deleted, and writing them back.

A deleted file can still be read and written through its descriptor, so SQLite notices nothing, and all that it holds
would be lost when the process ends.
"""

import os
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ...plugins.components import StartError
from .directory import KEY_FILE, LOCK_FILE, claim, write_whole
from .space import has_room


class OpenFiles:
    """The files of a claimed data directory, known by their inodes."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._lock = database.with_name(LOCK_FILE)
        self._key_file = database.with_name(KEY_FILE)
        self._key = self._key_file.read_bytes().strip() if self._key_file.exists() else b""
        self._known: dict[Path, os.stat_result] = {}
        self._claims = ExitStack()
        self.note(self._lock)

    def note(self, *paths: Path) -> None:
        """They have just been opened."""
        for path in paths:
            with suppress(FileNotFoundError):
                self._known[path] = path.stat()

    def forget(self, *paths: Path) -> None:
        """The collector itself is about to move them."""
        for path in paths:
            self._known.pop(path, None)

    def is_gone(self, *paths: Path) -> bool:
        """Whether one of these, or else of all, was deleted, moved or replaced."""
        try:
            for path in paths or self._known:
                if (known := self._known.get(path)) and not os.path.samestat(path.stat(), known):
                    return True
        except OSError as error:
            return isinstance(error, FileNotFoundError | NotADirectoryError)
        return False

    def reclaim_directory(self) -> None:
        """Make and lock it again, with its key. Raises `StartError` if it is no longer ours, or `OSError`."""
        if self.is_gone(self._database) and self._database.exists():
            raise StartError("another database is in its place")
        if self.is_gone(self._lock):
            self._claims.close()
            self._claims.enter_context(claim(self._database.parent))
            self.note(self._lock)
        # The state holds hashes that were made with it.
        if self._key and not self._key_file.exists():
            write_whole(self._key_file, self._key)

    def write_back(self, connection: sqlite3.Connection) -> None:
        """Copy the database to its path, and then close the connection."""
        (size,) = connection.execute(
            "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        ).fetchone()
        if not has_room(self._database, size // 2):  # It is written once, with no log.
            raise OSError("the disk is full")
        draft = self._database.with_suffix(".new")
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with closing(sqlite3.connect(draft)) as copy:
            connection.backup(copy)
        connection.close()
        for suffix in ("-wal", "-shm"):
            Path(f"{self._database}{suffix}").unlink(missing_ok=True)
        draft.replace(self._database)

    def close(self) -> None:
        self._claims.close()
