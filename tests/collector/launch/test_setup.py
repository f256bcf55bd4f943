import json
import tomllib

import pytest

from agentcol.collector.launch.client import client_for
from support.settings import agentcol, released_settings, write_json

OWN_HOOK = {"matcher": "Bash", "hooks": [{"type": "command", "command": "say é"}]}
CLAUDE = {"model": "opus", "env": {"A": "1", "OTEL_LOGS_EXPORTER": "console"}, "hooks": {"Stop": [OWN_HOOK]}}
FILES = {
    "claude": (".claude/settings.json", "\ufeff" + json.dumps(CLAUDE, indent=4).replace("\n", "\r\n")),
    "codex": (
        ".codex/config.toml",
        '# mine\nmodel = "o3"\n\n[otel.exporter.otlp-grpc]\nendpoint = "x"\n\n[tui]\na = 1\n',
    ),
    "gemini": (".gemini/settings.json", '{"ui": {"theme": "dark"}, "telemetry": {"outfile": "t.log"}}'),
    "qwen": (
        ".qwen/settings.json",
        '{"telemetry": {"enabled": false, "otlpLogsEndpoint": "http://elsewhere/v1/logs"}}',
    ),
}


@pytest.fixture
def settings(home):
    return home / ".claude/settings.json"


def test_it_prints_settings_that_are_json(home):
    result = agentcol("setup", "Claude-Code", "--endpoint", "collector.internal:4318/", AGENTCOL_TOKEN="a=")
    env = json.loads(result.stdout)["env"]
    assert env["OTEL_EXPORTER_OTLP_ENDPOINT"] == env["AGENTCOL_ENDPOINT"] == "http://collector.internal:4318"
    assert env["OTEL_EXPORTER_OTLP_HEADERS"] == "Authorization=Bearer a="
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("client", FILES)
def test_an_install_is_idempotent_and_an_uninstall_gives_the_file_back(home, client):
    path, original = home / FILES[client][0], FILES[client][1].encode()
    path.parent.mkdir()
    path.write_bytes(original)
    first = agentcol("setup", client, "--install", AGENTCOL_TOKEN="first-token")
    installed = path.read_bytes()
    assert (first.exit_code, first.stderr, path.stat().st_mode & 0o777) == (0, "", 0o600)
    assert "already" in agentcol("setup", client, "--install", AGENTCOL_TOKEN="first-token").stdout
    assert path.read_bytes() == installed

    assert agentcol("setup", client, "--install", "--endpoint", "other:4318").stderr == ""
    assert ("first-token" in path.read_text(), "127.0.0.1:4318" in path.read_text()) == (False, False)
    assert path.with_name(f"{path.name}.before-agentcol").read_bytes() == original

    agentcol("setup", client, "--uninstall")
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], original)
    assert "is not in" in agentcol("setup", client, "--uninstall").stdout


@pytest.mark.parametrize("client", FILES)
def test_a_file_that_the_install_made_goes_again(home, client):
    agentcol("setup", client, "--install")
    assert (home / FILES[client][0]).exists()
    agentcol("setup", client, "--uninstall")
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_codex_keeps_its_comments_and_other_tables(home):
    path = home / FILES["codex"][0]
    path.parent.mkdir()
    path.write_text(FILES["codex"][1])
    agentcol("setup", "codex", "--install")
    settings = tomllib.loads(path.read_text())
    assert (path.read_text()[:7], settings["model"], settings["tui"]) == ("# mine\n", "o3", {"a": 1})
    assert settings["otel"] == tomllib.loads(agentcol("setup", "codex").stdout)["otel"]


def test_gemini_s_comments_are_read_past_and_never_lost(home):
    path = home / FILES["gemini"][0]
    path.parent.mkdir()
    path.write_text('// mine\n{"telemetry": {"enabled": true, /* "x" */ "otlpEndpoint": "http://other"}}')
    assert client_for("gemini").diagnose("http://other").faults == []
    assert "has comments" in agentcol("setup", "gemini", "--install").stderr
    assert (list(path.parent.iterdir()), path.read_text()[:7]) == ([path], "// mine")


def test_what_the_user_changed_since_the_install_stays(settings):
    write_json(settings, CLAUDE)
    agentcol("setup", "claude", "--install")
    changed = json.loads(settings.read_text())
    assert (changed["env"]["OTEL_LOGS_EXPORTER"], changed["hooks"]["Stop"][0]) == ("otlp", OWN_HOOK)
    changed["env"]["OTEL_METRICS_EXPORTER"] = "prometheus"
    changed["hooks"]["PostToolUse"][0]["hooks"] += OWN_HOOK["hooks"]
    write_json(settings, changed | {"model": "haiku"})
    agentcol("setup", "claude", "--uninstall")
    assert json.loads(settings.read_text()) == {
        "model": "haiku",
        "env": CLAUDE["env"] | {"OTEL_METRICS_EXPORTER": "prometheus"},
        "hooks": CLAUDE["hooks"] | {"PostToolUse": [{"hooks": OWN_HOOK["hooks"]}]},
    }


def test_the_settings_of_the_first_release_are_replaced_and_not_brought_back(settings):
    pasted = released_settings("http://127.0.0.1:4318", OTEL_EXPORTER_OTLP_HEADERS="Authorization=Bearer%20old", A="1")
    write_json(settings, pasted)
    agentcol("setup", "claude", "--install")
    printed = json.loads(agentcol("setup", "claude").stdout)
    assert json.loads(settings.read_text()) == printed | {"env": printed["env"] | {"A": "1"}}
    agentcol("setup", "claude", "--uninstall")
    assert json.loads(settings.read_text()) == {"env": {"A": "1"}, "hooks": {}}


def test_a_link_stays_a_link(settings, home):
    target = write_json(home / "dotfiles/claude.json", CLAUDE)
    target.chmod(0o644)
    settings.parent.mkdir()
    settings.symlink_to(target)
    agentcol("setup", "claude", "--install")
    assert (settings.is_symlink(), list(target.parent.iterdir())) == (True, [target])
    assert ("AGENTCOL_ENDPOINT" in target.read_text(), target.stat().st_mode & 0o777) == (True, 0o644)


@pytest.mark.parametrize(
    "text", ['{"a": 1,}', "[]", '{"env": []}', '{"hooks": {"Stop": [1]}}', '{"a":' * 100_000], ids=len
)
def test_a_broken_file_is_named_and_left_alone(settings, text):
    settings.parent.mkdir()
    settings.write_text(text)
    result = agentcol("setup", "claude", "--install")
    assert (result.exit_code, f"cannot read {settings}: " in result.stderr) == (1, True)
    assert (list(settings.parent.iterdir()), settings.read_text()) == ([settings], text)
