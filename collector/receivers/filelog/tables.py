"""Following the JSON rows of SQLite databases."""

import glob
import sqlite3
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, contextmanager

import msgspec

from ...model.framing.framer import Framer
from .config import FilelogConfig, Table
from .rows import Marks, Rows
from .source import Portion, matching, stamp, without

_encode = msgspec.msgpack.encode
_decode = msgspec.msgpack.Decoder(Marks).decode


class Tables:
    def __init__(self, config: FilelogConfig, report: Callable[[str], None]) -> None:
        self._config = config
        self._report = report
        self._finished: dict[str, object] = {}

    def keys(self) -> set[str]:
        return {key for key, _, _ in self._tables()}

    def ends(self, keys: set[str]) -> dict[str, bytes | None]:
        ends: dict[str, bytes | None] = {}
        for key, path, table in self._tables():
            if key in keys:
                with self._reporting(path), closing(Rows(path, table)) as rows:
                    ends[key] = _encode({} if rows.is_blank() else rows.marks(rows.last(), {}))
        return ends

    def poll(self, stored: Mapping[str, bytes], since: int) -> Iterator[Portion]:
        for key, path, table in self._tables():
            seen = stamp(*matching([glob.escape(path), glob.escape(f"{path}-wal")]).values())
            if self._finished.get(key) != seen:
                with self._reporting(path), closing(Rows(path, table)) as rows:
                    if not rows.is_blank():
                        yield from self._read(key, rows, _decode(stored[key]) if key in stored else {})
                    self._finished[key] = seen

    def _tables(self) -> Iterator[tuple[str, str, Table]]:
        for path in without(matching(self._config.include), self._config.exclude):
            if not path.endswith(("-wal", "-shm", "-journal")):
                yield from ((f"{path}#{table.table}.{table.column}", path, table) for table in self._config.sqlite)

    def _read(self, key: str, rows: Rows, marks: Marks) -> Iterator[Portion]:
        end = rows.last()
        while True:
            # One snapshot for the marks and the rows, which ends before the wait for the pipeline.
            with rows.snapshot():
                start = next((id for id in sorted(marks, reverse=True) if rows.digest(id) == marks[id]), 0)
                batch, last = rows.after(start, Framer(self._config.parameters, rows.path))
                marks = rows.marks(last, {id: mark for id, mark in marks.items() if id <= start})
            if last > start:
                yield Portion({key: _encode(marks)}, batch, rows.path)
            if not start < last < end:
                return

    @contextmanager
    def _reporting(self, path: str) -> Generator[None]:
        try:
            yield
        except sqlite3.Error as error:
            self._report(f"cannot read {path}: {error}")
