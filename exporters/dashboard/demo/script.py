"""The recordings, moved in time. Each line of one is a request: OTLP/JSON, a hook or a plain event."""

import re
from importlib.resources import files
from typing import NamedTuple

from ....collector.model.times import SECOND, format_time, parse_time

_TIME = re.compile(r'((?:UnixNano|unix_nano|"time"|"event.timestamp","value":\{"stringValue")"?:")([1-9][^"]+)')
_BETWEEN_STARTS = SECOND


class Cue(NamedTuple):
    time: int
    body: str


def script(start: int) -> list[Cue]:
    """All the requests, in order, as if the first recording began at `start`."""
    recordings = sorted(files(__name__.rpartition(".")[0]).joinpath("recordings").iterdir(), key=lambda each: each.name)
    cues = (
        cue
        for index, recording in enumerate(recordings)
        for cue in _moved(recording.read_text("utf-8"), start + index * _BETWEEN_STARTS)
    )
    return sorted(cues, key=lambda cue: cue.time)


def _moved(recording: str, start: int) -> list[Cue]:
    """A request is due when the last thing in it has happened."""
    shift = start - min(_times(recording))

    def move(match: re.Match[str]) -> str:
        time = parse_time(match[2]) + shift
        return match[1] + (str(time) if match[2].isdigit() else format_time(time))

    return [Cue(max(_times(line)) + shift, _TIME.sub(move, line)) for line in recording.split("\n") if line]


def _times(text: str) -> list[int]:
    return [parse_time(time) for _, time in _TIME.findall(text)]
