"""Copilot CLI, Qwen Code and OpenCode, beyond the totals that `test_recordings.py` checks."""

import json

import pytest

from agentcol.collector.agents import names
from support.replay import RECORDINGS, path_of, recorded, replay
from support.truth import final_records, final_states, turn_of, verdicts
from support.variations import one_record_each, requests_of, spans_in


def spans_of(requests):
    return spans_in([request for request in requests if "resourceSpans" in request])


def without(name, *keys):
    requests = requests_of(path_of(name))
    for span in spans_of(requests):
        span["attributes"] = [pair for pair in span.get("attributes", []) if pair["key"] not in keys]
    return requests


@pytest.mark.parametrize(
    ("runtime", "agent", "subagent"),
    [
        ("copilot-cli", "github-copilot", "general-purpose"),
        ("qwen-code", "qwen-code", "general-purpose"),
        ("opencode", "opencode", "general"),
    ],
)
def test_a_subagent_has_its_own_name_within_its_caller_s_turn_and_run(runtime, agent, subagent):
    output = recorded(f"{runtime}/subagent")
    outer, inner = output.of("invoke_agent")
    assert (outer[names.AGENT_NAME], inner[names.AGENT_NAME]) == (agent, subagent)
    assert turn_of(output, output.parent(inner)) is outer
    calls = output.of("chat", "execute_tool")
    assert all(call[names.AGENT_NAME] == turn_of(output, call)[names.AGENT_NAME] for call in calls)
    assert [record[names.AGENT_NAME] for record in final_records(output)] == [agent]


def test_copilot_s_failing_command_is_a_loop_though_each_result_has_a_new_shell_id():
    output = replay(RECORDINGS.parent / "faults/runtimes/copilot-loop.jsonl")
    assert [call.get(names.ERROR_TYPE) for call in output.of("execute_tool")] == ["nonzero_exit"] * 7
    assert "stuck" in dict(verdicts(output))


def test_qwen_s_events_give_its_spans_the_content_that_they_lack_by_default():
    output = replay(without("qwen-code/edit-content", *names.CONTENT))
    tools = output.of("execute_tool")
    assert json.loads(tools[0][names.TOOL_ARGUMENTS])["command"] == "npm test"
    assert all(names.TOOL_FINGERPRINT in tool for tool in tools if tool.failed)
    assert all(names.INPUT_MESSAGES in call for call in output.of("chat"))


def test_qwen_s_tool_spans_wait_for_their_events():
    requests = sorted(without("qwen-code/edit-content", *names.CONTENT), key=lambda each: "resourceLogs" in each)
    assert [names.TOOL_ARGUMENTS in tool for tool in replay(requests).of("execute_tool")] == [True] * 6


def test_qwen_s_estimate_of_its_context_is_not_usage():
    output = replay(without("qwen-code/subagent", *names.USAGE))
    assert (len(output.of("chat")), output.total(names.INPUT_TOKENS)) == (4, 0)


def test_opencode_s_steps_are_one_turn_which_its_title_does_not_end():
    output = recorded("opencode/edit-content")
    [turn] = output.of("invoke_agent")
    assert {turn_of(output, call).span_id for call in output.of("chat", "execute_tool")} == {turn.span_id}
    assert {reason for _, reason in verdicts(output)} == {"window_open", "progress"}
    assert "dana" not in output.text


def test_opencode_s_reply_without_a_tool_call_ends_its_turn():
    requests = requests_of(path_of("opencode/edit-content"))
    last = [span for span in spans_of(requests) if span["name"] == "ai.streamText"][-1]
    next(pair for pair in last["attributes"] if pair["key"] == "ai.response.finishReason")["value"] = {
        "stringValue": "stop"
    }
    output = replay(requests)
    [turn] = output.of("invoke_agent")
    assert [message["role"] for message in json.loads(turn[names.INPUT_MESSAGES])] == ["user"]
    assert final_states(output) == [("uncertain", "unverified_claim")]


def test_opencode_s_subagent_keeps_its_caller_s_conversation_when_each_span_comes_alone():
    output = replay(one_record_each(path_of("opencode/subagent")))
    assert len({span[names.CONVERSATION_ID] for span in output.of("chat", "execute_tool", "invoke_agent")}) == 1
