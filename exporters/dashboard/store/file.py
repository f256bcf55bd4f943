"""The file itself. One thread writes it; each page reads it through a connection of its own."""

import sqlite3
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ....collector.agents import names
from ....collector.agents.health.record import health_records
from ....collector.model.otlp.protobuf import decode
from ....collector.model.records import Signal
from ....collector.runtime.storage.damage import is_damage, set_aside
from ....collector.runtime.storage.database import connect, is_disk_failure, is_storage_failure, migrate, savepoint
from ..config import DashboardConfig
from .health import add_health
from .prompts import add_prompts
from .retention import expire, shrink
from .schema import FORMAT, MIGRATIONS
from .spans import add_spans

_LOGS_OF_INTEREST = (names.HEALTH_EVENT.encode(), names.INPUT_MESSAGES.encode())
_CACHE_KIB = 8 * 1024
_LARGEST_JOURNAL = 8 * 2**20


class StoreFile:
    """It holds only a copy of recent output, so a damaged file is set aside, and a new one begun."""

    def __init__(self, path: Path, config: DashboardConfig, report: Callable[[str], None]) -> None:
        self._path = path
        self._config = config
        self._report = report
        self._connection: sqlite3.Connection | None = None

    def open(self) -> None:
        """Raises `NewerFormatError`."""
        try:
            self._connect()
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
            self._begin_anew()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def add(self, signal: Signal, request: bytes, now: int) -> None:
        if signal is Signal.METRICS or (
            signal is Signal.LOGS and not any(word in request for word in _LOGS_OF_INTEREST)
        ):
            return
        batch = decode(signal, request)
        with self._writing() as connection, savepoint(connection):
            if batch.spans:
                add_spans(connection, batch.spans, now)
            add_prompts(connection, batch.events, now)
            for event, record in health_records(batch):
                add_health(connection, event, record, now)
            shrink(connection, self._config.max_size)

    def trim(self, now: int) -> None:
        with self._writing() as connection:
            with savepoint(connection):
                expire(connection, now - self._config.retention)
                shrink(connection, self._config.max_size)
            connection.executescript("PRAGMA incremental_vacuum")

    @contextmanager
    def _writing(self) -> Generator[sqlite3.Connection]:
        if not self._path.exists():
            self.close()
        try:
            yield self._connection or self._connect()
        except sqlite3.DatabaseError as error:
            if is_storage_failure(error) and not is_disk_failure(error):
                self._begin_anew()
            raise

    def _connect(self) -> sqlite3.Connection:
        connection = connect(self._path)
        try:
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            connection.execute(f"PRAGMA journal_size_limit = {_LARGEST_JOURNAL}")
            migrate(connection, FORMAT, MIGRATIONS)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection

    def _begin_anew(self) -> None:
        self.close()
        self._report(f"its file was damaged, and is set aside as {set_aside(self._path).name}; it begins empty")
        self._connect()
