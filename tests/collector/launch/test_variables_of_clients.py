"""The clients that variables turn on. `make interop-clients` tries these with the real programs."""

import json
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from agentcol.collector.launch.client import Connection, Launch, client_for
from agentcol.collector.launch.variables import RESOURCE, parse_pairs, run_variables
from support.collector import AGENTCOL
from support.settings import agentcol

CONFIG = "OPENCODE_CONFIG_CONTENT"


def opencode(*arguments, run="job 7"):
    connection = Connection("http://127.0.0.1:1", "fixer", run)
    return client_for("opencode").prepare(
        Launch(["opencode", *arguments], run_variables(connection, {})), connection, None
    )


def test_a_program_that_is_no_client_gets_the_variables_of_all(home, backend):
    printed = subprocess.check_output([AGENTCOL, "exec", "--endpoint", backend.url, "--", "env"], text=True)
    env = dict(line.split("=", 1) for line in printed.splitlines())
    assert (env["CLAUDE_CODE_ENABLE_TELEMETRY"], env["QWEN_TELEMETRY_OTLP_ENDPOINT"]) == ("1", backend.url)
    assert json.loads(env[CONFIG]) == {"experimental": {"openTelemetry": True}}


@pytest.mark.parametrize("client", ["copilot", "opencode", "claude-agent-sdk"])
def test_a_shell_reads_what_setup_prints_as_it_was_meant(home, client):
    printed = agentcol("setup", client, AGENTCOL_TOKEN="a'$(b)").stdout
    shown = subprocess.check_output(["sh", "-c", f'{printed}\necho "$OTEL_EXPORTER_OTLP_HEADERS"'], text=True)
    assert parse_pairs(shown) == {"Authorization": "Bearer a'$(b)"}


def test_opencode_keeps_the_user_s_own_configuration(home, monkeypatch):
    monkeypatch.setenv(CONFIG, '{"model": "m", "plugin": ["mine"], "experimental": {"other": 1}}')
    config = json.loads(opencode("run", "Fix it").variables[CONFIG])
    mine, ours = config.pop("plugin")
    assert (mine, Path(urlsplit(ours).path).is_file()) == ("mine", True)
    assert config == {"model": "m", "experimental": {"other": 1, "openTelemetry": True}}
    assert json.loads(opencode().variables[CONFIG])["plugin"] == ["mine"]


def test_opencode_s_configuration_with_comments_is_left_alone_with_a_warning(home, monkeypatch):
    monkeypatch.setenv(CONFIG, "{ // mine\n}")
    launch = opencode("run")
    assert (CONFIG in launch.variables, len(launch.warnings)) == (False, 1)


def test_opencode_s_resource_reads_the_same_decoded_or_not(home):
    assert opencode().variables[RESOURCE] == "gen_ai.agent.name=fixer,agentcol.run.id=job 7"
    assert parse_pairs(opencode(run="a,b=50%").variables[RESOURCE])["agentcol.run.id"] == "a,b=50%"
