"""The whole output of every recording. After a change that is meant, run `make golden` and read the diff."""

import os
from difflib import unified_diff
from itertools import islice

import pytest

from agentcol.collector.agents import names
from support import golden
from support.agent_spans import chat, request, span
from support.replay import replay


@pytest.mark.parametrize("case", golden.cases())
def test_a_recording_gives_its_golden_file(case):
    compare(golden.path_of(case), golden.text_of(case))


def test_runs_that_merge_give_their_golden_file():
    """No recording has a turn so long that its calls start a run of their own beside their agent's."""
    used, turn = {names.INPUT_TOKENS: 1000}, {names.OPERATION: "invoke_agent", names.AGENT_NAME: "clerk"}
    whose = {names.CONVERSATION_ID: "c1"}
    first = request(chat(2, used, parent=1), span(1, turn | whose))
    call = request(chat(4, used, parent=3, trace=2, start=10, end=11))
    output = replay([first, call, request(span(3, turn | whose, trace=2, start=10, end=100))])
    compare(golden.GOLDEN / "merged-runs.txt", golden.render(output))


def compare(path, text):
    if os.environ.get("REWRITE_GOLDEN"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    expected = path.read_bytes().decode()
    if text != expected:
        difference = unified_diff(expected.split("\n"), text.split("\n"), str(path), "now", lineterm="")
        pytest.fail("\n".join(line[:300] for line in islice(difference, 60)), pytrace=False)


def test_every_golden_file_has_its_recording():
    assert set(golden.GOLDEN.glob("*/**/*.txt")) <= set(map(golden.path_of, golden.cases()))
