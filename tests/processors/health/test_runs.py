"""Which run a fact belongs to, its contract, its incidents, and how long it is kept."""

import gc

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from agentcol.collector.agents.facts import Decision, Dependency, Fact, Kind, Run
from agentcol.collector.config.load import ConfigError
from agentcol.collector.model.batch import Batch, Observation
from agentcol.collector.model.records import EventRecord, Resource, Scope
from agentcol.processors.health.judge import Judge
from agentcol.processors.health.runs import RUNS
from support.health import Live

FIRST, SECOND = Run("bot", "first"), Run("bot", "second")


def observe(live, run, kind, *, ago=0, replaces=None, held=False, **fields):
    """What `assemble` reports of a runtime that shows more than plain events can."""
    record = EventRecord(LogRecord(), Resource.of({}), Scope.named(""))
    fact = Fact(kind, live.now - ago * 10**9, **fields)
    live.take(Batch(observations=[Observation(fact, run, record, replaces, held)]))
    live.wait(1)


def test_an_answer_closes_the_wait_with_its_key_in_any_run_of_that_agent():
    live = Live()
    for run in (FIRST, Run("other", "third")):
        observe(live, run, Kind.WAIT, dependency=Dependency.APPROVAL, keys=(b"call",))
    observe(live, SECOND, Kind.APPROVAL, decision=Decision.APPROVED, keys=(b"call",))
    assert [live.of(run)[-1].state for run in ("first", "third")] == ["uncertain", "waiting"]


def test_a_wait_that_arrives_after_its_answer_in_another_run_does_not_open():
    live = Live()
    observe(live, SECOND, Kind.APPROVAL, decision=Decision.DENIED, keys=(b"call",))
    observe(live, FIRST, Kind.APPROVAL, decision=Decision.PENDING, keys=(b"call",), ago=5)
    assert live.of("first")[-1].reason == "window_open"


def test_a_late_answer_leaves_the_next_prompt_open():
    live = Live()
    observe(live, FIRST, Kind.WAIT, dependency=Dependency.APPROVAL, ago=9)
    observe(live, FIRST, Kind.WAIT, dependency=Dependency.APPROVAL)
    observe(live, FIRST, Kind.APPROVAL, decision=Decision.APPROVED, keys=(b"call",), ago=4)
    assert live.reason == "dependency"


def test_a_new_turn_closes_the_runtimes_waits_and_not_the_applications():
    live = Live()
    observe(live, Run("bot", "r"), Kind.WAIT, dependency=Dependency.QUESTION)
    live.send("wait", reason="review")
    live.send("turn.start")
    assert (live.reason, live.last.dependency_reason) == ("dependency", "review")


def test_a_held_call_is_no_new_contact():
    live = Live({"heartbeat": "10s"})
    observe(live, FIRST, Kind.CONTACT)
    live.wait(30)
    observe(live, FIRST, Kind.MODEL, ago=31, held=True)
    assert live.transitions == ["unreachable"]


def test_a_held_call_is_dated_by_its_arrival_and_shows_no_stall():
    live = Live({"window": "60s"})
    observe(live, FIRST, Kind.MODEL)
    live.wait(40)
    observe(live, FIRST, Kind.MODEL)
    observe(live, FIRST, Kind.CONTACT)
    live.wait(30)
    observe(live, FIRST, Kind.MODEL, ago=31, held=True)
    assert not live.alerted


@pytest.mark.parametrize("keys", [(), (b"prompt",)])
@pytest.mark.parametrize(
    ("aside", "waited", "restarts"), [(True, False, False), (True, True, True), (False, False, True)]
)
def test_a_resume_that_is_aside_restarts_the_window_only_by_closing_a_wait(keys, aside, waited, restarts):
    live = Live()
    for _ in range(5):
        observe(live, FIRST, Kind.TOOL, failed=True, fingerprint=b"same")
    if waited:
        observe(live, FIRST, Kind.WAIT, dependency=Dependency.APPROVAL, keys=keys)
    observe(live, FIRST, Kind.RESUME, aside=aside, keys=keys)
    assert live.reason == ("window_open" if restarts else "repeating")


def test_side_calls_and_a_subagents_turns_neither_withdraw_nor_claim():
    live = Live()
    observe(live, FIRST, Kind.TURN_END, subagent=True)
    assert live.reason == "window_open"
    observe(live, FIRST, Kind.TURN_END)
    observe(live, FIRST, Kind.MODEL, aside=True)
    observe(live, FIRST, Kind.TURN_START, aside=True)
    live.close()
    assert (live.reason, live.last.cost_calls) == ("unverified_claim", 1)


@pytest.mark.parametrize("named_first", [False, True])
def test_a_run_known_by_its_trace_merges_into_the_named_one(named_first):
    live, traced = Live(), Run("bot", "trace")
    if named_first:
        observe(live, FIRST, Kind.CONTACT)
    for _ in range(5):
        observe(live, traced, Kind.TOOL, failed=True, fingerprint=b"same")
    incident = live.last.incident_id
    observe(live, FIRST, Kind.CONTACT, replaces=traced)
    assert (live.last.run, live.last.replaces_run, live.reason) == ("first", "trace", "repeating")
    assert (live.last.incident_id, live.last.cost_calls, live.transitions) == (incident, 5, ["stuck"])
    live.records.clear()
    live.close()
    assert [record.run for record in live.records] == ["first"]


def test_two_agents_with_one_id_are_two_runs():
    live = Live()
    live.send("exit", code=1)
    live.send("heartbeat", agent="other")
    assert live.transitions == ["unreachable"]


def test_the_first_contract_that_fits_is_used_even_if_only_later_records_fit():
    strict = {"name": "strict", "match": {"gen_ai.agent.name": "b*", "agent.team": "pay*", "agent.tier": "1"}}
    live = Live(contracts=[strict, {"name": "bots", "match": {"service.name": "bot"}}])
    for fields in ({}, {"team": "payments"}, {"tier": 1}, {}):
        live.send("heartbeat", **fields)
    live.send("heartbeat", agent="other")
    assert [record.contract for record in live.records] == ["bots", "strict", "default"]


def test_each_version_changes_with_its_own_definition_alone():
    base = {"window": "5m", "progress": {"attribute": "a"}, "outcome": [{"command": ["true"]}]}

    def versions(**change):
        live = Live(base | change)
        live.send("heartbeat")
        return {key: value for key, value in live.last.attributes().items() if ".version." in key}

    def changed(**change):
        return [key.rpartition(".")[2] for key, value in versions(**change).items() if value != versions()[key]]

    assert versions()["agent.health.version.adapter"] == "events/1"
    assert changed(window="6m") == ["classifier"]
    assert changed(progress={"attribute": "b"}) == ["progress"]
    assert changed(outcome=[{"command": ["true", "-q"]}]) == ["outcome"]
    assert changed(outcome=[{"command": ["true"], "name": "tests"}]) == []


def test_a_stuck_incident_outlasts_its_alert_until_there_is_progress():
    live = Live()
    for _ in range(5):
        live.tool(error="failed")
    incident = live.last.incident_id
    live.send("turn.start")
    assert (live.last.alert, live.last.incident_id) == (False, incident)
    for _ in range(5):
        live.tool(error="failed")
    live.tool("something else")
    assert live.transitions == ["stuck", "progress"]


def test_a_false_success_after_a_loop_is_its_own_incident_and_a_pass_closes_both():
    live = Live()
    for _ in range(5):
        live.tool(error="failed")
    live.send("done")
    live.send("outcome", passed=False)
    live.send("outcome", passed=True)
    assert live.transitions == ["stuck", "false_success", "outcome_passed", "outcome_passed"]


def test_progress_does_not_close_a_false_success():
    live = Live()
    live.send("done")
    live.send("outcome", passed=False)
    live.tool()
    assert (live.reason, live.transitions) == ("progress", ["false_success"])


def test_spending_opens_an_incident_that_progress_closes():
    live = Live({"max_cost_without_progress": 0.3})
    for _ in range(3):
        live.send("model", cost_usd=0.1)
    assert not live.alerted
    live.send("model", cost_usd=0.1)
    live.send("progress", value=1)
    assert live.transitions == ["cost", "progress"]


def test_an_incident_is_also_a_span_in_the_runs_trace_and_expires_with_its_run():
    live = Live(retention="10m")
    live.tool()
    live.send("exit", code=1)
    live.wait(601)
    assert live.transitions == ["unreachable", "expired"]
    opened, closed = (span.message for span in live.spans)
    assert opened.trace_id == closed.trace_id == live.events[0].message.trace_id != b""
    assert opened.span_id != closed.span_id
    assert opened.start_time_unix_nano == opened.end_time_unix_nano


def test_the_gauge_counts_runs_by_agent_and_state():
    live = Live()
    for run in "abc":
        live.send("heartbeat", run=run)
    live.tool(run="c")
    live.wait(61)
    points = live.metrics[-1].points
    assert {tuple(pair.value.string_value for pair in point.attributes): point.as_int for point in points} == {
        ("bot", "uncertain"): 2,
        ("bot", "working"): 1,
    }


def test_past_max_runs_the_run_that_is_silent_longest_is_forgotten():
    live = Live(max_runs=2)
    for run in "abac":
        live.send("exit", code=1, run=run)
        live.wait(2)
    assert [record.run for record in live.records if record.incident_resolution == "expired"] == ["b"]


def test_many_runs_that_merge_into_one_leave_it_no_larger():
    def size_after(count):
        live, observations = Live(), []
        record = EventRecord(LogRecord(), Resource.of({}), Scope.named(""))
        for number in range(count):
            run = Run("bot", str(number))
            observe(live, run, Kind.MODEL)
            observe(live, run, Kind.WAIT, dependency=Dependency.SLEEP, keys=(b"%8d" % number,))
            observations.append(Observation(Fact(Kind.MODEL, live.now), FIRST, record, run))
        live.take(Batch(observations=observations))
        [(size,)] = live.connection.execute("SELECT length(value) FROM state WHERE key = ?", (RUNS + FIRST.key,))
        return size

    assert size_after(130) < size_after(60) * 1.2


def test_a_records_attributes_are_its_fields_with_their_types():
    live = Live({"max_cost": 1})
    live.send("model", input_tokens=1, cost_usd=1.0)
    live.send("wait", reason="révision", due="1h")
    for event, record in zip(live.events, live.records, strict=True):
        written = {key: list(value) if type(value) is tuple else value for key, value in record.attributes().items()}
        assert repr(event.attributes.items()) == repr(list(written.items()))
    assert (live.last.run_cost, live.last.cost_tokens, live.last.dependency_reason) == (1.0, 1, "révision")


def test_a_runs_state_is_bounded_and_its_sums_stay_right():
    live = Live()
    for number in range(300):
        live.tool(str(number), run="r" * 5000)
        live.send("wait", reason=f"{number} {'x' * 5000}", run="r" * 5000)
    live.close()
    (largest,) = live.connection.execute("SELECT max(length(value)) FROM state WHERE owner LIKE 'health%'").fetchone()
    assert largest < 16_000
    assert live.last.cost_calls == 300


def test_a_batch_is_freed_without_the_garbage_collector():
    live = Live()
    gc.collect()
    gc.disable()
    try:
        live.tool()
        assert not [each for each in gc.get_objects() if type(each) is Judge]
    finally:
        gc.enable()


def test_closing_writes_each_runs_last_record_once():
    live = Live()
    live.tool()
    live.records.clear()
    live.close()
    live.close()
    assert len(live.records) == 1


@pytest.mark.parametrize(
    ("contract", "message"),
    [
        ({"outcome": [{"command": "pytest -q"}]}, "list of arguments"),
        ({"outcome": [{"file": "a", "command": ["b"]}]}, "exactly one of"),
        ({"outcome": [{"http": "http://{run}.example.com/"}]}, "not in its host"),
        ({"outcome": []}, "at least one probe"),
        ({"progress": {"every": "1s"}}, "exactly one of"),
        ({"window": "0s"}, "longer than 0s"),
    ],
)
def test_a_contract_that_cannot_work_is_refused(contract, message):
    with pytest.raises(ConfigError, match=message):
        Live(contract)
