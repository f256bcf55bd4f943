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
    def covering(cls, first: int, last: int) -> "Axis":
        """Steps of a round length, which begin at round local times."""
        needed = (last - first) / _MOST_BARS
        step = next((step for step in _STEPS if step >= needed), math.ceil(needed / DAY) * DAY)
        zone = local(last).utcoffset()
        offset = int(zone.total_seconds()) * SECOND if zone else 0
        end = last - (last + offset) % step + step
        count = max(-((first - end) // step), _FEWEST_BARS)
        return cls(end - count * step, step, count)

    def label(self, index: int) -> str:
        moment = local(self.start + index * self.step)
        if self.step * self.bars <= DAY:
            return f"{moment:%H:%M:%S}" if self.step < MINUTE else f"{moment:%H:%M}"
        return f"{moment.day} {moment:%b}" + (f" {moment:%H:%M}" if self.step < DAY else "")


class Column(NamedTuple):
    label: str
    value: float
    left: float
    width: float
    height: float
    """In percent of the plot, as are `left` and `width`."""


class Chart(NamedTuple):
    axis: Axis
    top: float
    columns: list[Column]
    format: Callable[[float], str]


def chart(axis: Axis, values: Sequence[float], format: Callable[[float], str]) -> Chart:
    top = _round_up(max(values))
    pitch = 100 / axis.bars
    columns = [
        Column(axis.label(index), value, (index + 0.12) * pitch, pitch * 0.76, max(100 * value / top, _LOWEST_BAR))
        for index, value in enumerate(values)
        if value
    ]
    return Chart(axis, top, columns, format)


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    if value < 1e-9:
        return 1
    magnitude = 10.0 ** math.floor(math.log10(value))
    return next((factor for factor in (1, 2, 3, 4, 5, 6, 8) if factor * magnitude >= value), 10) * magnitude
