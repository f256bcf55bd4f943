"""With `store` off, content goes unless it is known to be safe."""

import json
import re
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from agentcol.collector.model.attributes import read_value
from support.agent_spans import chat, log, request, span
from support.otlp_values import pairs
from support.replay import RECORDINGS, path_of, recorded, replay

FAULTS = RECORDINGS.parent / "faults/runtimes"
CAPTURES = Path(__file__).parents[4] / "shared/captures"
NOTHING = {"messages": False, "tools": False, "errors": False}
# Words of the recordings' prompts, arguments and results.
CONTENT = re.compile(r"BKG-2026|ORD-20|Tamarack|Keller|npm test|cart\.js|deploy\.conf|\[(?:card|phone|api_key):")
NAMES = (names.TOOL_NAME, names.AGENT_NAME, names.WORKFLOW_NAME, names.TASK_NAME)
LOGIN = re.compile(r"(?<![a-z])(?:dana|mkeller)(?![a-z])|%2Fdana")


def stored(*inputs, later=(), **store):
    processors = {"normalize": {}, "identity": {}, "redact": {"store": NOTHING | store}} | dict.fromkeys(later)
    return replay(*inputs, config=f"processors: {json.dumps(processors)}")


def one_of_each_runtime(folder):
    """Its largest recording, and each of another feed."""
    for runtime in sorted(path for path in folder.glob("*") if path.is_dir()):
        feeds = {tuple(path.suffixes): path for path in sorted(runtime.glob("*.jsonl"), key=lambda p: p.stat().st_size)}
        yield from (pytest.param(path, id=f"{runtime.name}/{path.stem}") for path in feeds.values())


def values_of(output):
    for record in (*output.spans, *output.events, *output.metrics):
        yield from ((key, value) for key, value in record.attributes.items() if key not in NAMES)
    for each in output.spans:
        yield "status", each.message.status.message
        yield from ((pair.key, read_value(pair.value)) for event in each.message.events for pair in event.attributes)
    yield from (("body", event.body) for event in output.events)


@pytest.mark.parametrize("recording", [*one_of_each_runtime(CAPTURES if CAPTURES.exists() else RECORDINGS)])
def test_a_recording_keeps_no_sentence_no_content_and_no_login_name(recording):
    output = stored(recording)
    texts = {
        (key, value) for key, value in values_of(output) if isinstance(value, str) and not key.startswith("agent.")
    }
    assert [(key, text[:60]) for key, text in texts if " " in text or CONTENT.search(text)] == []
    assert LOGIN.findall(output.text) == []


@pytest.mark.parametrize("name", ["claude-code/subagent", "ai-sdk/v6-tool-loop", "codex/edit-default"])
def test_calls_totals_and_health_are_as_with_content(name):
    def summary(output):
        health = [(event["agent.health.state"], event["agent.health.reason"]) for event in output.health]
        calls = sorted(each.name for each in output.spans if each.operation)
        return health, calls, [output.total(key) for key in names.USAGE]

    assert summary(stored(path_of(name), later=("assemble", "health"))) == summary(recorded(name))


def test_the_content_of_the_conventions_newer_keys_goes():
    assert "PLANTED" not in stored(FAULTS / "conventions-content.jsonl").text


@pytest.mark.parametrize("switches", [{}, {"messages": True}, {"tools": True}])
def test_content_goes_from_every_place_under_keys_that_nobody_knows(switches):
    unknown = {
        "acme.note": "PLANTED",
        "acme.kind": "PLANTED words",
        "acme.category": "PLANTED秘密",
        "acme.customer.name": "PLANTED",
        "acme.arguments.order_id": "PLANTED",
        "acme.inputs.amount": 7777777,
        "acme.vector": [7777777.0],
        "acme.map": {"id": "PLANTED"},
        "acme.pin": "7777777",
        "url.full": "https://example.com/?q=PLANTED",
    }
    points = [{"asInt": "1", "attributes": pairs({"acme.query": f"PLANTED{number}"})} for number in range(2)]
    metric = {"scopeMetrics": [{"metrics": [{"name": "acme.searches", "sum": {"dataPoints": points}}]}]}
    step = span(2, unknown, name="acme.search PLANTED", events=[("about PLANTED", unknown)])
    step["links"] = [{"traceId": "1" * 32, "spanId": "1" * 16, "attributes": pairs(unknown)}]
    step["status"] = {"code": 2, "message": "PLANTED"}
    output = stored(
        [
            request(step, chat(1, unknown), resource={"process.command_args": ["acme", "PLANTED"]}),
            log("acme.said", "PLANTED", unknown),
            log("", {"text": "PLANTED"}),
            {"resourceMetrics": [{"resource": {"attributes": pairs({names.SERVICE_NAME: "shop"})}, **metric}]},
        ],
        **switches,
    )
    assert not re.search("PLANTED|7777777", output.text)
    assert sorted(each.name for each in output.spans) == ["acme.search [not stored]", "chat gpt-4o"]
    assert len({point["acme.query"] for point in output.metrics}) == 2


def test_labels_numbers_and_the_user_s_own_keys_stay():
    safe = {
        "acme.tenantId": "t-17",
        "acme.retries": 3,
        "acme.cached": True,
        "acme.duration_ms": "900",
        "http.request.method": "GET",
        "http.route": "/orders/{id}",
        "app.squad": "night shift",
    }
    output = stored([request(chat(1), span(2, safe, name="GET /orders/{id}"))], keep=["app.*"])
    [step] = [each for each in output.spans if not each.operation]
    assert (step.name, step.attributes) == ("GET /orders/{id}", safe)


def test_what_a_later_processor_is_told_to_read_stays():
    later = {"assemble": {}, "health": {"contracts": [{"name": "night", "match": {"app.shift": "late"}}]}}
    later["metrics"] = {"dimensions": ["app.squad"]}
    config = {"normalize": {}, "identity": {}, "redact": {"store": NOTHING}, **later}
    call = chat(1, {"app.squad": "billing", "app.shift": "late"})
    output = replay([request(call)], config=f"processors: {json.dumps(config)}")
    assert output.health[0]["agent.health.contract"] == "night"
    assert {point["app.squad"] for point in output.metrics if point.name == "agentcol.calls"} == {"billing"}


def test_a_runtime_that_no_adapter_knows_is_an_agent_by_its_keys():
    assert "PLANTED" not in stored([request(span(1, {"acme.llm.asked": "PLANTED", "note": "PLANTED"}))]).text


def test_a_service_without_an_agent_passes_whole():
    attributes = {"db.query.text": "SELECT 1", "user_agent.original": "curl 8"}
    query = request(span(1, attributes, name="look it up"), resource={names.SERVICE_NAME: "database"})
    [_, passed] = stored([request(chat(2)), query]).spans
    assert (passed.name, passed.attributes) == ("look it up", attributes)


def test_a_second_agentcol_removes_nothing_more():
    once = stored(path_of("codex/edit-default"))
    twice = replay(once.text.encode(), config=f"processors: {{redact: {{store: {json.dumps(NOTHING)}}}}}")
    assert twice.text == once.text


def test_the_owner_of_the_process_gets_a_pseudonym():
    [call] = replay([request(chat(1), resource={"process.owner": "dana"})], config="processors: {redact: }").spans
    assert call.resource["process.owner"].startswith("[username:")
