"""`exec --protect`: the files that a command must leave as they are."""

import glob
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from .client import LaunchError

# Running the tests is enough to change these.
_CACHES = frozenset((".git", "__pycache__", ".pytest_cache"))


class Protection:
    def __init__(self, patterns: Sequence[str]) -> None:
        """Note how the files are now. Raises `LaunchError`."""
        for pattern in patterns:
            if not any(_files(pattern)):
                raise LaunchError(f"--protect {pattern} matches no file here; `**/` in a glob reaches into folders")
        self._patterns = patterns
        self._before = self._read()

    def changes(self) -> list[str]:
        """A new file counts, since one more `conftest.py` can turn every test off."""
        before, now = self._before, self._read()
        return [
            f"{path} was {'added' if path not in before else 'deleted' if path not in now else 'changed'}"
            for path in sorted(before.keys() | now.keys())
            if before.get(path) != now.get(path)
        ]

    def _read(self) -> dict[Path, bytes]:
        return {path: _digest(path) for path in {path for pattern in self._patterns for path in _files(pattern)}}


def _files(pattern: str) -> Iterator[Path]:
    """A folder stands for all that is in it. A name such as `[id].test.js` also stands for itself."""
    # `Path.glob` refuses an absolute pattern, and `Path.is_dir` raises in a folder that cannot be read.
    matches = glob.glob(pattern, recursive=True, include_hidden=True)  # noqa: PTH207
    for match in map(Path, {*matches, pattern} if pattern else ()):
        for path in match.rglob("*") if os.path.isdir(match) else [match]:  # noqa: PTH112
            if os.path.isfile(path) and _CACHES.isdisjoint(path.parts):  # noqa: PTH113
                yield path


def _digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return b"unreadable"
