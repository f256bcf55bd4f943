"""The notices that have been sent, and those of the waits that will be if they last."""

from collections.abc import Callable
from pathlib import Path

from ...collector.model.times import DAY
from ..own_database import OwnDatabase
from .notices import Notice

FILE = "webhook.db"
_MIGRATIONS = (
    """
    CREATE TABLE told (exporter TEXT, key TEXT, expires INTEGER NOT NULL, PRIMARY KEY (exporter, key));
    CREATE INDEX told_expires ON told (expires);
    CREATE TABLE waits (
        exporter TEXT, run TEXT, due INTEGER NOT NULL, key TEXT NOT NULL, body BLOB NOT NULL,
        PRIMARY KEY (exporter, run)
    );
    CREATE INDEX waits_due ON waits (exporter, due)
    """,
)
_KEPT = 90 * DAY


class Memory:
    def __init__(self, data_dir: Path | None, exporter: str, report: Callable[[str], None]) -> None:
        self._exporter = exporter
        self._database = OwnDatabase(data_dir and data_dir / FILE, "webhook", _MIGRATIONS, report)
        self._database.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        self._database.close()

    def was_sent(self, key: str) -> bool:
        query = "SELECT 1 FROM told WHERE exporter = ? AND key = ?"
        return self._database.execute(query, (self._exporter, key)).fetchone() is not None

    def mark_sent(self, key: str, now: int) -> None:
        self._database.execute("REPLACE INTO told VALUES (?, ?, ?)", (self._exporter, key, now + _KEPT))
        self._database.execute("DELETE FROM told WHERE expires < ?", (now,))

    def expect(self, run: str, notice: Notice, due: int) -> None:
        """A later record of the same wait renews the notice's words, and not its time."""
        self._database.execute(
            "INSERT INTO waits VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET due = iif(key = excluded.key, due, excluded.due), key = excluded.key, body = excluded.body",
            (self._exporter, run, due, *notice),
        )

    def cancel(self, run: str) -> None:
        self._database.execute("DELETE FROM waits WHERE exporter = ? AND run = ?", (self._exporter, run))

    def next_wait(self, now: int) -> tuple[str, Notice] | None:
        query = "SELECT run, key, body FROM waits WHERE exporter = ? AND due <= ? ORDER BY due LIMIT 1"
        row = self._database.execute(query, (self._exporter, now)).fetchone()
        return row and (row[0], Notice(row[1], row[2]))
