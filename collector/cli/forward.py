"""`replay --to`: sending a replay's output to a backend. There is no queue, so the replay waits for each answer."""

import asyncio
import os
import time
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import click

from ..agents.hashing import Hasher
from ..config.model import ComponentSpec
from ..delivery.errors import (
    MisconfiguredError,
    PartlyRejectedError,
    TooLargeError,
    UnsupportedSignalError,
    backend_words,
)
from ..delivery.requests import Request, halve, split
from ..delivery.retry import pauses
from ..delivery.target import targets
from ..model.batch import Batch
from ..model.otlp import protobuf
from ..model.records import Signal
from ..plugins.components import Context, Exporter, PermanentError, RetryableError, StartError
from ..plugins.stats import Stats
from .terminal import plural, printable

PATIENCE_SECONDS = 10
"""After this long without success the backend counts as gone, unless it has named a time to try again."""
_LONGEST_WAIT_SECONDS = 300

_NOUNS = {Signal.TRACES: "span", Signal.LOGS: "log record", Signal.METRICS: "data point"}


@dataclass(slots=True)
class _Lane:
    exporter: Exporter[Any]
    signal: Signal
    data: bytearray = field(default_factory=bytearray)
    items: int = 0


class Forwarder(ExitStack):
    def __init__(self, specs: Sequence[ComponentSpec[Exporter[Any]]], stats: Stats) -> None:
        super().__init__()
        self._exporters = [spec.build(Context(spec.id, stats, Hasher(b""))) for spec in specs]
        self._lanes = [_Lane(each, signal) for each in self._exporters for signal in each.config.signals]
        self._loop = asyncio.Runner()
        self._sent = Counter[Signal]()
        self._unsent = Counter[tuple[Signal, str]]()
        self._unsupported = 0
        self._words: dict[tuple[Signal, str], str] = {}
        self._gone: dict[Signal, RetryableError] = {}

    def start(self) -> None:
        """Raises `StartError`."""
        self.callback(self._loop.close)
        for exporter in self._exporters:
            self.callback(self._stop, exporter)
            self._loop.run(exporter.start())

    def add(self, batch: Batch) -> None:
        for lane in self._lanes:
            if records := batch.of_signal(lane.signal):
                # Serialized requests, one after another, are one request.
                data = protobuf.encode(lane.signal, records)
                if len(lane.data) + len(data) > lane.exporter.config.sending_queue.max_request_size:
                    self._flush(lane)
                lane.data += data
                lane.items += sum(record.count for record in records)

    def finish(self) -> None:
        for lane in self._lanes:
            self._flush(lane)

    @property
    def failed(self) -> bool:
        """A backend that takes only some signals has not failed."""
        return self._unsent.total() > (self._unsupported if self._sent.total() else 0)

    def summary(self) -> Iterator[str]:
        if sent := [plural(self._sent[signal], _NOUNS[signal]) for signal in Signal if self._sent[signal]]:
            yield f"Sent: {', '.join(sent)}"
        for (signal, why), count in self._unsent.items():
            reason = "; ".join(filter(None, (printable(why), self._words[signal, why])))
            yield f"Not sent: {plural(count, _NOUNS[signal])}: {reason}"

    def _stop(self, exporter: Exporter[Any]) -> None:
        self._loop.run(exporter.stop())

    def _flush(self, lane: _Lane) -> None:
        request, lane.data, lane.items = Request(bytes(lane.data), lane.items), bytearray(), 0
        if request.data:
            for part in split(lane.signal, request, lane.exporter.config.sending_queue.max_request_size):
                self._deliver(lane, part)

    def _deliver(self, lane: _Lane, request: Request) -> None:
        try:
            if rejected := self._export(lane, request):
                raise PartlyRejectedError(rejected)
        except (PermanentError, RetryableError) as error:
            halves = halve(lane.signal, request) if isinstance(error, TooLargeError) else []
            for half in halves:
                self._deliver(lane, half)
            if not halves:
                self._count_failure(lane.signal, request.items, error)
        else:
            self._sent[lane.signal] += request.items

    def _count_failure(self, signal: Signal, items: int, error: Exception) -> None:
        unsent = min(error.rejected, items) if isinstance(error, PartlyRejectedError) else items
        kind = signal, str(error) or "the backend is away"
        self._sent[signal] += items - unsent
        self._unsent[kind] += unsent
        self._words[kind] = backend_words(error)
        self._unsupported += unsent if isinstance(error, UnsupportedSignalError) else 0

    def _export(self, lane: _Lane, request: Request) -> int:
        began, waits = time.monotonic(), pauses(lane.exporter.config.retry_on_failure)
        while lane.signal not in self._gone:
            try:
                return self._loop.run(lane.exporter.export(lane.signal, request.data))
            except MisconfiguredError as error:
                # Waiting mends nothing, and the backend may still take the other signals.
                self._gone[lane.signal] = error
            except RetryableError as error:
                pause = max(next(waits), error.after)
                if time.monotonic() - began + pause > (_LONGEST_WAIT_SECONDS if error.after else PATIENCE_SECONDS):
                    self._gone = dict.fromkeys(Signal, error)
                else:
                    self._loop.run(asyncio.sleep(pause))
        raise self._gone[lane.signal].with_traceback(None)


@contextmanager
def forwarder_to(url: str | None, stats: Stats) -> Generator[Forwarder]:
    """For a command's `--to`. Without a URL it sends nothing."""
    try:
        specs = [] if url is None else targets(url, os.environ)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="'--to'") from None
    with Forwarder(specs, stats) as forwarder:
        try:
            forwarder.start()
        except StartError as error:
            raise click.ClickException(str(error)) from None
        yield forwarder
