"""The running totals: one stored entry for each set of attributes, with all its instruments."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import TypeAlias

import msgspec

from ...collector.plugins.state import State
from .config import MetricsConfig
from .instruments import INSTRUMENTS, Measurement

Labels: TypeAlias = tuple[tuple[str, str | bool], ...]

OVERFLOW: Labels = (("otel.metric.overflow", True),)

_PREFIX = "series/"
_COUNT = "count"


class Total(msgspec.Struct, omit_defaults=True, gc=False):
    start: int
    sum: float = 0
    buckets: list[int] = []
    least: float | None = None
    most: float | None = None


class Series(msgspec.Struct):
    service: str
    labels: Labels
    is_delta: bool = False
    updated: int = 0
    totals: dict[str, Total] = {}

    def add(self, measurements: list[Measurement], start: int) -> list[str]:
        """Returns the instruments that had no total yet."""
        totals = self.totals
        new: list[str] = []
        for instrument, value in measurements:
            if (total := totals.get(instrument)) is None:
                total = totals[instrument] = empty_total(instrument, start)
                new.append(instrument)
            total.sum += value
            if total.buckets:
                total.buckets[bisect_left(INSTRUMENTS[instrument].bounds, value)] += 1
                if total.least is None or value < total.least:
                    total.least = value
                if total.most is None or value > total.most:
                    total.most = value
        return new


def empty_total(instrument: str, start: int) -> Total:
    bounds = INSTRUMENTS[instrument].bounds
    return Total(start, buckets=[0] * (len(bounds) + 1) if bounds else [])


class SeriesStore:
    def __init__(self, state: State, config: MetricsConfig) -> None:
        self._state = state
        self._limit = config.max_series
        self._is_delta = config.temporality == "delta"

    def __len__(self) -> int:
        return self._state.get(_COUNT, int) or 0

    def __iter__(self) -> Iterator[Series]:
        return (series for key in self._state.keys(_PREFIX) if (series := self._get(key)))

    def open(self, service: str, labels: Labels) -> Series:
        """The series to add to. Past the limit that is the overflow, so that sums stay right."""
        key = _key(service, labels)
        series = self._get(key)
        if series is None:
            if len(self) >= self._limit and labels != OVERFLOW:
                return self.open("", OVERFLOW)
            series = Series(service, labels, self._is_delta)
            self._state.put(_COUNT, len(self) + 1)
        self._state.put(key, series)
        return series

    def delete(self, series: Series) -> None:
        self._state.delete(_key(series.service, series.labels))
        self._state.put(_COUNT, len(self) - 1 or None)

    def recount(self) -> None:
        """`agentcol forget` deletes a user's series behind the count's back."""
        self._state.put(_COUNT, len(self._state.keys(_PREFIX)) or None)

    def _get(self, key: str) -> Series | None:
        series = self._state.get(key, Series)
        if series is not None and series.is_delta != self._is_delta:
            # The configuration has changed, and a total that has been sent must not go again as a delta.
            self.delete(series)
            return None
        return series


def _key(service: str, labels: Labels) -> str:
    return _PREFIX + msgspec.json.encode((service, labels)).decode()
