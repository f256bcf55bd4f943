"""The conventions' styles and their dialects, in the cases that the recordings lack."""

import json
import random

import pytest

from agentcol.collector.agents import names
from support.agent_spans import chat, log, request, span
from support.otlp_values import value
from support.replay import RECORDINGS, replay

OLDER = {"gen_ai.system": "openai", "gen_ai.usage.prompt_tokens": "12"}
SENDS_EVENTS = "opentelemetry.instrumentation.openai_v2"
DETAILS = "gen_ai.client.inference.operation.details"


def text(role, content, **more):
    return {"role": role, "parts": [{"type": "text", "content": content}], **more}


def one(attributes, scope="app", **options):
    [result] = replay([request(span(1, attributes, **options), scope=scope)]).spans
    return result


@pytest.mark.parametrize("position", range(4))
def test_messages_in_log_records_move_onto_their_span_in_order(position):
    inputs = [
        log("gen_ai.user.message", {"content": "second"}, within=1, at=0.2),
        log("gen_ai.system.message", {"content": "first"}, within=1, at=0.1),
        log("gen_ai.choice", {"finish_reason": "max_tokens", "message": {"content": "third"}}, within=1, at=0.9),
    ]
    inputs.insert(position, request(chat(1, OLDER), scope=SENDS_EVENTS))
    [call] = replay(inputs).spans
    assert json.loads(call[names.INPUT_MESSAGES]) == [text("system", "first"), text("user", "second")]
    assert json.loads(call[names.OUTPUT_MESSAGES]) == [text("assistant", "third", finish_reason="length")]
    assert (call[names.PROVIDER], call[names.INPUT_TOKENS]) == ("openai", 12)


def test_a_message_whose_span_never_comes_is_kept_and_is_no_call():
    output = replay([log("gen_ai.user.message", {"content": "hello"}, within=1)])
    [event] = [event for event in output.events if event.name == "gen_ai.user.message"]
    assert json.loads(event[names.INPUT_MESSAGES]) == [text("user", "hello")]
    assert output.spans == []


def test_content_that_only_the_details_event_has_becomes_json_on_the_span():
    event = log(DETAILS, None, {names.INPUT_MESSAGES: [text("user", "hello")], names.INPUT_TOKENS: 12}, within=1)
    output = replay([event, request(chat(1, {names.INPUT_TOKENS: 12}))])
    assert json.loads(output.spans[0][names.INPUT_MESSAGES]) == [text("user", "hello")]
    assert output.total(names.INPUT_TOKENS) == 12


def test_with_tracing_off_the_details_event_builds_the_span():
    attributes = {names.OPERATION: "chat", names.REQUEST_MODEL: "gpt-4o", names.INPUT_TOKENS: 12}
    [call] = replay([log(DETAILS, None, attributes)]).of("chat")
    assert (call.name, call[names.INPUT_TOKENS], call[names.COST]) == ("chat gpt-4o", 12, 0.00003)


def test_the_first_style_s_span_events_move_onto_the_span():
    prompt = json.dumps([{"role": "user", "content": "hello"}])
    events = [("gen_ai.content.prompt", {"gen_ai.prompt": prompt}), ("retry", {})]
    call = one({names.REQUEST_MODEL: "gpt-4o"}, events=events)
    assert (call.name, json.loads(call[names.INPUT_MESSAGES])) == ("chat gpt-4o", [text("user", "hello")])
    assert [event.name for event in call.message.events] == ["retry"]


@pytest.mark.parametrize(
    ("dialect", "role", "content"),
    [
        ({"llm.request.type": "chat"}, "gen_ai.prompt.{}.role", "gen_ai.prompt.{}.content"),
        (
            {"openinference.span.kind": "LLM"},
            "llm.input_messages.{}.message.role",
            "llm.input_messages.{}.message.content",
        ),
    ],
)
def test_flattened_messages_are_in_the_order_of_their_numbers(dialect, role, content):
    flattened = {}
    for number in sorted(map(str, range(12))):
        flattened |= {role.format(number): "user", content.format(number): number}
    call = one(dialect | flattened | {"gen_ai.prompt.name": "greeting"})
    assert json.loads(call[names.INPUT_MESSAGES]) == [text("user", str(number)) for number in range(12)]
    assert call["gen_ai.prompt.name"] == "greeting"
    assert set(flattened).isdisjoint(call.attributes)


def test_what_openinference_hides_is_no_content_and_no_repeat():
    hidden = {"input.value": "__REDACTED__", "output.value": "__REDACTED__"}
    tool = one({"openinference.span.kind": "TOOL", "tool.name": "search", **hidden})
    assert {names.TOOL_ARGUMENTS, names.TOOL_RESULT, names.TOOL_FINGERPRINT}.isdisjoint(tool.attributes)


@pytest.mark.parametrize(
    ("total", "more", "expected"),
    [
        (1110, {"gen_ai.usage.cache_read_input_tokens": 1000}, (1100, 10)),
        (150, {"gen_ai.usage.reasoning_tokens": 40}, (100, 50)),
        (110, {"gen_ai.usage.cache_read_input_tokens": 60}, (100, 10)),
    ],
)
def test_counts_that_the_source_s_own_total_shows_to_be_left_out_are_added(total, more, expected):
    usage = {"gen_ai.usage.prompt_tokens": 100, "gen_ai.usage.completion_tokens": 10, "llm.usage.total_tokens": total}
    call = one({"llm.request.type": "chat", **usage, **more})
    assert (call[names.INPUT_TOKENS], call[names.OUTPUT_TOKENS]) == expected


def test_a_tool_that_pydantic_ai_defers_for_approval_has_not_run():
    deferred = {names.TOOL_NAME: "refund", "pydantic_ai.tool.deferral.name": "ApprovalRequired"}
    approval = one(deferred, "pydantic-ai", failed=True)
    assert (approval.name, approval.failed) == ("tool_approval refund", False)


def test_an_http_span_that_openllmetry_has_marked_passes_unchanged():
    attributes = {"http.request.method": "GET", "traceloop.workflow.name": "ticket"}
    assert one(attributes).attributes == attributes


ODD = [
    "",
    "[",
    "[{}]",
    '[{"type": 1}]',
    '{"messages": [[1], null]}',
    "null",
    "[[" * 600,
    -1,
    2.5,
    True,
    [],
    [1],
    {"a": {}},
]


@pytest.mark.parametrize("folder", ["openinference", "openllmetry", "otel-genai", "pydantic-ai"])
def test_values_of_the_wrong_type_or_shape_break_no_adapter(folder):
    chance, damaged = random.Random(1), []
    for path in sorted((RECORDINGS / folder).glob("*.jsonl")):
        for line in map(json.loads, path.read_text().splitlines()):
            if "resourceSpans" not in line:
                continue
            damaged.append(line)
            for scope in line["resourceSpans"][0]["scopeSpans"]:
                for each in scope["spans"]:
                    for holder in (each, *each.get("events", ())):
                        for pair in holder.get("attributes", ()):
                            if chance.random() < 0.3:
                                pair["value"] = value(chance.choice(ODD))
    output = replay(damaged, config="processors: {normalize: , identity: , assemble: , metrics: }")
    assert (output.rejections, output.stats.problems()) == ([], [])
    assert output.of("chat")
