"""`agentcol exec --check`, `--protect` and `--max-cost`, with shell scripts for agents."""

import json
import os
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from agentcol.collector.agents import names
from agentcol.collector.agents.health.record import HealthRecord
from agentcol.collector.cli.main import main
from agentcol.collector.launch import child
from agentcol.collector.launch.job_summary import JobSummary
from agentcol.collector.launch.protection import Protection
from support.backend import eventually
from support.collector import AGENTCOL, CHAIN, complete

AGENT = """
import json, os, pathlib, subprocess, time, urllib.request
def post(**event):
    return json.load(urllib.request.urlopen(os.environ["AGENTCOL_EVENTS_URL"], json.dumps(event).encode()))
def stop():
    return post(hook_event_name="Stop", session_id="s").get("hookSpecificOutput", {}).get("additionalContext")
"""


@pytest.fixture
def job(home, backend):
    def run(*options, agent, **env):
        command = [AGENTCOL, "exec", "--endpoint", backend.url, "--run", "r", "--agent", "bot", "--no-detect", *options]
        command += ["--", sys.executable, "-Ic", AGENT + agent]
        return subprocess.run(command, env=os.environ | env, capture_output=True, text=True, timeout=300)

    return run


def health(backend):
    return list(filter(None, (HealthRecord.read(event.attributes) for event in backend.events)))


def test_an_agent_is_sent_back_until_the_check_passes_and_the_job_ends_with_a_summary(job, backend, tmp_path):
    page = tmp_path / "summary.md"
    page.write_text("Earlier.\n")
    agent = """
for _ in range(6): post(type="tool", tool="search", arguments="same", result="none")
post(type="model", model="m", cost_usd=0.25)
print(stop())
pathlib.Path("wanted").touch()
print(stop())
"""
    check = 'echo "no $NAME in $AGENTCOL_RUN_ID"; test -e "$NAME" # mara@example.org'
    done = job("--check", check, "--attempts", "2", agent=agent, NAME="wanted", GITHUB_STEP_SUMMARY=str(page))
    assert (done.returncode, done.stdout.splitlines()[-3::2]) == (0, ["no wanted in r", "None"]), done.stderr
    assert done.stderr.splitlines()[-5:] == [
        "agentcol: checks: passed; the agent was sent back once",
        "agentcol: loops: 1",
        "agentcol: calls: 1 model call, 6 tool calls",
        "agentcol: cost: $0.2500",
        "agentcol: bot r: completed: done and verified (looped earlier; sent back: attempt 1 of 2)",
    ]
    assert page.read_text().startswith("Earlier.\n\n| agentcol | ` bot r ` |\n| --- | --- |\n| State | ` completed: ")
    evidence = json.dumps([record.evidence for record in health(backend)])
    assert ("test -e" in evidence, "mara@" in evidence) == (True, False)


def test_a_passing_check_fails_if_a_protected_file_changed(job, home, backend):
    (home.with_name("project") / "test.js").write_text("assert(false)")
    agent = "pathlib.Path('test.js').write_text('')"
    done = job("--check", "true", "--protect", "*.js", agent=agent, GITHUB_STEP_SUMMARY=str(home))
    assert (done.returncode, health(backend)[-1].state) == (3, "false_success")
    assert "agentcol: checks: failed: test.js was changed\n" in done.stderr
    assert "cannot write the summary to $GITHUB_STEP_SUMMARY" in done.stderr


def test_the_flags_add_to_a_file_s_contract(job, home):
    health = {"contracts": [{"name": "ours", "outcome": [{"name": "report", "file": "report.md"}]}]}
    (home / "ci.yaml").write_text(complete({"processors": CHAIN["processors"] | {"health": health}}))
    agent = "print(stop()); pathlib.Path('report.md').touch(); print(stop()); print(stop())"
    done = job("--config", home / "ci.yaml", "--check", "exit 4", "--attempts", "2", "--max-cost", "1", agent=agent)
    assert done.stdout.index("report: does not exist") < done.stdout.index("exit 4: exited with code 4")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (3, "None")
    assert "cost: unknown, so the budget could not be applied" in done.stderr


def test_a_command_past_its_budget_is_asked_to_end_and_then_killed_with_all_that_it_started(home, backend, monkeypatch):
    monkeypatch.setattr(child, "_GRACE_SECONDS", 0.5)
    agent = """
stubborn = subprocess.Popen(["sh", "-c", "trap '' TERM; echo $$; exec sleep 120"], stdout=subprocess.PIPE)
pathlib.Path("pid").write_bytes(stubborn.stdout.readline())
post(type="model", model="m", cost_usd=2.5)
time.sleep(120)
"""
    options = ["--endpoint", backend.url, "--max-cost", "$2.50"]
    result = CliRunner().invoke(main, ["exec", *options, "--", sys.executable, "-Ic", AGENT + agent])
    assert (result.exit_code, "cost: $2.5000 of $2.5000" in result.stderr) == (3, True), result.stderr
    assert "exit code: 143" in health(backend)[-1].evidence
    stubborn = int((home.with_name("project") / "pid").read_text())
    eventually(
        lambda: not any(p.pid == stubborn and p.info["status"] != "zombie" for p in psutil.process_iter(["status"])), 60
    )


@pytest.mark.parametrize(
    ("agent", "others"),
    [
        ("spend('x', 3); time.sleep(120)", "x x"),
        ("spend('x', 1.5); spend('y', 1.5)", "x x, y y"),
        ("spend('x', 1); spend('x', 0.5); post(type='model', model='m', cost_usd=1.5)", "x x"),
    ],
)
def test_the_budget_covers_what_the_command_spends_under_other_names(job, agent, others):
    spend = """
def spend(agent, usd):
    event = dict(agent=agent, type="model", model="m", cost_usd=usd)
    urllib.request.urlopen(os.environ["AGENTCOL_EVENTS_URL"].partition("?")[0], json.dumps(event).encode())
"""
    done = job("--max-cost", "2", agent=spend + agent)
    *_, cost, runs, state = done.stderr.splitlines()
    assert cost == "agentcol: cost: $3.0000 of $2.0000"
    assert runs == f"agentcol: other runs: {others} (counted above, but not in the state)"
    assert (done.returncode, state.endswith("; --max-cost was reached")) == (3, True)
    assert "no telemetry" not in done.stderr


def test_protection_sees_each_kind_of_change_and_no_cache(home):
    project = home.with_name("project")
    for name in ("tests/a.py", "tests/b.py", "tests/same.py", "tests/.deep/c.py", "[id].js", "free.py"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("1")
    protection = Protection(["tests", "[id].js"])
    (project / "tests/b.py").unlink()
    (project / "tests/__pycache__").mkdir()
    os.mkfifo(project / "tests/pipe")
    for name in (
        "tests/a.py",
        "tests/conftest.py",
        "tests/.deep/c.py",
        "tests/__pycache__/a.pyc",
        "[id].js",
        "free.py",
    ):
        (project / name).write_text("2")
    (project / "tests/same.py").write_text("1")
    assert protection.changes() == [
        *("[id].js was changed", "tests/.deep/c.py was changed", "tests/a.py was changed"),
        *("tests/b.py was deleted", "tests/conftest.py was added"),
    ]


def test_an_agent_s_text_stays_text_on_github():
    page = JobSummary("bot", "a | `` ![x](http://x)\n# b", {}).markdown()
    assert page.splitlines()[3] == "| State | ``` a ¦ `` ![x](http://x) # b ``` |"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--check", " "], "expected a shell line"),
        (["--attempts", "2"], "need --check"),
        (["--check", "true", "--protect", "tset/*"], "matches no file"),
        (["--check", "true", "--protect", ""], "matches no file"),
        *((["--max-cost", text], "dollars above 0") for text in ("0", "nan", "inf", "1,50")),
    ],
)
def test_wrong_usage_is_explained_before_anything_runs(options, message, home, backend):
    result = CliRunner().invoke(main, ["exec", "--endpoint", backend.url, *options, "touch", "ran"])
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert list(home.with_name("project").iterdir()) == []


def test_a_command_s_own_collector_joins_no_cluster(job, home, backend):
    service = {"pseudonym_key": "the key of a test", "cluster": {"brokers": backend.url.removeprefix("http://")}}
    (member := home / "member.yaml").write_text(complete({**CHAIN, "service": service}))
    done = job("--config", member, "--check", "true", agent="post(type='progress', value=1)")
    assert (done.returncode, "completed" in done.stderr) == (0, True), done.stderr


def test_the_user_s_collector_takes_a_judged_run_without_a_warning(job, collect, backend):
    collector = collect({**CHAIN, "exporters": {"otlp_http": {"endpoint": backend.url}}})
    agent = "post(type='model', model='m'); post(type='tool', tool='search')"
    assert job("--endpoint", collector.url, "--check", "true", agent=agent).returncode == 0
    collector.stop()
    assert collector.problems() == []
    assert health(backend)[-1].state == "completed"
    assert {"chat m", "execute_tool search"} <= {span.message.name for span in backend.spans}
    assert not any(names.OBSERVATIONS in record.attributes for record in backend.spans + backend.events)
