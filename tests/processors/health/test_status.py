import json
import re
import signal
import subprocess

import pytest
from click.testing import CliRunner

from agentcol.processors.health.status import status
from support.collector import AGENTCOL
from support.health import chain


@pytest.fixture
def ask(tmp_path):
    return lambda *arguments: CliRunner().invoke(status, arguments, env={"AGENTCOL_DATA_DIR": str(tmp_path / "data")})


def test_status_lists_first_the_runs_that_need_attention(collect, ask):
    collector = collect({"processors": chain(), "exporters": {"file": None}})
    events = [
        {"run": "fine", "type": "tool", "tool": "t"},
        {"run": "fine", "type": "model", "cost_usd": 1.25},
        {"run": "gone\x1b[2J", "type": "exit", "code": 9},
    ]
    collector.post("/v1/events", json.dumps([{"agent": "bot", **event} for event in events]))
    heading, first, second, *advice = ask().output.splitlines()
    assert heading.split() == ["AGENT", "RUN", "STATE", "CONTACT", "PROGRESS", "COST", "WHY"]
    assert "unreachable" in first and "crashed; exit code: 9; incident " in first and "[2J" in first
    assert "\x1b" not in first
    assert second.split()[:3] == ["bot", "fine", "working"] and "$1.25" in second
    assert "start it again" in advice[-1]

    collector.stop()
    assert "The collector is not running" in ask().output
    records = json.loads(ask("--json").output)
    assert [record["agent.health.state"] for record in records] == ["unreachable", "working"]
    assert records[1]["agent.health.cost.calls"] == 2


def test_advice_names_the_runs_that_it_is_for(collect, ask):
    collector = collect({"processors": chain(), "exporters": {"file": None}})
    events = [{"run": f"r{number}", "type": "exit", "code": 1} for number in range(5)]
    events += [{"run": "wrong", "type": "done"}, {"run": "wrong", "type": "outcome", "passed": False}]
    collector.post("/v1/events", json.dumps([{"agent": "bot", **event} for event in events]))
    *_, failed, crashed = ask().output.splitlines()
    assert failed.startswith("bot wrong (ended, check failed): Reopen the task")
    assert re.match(r"bot r\d, bot r\d, bot r\d and 2 more \(crashed\): Read ", crashed)


def test_status_names_no_incident_that_has_closed(collect, ask):
    collector = collect({"processors": chain(), "exporters": {"file": None}})
    for event in ({"type": "exit", "code": 1}, {"type": "heartbeat"}):
        collector.post("/v1/events", json.dumps({"agent": "bot", **event}))
        assert ("incident" in ask().output) == (event["type"] == "exit")


def test_a_watch_prints_a_line_at_each_change_and_ends_quietly(collect, tmp_path):
    collector = collect({"processors": chain(), "exporters": {"file": None}})
    with subprocess.Popen(
        [AGENTCOL, "status", "--watch", "--json"],
        env={"AGENTCOL_DATA_DIR": str(tmp_path / "data")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as watch:
        lines = [watch.stdout.readline()]
        for event in ({"type": "progress", "value": 1}, {"type": "exit", "code": 1}):
            collector.post("/v1/events", json.dumps({"agent": "bot", **event}))
            lines.append(watch.stdout.readline())
        watch.send_signal(signal.SIGINT)
        assert (watch.stdout.read(), watch.wait()) == (b"", 0)
    states = [[record["agent.health.state"] for record in json.loads(line)] for line in lines]
    assert states == [[], ["working"], ["unreachable"]]


def test_status_without_a_collector_says_how_to_begin_and_makes_no_file(ask, tmp_path):
    assert "agentcol run" in ask().output
    assert ask("--json").output == "[]\n"
    assert not list(tmp_path.iterdir())


def test_status_names_a_file_that_it_cannot_read(ask, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "agentcol.db").write_text("not a database, " * 100)
    result = ask()
    assert (result.exit_code, "cannot read" in result.output) == (1, True)
