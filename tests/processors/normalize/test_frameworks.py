"""The traps in the recordings of Python frameworks and instrumentations."""

import json

import pytest

from agentcol.collector.agents import names
from support.replay import RECORDINGS, path_of, recorded, replay
from support.truth import CALLS, assert_private, assert_totals, truth_of
from support.variations import one_record_each

FOLDERS = ("openinference", "openllmetry", "otel-genai", "pydantic-ai")
ALL = sorted(f"{folder}/{path.stem}" for folder in FOLDERS for path in (RECORDINGS / folder).glob("*.jsonl"))
LONG = "openinference/openai-agents-long"
SCRIPTED = [name for name in ALL if name != LONG]
WITH_AGENT = [name for name in SCRIPTED if "openai-v2" not in name]
STACKED = [name for name in ALL if "anthropic" in name or "doubled" in name]
STORE_NOTHING = """
processors: {normalize: {keep_original: %s}, identity: , redact: {store: {messages: false, tools: false}}, assemble: }
"""


def parts(span, key, kind):
    return [part for message in json.loads(span[key]) for part in message["parts"] if part["type"] == kind]


@pytest.mark.parametrize("name", SCRIPTED)
def test_one_conversation_reads_the_same_in_every_dialect(name):
    first, second, third, failed = recorded(name).of("chat")
    assert [call[names.FINISH_REASONS][-1] for call in (first, second, third)] == ["tool_call", "tool_call", "stop"]
    history = [message for message in json.loads(third[names.INPUT_MESSAGES]) if message["role"] != "system"]
    assert history[0]["parts"][0]["content"].startswith("Please refund order")
    assert [message["role"] for message in history if message["role"] != "assistant"] == ["user", "tool", "tool"]
    asked, answered = (parts(third, names.INPUT_MESSAGES, kind) for kind in ("tool_call", "tool_call_response"))
    assert [part["id"] for part in asked] == [part["id"] for part in answered] == ["call_00Xq7mock", "call_10Xq7mock"]
    assert asked[0]["arguments"]["query"].startswith("ORD-2026-004417")
    assert "9400123456789013" in str(answered[0]["response"])
    assert [part["content"] for part in parts(second, names.OUTPUT_MESSAGES, "text")] == ["Found it, refunding now."]
    assert [part["name"] for part in parts(second, names.OUTPUT_MESSAGES, "tool_call")] == ["issue_refund"]
    assert (third[names.INPUT_MESSAGES] + third.get(names.SYSTEM_INSTRUCTIONS, "")).count("You handle refunds") == 1
    assert third[names.PROVIDER] == ("anthropic" if "anthropic" in name else "openai")
    assert failed.failed
    assert names.COST not in failed


@pytest.mark.parametrize("name", WITH_AGENT)
def test_each_turn_is_one_agent_and_its_steps_are_none(name):
    output = recorded(name)
    done, failed = output.of("invoke_agent")
    assert [(turn.name, turn.failed) for turn in (done, failed)] == [
        ("invoke_agent refund-clerk", False),
        ("invoke_agent refund-clerk", True),
    ]
    assert (done[names.TOTAL_INPUT_TOKENS], done[names.TOTAL_OUTPUT_TOKENS]) == (5575, 181)
    assert {span.operation for span in output.spans} <= {
        *CALLS,
        "invoke_agent",
        "invoke_workflow",
        "create_agent",
        None,
    }
    assert {(span[names.AGENT_NAME], span.get(names.AGENT_ID)) for span in output.spans} == {("refund-clerk", None)}
    assert {span[names.CONVERSATION_ID] for span in output.of(*CALLS, "invoke_agent")} == {"conv-7f3a9c21"}
    assert {record[names.AGENT_NAME] for record in output.health} == {"refund-clerk"}


@pytest.mark.parametrize("name", WITH_AGENT)
def test_a_tool_s_payloads_are_the_bare_values(name):
    lookup, refund = recorded(name).of("execute_tool")
    assert lookup[names.TOOL_ARGUMENTS].replace('{"query": "', "").replace('{"query":"', "").startswith("ORD-2026")
    assert json.loads(lookup[names.TOOL_RESULT])["tracking"] == "9400123456789013"
    assert (lookup.failed, refund.failed) == (False, True)
    assert names.TOOL_FINGERPRINT in lookup


@pytest.mark.parametrize("name", SCRIPTED)
def test_cost_counts_the_cache_where_it_is_reported(name):
    expected = 0.0129312 if "anthropic" in name else 0.0025196 if "openai-v2" in name else 0.0016364
    assert recorded(name).total(names.COST) == pytest.approx(expected)


@pytest.mark.parametrize("name", SCRIPTED)
def test_a_model_call_holds_its_content_once(name):
    for call in recorded(name).of("chat")[:3]:
        copies = [key for key, value in call.attributes.items() if "Larkspur" in str(value)]
        assert copies in ([names.INPUT_MESSAGES], [names.SYSTEM_INSTRUCTIONS])
        assert {event.name for event in call.message.events} <= {"exception", "log"}


@pytest.mark.parametrize("name", STACKED)
def test_of_two_spans_of_one_call_the_one_with_the_content_stays(name):
    output = recorded(name)
    twins = [span for span in output.spans if names.DUPLICATE_OF in span]
    assert sorted(twin[names.DUPLICATE_OF] for twin in twins) == sorted(call.span_id for call in output.of("chat"))
    assert all(names.INPUT_MESSAGES in call for call in output.of("chat") if not call.failed)
    assert all(names.REQUEST_MODEL in call and "anthropic.sdk" not in call.scope for call in output.of("chat"))
    assert "_OTHER" not in {call.get(names.ERROR_TYPE) for call in output.of("chat")}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", [*STACKED, "openllmetry/langgraph", "otel-genai/openai-v2-log-events"])
def test_the_totals_do_not_depend_on_batching_or_order(name, order):
    output = replay(one_record_each(path_of(name))[::order])
    assert_totals(output, truth_of(path_of(name)))
    assert len(output.of("invoke_agent")) == len(recorded(name).of("invoke_agent"))


@pytest.mark.parametrize("name", ALL)
def test_kept_originals_are_redacted_and_count_for_nothing(name):
    output = replay(path_of(name), config="processors: {normalize: {keep_original: true}, redact: , assemble: }")
    assert_private(output, truth_of(path_of(name)))
    assert output.total(names.INPUT_TOKENS) == truth_of(path_of(name))["input_tokens_total_including_cache"]


@pytest.mark.parametrize("keep_original", ["true", "false"])
@pytest.mark.parametrize("name", SCRIPTED)
def test_with_store_off_no_copy_of_the_content_is_left(name, keep_original):
    output = replay(path_of(name), config=STORE_NOTHING % keep_original)
    content = ("Larkspur", "Please refund", "Found it", "9400123456789013", "ORD-2026-004417", "Find an order")
    assert [text for text in content if text in output.text] == []


def test_a_history_that_outgrew_the_attribute_limit_is_whole():
    last = recorded(LONG).of("chat")[-1]
    assert last.message.dropped_attributes_count
    assert len(parts(last, names.INPUT_MESSAGES, "tool_call_response")) == 21
    assert json.loads(last[names.INPUT_MESSAGES])[0]["role"] == "system"
    assert "stuck" in {record["agent.health.state"] for record in recorded(LONG).health}


def test_the_agents_sdk_s_root_is_a_workflow():
    roots = [span for span in recorded("openinference/openai-agents").spans if not span.parent_id]
    assert [root.name for root in roots] == ["invoke_workflow Agent workflow"] * 2


def test_a_graph_s_step_keeps_one_copy_of_its_state():
    steps = [span for span in recorded("openllmetry/langgraph").spans if span.name == "execute_task model"]
    assert [("traceloop.entity.input" in step, "gen_ai.task.input" in step) for step in steps] == [(True, False)] * 4


def test_settings_that_were_never_given_are_left_out():
    call = recorded("openllmetry/openai-decorators-0.46").of("chat")[0]
    assert {"llm.headers", "gen_ai.request.reasoning_effort"}.isdisjoint(call.attributes)
    assert (call["server.address"], call["gen_ai.request.stream"]) == ("127.0.0.1", False)


def test_content_leaves_the_log_records_that_brought_it():
    events = [event for event in recorded("otel-genai/openai-v2-log-events").events if event.name.startswith("gen_ai.")]
    assert len(events) == 17
    assert [event for event in events if event.body or set(names.CONTENT) & set(event.attributes)] == []


def test_strands_time_to_first_token_is_in_seconds():
    call = recorded("otel-genai/strands").of("chat")[1]
    assert (call["gen_ai.server.time_to_first_token"], call[names.TIME_TO_FIRST_CHUNK]) == (406, 0.406)


@pytest.mark.parametrize("name", [name for name in ALL if name.startswith("pydantic-ai")])
def test_logfire_s_list_of_json_attributes_stays_true(name):
    for span in recorded(name).of("invoke_agent", "execute_tool"):
        listed = json.loads(span["logfire.json_schema"])["properties"]
        assert set(listed) <= set(span.attributes)
        assert names.TOOL_ARGUMENTS in listed or names.INPUT_MESSAGES in listed
