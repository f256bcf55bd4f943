"""Saved telemetry through the processors, on the telemetry's own clock."""

import gzip
import heapq
import secrets
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, BinaryIO, Self

from ..config.model import ComponentSpec, Configuration
from ..model.batch import Batch, Rejection
from ..model.framing.framer import read_values
from ..model.records import Signal
from ..model.times import LATEST_TIME, SECOND, parse_duration, parse_time
from ..plugins.components import Context, Processor
from ..plugins.state import create_state_table
from ..plugins.stats import Stats
from ..transcripts.files import as_turns
from .pipeline import Pipeline
from .storage.database import connect

_LOOKAHEAD = 100
_FEW = 2
_EARLIEST_END = 10**9 * SECOND
"""A smaller number, such as 600 or 20260724, was not meant as seconds since the epoch."""


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    stream: BinaryIO


@dataclass(frozen=True, slots=True)
class Until:
    """When a replay ends: at a time, or a while after the last record."""

    time: int | None = None
    after: int = 0

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises `ValueError`."""
        text = text.strip()
        if text.startswith("+"):
            return cls(after=parse_duration(text[1:]))
        try:
            time = parse_time(text)
            if time < _EARLIEST_END:
                raise ValueError("expected a time such as 2026-07-24T10:00:00Z, and this one is before 2001")
        except ValueError as error:
            raise ValueError(f"{error}; for a while after the last record, write it as +10m") from None
        return cls(time=time)


@dataclass(frozen=True, slots=True)
class _Arrival:
    """One value of a file, prepared and so with a known time."""

    time: int
    source: str
    shares: dict[Pipeline, Batch]


def routes(configuration: Configuration) -> dict[Signal, str]:
    """Each signal goes through the first pipeline that takes it, so that the output holds a record once."""
    return {signal: name for name, spec in reversed(configuration.pipelines.items()) for signal in spec.signals}


class Replay:
    """Good for one `run`. It stores nothing, and runs no job."""

    def __init__(self, configuration: Configuration, stats: Stats, rejected: Callable[[str, Rejection], None]) -> None:
        self._hasher = configuration.service.hasher(secrets.token_hex)
        self._rejected = rejected
        self._connection = connect(None)
        create_state_table(self._connection)
        self._connection.execute("BEGIN")  # It is never committed. Without it, each statement would be.
        self._pipelines: dict[Pipeline, set[Signal]] = {}
        self._scout = self._pipeline("scout", (), Stats())
        """Reads a copy of a raw record, only to learn its time."""
        for name, spec in configuration.pipelines.items():
            signals = {signal for signal, route in routes(configuration).items() if route == name}
            specs = [configuration.processors[id] for id in spec.processors]
            if signals:
                self._pipelines[self._pipeline(name, specs, stats)] = signals
            if Signal.LOGS in signals:
                readers = takewhile(lambda each: not (each.factory.redacts or each.factory.remembers), specs)
                self._scout = self._pipeline("scout", readers, Stats())
        self._now = 0
        self.began = 0
        """The first time in the sources, once `run` has read that far. Zero if they have none."""

    def run(self, sources: Sequence[Source], until: Until) -> Iterator[Batch]:
        """Merge the sources by time, each in its own order, and yield what leaves the processors."""
        with closing(self._connection):
            for arrival in heapq.merge(*self._start(sources), key=lambda arrival: arrival.time):
                if until.time is not None and arrival.time > until.time:
                    break
                yield from self._advance(arrival.time)
                for pipeline, batch in arrival.shares.items():
                    pipeline.complete(batch, self._now)
                    pipeline.save()
                    self._report(arrival.source, batch.rejections)
                    yield batch
            yield from self._advance(self._now + until.after if until.time is None else until.time)
            for pipeline in self._pipelines:
                yield from pipeline.close(self._now)

    def _pipeline(self, name: str, specs: Iterable[ComponentSpec[Processor[Any]]], stats: Stats) -> Pipeline:
        processors = [spec.build(Context(spec.id, stats, self._hasher)) for spec in specs]
        return Pipeline(name, processors, self._connection, live=False)

    def _start(self, sources: Sequence[Source]) -> list[Iterator[_Arrival]]:
        """Set the clock to the sources' first time. An event without one would otherwise move it to today for good."""
        arrivals: list[Iterator[_Arrival]] = []
        times: list[int] = []
        for source in sources:
            batches, opening = _batches(source), list[Batch]()
            for batch in islice(batches, _LOOKAHEAD):
                opening.append(batch)
                notes: dict[str, Any] = {}
                trial = Batch(raw=[raw.copy(notes) for raw in batch.raw])
                self._scout.prepare(trial, 0)
                if first := _time_of((batch, trial)):
                    times.append(first)
                    break
            arrivals.append(self._prepared(source.name, chain(opening, batches)))
        self.began = min(times, default=0)
        self._now = self.began or time.time_ns()
        for pipeline in self._pipelines:
            pipeline.start(self._now)
        return arrivals

    def _prepared(self, source: str, batches: Iterable[Batch]) -> Iterator[_Arrival]:
        """Errors wait until some value of the source is understood. If none is, its format is the one error."""
        is_known, opening = False, list[Rejection]()
        for batch in batches:
            for raw in batch.raw:
                raw.arrived = self._now
            shares = {pipeline: _share(batch, signals) for pipeline, signals in self._pipelines.items()}
            for pipeline, share in shares.items():
                pipeline.prepare(share, self._now)
            rejections = [each for part in (batch, *shares.values()) for each in part.rejections]
            for share in shares.values():
                share.rejections.clear()
            if is_known := is_known or not rejections or any(shares.values()):
                self._report(source, opening + rejections)
                opening.clear()
            else:
                opening += rejections
            yield _Arrival(_time_of(shares.values()), source, shares)
        if len(opening) > _FEW:
            opening = [Rejection(f"none of it is in a format that agentcol reads; {opening[0]}")]
        self._report(source, opening)

    def _advance(self, to: int) -> Iterator[Batch]:
        """Move the clock on, and stop at each moment when something is due."""
        while True:
            end = max(to, self._now)
            dues = {each: due for each in self._pipelines if (due := each.next_due()) is not None and due <= end}
            if not dues:
                break
            first = min(dues, key=dues.__getitem__)
            self._now = max(self._now, dues[first])
            batch = first.tick(self._now)
            first.save()
            yield batch
        self._now = max(self._now, to)

    def _report(self, source: str, rejections: list[Rejection]) -> None:
        for rejection in rejections:
            self._rejected(source, rejection)


def _batches(source: Source) -> Iterator[Batch]:
    """Raw records get their time of arrival later, when their turn comes."""
    try:
        yield from as_turns(read_values(source.stream, arrived=lambda: 0, file=source.name), Path(source.name))[1]
    except (EOFError, gzip.BadGzipFile, zlib.error):
        yield Batch(rejections=[Rejection("the gzip data is damaged or cut short, and the rest cannot be read")])
    except OSError as error:
        yield Batch(rejections=[Rejection(f"the rest cannot be read: {error.strerror}")])


def _time_of(batches: Iterable[Batch]) -> int:
    """Zero if none is known. A time that no clock can show must not move this one."""
    return max([0] + [time for batch in batches if (time := batch.latest_time()) <= LATEST_TIME])


def _share(batch: Batch, signals: set[Signal]) -> Batch:
    return Batch(
        spans=batch.spans if Signal.TRACES in signals else [],
        events=batch.events if Signal.LOGS in signals else [],
        metrics=batch.metrics if Signal.METRICS in signals else [],
        raw=batch.raw if Signal.LOGS in signals else [],
    )
