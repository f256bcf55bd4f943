"""Stacked instrumentations, in the arrangements that the recordings lack."""

import pytest

from agentcol.collector.agents import names
from support.agent_spans import chat, request, span, together
from support.replay import replay

USED = {names.INPUT_TOKENS: 100, names.OUTPUT_TOKENS: 7}
ANSWERED = USED | {names.RESPONSE_ID: "r1"}
AGENT = span(9, {names.OPERATION: "invoke_agent", names.AGENT_NAME: "clerk"}, end=2)
INSIDE = {"start": 0.1, "end": 0.9}


def counted(*requests):
    output = replay(list(requests))
    return len(output.of("chat")), output.total(names.INPUT_TOKENS)


@pytest.mark.parametrize("batched", [True, False])
@pytest.mark.parametrize("attributes", [ANSWERED, USED, {names.ERROR_TYPE: "500"}])
def test_duplicates_that_each_start_a_trace_count_once(attributes, batched):
    both = request(chat(1, attributes, trace=1, **INSIDE), scope="sdk"), request(chat(2, attributes, trace=2))
    assert counted(*([together(*both)] if batched else both)) == (1, attributes.get(names.INPUT_TOKENS, 0))


@pytest.mark.parametrize("attributes", [ANSWERED, USED])
def test_a_duplicate_in_a_trace_of_its_own_gives_way_to_the_one_under_the_agent(attributes):
    lone, placed = request(chat(1, attributes, trace=2, **INSIDE), scope="sdk"), request(chat(2, attributes, parent=9))
    output = replay([together(lone, placed), request(AGENT)])
    assert [call[names.AGENT_NAME] for call in output.of("chat")] == ["clerk"]
    assert {record[names.AGENT_NAME] for record in output.health} == {"clerk"}
    assert counted(lone, placed, request(AGENT)) == counted(together(lone, placed), lone, request(AGENT)) == (1, 100)


def test_like_calls_of_two_processes_are_two():
    other = request(chat(1, USED, trace=1, **INSIDE), scope="sdk", resource={"process.pid": 2})
    assert counted(other, request(chat(2, USED, trace=2))) == (2, 200)


@pytest.mark.parametrize("parent", [0, 9])
def test_parallel_calls_are_two_though_the_api_gives_them_one_id(parent):
    calls = chat(1, ANSWERED, parent=parent, **INSIDE), chat(2, ANSWERED, parent=parent)
    assert counted(request(*calls, AGENT)) == (2, 200)


def test_three_layers_count_once():
    layers = [
        request(chat(n, ANSWERED, parent=n - 1, start=n / 10, end=1 - n / 10), scope=f"layer{n}") for n in (3, 2, 1)
    ]
    assert counted(*layers) == counted(together(*layers)) == (1, 100)
    assert [call.scope for call in replay([together(*layers)]).of("chat")] == ["layer1"]


def test_usage_that_only_the_inner_span_saw_is_kept():
    outer = request(chat(1, {names.INPUT_MESSAGES: "hello"}))
    inner = request(chat(2, ANSWERED, parent=1, **INSIDE), scope="sdk")
    [call] = replay([inner, outer]).of("chat")
    assert (call.span_id, call[names.INPUT_TOKENS], call[names.COST]) == (f"{1:016x}", 100, 0.00032)
    assert counted(outer, inner)[1] == 100


@pytest.mark.parametrize("parent", [1, 9], ids=["child", "sibling"])
def test_a_span_without_usage_waits_for_its_duplicate(parent):
    known = {names.AGENT_NAME: "clerk", names.CONVERSATION_ID: "c1", names.RESPONSE_ID: "r1"}
    inner = request(chat(2, known, parent=parent, **INSIDE), scope="sdk")
    assert counted(inner, request(chat(1, known | USED, parent=9)), request(AGENT)) == (1, 100)


def test_two_calls_within_a_span_without_usage_both_count():
    calls = chat(2, USED, parent=1, end=0.3), chat(3, USED, parent=1, start=0.5, end=0.9)
    assert counted(request(*calls, scope="sdk"), request(chat(1))) == (2, 200)


def test_a_call_that_was_retried_within_counts_once():
    outer = request(chat(1, ANSWERED | {names.INPUT_MESSAGES: "hello"}))
    tries = chat(2, parent=1, end=0.3, failed=True), chat(3, ANSWERED, parent=1, start=0.5, end=0.9)
    [call] = replay([request(*tries, scope="sdk"), outer]).of("chat")
    assert (call.failed, call[names.INPUT_TOKENS]) == (False, 100)


def test_a_large_request_keeps_its_duplicates_together():
    outer = [chat(n, USED | {names.RESPONSE_ID: f"r{n}"}, parent=9, start=n / 1e3) for n in range(10, 210)]
    inner = [chat(n + 500, USED | {names.RESPONSE_ID: f"r{n}"}, parent=n, start=n / 1e3 + 1e-4) for n in range(10, 210)]
    assert counted(together(request(*inner, scope="sdk"), request(*outer, AGENT))) == (200, 20000)
