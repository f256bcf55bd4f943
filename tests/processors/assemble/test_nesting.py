"""Subagents deeper than any recording has them: an agent's whole trace is put inside one of its own tool calls."""

import re
from collections import Counter

import pytest

from agentcol.collector.agents import names
from support import agent_spans
from support.agent_spans import chat, request
from support.replay import path_of, replay
from support.truth import CALLS, final_records, turn_of
from support.variations import one_record_each, rewritten, spans_in

CHAIN = "processors: {normalize: , identity: , assemble: , health: }"
COPIES = 4
_IDS = r"\b(?:call_|toolu_|chatcmpl-|msg_|resp_|req_)[A-Za-z0-9]*\d\w*"


def nested(requests, agent, tool):
    """Each copy has its own ids and agent's name, and runs within the `tool` span of the copy before."""
    times = [int(span[key]) for span in spans_in(requests) for key in ("startTimeUnixNano", "endTimeUnixNano")]
    first, length = min(times), max(times) - min(times)
    copies, host = [requests], next(span for span in spans_in(requests) if span["spanId"] == tool)
    for depth in range(1, COPIES):
        copy = rewritten(rewritten(requests, _IDS, rf"\g<0>x{depth}"), re.escape(agent), f"{agent}{depth}")
        start, end = int(host["startTimeUnixNano"]), int(host["endTimeUnixNano"])
        for span in spans_in(copy):
            parent = span.get("parentSpanId")
            span["spanId"] = f"{int(span['spanId'], 16) ^ depth:016x}"
            span["parentSpanId"] = f"{int(parent, 16) ^ depth:016x}" if parent else host["spanId"]
            for key in ("startTimeUnixNano", "endTimeUnixNano"):
                span[key] = str(start + 1 + (int(span[key]) - first) * (end - start - 2) // length)
        host = next(span for span in spans_in(copy) if int(span["spanId"], 16) == int(tool, 16) ^ depth)
        copies.append(copy)
    return [request for copy in copies for request in copy]


def as_they_end(requests):
    return sorted(one_record_each(requests), key=lambda request: int(spans_in([request])[0]["endTimeUnixNano"]))


@pytest.mark.parametrize("arrange", [as_they_end, lambda requests: [requests]], ids=["as they end", "at once"])
@pytest.mark.parametrize(
    "name",
    [
        "ai-sdk/v6-generate-tools",
        "ai-sdk/v7-full-stream-tools",
        "openinference/langgraph",
        "openinference/openai-agents",
        "otel-genai/strands",
        "pydantic-ai/openai",
    ],
)
def test_each_level_keeps_its_name_and_adds_to_its_callers(name, arrange):
    spans = [request for request in one_record_each(path_of(name)) if "resourceSpans" in request]
    tool = max(
        (s for s in replay(spans, config=CHAIN).of("execute_tool") if not s.failed), key=lambda s: s.end - s.start
    )
    trace = [request for request in spans if spans_in([request])[0]["traceId"] == tool.trace_id]
    flat = replay(trace, config=CHAIN)
    agent, turn = tool[names.AGENT_NAME], turn_of(flat, tool)
    deep = replay(arrange(nested(trace, agent, tool.span_id)), config=CHAIN)

    levels = [agent, *(f"{agent}{depth}" for depth in range(1, COPIES))]
    calls = Counter(call[names.AGENT_NAME] for call in deep.of(*CALLS))
    assert [calls[level] for level in levels] == [sum(c[names.AGENT_NAME] == agent for c in flat.of(*CALLS))] * COPIES
    tokens = flat.total(names.INPUT_TOKENS)
    assert deep.total(names.INPUT_TOKENS) == COPIES * tokens
    [outermost] = [each for each in deep.of("invoke_agent") if each.span_id == turn.span_id]
    assert outermost[names.TOTAL_INPUT_TOKENS] == turn[names.TOTAL_INPUT_TOKENS] + (COPIES - 1) * tokens
    assert [run[names.AGENT_NAME] for run in final_records(deep)] == [r[names.AGENT_NAME] for r in final_records(flat)]
    assert not deep.stats.problems()


@pytest.mark.parametrize("arrange", [as_they_end, lambda requests: [requests]], ids=["as they end", "at once"])
def test_a_subagent_of_claude_code_s_subagent(arrange):
    """The `Agent` call and all under it are copied into the subagent's own turn."""
    spans = [request for request in one_record_each(path_of("claude-code/subagent")) if "resourceSpans" in request]
    flat = replay(spans, config=CHAIN)
    outer, subagent = flat.of("invoke_agent")
    call = flat.parent(subagent)
    within = [r for r in spans if call.start <= int(spans_in([r])[0]["startTimeUnixNano"]) < call.end]
    copy = rewritten(rewritten(within, _IDS, r"\g<0>x"), "general-purpose", "Explore")
    copy = rewritten(copy, r'(?<=[sS]panId": ")\w', lambda digit: f"{int(digit[0], 16) ^ 1:x}")
    [agent_id] = {span["agent_id"] for span in flat.spans if "agent_id" in span}
    copy = rewritten(copy, agent_id, "a2")
    for span in spans_in(copy):
        for key in ("startTimeUnixNano", "endTimeUnixNano"):
            span[key] = str(subagent.start + 1 + (int(span[key]) - call.start) // 10)
        if span["spanId"][1:] == call.span_id[1:]:
            span["parentSpanId"] = subagent.span_id
            span["attributes"].append({"key": "agent_id", "value": {"stringValue": agent_id}})

    deep = replay(arrange(spans + copy), config=CHAIN)
    each, whole = subagent[names.TOTAL_INPUT_TOKENS], outer[names.TOTAL_INPUT_TOKENS]
    totals = [(turn[names.AGENT_NAME], turn[names.TOTAL_INPUT_TOKENS]) for turn in deep.of("invoke_agent")]
    assert totals == [("claude-code", whole + each), ("general-purpose", 2 * each), ("Explore", each)]
    assert all(call[names.AGENT_NAME] == turn_of(deep, call)[names.AGENT_NAME] for call in deep.of(*CALLS))
    assert [run[names.AGENT_NAME] for run in final_records(deep)] == ["claude-code"]


def under_an_unnamed_turn(own_call, pace=1):
    """In the order in which they end. `own_call` is the operation of the outer turn's call, if it makes one."""
    turn, usage = {names.OPERATION: "invoke_agent"}, {names.INPUT_TOKENS: 1}
    by_tool = own_call == "execute_tool"
    spans = [
        chat(4, usage, parent=3, start=3 * pace, end=4 * pace),
        agent_spans.span(
            3, turn | {names.AGENT_NAME: "helper"}, parent=2 if by_tool else 1, start=2 * pace, end=5 * pace
        ),
    ]
    if by_tool:
        spans.append(
            agent_spans.span(2, {names.OPERATION: own_call, names.TOOL_NAME: "ask"}, parent=1, start=pace, end=6 * pace)
        )
    elif own_call:
        spans.insert(0, chat(2, usage, parent=1, end=pace))
    return [*spans, agent_spans.span(1, turn, end=7 * pace)]


@pytest.mark.parametrize("pace", [1, 40], ids=["short", "longer than the hold"])
@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(("own_call", "agent"), [("execute_tool", "shop"), ("chat", "shop"), ("", "helper")])
def test_an_unnamed_turn_keeps_its_run_unless_it_only_wraps_an_agent(own_call, agent, at_once, pace):
    spans = under_an_unnamed_turn(own_call, pace)
    output = replay([request(*spans)] if at_once else [request(each) for each in spans], config=CHAIN)
    assert [run[names.AGENT_NAME] for run in final_records(output)] == [agent]
    assert output.of("invoke_agent")[1][names.AGENT_NAME] == "helper"


def test_the_default_name_is_that_of_an_unnamed_caller():
    config = CHAIN.replace("identity: ", "identity: {name: {default: desk}}")
    output = replay([request(*under_an_unnamed_turn("execute_tool"))], config=config)
    assert {run[names.AGENT_NAME] for run in output.health} == {"desk"}
