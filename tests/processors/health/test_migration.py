"""`stored-0.1.0.sql` is the database of a 0.1.0 collector that had been down for an hour, and then took these runs."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner

from agentcol.processors.health.migration import OldClock, convert_run
from agentcol.processors.health.status import dismiss, status
from support.health import Live

BEATS = {"name": "beats", "match": {"agent.team": "ops"}, "heartbeat": "60s", "progress": "reported"}
REASONS = {
    "looped": "repeating",
    "about-to-loop": "window_open",
    "beats": "progress",
    "waits": "dependency",
    "false": "outcome_failed",
    "crashed": "exited",
    "ended": "unverified_claim",
    "failed": "turn_failed",
}


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "agentcol.db")) as connection:
        connection.executescript((Path(__file__).parent / "stored-0.1.0.sql").read_text())
    return tmp_path / "agentcol.db"


def shown(database):
    result = CliRunner().invoke(status, ["--json"], env={"AGENTCOL_DATA_DIR": str(database.parent)})
    return {record["agentcol.run.id"]: record for record in json.loads(result.output)}


def test_status_reads_the_runs_before_and_after_a_collector_has_migrated_them(database):
    before = shown(database)
    Live(database=database, contracts=[BEATS])
    for records in (before, shown(database)):
        assert {run: record["agent.health.reason"] for run, record in records.items()} == REASONS
        assert records["about-to-loop"]["agent.health.run.cost"] == records["about-to-loop"]["agent.health.cost.usd"]
        assert records["about-to-loop"]["agent.health.run.cost"] == 0.5
        assert max(record["agent.health.run.age"] for record in records.values()) < 30


def test_open_runs_and_incidents_go_on(database):
    incidents = {run: record.get("agent.health.incident.id") for run, record in shown(database).items()}
    live = Live(database=database, contracts=[BEATS])
    live.tool("a", tool="test", error="exit 1", result=None, run="about-to-loop")
    live.tool(run="looped")
    live.send("outcome", passed=True, run="false")
    live.send("heartbeat", run="crashed")
    closed = {record.run: record.incident_id for record in live.records if record.incident_resolution}
    assert closed == {run: incidents[run] for run in ("looped", "false", "crashed")}
    assert (live.of("about-to-loop")[-1].reason, live.of("about-to-loop")[-1].run_cost) == ("repeating", 0.5)

    live.wait(50)
    assert not live.of("beats")
    live.wait(11)
    assert (live.of("beats")[-1].reason, live.of("beats")[-1].progress_delta) == ("heartbeat_missed", 3)
    assert sum(point.as_int for point in live.metrics[-1].points) == len(REASONS)


def test_an_incident_can_be_dismissed_before_the_migration(database):
    incident = shown(database)["crashed"]["agent.health.incident.id"]
    CliRunner().invoke(dismiss, [incident], env={"AGENTCOL_DATA_DIR": str(database.parent)})
    live = Live(database=database, contracts=[BEATS])
    live.wait(1)
    assert [(each.incident_id, each.incident_resolution) for each in live.of("crashed")] == [(incident, "dismissed")]


def test_no_stored_value_is_lost(database):
    def values(value):
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
        return [value] if parts is None else [each for part in parts for each in values(part)]

    with closing(sqlite3.connect(database)) as connection:
        rows = connection.execute("SELECT value FROM state WHERE key GLOB 'run:*'").fetchall()
    assert len(rows) == len(REASONS)
    for (data,) in rows:
        old = msgspec.msgpack.decode(data)
        del old["listed_at"]  # The list is made anew.
        kept = values(msgspec.msgpack.decode(msgspec.msgpack.encode(convert_run(old, OldClock(0)))))
        assert [value for value in values(old) if values(old).count(value) > kept.count(value)] == []
