"""What needs a person stays in sight until it is dealt with."""

import json

import pytest
from click.testing import CliRunner

from agentcol.collector.agents import names
from agentcol.collector.plugins.forgetting import Whom
from agentcol.collector.plugins.state import State
from agentcol.processors.health.processor import Health
from agentcol.processors.health.status import dismiss, status
from support.backend import eventually
from support.health import Live, chain
from support.loopback import Hook

FAILS = {"command": ["false"]}


@pytest.fixture
def run(tmp_path):
    (tmp_path / "data").mkdir()
    env = {"AGENTCOL_DATA_DIR": str(tmp_path / "data")}
    return lambda command, *arguments: CliRunner().invoke(command, arguments, env=env, catch_exceptions=False)


@pytest.fixture
def stored(run, tmp_path):
    return Live(database=tmp_path / "data" / "agentcol.db")


def loop(live, **fields):
    for _ in range(5):
        live.tool(error="exit 1", **fields)


def test_a_wait_is_overdue_although_there_was_progress_before_it():
    live = Live()
    live.tool()
    live.send("wait", reason="review", due="5s")
    live.wait(6)
    assert (live.reason, live.last.needs_attention) == ("overdue_wait", True)


def test_a_run_that_works_on_beside_its_wait_is_overdue_only_once_it_stops():
    live = Live()
    live.send("wait", reason="review", due="5s")
    live.tool()
    live.wait(800)
    assert (live.reason, live.alerted) == ("progress", False)
    live.wait(101)
    assert live.reason == "overdue_wait"


def test_of_two_waits_the_overdue_one_counts():
    live = Live()
    live.send("wait", reason="deploy", due="1h")
    live.send("wait", reason="review", due="5s")
    live.wait(6)
    assert (live.reason, live.last.dependency_reason) == ("overdue_wait", "review")


def test_a_wait_that_fell_due_while_the_machine_slept_is_soon_overdue():
    live = Live()
    live.send("wait", reason="review")
    live.wait(120)
    live.now += 8 * 3600 * 10**9
    live.wait(70)
    assert live.reason == "overdue_wait"


@pytest.mark.parametrize(("code", "reason"), [(0, "unverified_claim"), (1, "exited")])
def test_an_exit_ends_the_waits(code, reason):
    live = Live()
    live.send("wait", reason="review")
    live.send("exit", code=code)
    assert (live.reason, live.last.dependency_id) == (reason, "")


def test_a_run_that_goes_quiet_keeps_its_incident_in_sight(stored, run):
    stored.tool(run="busy")
    loop(stored)
    stored.wait(1000)
    stored.tool("more", run="busy")
    last = stored.of("r")[-1]
    assert (last.reason, last.alert, last.needs_attention) == ("silent", False, True)
    assert f"stuck incident {last.incident_id} is still open" in run(status).output.splitlines()[1]


@pytest.mark.parametrize(("code", "then"), [(0, []), (1, ["unreachable"])])
def test_an_exit_closes_a_stuck_incident_as_ended_and_the_loop_stays_visible(stored, run, code, then):
    loop(stored)
    stored.send("exit", code=code)
    assert stored.transitions == ["stuck", "ended", *then]
    assert stored.last.run_looped and "looped earlier" in run(status).output


def test_closing_claude_codes_session_ends_its_stuck_incident_and_claims_nothing():
    live = Live()
    for number in range(5):
        call = {"tool_name": "Bash", "tool_input": {}, "tool_use_id": str(number), "error": "Exit code 1"}
        live.post({"session_id": "s", "hook_event_name": "PostToolUseFailure", **call})
    live.post({"session_id": "s", "hook_event_name": "SessionEnd"})
    live.wait(1000)
    assert (live.transitions, live.reason) == (["stuck", "ended"], "silent")


def test_a_false_success_outlasts_the_exit_and_the_last_record_names_it():
    live = Live()
    loop(live)
    live.send("done")
    live.send("outcome", passed=False)
    live.send("exit", code=0)
    assert live.transitions == ["stuck", "false_success", "ended"]
    assert (live.last.incident_cause, live.last.has_open_incident) == ("false_success", True)


def test_a_dismissed_incident_stays_closed_until_its_cause_comes_back(stored, run):
    stored.send("done")
    stored.send("outcome", passed=False)
    assert "next starts" in run(dismiss, stored.last.incident_id[:6].upper()).output
    assert "incident" not in run(status).output
    stored.restart()
    stored.wait(1)
    stored.send("outcome", passed=False)
    assert (stored.transitions, stored.last.needs_attention) == (["false_success", "dismissed"], False)
    for event in ({"type": "tool", "tool": "edit"}, {"type": "done"}, {"type": "outcome", "passed": False}):
        stored.send(**event)
    assert stored.transitions == ["false_success", "dismissed", "false_success"]


@pytest.mark.parametrize(("given", "message"), [("abc", "at least the first 6"), ("abcdef", "no open incident")])
def test_dismiss_says_what_is_wrong_with_an_id(run, given, message):
    result = run(dismiss, given)
    assert (result.exit_code, message in result.output) == (1, True)


def test_a_running_collector_sends_the_notice_of_a_dismissal(collect, run):
    with Hook() as hook:
        collector = collect({"processors": chain(interval="100ms"), "exporters": {"webhook": {"endpoint": hook.url}}})
        collector.post("/v1/events", json.dumps({"agent": "bot", "type": "exit", "code": 1}))
        [opened] = eventually(lambda: hook.taken)
        assert "next starts" not in run(dismiss, opened["agent.health.incident.id"]).output
        eventually(lambda: len(hook.taken) == 2)
    assert hook.taken[1]["text"].endswith("is closed: it was dismissed.")


def test_a_finished_run_is_ended_in_the_table_and_uncertain_for_scripts(stored, run):
    stored.tool()
    stored.send("turn.end")
    assert run(status).output.splitlines()[1].split()[2] == "ended"
    assert json.loads(run(status, "--json").output)[0]["agent.health.state"] == "uncertain"


def test_a_cost_is_left_out_until_it_is_known(stored, run):
    stored.tool()
    stored.send("model", model="no such model", input_tokens=10)
    assert "unknown" in run(status).output
    assert not {"agent.health.run.cost", "agent.health.cost.usd"} & json.loads(run(status, "--json").output)[0].keys()
    stored.send("model", cost_usd=0)
    assert "$0.00" in run(status).output


def test_a_failed_check_is_repeated_ever_more_rarely():
    live, checks = Live({"outcome": [FAILS]}, holds_jobs=True), []
    live.send("exit", code=0)
    for minute in range(120):
        checks += [minute] * len(live.jobs)
        live.run_jobs()
        live.wait(60)
    assert checks[:4] == [0, 1, 2, 3] and len(checks) < 20 and checks[-1] > 90


def test_a_first_check_does_not_wait_behind_repeated_ones(tmp_path):
    live = Live({"outcome": [{"file": str(tmp_path / "missing")}]})
    for number in range(12):
        live.send("exit", code=0, run=str(number))
    live.holds_jobs, checked = True, set()
    live.wait(61)
    live.send("done", run="new")
    assert [job.run.run.id for job in live.jobs][4:] == ["new"]
    for _ in range(3):
        checked |= {job.run.run.id for job in live.jobs}
        live.run_jobs()
        live.wait(6)
    assert len(checked) == 13


def test_a_record_says_whose_run_it_is():
    live = Live()
    attributes = {"agent.run": "r", "agent.code": "1", names.TEAM: "payments"}
    pairs = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    live.post({"resourceLogs": [{"scopeLogs": [{"logRecords": [{"eventName": "agent.exit", "attributes": pairs}]}]}]})
    assert live.events[-1].lookup(names.TEAM) == "payments"


def test_a_forgotten_run_leaves_nothing_and_is_no_longer_counted():
    live = Live()
    loop(live, run="secret")
    live.tool(run="other")
    state = State(live.connection, "health agents")
    Health.forget(Whom(sessions=frozenset({"secret"})), state)
    live.wait(61)
    assert not [
        row
        for row in live.connection.execute("SELECT * FROM state WHERE owner = 'health agents'")
        if "secret" in str(row)
    ]
    assert sum(point.as_int for point in live.metrics[-1].points) == 1
