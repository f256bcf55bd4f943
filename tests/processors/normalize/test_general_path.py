"""Spans of runtimes that nothing describes."""

import json
import logging

import pytest

from agentcol.collector.agents import names
from agentcol.collector.plugins.stats import Stat
from support.agent_spans import chat, log, request, span
from support.replay import RECORDINGS, replay

FAULTS = RECORDINGS.parent / "faults/runtimes"
CHAIN = "processors: {normalize: , identity: , assemble: }"
COUNTS = (names.INPUT_TOKENS, names.CACHE_READ_TOKENS, names.OUTPUT_TOKENS, names.REASONING_TOKENS)
TOOL = {names.OPERATION: "execute_tool", names.TOOL_NAME: "run"}


def one(attributes, **options):
    [result] = replay([request(span(1, attributes, **options))], config=CHAIN).spans
    return result


def said(item, key):
    return [
        (message["role"], [part.get("content") or part.get("name") for part in message["parts"]])
        for message in json.loads(item[key])
    ]


def not_understood(output):
    return {each.labels["scope"]: each.value for each in output.stats.readings(Stat.NOT_UNDERSTOOD)}


def test_an_unknown_dialect_is_read_by_the_words_in_its_keys():
    model = {
        "acme:spanKind": "LLM",
        "acme:modelName": "claude-haiku-4-5",
        "acme:inputs": '{"system": "Be brief.", "messages": [{"role": "user", "content": "Hi"}]}',
        "acme:outputs": '{"id": "m1", "role": "assistant", "content": [{"type": "tool_use", "name": "grep"}]}',
        "acme:tokenUsage": '{"promptTokens": 12, "completionTokens": 3}',
    }
    tool = {"acme:spanKind": "tool_call", "acme:inputs": '{"args": [], "kwargs": {"x": 1}}', "acme:outputs": '"one"'}
    agent = {"acme:spanKind": '"AGENT"', "acme:inputs": '{"question": "Hi"}', "acme:threadId": "t1"}
    spans = span(2, model, parent=1), span(3, tool, name="grep", parent=1), span(1, agent, name="clerk")
    output = replay([request(each) for each in spans], config=CHAIN)
    call, ran, turn = (output.of(operation)[0] for operation in ("chat", "execute_tool", "invoke_agent"))
    assert [call.name, ran.name, turn.name] == ["chat claude-haiku-4-5", "execute_tool grep", "invoke_agent clerk"]
    assert [call[key] for key in (names.INPUT_TOKENS, names.OUTPUT_TOKENS, names.PROVIDER)] == [12, 3, "anthropic"]
    assert said(call, names.INPUT_MESSAGES) == said(turn, names.INPUT_MESSAGES) == [("user", ["Hi"])]
    assert said(call, names.OUTPUT_MESSAGES) == [("assistant", ["grep"])]
    assert (ran[names.TOOL_ARGUMENTS], ran[names.TOOL_RESULT]) == ('{"x":1}', "one")
    assert {each[names.CONVERSATION_ID] for each in output.spans} == {"t1"}
    assert ("acme:inputs" in output.text, not_understood(output)) == (False, {})


@pytest.mark.parametrize(
    ("attributes", "name", "becomes"),
    [
        ({names.OPERATION: "acompletion", names.REQUEST_MODEL: "m"}, "x", "chat m"),
        ({names.OPERATION: "Chat.Completions", names.REQUEST_MODEL: "m"}, "x", "chat m"),
        ({names.OPERATION: "ponder", names.REQUEST_MODEL: "m", names.INPUT_TOKENS: 1}, "x", "chat m"),
        ({names.OPERATION: "tool-call"}, "grep", "execute_tool grep"),
        ({names.OPERATION: "invoke_agent"}, "invoke_agent clerk", "invoke_agent clerk"),
        ({names.AGENT_NAME: "clerk"}, "invoke_agent", "invoke_agent clerk"),
        ({names.TOOL_NAME: "grep"}, "x", "execute_tool grep"),
        ({names.REQUEST_MODEL: "m", "gen_ai.system": "openai"}, "openai.chat", "chat m"),
        ({"llm.model": "m", "llm.prompt_tokens": 5}, "x", "chat m"),
        ({names.OPERATION: "plan", names.AGENT_NAME: "clerk"}, "plan clerk", "plan clerk"),
    ],
)
def test_an_operation_has_many_spellings(attributes, name, becomes):
    assert one(attributes, name=name).name == becomes


@pytest.mark.parametrize(
    "attributes",
    [
        {"span.type": "model", "orm.table": "orders"},
        {"span.kind": "agent", "user_agent.name": "curl"},
        {"device.model.name": "Pixel", "tokens.input": 3},
        {"car.model": "T", "input": "wheels"},
        {"http.request.method": "POST", names.REQUEST_MODEL: "m", names.PROVIDER: "openai"},
    ],
)
def test_what_only_resembles_a_call_passes_unchanged(attributes):
    result = one(attributes)
    assert (result.name, result.attributes) == ("span", attributes)


@pytest.mark.parametrize(
    "usage",
    [
        {
            "prompt_tokens": 100,
            "completion_tokens": 20,
            "prompt_tokens_details": {"audio_tokens": 7, "cached_tokens": 60},
            "completion_tokens_details": {"reasoning_tokens": 5},
        },
        {"input_tokens": 30, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10, "output_tokens": 20}
        | {"output_tokens_details": {"reasoning_tokens": 5}},
        {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 15}
        | {"thoughtsTokenCount": 5, "totalTokenCount": 120},
        {"input": 40, "input_cache_read": 60, "output": 15, "output_reasoning": 5, "total": 120},
        {"input": 30, "input_audio": 10, "input_cache_read": 60, "output": 15, "output_reasoning": 5, "total": 120},
        {"inputTokens": {"total": 100, "noCache": 40, "cacheRead": 60}, "outputTokens": {"total": 20, "reasoning": 5}},
    ],
)
def test_input_includes_the_cache_and_output_the_reasoning_in_any_shape(usage):
    call = one({"acme.model": "m", "acme.usage": json.dumps(usage)})
    assert [call[key] for key in COUNTS] == [100, 60, 20, 5]


@pytest.mark.parametrize(
    ("usage", "kept"),
    [
        ({names.INPUT_TOKENS: 9, names.CACHE_READ_TOKENS: 4}, {"input_tokens": 9, "cache_read.input_tokens": 4}),
        ({"gen_ai.usage.total_tokens": 9}, {"total_tokens": 9}),
    ],
)
def test_usage_that_is_no_model_calls_is_kept_under_a_name_that_no_backend_adds_up(usage, kept):
    step = one({names.OPERATION: "ponder", **usage})
    assert {key: value for key, value in step.attributes.items() if "usage" in key} == {
        f"agentcol.usage.{key}": value for key, value in kept.items()
    }


def test_the_new_names_of_the_conventions_are_read_and_the_known_ones_written():
    new = {"gen_ai.usage.cache_write.input_tokens": 4, "gen_ai.request.top_k": 3, names.PROVIDER: "moonshot_ai"}
    reply = json.dumps([{"role": "assistant", "parts": [{"type": "text", "content": "Hi"}]}])
    [call] = replay([request(chat(1, new | {names.OUTPUT_MESSAGES: reply, names.FINISH_REASONS: ["length"]}))]).spans
    assert (call[names.CACHE_CREATION_TOKENS], repr(call["gen_ai.request.top_k"])) == (4, "3.0")
    assert json.loads(call[names.OUTPUT_MESSAGES])[0]["finish_reason"] == "length"
    assert one({names.OPERATION: "retrieval", "gen_ai.retrieval.top_k": 3})["gen_ai.request.top_k"] == 3
    others = [span(n, {names.OPERATION: name}) for n, name in enumerate(("plan", "search_memory", "fetch_response"), 1)]
    assert not_understood(replay([request(*others)], config=CHAIN)) == {}


@pytest.mark.parametrize(
    ("attributes", "error_type"),
    [
        ({"process.exit.code": 2}, "nonzero_exit"),
        ({"process.exit.code": 0}, None),
        ({"acme.tool.error": True}, "_OTHER"),
        ({"acme.tool.error": False}, None),
        ({names.TOOL_RESULT: '{"stdout": "", "exitCode": 1}'}, "nonzero_exit"),
        ({names.TOOL_RESULT: {"content": [], "isError": True}}, "tool_error"),
        ({names.TOOL_RESULT: '{"content": [], "isError": false}'}, None),
        ({names.TOOL_RESULT: '{"file": {"isError": true}}'}, None),
        ({names.TOOL_RESULT: "isError: true"}, None),
    ],
)
def test_a_failure_is_read_from_an_exit_code_or_a_flag_in_the_result(attributes, error_type):
    call = one(TOOL | attributes)
    assert (call.failed, call.get(names.ERROR_TYPE)) == (bool(error_type), error_type)


@pytest.mark.parametrize(("errors", "is_stuck"), [(["Denied"] * 6, True), ("ABCDEF", False)])
def test_equal_failures_without_arguments_or_ids_are_a_loop(errors, is_stuck):
    calls = [span(n, TOOL | {names.ERROR_TYPE: each}, start=n, end=n + 1) for n, each in enumerate(errors, 1)]
    states = [record["agent.health.state"] for record in replay([request(*calls)]).health]
    assert ("stuck" in states) == is_stuck


def test_a_models_name_alone_makes_no_call():
    output = replay(FAULTS / "model-name-on-other-spans.jsonl")
    assert sorted(each.name for each in output.spans) == [
        *("POST /chat/completions", "auth /chat/completions", "chat gpt-4o-mini"),
        *("postgres get_data", "redis async_get_cache"),
    ]
    assert len(output.of("chat")) == 1


def test_mcp_spans_keep_their_names_and_kinds_and_their_call_counts_once():
    output = replay(FAULTS / "conventions-mcp.jsonl")
    spans = sorted((each.name, each.message.kind) for each in output.spans if names.MCP_METHOD in each)
    assert spans == [("tools/call get-weather", 2), ("tools/call get-weather", 3)]
    assert len(output.of("execute_tool")) == 1


def test_an_mcp_result_that_is_an_error_is_a_failed_call():
    assert [call.failed for call in replay(FAULTS / "mcp-tool-errors.jsonl").of("execute_tool")] == [True, True]


def test_a_command_that_exits_with_an_error_seven_times_is_a_loop():
    output = replay(FAULTS / "copilot-loop.jsonl")
    assert [call.failed for call in output.of("execute_tool")] == [True] * 7
    assert "stuck" in [record["agent.health.state"] for record in output.health]


def test_adk_leaves_no_content_and_is_priced_with_its_cache():
    fault = FAULTS / "adk-content-and-cache.jsonl"
    output = replay(fault, config=fault.with_suffix(".yaml").read_text())
    assert "walrus" not in output.text
    assert output.total(names.COST) == pytest.approx(0.00575)


def test_what_is_not_understood_is_counted_and_logged_once_for_each_scope(caplog):
    caplog.set_level(logging.INFO, "agentcol")
    inputs = [
        request(span(1, {"step": "think"}), span(2, {"http.request.method": "GET"}), chat(3), scope="acme.agent"),
        request(span(4, {names.OPERATION: "ponder"}), scope="acme.agent"),
        request(span(5, {}), scope="mara.quill@example.com"),
        log("acme.thought"),
        log("", "A plain line"),
    ]
    assert not_understood(replay(inputs, config=CHAIN)) == {"acme.agent": 2, "(others)": 1, "(unnamed)": 1}
    lines = [each.getMessage() for each in caplog.records if "acme.agent" in each.getMessage()]
    assert len(lines) == 1
    assert "docs/own-runtime.md" in lines[0]


def test_the_scopes_that_are_told_apart_are_bounded():
    scopes = [f"{a}.{b}" for a in "abcdefghij" for b in "abcdefghij"]
    counts = not_understood(replay([request(span(1, {}), scope=scope) for scope in scopes], config=CHAIN))
    assert (len(counts), sum(counts.values())) == (51, 100)


@pytest.mark.parametrize(("content", "is_stuck"), [("<redacted>", False), ("__HIDDEN__", False), ("hidden", True)])
def test_calls_whose_content_is_withheld_are_no_loop(content, is_stuck):
    same = TOOL | {names.TOOL_ARGUMENTS: content, names.TOOL_RESULT: content}
    calls = [span(n, same, start=n, end=n + 1) for n in range(1, 8)]
    assert ("stuck" in [record["agent.health.state"] for record in replay([request(*calls)]).health]) == is_stuck


def test_a_kind_may_be_in_the_names_of_a_span_and_its_keys():
    """As Haystack 3.4 has it."""
    about = {"model": "gpt-4o-mini", "usage": {"prompt_tokens": 9, "completion_tokens": 2}}
    reply = {"role": "assistant", "meta": about, "content": [{"tool_call": {"tool_name": "grep", "arguments": {}}}]}
    model = {"acme.step.llm.input": "Hi", "acme.step.llm.output": json.dumps({"replies": [reply]})}
    spans = (
        span(2, model, name="acme.step.llm", parent=1),
        span(3, {"acme.tool.name": "grep", "acme.step.tool.input": "{}"}, name="acme.step.tool", parent=1),
        span(4, {"acme.tool.input": "hammer"}, name="order", parent=1),
        span(1, {"acme.agent.input": "Hi"}, name="acme.agent.run"),
    )
    output = replay([request(*spans)], config=CHAIN)
    assert {each.name for each in output.spans} == {
        "invoke_agent shop",
        "chat gpt-4o-mini",
        "execute_tool grep",
        "order",
    }
    [call] = output.of("chat")
    assert (call[names.INPUT_TOKENS], said(call, names.OUTPUT_MESSAGES)) == (9, [("assistant", ["grep"])])


def test_a_traced_function_hands_its_conversation_down():
    """As Laminar 0.7 has it."""
    function = {"acme.span.type": "DEFAULT", "acme.span.input": "Hi", "acme.properties.session_id": "s1"}
    output = replay([request(chat(2, parent=1), span(1, function))], config=CHAIN)
    assert output.of("chat")[0][names.CONVERSATION_ID] == "s1"
