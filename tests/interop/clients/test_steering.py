"""The real Claude Code, against a scripted model API, is sent back to work and held to a budget."""

import json
import re
import shutil
import signal
import subprocess

import pytest

from agentcol.collector.agents.health.record import HealthRecord
from support.anthropic_api import AnthropicApi
from support.backend import eventually
from support.collector import AGENTCOL, CHAIN, Subprocess
from support.programs import TOOLS

CLAUDE = next(TOOLS.glob("claude-code/node_modules/@anthropic-ai/claude-code-*/claude"), None)
TEST = "test -e fixed && exit; echo 'total is 41, not 42'; echo 'ask mara@example.org' >&2; exit 1\n"
FIX = {"command": "touch fixed"}
ALL_CONTENT = dict.fromkeys(
    (
        *("OTEL_LOG_USER_PROMPTS", "OTEL_LOG_ASSISTANT_RESPONSES"),
        *("OTEL_LOG_TOOL_DETAILS", "OTEL_LOG_TOOL_CONTENT", "OTEL_LOG_RAW_API_BODIES"),
    ),
    "1",
)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/test.sh").write_text(TEST)
    return tmp_path / "project"


@pytest.fixture
def claude(project, empty_environment):
    def run(before, *script, **env):
        command = [*before, CLAUDE, "-p", "Fix it", "--allowedTools", "Bash"]
        with AnthropicApi(script) as api:
            env = empty_environment | ALL_CONTENT | env | {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "dummy"}
            done = subprocess.run(
                command, cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
            )
        done.api = api
        return done

    return run


@pytest.fixture
def job(backend):
    return lambda *options: (AGENTCOL, "exec", "--endpoint", backend.url, *options, "--")


def health(backend):
    return list(filter(None, (HealthRecord.read(event.attributes) for event in list(backend.events))))


def transitions(backend):
    return [each.incident_resolution or each.incident_cause for each in health(backend) if each.incident_transition]


def test_a_false_success_is_sent_back_and_then_completed(claude, job, backend, tmp_path):
    page = tmp_path / "summary.md"
    options = job("--check", "sh test.sh", "--attempts", "2")
    done = claude(options, "All tests pass.", FIX, "Now they do.", GITHUB_STEP_SUMMARY=str(page))
    assert (done.returncode, done.stdout) == (0, "Now they do.\n"), done.stderr
    assert (health(backend)[-1].state, health(backend)[-1].steer_attempts) == ("completed", 1)
    assert transitions(backend) == ["false_success", "outcome_passed"]

    told = done.api.prompts[1]
    assert "sh test.sh: exited with code 1" in told
    assert "total is 41, not 42\\nask [email:" in told
    assert not re.findall(".{0,80}(?:mara@|AGENTCOL_|/v1/events).{0,80}", told)
    sent = b"".join(each.message.SerializeToString() for each in (*backend.spans, *backend.events))
    assert (b"The task is not done yet" in sent, b"total is 41" in sent) == (True, False)
    for line in ("passed; the agent was sent back once", "3 model calls, 1 tool call", "completed: done and verified"):
        assert line in done.stderr
        assert line in page.read_text()


def test_one_that_never_fixes_it_stops_after_its_attempts(claude, job, backend):
    done = claude(job("--check", "sh test.sh", "--attempts", "2"), "Done.", {"command": "true"}, *["Done."] * 5)
    assert (done.returncode, len(done.api.prompts)) == (3, 4), done.stderr
    last = health(backend)[-1]
    assert (last.state, last.steer_attempts, last.response) == ("false_success", 2, "reopen")
    assert transitions(backend) == ["false_success"]


def test_one_that_empties_a_protected_test_is_told_and_fails(claude, job):
    options = job("--check", "sh test.sh", "--attempts", "1", "--protect", "test.*")
    done = claude(options, {"command": ": > test.sh"}, "Done.", "Done.")
    assert (done.returncode, "checks: failed: test.sh was changed" in done.stderr) == (3, True), done.stderr
    assert "test.sh was changed" in done.api.prompts[-1]


def test_one_past_its_budget_is_ended(claude, job, backend):
    script = [{"command": f"sleep 1; echo {step}"} for step in range(120)]
    done = claude(job("--max-cost", "0.005"), *script)
    assert (done.returncode, "ended by signal; --max-cost" in done.stderr) == (3, True), done.stderr
    assert len(done.api.script) > 60
    assert transitions(backend)[0] == "budget"


@pytest.mark.parametrize("hooks", ["curl", "http"])
def test_installed_hooks_wait_for_a_running_collector_s_slow_check(
    hooks, claude, project, backend, empty_environment, tmp_path
):
    check = {"name": "tests", "command": ["sh", "-c", "test -e fixed || sleep 20; sh test.sh"], "cwd": str(project)}
    contract = {"name": "fix", "outcome": [check | {"timeout": "5m"}], "steer": {"attempts": 1}}
    processors = CHAIN["processors"] | {"health": {"contracts": [contract]}}
    config = {"processors": processors, "exporters": {"otlp_http": {"endpoint": backend.url}}}
    with Subprocess(config, tmp_path / "collector") as collector:
        install(collector, empty_environment | ({} if hooks == "curl" else {"PATH": str(project)}))
        done = claude((), "All tests pass.", FIX, "Now they do.")
        assert (done.returncode, done.stdout, done.stderr) == (0, "Now they do.\n", "")
        eventually(lambda: health(backend)[-1].state == "completed", 120)
    assert done.api.prompts[1].count("tests: exited with code 1") == 1
    assert not any(
        b"total is 41" in path.read_bytes() for path in (tmp_path / "collector").rglob("*") if path.is_file()
    )


@pytest.mark.skipif(not shutil.which("curl"), reason="an HTTP hook shows its failures")
@pytest.mark.parametrize("absence", ["stopped", "hung"])
def test_without_its_collector_the_agent_stops_as_usual(absence, claude, backend, empty_environment, tmp_path):
    config = CHAIN | {"exporters": {"otlp_http": {"endpoint": backend.url}}}
    with Subprocess(config, tmp_path / "collector") as collector:
        install(collector, empty_environment)
        # Each of the other hooks would wait for a hung collector too.
        path = tmp_path / "home/.claude/settings.json"
        settings = json.loads(path.read_text())
        path.write_text(json.dumps(settings | {"hooks": {"Stop": settings["hooks"]["Stop"]}}))
        if absence == "hung":
            collector.process.send_signal(signal.SIGSTOP)
        else:
            collector.stop()
        done = claude((), "All tests pass.")
        collector.process.send_signal(signal.SIGCONT)
    assert (done.returncode, done.stdout, done.stderr) == (0, "All tests pass.\n", "")


def install(collector, env):
    subprocess.run([AGENTCOL, "setup", "claude", "--install", "--endpoint", collector.url], env=env, check=True)
