"""Real Think agents in workerd, with the Workers of deploy/cloudflare, into a running agentcol."""

import pytest

from agentcol.collector.agents import names
from support.backend import eventually

PATIENCE = 40


def events(backend, name):
    return [event for event in backend.events if event.message.event_name == name]


def spans(backend, operation):
    return [span for span in backend.spans if span.attributes.text(names.OPERATION) == operation]


def reaches(backend, reason):
    def latest():
        records = events(backend, names.HEALTH_EVENT)
        return records and records[-1].attributes.text("agent.health.reason") == reason

    eventually(latest, PATIENCE)
    return events(backend, names.HEALTH_EVENT)[-1].attributes


def everything(backend):
    return "".join(str(record.message) for record in (*backend.spans, *backend.events))


def test_the_tail_worker_alone_gives_a_turn_and_its_health(chat, collector, backend):
    chat(collector.url, "lookup_order", "")
    health = reaches(backend, "unverified_claim")
    eventually(lambda: spans(backend, "invoke_agent"))
    [turn] = spans(backend, "invoke_agent")
    assert (turn.message.name, turn.attributes.text(names.AGENT_ID)) == ("invoke_agent SupportAgent", "user-123")
    assert health.text(names.CONVERSATION_ID) == turn.attributes.text(names.CONVERSATION_ID) != ""


def test_a_turn_that_says_completed_after_its_model_failed_is_no_claim(chat, collector, backend):
    chat(collector.url, 401)
    eventually(lambda: events(backend, "chat:turn:finish"), PATIENCE)
    assert events(backend, "chat:turn:finish")[0].attributes.text("cloudflare.agents.payload.status") == "completed"
    reaches(backend, "turn_failed")


def test_both_feeds_give_one_turn_with_its_calls_and_a_pending_approval_is_a_wait(chat, collector, backend):
    chat(collector.url, "lookup_order", "refund_order", spans=True)
    reaches(backend, "dependency")
    eventually(lambda: events(backend, "chat:turn:finish"))
    collector.stop()
    [turn] = spans(backend, "invoke_agent")
    assert (turn.attributes.get(names.TOTAL_INPUT_TOKENS), turn.message.parent_span_id) == (200, b"")
    assert [span.message.name for span in spans(backend, "execute_tool")] == ["execute_tool lookup_order"]
    assert {span.message.trace_id for span in spans(backend, "chat")} == {turn.message.trace_id}
    assert not [span for span in backend.spans if span.message.name.startswith(("durable_object_storage", "chat_"))]
    assert "ORD-1" in everything(backend)
    assert "hana.mori" not in everything(backend)
    reaches(backend, "dependency")


def test_a_loop_is_stuck_although_the_events_say_completed(chat, collector, backend):
    chat(collector.url, *["charge_card"] * 6, spans=True)
    eventually(lambda: events(backend, "chat:turn:finish") and spans(backend, "invoke_agent"), PATIENCE)
    assert reaches(backend, "repeating").text("agent.health.state") == "stuck"


def test_a_subagent_in_its_own_object_has_its_own_turn(chat, collector, backend):
    chat(collector.url, "research", "", "")
    eventually(lambda: len(spans(backend, "invoke_agent")) == 2, PATIENCE)
    assert {span.attributes.text(names.AGENT_NAME) for span in backend.spans} == {"SupportAgent", "ResearchAgent"}


def test_the_forwarder_shows_a_turn_while_it_hangs(chat, collector, backend):
    printed = chat(collector.url, None, agent="forwarding-agent")
    eventually(lambda: events(backend, "stream:opened"), PATIENCE)
    [start] = events(backend, "chat:turn:start")
    assert start.attributes.text(names.AGENT_NAME) == "ForwardingAgent"
    assert "answered" not in printed()


@pytest.mark.parametrize("agent", ["support-agent", "forwarding-agent"])
def test_a_wrong_token_delivers_nothing_and_the_agent_answers(chat, collector, backend, agent):
    printed = chat(collector.url, "", agent=agent, token="another")
    eventually(lambda: "answered" in printed() and "HTTP 401" in printed(), PATIENCE)
    assert backend.events == []


def test_the_tail_worker_sends_no_request_and_no_console_output(chat, sink):
    chat(sink.url, 401)
    eventually(lambda: "chat:turn:finish" in "".join(sink.bodies), PATIENCE)
    assert [text for text in ("only-in-the-url", '"event"', '"logs"', '"stack"') if text in "".join(sink.bodies)] == []
