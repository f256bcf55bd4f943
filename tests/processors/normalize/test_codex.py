import json
import tomllib
from itertools import count

import pytest

from agentcol.collector.agents import names
from agentcol.collector.launch.client import Connection, Launch, LaunchError, client_for
from support import otlp_json as otlp
from support.replay import RECORDINGS, replay
from support.truth import CALLS, turn_of, verdicts
from support.variations import ARRANGEMENTS, requests_of, spans_first

DEFAULT, TRACED = (RECORDINGS / "codex" / f"edit-{name}.jsonl" for name in ("default", "content"))
CHAIN = "processors: {normalize: , identity: , redact: {store: {%s}}, assemble: }"
serial = count(1)


def event(time, name, trace=0, **attributes):
    attributes = {"event.name": f"codex.{name}", "conversation.id": "c1", "model": "m", **attributes}
    record = {"observedTimeUnixNano": otlp.nanos(time), "attributes": otlp.pairs(attributes), **otlp.ids(trace, 1)}
    return otlp.logs("codex_exec", "codex_otel.log_only", record)


def request(time, status=200, trace=0):
    return event(time, "api_request", trace, duration_ms="500", **{"http.response.status_code": status})


def completed(time, **attributes):
    attributes = attributes or {"input_token_count": "100", "output_token_count": "10"}
    return event(time, "sse_event", **{"event.kind": "response.completed"}, **attributes)


def result(time, output, tool="exec_command", call="", **more):
    fields = {"arguments": '{"cmd": "make"}', "success": "true", "duration_ms": "100"} | more
    return event(time, "tool_result", tool_name=tool, call_id=call or f"call_{next(serial)}", output=output, **fields)


def shell(status, text="same"):
    n = next(serial)
    return f"Chunk ID: {n:06x}\nWall time: 0.{n} seconds\nProcess {status}\nOriginal token count: 1\nOutput:\n{text}"


def script(**printed):
    n = next(serial)
    returned = json.dumps({"chunk_id": f"{n:06x}", "wall_time_seconds": n / 7, **printed}, separators=(",", ":"))
    return f"Script completed\nWall time 0.{n} seconds\nOutput:\n\n{returned}"


def turn_span(start, end, trace, *, interrupted=False):
    attributes = {"thread.id": "c1"} | ({} if interrupted else {"codex.turn.token_usage.input_tokens": 100})
    return otlp.spans("codex_exec", otlp.span("session_task.turn", start, end, attributes, trace=trace, id=trace))


@pytest.mark.parametrize("arrange", ARRANGEMENTS)
def test_each_call_is_one_span_of_the_turn_however_it_is_told(arrange):
    output = replay(arrange(requests_of(TRACED)))
    [turn] = output.of("invoke_agent")
    assert [output.parent(span) for span in output.of(*CALLS)] == [turn] * 8
    assert [span.get(names.OUTPUT_TOKENS) for span in output.of("chat")] == [146, 311, None, 176, 90]
    assert [span.get(names.ERROR_TYPE) for span in output.of("chat")] == [None, None, "500", None, None]
    assert (turn[names.TOTAL_INPUT_TOKENS], output.total(names.REASONING_TOKENS)) == (43067, 145)
    assert "was charged the wrong total" in turn[names.INPUT_MESSAGES]


def test_the_turn_joins_the_clients_trace_whose_spans_keep_no_usage():
    output = replay(TRACED)
    [native] = [span for span in output.spans if span.name == "session_task.turn"]
    assert output.of("invoke_agent")[0].trace_id == native.trace_id
    assert len(output.spans) == 105 + 9
    others = [span for span in output.spans if not span.operation]
    assert [key for span in others for key in span.attributes if "usage" in key] == []
    assert verdicts(output)[-1] == ("uncertain", "unverified_claim")
    assert len({record[names.RUN_ID] for record in output.health}) == 1


def test_events_get_their_time_and_their_name():
    [prompt] = [each for each in replay(DEFAULT).events if each.get("event.name") == "codex.user_prompt"]
    assert prompt.name == "codex.user_prompt"
    assert prompt.message.time_unix_nano == prompt.message.observed_time_unix_nano > 0


def test_a_withheld_prompt_is_no_message_and_tool_content_can_be_left_out():
    assert names.INPUT_MESSAGES not in replay(DEFAULT).of("invoke_agent")[0]
    assert "npm test" in replay(DEFAULT).text
    for config in (CHAIN, CHAIN.replace("normalize: ", "normalize: {keep_original: true}")):
        assert "npm test" not in replay(DEFAULT, config=config % "tools: false").text


def test_a_reply_that_streams_for_minutes_is_one_call_of_that_length():
    output = replay([event(0, "user_prompt"), request(1), event(90, "turn_ttft"), completed(200)])
    [call] = output.of("chat")
    assert (call.end - call.start, call[names.INPUT_TOKENS]) == (199_500_000_000, 100)
    assert output.parent(call).end == call.end


def test_a_broken_stream_fails_its_call_and_the_retry_has_the_usage():
    broken = completed(2, **{"error.message": "stream disconnected"})
    output = replay([request(1), broken, event(3, "websocket_request", duration_ms="2"), completed(4)])
    assert [(span.failed, span.get(names.INPUT_TOKENS)) for span in output.of("chat")] == [(True, None), (False, 100)]


def test_warming_up_costs_but_is_no_turn_and_other_requests_are_no_calls():
    warm = [event(0, "websocket_request"), completed(1, input_token_count="900", output_token_count="0")]
    models = event(2, "api_request", endpoint="/models")
    output = replay([*warm, models, event(3, "user_prompt"), request(4), completed(5)])
    assert [span.get(names.ASIDE) for span in output.of("chat")] == [True, None]
    assert len(output.of("invoke_agent")) == 1


@pytest.mark.parametrize(
    ("tool", "text", "failed"),
    [
        ("exec_command", shell("exited with code 2"), True),
        ("exec_command", shell("exited with code 0", "Process exited with code 1"), False),
        ("shell_command", "Exit code: 1\nWall time: 0 seconds\nOutput:\nno", True),
        ("shell", '{"output":"no","metadata":{"exit_code":1,"duration_seconds":0.1}}', True),
        ("exec", script(exit_code=1), True),
        ("exec", "Script failed\nWall time 0.0 seconds\nOutput:\n", True),
        ("read_notes", "Exit code: 1\nOutput:\nof some other day", False),
    ],
)
def test_failure_is_read_from_the_clients_own_heading(tool, text, failed):
    assert replay([result(1, text, tool)]).of("execute_tool")[0].failed is failed


def test_a_script_fails_with_its_command_whatever_it_prints():
    def scripted(time, code):
        inner = result(time, shell(f"exited with code {code}"), call=f"exec-{time}")
        return [inner, result(time + 1, "Script completed\nWall time 1 seconds\nOutput:\n", "exec")]

    lines = [*scripted(1, 0), *scripted(3, 1), *scripted(5, 0)]
    records = [line["resourceLogs"][0]["scopeLogs"][0]["logRecords"][0] for line in lines]
    for sent in (lines, [otlp.logs("codex_exec", "codex_otel.log_only", *records)]):
        assert [span.failed for span in replay(sent).of("execute_tool")] == [False, True, False]


@pytest.mark.parametrize(
    ("tool", "output", "stuck"),
    [
        ("exec_command", lambda: shell("exited with code 1"), True),
        ("exec_command", lambda: shell("exited with code 0"), True),
        ("exec", lambda: script(exit_code=0, output="same"), True),
        ("exec_command", lambda: shell("exited with code 0", f"{next(serial)} left"), False),
        ("write_stdin", lambda: shell("running with session ID 7", ""), False),
        ("exec", lambda: script(session_id=7, output=""), False),
    ],
)
def test_a_loop_is_stuck_though_its_timings_differ_and_polling_is_not(tool, output, stuck):
    steps = [(request(n), completed(n + 1), result(n + 2, output(), tool)) for n in range(1, 40, 5)]
    states = verdicts(replay([event(0, "user_prompt"), *(line for step in steps for line in step)]))
    assert (("stuck", "repeating") in states) is stuck


def test_an_approval_is_a_span_only_where_someone_was_asked_or_refused():
    def decided(time, decision, source, **more):
        call = {"tool_name": "exec_command", "call_id": f"call_d{time}"}
        told = event(time, "tool_decision", decision=decision, source=source, **call)
        return [told, result(time + 1, "text", call=call["call_id"], **more)]

    refused = decided(5, "denied", "User", success="false")
    output = replay([*decided(1, "approved", "Config"), *decided(3, "approved_for_session", "User"), *refused])
    tools, approvals = output.of("execute_tool"), output.of("tool_approval")
    assert [span.get(names.ERROR_TYPE) for span in tools] == [None, None, "denied"]
    assert [(span[names.APPROVAL_DECISION], output.parent(span)) for span in approvals] == [
        ("approved", tools[1]),
        ("denied", tools[2]),
    ]


@pytest.mark.parametrize("arrange", [list, spans_first])
@pytest.mark.parametrize(
    ("status", "interrupted", "reason"),
    [(200, False, "unverified_claim"), (400, False, "turn_failed"), (200, True, "window_open")],
)
def test_the_turns_span_tells_how_it_ended(arrange, status, interrupted, reason):
    first = [event(1, "user_prompt", 1), request(2, trace=1), completed(3), turn_span(0, 4, 1)]
    second = [event(6, "user_prompt", 2), request(7, status, 2), *([completed(8)] if status == 200 else [])]
    output = replay(arrange([*first, *second, turn_span(5, 9, 2, interrupted=interrupted)]))
    assert verdicts(output)[-1][1] == reason
    assert [turn_of(output, span).trace_id[-1] for span in output.of("chat")] == ["1", "2"]
    assert [span.failed for span in output.of("invoke_agent")] == [False, status == 400]


def test_two_conversations_do_not_share_their_calls():
    other = {"conversation.id": "c2"}
    lines = [request(1), event(2, "api_request", **other), completed(3)]
    lines.append(completed(4, input_token_count="7", output_token_count="1", **other))
    assert [(s[names.CONVERSATION_ID], s[names.INPUT_TOKENS]) for s in replay(lines).of("chat")] == [
        ("c1", 100),
        ("c2", 7),
    ]


def test_exec_keeps_the_token_off_the_command_line_and_setup_is_toml(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    client, connection = client_for("/bin/codex"), Connection("http://127.0.0.1:9", token='se"cret')
    command = client.prepare(Launch(["codex", "exec", "hi"], {}), connection, tmp_path).command
    assert (command[-2:], "cret" in " ".join(command)) == (["exec", "hi"], False)
    assert tomllib.loads(command[2])["otel"]["exporter"]["otlp-http"]["endpoint"] == "http://127.0.0.1:9/v1/logs"
    exporter = tomllib.loads(client.setup(connection).text)["otel"]["trace_exporter"]["otlp-http"]
    assert exporter["headers"] == {"Authorization": 'Bearer se"cret'}

    (tmp_path / "config.toml").write_text('\ufeff[otel]\r\nexporter = { otlp-grpc = { endpoint = "x" } }\r\n')
    with pytest.raises(LaunchError, match="otlp-grpc"):
        client.prepare(Launch(["codex"], {}), connection, tmp_path)
