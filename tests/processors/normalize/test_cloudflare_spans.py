"""Cloudflare Agents' spans, alone and together with its events."""

import json
from functools import cache

import pytest

from agentcol.collector.agents import names
from support.replay import RECORDINGS, replay
from support.truth import CALLS, assert_private, assert_totals, final_states, truth_of
from support.variations import changed, one_by_one, requests_of, spans_in

FOLDER = RECORDINGS / "cloudflare-agents"
NAMES = sorted(path.name.partition(".")[0] for path in FOLDER.glob("*.otlp.jsonl"))
CHATS = [name for name in NAMES if name.startswith(("chat", "think"))]
TIDY = """
processors:
  normalize: {cloudflare: {drop_internal_spans: %s, trace_per_turn: %s}}
  identity:
  redact:
  assemble:
  health:
"""


def otlp(name):
    return FOLDER / f"{name}.otlp.jsonl"


@cache
def replayed(name, *feeds):
    return replay(otlp(name), *(FOLDER / f"{name}.{feed}.jsonl" for feed in feeds))


def assert_true(output, truth):
    assert {span[names.TOOL_NAME] for span in output.of("execute_tool")} == set(truth.pop("tools", ()))
    assert_totals(output, truth)


def edited(recording, edit):
    """`edit` changes each span's attributes, as a mapping to OTLP/JSON values."""
    requests = requests_of(recording)
    for span in spans_in(requests):
        values = {pair["key"]: pair["value"] for pair in span["attributes"]}
        edit(span["name"], values)
        span["attributes"] = [{"key": key, "value": value} for key, value in values.items()]
    return requests


@pytest.mark.parametrize("feeds", [(), ("tail",)])
@pytest.mark.parametrize("name", NAMES)
def test_with_or_without_events_the_truth_holds_and_the_object_is_one_run(name, feeds):
    output, truth = replayed(name, *feeds), truth_of(otlp(name))
    assert_private(output, truth)
    assert_true(output, truth)
    assert len(final_states(output)) == 1
    assert output.health[-1][names.AGENT_NAME] == truth["agent_names"][0]
    assert [span.span_id for span in output.of("invoke_agent")] == [
        s.span_id for s in replayed(name).of("invoke_agent")
    ]
    if name in CHATS:
        assert {span[names.AGENT_NAME] for span in output.of(*CALLS)} == set(truth["agent_names"])
        assert final_states(output) == final_states(replayed(name))


@pytest.mark.parametrize("name", CHATS)
def test_spans_that_come_one_by_one_and_before_the_events_give_the_same(name):
    output = replay(one_by_one(otlp(name)) + requests_of(FOLDER / f"{name}.events.jsonl"))
    assert_true(output, truth_of(otlp(name)))
    assert final_states(output) == final_states(replayed(name))
    assert len(output.of("invoke_agent")) == len(replayed(name).of("invoke_agent"))


@pytest.mark.parametrize("name", ["think-approval", "chat-approval"])
@pytest.mark.parametrize("by_hand", [False, True])
def test_an_approval_is_no_tool_call_and_only_the_last_is_still_a_wait(name, by_hand):
    output = replay(changed(otlp(name), drop=["cloudflare.agents.operation.name"] if by_hand else ()))
    approvals = [(span[names.APPROVAL_DECISION], output.parent(span).name) for span in output.of("tool_approval")]
    assert approvals == [
        (decision, f"{'execute_tool' if decision == 'approved' else 'tool_request'} refund_order")
        for decision in ("pending", "approved", "pending", "denied", "pending")
    ]
    assert len(output.of("execute_tool")) == 1
    reasons = [record["agent.health.reason"] for record in output.health]
    ends = [reason for reason in reasons[:-1] if reason in ("dependency", "unverified_claim")]
    assert ends == ["dependency", "unverified_claim"] * 2 + ["dependency"]
    assert final_states(output) == [("waiting", "dependency")]


def test_a_cancelled_turn_and_its_silent_model_call_are_no_success():
    output = replayed("think-failures")
    for operation in ("invoke_agent", "chat"):
        assert [span.get(names.ERROR_TYPE) for span in output.of(operation)] == ["AI_APICallError", "aborted", None]


def test_bookkeeping_is_contact_and_no_more():
    assert {record["agent.health.reason"] for record in replay(otlp("background"), until="+2h").health} == {
        "window_open",
        "silent",
    }


def test_a_nested_call_has_its_own_name_and_its_callers_conversation():
    caller, nested = replayed("chat-subagent").of("invoke_agent")
    assert (nested[names.CONVERSATION_ID], nested.get(names.AGENT_ID)) == ("conversation-123", None)
    assert (caller[names.TOTAL_INPUT_TOKENS], nested[names.TOTAL_INPUT_TOKENS]) == (670, 230)


@pytest.mark.parametrize("name", ["chat-approval", "chat-subagent"])
def test_a_wrapped_call_without_ids_is_still_one_run_with_its_object(name):
    output = replay(changed(otlp(name), drop=(names.CONVERSATION_ID, names.AGENT_ID)), FOLDER / f"{name}.events.jsonl")
    assert final_states(output) == final_states(replayed(name))
    assert output.health[-1][names.AGENT_NAME] == "booking-agent"


def test_a_subagent_in_an_object_of_its_own_counts_toward_its_caller():
    """No recording has one's spans, so the nested call is given Think's names and is exported first."""
    instance = "agent-tool:call_1_0"

    def move_out(_, values):
        if values.get(names.AGENT_NAME) == {"stringValue": "research-agent"}:
            own = {
                names.AGENT_ID: instance,
                names.CONVERSATION_ID: "its-object",
                "cloudflare.agents.turn.request_id": "r",
            }
            values.update({key: {"stringValue": value} for key, value in own.items()})

    requests = edited(otlp("chat-subagent"), move_out)
    inner = changed(requests, keep=lambda span: "its-object" in str(span))
    end = max(int(span["endTimeUnixNano"]) for span in spans_in(inner)) // 10**6
    failure = {"type": "message:error", "agent": "research-agent", "name": instance, "payload": {}, "timestamp": end}
    output = replay([*inner, *changed(requests, keep=lambda span: "its-object" not in str(span)), failure])
    assert_true(output, truth_of(otlp("chat-subagent")))
    assert len(output.of("invoke_agent")) == 2
    assert final_states(output) == [("uncertain", "unverified_claim")]
    assert output.health[-1]["agent.health.cost.tokens"] == 670 + 47


def test_spans_that_are_written_by_hand_join_their_objects_events():
    def plain(_, values):
        for key in [key for key in values if key.startswith("cloudflare.") and names.OPERATION in values]:
            del values[key]

    output = replay(edited(otlp("chat-v7"), plain), FOLDER / "chat-v7.tail.jsonl")
    assert_true(output, truth_of(otlp("chat-v7")))
    assert [span.name for span in output.of("invoke_agent")] == ["invoke_agent booking-agent"] * 2
    assert final_states(output) == [("uncertain", "turn_failed")]


@pytest.mark.parametrize("spans_first", [True, False])
def test_a_turn_that_the_step_limit_cut_off_is_no_claim_whatever_its_events_say(spans_first):
    def cut_off(name, values):
        if name.startswith("invoke_agent"):
            values["cloudflare.agents.response.finish_reason"] = {"stringValue": "length"}

    feeds = [edited(otlp("think-tools"), cut_off), requests_of(FOLDER / "think-tools.events.jsonl")]
    first, second = feeds if spans_first else reversed(feeds)
    assert final_states(replay(first + second)) == [("working", "progress")]


@pytest.mark.parametrize(("drop", "split"), [(True, False), (False, True), (True, True)])
@pytest.mark.parametrize("name", ["think-approval", "chat-subagent", "think-failures"])
def test_the_options_tidy_the_traces_and_change_no_figure(name, drop, split):
    output = replay(otlp(name), FOLDER / f"{name}.tail.jsonl", config=TIDY % (drop, split))
    assert_true(output, truth_of(otlp(name)))
    assert final_states(output) == final_states(replayed(name))
    assert [span.name for span in output.spans if span.parent_id and not output.parent(span)] == []
    assert any("cloudflare.agents.session.name" in span for span in output.spans) is not drop
    turns = [span for span in output.of("invoke_agent") if span[names.AGENT_NAME] != "research-agent"]
    before = [span for span in replayed(name).of("invoke_agent") if span[names.AGENT_NAME] != "research-agent"]
    if split:
        assert [turn.parent_id for turn in turns] == [""] * len({turn.trace_id for turn in turns})
        assert [turn.message.links[0].trace_id.hex() for turn in turns] == [turn.trace_id for turn in before]
    else:
        assert [turn.trace_id for turn in turns] == [turn.trace_id for turn in before]


@pytest.mark.parametrize(("hold", "turns"), [("30s", 2), ("5m", 1)])
def test_a_turn_waits_for_its_span_as_long_as_hold_says(hold, turns):
    sent = requests_of(FOLDER / "think-tools.events.jsonl")
    later = sent[0] | {"timestamp": sent[-1]["timestamp"] + 240_000}
    config = f"processors: {{normalize: , identity: , assemble: {{hold: {hold}}}}}"
    assert len(replay([*sent, later, *requests_of(otlp("think-tools"))], config=config).of("invoke_agent")) == turns


def test_a_streaming_tail_gives_the_spans_and_events_of_the_two_feeds():
    path = FOLDER / "think-tools.stream.jsonl"
    output, both = replay(path), replayed("think-tools", "tail")

    def shape(spans):
        return {span.span_id: (span.name, span.parent_id, span.failed) for span in spans}

    assert shape(output.spans) == shape(both.spans)
    assert sum(event.scope == "cloudflare.agents" for event in output.events) == truth_of(path)["events"]
    assert_true(output, truth_of(path))
    assert_private(output, truth_of(path))


def test_a_streaming_tails_invocation_must_come_in_one_request(collect):
    collector = collect("{processors: {normalize: }, exporters: {debug: }}")
    onset, opening, *_ = requests_of(FOLDER / "think-tools.stream.jsonl")
    assert b"onset" not in collector.post("/v1/events", json.dumps([onset, opening])).body
    assert b"onset" in collector.post("/v1/events", json.dumps(opening)).body
