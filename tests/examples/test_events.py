"""The examples of plain events and the CI recipe, each run as its own comment says."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from agentcol.collector.agents.health.record import HealthRecord
from support.collector import AGENTCOL
from support.health import chain
from support.replay import replay

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples" / "events"
ENVIRONMENT = {"PATH": os.environ["PATH"]}


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(
            [EXAMPLES / "publish.sh"], marks=pytest.mark.skipif(not shutil.which("curl"), reason="it needs curl")
        ),
        [AGENTCOL, "exec", "--agent", "publisher", "--", sys.executable, EXAMPLES / "publish.py"],
    ],
    ids=["shell", "python"],
)
def test_an_example_gives_one_trace_of_one_completed_run(command, collect, backend):
    collector = collect({"processors": chain(), "exporters": {"otlp_http": {"endpoint": backend.url}}}, ephemeral=True)
    done = subprocess.run(command, env=ENVIRONMENT | {"AGENTCOL_ENDPOINT": collector.url}, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    collector.stop()
    records = [record for event in backend.events if (record := HealthRecord.read(event.attributes))]
    assert len({(record.agent, record.run) for record in records}) == 1
    assert (records[-1].agent, records[-1].state, records[-1].progress_delta) == ("publisher", "completed", 3)
    assert not any(record.alert for record in records)
    names = [span.message.name for span in backend.spans]
    assert (names.count("execute_tool write"), names.count("invoke_agent publisher")) == (3, 1)
    assert len({span.message.trace_id for span in backend.spans}) == 1


@pytest.mark.parametrize(
    ("work", "code", "found"),
    [
        ("touch fixed", 0, "completed: done and verified"),
        ("true", 3, "false_success: ended, check failed (tests: exited with code 2); required completed"),
    ],
)
def test_the_ci_recipe_passes_only_when_the_check_does(work, code, found, tmp_path):
    (tmp_path / "Makefile").write_text("test:\n\ttest -e fixed\n")
    gate = [AGENTCOL, "exec", "--config", ROOT / "config" / "ci.yaml", "--require", "completed", "--run", "job"]
    done = subprocess.run([*gate, "--", *work.split()], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (code, f"agentcol: {work.split()[0]} job: {found}")
    assert replay(tmp_path / "agentcol-telemetry.jsonl").health
