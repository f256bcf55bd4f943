"""The built-in descriptions, on the recordings of their runtimes."""

import json
import random
from functools import cache

import pytest

from agentcol.collector.agents import names
from agentcol.collector.model.attributes import from_json
from agentcol.collector.plugins.stats import Stat
from support.agent_spans import request, span
from support.collector import InProcess
from support.frameworks import FRAMEWORKS, path_of, shortfalls
from support.otlp_values import value
from support.replay import RECORDINGS, otlp_requests, replay
from support.truth import assert_private, final_records, truth_of

# Without a session or a span of the application's, each of its calls is a trace, and so a run.
RUNS = {"litellm/basic": 3, "litellm/basic-sync": 3}
NOT_THE_RUNTIMES = {"litellm/basic-proxy": ["fastapi"]}


@cache
def recorded(name):
    return replay(path_of(name))


def texts(span, key):
    return [part.get("content") or part.get("name") for each in json.loads(span[key]) for part in each["parts"]]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_recording_gives_its_truth(name):
    output = recorded(name)
    assert (shortfalls(name, output), output.rejections, output.stats.problems()) == ([], [], [])
    assert_private(output, truth_of(path_of(name)))
    assert [each.labels["scope"] for each in output.stats.readings(Stat.NOT_UNDERSTOOD)] == NOT_THE_RUNTIMES.get(
        name, []
    )
    assert len(final_records(output)) == RUNS.get(name, 1)
    assert all(names.PROVIDER in call and names.COST in call for call in output.of(*names.MODEL_OPERATIONS))
    others = [span for span in output.spans if span.operation not in names.MODEL_OPERATIONS]
    assert [key for span in others for key in span.attributes if key.startswith(names.USAGE_PREFIXES)] == []


def test_no_recording_is_left_out():
    assert set((RECORDINGS / "frameworks").glob("*/*.jsonl")) == set(map(path_of, FRAMEWORKS))


@pytest.mark.parametrize("name", [name for name in FRAMEWORKS if "/basic" in name and "default" not in name])
def test_the_first_call_has_the_prompt_and_asks_for_the_first_tool(name):
    output = recorded(name)
    call = output.of(*names.MODEL_OPERATIONS)[0]
    assert any("Please rebook" in text or "Scrubbed" in text for text in texts(call, names.INPUT_MESSAGES))
    [reply] = json.loads(call[names.OUTPUT_MESSAGES])
    [asked] = reply["parts"]
    assert (asked["type"], list(asked["arguments"])) == ("tool_call", ["query"])
    for tool in output.of("execute_tool")[:1] if name != "autogen/basic" else ():
        assert json.loads(tool[names.TOOL_ARGUMENTS]) == asked["arguments"]
        assert "7.3.1" in str(json.loads(tool[names.TOOL_RESULT]).values())


@pytest.mark.parametrize(
    "name",
    ["crewai/basic", "genkit/basic", "langfuse/basic", "langsmith/basic", "mastra/basic", "mlflow/basic"],
)
def test_a_turn_has_the_users_words_and_the_answer(name):
    turn = recorded(name).of("invoke_agent")[0]
    [asked], [answered] = texts(turn, names.INPUT_MESSAGES), texts(turn, names.OUTPUT_MESSAGES)
    assert (asked[:13], answered[-9:]) == ("Please rebook", "tomorrow.")


def test_a_coworker_of_crewai_gets_a_span_between_its_tool_and_its_call():
    output = recorded("crewai/basic")
    [call] = [each for each in output.of("chat") if each[names.AGENT_NAME] == "fare_auditor"]
    line = [call := output.parent(call) for _ in range(3)]
    assert [each.name for each in line] == [
        *("invoke_agent fare_auditor", "execute_tool delegate_work_to_coworker", "invoke_agent trip_planner")
    ]


def test_a_streamed_call_of_logfire_lasts_from_its_request_to_the_end_of_its_stream():
    output = recorded("logfire/other")
    requests = sorted(each.start for each in output.spans if each.name.startswith("Chat Completion"))
    assert [call.start for call in output.of("chat")] == requests
    assert all(call["gen_ai.request.stream"] for call in output.of("chat"))


def test_langfuse_may_post_to_its_own_path(tmp_path):
    with InProcess("processors: {normalize: }\nexporters: {debug: }", tmp_path, ephemeral=True) as collector:
        _, body = otlp_requests(path_of("langfuse/basic"))[0]
        assert collector.post("/api/public/otel/v1/traces", body).status == 200
        assert collector.stats.total(Stat.RECOGNIZED, source="langfuse") > 0


def damaged(given, rng):
    """JSON with one member, at any depth, of another type."""
    if isinstance(given, list | dict) and given and rng.random() < 0.8:
        key = rng.choice(list(given) if isinstance(given, dict) else range(len(given)))
        given[key] = damaged(given[key], rng)
        return given
    return rng.choice([None, True, -1, 1e300, "", "text", [], [[]], [None], {}, {"type": []}, {"role": {}}])


@pytest.mark.parametrize("name", [name for name in FRAMEWORKS if "/chat" not in name and "other" not in name])
def test_values_of_the_wrong_shape_cost_no_span(name):
    rng, requests = random.Random(name), [json.loads(line) for line in path_of(name).read_text().splitlines()]
    scopes = (
        scope for each in requests for resource in each.get("resourceSpans", ()) for scope in resource["scopeSpans"]
    )
    spans = [each for scope in scopes for each in scope["spans"]]
    for pair in (pair for each in spans for pair in each.get("attributes", ()) if rng.random() < 0.4):
        text = pair["value"].get("stringValue", "")
        if text.startswith(("{", "[")):
            pair["value"] = {"stringValue": json.dumps(damaged(from_json(text), rng))}
        elif rng.random() < 0.3:
            pair["value"] = value(rng.choice([True, -1, "", ["a"], {"a": 1}]))
    output = replay(requests, config="processors: {normalize: }")
    assert (output.rejections, output.stats.problems()) == ([], [])
    assert len(output.spans) >= len(spans)


def test_langsmiths_hidden_content_is_no_loop_and_its_interrupt_no_error():
    hidden = {"langsmith.span.kind": "tool", "gen_ai.prompt": "{}", "gen_ai.completion": "{}"}
    paused = [("exception", {"exception.type": "Exception", "exception.message": "GraphInterrupt((Interrupt(),))"})]
    calls = [span(n, hidden, start=n, end=n + 1) for n in range(1, 8)]
    output = replay([request(*calls, span(8, hidden, start=8, end=9, failed=True, events=paused), scope="langsmith")])
    assert [(call.failed, names.TOOL_ARGUMENTS in call) for call in output.of("execute_tool")] == [(False, False)] * 8
    states = [record["agent.health.state"] for record in output.health]
    assert ("stuck" in states, states[-1]) == (False, "waiting")


def test_adks_two_spans_of_a_call_are_merged_also_in_a_turn_that_outlasts_the_hold():
    model = {names.REQUEST_MODEL: "gemini-2.5-flash", names.INPUT_TOKENS: 9, names.OUTPUT_TOKENS: 2}
    inner = model | {names.OPERATION: "generate_content", "gen_ai.system": "gemini"}
    outer = model | {"gcp.vertex.agent.llm_request": '{"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}'}
    spans = [
        span(3, inner, name="generate_content gemini-2.5-flash", parent=2),
        span(2, outer, name="call_llm", parent=1, end=5),
        span(1, {names.OPERATION: "invoke_agent", names.AGENT_NAME: "clerk"}, end=100),
    ]
    [call] = replay([request(each, scope="gcp.vertex.agent") for each in spans]).of("generate_content")
    assert texts(call, names.INPUT_MESSAGES) == ["Hi"]
