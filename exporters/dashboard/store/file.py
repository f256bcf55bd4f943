"""The file itself. One thread writes it; each page reads it through a connection of its own."""

import sqlite3
from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path

from ....collector.agents import names
from ....collector.model.otlp.protobuf import decode
from ....collector.model.records import Signal
from ....collector.runtime.storage.damage import is_damage, set_aside
from ....collector.runtime.storage.database import connect, is_disk_failure, is_storage_failure, migrate
from ..config import DashboardConfig
from .backlog import work_off_backlog
from .calls import CREATE_INCOMING
from .events import add_events
from .forgetting import Marks
from .retention import Bounds, shrink, trim
from .rows import Step
from .schema import FORMAT, MIGRATIONS
from .spans import add_spans
from .statements import transaction

_LOGS_OF_INTEREST = tuple(
    name.encode() for name in (names.HEALTH_EVENT, names.FINDING_EVENT, names.INPUT_MESSAGES, names.APPROVAL_DECISION)
)
_CACHE_KIB = 8 * 1024
_LARGEST_JOURNAL = 8 * 2**20


def file_of(data_dir: Path, exporter_id: str) -> Path:
    return data_dir / f"{exporter_id.replace('/', '-')}.db"


def open_for_writing(path: Path | None) -> sqlite3.Connection:
    """Raises `NewerFormatError`."""
    connection = connect(path)
    try:
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
        connection.execute(f"PRAGMA journal_size_limit = {_LARGEST_JOURNAL}")
        connection.execute("PRAGMA temp_store = MEMORY")
        migrate(connection, FORMAT, MIGRATIONS)
        connection.execute(CREATE_INCOMING)
    except BaseException:
        connection.close()
        raise
    return connection


class StoreFile:
    """The collector must go on, so a damaged file is set aside, and a new one begun."""

    def __init__(self, path: Path, config: DashboardConfig, report: Callable[[str], None]) -> None:
        self._path = path
        self._bounds = Bounds.of(config)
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
        # An incident's span repeats a health record, which is stored as such.
        steps = [Step.of(span) for span in batch.spans if span.message.name != names.HEALTH_EVENT]
        with self._writing() as connection, transaction(connection):
            # A request may have been on its way here while its session was forgotten.
            if forgotten := Marks(connection):
                steps = [step for step in steps if not forgotten.covers(step.record, step.ended)]
                batch.events = [event for event in batch.events if not forgotten.covers(event, event.time)]
            if steps:
                add_spans(connection, steps, now)
            add_events(connection, batch, now)
            self._note_loss(shrink(connection, self._bounds.size))

    def trim(self, now: int) -> None:
        with self._writing() as connection:
            work_off_backlog(connection)
            self._note_loss(trim(connection, self._bounds, now))

    def _note_loss(self, calls: int) -> None:
        if calls:
            self._report("its file has reached `max_size`, so the usage of the oldest calls goes before its time")

    @contextmanager
    def _writing(self) -> Generator[sqlite3.Connection]:
        if self._connection and not self._path.exists():
            self._report("its file was deleted while in use; the history begins empty")
            self.close()
        try:
            yield self._connection or self._connect()
        except sqlite3.DatabaseError as error:
            if is_storage_failure(error) and not is_disk_failure(error):
                self._begin_anew()
            raise

    def _connect(self) -> sqlite3.Connection:
        self._connection = open_for_writing(self._path)
        return self._connection

    def _begin_anew(self) -> None:
        self.close()
        self._report(f"its file was damaged, and is set aside as {set_aside(self._path).name}; it begins empty")
        self._connect()
