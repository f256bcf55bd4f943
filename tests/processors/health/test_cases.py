"""Whole runs, through the whole chain."""

import json
from itertools import pairwise
from pathlib import Path

import pytest
import yaml

from support.health import chain
from support.replay import RECORDINGS, replay

CASES = RECORDINGS / "health-cases"
EXPECTED = json.loads((CASES / "expected.json").read_text())
CLAUDE_CODE = RECORDINGS / "claude-code"
TRAJECTORIES = Path(__file__).parents[4] / "shared" / "trajectories"


@pytest.fixture(scope="module")
def case_records():
    config = (CASES / "config.yaml").read_text()
    return replay(CASES / "events.ndjson", config=config, until="2026-07-24T12:00:00Z").health


@pytest.mark.parametrize("case", EXPECTED)
def test_a_case_ends_as_expected(case, case_records):
    records = [record for record in case_records if record["agentcol.run.id"] == case]
    last = {key.removeprefix("agent.health."): value for key, value in records[-1].attributes.items()}
    last["ever_alerted"] = any(record["agent.health.alert"] for record in records)
    assert {key: last.get(key) for key in EXPECTED[case]} == EXPECTED[case]


@pytest.mark.skipif(not TRAJECTORIES.exists(), reason="the trajectories are other projects' data")
@pytest.mark.parametrize(
    ("events", "outcomes", "failed_runs"), [("events", "succeeded", 14), ("coding", "coding.succeeded", 0)]
)
def test_no_real_run_that_succeeded_is_flagged(events, outcomes, failed_runs):
    succeeded = json.loads((TRAJECTORIES / f"{outcomes}.json").read_text())
    records = replay(TRAJECTORIES / f"{events}.ndjson", until="+2h").health
    assert {record["agentcol.run.id"] for record in records} <= succeeded.keys()
    flagged = {record["agentcol.run.id"] for record in records if record["agent.health.alert"]}
    print(f"{events}: {len(flagged)} flagged, of {len(succeeded)} runs of which {sum(succeeded.values())} succeeded")
    assert [run for run in flagged if succeeded[run]] == []
    assert len(flagged) >= failed_runs


@pytest.mark.parametrize("truth", sorted(CLAUDE_CODE.glob("*.truth.json")), ids=lambda path: path.name.split(".")[0])
def test_of_claude_codes_recordings_only_the_loops_are_stuck(truth):
    name = truth.name.removesuffix(".truth.json")
    records = replay(*recording(name), until="+30m").health
    is_stuck = any(record["agent.health.state"] == "stuck" for record in records)
    assert is_stuck == (name in ("loop", "loop-default", "loop-invalid"))


@pytest.mark.parametrize("name", ["progress-default", "loop-default"])
def test_a_progress_probe_that_a_replay_cannot_run_neither_makes_nor_hides_a_loop(name):
    processors = chain({"repeats": 4, "progress": {"command": ["count-failing-tests"]}})
    records = replay(*recording(name), config=yaml.safe_dump({"processors": processors}, sort_keys=False)).health
    assert any(record["agent.health.alert"] for record in records) == (name == "loop-default")


@pytest.mark.parametrize("name", ["waiting", "waiting-hangup", "waiting-killed"])
def test_claude_code_is_waiting_while_a_prompt_is_open(name):
    records = replay(*recording(name)).health
    marks = json.loads((CLAUDE_CODE / f"{name}.truth.json").read_text())["marks"]
    prompts = [(shown, answered) for shown, answered in pairwise(marks) if shown["mark"].endswith(" shown")]

    def state_at(mark, seconds):
        time = int(mark["unix_nano"]) + seconds * 10**9
        return [record["agent.health.state"] for record in records if record.time <= time][-1]

    assert prompts
    for shown, answered in prompts:
        assert (state_at(shown, 1), state_at(answered, -1)) == ("waiting", "waiting")
        assert (state_at(answered, 1) == "waiting") == (answered["mark"] == "SIGKILL")


def recording(name):
    return [path for suffix in ("jsonl", "hooks.jsonl") if (path := CLAUDE_CODE / f"{name}.{suffix}").exists()]
