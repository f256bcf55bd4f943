"""The real Copilot CLI, Qwen Code, OpenCode and Claude Agent SDK: under `agentcol exec`, and after `agentcol setup`."""

import subprocess
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from support.anthropic_api import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, AnthropicApi
from support.coding_agents import TOOLS, AgentSdk, Copilot, OpenCode, Qwen
from support.collector import AGENTCOL, InProcess
from support.replay import Output
from support.truth import totals, verdicts

EXEC = (AGENTCOL, "exec", "--agent", "fixer", "--run", "job 7", "--")
TOKEN = "a+dummy/token="


@pytest.fixture(params=[Copilot(), Qwen(), OpenCode(), AgentSdk()], ids=lambda agent: agent.name)
def agent(request):
    return request.param


@pytest.fixture
def collector(tmp_path, backend):
    http = {"endpoint": "127.0.0.1:0", "auth": {"authenticator": "bearertokenauth"}}
    config = {
        "extensions": {"bearertokenauth": {"token": TOKEN}},
        "receivers": {"otlp": {"protocols": {"http": http}}},
        "processors": dict.fromkeys(("normalize", "identity", "redact", "assemble", "truncate"))
        | {"health": {"contracts": [{"name": "any", "repeats": 3}]}},
        "exporters": {"otlp_http": {"endpoint": backend.url}},
    }
    with InProcess(config, tmp_path / "data", ephemeral=True) as collector:
        yield collector


@pytest.fixture
def run(agent, collector, tmp_path, empty_environment):
    project = tmp_path / "project"
    project.mkdir()
    (project / "test.sh").write_text("test -e fixed\n")
    env = empty_environment | {"AGENTCOL_ENDPOINT": collector.url, "AGENTCOL_TOKEN": TOKEN}
    env["PATH"] = f"{TOOLS}/node/bin:{env['PATH']}"

    def run(script, before=EXEC, *, resume=False):
        with AnthropicApi(script) as api:
            return subprocess.run(
                [*before, *agent.command("Fix it for a@example.org", resume=resume)],
                cwd=project,
                env=env | agent.configure(Path(env["HOME"]), api.url),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=300,
            )

    return run


@pytest.fixture
def output(collector, backend):
    def output():
        collector.stop()
        return Output.of_records(backend.spans, backend.events)

    return output


def test_two_turns_with_a_failure_and_a_subagent_add_up(agent, run, output):
    first = run([agent.shell("sh test.sh"), agent.delegate(), agent.shell("echo hi"), "Looked.", "It fails."])
    second = run([agent.shell("touch fixed"), "Fixed."], resume=True)
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    got = output()
    found = totals(got)
    assert (found["model_calls"], found["tool_calls"], found["tool_errors"]) == (7, 4, 1)
    assert found["input_tokens_total_including_cache"] == 7 * (INPUT_TOKENS + CACHED_TOKENS)
    assert (found["output_tokens"], len(found["conversation_ids"])) == (7 * OUTPUT_TOKENS, 1)
    assert [turn[names.AGENT_NAME] == agent.subagent for turn in got.of("invoke_agent")] == [False, True, False]
    assert {(record[names.AGENT_NAME], record[names.RUN_ID]) for record in got.health} == {("fixer", "job 7")}
    assert "a@example.org" not in str(got)


def test_a_command_that_fails_six_times_is_a_loop(agent, run, output):
    run([*[agent.shell("sh test.sh")] * 6, "I give up."])
    got = output()
    ran = 4 if agent.name == "qwen-code" else 6  # It stops itself at the fifth equal call.
    assert [tool.failed for tool in got.of("execute_tool")] == [True] * ran
    assert "stuck" in dict(verdicts(got))


def test_a_refused_model_call_fails_the_turn_and_costs_nothing(run, output):
    run([400] * 5)
    got = output()
    assert [span.failed for span in got.of("invoke_agent", "chat")] == [True, True]
    assert got.total(names.COST) == 0


def test_what_setup_gives_turns_it_on(agent, run, output):
    setup = f"{AGENTCOL} setup {agent.name}"
    if agent.name == "qwen-code":
        apply = f'{setup} --install && eval "$({setup} 2>&1 | grep ^export)"'
    else:
        apply = f'eval "$({setup})"'
    # The wait is for OpenCode, which sends its spans every five seconds and loses the last ones at exit.
    wait = agent.shell("sleep 8" if agent.name == "opencode" else "true")
    done = run([agent.shell("touch fixed"), wait, "Done."], ["sh", "-c", f'{apply} && exec "$@"', "-"])
    assert done.returncode == 0, done.stderr
    assert output().of("chat")[0][names.OUTPUT_TOKENS] == OUTPUT_TOKENS
