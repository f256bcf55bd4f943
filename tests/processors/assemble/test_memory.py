"""What a group remembers: enough for any request to be retried, and no more than its latest turns."""

import pytest

from agentcol.collector.agents import names
from agentcol.collector.plugins.forgetting import Whom
from agentcol.collector.plugins.state import State, read_all
from agentcol.processors.assemble.processor import Assemble
from agentcol.processors.assemble.steps import GROUPS, GroupState
from support.agent_spans import chat, request
from support.health import Live
from support.replay import replay

CHAIN = "processors: {normalize: , identity: , assemble: }"
MANY = 3200
"""More than a group keeps in its own state."""


def calls(count, **fields):
    call = {"type": "model", "agent": "bot", "run": "r", "model": "m", "input_tokens": 1}
    return [call | {key: value(number) for key, value in fields.items()} for number in range(count)]


@pytest.mark.parametrize(
    "sent",
    [
        calls(MANY, id=str, time=lambda _: 1_800_000_000),
        calls(MANY, time=lambda number: 1_800_000_000 + number / 1000),
        request(*(chat(number + 1, {names.INPUT_TOKENS: 1}, parent=9999) for number in range(MANY))),
    ],
    ids=["events with ids", "events with times", "spans"],
)
def test_a_large_request_that_is_retried_counts_once(sent):
    assert replay([sent, sent], config=CHAIN).total(names.INPUT_TOKENS) == MANY


def test_a_small_request_is_known_again_after_a_large_one():
    small, large = calls(2, id=lambda number: f"first {number}"), calls(MANY, id=str)
    assert replay([small, large, small], config=CHAIN).total(names.INPUT_TOKENS) == MANY + 2


@pytest.mark.parametrize("sent", [calls(3), calls(1, time=lambda _: 1_800_000_000)])
def test_events_that_could_have_happened_twice_count_twice(sent):
    assert replay([sent, sent], config=CHAIN).total(names.INPUT_TOKENS) == 2 * len(sent)


def test_a_long_session_keeps_the_spans_of_its_latest_turns_alone():
    live = Live()

    def spans_kept_after(turns):
        for _ in range(turns):
            live.send("turn.start")
            live.tool()
            live.send("turn.end")
        [group] = read_all(live.connection, "assemble", GROUPS, GroupState)
        return len(group.tree.nodes)

    assert 0 < spans_kept_after(70) == spans_kept_after(20)


def rows(live):
    return live.connection.execute("SELECT * FROM state WHERE owner LIKE 'assemble %' AND key LIKE '%/%'").fetchall()


def test_a_heartbeat_changes_nothing_that_is_stored_but_keeps_its_session_for_a_day():
    live = Live()
    live.send("heartbeat")
    [first] = rows(live)
    live.wait(10)
    live.send("heartbeat")
    assert rows(live) == [first]
    live.wait(3600)
    live.send("heartbeat")
    live.wait(23.9 * 3600)
    assert len(rows(live)) == 1
    live.wait(0.2 * 3600)
    assert not rows(live)


def test_a_forgotten_session_goes_with_its_held_records_and_no_other_does():
    live = Live()
    for run in ("gone", "kept"):
        live.send("turn.start", run=run, input=f"a prompt of {run}")
    [(owner,)] = live.connection.execute("SELECT DISTINCT owner FROM state WHERE owner LIKE 'assemble %'")
    Assemble.forget(Whom(sessions=frozenset({"gone"})), State(live.connection, owner))
    stored = b"".join(value for (value,) in live.connection.execute("SELECT value FROM state WHERE owner = ?", [owner]))
    assert b"a prompt of kept" in stored and b"gone" not in stored
