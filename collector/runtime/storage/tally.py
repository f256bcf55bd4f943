"""A small file beside the database, with the counts that must outlive a crash or the database itself.

It says how much the database holds, so that what damage takes can be counted, and what was dropped since the last clean
stop, so that `kill -9` hides no drop. Its counts shrink before the database does and grow after it, so only damage
leaves the database with less.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from ...plugins.components import StartError
from .directory import private
from .versions import NewerFormatError, check_json_version

_PAGE = 4096
_VERSION = 1


class Drop(msgspec.Struct):
    labels: dict[str, str]
    items: int


class Counts(msgspec.Struct):
    queued: dict[str, dict[str, int]]
    """Items, by exporter and signal."""
    state: dict[str, int]
    """Entries, by owner."""
    dropped: list[Drop]
    version: int = _VERSION


class Tally:
    """It is overwritten in place by one write, which needs no free space and which a kill cannot tear."""

    def __init__(self, path: Path) -> None:
        """Raises `StartError`."""
        self.path = path
        try:
            self._written = path.read_bytes() if path.exists() else b""
            with suppress(ValueError):
                check_json_version("tally", self._written, _VERSION)
            self._descriptor = private(str(path), os.O_RDWR | os.O_CREAT)
        except (OSError, NewerFormatError) as error:
            raise StartError(f"cannot open {path}: {error}") from None

    def read(self) -> Counts:
        try:
            return msgspec.json.decode(self._written, type=Counts)
        except ValueError:
            return Counts({}, {}, [])

    def write(self, counts: Counts) -> None:
        data = msgspec.json.encode(counts).ljust(max(_PAGE, len(self._written)))
        if data != self._written:
            with suppress(OSError):  # The database reports a failing disk.
                os.pwrite(self._descriptor, data, 0)
                self._written = data

    def reopen(self) -> None:
        """After the file was deleted. Raises `OSError`."""
        deleted, self._descriptor = self._descriptor, private(str(self.path), os.O_RDWR | os.O_CREAT | os.O_TRUNC)
        self._written = b""
        os.close(deleted)

    def close(self) -> None:
        os.close(self._descriptor)
