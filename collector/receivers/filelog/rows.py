"""Reading one table of another program's SQLite database, read-only."""

import sqlite3
import time
from collections.abc import Generator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from ...model.attributes import Value
from ...model.batch import Batch, Rejection
from ...model.framing.framer import Framer
from ...model.framing.json_stream import MAX_VALUE_BYTES
from ..compression import CompressionError, TooLargeError, decompress
from .config import Table
from .source import PORTION_BYTES, PORTION_LINES, digest

Marks = dict[int, bytes]
"""Digests of the last row read and of ever sparser ones before it, by row id.

SQLite gives a deleted row's id to a new one, so reading goes on after the newest mark that still holds.
"""


class Rows:
    def __init__(self, path: str, table: Table) -> None:
        self.path = path
        self._connection = sqlite3.connect(
            f"{Path(path).as_uri()}?mode=ro", uri=True, timeout=1, isolation_level=None, check_same_thread=False
        )
        self._connection.text_factory = bytes
        self._table, self._session = _name(table.table), _name(table.session_column)
        self._texts = f"CAST({_name(table.column)} AS BLOB), CAST({_name(table.zstd_column)} AS BLOB)"

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def snapshot(self) -> Generator[None]:
        with self._connection:
            self._connection.execute("BEGIN")
            yield

    def is_blank(self) -> bool:
        """Its program has made the file, and no table yet."""
        return not self._connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]

    def last(self) -> int:
        return self._connection.execute(f"SELECT max(rowid) FROM {self._table}").fetchone()[0] or 0

    def digest(self, id: int) -> bytes | None:
        row = self._select("WHERE rowid = ?", id).fetchone()
        return row and digest(msgspec.msgpack.encode([row[1], _text(*row[2:])]))

    def marks(self, last: int, known: Marks) -> Marks:
        wanted = {((last >> shift) - back) << shift for shift in range(last.bit_length()) for back in range(8)}
        return {id: mark for id in wanted if (mark := known.get(id) or self.digest(id))}

    def after(self, start: int, framer: Framer) -> tuple[Batch, int]:
        batch, last, size, arrived = Batch(), start, 0, time.time_ns()
        first_lines: dict[Any, Value] = {}
        with closing(self._select(f"WHERE rowid > ? ORDER BY rowid LIMIT {PORTION_LINES}", start)) as rows:
            for last, session, plain, packed in rows:
                if session not in first_lines:
                    first_lines[session] = self._first_value(session)
                framer.first_line = first_lines[session]
                if (text := _text(plain, packed)) is None:
                    batch.rejections.append(Rejection("the row is null, or its `zstd_column` cannot be unpacked", last))
                else:
                    framer.add_text(batch, text.replace(b"\n", b" "), last, arrived)
                    size += len(text)
                if size >= PORTION_BYTES:
                    break
        return batch, last

    def _first_value(self, session: Any) -> Value:
        first = f"SELECT min(rowid) FROM {self._table} WHERE {self._session} IS ?"
        # Text comes out as bytes, and must go back as text to be equal.
        key = session.decode(errors="replace") if isinstance(session, bytes) else session
        framer = Framer()
        if row := self._select(f"WHERE rowid = ({first})", key).fetchone():
            framer.add_text(Batch(), _text(*row[2:]) or b"", 1, 0)
        return framer.first_line

    def _select(self, condition: str, parameter: object) -> sqlite3.Cursor:
        query = f"SELECT rowid, {self._session}, {self._texts} FROM {self._table} {condition}"
        return self._connection.execute(query, [parameter])


def _name(name: str) -> str:
    # In double quotes, a misspelt column would be taken for a string.
    return "`" + name.replace("`", "``") + "`" if name else "NULL"


def _text(plain: bytes | None, packed: bytes | None) -> bytes | None:
    if plain is not None or packed is None:
        return plain
    try:
        return decompress("zstd", packed, MAX_VALUE_BYTES)
    except (CompressionError, TooLargeError):
        return None
