import socket

import pytest

from support.loopback import Hook
from support.replay import replay
from support.settings import agentcol, released_settings, write_json


@pytest.fixture
def collector(home, collect, monkeypatch):
    """It wants a token, and its backend is `collector.backend`."""
    with Hook() as backend:
        http = {"endpoint": "127.0.0.1:0", "auth": {"authenticator": "bearertokenauth"}}
        collector = collect(
            {
                "extensions": {"bearertokenauth": {"token": "right"}},
                "receivers": {"otlp": {"protocols": {"http": http}}},
                "processors": {"normalize": None},
                "exporters": {"otlp_http": {"endpoint": backend.url, "encoding": "json", "compression": "none"}},
            }
        )
        collector.backend = backend
        monkeypatch.setenv("AGENTCOL_ENDPOINT", collector.url)
        agentcol("setup", "claude", "--install", AGENTCOL_TOKEN="right")
        yield collector


def problems(*arguments, **env):
    """Each with its remedy."""
    result = agentcol("doctor", *arguments, **env)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    found = [f"{line[8:]} -> {lines[number + 1]}" for number, line in enumerate(lines) if line.startswith("PROBLEM")]
    assert result.exit_code == bool(found)
    return found


def test_all_is_well_with_the_token_of_the_settings(collector):
    assert problems() == []
    assert "has sent nothing" in agentcol("doctor").stdout
    hook = '{"hook_event_name": "Stop", "session_id": "s"}'
    assert collector.post("/v1/events", hook, headers={"Authorization": "Bearer right"}).status == 200
    assert "set up to send to this collector; last sent " in agentcol("doctor").stdout


def test_what_another_collector_passes_on_counts_for_its_runtime(collector):
    passed_on = replay([{"hook_event_name": "Stop", "session_id": "s"}]).text
    assert collector.post("/v1/events", passed_on, headers={"Authorization": "Bearer right"}).status == 200
    said = agentcol("doctor").stdout
    assert "set up to send to this collector; last sent " in said
    assert "normalized" not in said


def test_a_collector_that_is_down_or_is_something_else(home):
    with socket.socket() as unused, Hook() as other:
        unused.bind(("127.0.0.1", 0))
        (home / "c.yaml").write_text(
            f"receivers: {{otlp: {{protocols: {{http: {{endpoint: ':{unused.getsockname()[1]}'}}}}}}}}\n"
            "service: {pipelines: {all: {receivers: [otlp]}}}"
        )
        [down], [wrong] = problems("--config", home / "c.yaml"), problems("--endpoint", other.url)
        assert down.startswith(f"collector none answers at http://127.0.0.1:{unused.getsockname()[1]} -> Start it")
    assert "is not this release of agentcol" in wrong


def test_a_wrong_token_in_the_shell_or_in_a_client_s_settings(collector):
    [problem] = problems(AGENTCOL_TOKEN="wrong")
    assert problem.startswith("token the collector refuses it")
    agentcol("setup", "gemini", "--install", AGENTCOL_TOKEN="old")
    agentcol("setup", "codex", "--install", AGENTCOL_TOKEN="right")
    [problem] = problems()
    assert problem.startswith("gemini-cli its settings lack the collector's token -> Run `agentcol setup gemini-cli")


@pytest.mark.parametrize(("status", "said"), [(401, "401"), (503, "503"), (404, "404")])
def test_a_backend_is_tried_before_any_data_has_come(collector, status, said):
    collector.backend.status = status
    [problem] = problems()
    assert (problem.startswith("backend otlp_http"), said in problem) == (True, True)


def test_no_agent_at_all(collector):
    agentcol("setup", "claude", "--uninstall")
    [problem] = problems(AGENTCOL_TOKEN="right")
    assert problem.startswith("agents none is set up")


@pytest.mark.parametrize(
    ("managed", "said"),
    [
        ({"env": {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "http://vendor/v1/logs"}}, "sends logs to http://vendor, past"),
        ({"env": {"OTEL_METRICS_INCLUDE_SESSION_ID": "false"}}, "calls cannot be joined"),
        ({"env": {"OTEL_LOGS_EXPORTER": "none"}}, "gives log events no OTLP exporter"),
        ({"env": {"CLAUDE_CODE_ENABLE_TELEMETRY": "0"}}, "is not 1"),
        ({"env": {"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}}, "by gRPC to the collector's HTTP port"),
        ({"allowManagedHooksOnly": True}, "turns agentcol's hooks off"),
        ({"hooks": released_settings("http://127.0.0.1:9")["hooks"]}, "a second time"),
        ([], "cannot read"),
    ],
)
def test_claude_code_s_effective_settings_are_checked(collector, home, managed, said):
    write_json(home.with_name("managed") / "managed-settings.json", managed)
    [problem] = problems(AGENTCOL_TOKEN="right")
    assert (problem.startswith("claude-code "), said in problem) == (True, True)


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_a_client_that_sends_elsewhere(collector, client):
    agentcol("setup", client, "--install", "--endpoint", "other:4318")
    [problem] = problems(AGENTCOL_TOKEN="right")
    assert "http://other:4318, past this collector -> Run `agentcol setup " in problem
