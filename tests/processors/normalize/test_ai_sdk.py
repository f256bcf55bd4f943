import json

import pytest

from agentcol.collector.agents import names
from support.ai_sdk_5 import assert_whole_counts
from support.replay import RECORDINGS, recorded, replay
from support.truth import CALLS, final_states, truth_of
from support.variations import changed, one_by_one, requests_of, spans_in

FOLDER = RECORDINGS / "ai-sdk"
NAMES = sorted(path.stem for path in FOLDER.glob("v[67]-*.jsonl"))
LEGACY_CONTENT = ("ai.prompt", "ai.prompt.messages", "ai.response.toolCalls", "ai.toolCall.args", "ai.toolCall.result")
NO_CONTENT = (
    "processors: {normalize: {keep_original: %s}, identity: , redact: {store: {messages: false, tools: false}}}"
)


def named(ending):
    return [name for name in NAMES if name.endswith(ending)]


def has_ids(name):
    return name.startswith(("v6", "v7-full", "v7-legacy"))


def replayed(name):
    return recorded(f"ai-sdk/{name}")


def without_content(name):
    return changed(FOLDER / f"{name}.jsonl", drop=(*names.CONTENT, *LEGACY_CONTENT))


def legacy_span(operation, **attributes):
    values = {"ai.operationId": operation, **{key.replace("_", "."): value for key, value in attributes.items()}}
    pairs = [
        {"key": key, "value": {"stringValue": value if isinstance(value, str) else json.dumps(value)}}
        for key, value in values.items()
    ]
    span = {
        "traceId": "ab" * 16,
        "spanId": "cd" * 8,
        "name": operation,
        "endTimeUnixNano": "1800000000000000000",
        "attributes": pairs,
    }
    [result] = replay([{"resourceSpans": [{"scopeSpans": [{"scope": {"name": "my-tracer"}, "spans": [span]}]}]}]).spans
    return result


@pytest.mark.parametrize("name", NAMES)
def test_every_span_says_whose_it_is(name):
    truth, spans = truth_of(FOLDER / f"{name}.jsonl"), replayed(name).of("invoke_agent", *CALLS)
    assert {span[names.AGENT_NAME] for span in spans} == set(truth["agent_names"])
    for span in spans:
        is_caller = span[names.AGENT_NAME] == "booking-agent"
        assert span.get(names.AGENT_ID) == ("booking-agent-production" if has_ids(name) and is_caller else None)
        assert span.get(names.CONVERSATION_ID) == ("conversation-123" if has_ids(name) else None)


@pytest.mark.parametrize("name", NAMES)
def test_usage_under_any_spelling_stands_on_model_calls_alone(name):
    others = [span for span in replayed(name).spans if span.operation != "chat"]
    assert others
    assert [key for span in others for key in span.attributes if key.startswith(("ai.usage", "gen_ai.usage"))] == []


@pytest.mark.parametrize("keep_original", ["true", "false"])
@pytest.mark.parametrize("name", named("tools") + named("approval"))
def test_with_store_off_no_content_is_left(name, keep_original):
    text = replay(FOLDER / f"{name}.jsonl", config=NO_CONTENT % keep_original).text
    assert [words for words in ("ORD-20481", "You handle bookings", "I charged", "shipped") if words in text] == []


def test_all_integrations_give_the_same_conventional_call():
    def second_call(name):
        span = replayed(name).of("chat")[1]
        history = [each for each in json.loads(span[names.INPUT_MESSAGES]) if each["role"] != "system"]
        parts = [
            (each["role"], part["type"], part.get("content") or part.get("arguments") or part.get("response"))
            for each in history + json.loads(span[names.OUTPUT_MESSAGES])
            for part in each["parts"]
        ]
        tools = [tool["name"] for tool in json.loads(span[names.TOOL_DEFINITIONS])]
        return span.name, span[names.PROVIDER], span[names.FINISH_REASONS], parts, tools

    calls = [second_call(name) for name in named("-tools")]
    assert calls[0][:3] == ("chat gpt-4o-mini", "openai", ["tool_call"])
    assert [part[:2] for part in calls[0][3][:3]] == [
        ("user", "text"),
        ("assistant", "tool_call"),
        ("tool", "tool_call_response"),
    ]
    assert calls == [calls[0]] * 6


@pytest.mark.parametrize("name", named("subagent"))
def test_a_subagent_is_nested_and_counts_toward_its_caller(name):
    output = replayed(name)
    caller, subagent = output.of("invoke_agent")
    assert (caller.name, subagent.name) == ("invoke_agent booking-agent", "invoke_agent research-agent")
    assert output.parent(subagent).name == "execute_tool research"
    assert (caller[names.TOTAL_INPUT_TOKENS], subagent[names.TOTAL_INPUT_TOKENS]) == (670, 230)
    assert final_states(output) == [("uncertain", "unverified_claim")]
    assert (output.health[-1][names.AGENT_NAME], output.health[-1]["agent.health.cost.calls"]) == ("booking-agent", 6)


@pytest.mark.parametrize("name", ["v6-subagent", "v7-full-subagent", "v7-legacy-subagent", "v7-full-approval"])
def test_spans_that_come_one_by_one_from_a_tracer_of_the_users_own_give_the_same(name):
    def whose(output):
        keys = (names.AGENT_NAME, names.AGENT_ID, names.CONVERSATION_ID, names.TOTAL_INPUT_TOKENS)
        return {span.span_id: [span.get(key) for key in keys] for span in output.of("invoke_agent", *CALLS)}

    output = replay(one_by_one(FOLDER / f"{name}.jsonl"))
    assert whose(output) == whose(replayed(name))
    assert final_states(output) == final_states(replayed(name))


@pytest.mark.parametrize("name", named("generate-tools"))
def test_a_failed_tool_leaves_a_claim_that_an_outcome_can_refute(name):
    output = replayed(name)
    assert [span.failed for span in output.of("invoke_agent")] == [False]
    outcome = {"type": "outcome", "agent": "booking-agent", "run": output.health[-1][names.RUN_ID], "passed": False}
    refuted = replay([*requests_of(FOLDER / f"{name}.jsonl"), outcome])
    assert final_states(refuted) == [("false_success", "outcome_failed")]


@pytest.mark.parametrize("name", named("tool-loop"))
def test_a_loop_that_the_step_limit_ends_is_stuck_and_neither_a_wait_nor_a_claim(name):
    assert final_states(replayed(name)) == [("stuck", "repeating")]
    assert final_states(replay(without_content(name))) == [("stuck", "repeating")]


@pytest.mark.parametrize("name", named("approval"))
def test_only_the_unanswered_approval_is_still_a_wait(name):
    *answered, last = final_states(replayed(name))
    assert last == ("waiting", "dependency")
    assert len(answered) == (0 if has_ids(name) else 4)
    assert "waiting" not in [state for state, _ in answered]


@pytest.mark.parametrize("name", ["v6-approval", "v7-full-approval"])
@pytest.mark.parametrize("content", [True, False])
def test_each_answer_ends_its_wait(name, content):
    lines = requests_of(FOLDER / f"{name}.jsonl") if content else without_content(name)
    roots = sorted(
        (span for span in spans_in(lines) if not span.get("parentSpanId")), key=lambda s: s["startTimeUnixNano"]
    )
    states = []
    for count in range(1, 6):
        traces = {root["traceId"] for root in roots[:count]}
        states += final_states(replay(changed(lines, keep=lambda span, traces=traces: span["traceId"] in traces)))
    assert [state for state, _ in states] == ["waiting", "uncertain", "waiting", "uncertain", "waiting"]


@pytest.mark.parametrize("name", named("stream-errors"))
def test_an_aborted_stream_is_no_success(name):
    refused, aborted = replayed(name).of("invoke_agent")
    assert (refused.failed, refused[names.ERROR_TYPE]) == (True, "AI_APICallError")
    assert (aborted.failed, aborted[names.ERROR_TYPE]) == (True, "aborted")
    assert final_states(replayed(name))[-1] == ("uncertain", "turn_failed")


@pytest.mark.parametrize(
    ("spelling", "provider"),
    [
        ("anthropic.messages", "anthropic"),
        ("google.generative-ai", "gcp.gemini"),
        ("google.vertex.chat", "gcp.vertex_ai"),
        ("amazon-bedrock", "aws.bedrock"),
        ("xai.chat", "x_ai"),
        ("my-proxy.chat", "my-proxy"),
    ],
)
def test_a_provider_loses_its_api(spelling, provider):
    span = legacy_span("ai.generateText.doGenerate", ai_model_provider=spelling, gen_ai_system=spelling)
    assert span[names.PROVIDER] == provider


def test_an_embedding_counts_once():
    assert legacy_span("ai.embedMany.doEmbed", ai_usage_tokens=7, ai_model_id="small")[names.INPUT_TOKENS] == 7
    assert not [key for key in legacy_span("ai.embedMany", ai_usage_tokens=7).attributes if "usage" in key]


def test_an_object_is_the_reply_and_reasoning_is_not_stored():
    span = legacy_span(
        "ai.streamObject",
        ai_prompt={"system": "Be brief.", "prompt": "A city?"},
        ai_response_object={"city": "Oslo"},
        ai_response_reasoning="Somewhere cold.",
        ai_usage_outputTokens=3,
    )
    assert not span.failed
    assert json.loads(span[names.SYSTEM_INSTRUCTIONS]) == [{"type": "text", "content": "Be brief."}]
    assert json.loads(span[names.INPUT_MESSAGES])[0]["parts"] == [{"type": "text", "content": "A city?"}]
    assert "Oslo" in span[names.OUTPUT_MESSAGES]
    assert "cold" not in str(span.attributes)


@pytest.mark.parametrize(
    "prompt", ['{"messages":[{"role":"user","content":"cut he', '{"messages":[7,null,{"content":[3,"cut he"]}]}']
)
def test_a_prompt_of_another_shape_is_kept(prompt):
    assert "cut he" in legacy_span("ai.generateText", ai_prompt=prompt)[names.INPUT_MESSAGES]


def test_version_5_gives_whole_counts_with_each_provider():
    assert_whole_counts(recorded("ai-sdk/v5-providers"))


def test_input_includes_the_cache_from_every_source():
    output = replay(RECORDINGS.parent / "faults/runtimes/input-without-cache.jsonl")
    assert [call[names.INPUT_TOKENS] for call in output.of("chat")] == [1010] * 3
