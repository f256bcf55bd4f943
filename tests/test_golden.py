"""The whole output of every recording. After a change that is meant, run `make golden` and read the diff."""

import os
from difflib import unified_diff
from itertools import islice

import pytest

from support import golden


@pytest.mark.parametrize("case", golden.cases())
def test_a_recording_gives_its_golden_file(case):
    path, text = golden.path_of(case), golden.text_of(case)
    if os.environ.get("REWRITE_GOLDEN"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
    expected = path.read_bytes().decode()
    if text != expected:
        difference = unified_diff(expected.split("\n"), text.split("\n"), str(path), "now", lineterm="")
        pytest.fail("\n".join(line[:300] for line in islice(difference, 60)), pytrace=False)


def test_every_golden_file_has_its_recording():
    assert set(golden.GOLDEN.rglob("*.txt")) <= set(map(golden.path_of, golden.cases()))
