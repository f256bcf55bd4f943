"""The real Claude Code under `agentcol exec`, against a scripted model API."""

import subprocess
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from support.anthropic_api import CACHED_TOKENS, INPUT_TOKENS, AnthropicApi
from support.collector import AGENTCOL

INSTALL = Path(__file__).parents[3] / ".tools/claude-code/node_modules/@anthropic-ai"
CONFIG = """
receivers: {{otlp: }}
processors:
  normalize:
  identity:
  redact:
  assemble:
  truncate:
  health:
    contracts: [{{name: fix-tests, repeats: 4, outcome: [{{command: [sh, test.sh]}}]}}]
exporters: {{otlp_http: {{endpoint: "{backend}"}}}}
service:
  pipelines:
    agents:
      receivers: [otlp]
      processors: [normalize, identity, redact, assemble, truncate, health]
      exporters: [otlp_http]
"""
TEST = {"command": "sh test.sh"}


@pytest.fixture
def claude(tmp_path, backend, empty_environment):
    project = tmp_path / "project"
    project.mkdir()
    (project / "test.sh").write_text("test -e fixed\n")
    (project / "ci.yaml").write_text(CONFIG.format(backend=backend.url))

    def run(*script, permissions=("--allowedTools", "Bash")):
        gate = [AGENTCOL, "exec", "--config", "ci.yaml", "--require", "completed", "--run", "job 7"]
        command = [
            *gate,
            "--",
            next(INSTALL.glob("claude-code-*/claude")),
            "-p",
            "Fix it for a@example.org",
            *permissions,
        ]
        with AnthropicApi(script) as api:
            env = empty_environment | {
                "ANTHROPIC_BASE_URL": api.url,
                "ANTHROPIC_API_KEY": "dummy",
                "OTEL_LOG_USER_PROMPTS": "1",
            }
            done = subprocess.run(
                command, cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
            )
        done.model_calls = api.calls
        return done

    return run


def health(backend):
    return [event.attributes for event in backend.events if event.message.event_name == names.HEALTH_EVENT]


def states(backend):
    return [record.text("agent.health.state") for record in health(backend)]


def test_a_claim_that_failing_tests_pass_is_a_false_success(claude, backend):
    done = claude(TEST, "All tests pass.")
    assert (done.returncode, states(backend)[-1]) == (3, "false_success"), done.stderr
    assert done.stdout == "All tests pass.\n"


def test_a_real_fix_is_completed_and_gives_one_trace_of_one_run(claude, backend):
    done = claude(TEST, {"command": "touch fixed"}, TEST, "All tests pass.")
    assert (done.returncode, states(backend)[-1]) == (0, "completed"), done.stderr
    assert {(each.text(names.AGENT_NAME), each.text(names.RUN_ID)) for each in health(backend)} == {
        ("claude-code", "job 7")
    }
    calls = [span for span in backend.spans if names.OPERATION in span.attributes]
    assert len({span.message.trace_id for span in calls}) == 1
    assert [span.message.name for span in calls].count("execute_tool Bash") == 3
    tokens = sum(span.attributes.integer(names.INPUT_TOKENS) or 0 for span in backend.spans)
    assert tokens == done.model_calls * (INPUT_TOKENS + CACHED_TOKENS)
    assert "Fix it for [email:" in calls[-1].attributes.text(names.INPUT_MESSAGES)
    assert "claude_code.hook.Stop" in [event.message.event_name for event in backend.events]


def test_a_loop_is_stuck(claude, backend):
    done = claude(*[TEST] * 8, "I give up.")
    opened = [each for each in health(backend) if each.text("agent.health.incident.transition") == "opened"]
    assert [each.text("agent.health.state") for each in opened] == ["stuck", "false_success"], states(backend)
    assert "tool: Bash" in opened[0].get("agent.health.evidence")
    assert health(backend)[-1].integer("agent.health.cost.calls") == 8 + done.model_calls


def test_a_killed_client_is_unreachable(claude, backend):
    done = claude({"command": "kill -9 $PPID"}, "Unheard.")
    assert (done.returncode, states(backend)[-1]) == (3, "unreachable"), done.stderr


def test_a_refused_call_leaves_no_wait_open(claude, backend):
    done = claude({"command": "touch fixed"}, "All tests pass.", permissions=("--permission-mode", "default"))
    assert (done.returncode, states(backend)[-1]) == (3, "false_success"), done.stderr
    assert "tool_approval Bash" in [span.message.name for span in backend.spans]
