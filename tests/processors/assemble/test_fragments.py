"""What `assemble` makes of facts that no built-in adapter gives in this order, but that a user's own may."""

import json

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord

from agentcol.collector.agents import names
from agentcol.collector.agents.facts import Fact, Kind, Part, Role
from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.model.batch import Batch
from agentcol.collector.model.records import EventRecord, Resource, Scope
from agentcol.collector.model.times import SECOND
from agentcol.collector.plugins.components import Context, Step
from agentcol.collector.plugins.state import State, create_state_table
from agentcol.collector.plugins.stats import Stats
from agentcol.collector.runtime.storage.database import connect
from agentcol.processors.assemble.processor import Assemble, AssembleConfig
from agentcol.processors.assemble.totals import Totals

HASHER = Hasher(b"key")


def event(kind, second, attributes=None, role=Role.BUILDS, **fields):
    time = (1_800_000_000 + second) * SECOND
    record = EventRecord(LogRecord(time_unix_nano=time), Resource.of({}), Scope.named("own"))
    record.attributes.update({names.AGENT_NAME: "bot", names.CONVERSATION_ID: "c1", **(attributes or {})})
    record.facts.append(Fact(kind, time, id=HASHER.key(second), thread=HASHER.key("c1"), role=role, **fields))
    return record


def assembled(*events):
    """Each event comes in a request of its own. Returns all that left, the keys that are stored, and the problems."""
    connection, stats, left = connect(None), Stats(), Batch()
    create_state_table(connection)
    assemble, state = Assemble(AssembleConfig(), Context("assemble", stats, HASHER)), State(connection, "assemble")
    for each in events:
        batch = Batch(events=[each])
        assemble.process(batch, Step(0, state))
        state.save()
        left.merge(batch)
    return left, state.keys(), stats.problems()


def spans_of(operation, *events):
    left, _, problems = assembled(*events)
    assert not problems
    return [span.attributes for span in left.spans if span.attributes.text(names.OPERATION) == operation]


def test_a_tool_call_id_that_is_used_again_does_not_join_a_call_that_was_abandoned():
    keys = (HASHER.key("call_0"),)

    def begins(second, arguments):
        attributes = {names.TOOL_NAME: "shell", names.TOOL_ARGUMENTS: arguments}
        return event(Kind.TOOL, second, attributes, Role.ADDS, keys=keys, brings=Part.INPUT, announces=True)

    [call] = spans_of(
        "execute_tool",
        event(Kind.TURN_START, 0),
        begins(1, "make"),
        event(Kind.TURN_START, 2),
        begins(3, "ls"),
        event(Kind.TOOL, 4, {names.TOOL_RESULT: "README.md"}, keys=keys, brings=Part.OUTPUT, awaits=Part.INPUT),
    )
    assert (call.text(names.TOOL_ARGUMENTS), call.text(names.TOOL_RESULT)) == ("ls", "README.md")


@pytest.mark.parametrize("colon", [":", ": ", " : ", ":\n  "])
@pytest.mark.parametrize(
    ("part", "is_answer"),
    [({"type": "tool_call", "name": "ls"}, False), ({"type": "text", "content": 'Send {"type":"tool_call"}.'}, True)],
)
def test_a_reply_that_calls_a_tool_is_not_the_turn_s_answer_however_its_json_is_spaced(part, is_answer, colon):
    reply = json.dumps([{"role": "assistant", "parts": [part]}], separators=(",", colon))
    call = event(Kind.MODEL, 1, {names.OUTPUT_MESSAGES: reply})
    [turn] = spans_of("invoke_agent", event(Kind.TURN_START, 0), call, event(Kind.TURN_END, 2))
    assert turn.text(names.OUTPUT_MESSAGES) == (reply if is_answer else "")


def test_a_bug_in_a_step_loses_none_of_the_group_s_records(monkeypatch):
    def begins(second):
        return event(Kind.TOOL, second, role=Role.ADDS, keys=(HASHER.key(second),), announces=True)

    monkeypatch.delattr(Totals, "count")
    events = begins(1), begins(2), event(Kind.TOOL, 3, keys=(HASHER.key(2),))
    left, stored, problems = assembled(*events)
    assert [each.time for each in left.events] == [each.time for each in events]
    assert problems and not stored and not left.spans
