"""What `assemble` does for any runtime, however its spans are arranged."""

import json
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from support.agent_spans import chat, request, span, together
from support.replay import path_of, recorded, replay
from support.truth import final_records, final_states
from support.variations import requests_of, spans_first

FAULTS = Path(__file__).parents[2] / "faults"
USED = {names.INPUT_TOKENS: 100, names.OUTPUT_TOKENS: 7}
BATCHINGS = [lambda spans: [request(*spans)], lambda spans: [request(each) for each in spans]]


def agent(name, conversation=""):
    return {names.OPERATION: "invoke_agent", names.AGENT_NAME: name} | in_conversation(conversation)


def in_conversation(conversation):
    return {names.CONVERSATION_ID: conversation} if conversation else {}


def tool(name, **more):
    return {names.OPERATION: "execute_tool", names.TOOL_NAME: name, **more}


@pytest.mark.parametrize(
    ("name", "tokens", "cost"), [("cost-only-on-agent-span", 912, 0.42), ("conventions-remote-agent", 52_000, 0.1325)]
)
def test_usage_that_only_a_turn_reports_reaches_the_spans_the_metrics_and_the_run(name, tokens, cost):
    output = replay(FAULTS / f"runtimes/{name}.jsonl")
    assert output.total(names.INPUT_TOKENS) + output.total(names.OUTPUT_TOKENS) == tokens
    assert output.total(names.COST) == pytest.approx(cost)
    assert sum(each.value for each in output.metrics if each.name == "gen_ai.client.token.usage") == tokens
    assert [run["agent.health.run.cost"] for run in final_records(output)] == [pytest.approx(cost)]
    assert not output.of("chat")


def test_a_turn_s_usage_does_not_count_when_its_calls_come_after_it():
    output = replay([request(span(1, agent("clerk", "c1") | USED)), request(chat(2, USED, parent=1))])
    assert output.total(names.INPUT_TOKENS) == 100


def test_a_hosted_subagent_s_usage_adds_to_its_caller_s():
    hosted = span(3, agent("tutor") | USED, parent=2), span(2, tool("ask"), parent=1)
    output = replay([request(chat(4, USED, parent=1), *hosted, span(1, agent("clerk", "c1")))], until="+1m")
    assert output.total(names.INPUT_TOKENS) == 200
    assert max(turn[names.TOTAL_INPUT_TOKENS] for turn in output.of("invoke_agent")) == 200


@pytest.mark.parametrize("batch", BATCHINGS)
def test_a_subagent_takes_its_caller_s_conversation_however_deep_it_hangs(batch):
    own, made_up = {names.AGENT_NAME: "clerk"} | in_conversation("c1"), in_conversation("made-up")
    spans = [
        chat(2, USED | own, parent=1, end=0.1),
        chat(7, USED | made_up | {names.AGENT_NAME: "auditor"}, parent=6, start=0.4, end=0.5),
        span(6, agent("auditor", "made-up"), parent=5, start=0.3, end=0.6),
        span(5, {}, parent=4, start=0.3, end=0.6),
        span(4, {}, parent=3, start=0.3, end=0.6),
        span(3, tool("audit") | own, parent=1, start=0.2, end=0.7),
        span(1, agent("clerk", "c1")),
    ]
    output = replay(batch(spans))
    calls = [(each[names.AGENT_NAME], each[names.CONVERSATION_ID]) for each in output.of("chat")]
    assert calls == [("clerk", "c1"), ("auditor", "c1")]
    assert output.of("chat")[1][names.OWN_CONVERSATION_ID] == "made-up"
    assert [(run[names.AGENT_NAME], run[names.RUN_ID]) for run in final_records(output)] == [("clerk", "c1")]


def test_agents_side_by_side_in_one_trace_keep_their_conversations():
    turns = span(2, agent("a", "c1"), parent=1, end=0.4), span(3, agent("b", "c2"), parent=1, start=0.5)
    output = replay([*map(request, turns), request(span(1, {}))])
    assert [turn[names.CONVERSATION_ID] for turn in output.of("invoke_agent")] == ["c1", "c2"]


@pytest.mark.parametrize("batch", BATCHINGS)
def test_the_conversation_comes_from_an_ancestor_that_is_no_agent_s(batch):
    output = replay(batch([chat(3, USED, parent=2), span(2, {}, parent=1), span(1, {names.SESSION_ID: "s1"})]))
    assert [call[names.CONVERSATION_ID] for call in output.of("chat")] == ["s1"]


@pytest.mark.parametrize("batch", BATCHINGS)
@pytest.mark.parametrize(("inner", "calls"), [("weather", 1), ("city_weather", 1), ("her", 2), ("forecast", 2)])
def test_nested_spans_of_one_tool_are_one_call_that_failed_if_either_did(batch, inner, calls):
    spans = [
        span(4, tool(inner), parent=3, start=0.2, end=0.6, failed=True),
        span(3, {}, parent=2, start=0.2, end=0.6),
        span(2, tool("mcp__city_weather", **{names.TOOL_CALL_ID: "t1"}), parent=1, start=0.1, end=0.7),
        span(1, agent("clerk", "c1")),
    ]
    tools = replay(batch(spans)).of("execute_tool")
    assert (len(tools), sum(each.failed for each in tools), tools[0][names.TOOL_CALL_ID]) == (calls, 1, "t1")


def test_a_turn_without_an_answer_fails_with_its_last_call():
    output = replay(FAULTS / "health/success-against-evidence.jsonl")
    assert [turn.failed for turn in output.of("invoke_agent")] == [True, True]
    answered = span(1, agent("clerk", "c1") | {names.OUTPUT_MESSAGES: "Sorry, try later."})
    assert not replay([together(request(chat(2, parent=1, failed=True), answered))]).of("invoke_agent")[0].failed


@pytest.mark.parametrize("arrange", [list, spans_first, lambda requests: [requests]])
@pytest.mark.parametrize("name", ["only-session-id-shared", "claude-traceparent"])
def test_claude_code_s_turn_is_one_trace_whatever_ids_its_events_have(name, arrange):
    output = replay(arrange(requests_of(FAULTS / f"runtimes/{name}.jsonl")), until="+5m")
    [turn] = output.of("invoke_agent")
    assert turn[names.TOTAL_INPUT_TOKENS] == output.total(names.INPUT_TOKENS) > 0
    assert {each.trace_id for each in output.spans if names.SOURCE in each} == {turn.trace_id}
    assert all(output.parent(call) is turn for call in output.of("chat"))


def test_a_turn_s_span_is_no_claim_when_a_hook_has_said_that_work_goes_on():
    spans = [each for each in requests_of(FAULTS / "runtimes/only-session-id-shared.jsonl") if "resourceSpans" in each]
    session = {"session_id": "ca978112-ca1b-4dca-bac2-31b39a23dc4d", "prompt_id": "p1"}

    def states(last_hook):
        hooks = [
            {"received_unix_nano": time * 10**9, "payload": session | hook}
            for time, hook in ((1798192800, {"hook_event_name": "UserPromptSubmit"}), (1798192803, last_hook))
        ]
        return final_states(replay([*hooks, *spans], until="+1m"))

    background = {"background_tasks": [{"type": "subagent", "status": "running"}]}
    assert states({"hook_event_name": "Stop"}) == [("uncertain", "unverified_claim")]
    assert states({"hook_event_name": "Stop", **background}) == [("working", "progress")]


def test_a_turn_carries_its_answer_and_its_provider():
    output = recorded("claude-code/edit-content")
    [turn] = output.of("invoke_agent")
    assert json.loads(turn[names.OUTPUT_MESSAGES]) == json.loads(output.of("chat")[-1][names.OUTPUT_MESSAGES])
    events = [each for each in requests_of(path_of("codex/edit-default")) if "resourceLogs" in each]
    assert [turn[names.PROVIDER] for turn in replay(events).of("invoke_agent")] == ["openai"]


@pytest.mark.parametrize("batch", BATCHINGS)
def test_a_turn_without_a_name_takes_that_of_its_steps_and_not_of_its_subagent(batch):
    spans = [
        chat(5, USED | {names.AGENT_NAME: "auditor"}, parent=4, start=0.1, end=0.2),
        span(4, tool("audit"), parent=1, start=0.1, end=0.3),
        chat(3, USED | {names.AGENT_NAME: "clerk"}, parent=1, start=0.4, end=0.5),
        span(1, {names.OPERATION: "invoke_agent"}),
    ]
    output = replay(batch(spans))
    assert [each[names.AGENT_NAME] for each in output.of("invoke_agent", "execute_tool")] == ["clerk", "clerk"]
