import json
import shutil
import sqlite3
from contextlib import closing

import cramjam
import pytest

from agentcol.collector.agents import names
from agentcol.collector.model.times import format_time
from support import otlp_json as otlp
from support.backend import eventually
from support.collector import InProcess
from support.replay import RECORDINGS, replay
from support.truth import CALLS, final_records, verdicts
from support.variations import requests_of

FOLDER = RECORDINGS / "openclaw"
VERSIONS = ("2026.4.27", "2026.9.6")
HEADER = {"type": "session", "version": 3, "id": "s1", "timestamp": format_time(int(otlp.nanos(0)))}
SHAPE = [["chat", "read", "chat", "exec", "read", "chat"], ["chat"]]


def recording(version, format):
    return FOLDER / f"{version}-tools.{format}.jsonl"


def line(time, role, **fields):
    stamp = int(otlp.nanos(time))
    message = {"role": role, "timestamp": stamp // 10**6 - 500, **fields}
    return {"type": "message", "id": str(time), "parentId": None, "timestamp": format_time(stamp), "message": message}


def reply(time, reason, *content, **fields):
    fields = {"provider": "p", "model": "m", "usage": {"input": 10, "output": 1}} | fields
    return line(time, "assistant", stopReason=reason, content=list(content), **fields)


def tool_use(time, text="same", seconds=1, **details):
    asked = {"type": "toolCall", "id": f"c{time}", "name": "exec", "arguments": {"command": "make"}}
    result = {"toolCallId": f"c{time}", "toolName": "exec", "content": [{"type": "text", "text": text}]}
    return [reply(time, "toolUse", asked), line(time + seconds, "toolResult", details=details, **result)]


def shape(spans):
    """The calls of each turn, from `SpanRecord`s or a replay's spans."""
    ordered = sorted(spans, key=lambda s: (s.message.start_time_unix_nano, s.message.name))
    turns = [s.message.span_id for s in ordered if s.message.name.startswith("invoke_agent")]
    calls = [s.message for s in ordered if s.message.name.startswith(CALLS)]
    label = {"chat gpt-4o-mini": "chat", "execute_tool read": "read", "execute_tool exec": "exec"}
    return [sorted(label[call.name] for call in calls if call.parent_span_id == turn) for turn in turns]


def assert_whole(spans):
    assert shape(spans) == [sorted(turn) for turn in SHAPE]
    assert sum(span.attributes.get(names.INPUT_TOKENS) or 0 for span in spans) == 6900


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("formats", [["transcript"], ["trajectory"], ["transcript", "trajectory"]])
@pytest.mark.parametrize("one_after_another", [None, list, reversed])
def test_either_log_or_both_give_each_turn_and_call_once(version, formats, one_after_another):
    paths = [recording(version, format) for format in formats]
    if one_after_another:
        # A backlog is read file by file. The header leads, as the first line of a transcript does.
        header = [requests_of(recording(version, "transcript"))[0]]
        paths = [header + [each for path in one_after_another(paths) for each in requests_of(path)]]
    output = replay(*paths)
    assert_whole(output.spans)
    first, second = output.of("invoke_agent")
    assert "ORD-20481" in first[names.INPUT_MESSAGES]
    assert "I sent a receipt" in first[names.OUTPUT_MESSAGES]
    assert (first.failed, second.failed, second[names.ERROR_TYPE]) == (False, True, "400")
    assert {span.get(names.ERROR_TYPE) for span in output.of("execute_tool")} == {None, "tool_error", "nonzero_exit"}
    assert all(names.TOOL_FINGERPRINT in span for span in output.of("execute_tool"))
    assert verdicts(output)[-1] == ("uncertain", "turn_failed")
    assert "user-123" not in output.text


def test_the_agent_is_named_by_the_trajectory_or_the_transcripts_path(tmp_path):
    copy = tmp_path / "agents/work/sessions/s.jsonl"
    copy.parent.mkdir(parents=True)
    shutil.copy(recording(VERSIONS[0], "transcript"), copy)
    for path, agent in ((copy, "work"), (recording(VERSIONS[0], "trajectory"), "main")):
        identities = {(s[names.AGENT_NAME], s[names.AGENT_ID], s[names.CONVERSATION_ID]) for s in replay(path).spans}
        assert identities == {(agent, agent, "f763066a-1fc0-44bc-a76c-b352391ec4f5")}


@pytest.mark.parametrize("format", ["otlp", "transcript"])
def test_a_slow_call_is_not_stuck(format):
    output = replay(FOLDER / f"2026.4.27-slow.{format}.jsonl")
    [call] = output.of("chat")
    assert round((call.end - call.start) / 1e9) == 65
    assert not any(record["agent.health.alert"] for record in output.health)
    assert len({record[names.RUN_ID] for record in output.health}) == 1


@pytest.mark.parametrize(
    ("use", "stuck"),
    [
        (lambda n: tool_use(n, exitCode=1), True),
        (lambda n: tool_use(n, exitCode=0), True),
        (lambda n: tool_use(n, seconds=45, exitCode=1), True),
        (lambda n: tool_use(n, f"{n} left"), False),
        (lambda n: tool_use(n, status="running"), False),
    ],
)
def test_a_loop_is_stuck_and_polling_is_not(use, stuck):
    lines = [HEADER, line(1, "user", content="go"), *(each for n in range(2, 400, 50) for each in use(n))]
    assert (("stuck", "repeating") in verdicts(replay(lines))) is stuck


def test_a_retry_stays_in_its_turn():
    output = replay([HEADER, line(1, "user", content="go"), reply(2, "error", errorMessage="529"), reply(5, "stop")])
    [turn] = output.of("invoke_agent")
    assert (turn.failed, [span.failed for span in output.of("chat")]) == (False, [True, False])
    assert "turn_failed" not in [reason for _, reason in verdicts(output)]


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ([reply(2, "stop")], "unverified_claim"),
        ([reply(2, "aborted")], "window_open"),
        ([*tool_use(2, status="approval-pending"), reply(4, "stop")], "dependency"),
    ],
)
def test_only_a_turn_that_is_finished_is_a_claim(ending, reason):
    assert verdicts(replay([HEADER, line(1, "user", content="go"), *ending]))[-1][1] == reason


def test_its_own_cost_is_taken_and_its_own_messages_are_no_calls():
    priced = reply(2, "stop", usage={"input": 1, "cacheRead": 2, "cacheWrite": 4, "cost": {"total": 0.5}})
    [call] = replay([HEADER, priced, reply(3, "stop", provider="openclaw", model="delivery-mirror")]).of("chat")
    assert (call[names.INPUT_TOKENS], call[names.COST]) == (7, 0.5)


@pytest.mark.parametrize("cut", [lambda history: [*history[:3], {"truncated": True}], lambda history: "[Truncated]"])
def test_a_history_that_was_cut_gives_no_calls_but_the_runs_totals(cut):
    lines = requests_of(recording(VERSIONS[1], "trajectory"))[:13]
    lines[10]["data"]["messagesSnapshot"] = cut(lines[10]["data"]["messagesSnapshot"])
    output = replay(lines)
    assert shape(output.spans) == [["exec", "read", "read"]]
    assert [each[names.TOTAL_INPUT_TOKENS] for each in output.events if names.TOTAL_INPUT_TOKENS in each] == [6900]


def test_a_fork_does_not_count_its_parents_calls_again():
    lines = [HEADER | {"parentSession": "s0.jsonl"}, reply(-5, "stop"), line(1, "user", content="go"), reply(2, "stop")]
    assert len(replay(lines).of("chat")) == 1


def test_transcripts_that_are_joined_keep_their_sessions():
    output = replay([HEADER, reply(2, "stop"), HEADER | {"id": "s2"}, reply(2, "stop")])
    assert sorted(span[names.CONVERSATION_ID] for span in output.of("chat")) == ["s1", "s2"]


def test_a_type_of_line_that_is_new_is_contact_without_its_content():
    output = replay([HEADER, line(1, "user") | {"type": "memo", "message": None, "text": "private"}])
    assert (output.rejections, output.spans, "private" in output.text) == ([], [], False)
    assert "openclaw.memo" in [each.name for each in output.events]


def test_a_bad_line_costs_that_line():
    step = requests_of(recording(VERSIONS[0], "trajectory"))[0]
    bad = [reply(1, "stop") | {"timestamp": "soon"}, step | {"sessionId": None}, reply(2, "stop") | {"message": [1]}]
    output = replay([HEADER, *bad, reply(3, "stop", usage="none", model=7)])
    assert [(each.line, each.reason.split("`")[1]) for each in output.rejections] == [
        (2, "timestamp"),
        (3, "sessionId"),
    ]
    assert (len(output.of("chat")), output.stats.problems()) == (1, [])


@pytest.mark.parametrize("version", VERSIONS)
def test_the_gateways_log_makes_no_run_and_its_content_can_be_left_out(version):
    output = replay(recording(version, "log"))
    assert (len(output.events), output.health) == (len(requests_of(recording(version, "log"))), [])
    [failed] = [each for each in output.events if "read failed" in each.body]
    assert (failed.message.severity_text, len(failed.trace_id)) == ("ERROR", 32)
    text = replay(recording(version, "log"), config="processors: {normalize: , redact: {store: {tools: false}}}").text
    assert ("missing.txt" in text, "sent a receipt" in text, "gateway ready" in text) == (False, False, False)


def test_each_run_span_is_a_turn_and_a_run():
    output = replay(recording(VERSIONS[0], "otlp"))
    assert shape(output.spans) == [sorted(turn) for turn in SHAPE]
    assert {each[names.RUN_ID] for each in output.health} == {each.trace_id for each in output.of("invoke_agent")}
    assert [each[names.ERROR_TYPE] for each in output.spans if each.name == "openclaw.exec"] == ["nonzero_exit"]


def test_the_spans_that_the_latest_version_documents():
    def span(name, id, **attributes):
        return otlp.span(name, id, id + 1, attributes, trace=1, id=id, parent=0 if id == 9 else 9)

    usage = {names.OPERATION: "chat", names.REQUEST_MODEL: "m", names.INPUT_TOKENS: 50}
    blocked = {"openclaw.toolName": "exec", "openclaw.outcome": "blocked", "openclaw.content.tool_input": '{"a":1}'}
    sent = otlp.spans(
        "openclaw",
        span("chat m", 1, **usage),
        span("openclaw.tool.execution", 2, **blocked),
        span("openclaw.model.usage", 3, **usage, **{"openclaw.tokens.input": 50}),
        span("openclaw.run", 9, **{"openclaw.outcome": "error"}),
    )
    output = replay([sent])
    [tool], [turn] = output.of("execute_tool"), output.of("invoke_agent")
    assert (len(output.of("chat")), output.total(names.INPUT_TOKENS), turn.failed) == (1, 50, True)
    assert (tool[names.ERROR_TYPE], tool[names.TOOL_ARGUMENTS]) == ("denied", '{"a":1}')


def running(backend, data, receivers=None):
    config = {
        "processors": dict.fromkeys(("normalize", "identity", "redact", "assemble")),
        "exporters": {"otlp_http": {"endpoint": backend.url}},
    }
    config["processors"]["assemble"] = {"hold": "200ms"}
    return InProcess(config | ({"receivers": receivers} if receivers else {}), data)


def assert_delivered(backend):
    eventually(lambda: len(backend.spans) >= 9)
    assert_whole(backend.spans)
    return {span.attributes.text(names.AGENT_NAME) for span in backend.spans}


@pytest.mark.parametrize(("format", "agent"), [("transcript", "claw"), ("trajectory", "main")])
def test_a_log_can_be_posted(backend, tmp_path, format, agent):
    with running(backend, tmp_path) as collector:
        assert collector.post("/v1/events?agent=claw", recording(VERSIONS[1], format).read_bytes()).status == 200
        assert assert_delivered(backend) == {agent}


def test_files_are_followed_through_a_half_written_line_and_a_restart(backend, tmp_path):
    sessions = tmp_path / "agents/main/sessions"
    sessions.mkdir(parents=True)
    whole = {
        sessions / f"s{suffix}.jsonl": recording(VERSIONS[0], format).read_bytes()
        for suffix, format in (("", "transcript"), (".trajectory", "trajectory"))
    }
    receivers = {"filelog": {"include": [f"{tmp_path}/agents/*/sessions/*.jsonl"], "start_at": "beginning"}}
    for path, data in whole.items():
        path.write_bytes(data[: 2500 if len(data) < 5000 else 20000])
    with running(backend, tmp_path / "data", receivers):
        eventually(lambda: backend.spans)
    for path, data in whole.items():
        with path.open("ab") as file:
            file.write(data[path.stat().st_size :])
    with running(backend, tmp_path / "data", receivers) as collector:
        assert (assert_delivered(backend), collector.problems()) == ({"main"}, [])


def test_the_database_is_followed_while_it_is_written(backend, tmp_path):
    path = tmp_path / "agents/main/agent/openclaw-agent.sqlite"
    path.parent.mkdir(parents=True)
    tables = {"transcript_events": "transcript", "trajectory_runtime_events": "trajectory"}
    followed = [{"table": table, "column": "event_json", "session_column": "session_id"} for table in tables]
    followed[0]["zstd_column"] = "event_zstd"
    receivers = {"filelog": {"include": [str(path)], "sqlite": followed, "poll_interval": "5ms"}}
    rows = [(each, table) for table, format in tables.items() for each in requests_of(recording(VERSIONS[1], format))]
    rows.sort(key=lambda row: row[0].get("ts") or row[0]["timestamp"])
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        for table in tables:
            columns = "session_id TEXT, seq INTEGER, event_json TEXT, event_zstd BLOB, PRIMARY KEY (session_id, seq)"
            database.execute(f"CREATE TABLE {table} ({columns})")
        with running(backend, tmp_path / "data", receivers) as collector:
            for seq, (row, table) in enumerate(rows):
                text = json.dumps(row)
                packed = table == "transcript_events" and seq % 2
                values = (None, bytes(cramjam.zstd.compress(text.encode()))) if packed else (text, None)
                database.execute(f"INSERT INTO {table} VALUES ('s', ?, ?, ?)", (seq, *values))
                if row.get("type") == "tool.result":
                    eventually(lambda row=row: row["data"]["toolCallId"] in called(backend))
            assert (assert_delivered(backend), collector.problems()) == ({"main"}, [])


def called(backend):
    return [span.attributes.text(names.TOOL_CALL_ID) for span in backend.spans]


@pytest.mark.parametrize("logs", [["transcript"], ["trajectory"], ["transcript", "trajectory"]])
@pytest.mark.parametrize("order", ["by time", "spans first", "logs first"])
def test_spans_and_run_logs_together_count_each_call_once(logs, order):
    paths = [recording(VERSIONS[0], format) for format in (*logs, "otlp")]
    if order != "by time":
        header = requests_of(recording(VERSIONS[0], "transcript"))[:1]
        files = paths if order == "logs first" else paths[::-1]
        paths = [header + [each for path in files for each in requests_of(path)]]
    output = replay(*paths)
    turns, calls = output.of("invoke_agent"), output.of(*CALLS)
    assert_whole(turns + calls)
    assert len(calls) == 7
    duplicates = sorted(each[names.DUPLICATE_OF] for each in output.spans if names.DUPLICATE_OF in each)
    assert duplicates == sorted(each.span_id for each in turns + calls)
    assert sum(point.value for point in output.metrics if point.name == "agentcol.calls") == len(turns + calls)
    assert len(final_records(output)) == 1


def test_the_spans_of_a_gateway_whose_logs_are_not_followed_still_count():
    output = replay(FOLDER / "2026.4.27-slow.otlp.jsonl", recording(VERSIONS[0], "transcript"))
    assert len(output.of("chat")) == 1 + 4
