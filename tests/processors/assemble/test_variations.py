"""Recordings as other runs would have given them: batched otherwise, slower, or with a provider's other ids."""

import re
from collections import Counter
from functools import cache

import pytest

from agentcol.collector.agents import names
from support.replay import path_of, replay
from support.truth import CALLS, final_records, final_states, totals
from support.variations import events_alone, one_record_each, requests_of, rewritten, slowed

CHAIN = "processors: {normalize: , identity: , assemble: , health: }"
BATCHINGS = {
    "one record a request": one_record_each,
    "one request": lambda recording: [requests_of(recording)],
    "each request twice": lambda recording: [request for request in requests_of(recording) for _ in range(2)],
}


@cache
def as_recorded(name):
    return replay(path_of(name), config=CHAIN)


def shape(output):
    """Each call and turn with its agent, outcome and parent, and what they add up to."""
    spans = output.of(*CALLS, "invoke_agent", "tool_approval")
    places = Counter((s.name, s[names.AGENT_NAME], s.failed, getattr(output.parent(s), "name", "")) for s in spans)
    return places, totals(output), output.stats.problems()


def runs(output):
    return [(record[names.AGENT_NAME], record["agent.health.cost.calls"]) for record in final_records(output)]


@pytest.mark.parametrize("batching", BATCHINGS)
@pytest.mark.parametrize(
    "name",
    [
        "ai-sdk/v7-full-subagent",
        "claude-code/denied",
        "claude-code/multi-turn",
        "claude-code/subagent",
        "codex/edit-default",
        "gemini-cli/edit-private",
        "otel-genai/strands",
    ],
)
def test_batching_changes_nothing(name, batching):
    output = replay(BATCHINGS[batching](path_of(name)), config=CHAIN)
    assert shape(output) == shape(as_recorded(name))
    assert final_states(output) == final_states(as_recorded(name))


@pytest.mark.parametrize("name", ["chat-approval.events", "chat-v7.tail", "think-failures.events"])
def test_cloudflare_s_events_that_come_again_make_no_further_turns(name):
    name = f"cloudflare-agents/{name}"
    assert shape(replay(requests_of(path_of(name)) * 2, config=CHAIN)) == shape(as_recorded(name))


@pytest.mark.parametrize(
    "name",
    ["ai-sdk/v7-full-subagent", "openinference/openai-agents", "otel-genai/genai-langgraph", "otel-genai/strands"],
)
def test_a_turn_that_outlasts_the_hold_leaves_one_run_with_all_its_calls(name):
    output = replay(slowed(path_of(name), 240), config=CHAIN)
    assert totals(output) == totals(as_recorded(name))
    assert len(runs(output)) == 1
    assert runs(output) == runs(as_recorded(name))


@pytest.mark.parametrize("batching", ["one request", "each request twice"])
@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("claude-code/edit-content", r"toolu_\w+"),
        ("claude-code/loop-default", r"toolu_\w+"),
        ("codex/edit-content", r"call_[A-Za-z0-9]{8,}"),
        ("openclaw/2026.9.6-tools.trajectory", r"call_\d+(?=_\d)"),
        ("openclaw/2026.4.27-tools.transcript", r"call_\d+(?=_\d)"),
    ],
)
def test_tool_calls_that_share_an_id_each_count_once(name, ids, batching):
    output = replay(BATCHINGS[batching](rewritten(path_of(name), ids, "call_0")), config=CHAIN)
    calls = output.of("execute_tool")
    assert len({call[names.TOOL_CALL_ID] for call in calls}) < len({call.span_id for call in calls}) == len(calls)
    assert shape(output) == shape(as_recorded(name))


@pytest.mark.parametrize("batching", BATCHINGS)
def test_an_approval_stands_under_its_own_call_though_all_share_an_id(batching):
    def approved(requests):
        output = replay(BATCHINGS[batching](requests), config=CHAIN)
        return [(approval.name, output.parent(approval).start) for approval in output.of("tool_approval")]

    events = events_alone(requests_of(path_of("claude-code/waiting")), keep_ids=False)
    assert len(set(approved(events))) == 3
    assert approved(rewritten(events, r"toolu_\w+", "call_0")) == approved(events)


@pytest.mark.parametrize("batching", BATCHINGS)
def test_background_subagents_are_in_no_total_however_they_are_batched(batching):
    output = replay(BATCHINGS[batching](path_of("claude-code/subagents-background")), config=CHAIN)
    turns = output.of("invoke_agent")
    assert [turn[names.AGENT_NAME] for turn in turns if names.TOTAL_INPUT_TOKENS not in turn] == ["general-purpose"] * 2
    own = [call[names.INPUT_TOKENS] for call in output.of("chat") if call[names.AGENT_NAME] == "claude-code"]
    assert output.total(names.TOTAL_INPUT_TOKENS) == sum(own)


@pytest.mark.parametrize(
    "name",
    [
        "ai-sdk/v6-subagent",
        "claude-code/edit-default",
        "codex/edit-default",
        "gemini-cli/edit-content",
        "gemini-cli/edit-default",
        "gemini-cli/edit-private",
        "openinference/openai-agents-doubled",
        "otel-genai/strands",
    ],
)
def test_a_stream_that_lacks_its_start_or_its_end_counts_no_call_twice(name):
    def used(output):
        return Counter(call[names.INPUT_TOKENS] for call in output.of("chat") if names.INPUT_TOKENS in call)

    whole = as_recorded(name)
    records = one_record_each(path_of(name))
    for cut in range(1, len(records), len(records) // 6):
        for part in (records[cut:], records[:-cut]):
            output = replay(part, config=CHAIN)
            assert used(output) <= used(whole)
            assert output.total(names.INPUT_TOKENS) <= whole.total(names.INPUT_TOKENS)
            assert len(output.of("chat")) <= len(whole.of("chat"))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("ai-sdk/v6-subagent", "booking-agent|research-agent|lookup_order|gpt-4o-mini|shop-backend"),
        ("claude-code/subagent", "general-purpose|claude-opus-5-5"),
        ("cloudflare-agents/chat-subagent.otlp", "booking-agent|research-agent|lookup_order|gpt-4o-mini|shop-agents"),
        ("openinference/langgraph", "refund-clerk|issue_refund|gpt-4.1-mini|support-desk"),
        ("openllmetry/langgraph", "refund-clerk|issue_refund|gpt-4.1-mini|support-desk"),
        ("otel-genai/strands", "refund-clerk|issue_refund|gpt-4.1-mini|support-desk"),
        ("pydantic-ai/openai", "refund-clerk|issue_refund|gpt-4.1-mini|support-desk"),
    ],
)
def test_other_names_change_nothing_else(name, words):
    def result(output):
        spans = output.of(*CALLS, "invoke_agent")
        calls = [(s.name, s[names.AGENT_NAME], s.span_id, s.parent_id, s.failed) for s in spans]
        return repr((calls, output.total(names.INPUT_TOKENS), runs(output), final_states(output)))

    other = r"Zoë \g<0>/v2.1"
    renamed = replay(rewritten(path_of(name), words, other), config=CHAIN)
    assert result(renamed) == re.sub(words, other, result(as_recorded(name)))


def test_a_turn_that_ended_at_a_prompt_is_no_claim_though_its_span_comes_after_the_session_s_end():
    telemetry, hooks = (requests_of(path_of(f"claude-code/waiting-hangup{feed}")) for feed in ("", ".hooks"))
    assert final_states(replay([hooks, *telemetry], config=CHAIN)) == [("working", "progress")]


def test_claude_code_s_spans_alone_show_a_loop_and_name_a_refused_tool():
    def spans_alone(name):
        return replay([request for request in requests_of(path_of(name)) if "resourceSpans" in request], config=CHAIN)

    assert "repeating" in {record["agent.health.reason"] for record in spans_alone("claude-code/loop").health}
    approvals = spans_alone("claude-code/denied").of("tool_approval")
    assert [approval.name for approval in approvals] == ["tool_approval Bash", "tool_approval Write"]


def test_a_runtime_s_own_span_of_a_turn_gets_the_prompt_and_the_answer_that_only_its_hooks_have():
    def content(telemetry):
        config = "processors: {normalize: {claude_code: {hook_content: true}}, identity: , assemble: }"
        turns = replay(telemetry, path_of("claude-code/waiting.hooks"), config=config).of("invoke_agent")
        return [(turn.get(names.INPUT_MESSAGES), turn.get(names.OUTPUT_MESSAGES)) for turn in turns]

    withheld = rewritten(path_of("claude-code/waiting"), r'"key": "(user_prompt|prompt|response)"', '"key": "other"')
    assert not any(names.INPUT_MESSAGES in span or names.OUTPUT_MESSAGES in span for span in replay(withheld).spans)
    [(prompt, answer), *others] = content(withheld)
    assert "Run the slow tests." in prompt and "One test fails." in answer
    assert all(prompt for prompt, _ in others)
