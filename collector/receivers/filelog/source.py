"""What following files and following tables have in common."""

import glob
import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ...model.batch import Batch

PORTION_BYTES = 2**20
PORTION_LINES = 1000

_SETTLED_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Portion:
    """Some lines, and the position after them. The two are stored together or not at all."""

    checkpoint: dict[str, bytes | None]
    batch: Batch = field(default_factory=Batch)
    file: str = ""


class Source(Protocol):
    """A source is asked for its next portion only once the last one is stored."""

    def keys(self) -> set[str]:
        """The checkpoint's key for each file or table that the configuration now matches."""
        ...

    def ends(self, keys: set[str]) -> dict[str, bytes | None]:
        """The checkpoint that passes over all that these now hold."""
        ...

    def poll(self, stored: Mapping[str, bytes], since: int) -> Iterator[Portion]:
        """`since` is when it began to follow them, in nanoseconds."""
        ...


def matching(patterns: Iterable[str]) -> dict[str, os.stat_result]:
    """Regular files, oldest first, each under one name. A pipe would block the reader."""
    found: dict[tuple[int, int], tuple[str, os.stat_result]] = {}
    for pattern in patterns:
        for path in sorted(glob.glob(absolute(pattern), recursive=True, include_hidden=True)):  # noqa: PTH207
            try:
                status = Path(path).stat()
            except OSError:
                continue
            # A name that is not UTF-8 could not be stored.
            if stat.S_ISREG(status.st_mode) and _is_utf8(path):
                found.setdefault((status.st_dev, status.st_ino), (path, status))
    return dict(sorted(found.values(), key=lambda each: each[1].st_mtime_ns))


def without(files: dict[str, os.stat_result], patterns: Iterable[str]) -> dict[str, os.stat_result]:
    return other_than(files, matching(patterns))


def other_than(files: dict[str, os.stat_result], others: dict[str, os.stat_result]) -> dict[str, os.stat_result]:
    excluded = {(status.st_dev, status.st_ino) for status in others.values()}
    return {path: status for path, status in files.items() if (status.st_dev, status.st_ino) not in excluded}


def absolute(pattern: str) -> str:
    if pattern.startswith(("/", "~")):
        return os.path.expanduser(pattern)  # noqa: PTH111
    return str(Path(glob.escape(str(Path.cwd())), pattern))


def stamp(*statuses: os.stat_result) -> object:
    """Equal only for files that have not changed. Clocks are coarse, so a fresh file's equals no other."""
    if any(abs(time.time() - status.st_mtime) < _SETTLED_SECONDS for status in statuses):
        return object()
    return [(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for status in statuses]


def digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=8).digest()


def _is_utf8(name: str) -> bool:
    return name.encode(errors="replace").decode() == name
