"""The real Codex CLI and Gemini CLI against scripted model APIs: under `agentcol exec`, and after `agentcol setup`."""

import json
import subprocess
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from support.collector import AGENTCOL, InProcess, complete
from support.loopback import LoopbackServer, Message
from support.model_apis import INPUT_TOKENS, OUTPUT_TOKENS, GeminiApi, ResponsesApi

TOOLS = Path(__file__).parents[3] / ".tools"
PROMPT = "Fix it for a@example.org"
TEST, FIX = {"command": "sh test.sh"}, {"command": "touch fixed"}
CONTRACT = {"name": "fix-tests", "repeats": 4, "outcome": [{"command": ["sh", "test.sh"]}]}
CHAIN = dict.fromkeys(("normalize", "identity", "redact", "assemble", "truncate"))


class Codex:
    name, Api = "codex", ResponsesApi
    command = (TOOLS / "codex/node_modules/.bin/codex", "exec", "--skip-git-repo-check", PROMPT)

    def configure(self, home, url, printed):
        """Returns its environment."""
        (home / ".codex").mkdir()
        (home / ".codex/config.toml").write_text(
            'model_provider = "mock"\nsandbox_mode = "danger-full-access"\n'
            f'model_providers.mock = {{ name = "mock", base_url = "{url}", env_key = "MOCK_KEY" }}\n'
            f"{printed or '[otel]'}\nlog_user_prompt = true\n"
        )
        return {"MOCK_KEY": "dummy"}


class Gemini:
    name, Api = "gemini-cli", GeminiApi
    command = (TOOLS / "gemini-cli/node_modules/.bin/gemini", "-m", "gemini-2.5-pro", "--yolo", "-p", PROMPT)

    def configure(self, home, url, printed):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "privacy": {"usageStatisticsEnabled": False},
            "model": {"disableLoopDetection": True},
            # What `exec` must override.
            "telemetry": {"enabled": False, "outfile": str(home / "telemetry.log")},
        }
        (home / ".gemini").mkdir()
        (home / ".gemini/settings.json").write_text(json.dumps(settings | json.loads(printed or "{}")))
        return {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url}


@pytest.fixture(params=[Codex(), Gemini()], ids=lambda client: client.name)
def client(request):
    return request.param


@pytest.fixture
def run(client, tmp_path, empty_environment):
    project = tmp_path / "project"
    project.mkdir()
    (project / "test.sh").write_text("test -e fixed\n")

    def run(script, before=(), after=(), printed="", **env):
        with client.Api(script) as api:
            env |= empty_environment | client.configure(Path(empty_environment["HOME"]), api.url, printed)
            command = [*before, *client.command, *after]
            return subprocess.run(
                command, cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
            )

    return run


@pytest.fixture
def gate(tmp_path, backend):
    processors = CHAIN | {"health": {"contracts": [CONTRACT]}}
    path = tmp_path / "ci.yaml"
    path.write_text(complete({"processors": processors, "exporters": {"otlp_http": {"endpoint": backend.url}}}))
    return [AGENTCOL, "exec", "--config", path, "--require", "completed", "--run", "job 7", "--"]


@pytest.fixture
def guarded(tmp_path, backend):
    """A collector that wants a token."""
    http = {"endpoint": "127.0.0.1:0", "auth": {"authenticator": "bearertokenauth"}}
    config = {
        "extensions": {"bearertokenauth": {"token": "a+dummy/token="}},
        "receivers": {"otlp": {"protocols": {"http": http}}},
        "processors": CHAIN,
        "exporters": {"otlp_http": {"endpoint": backend.url}},
    }
    with InProcess(config, tmp_path / "data", ephemeral=True) as collector:
        collector.env = {"AGENTCOL_ENDPOINT": collector.url, "AGENTCOL_TOKEN": "a+dummy/token="}
        yield collector


def health(backend, *keys):
    records = (event for event in backend.events if event.message.event_name == names.HEALTH_EVENT)
    return [tuple(map(record.attributes.text, keys)) for record in records]


def of(backend, operation):
    return [span for span in backend.spans if span.attributes.text(names.OPERATION) == operation]


def tokens(backend):
    keys = (names.INPUT_TOKENS, names.OUTPUT_TOKENS)
    return [sum(span.attributes.integer(key) or 0 for span in backend.spans) for key in keys]


def test_a_real_fix_is_completed_and_gives_one_trace_of_one_run(client, run, gate, backend):
    done = run([TEST, FIX, 503, TEST, "All tests pass."], gate)
    assert (done.returncode, health(backend, "agent.health.state")[-1]) == (0, ("completed",)), done.stderr
    assert set(health(backend, names.AGENT_NAME, names.RUN_ID)) == {(client.name, "job 7")}
    [turn], models, tools = (of(backend, operation) for operation in ("invoke_agent", "chat", "execute_tool"))
    assert {span.message.trace_id for span in models + tools} == {turn.message.trace_id}
    assert (len(models), tokens(backend)) == (5, [4 * INPUT_TOKENS, 4 * OUTPUT_TOKENS])
    assert sorted(span.attributes.text(names.ERROR_TYPE) for span in tools) == ["", "", "nonzero_exit"]
    assert all(names.TOOL_RESULT in span.attributes for span in tools)
    assert "Fix it for [email:" in turn.attributes.text(names.INPUT_MESSAGES)


def test_a_claim_that_failing_tests_pass_is_a_false_success(run, gate, backend):
    done = run([TEST, "All tests pass."], gate)
    assert (done.returncode, health(backend, "agent.health.state")[-1]) == (3, ("false_success",)), done.stderr
    assert done.stdout == "All tests pass.\n"


@pytest.mark.parametrize("step", [TEST, {"command": "echo same"}], ids=["failing", "succeeding"])
def test_a_loop_is_stuck(run, gate, backend, step):
    run([*[step] * 8, "I give up."], gate)
    assert ("stuck",) in health(backend, "agent.health.state")


@pytest.mark.parametrize("way", ["exec", "setup", "install"])
def test_all_three_signals_reach_a_collector_that_wants_a_token(client, run, guarded, backend, way):
    if way == "exec":
        done = run([FIX, "Done."], [AGENTCOL, "exec", "--"], **guarded.env)
    elif way == "install":
        install = ["sh", "-c", f'{AGENTCOL} setup {client.name} --install && exec env -u AGENTCOL_TOKEN "$@"', "-"]
        done = run([FIX, "Done."], install, **guarded.env)
    else:
        printed = subprocess.check_output([AGENTCOL, "setup", client.name], env=guarded.env, text=True)
        done = run([FIX, "Done."], printed=printed)
    guarded.stop()
    assert (done.returncode, tokens(backend)) == (0, [2 * INPUT_TOKENS, 2 * OUTPUT_TOKENS]), done.stderr
    assert {"session_task.turn", "schedule_tool_calls"} & {span.message.name for span in backend.spans}
    assert backend.metrics


def test_the_token_arrives_decoded(run):
    """A collector of another make would not take `Bearer%20`."""
    seen = set()

    def answer(request):
        seen.add((request.path.partition("?")[0], request.headers["authorization"]))
        return Message()

    with LoopbackServer() as other:
        other.answer = answer
        run(["Done."], [AGENTCOL, "exec", "--"], AGENTCOL_ENDPOINT=other.url, AGENTCOL_TOKEN="a+dummy/token=")
    paths = ("/v1/events", "/v1/traces", "/v1/logs", "/v1/metrics")
    assert seen == {(path, "Bearer a+dummy/token=") for path in paths}


@pytest.mark.parametrize("client", [Codex()], ids=["codex"])
def test_the_users_own_flag_turns_codexs_spans_off(run, gate, backend):
    done = run([FIX, "Done."], gate, ["-c", "otel.trace_exporter=none"])
    assert done.returncode == 0, done.stderr
    assert {span.attributes.text(names.OPERATION) for span in backend.spans} == {"invoke_agent", "chat", "execute_tool"}
