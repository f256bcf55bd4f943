import json
import logging
import time

import pytest
from click.testing import CliRunner

from agentcol.collector.agents.health.record import HealthRecord
from agentcol.exporters.recover.approve import approve
from support.backend import eventually
from support.health import chain
from support.loopback import Hook
from support.stored import clock_at

FAILS = ({"type": "done"}, {"type": "outcome", "passed": False})
LOOPS = ({"type": "tool", "tool": "t", "arguments": "a", "error": "failed"},) * 5


@pytest.fixture
def acted(tmp_path):
    """The lines that the action has written."""
    log = tmp_path / "acted"
    return lambda: log.read_text().splitlines() if log.exists() else []


@pytest.fixture
def action(tmp_path):
    script = 'echo "$AGENTCOL_RUN_ID $AGENTCOL_REASON" >> acted'
    return {"command": ["sh", "-c", script], "cwd": str(tmp_path), "reversible": True}


@pytest.fixture
def approving(tmp_path):
    return lambda *arguments: CliRunner().invoke(approve, arguments, env={"AGENTCOL_DATA_DIR": str(tmp_path / "data")})


def config(**settings):
    return {"processors": chain(interval="1ms"), "exporters": {"recover": settings}}


def send(collector, *events, **shared):
    body = json.dumps([{"agent": "bot", "run": "r", **shared, **event} for event in events])
    assert collector.post("/v1/events", body).status == 200


def test_an_incident_gets_one_action_across_restarts(collect, action, acted):
    for _ in range(2):
        collector = collect(config(reopen=action))
        send(collector, *FAILS, run="a;b")
        send(collector, {"type": "heartbeat"}, run="a;b")
        collector.stop()
    assert acted() == ["a;b outcome_failed"]


def test_other_responses_low_confidence_and_runs_past_a_ceiling_get_no_action(collect, action, acted, caplog):
    caplog.set_level(logging.INFO, "agentcol")
    collector = collect(config(reopen=action, retry_once=action, max_run_cost=1))
    send(collector, {"type": "exit", "code": 1}, run="crashed")
    send(collector, *LOOPS, run="unsure")
    send(collector, {"type": "model", "cost_usd": 1.5}, *FAILS, run="costly")
    send(collector, {"type": "progress", "value": 0}, *LOOPS, run="sure")
    collector.stop()
    collector = collect(config(reopen=action, retry_once=action, max_run_age="1ns"))
    send(collector, *FAILS, run="old")
    collector.stop()
    collector = collect(config(retry_once=action, allow_low_confidence=True))
    send(collector, *LOOPS, run="allowed")
    collector.stop()
    assert acted() == ["sure repeating", "allowed repeating"]
    assert all(key in caplog.text for key in ("allow_low_confidence", "max_run_cost", "max_run_age"))


def test_an_action_that_is_not_reversible_waits_for_approval(collect, action, acted, approving):
    settings = config(reopen=action | {"reversible": False})
    collector = collect(settings)
    send(collector, *FAILS)
    collector.stop()
    incident, line = approving().output.split(": ", 1)
    assert line.startswith("reopen for bot (run r), false_success") and not acted()

    collect(settings)
    assert approving(incident[:6].upper()).exit_code == 0
    assert eventually(acted) == ["r outcome_failed"]
    again = approving(incident)
    assert (again.exit_code, "has had its one action" in again.output) == (1, True)


def test_an_incident_that_has_closed_cannot_be_approved(collect, action, approving):
    collector = collect(config(reopen=action | {"reversible": False}))
    send(collector, *FAILS)
    incident = eventually(lambda: approving().output.rpartition(": reopen")[0])
    send(collector, {"type": "outcome", "passed": True})
    collector.stop()
    assert "has closed" in approving(incident).output


def test_an_unknown_incident_is_named(approving):
    result = approving("abcdef12")
    assert (result.exit_code, "`abcdef12`" in result.output) == (1, True)


def test_an_http_action_that_fails_is_not_tried_again(collect):
    with Hook() as hook:
        hook.status = 503
        collector = collect(config(reopen={"http": {"url": hook.url + "/runs/{run}/reopen"}, "reversible": True}))
        send(collector, *FAILS, run="a/b")
        eventually(collector.problems)
        send(collector, {"type": "heartbeat"}, run="a/b")
        collector.stop()
    (request,) = hook.requests
    assert (request.path, request.body["agent.health.state"]) == ("/runs/a%2Fb/reopen", "false_success")


def test_a_health_record_that_arrives_as_telemetry_runs_nothing(collect, action, acted):
    record = HealthRecord(
        run="r", state="false_success", reason="outcome_failed", response="reopen", incident_id="0" * 20
    )
    values = {key: value for key, value in record.attributes().items() if isinstance(value, str)}
    attributes = [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]
    log = {"eventName": "agent.health", "timeUnixNano": 2**62, "attributes": attributes}
    collector = collect(config(reopen=action))
    assert (
        collector.post("/v1/logs", json.dumps({"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]})).status == 200
    )
    send(collector, *FAILS, run="real")
    collector.stop()
    assert acted() == ["real outcome_failed"]


def test_a_loop_that_is_three_days_old_when_it_arrives_gets_no_action(collect, action, acted):
    collector = collect(config(retry_once=action, allow_low_confidence=True))
    send(collector, *LOOPS, run="old", time=time.time() - 3 * 86400)
    send(collector, *LOOPS, run="new")
    collector.stop()
    assert acted() == ["new repeating"]


def test_an_action_that_is_approved_too_late_does_not_run(collect, action, acted, approving, caplog):
    settings = config(reopen=action | {"reversible": False})
    collector = collect(settings)
    send(collector, *FAILS)
    collector.stop()
    assert approving(approving().output[:6]).exit_code == 0
    with clock_at(time.time_ns() + 3 * 86400 * 10**9):
        collect(settings).stop()
    assert not acted() and "older than `max_run_age`" in caplog.text


def test_a_run_that_has_exited_is_not_retried(collect, action, acted, approving):
    for reversible in (True, False):
        collector = collect(config(retry_once=action | {"reversible": reversible}, allow_low_confidence=True))
        send(collector, *LOOPS, {"type": "exit", "code": 0}, run=str(reversible))
        collector.stop()
    assert not acted() and "No recovery waits" in approving().output


def test_a_deleted_file_is_written_back_and_its_approvals_go_on(collect, action, acted, approving, tmp_path):
    collector = collect(config(reopen=action | {"reversible": False}))
    send(collector, *FAILS)
    eventually(lambda: "reopen for bot" in approving().output)
    (tmp_path / "data" / "recover.db").unlink()
    eventually(collector.problems)
    assert collector.problems() == ["recover: recover.db was deleted while in use, and has been written back"]
    assert approving(approving().output[:6]).exit_code == 0
    eventually(acted)
