import json
import signal

import pytest

from agentcol.exporters.webhook.formats import Format, convert, format_for
from support.backend import eventually
from support.collector import Subprocess
from support.health import chain
from support.loopback import Hook

FAILS = ({"type": "done"}, {"type": "outcome", "passed": False, "evidence": "sitemap"})


@pytest.fixture
def hook():
    with Hook() as hook:
        yield hook


def config(hook, processors=None, **settings):
    quick = {"sending_queue": {"batch": {"flush_timeout": "1ms"}}, "retry_on_failure": {"initial_interval": "10ms"}}
    webhook = {"endpoint": hook.url + "/secret", **quick, **settings}
    return {"processors": processors or chain(), "exporters": {"webhook": webhook}}


def send(collector, *events, **shared):
    body = json.dumps([{"agent": "bot", "run": "r", **shared, **event} for event in events])
    assert collector.post("/v1/events", body).status == 200


def told(hook):
    return [(body["event"], body["agentcol.run.id"]) for body in hook.taken]


def test_an_incident_is_told_once_as_it_opens_and_once_as_it_closes(collect, hook):
    collector = collect(config(hook, chain(interval="1ms"), headers={"authorization": "Bearer token"}))
    for event in (*FAILS, {"type": "heartbeat"}, {"type": "heartbeat"}, {"type": "outcome", "passed": True}):
        send(collector, event)
    eventually(lambda: len(hook.taken) == 2)
    opened, closed = hook.taken
    assert told(hook) == [("incident.opened", "r"), ("incident.closed", "r")]
    assert opened["text"].startswith("bot (run r): false_success. It ended, but the check failed (sitemap)")
    assert closed["text"].endswith("is closed: its check passed.")
    assert opened["agent.health.incident.id"] == closed["agent.health.incident.id"]
    assert hook.requests[0].headers["authorization"] == "Bearer token"


def test_a_retry_carries_the_same_key_and_repeats_no_earlier_notice(collect, hook):
    hook.statuses += [200, 500, 429]
    collector = collect(config(hook))
    send(collector, *({"type": "exit", "code": 1, "run": run} for run in "ab"))
    eventually(lambda: len(hook.taken) == 2)
    first, *tries = (request.headers["idempotency-key"] for request in hook.requests)
    assert len(tries) == 3 and set(tries) == {tries[0]} != {first}
    assert "secret" not in str(collector.problems())


def test_a_damaged_memory_is_set_aside_and_notices_go_on(collect, hook, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "webhook.db").write_text("no database")
    collector = collect(config(hook))
    send(collector, *FAILS)
    eventually(lambda: hook.taken)
    assert "set aside as webhook.db.damaged" in collector.problems()[0]


def test_a_refused_notice_does_not_hold_up_the_next(collect, hook):
    hook.statuses.append(400)
    collector = collect(config(hook))
    send(collector, *({"type": "exit", "code": 1, "run": run} for run in "ab"))
    eventually(lambda: hook.taken)
    assert told(hook) == [("incident.opened", "b")]


def test_match_and_states_narrow_the_notices_but_not_their_closes(collect, hook):
    collector = collect(config(hook, states=["false_success"], match={"gen_ai.agent.name": "b*"}))
    send(collector, *FAILS, agent="other", run="unmatched")
    send(collector, {"type": "exit", "code": 1}, {"type": "tool", "tool": "t"}, run="crashed")
    send(collector, *FAILS, {"type": "outcome", "passed": True})
    eventually(lambda: len(hook.taken) == 2)
    assert told(hook) == [("incident.opened", "r"), ("incident.closed", "r")]


def test_an_agents_text_cannot_link_or_call_everyone(collect, hook):
    send(collect(config(hook)), {"type": "exit", "code": 1}, run="<!channel>\n@here <http://x|y>")
    (body,) = eventually(lambda: hook.taken)
    assert not any(mark in body["text"] for mark in ("<", "\n", "@here"))


def test_a_wait_that_lasts_is_told_once_across_restarts_and_a_short_one_never(collect, hook):
    settings = config(hook, chain(interval="1ms"), wait_after="1s")
    collector = collect(settings)
    send(collector, {"type": "wait", "reason": "review"}, {"type": "resume"}, run="short")
    send(collector, {"type": "wait", "reason": "review", "owner": "editor"})
    collector.stop()
    collector = collect(settings)
    eventually(lambda: hook.taken)
    collector.stop()
    collector = collect(settings)
    send(collector, {"type": "heartbeat"})
    send(collector, {"type": "wait", "reason": "build"}, run="next")
    eventually(lambda: len(hook.taken) == 2)
    assert told(hook) == [("wait", "r"), ("wait", "next")]
    assert "(review, owner: editor)" in hook.taken[0]["text"]


def test_only_health_records_wait_in_its_queue(collect, hook):
    hook.status = 503
    collector = collect(config(hook))
    send(collector, {"type": "exit", "code": 1}, *[{"type": "exit", "code": 1}] * 50)
    assert collector.stop(1).queued == {"webhook": 1}


def test_a_false_success_is_told_once_across_a_kill_and_closes_only_when_its_predicate_passes(hook, tmp_path):
    check = {"command": ["sh", "-c", "echo >> looks; test -e report"], "cwd": str(tmp_path)}
    settings = config(hook, chain({"outcome": [check]}, interval="100ms"))

    def await_more_looks():
        looks = (tmp_path / "looks").stat().st_size
        eventually(lambda: (tmp_path / "looks").stat().st_size > looks + 2)

    with Subprocess(settings, tmp_path) as collector:
        send(collector, {"type": "done"})
        eventually(lambda: hook.taken)
        await_more_looks()
        collector.stop(signal.SIGKILL)
        collector.start()
        send(collector, {"type": "tool", "tool": "edit"}, {"type": "progress", "value": 1}, {"type": "done"})
        await_more_looks()
        assert told(hook) == [("incident.opened", "r")]
        (tmp_path / "report").touch()
        eventually(lambda: len(hook.taken) == 2)
    assert told(hook) == [("incident.opened", "r"), ("incident.closed", "r")]


@pytest.mark.parametrize(
    ("url", "format"),
    [
        ("https://hooks.slack.com/services/T/B/x", "json"),
        ("https://discord.com/api/webhooks/1/x", "discord"),
        ("https://discord.com/api/webhooks/1/x/slack", "json"),
        ("https://chat.googleapis.com/v1/spaces/A/messages?key=k", "google_chat"),
        ("https://prod-1.westeurope.logic.azure.com:443/workflows/x", "teams"),
        ("https://a.b.environment.api.powerplatform.com/powerautomate/x", "teams"),
        ("https://notdiscord.com/hook", "json"),
    ],
)
def test_a_chat_service_is_known_by_its_host(url, format):
    assert format_for(url) == format


def test_each_chat_service_gets_its_own_form_with_the_agents_text_made_harmless(collect, hook):
    formats = ("slack", "discord", "teams", "google_chat")
    exporters = {f"webhook/{each}": {"endpoint": f"{hook.url}/{each}", "format": each} for each in formats}
    collector = collect({"processors": chain(), "exporters": exporters})
    send(collector, {"type": "exit", "code": 1}, agent="R&D", run="<users/all> [a](http://x) @everyone")
    eventually(lambda: len(hook.taken) == 4)
    slack, discord, teams, chat = ({each.path: each.body for each in hook.requests}[f"/{name}"] for name in formats)
    assert list(slack) == list(chat) == ["text"]
    assert slack["text"].startswith("R&amp;D (run &lt;users/all&gt;")
    assert chat["text"].startswith("R&D") and "<" not in chat["text"]
    assert discord["content"].startswith(r"R&D (run \<users/all\> \[a\]")
    assert discord["allowed_mentions"] == {"parse": []}
    [card] = teams["attachments"]
    assert (teams["type"], card["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert card["content"]["body"][0]["inlines"][0]["text"].startswith("R&D (run <users/all>")


def test_a_long_notice_is_cut_to_what_discord_takes():
    body = convert(json.dumps({"text": "x" + "\N{ROBOT FACE}" * 2000}).encode(), Format.DISCORD)
    assert len(json.loads(body)["content"].encode("utf-16-le")) == 2 * 1999


@pytest.mark.parametrize("pattern", ["webhook.db", "webhook.db*", "webhook.db-wal"])
def test_a_deleted_file_is_written_back_so_that_no_notice_repeats(collect, hook, tmp_path, pattern):
    settings = config(hook, chain(interval="1ms"))
    settings["exporters"]["webhook/second"] = settings["exporters"]["webhook"]
    collector = collect(settings)
    send(collector, *FAILS)
    eventually(lambda: len(hook.taken) == 2)
    for path in list((tmp_path / "data").glob(pattern)):
        path.unlink()
    collector.stop()
    assert [each.partition(": ")[2] for each in collector.problems()] == [
        "webhook.db was deleted while in use, and has been written back"
    ]

    collector = collect(settings)
    send(collector, {"type": "heartbeat"}, {"type": "outcome", "passed": True})
    collector.stop()
    assert told(hook) == [("incident.opened", "r")] * 2 + [("incident.closed", "r")] * 2
