"""Bar charts over time."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....collector.model.times import DAY, HOUR, MINUTE, SECOND
from .formats import local

_STEPS = (
    *(count * SECOND for count in (5, 15, 30)),
    *(count * MINUTE for count in (1, 2, 5, 10, 30)),
    *(count * HOUR for count in (1, 2, 4, 6, 12)),
    DAY,
)
_MOST_BARS = 48
_FEWEST_BARS = 24
_LOWEST_BAR = 1.5


class Axis(NamedTuple):
    start: int
    step: int
    bars: int

    @classmethod
    def over(cls, extent: tuple[int, int] | None, since: int, now: int) -> "Axis":
        """Up to now, unless all the data is from long ago, as a replayed file's may be."""
        first, last = extent or (now, now)
        return cls.covering(since or first, max(last, now) if since or now - last < DAY else last)

    @classmethod
    def covering(cls, first: int, last: int) -> "Axis":
        """Steps of a round length, which begin at round local times."""
        needed = (last - first) / _MOST_BARS
        step = next((step for step in _STEPS if step >= needed), math.ceil(needed / DAY) * DAY)
        zone = local(last).utcoffset()
        offset = int(zone.total_seconds()) * SECOND if zone else 0
        end = last - (last + offset) % step + step
        count = max(-((first - end) // step), _FEWEST_BARS)
        return cls(end - count * step, step, count)

    def edges(self, index: int) -> tuple[int, int]:
        return self.start + index * self.step, self.start + (index + 1) * self.step

    def label(self, index: int) -> str:
        moment = local(self.start + index * self.step)
        if self.step * self.bars <= DAY:
            return f"{moment:%H:%M:%S}" if self.step < MINUTE else f"{moment:%H:%M}"
        return f"{moment.day} {moment:%b}" + (f" {moment:%H:%M}" if self.step < DAY else "")


class Block(NamedTuple):
    """One series' share of a bar. Its place and size are in percent of the plot."""

    series: int
    label: str
    value: float
    left: float
    top: float
    width: float
    height: float


class Chart(NamedTuple):
    axis: Axis
    top: float
    blocks: list[Block]
    format: Callable[[float], str]


def chart(axis: Axis, series: Sequence[tuple[str, Sequence[float]]], format: Callable[[float], str]) -> Chart:
    """The series are stacked, each with its name and a value for each bar."""
    sums = [sum(values[index] for _, values in series) for index in range(axis.bars)]
    top, pitch = _round_up(max(sums)), 100 / axis.bars
    blocks: list[Block] = []
    for index, whole in enumerate(sums):
        level = 100.0
        for number, (name, values) in enumerate(series):
            if value := values[index]:
                height = max(100 * whole / top, _LOWEST_BAR) * value / whole
                level -= height
                label = ", ".join(filter(None, (axis.label(index), name)))
                blocks.append(Block(number, label, value, (index + 0.12) * pitch, level, pitch * 0.76, height))
    return Chart(axis, top, blocks, format)


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    if value < 1e-9:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(value))
    return next((factor for factor in (1, 2, 3, 4, 5, 6, 8) if factor * magnitude >= value), 10) * magnitude
