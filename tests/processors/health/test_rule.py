"""The rule in a running collector: deadlines, late facts and wrong clocks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentcol.collector.plugins.state import HEADER
from support.health import START, Live

TASK = {"window": "60s", "heartbeat": "30s", "claim": "done", "progress": "reported"}


def loop(live, calls=5, **fields):
    for _ in range(calls):
        live.tool(error="exit 1", **fields)
        live.wait(1)


def test_a_state_changes_when_its_deadline_passes():
    live = Live(TASK)
    live.send("heartbeat")
    live.wait(100)
    assert [record.reason for record in live.records][:2] == ["window_open", "heartbeat_missed"]
    assert live.events[1].time == pytest.approx((START + 30) * 1e9, abs=1e6)


def test_the_record_is_repeated_only_for_intervals_with_contact():
    live = Live()
    for _ in range(18):
        live.send("heartbeat")
        live.wait(10)
    live.wait(600)
    assert [round(event.time / 1e9 - START) for event in live.events] == [0, 60, 120, 180]


@pytest.mark.parametrize("error", [-86400, -3600, 3600, 86400])
def test_a_wrong_clock_raises_no_alert(error):
    live = Live({**TASK, "wait": {"owner": "editor"}})
    for value in range(1, 10):
        live.send("progress", value=value, ago=error)
        live.wait(20)
    live.send("wait", reason="review", due="10m", ago=error)
    for _ in range(20):
        live.send("heartbeat", ago=error)
        live.wait(20)
    assert (live.reason, live.alerted) == ("dependency", False)


def test_one_record_from_the_far_future_does_not_outrank_later_claims():
    live = Live()
    live.tool(ago=-10 * 365 * 86400)
    live.send("done")
    live.send("outcome", passed=True)
    assert live.reason == "outcome_passed"


def test_time_while_the_collector_was_down_is_not_silence():
    live = Live(TASK)
    live.send("heartbeat")
    live.wait(10)
    live.restart(after=3600)
    live.wait(15)
    assert not live.alerted
    live.wait(15)
    assert live.reason == "heartbeat_missed"


def test_time_while_the_machine_slept_is_not_silence():
    live = Live(TASK)
    live.send("heartbeat")
    live.now += 3600 * 10**9
    live.wait(10)
    assert not live.alerted


def test_a_call_that_arrives_after_the_claim_but_came_before_it_withdraws_nothing():
    live = Live()
    live.send("done")
    live.send("outcome", passed=True)
    live.tool(ago=5)
    assert live.reason == "outcome_passed"
    live.tool("later")
    assert (live.reason, live.last.outcome) == ("progress", "unknown")


def test_a_claim_that_arrives_after_later_work_does_not_stand():
    live = Live()
    live.tool()
    live.send("done", ago=5)
    assert live.reason == "progress"


def test_events_without_a_time_count_in_the_order_sent():
    live = Live()
    types = [{"type": "done"}, {"type": "tool", "tool": "t", "duration_ms": 40}, {"type": "outcome", "passed": False}]
    live.post([{"agent": "bot", **each} for each in types])
    live.close()
    assert (live.reason, live.last.outcome) == ("progress", "failed")


def test_events_of_one_second_count_in_the_order_sent():
    live = Live()
    types = [{"type": "tool", "tool": "t"}, {"type": "model"}, {"type": "done"}, {"type": "outcome", "passed": True}]
    live.post([{"agent": "bot", "time": START, **each} for each in types])
    assert live.reason == "outcome_passed"


def test_a_start_that_arrives_late_clears_no_newer_repeats():
    live = Live()
    loop(live)
    live.send("turn.start", ago=60)
    assert live.reason == "repeating"
    live.send("turn.start")
    assert live.reason == "window_open"


def test_a_start_that_arrives_late_does_not_restart_the_window_anew():
    live = Live({"window": "60s"})
    for number in range(10):
        live.tool(str(number), error="failed")
        live.wait(10)
    live.send("turn.start", ago=101)
    assert live.reason == "no_progress"


def test_calls_before_a_crash_that_arrive_after_it_do_not_revive_the_run():
    live = Live()
    live.send("done")
    live.send("exit", code=137)
    live.tool(ago=3)
    assert (live.reason, live.last.evidence[0]) == ("exited", "exit code: 137")
    live.send("heartbeat")
    assert live.transitions == ["unreachable", "contact"]


def test_a_turn_that_ends_with_an_open_wait_is_no_claim_even_once_resumed():
    live = Live()
    live.send("wait", reason="review")
    live.send("turn.end")
    live.send("resume")
    assert live.reason == "window_open"


def test_a_turn_is_a_claim_once_the_answer_that_came_before_its_end_arrives():
    live = Live()
    live.send("wait", reason="review")
    live.wait(10)
    live.send("turn.end")
    live.send("resume", ago=5)
    assert live.reason == "unverified_claim"


def test_a_wait_that_arrives_after_its_resume_does_not_open():
    live = Live()
    live.send("resume")
    live.send("wait", reason="review", ago=5)
    assert live.reason == "window_open"


def test_a_wait_that_is_told_again_stays_one_wait_with_its_new_due_time():
    live = Live()
    live.send("wait", reason="review", due="1m")
    live.send("wait", reason="review", due="10m")
    live.wait(300)
    assert {(record.reason, record.dependency_id) for record in live.records} == {
        ("dependency", live.last.dependency_id)
    }
    live.wait(301)
    assert live.reason == "overdue_wait"


def test_a_polling_tool_opens_a_wait_and_any_other_ends_it():
    live = Live({"repeats": 2, "window": "60s", "wait": {"owner": "ci", "due": "5m", "tools": ["poll_*"]}})
    for number in range(12):
        live.tool(tool="poll_build", result=f"running for {number // 4}")
        live.wait(20)
    assert (live.reason, live.last.dependency_owner, live.alerted) == ("dependency", "ci", False)
    live.wait(100)
    assert live.reason == "overdue_wait"
    live.tool(tool="deploy")
    assert (live.reason, live.last.dependency_id) == ("progress", "")


def test_a_repeat_looks_back_32_calls():
    for between, repeats in ((31, True), (32, False)):
        live = Live({"repeats": 1, "progress": "reported"})
        live.tool()
        for number in range(between):
            live.tool(str(number))
        live.tool()
        assert (live.reason == "repeating") == repeats


def test_a_call_after_a_long_rest_with_heartbeats_is_not_a_stall():
    live = Live({"window": "60s"})
    for _ in range(10):
        live.send("heartbeat")
        live.wait(30)
    live.send("model", model="m")
    assert not live.alerted


def test_a_reported_failure_counts_only_after_the_grace():
    live = Live({"grace": "30s"})
    live.send("done")
    live.send("outcome", passed=False, evidence="/home/dana/project/check.sh failed\nwith its output")
    live.wait(29)
    assert live.reason == "unverified_claim"
    live.wait(2)
    assert (live.reason, live.last.evidence[0]) == ("outcome_failed", "…/check.sh failed")


def test_actions_count_as_progress_only_until_the_run_reports():
    live = Live()
    live.tool()
    assert (live.reason, live.last.confidence, live.last.version_progress) == ("progress", "low", "actions")
    live.send("progress", value=0)
    live.tool("another")
    assert (live.reason, live.last.confidence, live.last.version_progress) == ("window_open", "high", "reported")


def test_an_older_reading_that_arrives_late_is_no_regress():
    live = Live(TASK)
    live.send("progress", value=5)
    live.send("progress", value=3, ago=5)
    assert live.reason == "progress"


def test_an_event_that_comes_twice_counts_once():
    live = Live()
    for _ in range(2):
        live.send("model", id="m1", model="m", input_tokens=10, output_tokens=5, cost_usd=0.5)
    live.close()
    assert (live.last.cost_usd, live.last.cost_tokens, live.last.cost_calls) == (0.5, 15, 1)


EVENTS = st.sampled_from(
    [
        *({"type": type} for type in ("heartbeat", "done", "resume", "turn.start", "turn.end", "model")),
        *({"type": "progress", "value": value} for value in (1, 2)),
        *({"type": "outcome", "passed": passed} for passed in (True, False)),
        *({"type": "exit", "code": code} for code in (0, 1)),
        {"type": "wait", "reason": "review", "owner": "editor", "due": "20s"},
        {"type": "tool", "tool": "t", "arguments": "a", "error": "failed"},
        {"type": "model", "cost_usd": 0.6},
    ]
)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(EVENTS, st.integers(-30, 30), st.integers(0, 40)), min_size=1, max_size=20))
def test_in_any_order_each_incident_opens_once_and_closes_once_and_nothing_is_left(events):
    live = Live({"window": "30s", "heartbeat": "20s", "repeats": 1, "max_cost_without_progress": 1}, retention="2m")
    for event, ago, pause in events:
        live.send(**event, ago=ago)
        live.wait(pause)
    live.wait(300)
    for incident in {record.incident_id for record in live.records} - {""}:
        transitions = [record.incident_transition for record in live.records if record.incident_id == incident]
        assert transitions == ["opened", *[None] * (len(transitions) - 2), "closed"]
    left = live.connection.execute("SELECT key FROM state WHERE owner LIKE 'health%'")
    assert {key for (key,) in left} == {"total", HEADER}
