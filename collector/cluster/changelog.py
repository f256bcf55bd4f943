"""A partition's state lives in memory. Its changes go to the state topic, from which the next owner restores it."""

import zlib
from collections.abc import Iterator

import msgspec

from ..plugins.state import create_state_table
from ..runtime.storage.database import connect
from .messages import Part, StateKey, StateRow, cut, read_part

# Only an entry's first change since the last commit is noted, and says whether the topic has the entry.
_WATCH_CHANGES = "CREATE TABLE changed (owner, key, existed, PRIMARY KEY (owner, key)) WITHOUT ROWID;" + "".join(
    f"""
    CREATE TRIGGER after_{change} AFTER {change} ON state BEGIN
        INSERT INTO changed VALUES ({row}.owner, {row}.key, {row == "old"}) ON CONFLICT DO NOTHING;
    END;
    """
    for change, row in (("insert", "new"), ("update", "old"), ("delete", "old"))
)
_KEYS, _ROWS = msgspec.msgpack.Decoder(StateKey), msgspec.msgpack.Decoder(StateRow)


class Changelog:
    def __init__(self) -> None:
        self.connection = connect(None)
        create_state_table(self.connection)
        self._restored: dict[StateKey, Part] = {}
        self._part_counts: dict[tuple[str, str], int] = {}
        """Of the entries that take more than one message."""

    def restore(self, key: bytes, value: bytes | None) -> None:
        """Take the next message of the state topic. Raises `msgspec.DecodeError` or `ClusterError`."""
        if value is None:
            self._restored.pop(_KEYS.decode(key), None)
        else:
            self._restored[_KEYS.decode(key)] = read_part(value)

    def __len__(self) -> int:
        return self.connection.execute("SELECT count(*) FROM state").fetchone()[0]

    def start(self) -> None:
        """Once all is restored."""
        self.connection.execute("BEGIN")
        self.connection.executemany("INSERT INTO state VALUES (?, ?, ?, ?, ?)", self._restored_rows())
        self._restored.clear()
        self.connection.executescript(_WATCH_CHANGES)

    def take_changes(self) -> list[tuple[bytes, bytes | None]]:
        """Keys and values. An entry that changed many times is there once, and one that came and went is not."""
        query = "SELECT owner, key, existed, value, due FROM changed LEFT JOIN state USING (owner, key)"
        messages: list[tuple[bytes, bytes | None]] = []
        for owner, key, existed, value, due in self.connection.execute(query).fetchall():
            parts = [] if value is None else cut(msgspec.msgpack.encode(StateRow(value, due)))
            before = self._part_counts.pop((owner, key), existed)
            if len(parts) > 1:
                self._part_counts[owner, key] = len(parts)
            for number in range(max(len(parts), before)):
                state_key = msgspec.msgpack.encode(StateKey(owner, key, number))
                messages.append((state_key, parts[number] if number < len(parts) else None))
        self.connection.execute("DELETE FROM changed")
        return messages

    def _restored_rows(self) -> Iterator[tuple[str, str, int | None, bytes, int]]:
        for name, first in self._restored.items():
            if name.part:
                continue
            data = first.data
            if first.of > 1:
                self._part_counts[name.owner, name.key] = first.of
                data = b"".join(self._restored[StateKey(name.owner, name.key, n)].data for n in range(first.of))
            row = _ROWS.decode(data)
            yield name.owner, name.key, row.due, row.value, zlib.crc32(row.value)
