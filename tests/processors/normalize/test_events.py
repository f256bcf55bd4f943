import json

import pytest

from agentcol.collector.agents import names
from support.replay import replay

START = 1784894400


def event(second, type, **fields):
    return {"time": START + second, "agent": "publisher", "run": "r-17", "type": type, **fields}


def log(name, second, **fields):
    attributes = [{"key": f"agent.{key}", "value": value} for key, value in fields.items()]
    record = {"eventName": name, "timeUnixNano": str((START + second) * 10**9), "attributes": attributes}
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": "publisher"}}]}
    return {"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [record]}]}]}


TURN = [
    event(0, "turn.start", input="Publish it", conversation="c-1"),
    event(2, "model", model="small", input_tokens=100, output_tokens=7, cost_usd=0.5, duration_ms=1500, team="web"),
    event(3, "tool", tool="upload", call_id="t1", arguments={"path": "a"}, error="quota"),
    event(4, "turn.end", output="Done"),
]


@pytest.mark.parametrize("lines", [TURN, [TURN], TURN[1:3] + TURN[:1] + TURN[3:]], ids=["lines", "array", "late start"])
def test_a_turn_becomes_one_trace(lines):
    output = replay(lines)
    (root,), (chat,), (tool,) = output.of("invoke_agent"), output.of("chat"), output.of("execute_tool")
    assert [span.name for span in (root, chat, tool)] == ["invoke_agent publisher", "chat small", "execute_tool upload"]
    assert output.parent(chat) is output.parent(tool) is root
    assert (root.end - root.start, chat.end - chat.start) == (4 * 10**9, 15 * 10**8)
    assert (chat[names.INPUT_TOKENS], chat[names.COST], chat["agent.team"]) == (100, 0.5, "web")
    assert (root[names.TOTAL_INPUT_TOKENS], root.failed) == (100, False)
    assert json.loads(root[names.OUTPUT_MESSAGES])[0]["parts"] == [{"type": "text", "content": "Done"}]
    assert (tool.message.status.message, tool[names.TOOL_ARGUMENTS]) == ("quota", '{"path":"a"}')


def test_turns_in_one_request_stay_apart():
    later = [line | {"time": line["time"] + 10} for line in TURN]
    output = replay([TURN + later])
    assert [output.parent(chat) for chat in output.of("chat")] == output.of("invoke_agent")


def test_a_root_comes_after_silence_and_a_later_call_still_joins_it():
    output = replay([TURN[0], TURN[1], event(500, "tool", tool="slow")])
    assert [span.name for span in output.spans[:3]] == ["chat small", "invoke_agent publisher", "execute_tool slow"]
    assert output.parent(output.spans[2]) is output.spans[1]


def test_only_an_id_makes_a_second_event_a_repeat():
    assert len(replay([TURN[2], TURN[2]]).of("execute_tool")) == 2
    assert len(replay([TURN[2] | {"id": "e1"}] * 2).of("execute_tool")) == 1


def test_otlp_log_events_mean_the_same():
    run = {"stringValue": "r-17"}
    output = replay(
        [
            log("agent.tool", 1, run=run, tool={"stringValue": "upload"}),
            log("agent.done", 2, run=run),
            log("agent.outcome", 3, run=run, passed={"boolValue": False}),
        ]
    )
    assert [span.name for span in output.of("execute_tool")] == ["execute_tool upload"]
    assert output.health[-1]["agent.health.state"] == "false_success"


def test_an_unknown_type_is_kept_and_is_contact():
    output = replay([event(0, "deploy", target="eu")])
    assert (output.events[0].name, output.events[0]["agent.target"]) == ("agent.deploy", "eu")
    assert output.health[-1][names.RUN_ID] == "r-17"


@pytest.mark.parametrize(
    "time",
    ["2026-07-24T12:00:00Z", "2026-07-24 14:00:00+02:00", "2026-07-24t12:00:00", START, START * 1000, str(START)],
)
def test_a_time_may_be_spelled_in_many_ways(time):
    output = replay([{"Time": time, "AGENT": "a", "Type": "Heartbeat"}])
    assert (output.events[0].name, output.events[0].time) == ("agent.heartbeat", START * 10**9)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"agent": "a"}, "`type` is missing"),
        ({"type": "done"}, "`agent` is missing"),
        (event(0, "done", time="07/08/2026"), "`time`: expected a time"),
        (event(0, "done", time=-1), "`time`: expected a time"),
        (event(0, "done", run={}), "`run`: expected a string"),
        (event(0, "progress", value="many"), "`value`: expected a number"),
        (event(0, "outcome"), "`passed` is missing"),
        (event(0, "wait", due=30), "`due`: a duration needs its unit"),
        (event(0, "model", input_tokens=-1), "`input_tokens`"),
        (event(0, "tool"), "`tool` is missing"),
        (event(0, "health"), "cannot be reported"),
        (42, "neither OTLP nor an event"),
    ],
)
def test_a_bad_event_is_named_and_costs_only_itself(bad, message):
    output = replay([TURN[1], bad, TURN[2]])
    (rejection,) = output.rejections
    assert (rejection.line, message in rejection.reason) == (2, True)
    assert len(output.of("chat", "execute_tool")) == 2
