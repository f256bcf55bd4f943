import json
import time
from contextlib import ExitStack

import pytest

from agentcol.collector.agents import names
from agentcol.collector.model.otlp.protobuf import encode
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.stats import Stat
from support.backend import Reply, eventually
from support.collector import CHAIN, InProcess
from support.dashboard import configuration, looping, story
from support.history import agentcol, answer, step, tool
from support.loopback import Hook
from support.replay import RECORDINGS


def bytes_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def work(collector, who):
    """It leaves an incident, a wait, an open turn, a held span and a finished turn. All their words have `who`."""
    events = looping("fixer", f"{who}-loop", prompt=f"{who}prompt", result=f"{who}result")
    events += story("fixer", f"{who}-wait", ("wait", {"reason": f"{who}reason", "owner": "ops", "due": "1h"}))
    for event in events:
        event["user"] = f"{who}@example.org"
    assert collector.post("/v1/events", json.dumps(events)).body == b"{}\n"
    common = {"at": time.time_ns(), "session": f"{who}-chat", "enduser.id": f"{who}@example.org"}
    held = tool("read", result=f"{who}held", **common)
    held.message.parent_span_id = b"never it"
    spans = [step(model="m", input=5, heard=f"{who}words 返金", **common), held]
    assert collector.post("/v1/traces", encode(Signal.TRACES, spans)).status == 200


@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_no_byte_of_a_forgotten_user_stays_or_goes_out_later(tmp_path, backend, is_running):
    data = tmp_path / "data"
    backend.behave = lambda _: Reply(503)
    with Hook() as hook, ExitStack() as stack:
        config = {
            "processors": CHAIN["processors"]
            | {"identity": {"user": {"from": ["enduser.id", "agent.user"]}}, "metrics": None},
            "exporters": {
                "otlp_http": {
                    "endpoint": backend.url,
                    "retry_on_failure": {"initial_interval": "50ms", "max_interval": "100ms"},
                },
                "dashboard": {"endpoint": "127.0.0.1:0"},
                "webhook": {"endpoint": hook.url},
                "recover": {"retry_once": {"http": {"url": hook.url}}},
            },
        }
        collector = stack.enter_context(InProcess(config, data))
        work(collector, "zelda")
        work(collector, "quinn")
        eventually(lambda: len(answer(data, "search", "返金")) == 2 and len(hook.taken) >= 2)
        [user] = [row["user"] for row in answer(data, "report", "--by", "user", "--user", "zelda@example.org")]
        if not is_running:
            stack.close()
        assert all(
            b"zelda" in b"".join(v for k, v in bytes_in(data).items() if k.startswith(name))
            for name in ("agentcol", "dashboard", "webhook", "recover")
        )

        assert agentcol(data, "forget", "--user", "zelda@example.org", input="n\n").exit_code == 1
        assert answer(data, "search", "zeldawords")
        result = agentcol(data, "forget", "--user", "zelda@example.org", "--yes")
        assert result.exit_code == 0 and "already sent to a backend" in result.stdout, result.output
        assert [name for name, held in bytes_in(data).items() if b"zelda" in held or user.encode() in held] == []
        assert [hit["session"] for hit in answer(data, "search", "返金")] == ["quinn-chat"]
        runs = {record[names.RUN_ID] for record in json.loads(agentcol(data, "status", "--json").stdout)}
        assert runs >= {"quinn-loop", "quinn-wait"}

        if not is_running:
            collector = stack.enter_context(InProcess(config, data))
        backend.behave = lambda _: Reply(200)
        eventually(lambda: not collector.stats.total(Stat.QUEUE_SIZE) and backend.spans and backend.events)
        stack.close()
    sent = b"".join(record.message.SerializeToString() for record in (*backend.spans, *backend.events))
    assert b"quinnwords" in sent and b"quinnresult" in sent and b"zelda" not in sent
    assert not collector.stats.total(Stat.DROPPED)
    assert [problem for problem in collector.problems() if "503" not in problem] == []


@pytest.mark.parametrize("name", ["claude-code/waiting-killed", "codex/edit-content", "gemini-cli/edit-content"])
def test_a_real_session_is_forgotten_in_mid_turn(tmp_path, name):
    [session] = json.loads((RECORDINGS / f"{name}.truth.json").read_bytes())["conversation_ids"]
    with InProcess(configuration(), tmp_path) as collector:
        for path in RECORDINGS.glob(f"{name}.*jsonl"):
            lines = path.read_bytes().splitlines()
            assert collector.post("/v1/events", b"\n".join(lines[: len(lines) * 2 // 3])).status == 200
        eventually(lambda: answer(tmp_path, "report", "--since", "all"))
    assert agentcol(tmp_path, "forget", "--session", session, "--yes").exit_code == 0
    assert [file for file, held in bytes_in(tmp_path).items() if session.encode() in held or b"cart" in held] == []


def test_a_short_id_takes_nothing_that_only_looks_like_it(tmp_path):
    """The key of a run of `fixer` begins with that name's length."""
    with InProcess(configuration(), tmp_path) as collector:
        collector.post("/v1/events", json.dumps(looping(run="5") + looping(run="6")))
        collector.post("/v1/traces", encode(Signal.TRACES, [step("", retries="5")]))
    assert agentcol(tmp_path, "forget", "--session", "5", "--yes").stdout.count("removed 7 calls, 1 trace, 1 run") == 1
    assert [record[names.RUN_ID] for record in json.loads(agentcol(tmp_path, "status", "--json").stdout)] == ["6"]


def test_a_run_that_spans_sessions_keeps_the_others(history, tmp_path):
    history.add(*(step(session=each, user=user, **{names.RUN_ID: "ci"}) for each, user in (("a", "ann"), ("b", None))))
    assert agentcol(tmp_path, "forget", "--user", "ann", "--yes").exit_code == 0
    assert list(history.report("session run")) == [("b", "ci")]


def test_a_shared_session_keeps_the_others_turns_and_a_late_delivery_brings_nothing_back(history, tmp_path):
    late = tool("ls", session="own", result="secretword")
    history.add(late, step(session="own", user="ann"), *(step(session="shared", user=each) for each in ("ann", "bob")))
    assert agentcol(tmp_path, "forget", "--user", "ann", "--yes").exit_code == 0
    history.add(late, now=time.time_ns())
    assert list(history.report("session user")) == [("shared", "bob")]
    assert (history.search("secretword"), history.ask("SELECT user FROM traces")) == ([], [("bob",)])
    history.add(step(session="new", user="ann", at=time.time_ns()))
    assert agentcol(tmp_path, "forget", "--session", "shared", "--yes").exit_code == 0
    assert list(history.report("session user")) == [("new", "ann")]
    assert "Nothing of theirs" in agentcol(tmp_path, "forget", "--session", "unknown", "--yes").stdout


def test_a_later_release_s_request_is_refused_and_not_half_understood(dashboard, tmp_path):
    dashboard()
    (draft := tmp_path / "draft").write_text('{"version": 99, "whom": {"teams": ["data"]}}')
    draft.rename(tmp_path / "data" / "forget-1.request")
    eventually((answer := tmp_path / "data" / "forget-1.answer").exists)
    assert "earlier release" in json.loads(answer.read_text())["error"]
