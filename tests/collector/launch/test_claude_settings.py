"""What `exec` hands Claude Code. tests/interop/clients shows that the real one does what these tests suppose."""

import json
import os
import shutil
import subprocess

import pytest

from agentcol.collector.launch.client import Connection, Launch, client_for
from agentcol.collector.launch.variables import parse_pairs
from support.loopback import Hook
from support.settings import RELEASED_EVENTS, agentcol, released_settings, write_json

ENDPOINT = "http://127.0.0.1:9"
needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


@pytest.fixture
def prepare(home):
    def prepare(*arguments, endpoint=ENDPOINT, token=""):
        connection = Connection(endpoint, "claude-code", "r&1", token, {"host.name": "ci"})
        launch = client_for("claude").prepare(Launch(["claude", *map(str, arguments)], {}), connection, home.parent)
        return launch, json.loads((home.parent / "settings.json").read_text())

    return prepare


def test_the_user_s_own_flag_is_merged_into_ours(prepare, home):
    own = {"model": "opus", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}}
    (home / "own.json").write_text(json.dumps(own), encoding="utf-8-sig")
    launch, settings = prepare("-p", "hello", "--settings", home / "own.json")
    assert (launch.command[3:], launch.warnings, settings["model"]) == (["-p", "hello"], (), "opus")
    assert (len(settings["hooks"]["Stop"]), settings["hooks"]["Stop"][0]) == (2, own["hooks"]["Stop"][0])
    assert launch.variables["CLAUDE_CODE_ENABLE_TELEMETRY"] == "1"


def test_what_would_divert_or_split_the_telemetry_is_overridden(prepare, home):
    diverting = {
        **{f"OTEL_EXPORTER_OTLP_LOGS_{key}": "theirs" for key in ("ENDPOINT", "PROTOCOL", "HEADERS")},
        "BETA_TRACING_ENDPOINT": "theirs",
        "OTEL_METRICS_INCLUDE_SESSION_ID": "false",
        "OTEL_LOGS_EXPORTER": "console",
    }
    write_json(home / ".claude/settings.json", {"env": diverting})
    launch, settings = prepare(token="a+b/c=")
    assert [settings["env"][key] for key in diverting] == ["", "", "", "", "true", "otlp"]
    assert settings["env"]["OTEL_EXPORTER_OTLP_HEADERS"] == "Authorization=Bearer a+b/c="
    assert launch.warnings == ()


@pytest.mark.parametrize(("arguments", "team"), [((), "web"), (("--setting-sources", "user"), "data")])
def test_the_resource_attributes_of_the_settings_stay(prepare, home, arguments, team):
    write_json(home / ".claude/settings.json", {"env": {"OTEL_RESOURCE_ATTRIBUTES": "team=data"}})
    write_json(home.with_name("project") / ".claude/settings.json", {"env": {"OTEL_RESOURCE_ATTRIBUTES": "team=web"}})
    resource = parse_pairs(prepare(*arguments)[1]["env"]["OTEL_RESOURCE_ATTRIBUTES"])
    assert resource == {"host.name": "ci", "team": team, "gen_ai.agent.name": "claude-code", "agentcol.run.id": "r&1"}


def test_http_hooks_that_reach_the_collector_are_not_doubled(prepare, home):
    write_json(home / ".claude/settings.json", released_settings("http://localhost:9"))
    hooked = prepare()[1]["hooks"].keys()
    assert "SessionStart" in hooked
    assert hooked.isdisjoint(RELEASED_EVENTS)


def test_managed_settings_that_send_elsewhere_are_named(prepare, home):
    path = write_json(home.with_name("managed") / "managed-settings.d/10.json", released_settings("http://other:4318"))
    assert prepare()[0].warnings == (f"{path} sends traces, logs, metrics to http://other:4318, past this collector",)
    assert client_for("claude").managed_endpoint() == "http://other:4318"


def test_managed_grpc_to_the_collector_s_usual_port_reaches_it(prepare, home):
    settings = released_settings("http://localhost:4317", OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
    write_json(home.with_name("managed") / "managed-settings.json", {"env": settings["env"]})
    assert (prepare(endpoint="http://127.0.0.1:4318")[0].warnings, client_for("claude").managed_endpoint()) == ((), "")
    assert "past this collector" in prepare()[0].warnings[0]


@needs_curl
def test_the_hook_posts_its_input_with_the_token_and_is_quiet_when_that_fails(prepare):
    token = "it's\"$(a)%s"

    def run_hook():
        env = {"PATH": os.environ["PATH"], "http_proxy": ENDPOINT} | settings["env"]
        done = subprocess.run(hook["command"], shell=True, env=env, input=b'{"a":\n1}', capture_output=True)
        return done.returncode, done.stdout, done.stderr

    with Hook() as collector:
        collector.page = b"not for the model"
        _, settings = prepare(endpoint=collector.url, token=token)
        [hook] = settings["hooks"]["PostToolUse"][0]["hooks"]
        assert run_hook() == (0, b"", b"")
    [request] = collector.requests
    assert request.path == "/v1/events?agent=claude-code&run=r%261&resource.host.name=ci"
    assert (request.body, request.headers["Authorization"]) == ({"a": 1}, f"Bearer {token}")
    assert run_hook() == (0, b"", b"")
    for form in ((), ("--managed",)):
        assert json.loads(agentcol("setup", "claude", *form).stdout)["hooks"].items() <= settings["hooks"].items()


@needs_curl
def test_the_stop_hook_passes_on_an_answer_and_nothing_else(prepare):
    def run_hook(endpoint):
        _, settings = prepare(endpoint=endpoint)
        [hook] = settings["hooks"]["Stop"][0]["hooks"]
        env = {"PATH": os.environ["PATH"]} | settings["env"]
        done = subprocess.run(hook["command"], shell=True, env=env, input=b"{}", capture_output=True, timeout=120)
        return done.returncode, done.stdout, done.stderr

    with Hook() as collector:
        collector.page = b'{"answer": 1}'
        assert run_hook(collector.url) == (0, b'{"answer": 1}', b"")
        collector.status = 503
        assert run_hook(collector.url) == (0, b"", b"")
    assert run_hook(collector.url) == (0, b"", b"")


def test_without_curl_the_hooks_are_http(prepare, monkeypatch):
    monkeypatch.setenv("PATH", os.devnull)
    [hook] = prepare(token="t")[1]["hooks"]["Stop"][0]["hooks"]
    assert (hook["type"], hook["headers"]) == ("http", {"Authorization": "Bearer t"})
