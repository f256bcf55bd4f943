"""Records come late, twice and out of order. What they add up to must not depend on it."""

import random

import pytest

from agentcol.collector.agents import names
from support.replay import RECORDINGS, replay
from support.truth import CALLS, assert_totals, totals, truth_of
from support.variations import one_record_each

SUBAGENT = RECORDINGS / "ai-sdk/v7-subagent.jsonl"
PATIENT = "processors: {normalize: {}, identity: {}, assemble: {hold: 1h}}"


def test_children_that_come_first_get_their_own_agent_s_name():
    output = replay(SUBAGENT)
    assert_totals(output, truth_of(SUBAGENT), conversation_ids=[])
    assert [(call.name, call[names.AGENT_NAME]) for call in output.of(*CALLS)] == [
        ("chat gpt-4o-mini", "booking-agent"),
        ("execute_tool research", "booking-agent"),
        ("chat gpt-4o-mini", "research-agent"),
        ("execute_tool lookup_order", "research-agent"),
        ("chat gpt-4o-mini", "research-agent"),
        ("chat gpt-4o-mini", "booking-agent"),
    ]
    assert [turn[names.TOTAL_INPUT_TOKENS] for turn in output.of("invoke_agent")] == [670, 230]
    assert {record[names.AGENT_NAME] for record in output.health} == {"booking-agent"}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "name", ["ai-sdk/v7-subagent", "claude-code/edit-default", "claude-code/denied", "claude-code/waiting"]
)
def test_any_order_with_repeats_gives_the_same_calls(name, seed):
    recording = RECORDINGS / f"{name}.jsonl"
    chance = random.Random(seed)
    requests = one_record_each(recording)
    requests += chance.sample(requests, 5)
    chance.shuffle(requests)
    shuffled, ordered = replay(requests, config=PATIENT), replay(recording, config=PATIENT)
    assert not shuffled.stats.problems()
    assert totals(shuffled) == totals(ordered)
    assert shuffled.total(names.COST) == pytest.approx(ordered.total(names.COST))

    def calls(output):
        return sorted((call.span_id, call.parent_id, call[names.AGENT_NAME]) for call in output.of(*CALLS))

    assert calls(shuffled) == calls(ordered)


def test_a_span_whose_ancestors_never_come_goes_on_after_the_hold():
    first = one_record_each(SUBAGENT)[0]
    end = int(first["resourceSpans"][0]["scopeSpans"][0]["spans"][0]["endTimeUnixNano"])
    before, after = (
        {"type": "tool", "agent": "other", "tool": str(wait), "time": end + wait * 10**9} for wait in (29, 31)
    )
    order = [span.name for span in replay([first, before, after]).spans[:3]]
    assert order == ["execute_tool 29", "chat gpt-4o-mini", "execute_tool 31"]


def event(kind, second, **fields):
    return {"type": kind, "agent": "bot", "run": "r", "time": 1_800_000_000 + second, **fields}


def test_a_call_finds_its_turn_though_the_turns_starts_came_in_the_wrong_order():
    sent = event("turn.start", 12), event("turn.start", 0), event("tool", 18, tool="ls"), event("turn.end", 22)
    output = replay(list(sent))
    [call] = output.of("execute_tool")
    turn = output.parent(call)
    assert (turn.start, turn.end) == ((1_800_000_012) * 10**9, (1_800_000_022) * 10**9)
