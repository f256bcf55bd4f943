import json
import time

import pytest

from support.dashboard import Visitor, configuration, finished, looping, story
from support.otlp_values import span
from support.replay import RECORDINGS


def test_an_empty_dashboard_says_how_to_connect_and_why_nothing_arrives(dashboard):
    visitor = dashboard()
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT={visitor.collector.url}" in visitor.text("/")
    for name in ("runs", "agents", "sessions", "traces"):
        assert f"No {name} yet" in visitor.text(f"/{name}")
    visitor.collector.post("/v1/traces", b"{broken")
    assert visitor.request("/v1/traces", body=b"{}").status == 404
    assert "sent to the dashboard's port" in visitor.text("/")
    assert "otlp undecodable 1" in visitor.text("/pipeline")


def test_the_pipeline_page_says_what_was_not_understood(dashboard):
    visitor = dashboard()
    visitor.collector.post("/v1/traces", json.dumps(span("think")))
    text = visitor.awaits("/pipeline", "Not understood")
    assert ("library traces 1" in text, "a mapping can read them" in text) == (True, True)


def test_runs_that_need_attention_come_first_and_an_unverified_end_is_no_fault(dashboard):
    contracts = [
        {"name": "budget", "match": {"gen_ai.agent.name": "spender"}, "max_cost_without_progress": 1},
    ]
    visitor = dashboard({"health": {"contracts": contracts}})
    visitor.send(
        looping()
        + finished()
        + story("asker", "r", ("wait", {"reason": "a review", "owner": "dana", "due": "2h"}))
        + story("spender", "r", ("model", {"model": "m", "cost_usd": 3}))
        + story("crasher", "r", ("exit", {"code": 1}))
        + story("boaster", "r", ("done", {}), ("outcome", {"passed": False, "evidence": "no sitemap"}))
    )
    cards, _, recent = visitor.awaits("/", "ended, not verified").partition("Recent runs")
    order = [cards.index(name) for name in ("boaster", "fixer", "crasher", "spender", "asker")]
    assert order == sorted(order)
    assert "writer" not in cards
    assert "writer Ended ended, not verified" in recent
    for signal in ("Availability", "Progress", "Dependency", "Outcome", "Cost", "What to do"):
        assert cards.count(signal) >= 5
    for words in ("the check failed. no sitemap", "$3.00 without progress", "a review owner: dana, due in 1h"):
        assert words in cards


def test_filters_by_agent_state_and_time(dashboard):
    visitor = dashboard()
    long_ago = [event | {"time": time.time() - 7200} for event in finished("old", prompt="An old task")]
    visitor.send(looping() + finished() + long_ago)
    visitor.awaits("/traces", "An old task")
    for page in ("/runs", "/agents", "/sessions", "/traces"):
        for query in ("agent=fixer", "state=stuck"):
            text = visitor.text(f"{page}?{query}")
            assert "fixer" in text
            assert "writer" not in text
        assert "match" in visitor.text(f"{page}?agent=fixer&state=ended")
    assert "An old task" not in visitor.text("/traces?since=1h")
    assert "Tokens 3.15k 3k in, 150 out" in visitor.text("/agents?since=1h")
    assert "Cost $3.25 3 model calls" in visitor.text("/agents")


def test_a_wrong_address_is_explained(dashboard):
    visitor = dashboard()
    for path, status, words in [
        ("/runs?state=asleep", 400, "expected one of false_success"),
        ("/runs?since=soon", 400, "expected a duration"),
        ("/runs?page=0", 400, "expected a number"),
        ("/usage?by=colour", 400, "no such key"),
        ("/usage?by=day", 400, "expected one of model"),
        ("/trace?id=xyz", 400, "hexadecimal"),
        ("/trace?id=00", 404, "No such trace"),
        ("/run?agent=%ff%00&id=", 404, "No such run"),
        ("/session", 404, "No such session"),
        ("/nowhere", 404, "No such page"),
    ]:
        response = visitor.request(path)
        assert (response.status, words in response.text) == (status, True), path


def test_redactions_and_cuts_are_marked_and_counted(dashboard):
    visitor = dashboard({"truncate": {"max_value_bytes": 1024}})
    visitor.send(finished(prompt="Write to maria.keller@example.com", answer="many words " * 1000))
    assert "email 1" in visitor.awaits("/pipeline", "holds 2 spans")
    assert not any("maria.keller" in html for html in visitor.crawl().values())
    html = visitor.request("/session?agent=writer&id=r-2").html
    assert '<mark class="redacted"' in html
    assert '<mark class="cut"' in html


def play(collect, name, lines=None, processors=None):
    """All of a recording, released by an ephemeral collector's end, and shown by the next."""
    first = collect(configuration(processors), ephemeral=True)
    Visitor(first).send(map(json.loads, (RECORDINGS / name).read_text("utf-8").strip().split("\n")[:lines]))
    assert not first.stop()
    visitor = Visitor(collect(configuration()))
    return visitor, next(link for link in visitor.links("/sessions") if link.startswith("/session?"))


def test_a_recording_adds_up_and_is_retold_in_order(collect):
    visitor, session = play(collect, "claude-code/subagent.jsonl")
    truth = json.loads((RECORDINGS / "claude-code/subagent.truth.json").read_bytes())
    usage = f"{truth['model_calls']} {truth['input_tokens_total_including_cache']:,} {truth['output_tokens']:,}"
    assert usage in visitor.text("/agents?agent=claude-code")
    text = visitor.text(session).partition("Turn 1")[2]
    told = ["Use a subagent", "Subagent general-purpose", "grep -n", "It is in cart.js", "npm test", "The bug is in"]
    assert [text.index(words) for words in told] == sorted(text.index(words) for words in told)
    assert text.count("The bug is in") == 1
    assert "general-purpose" not in visitor.text("/agents")
    assert len(visitor.crawl()) > 10


def test_a_turn_that_goes_on_shows_its_prompt_and_its_repeats(collect):
    visitor, session = play(collect, "claude-code/loop.jsonl", lines=11)
    text = visitor.text(session)
    for words in ("no end yet", "Make the tests pass.", "repeat 4", "Stuck repeating itself"):
        assert words in text


def test_an_open_turn_of_plain_events_shows_its_prompt_and_then_only_once(dashboard):
    visitor, session = dashboard(), "/session?agent=clerk&id=r-9"
    visitor.send(story("clerk", "r-9", ("turn.start", {"input": "Find the invoice"}), ("tool", {"tool": "search"})))
    while_open = visitor.awaits(session, "Find the invoice")
    assert "no end yet" in while_open
    visitor.send(story("clerk", "r-9", ("turn.end", {"output": "Here it is"})))
    assert visitor.awaits(session, "Here it is").count("Find the invoice") == while_open.count("Find the invoice")


@pytest.mark.parametrize(
    ("name", "prompts"),
    [
        ("gemini-cli/edit-content", 1),
        ("codex/edit-content", 1),
        ("cloudflare-agents/chat-approval.otlp", 3),
        ("otel-genai/strands", 2),
    ],
)
def test_each_prompt_is_told_once_and_the_first_names_the_session(collect, name, prompts):
    visitor, session = play(collect, f"{name}.jsonl")
    html = visitor.request(session).html
    assert html.count('class="is-prompt') == prompts
    assert "<h1>Session" not in html


def test_a_runtimes_own_traces_stand_apart_from_its_turns(collect):
    visitor, _ = play(collect, "codex/edit-content.jsonl")
    assert "thread/start" not in visitor.text("/traces")
    assert "thread/start" in visitor.text("/traces?show=all")
    trace = next(link for link in visitor.links("/traces") if link.startswith("/trace?"))
    assert "tool exec_command" in visitor.text(trace)
    assert "get_model_info" not in visitor.text(trace)
    assert "get_model_info" in visitor.text(f"{trace}&show=all")


def test_a_wait_that_arrives_late_does_not_stand_after_its_answer(collect):
    visitor, session = play(collect, "claude-code/waiting.jsonl")
    told, _, states = visitor.text(session).partition("Health of run")
    assert ("Approved Bash" in told, "Waiting" in told, "Waiting" in states) == (True, False, True)


def test_where_content_was_not_recorded_it_says_how_to_turn_it_on(collect):
    visitor, session = play(collect, "claude-code/edit-default.jsonl")
    text = visitor.text(session)
    assert "Not recorded: messages, tool arguments, tool results." in text
    assert "OTEL_LOG_USER_PROMPTS=1" in text


def test_it_shows_only_what_the_pipeline_let_through(collect):
    store = {"redact": {"store": {"messages": False, "tools": False}}}
    visitor, session = play(collect, "claude-code/loop.jsonl", processors=store)
    assert "redact.store" in visitor.text(session)
    assert not any("Make the tests pass" in html for html in visitor.crawl().values())


def test_a_long_turn_goes_on_over_pages_and_loses_no_call(dashboard):
    visitor = dashboard()
    start = time.time() - 600
    calls = [("tool", {"tool": f"step-{number}!", "time": start + number}) for number in range(1, 451)]
    visitor.send(story("long", "r", ("turn.start", {"time": start}), *calls, ("turn.end", {"time": start + 500})))
    visitor.awaits("/pipeline", "holds 451 spans")
    text = "".join(visitor.text(f"/session?agent=long&id=r&page={page}") for page in (1, 2))
    assert [number for number in range(1, 451) if text.count(f"step-{number}!") != 1] == []
    last_span = [link for link in visitor.links("/session?agent=long&id=r&page=2") if "/trace?" in link][-1]
    text = visitor.text(last_span)
    assert "execute_tool step-450!" in text
    assert "Page 2 of 2" in text
