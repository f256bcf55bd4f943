import pytest

from support.flue import assert_the_story_is_told
from support.replay import RECORDINGS, recorded


@pytest.mark.parametrize("name", sorted(path.stem for path in RECORDINGS.glob("flue/*.jsonl")))
def test_a_recording_tells_its_story(name):
    assert_the_story_is_told(recorded(f"flue/{name}"), content=not name.endswith("no-content"))
