"""The attempts, one an incident. Each is stored before it is made, so a crash can lose one but never repeat it."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import msgspec

from ...collector.agents.health.record import HealthRecord
from ...collector.model.times import DAY, parse_time
from ..own_database import OwnDatabase

FILE = "recover.db"
_MIGRATIONS = (
    """
    CREATE TABLE attempts (
        incident TEXT PRIMARY KEY, exporter TEXT NOT NULL, stage TEXT NOT NULL, body BLOB NOT NULL, expires INTEGER
    );
    CREATE INDEX attempts_stage ON attempts (stage, exporter);
    CREATE INDEX attempts_expires ON attempts (expires)
    """,
)
_KEPT_AFTER_CLOSE = 30 * DAY


class Stage(StrEnum):
    DECLINED = "declined"
    HELD = "held"
    READY = "ready"
    STARTED = "started"
    """For good, whether it then ended well, badly or with the collector."""
    WITHDRAWN = "withdrawn"


class Attempt(NamedTuple):
    incident: str
    stage: Stage
    body: bytes

    @property
    def record(self) -> HealthRecord:
        return msgspec.json.decode(self.body, type=HealthRecord)

    @property
    def time(self) -> int:
        """When its record was written."""
        return parse_time(msgspec.json.decode(self.body)["time"])


class Attempts:
    """The collector and `agentcol approve` share the file, so each change is one statement."""

    def __init__(self, data_dir: Path | None, report: Callable[[str], None]) -> None:
        self._database = OwnDatabase(data_dir and data_dir / FILE, "recover", _MIGRATIONS, report)

    def close(self) -> None:
        self._database.close()

    def propose(self, exporter: str, attempt: Attempt) -> bool:
        """False if the incident has its attempt already. One that was declined may yet be taken up."""
        return self._changes(
            "INSERT INTO attempts VALUES (?, ?, ?, ?, NULL) ON CONFLICT DO UPDATE"
            " SET exporter = excluded.exporter, stage = excluded.stage, body = excluded.body"
            " WHERE stage = 'declined' AND excluded.stage != 'declined'",
            (attempt.incident, exporter, attempt.stage, attempt.body),
        )

    def end_incident(self, incident: str, now: int) -> None:
        self._database.execute(
            "UPDATE attempts SET stage = iif(stage = 'started', stage, 'withdrawn'), expires = ? WHERE incident = ?",
            (now + _KEPT_AFTER_CLOSE, incident),
        )
        self._database.execute("DELETE FROM attempts WHERE expires < ?", (now,))

    def move(self, incident: str, before: Stage, after: Stage) -> bool:
        return self._changes(
            "UPDATE attempts SET stage = ? WHERE incident = ? AND stage = ?", (after, incident, before)
        )

    def ready(self, exporter: str, limit: int) -> list[Attempt]:
        return self._select("stage = 'ready' AND exporter = ? ORDER BY rowid LIMIT ?", (exporter, limit))

    def held(self) -> list[Attempt]:
        return self._select("stage = 'held' ORDER BY rowid", ())

    def starting_with(self, prefix: str) -> list[Attempt]:
        return self._select("substr(incident, 1, ?) = ?", (len(prefix), prefix))

    def _changes(self, statement: str, values: tuple[object, ...]) -> bool:
        return self._database.execute(statement, values).rowcount > 0

    def _select(self, condition: str, values: tuple[object, ...]) -> list[Attempt]:
        rows = self._database.execute(f"SELECT incident, stage, body FROM attempts WHERE {condition}", values)
        return [Attempt(incident, Stage(stage), body) for incident, stage, body in rows]
