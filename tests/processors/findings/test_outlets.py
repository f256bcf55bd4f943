"""Findings in a running collector: its page, commands and notices."""

import json
import shutil

from agentcol.collector.agents import names
from agentcol.collector.model.times import parse_time
from support import partitions
from support.backend import eventually
from support.collector import CHAIN, InProcess
from support.dashboard import Visitor, configuration
from support.findings import AWS_KEY, GITHUB_TOKEN, event, fields, hook, ran
from support.history import agentcol, answer
from support.loopback import Hook
from support.shipped import ROOT
from support.stored import clock_at

HOSTILE = "<img src=x onerror=alert(1)>"


def call(run, command, tool="bash"):
    return {"type": "tool", "agent": "bot", "run": run, "tool": tool, "arguments": {"command": command}}


def post(collector, user, *events):
    who = f"resource.user.id={user}&resource.team=data&resource.host.name=l7&resource.vcs.repository.name=shop"
    assert collector.post(f"/v1/events?{who}", json.dumps(events)).status == 200


def stored_bytes(data):
    return b"".join(path.read_bytes() for path in data.rglob("*") if path.is_file())


def test_findings_are_listed_shown_and_forgotten(tmp_path):
    data = tmp_path / "data"
    with InProcess(configuration(), data) as collector:
        visitor = Visitor(collector)
        assert "No findings." in visitor.text("/findings")
        post(collector, "dana-the-user", call("r-1", f"echo {AWS_KEY}"), call("r-1", f"cat {AWS_KEY}"))
        post(collector, "ben", call("r-2", "git push -f", tool=HOSTILE))
        eventually(lambda: len(answer(data, "findings")) == 2, 60)

        [leak] = answer(data, "findings", "--kind", "secret")
        assert [leak[key] for key in ("rule", "place", "user", "team", "host", "repo", "run")] == [
            *("AWS", "command", "dana-the-user", "data", "l7", "shop", "r-1")
        ]
        (tmp_path / "keys").write_text(f"\ufeffA={GITHUB_TOKEN}\r\nexport B={AWS_KEY}\r\n")
        assert answer(data, "findings", "--in", tmp_path / "keys") == [leak | {"line": 2}]
        table = agentcol(data, "findings", "--user", "ben").output
        assert "force_push" in table and "AWS" not in table
        assert "No findings match" in agentcol(data, "findings", "--rule", "github").output
        assert [each["rule"] for each in json.loads(visitor.request("/api/v1/findings?rule=aws").body)] == ["AWS"]

        assert f"AWS {leak['tag']} in a command or its output · bash secret dana-the-user" in visitor.text("/findings")
        assert HOSTILE in visitor.text("/findings?kind=action") and HOSTILE not in visitor.request("/findings").html
        assert {visitor.request(link).status for link in visitor.links("/findings")} == {200}
        assert visitor.request("/findings?kind=other").status == 400

        assert "1 finding" in agentcol(data, "forget", "--user", "dana-the-user", "--yes").output
        assert [each["user"] for each in answer(data, "findings")] == ["ben"]
    assert [text for text in (AWS_KEY, leak["tag"], "dana-the-user") if text.encode() in stored_bytes(data)] == []


def test_a_notice_is_sent_once_with_who_even_after_a_restart(tmp_path):
    with Hook() as hook:
        config = CHAIN | {"exporters": {"webhook": {"endpoint": hook.url, "findings": ["secret"]}}}
        for count, secret in enumerate((AWS_KEY, GITHUB_TOKEN), 1):
            with InProcess(config, tmp_path) as collector:
                post(collector, "dana", call("r", f"git push -f; echo {AWS_KEY} {secret}"))
                eventually(lambda count=count: len(hook.taken) >= count, 60)
    assert [(each["event"], each["agent.finding.rule"]) for each in hook.taken] == [
        *(("finding", "AWS"), ("finding", "GitHub"))
    ]
    assert [hook.taken[0][key] for key in names.WHO] == ["dana", "data", "l7", "shop"]
    assert hook.taken[0]["text"].startswith("bot (run r, user dana, team data, host l7, repository shop): A cred")


def test_an_import_finds_without_keeping_content_and_calls_nobody(tmp_path):
    shutil.copytree(ROOT / "tests/transcripts/claude-code/projects", tmp_path / "home/.claude/projects")
    transcript = next(tmp_path.glob("home/.claude/projects/*/*.jsonl"))
    lines = [json.loads(line) for line in transcript.read_bytes().splitlines()]
    prompt = next(line for line in lines if line.get("type") == "user")
    prompt["message"]["content"] = f"heliotrope {GITHUB_TOKEN}"
    transcript.write_text("".join(json.dumps(line) + "\n" for line in lines))
    data = tmp_path / "data"

    with clock_at(parse_time("2027-01-05T12:00:00Z")), Hook() as hook:
        config = configuration()
        config["exporters"]["webhook"] = {"endpoint": hook.url}
        with InProcess(config, tmp_path / "gateway") as gateway:
            assert "see `agentcol findings`" in agentcol(data, "import", "--to", gateway.url).output
            found = answer(data, "findings")
            assert ("GitHub", "prompt", True) in [(each["rule"], each["place"], each["imported"]) for each in found]
            transcript.write_text(transcript.read_text() + "\n")
            assert "finding" not in agentcol(data, "import").output
            post(gateway, "dana", call("now", "git push -f"))
            eventually(lambda: hook.taken and len(answer(tmp_path / "gateway", "findings")) == len(found) + 1, 60)
        assert [each[names.RUN_ID] for each in hook.taken] == ["now"]
    assert b"heliotrope" not in stored_bytes(data)


def test_partitions_find_the_same_though_a_run_changes_its_name(tmp_path):
    given = []
    for number in range(6):
        session, at = f"s-{number}", 1000 * number
        asked = {"tool_name": "Bash", "tool_input": {"command": "git push -f"}}
        given += [
            hook("UserPromptSubmit", at, session, prompt=AWS_KEY),
            hook("PermissionRequest", at + 1, session, **asked),
            event("user_prompt", at + 4, {names.AGENT_NAME: "coder"}, prompt=AWS_KEY, **{"session.id": session}),
            ran("git push -f", result=AWS_KEY, at=at + 100, session=session),
        ]
    (tmp_path / "input.jsonl").write_text("\n".join(map(json.dumps, given)))
    arrivals = partitions.prepared([tmp_path / "input.jsonl"])
    found = (("AWS", None), ("force_push", "approved"))
    expected = [("coder", f"s-{number}", "dana", *each) for number in range(6) for each in found]
    for count in (1, 3):
        output = partitions.run(arrivals, partitions=count, gap=45)
        assert sorted(fields(output, names.AGENT_NAME, names.RUN_ID, names.USER_ID, "rule", "approval")) == expected
