"""The real Flue against a scripted model API, on Node.js and in workerd."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from support.anthropic_api import AnthropicApi
from support.backend import eventually
from support.collector import InProcess
from support.flue import PROMPTS, SCRIPT, assert_the_story_is_told
from support.replay import Output

HERE = Path(__file__).parent
ROOT = HERE.parents[2]


@pytest.fixture(autouse=True)
def only_loopback():
    if [name for _, name in socket.if_nameindex() if name != "lo"]:
        pytest.fail("real agents run only in a loopback-only network namespace: use `make interop-flue`")


def on_node(project):
    for name in ("agent.js", "on_node.js"):
        shutil.copy(HERE / name, project)
    return "flue", "on_node.js"


def on_workerd(project):
    shutil.copytree(HERE / "worker", project, dirs_exist_ok=True)
    shutil.copy(HERE / "agent.js", project / "src")
    shutil.copy(HERE / "on_workerd.mjs", project)
    for name in ("tests/interop/cloudflare/spans.js", "deploy/cloudflare/send.js"):
        (project / name).parent.mkdir(parents=True)
        shutil.copy(ROOT / name, project / name)
    return "flue-cloudflare", "on_workerd.mjs"


@pytest.mark.parametrize("content", [True, False], ids=["content", "no-content"])
@pytest.mark.parametrize("target", [on_node, on_workerd])
def test_three_turns_with_a_subagent_a_loop_and_a_refused_call(target, content, tmp_path, backend):
    project = tmp_path / "project"
    project.mkdir()
    install, program = target(project)
    (project / "package.json").write_text('{"type": "module"}')
    (project / "node_modules").symlink_to((ROOT / ".tools" / install / "node_modules").resolve())
    config = {
        "processors": dict.fromkeys(("normalize", "identity", "redact", "assemble", "truncate", "health")),
        "exporters": {"otlp_http": {"endpoint": backend.url}},
    }

    def turns():
        return sum(span.attributes.text(names.OPERATION) == "invoke_agent" for span in backend.spans)

    with InProcess(config, tmp_path / "data", ephemeral=True) as collector, AnthropicApi(SCRIPT) as api:
        options = {} if content else {"content": False}
        settings = json.dumps({"model": api.url, "collector": collector.url, "options": options})
        env = {"PATH": os.defpath, "HOME": str(tmp_path), "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        command = [ROOT / ".tools/node/bin/node", program, settings]
        with subprocess.Popen(command, cwd=project, env=env, stdin=subprocess.PIPE, text=True) as node:
            try:
                # In workerd, a request to the agent during its turn would end the turn's trace.
                for count, prompt in enumerate(PROMPTS, start=2):
                    print(prompt, file=node.stdin, flush=True)
                    eventually(lambda count=count: turns() == count or node.poll(), 240)
            except AssertionError:
                node.kill()
                raise
    assert node.returncode == 0
    assert_the_story_is_told(Output.of_records(backend.spans, backend.events), content=content)
