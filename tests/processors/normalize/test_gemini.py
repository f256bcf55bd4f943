import json

import pytest

from agentcol.collector.agents import names
from agentcol.collector.launch.client import Connection, client_for
from support import otlp_json as otlp
from support.replay import RECORDINGS, replay
from support.truth import CALLS, truth_of, turn_of, verdicts
from support.variations import ARRANGEMENTS, requests_of, spans_first

FOLDER = RECORDINGS / "gemini-cli"
CONTENT, DEFAULT, PRIVATE = (FOLDER / f"edit-{name}.jsonl" for name in ("content", "default", "private"))


def event(time, name, within=0, **attributes):
    name = name if "gen_ai" in name else f"gemini_cli.{name}"
    attributes = {"event.name": name, "session.id": "s1", **attributes}
    record = {"timeUnixNano": otlp.nanos(time), "attributes": otlp.pairs(attributes), **otlp.ids(within, within)}
    return otlp.logs("gemini-cli", "gemini-cli", record)


def span(name, start, end, id, parent=0, trace=0, **attributes):
    attributes = {names.OPERATION: name, names.CONVERSATION_ID: "s1", names.AGENT_NAME: "gemini-cli", **attributes}
    record = otlp.span(name, start, end, attributes, trace=trace or parent or id, id=id, parent=parent)
    return otlp.spans("gemini-cli", record)


def model_call(start, end, id, *parts, role="main", tokens=100, **place):
    asked = {"prompt_id": "p", "role": role, "model": "m"}
    chunks = [{"candidates": [{"content": {"parts": [part]}}]} for part in parts]
    counts = {"input_token_count": tokens, "output_token_count": 1, "duration_ms": int(1000 * (end - start))}
    details = {names.RESPONSE_MODEL: "m", names.INPUT_TOKENS: tokens, names.OUTPUT_TOKENS: 1}
    return [
        event(start, "api_request", id, request_text='[{"role": "user", "parts": [{"text": "hi"}]}]', **asked),
        event(end, "api_response", response_text=json.dumps(chunks), **counts, **asked),
        event(end, "gen_ai.client.inference.operation.details", **details),
        span("llm_call", start, end + 0.01, id, **place),
    ]


def tool_span(start, end, id, batch, arguments, output="", **place):
    reply = {"response": {"responseParts": [{"functionResponse": {"response": {"output": output}}}]}}
    content = {names.INPUT_MESSAGES: json.dumps({"args": arguments}), names.OUTPUT_MESSAGES: json.dumps(reply)}
    named = {names.TOOL_NAME: "t", "gen_ai.tool.call_id": f"t{id}"}
    return span("tool_call", start, end, id, batch, **place, **content, **named)


def tool_event(time, batch, arguments, success=True, **more):
    return event(
        time, "tool_call", batch, function_name="t", function_args=json.dumps(arguments), success=success, **more
    )


@pytest.mark.parametrize("recording", [CONTENT, DEFAULT])
@pytest.mark.parametrize("arrange", ARRANGEMENTS)
def test_each_call_is_one_span_of_one_turn_however_it_is_told(recording, arrange):
    output, truth = replay(arrange(requests_of(recording))), truth_of(recording)
    [turn] = output.of("invoke_agent")
    assert [turn_of(output, each) for each in output.of(*CALLS)] == [turn] * (11 + truth["model_errors"])
    assert [each.failed for each in output.of("execute_tool")] == [True, False, True, False, False]
    assert turn[names.TOTAL_OUTPUT_TOKENS] == output.total(names.OUTPUT_TOKENS) == truth["output_tokens"]
    assert output.total(names.REASONING_TOKENS) == truth["reasoning_tokens"]
    assert "Fixed. The tests pass." in turn[names.OUTPUT_MESSAGES]
    assert verdicts(output)[-1] == ("uncertain", "unverified_claim")


def test_its_spans_keep_their_ids_and_get_what_its_events_say():
    output = replay(CONTENT)
    scopes = (
        scope for line in requests_of(CONTENT) for each in line.get("resourceSpans", ()) for scope in each["scopeSpans"]
    )
    assert {each["spanId"] for scope in scopes for each in scope["spans"]} < {each.span_id for each in output.spans}
    assert len({each.trace_id for each in output.spans}) == 1
    call, tool = output.of("chat")[0], output.of("execute_tool")[0]
    assert (call[names.RESPONSE_ID], call[names.PROVIDER]) == ("ZE1wNILXORvuNe2fFUIHLJ", "gcp.gemini")
    assert repr(call["gen_ai.request.temperature"]) == "1.0"
    assert json.loads(call[names.OUTPUT_MESSAGES])[0]["role"] == "assistant"
    assert [each["name"] for each in json.loads(call[names.TOOL_DEFINITIONS])][:1] == ["read_file"]
    assert [key for key, value in call.attributes.items() if value is None or key == "server.address"] == []
    assert (json.loads(tool[names.TOOL_ARGUMENTS])["command"], tool[names.ERROR_TYPE]) == ("npm test", "nonzero_exit")
    assert "FAIL total" in tool[names.TOOL_RESULT]
    assert tool[names.TOOL_CALL_ID].startswith("run_shell_command__")
    replies = [each for each in output.events if each.name == "gemini_cli.api_response"]
    assert [each.span_id for each in replies] == [each.span_id for each in output.of("chat") if not each.failed]


def test_the_history_is_stored_once_a_call():
    output = replay(DEFAULT)
    assert all("was charged" in each[names.INPUT_MESSAGES] for each in output.of("chat"))
    told = [each.name for each in output.events if "was charged" in repr(each.attributes)]
    assert told == ["gemini_cli.user_prompt"]  # The turn's start keeps the prompt, for as long as the turn is open.


def test_the_prompt_on_the_command_line_goes():
    assert "was charged" in PRIVATE.read_text()
    assert "was charged" not in replay(PRIVATE).text


@pytest.mark.parametrize("keep", ["false", "true"])
def test_no_copy_of_content_is_left_that_the_user_does_not_want(keep):
    redact = "{store: {messages: false, tools: false}}"
    text = replay(
        CONTENT, config=f"processors: {{normalize: {{keep_original: {keep}}}, redact: {redact}, assemble: }}"
    ).text
    assert [each for each in ("was charged", "npm test", "Tom Okafor", "careful coding") if each in text] == []


def test_the_users_name_for_the_agent_wins_over_the_products():
    config = "processors: {normalize: , identity: {name: {default: fixer}}, redact: , assemble: }"
    assert {each[names.AGENT_NAME] for each in replay(DEFAULT, config=config).spans} == {"fixer"}


def test_a_slow_call_is_one_span_and_its_chunks_one_message():
    parts = [{"text": "hm", "thought": True}, {"text": "It is "}, {"text": "done."}]
    [call] = replay(model_call(1, 100, 1, *parts)).of("chat")
    assert (call.span_id[-1], call[names.INPUT_TOKENS], names.INPUT_MESSAGES in call) == ("1", 100, True)
    assert json.loads(call[names.OUTPUT_MESSAGES])[0]["parts"] == [{"type": "text", "content": "It is done."}]


def test_content_that_the_client_cut_comes_from_the_events():
    lines = model_call(1, 2, 1, **{names.INPUT_MESSAGES: '[{"role": "us...[TRUNCATED: original length 10001]'})
    [message] = json.loads(replay(lines).of("chat")[0][names.INPUT_MESSAGES])
    assert message["parts"] == [{"type": "text", "content": "hi"}]


def test_side_calls_that_overlap_keep_their_own_usage_and_end_no_turn():
    main, side = model_call(1, 4, 1, tokens=100), model_call(2, 5, 2, {"text": "{}"}, role="utility_router", tokens=7)
    output = replay([event(0, "user_prompt"), main[0], side[0], *main[1:], *side[1:]])
    assert [(each[names.INPUT_TOKENS], each.get(names.ASIDE)) for each in output.of("chat")] == [(100, None), (7, True)]
    assert verdicts(output)[-1][1] == "window_open"


def test_an_answer_that_more_work_follows_ends_no_turn():
    first = [event(0, "user_prompt"), *model_call(1, 2, 1, {"text": "Next I will look."})]
    output = replay([*first, *model_call(3, 4, 2, {"functionCall": {"name": "t"}})])
    [turn] = output.of("invoke_agent")
    assert names.OUTPUT_MESSAGES not in turn
    assert "unverified_claim" not in [reason for _, reason in verdicts(output)]


def test_each_prompt_is_a_turn():
    turns = [[event(n, "user_prompt"), *model_call(n + 1, n + 2, n, {"text": "Done."})] for n in (1, 5, 300)]
    output = replay([line for turn in turns for line in turn])
    assert [output.parent(each) for each in output.of("chat")] == output.of("invoke_agent")


@pytest.mark.parametrize("arrange", [list, spans_first])
def test_parallel_calls_of_one_tool_find_their_own_spans(arrange):
    events = [tool_event(3, 9, {"n": n}, success=n != 2) for n in (1, 2, 3)]
    output = replay(arrange([*events, *(tool_span(n, 2 + order, n, 9, {"n": n}) for order, n in enumerate((2, 3, 1)))]))
    assert [each.failed for each in output.of("execute_tool")] == [False, True, False]


@pytest.mark.parametrize(("text", "stuck"), [("same\nProcess Group PGID: {}", True), ("{} left", False)])
def test_a_loop_is_stuck_though_its_process_ids_differ(text, stuck):
    calls = [(tool_event(n, n + 100, {}), tool_span(n - 1, n, n, n + 100, {}, text.format(n))) for n in range(2, 10)]
    assert (("stuck", "repeating") in verdicts(replay([line for call in calls for line in call]))) is stuck


def test_a_refused_call_has_its_approval_and_one_that_failed_validation_is_counted():
    refused = tool_event(1, 9, {}, False, decision="reject")
    output = replay([refused, tool_event(2, 10, {}, False, error_type="invalid_tool_params")])
    tools, [approval] = output.of("execute_tool"), output.of("tool_approval")
    assert [each[names.ERROR_TYPE] for each in tools] == ["denied", "invalid_tool_params"]
    assert (approval[names.APPROVAL_DECISION], output.parent(approval)) == ("denied", tools[0])


def test_a_subagent_has_its_name_in_its_callers_trace_and_run():
    work = model_call(2, 3, 4, {"text": "Found."}, role="subagent", parent=3, trace=1)
    inner = [tool_span(3, 4, 6, 5, {}, trace=1), span("schedule_tool_calls", 3, 4, 5, 3, 1), tool_event(4, 5, {})]
    ends = [span("agent_call", 1, 5, 3, 2, 1), tool_span(1, 5, 2, 1, {}), span("schedule_tool_calls", 1, 5, 1)]
    output = replay([event(0, "user_prompt"), event(1, "agent.start", 3, agent_name="scout"), *work, *inner, *ends])
    outer, subagent = output.of("invoke_agent")
    assert (subagent.name, turn_of(output, output.parent(subagent))) == ("invoke_agent scout", outer)
    assert [each[names.AGENT_NAME] for each in output.of(*CALLS)] == ["gemini-cli", "scout", "scout"]
    assert {(each[names.AGENT_NAME], each["agent.health.reason"]) for each in output.health} <= {
        ("gemini-cli", "window_open"),
        ("gemini-cli", "progress"),
    }


def test_setup_is_json_with_the_token():
    text = client_for("gemini").setup(Connection("http://127.0.0.1:9", token="t")).text
    telemetry = json.loads(text)["telemetry"]
    assert (telemetry["otlpEndpoint"], telemetry["otlpHeaders"]) == (
        "http://127.0.0.1:9",
        {"Authorization": "Bearer t"},
    )
