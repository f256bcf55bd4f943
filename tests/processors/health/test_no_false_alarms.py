"""Healthy runs that look like trouble, and the trouble that they must not hide."""

import json
from pathlib import Path

import pytest

from support.health import Live
from support.replay import RECORDINGS, replay

FAULTS = Path(__file__).parents[2] / "faults" / "health"


def runs_of(name, until="+30m"):
    """Each run's states and reasons, in the order of the runs' first records."""
    runs = {}
    for record in replay(FAULTS / f"{name}.jsonl", until=until).health:
        verdict = record["agent.health.state"], record["agent.health.reason"]
        runs.setdefault(record["agentcol.run.id"], []).append(verdict)
    return list(runs.values())


def test_slow_polls_raise_no_alert():
    assert [state for run in runs_of("polling-a-job") for state, _ in run if state == "stuck"] == []


@pytest.mark.parametrize("pause", [100, 180, 300])
def test_polling_may_go_on_for_hours(pause):
    live = Live()
    for _ in range(30):
        live.send("model")
        live.tool(result="running")
        live.wait(pause)
    assert not live.alerted


def test_a_slow_call_that_fails_the_same_way_is_still_a_loop():
    live = Live()
    for _ in range(5):
        live.wait(120)
        live.tool(error="exit 1")
    assert live.reason == "repeating"


@pytest.mark.parametrize("pause", [20, 180])
def test_a_chat_without_turns_or_tools_is_never_stuck_even_with_a_failure_now_and_then(pause):
    live = Live()
    for number in range(2400 // pause):
        live.send("model", error="overloaded" if number * pause % 540 == 0 else None)
        live.wait(pause)
    assert not live.alerted


def test_calls_that_fail_in_ever_new_ways_for_a_whole_window_are_a_stall():
    live = Live()
    for number in range(17):
        assert not live.alerted
        live.send("model")
        live.tool(str(number), error="no such file")
        live.wait(58)
    assert live.reason == "no_progress"


def test_rate_limits_are_named_at_once_and_stuck_only_after_a_window():
    brief, lasting = sorted(runs_of("rate-limited"), key=lambda run: run[-1], reverse=True)
    assert brief[-1] == ("uncertain", "provider_errors")
    assert lasting[-1] == ("stuck", "provider_errors") and ("uncertain", "provider_errors") in lasting


def test_failures_after_a_long_healthy_chat_get_a_window_of_their_own():
    live = Live()
    for _ in range(10):
        live.send("model")
        live.wait(120)
    for _ in range(5):
        live.send("model", error="429")
    assert (live.last.state, live.reason) == ("uncertain", "provider_errors")
    live.send("model")
    assert (live.reason, live.alerted) == ("window_open", False)


def test_to_revert_edit_and_test_again_is_no_loop_until_the_third_time():
    live = Live()
    for _ in range(2):
        for step in ("revert", "edit", "build", "test", "diff"):
            live.tool(step)
    assert not live.alerted
    live.tool("revert")
    assert live.reason == "repeating"


@pytest.mark.parametrize("field", ["result", "error"])
@pytest.mark.parametrize(
    ("text", "is_loop"), [("1 failed in 0.{}s", True), ("job 3f9a1c07be2{} lost", True), ("{}0% done", False)]
)
def test_only_equal_results_make_a_loop(field, text, is_loop):
    live = Live()
    for number in range(1, 8):
        live.tool(**{"result": None, field: text.format(number)})
    assert live.alerted == is_loop


@pytest.mark.parametrize(("message", "is_loop"), [("exit 1 after {}ms", True), ("no file {}.txt", False)])
def test_equal_failures_are_a_loop_without_arguments(message, is_loop):
    live = Live()
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "bash", "agentcol.run.id": "r"}
    for number in range(1, 7):
        span = {"traceId": "1" * 32, "spanId": f"{number:016}", "name": "bash", "endTimeUnixNano": live.now}
        span["attributes"] = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
        span["status"] = {"code": 2, "message": message.format(number)}
        live.post({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    live.wait(60)
    assert live.alerted == is_loop


@pytest.mark.parametrize("name", ["stop-workflow", "stop-teammate", "pending", "interrupt"])
def test_a_turn_that_was_interrupted_or_goes_on_in_the_background_is_no_claim(name):
    live = Live({"outcome": [{"command": ["false"]}]})
    for line in (FAULTS / f"claude-{name}.hooks.jsonl").read_text().splitlines():
        live.post(json.loads(line)["payload"])
    live.wait(1000)
    assert {record.reason for record in live.records} == {"window_open", "progress", "silent"}


def test_a_server_in_the_background_does_not_put_off_the_claim():
    live = Live()
    tasks = [{"type": "shell", "status": "running"}, {"type": "subagent", "status": "completed"}]
    live.post({"session_id": "s", "hook_event_name": "Stop", "background_tasks": tasks})
    assert live.reason == "unverified_claim"


@pytest.mark.parametrize(
    "answer",
    [
        {"hook_event_name": "ElicitationResult"},
        {"hook_event_name": "PostToolUse", "tool_name": "mcp__db__query"},
        {"hook_event_name": "Interrupt"},
    ],
)
def test_an_mcp_servers_question_is_a_wait_until_it_is_answered(answer):
    live = Live()
    for line in (FAULTS / "claude-elicitation.hooks.jsonl").read_text().splitlines():
        live.post(json.loads(line)["payload"])
    assert (live.last.state, live.last.dependency_reason) == ("waiting", "question")
    live.post({"session_id": "s1", "prompt_id": "p1", **answer})
    assert live.last.state == "working"


def test_a_langgraph_interrupt_is_a_wait_and_no_error():
    assert not [span.name for span in replay(FAULTS / "langgraph-interrupt.jsonl").spans if span.failed]
    assert [run[-1] for run in runs_of("langgraph-interrupt")] == [("waiting", "dependency")] * 2


def test_the_next_turn_ends_a_langgraph_interrupt():
    paused, _ = (FAULTS / "langgraph-interrupt.jsonl").read_text().splitlines()
    resumed = (
        paused.replace("17981928", "17981929").replace("e3b98a4d", "e3b98a4e").replace("GraphInterrupt", "Timeout")
    )
    health = replay(f"{paused}\n{resumed}".encode(), until="+2h").health
    assert health[-1]["agent.health.reason"] == "unverified_claim"


def test_a_loop_of_failures_that_only_an_exit_code_shows_is_stuck():
    [run] = runs_of("../runtimes/copilot-loop")
    assert ("stuck", "repeating") in run


def test_a_good_looking_turn_over_a_failed_last_call_has_failed():
    assert [run[-1] for run in runs_of("success-against-evidence")] == [("uncertain", "turn_failed")] * 2


def test_the_replay_of_a_jobs_artifact_ends_as_the_job_did():
    [run] = runs_of("ci-artifact")
    assert run[-1] == ("false_success", "outcome_failed")


@pytest.mark.parametrize("name", ["interrupt", "pending"])
def test_the_span_of_such_a_turn_is_no_claim_either(name):
    attributes = {"session.id": "s1", "span.type": "interaction"}
    span = {"traceId": "1" * 32, "spanId": "2" * 16, "name": "claude_code.interaction"}
    span |= {"startTimeUnixNano": 1790000000 * 10**9, "endTimeUnixNano": 1790000003 * 10**9}
    span["attributes"] = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    spans = {"scope": {"name": "com.anthropic.claude_code.tracing"}, "spans": [span]}
    hooks = (FAULTS / f"claude-{name}.hooks.jsonl").read_text()
    output = replay((hooks + json.dumps({"resourceSpans": [{"scopeSpans": [spans]}]})).encode(), until="+30m")
    assert {record["agent.health.reason"] for record in output.health} == {"window_open", "progress", "silent"}


@pytest.mark.parametrize("runtime", ["logfire", "llamaindex"])
def test_a_real_chat_of_a_quarter_of_an_hour_raises_no_alert(runtime):
    health = replay(RECORDINGS / "frameworks" / runtime / "chat.jsonl", until="+23h").health
    assert health and not any(record["agent.health.alert"] for record in health)
