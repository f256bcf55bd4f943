"""With stand-ins for systemctl and launchctl. tests/interop/deploy has systemd check the unit."""

import plistlib
import subprocess
import sys

import pytest

from agentcol.collector.cli import service
from agentcol.collector.launch.service import Launchd, Systemd
from support.collector import AGENTCOL
from support.settings import agentcol

SECRET = 'a "b" $c `d` \\e 100%'
CONFIG = """
receivers: {otlp: }
exporters: {otlp_http: {endpoint: "http://127.0.0.1:9", headers: {key: "${env:BACKEND_KEY}"}}}
service: {pipelines: {all: {receivers: [otlp], exporters: [otlp_http]}}}
"""


@pytest.fixture
def calls(home, monkeypatch):
    for name in ("systemctl", "launchctl"):
        (home / name).write_text(f'#!/bin/sh\necho "$@" >> {home}/calls\necho "$FAILURE" >&2\ntest -z "$FAILURE"\n')
        (home / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(home))
    monkeypatch.setenv("BACKEND_KEY", SECRET)
    monkeypatch.setenv("OTHER_SECRET", "not for the service")
    monkeypatch.setattr(service, "manager", Systemd)
    monkeypatch.setattr(sys, "argv", [str(AGENTCOL)])
    (home / "my $1%.yaml").write_text(CONFIG)
    return lambda: (home / "calls").read_text().splitlines()


def test_systemd(home, calls):
    assert agentcol("service", "install", "--config", home / "my $1%.yaml").exit_code == 0
    unit, variables = home / ".config/systemd/user/agentcol.service", home / ".config/agentcol/service.env"
    assert f'\nExecStart={AGENTCOL} run --config "{home}/my $$1%%.yaml"\n' in unit.read_text()
    assert calls() == ["--user daemon-reload", "--user enable agentcol", "--user restart agentcol"]
    # systemd reads double quotes as a shell does.
    read_back = subprocess.check_output(
        ["/bin/sh", "-c", f'. {variables}; printf %s "$BACKEND_KEY$OTHER_SECRET"'], env={}
    )
    assert (read_back.decode(), variables.stat().st_mode & 0o777) == (SECRET, 0o600)

    assert agentcol("service", "uninstall").exit_code == 0
    assert (unit.exists(), variables.exists(), calls()[3]) == (False, False, "--user disable --now agentcol")
    assert "There is no" in agentcol("service", "uninstall").stdout


def test_no_start_says_where_the_variables_are_saved(home, calls):
    result = agentcol("service", "install", "--no-start", "--config", home / "my $1%.yaml")
    assert result.stdout.splitlines()[-1] == f"Saved BACKEND_KEY, PATH in {home}/.config/agentcol/service.env."
    assert not (home / "calls").exists()


def test_launchd(home, calls, monkeypatch):
    monkeypatch.setattr(service, "manager", Launchd)
    agentcol("service", "install", "--config", home / "my $1%.yaml", "--to", "http://127.0.0.1:9")
    path = home / "Library/LaunchAgents/agentcol.plist"
    agent = plistlib.loads(path.read_bytes())
    assert agent["ProgramArguments"][1:] == ["run", "--config", f"{home}/my $1%.yaml", "--to", "http://127.0.0.1:9"]
    assert agent["EnvironmentVariables"] == {"BACKEND_KEY": SECRET, "PATH": str(home)}
    assert ([call.split()[0] for call in calls()], path.stat().st_mode & 0o777) == (["bootout", "bootstrap"], 0o600)
    agentcol("service", "uninstall")
    assert not path.exists()


def test_a_manager_that_fails_is_quoted(calls):
    result = agentcol("service", "install", FAILURE="Failed to connect to bus")
    assert (result.exit_code, "daemon-reload` failed: Failed to connect to bus" in result.stderr) == (1, True)


def test_a_wrong_configuration_installs_nothing(home, calls):
    (home / "wrong.yaml").write_text("recievers:")
    assert agentcol("service", "install", "--config", home / "wrong.yaml").exit_code == 2
    assert not (home / ".config").exists()
