"""What the real Claude Code and Codex keep on the disk, against what they sent and what the model API answered."""

import json
import subprocess
from pathlib import Path

import pytest

from support.anthropic_api import AnthropicApi
from support.collector import AGENTCOL, InProcess
from support.dashboard import configuration
from support.model_apis import ResponsesApi

TOOLS = Path(__file__).parents[3] / ".tools"
FAILS, PASSES = {"command": "false"}, {"command": "true"}


def claude(home, url, session, step):
    program = next(TOOLS.glob("claude-code/node_modules/@anthropic-ai/claude-code-*/claude"))
    options = {"new": [], "resume": ["--resume", session], "fork": ["--resume", session, "--fork-session"]}
    command = [program, "-p", "Go on", "--allowedTools", "Bash", *options[step]]
    return command, {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "dummy"}


def codex(home, url, session, step):
    (home / ".codex").mkdir(exist_ok=True)
    (home / ".codex/config.toml").write_text(
        'model_provider = "mock"\nsandbox_mode = "danger-full-access"\n'
        f'model_providers.mock = {{ name = "mock", base_url = "{url}", env_key = "MOCK_KEY" }}\n'
    )
    earlier = [] if step == "new" else [step, session]
    command = [TOOLS / "codex/node_modules/.bin/codex", "exec", "--skip-git-repo-check", *earlier, "Go on"]
    return command, {"MOCK_KEY": "dummy"}


@pytest.mark.parametrize(("client", "Api"), [(claude, AnthropicApi), (codex, ResponsesApi)], ids=["claude", "codex"])
def test_a_resumed_and_forked_session_counts_once(client, Api, tmp_path, empty_environment):
    home = Path(empty_environment["HOME"])

    def agentcol(data, *arguments, **env):
        env |= empty_environment | {"AGENTCOL_DATA_DIR": str(tmp_path / data)}
        pipes = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run([AGENTCOL, *arguments], cwd=tmp_path, env=env, timeout=180, **pipes)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sessions(data):
        rows = json.loads(agentcol(data, "report", "--by", "session", "--format", "json"))
        keys = ("model_calls", "tool_calls", "errors", "input_tokens", "output_tokens")
        return {row["session"]: [round(row["cost_usd"] or 0, 6), *map(row.get, keys)] for row in rows}

    script = [FAILS, PASSES, "Done.", PASSES, "Again.", PASSES, "Forked."]
    with Api(script) as api, InProcess(configuration(), tmp_path / "live", ephemeral=True) as collector:
        session = ""
        for step in ("new", "fork", "resume"):
            command, env = client(home, api.url, session, step)
            agentcol("unused", "exec", "--", *command, AGENTCOL_ENDPOINT=collector.url, **env)
            session = session or next(home.glob(".c*/[ps]*s/**/*.jsonl")).stem[-36:]
    live = sessions("live")
    assert [sum(figures[column] for figures in live.values()) for column in (1, 2, 3)] == [api.calls, 4, 1]

    agentcol("imported", "import")
    assert sessions("imported") == live
    assert agentcol("live", "import").startswith("Added 0 calls")
    assert sessions("live") == live
