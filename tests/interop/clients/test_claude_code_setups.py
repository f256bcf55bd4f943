"""The real Claude Code with the settings that users and administrators have, and a collector at its usual ports."""

import json
import re
import shutil
import subprocess
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from agentcol.collector.agents import names
from support.anthropic_api import CACHED_TOKENS, INPUT_TOKENS, AnthropicApi
from support.backend import eventually
from support.collector import AGENTCOL, Subprocess
from support.loopback import Hook, get
from support.programs import TOOLS
from support.settings import released_settings, write_json
from support.shipped import ROOT

CLAUDE = next(TOOLS.glob("claude-code/node_modules/@anthropic-ai/claude-code-*/claude"), None)
ENDPOINT = "http://127.0.0.1:4318"
MANAGED = Path("/etc/claude-code/managed-settings.json")
TOKEN = "a+dummy/token="
EXEC = (AGENTCOL, "exec", "--run", "job", "--")


class Laptop:
    def __init__(self, folder, env, backend, stack):
        self.folder, self.env, self.backend, self._stack = folder, env, backend, stack
        self.settings = Path(env["HOME"], ".claude/settings.json")
        self.project = folder / "project"
        self.project.mkdir()

    def collect(self, token=None):
        """`agentcol run` with the default configuration."""
        config = yaml.safe_load((ROOT / "config/default.yaml").read_text())
        if token:
            config["extensions"] = {"bearertokenauth": {"token": token}}
            config["receivers"]["otlp"]["protocols"]["http"]["auth"] = {"authenticator": "bearertokenauth"}
            self.env["AGENTCOL_TOKEN"] = token
        collector = Subprocess(config, self.folder / "collector", "--ephemeral", "--to", self.backend.url)
        self.collector = self._stack.enter_context(collector)

    def run(self, *command, **env):
        options = {"cwd": self.project, "stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        return subprocess.run(command, env=self.env | env, timeout=180, **options)

    def work(self, *before):
        """One turn of two model calls and a tool call."""
        with AnthropicApi([{"command": "true"}, "It is done."]) as api:
            claude = (CLAUDE, "-p", "Fix it", "--allowedTools", "Bash")
            done = self.run(*before, *claude, ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY="dummy")
        assert (done.returncode, done.stdout) == (0, "It is done.\n"), done.stderr
        return done.stderr

    def assert_all_arrived_once(self, run="job"):
        if hasattr(self, "collector"):
            self.collector.stop()
        spans, events = self.backend.spans, self.backend.events
        tokens = sum(span.attributes.integer(names.INPUT_TOKENS) or 0 for span in spans)
        assert tokens == 2 * (INPUT_TOKENS + CACHED_TOKENS)
        hooks = Counter(event.message.event_name for event in events if ".hook." in event.message.event_name)
        assert (hooks["claude_code.hook.PostToolUse"], set(hooks.values())) == (1, {1})
        health = [event.attributes for event in events if event.message.event_name == names.HEALTH_EVENT]
        assert {each.text(names.RUN_ID) for each in health} == {run or spans[0].attributes.text(names.SESSION_ID)}
        assert health[-1].integer("agent.health.cost.calls") == 3


def first_trace():
    link = re.search(r'href="(/trace\?id=\w+)', get("127.0.0.1:4319", "/traces").body.decode())
    return get("127.0.0.1:4319", link[1]).body.decode() if link else ""


@pytest.fixture
def laptop(tmp_path, empty_environment, backend):
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, MANAGED.parent, ignore_errors=True)
        yield Laptop(tmp_path, empty_environment, backend, stack)


@pytest.mark.parametrize("token", [None, TOKEN, "with,comma"])
@pytest.mark.parametrize("way", ["exec", "install"])
def test_a_turn_reaches_the_dashboard(laptop, way, token):
    laptop.collect(token)
    if way == "install":
        assert laptop.run(AGENTCOL, "setup", "claude", "--install").returncode == 0
        laptop.env.pop("AGENTCOL_TOKEN", None)
    assert laptop.work(*EXEC if way == "exec" else ()) == ""
    eventually(lambda: "Bash" in first_trace() and "claude-code" in first_trace(), 30)
    laptop.assert_all_arrived_once("job" if way == "exec" else None)


def test_the_token_arrives_decoded(laptop, backend):
    """A collector of another make would not take `Bearer%20`."""
    laptop.env |= {"AGENTCOL_ENDPOINT": backend.url, "AGENTCOL_TOKEN": TOKEN}
    laptop.work(*EXEC)
    assert {(each.signal, each.headers["authorization"]) for each in backend.attempts} == {
        (signal, f"Bearer {TOKEN}") for signal in ("traces", "logs", "metrics")
    }


@pytest.mark.parametrize("way", ["exec", "install"])
def test_nothing_in_the_user_s_settings_sends_it_past_the_collector(laptop, way):
    laptop.collect(TOKEN)
    with Hook() as elsewhere:
        env = {"ENABLE_BETA_TRACING_DETAILED": "1", "BETA_TRACING_ENDPOINT": elsewhere.url}
        for signal in ("TRACES", "LOGS", "METRICS"):
            env[f"OTEL_{signal}_EXPORTER"] = "none"
            for key, value in {"ENDPOINT": elsewhere.url, "PROTOCOL": "http/json", "HEADERS": "a=b"}.items():
                env[f"OTEL_EXPORTER_OTLP_{signal}_{key}"] = value
        settings = {"env": env | {"OTEL_METRICS_INCLUDE_SESSION_ID": "false"}}
        helper = {"otelHeadersHelper": """echo '{"Authorization": "theirs"}'"""}
        write_json(laptop.settings, settings | (helper if way == "exec" else {}))
        if way == "install":
            laptop.run(AGENTCOL, "setup", "claude", "--install")
        laptop.work(*EXEC if way == "exec" else ())
    assert elsewhere.requests == []
    laptop.assert_all_arrived_once("job" if way == "exec" else None)


def test_the_team_of_the_user_s_settings_and_the_repository_arrive(laptop, backend):
    laptop.collect()
    write_json(laptop.settings, {"env": {"OTEL_RESOURCE_ATTRIBUTES": "team=data"}})
    laptop.run("git", "init", "--initial-branch", "fix/é+1")
    laptop.run("git", "remote", "add", "origin", "https://dana:hunter2@git.example.com/acme/shop.git")
    laptop.work(*EXEC)
    laptop.assert_all_arrived_once()
    keys = (names.TEAM, names.REPOSITORY_URL, names.BRANCH)
    hooks = [event for event in backend.events if ".hook." in event.message.event_name]
    assert {tuple(map(record.lookup, keys)) for record in backend.spans + hooks} == {
        ("data", "https://git.example.com/acme/shop", "fix/é+1")
    }


def set_up(laptop, how):
    if how == "installed":
        laptop.run(AGENTCOL, "setup", "claude", "--install")
    elif how == "managed":
        write_json(MANAGED, json.loads(laptop.run(AGENTCOL, "setup", "claude", "--managed").stdout))
    elif how == "first release":
        write_json(laptop.settings, released_settings(ENDPOINT))
    else:
        write_json(MANAGED, released_settings(ENDPOINT, OTEL_RESOURCE_ATTRIBUTES="team=managed"))


SETUPS = ["installed", "managed", "first release", "managed with a team"]


@pytest.mark.parametrize("how", SETUPS)
def test_exec_on_top_of_a_setup_gives_one_run_and_each_hook_once(laptop, how):
    laptop.collect()
    set_up(laptop, how)
    assert laptop.work(*EXEC) == ""
    laptop.assert_all_arrived_once()


@pytest.fixture
def gate(laptop, backend):
    config = yaml.safe_load((ROOT / "config/ci.yaml").read_text())
    config["processors"]["health"]["contracts"][0]["outcome"] = [{"command": ["true"]}]
    config["exporters"] = {"otlp_http": {"endpoint": backend.url}}
    config["service"]["pipelines"]["agents"]["exporters"] = ["otlp_http"]
    (laptop.project / "ci.yaml").write_text(yaml.safe_dump(config))
    return AGENTCOL, "exec", "--config", "ci.yaml", "--require", "completed", "--run", "job", "--"


@pytest.mark.parametrize("how", SETUPS)
def test_the_gate_gets_the_calls_whatever_the_setup(laptop, gate, how):
    set_up(laptop, how)
    said = re.findall("^agentcol: ([^:]*)", laptop.work(*gate), re.MULTILINE)
    assert said == ["checks", "loops", "calls", "cost", "claude-code job"]
    laptop.assert_all_arrived_once()


def test_the_gate_says_so_when_managed_settings_send_the_calls_to_another_collector(laptop, gate):
    laptop.collect()
    set_up(laptop, "managed")
    assert f"{MANAGED} sends traces, logs, metrics to {ENDPOINT}, past this collector" in laptop.work(*gate)


def test_inside_a_shell_it_sends_its_calls_but_no_hooks(laptop, backend):
    laptop.collect()
    assert laptop.work(*EXEC, "sh", "-c", '"$@"', "-") == ""
    laptop.collector.stop()
    assert "execute_tool Bash" in [span.message.name for span in backend.spans]
    assert not any(".hook." in event.message.event_name for event in backend.events)


@pytest.mark.parametrize(("how", "has_errors"), [("installed", False), ("first release", True)])
def test_with_the_collector_down_no_hook_error_is_shown(laptop, how, has_errors):
    set_up(laptop, how)
    laptop.work()
    [transcript] = laptop.settings.parent.glob("projects/*/*.jsonl")
    assert ("hook_non_blocking_error" in transcript.read_text()) == has_errors


@pytest.mark.parametrize("env", [{}, {"OTEL_LOG_ASSISTANT_RESPONSES": "0"}])
def test_recording_prompts_records_replies_too_unless_they_are_turned_off(laptop, backend, env):
    laptop.collect()
    laptop.env |= {"OTEL_LOG_USER_PROMPTS": "1", **env}
    laptop.work(*EXEC)
    laptop.assert_all_arrived_once()
    assert any("It is done." in span.attributes.text(names.OUTPUT_MESSAGES) for span in backend.spans) != bool(env)
