"""Cloudflare Agents' diagnostics-channel events, bare and from a Tail Worker."""

import json
from collections import Counter
from functools import cache

import pytest

from agentcol.collector.agents import names
from support.replay import RECORDINGS, replay
from support.truth import assert_private, final_states, truth_of
from support.variations import requests_of

FOLDER = RECORDINGS / "cloudflare-agents"
FORMATS = ["events", "tail"]
START = 1_800_000_000_000
PAYLOAD = "cloudflare.agents.payload."
TURN = {"requestId": "r1", "trigger": "ws-chat"}


@cache
def replayed(name):
    return replay(FOLDER / f"{name}.jsonl", until="+20m")


def events(*items, name="user-1"):
    """Each is a second, a type and a payload."""
    return [
        {"type": kind, "agent": "Shop", "name": name, "payload": payload, "timestamp": START + int(second * 1000)}
        for second, kind, payload in items
    ]


def logs(output):
    return [event for event in output.events if event.name not in (names.HEALTH_EVENT, "exception")]


def built(output):
    return [(span.name, span.get(names.ERROR_TYPE)) for span in sorted(output.spans, key=lambda span: span.start)]


def reasons(output):
    return [record["agent.health.reason"] for record in output.health]


@pytest.mark.parametrize("name", sorted(path.stem for each in FORMATS for path in FOLDER.glob(f"*.{each}.jsonl")))
def test_each_event_becomes_one_log_event_of_its_agent(name):
    output, truth = replayed(name), truth_of(FOLDER / f"{name}.jsonl")
    sent = requests_of(FOLDER / f"{name.partition('.')[0]}.events.jsonl")
    assert (output.rejections, len(sent)) == ([], truth["events"])
    if name == "chat-hang.tail":
        sent.pop()  # The invocation in which the client left was never delivered.
    assert Counter((log.name, log[names.AGENT_NAME], log[names.AGENT_ID], log.time) for log in logs(output)) == Counter(
        (event["type"], event["agent"], event["name"], event["timestamp"] * 10**6) for event in sent
    )
    assert_private(output, truth)
    assert "stuck" not in [record["agent.health.state"] for record in output.health]
    assert len(final_states(output)) == len(truth["agent_classes"])


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("name", "spans", "reason"),
    [
        ("think-tools", [("invoke_agent SupportAgent", None)], "unverified_claim"),
        ("think-submit", [("invoke_agent SupportAgent", None)], "unverified_claim"),
        ("chat-approval", [("invoke_agent BookingChat", None)] * 5, "unverified_claim"),
        ("chat-cancel", [("invoke_agent BookingChat", "aborted")], "turn_failed"),
        ("chat-hang", [("invoke_agent BookingChat", None)], "silent"),
        ("chat-v7", [("invoke_agent BookingChat", None), ("invoke_agent BookingChat", "message:error")], "turn_failed"),
        ("crash", [("fiber long-import", "interrupted"), ("recovery fiber long-import", None)], "silent"),
        (
            "background",
            [
                *[("fiber sync-orders", None), ("fiber sync-invoices", "fiber:run:failed")],
                *[("task report@v1", None), ("task report@v1", "task:failed")],
            ],
            "silent",
        ),
        (
            "think-failures",
            [
                *[("invoke_agent SupportAgent", "message:error"), ("invoke_agent SupportAgent", "stalled")],
                *[("recovery chat", None), ("invoke_agent SupportAgent", None)],
            ],
            "unverified_claim",
        ),
    ],
)
def test_turns_fibers_tasks_and_recoveries_become_spans(name, form, spans, reason):
    output = replayed(f"{name}.{form}")
    assert built(output) == spans
    assert reasons(output)[-1] == reason


@pytest.mark.parametrize("form", FORMATS)
def test_a_turn_that_says_completed_after_a_failure_is_no_claim(form):
    seen = reasons(replayed(f"think-failures.{form}"))
    assert seen[:6] == ["window_open", "turn_failed"] * 2 + ["window_open", "unverified_claim"]


@pytest.mark.parametrize("form", FORMATS)
def test_a_crashed_turn_is_interrupted_and_its_recovery_is_another(form):
    turns = Counter(
        (s[names.AGENT_NAME], s.get(names.ERROR_TYPE)) for s in replayed(f"think-crash.{form}").of("invoke_agent")
    )
    assert turns == {
        (agent, error): 1 for agent in ("SupportAgent", "ResearchAgent") for error in ("interrupted", None)
    }


def test_a_crash_whose_outcome_is_ok_is_logged():
    [crash] = [event for event in replayed("crash.tail").events if event.name == "exception"]
    assert (crash[names.AGENT_NAME], crash["exception.message"]) == ("OrderAgent", "simulated crash")


def test_a_tail_gives_the_conversation_and_nothing_of_the_request():
    output = replayed("think-tools.tail")
    [invocation, *_] = requests_of(FOLDER / "think-tools.tail.jsonl")[0]
    assert {log[names.CONVERSATION_ID] for log in logs(output)} == {invocation["durableObjectId"]}
    assert [text for text in ("Austin", "user-agent", "/agents/support-agent") if text in output.text] == []


@pytest.mark.parametrize(
    ("kind", "payload", "severity"),
    [
        ("rpc", {"method": "bump"}, 9),
        ("rpc:error", {"error": "no"}, 17),
        ("queue:retry", {"attempt": 2}, 13),
        ("mcp:client:connect", {"state": "failed", "error": "down"}, 17),
        ("mcp:client:discover", {"error": "down"}, 17),
        ("task:completed", {"definition": "__cf_internal_chat_turn"}, 5),
        ("voice:call:began", {"codecs": ["opus"], "peer": {"kind": "phone"}}, 9),
        ("voice:call:dropped", {"error": "lost"}, 17),
    ],
)
def test_an_event_of_any_type_keeps_its_payload_and_gets_a_severity(kind, payload, severity):
    output = replay(events((0, kind, payload)))
    [log] = logs(output)
    assert (log.name, log.message.severity_number) == (kind, severity)
    assert {key: log[PAYLOAD + key] for key in payload} == payload
    assert reasons(output)[-1] == "window_open"


@pytest.mark.parametrize(
    ("wait", "resume", "payload", "reason"),
    [
        ("action:pause:created", "action:pause:rejected", {"executionId": "e1"}, "approval"),
        ("workflow:paused", "workflow:resumed", {"workflowId": "w1"}, "paused"),
        ("workflow:paused", "destroy", {"workflowId": "w1"}, "paused"),
        ("mcp:client:authorize", "mcp:client:discover", {}, "sign_in"),
        ("task:waiting", "task:attempt:started", {"runId": "t1", "wakeAt": START + 9000}, "sleep"),
        ("agent_tool:recovery:reattach", "agent_tool:recovery:row", {"runId": "a1", "budgetMs": 9000}, "subagent"),
    ],
)
def test_a_wait_lasts_until_its_resume(wait, resume, payload, reason):
    other = dict.fromkeys(("workflowId", "runId", "executionId"), "another")
    waiting = events((0, wait, payload), (1, "workflow:resumed", other), (2, "task:attempt:started", other))
    assert replay(waiting, until="+1m").health[-1]["agent.health.dependency.reason"] == reason
    assert "agent.health.dependency.reason" not in replay(waiting + events((9, resume, payload))).health[-1]


def test_a_task_that_sleeps_for_hours_is_one_span_and_stuck_only_if_it_does_not_wake():
    task = {"runId": "t1", "definition": "report"}
    asleep = events((0, "task:attempt:started", task), (0, "task:waiting", task | {"wakeAt": START + 3 * 3600_000}))
    assert final_states(replay(asleep, until="+3h5m")) == [("waiting", "dependency")]
    assert final_states(replay(asleep, until="+4h")) == [("stuck", "overdue_wait")]
    output = replay(asleep + events((3 * 3600, "task:attempt:started", task), (3 * 3600 + 1, "task:failed", task)))
    assert [(span.failed, (span.end - span.start) // 10**9) for span in output.spans] == [(True, 3 * 3600 + 1)]


def test_an_exhausted_recovery_withdraws_the_claim():
    incident = {"incidentId": "i1", "requestId": "r0"}
    output = replay(
        events(
            *[(0, "chat:recovery:detected", incident), (1, "chat:turn:start", TURN)],
            *[(2, "chat:turn:finish", TURN | {"status": "completed"}), (3, "chat:recovery:exhausted", incident)],
        )
    )
    assert built(output) == [(name, "chat:recovery:exhausted") for name in ("recovery chat", "invoke_agent Shop")]
    assert reasons(output)[-1] == "turn_failed"


@pytest.mark.parametrize(
    ("status", "reason"), [("error", "turn_failed"), ("aborted", "turn_failed"), ("skipped", "window_open")]
)
def test_only_a_completed_turn_is_a_claim(status, reason):
    output = replay(events((0, "chat:turn:start", TURN), (1, "chat:turn:finish", TURN | {"status": status})))
    assert reasons(output)[-1] == reason


def test_a_heartbeat_contract_alerts_on_a_hang_and_not_on_an_agent_that_has_answered():
    config = "processors: {normalize: , identity: , assemble: , health: {contracts: [{name: chat, heartbeat: 5m}]}}"
    assert reasons(replay(FOLDER / "chat-hang.events.jsonl", config=config, until="+1h"))[-1] == "heartbeat_missed"
    assert reasons(replay(FOLDER / "chat-v6.events.jsonl", config=config, until="+1h"))[-1] == "unverified_claim"


def test_an_object_that_is_busy_without_a_turn_is_never_stuck():
    output = replay(events(*[(minute * 60, "state:update", {}) for minute in range(60)]))
    assert set(reasons(output)) == {"window_open", "silent"}


def test_two_instances_are_two_runs():
    output = replay(events((0, "message:request", {})) + events((1, "message:error", {}), name="user-2"))
    assert [reason for _, reason in final_states(output)] == ["window_open", "turn_failed"]


def test_a_bad_event_is_named_and_costs_no_other():
    good, bad = events((0, "rpc", {}), (1, "rpc", {}))
    items = [{"channel": "agents:rpc", "message": each} for each in (bad | {"timestamp": "soon"}, good)]
    foreign = {"channel": "undici:request", "message": {"type": "x"}}
    output = replay(
        [[{"diagnosticsChannelEvents": [foreign, 7, *items]}], bad | {"type": None}, {"diagnosticsChannelEvents": 1}]
    )
    assert [(each.line, each.reason.split("`")[1]) for each in output.rejections] == [
        (1, "timestamp"),
        (2, "type"),
        (3, "diagnosticsChannelEvents"),
    ]
    assert len(logs(output)) == 1


@pytest.mark.parametrize("value", [None, -1, 1e300, "text", ["list"], {"an": "object"}, True])
def test_fields_of_any_type_are_absorbed(value):
    fields = ("requestId", "runId", "fiberId", "fiberName", "status", "error", "elapsedMs", "wakeAt", "budgetMs")
    kinds = ("chat:turn:start", "task:waiting", "fiber:run:failed", "chat:turn:finish", "agent_tool:recovery:reattach")
    sent = events(*[(0, kind, payload) for kind in kinds for payload in (value, dict.fromkeys(fields, value))])
    output = replay(sent)
    assert (output.rejections, len(logs(output))) == ([], len(sent))


def test_a_tail_batch_is_taken_on_the_events_route(collect, backend):
    processors = dict.fromkeys(("normalize", "identity", "redact", "assemble"))
    collector = collect(
        {"processors": processors, "exporters": {"otlp_http": {"endpoint": backend.url}}}, ephemeral=True
    )
    for batch in requests_of(FOLDER / "think-tools.tail.jsonl"):
        assert collector.post("/v1/events", json.dumps(batch)).status == 200
    collector.stop()
    assert (len(backend.events), [span.message.name for span in backend.spans]) == (17, ["invoke_agent SupportAgent"])


@pytest.mark.parametrize(
    ("outcome", "fails"), [("exceededWallTime", True), ("loadShed", True), ("canceled", False), ("ok", False)]
)
def test_an_invocation_that_the_platform_ended_has_failed(outcome, fails):
    fault = (RECORDINGS.parent / "faults/runtimes/cloudflare-wall-time.jsonl").read_text()
    output = replay(fault.replace("exceededWallTime", outcome).encode())
    assert [event["exception.type"] for event in output.events] == [outcome] * fails
