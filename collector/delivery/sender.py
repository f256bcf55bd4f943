"""Emptying one queue into its exporter. Each has its own sender, so that one dead backend holds up no other."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..model.records import Signal
from ..plugins.components import Exporter, OverloadedError, PermanentError, RetryableError
from ..plugins.stats import Stat
from ..runtime.engine.thread import Engine
from ..runtime.storage.store import Store
from .errors import ExhaustedError, PartlyRejectedError, TooLargeError, UnsupportedSignalError, backend_words
from .queue import Queue
from .requests import Request, halve, split
from .retry import LONGEST_HINT, gives_up, pauses

log = logging.getLogger("agentcol")

WAITS_ON_DISK = "the data waits on disk"

_SMALLEST_LEARNED_SIZE = 2**15
# Over gRPC a spent quota can look like a request that is too large, and must not slow delivery for good.
_LEARNED_SIZE_SECONDS = 600
_TRIES_BEFORE_HALVING = 5
_NOTABLE_OUTAGE = 3
_PAUSE_WHEN_DRAINING = 1
_PAUSE_WHEN_STORAGE_FAILS = 0.5


class _LeftQueuedError(Exception):
    """The collector is stopping, and the data can wait for its next start."""


class Sender:
    def __init__(self, queue: Queue, exporter: Exporter[Any], engine: Engine, store: Store, warned: set[str]) -> None:
        """`warned` is shared by the senders of one exporter."""
        self.queue = queue
        self._exporter = exporter
        self._warned = warned
        self._engine = engine
        self._store = store
        self._stats = exporter.context.stats
        self._retry = exporter.config.retry_on_failure
        batch = queue.config.batch
        self._max_items = batch.max_size if batch.sizer == "items" else 0
        self._configured_bytes: int = queue.config.max_request_size
        if batch.sizer == "bytes" and batch.max_size:
            self._configured_bytes = min(self._configured_bytes, batch.max_size)
        self._learned_bytes, self._learned_until = 0, 0.0
        self._draining = self._persistent = False
        self._awaited: Callable[[], object] = bool
        self._woken = asyncio.Event()

    @property
    def _max_bytes(self) -> int:
        return self._learned_bytes if time.monotonic() < self._learned_until else self._configured_bytes

    async def run(self) -> None:
        """Returns only after `drain`."""
        with suppress(_LeftQueuedError):
            while self.queue.waiting.requests or not self._draining:
                await self._wait(lambda: self.queue.waiting.requests)
                try:
                    await self._send_head()
                except OverloadedError:
                    await asyncio.sleep(_PAUSE_WHEN_STORAGE_FAILS)
                self.report()
                await self._wait(self._enough_waits, self.queue.config.batch.flush_timeout.seconds)

    def notify(self) -> None:
        """The queue may have grown."""
        if self._awaited():
            self._woken.set()

    def drain(self, *, persistent: bool) -> None:
        """Send what waits without delay. Unless `persistent`, the first failure ends it."""
        self._draining, self._persistent = True, persistent
        self._woken.set()

    def report(self) -> None:
        queue, labels = self.queue, {"exporter": self.queue.exporter, "signal": self.queue.signal}
        oldest = queue.oldest
        self._stats.gauge(Stat.QUEUE_SIZE, queue.waiting.items, **labels)
        self._stats.gauge(Stat.QUEUE_BYTES, queue.waiting.bytes, **labels)
        self._stats.gauge(Stat.QUEUE_AGE, max(time.time() - oldest / 1e9, 0) if oldest else 0, **labels)

    async def _wait(self, condition: Callable[[], object], seconds: float | None = None) -> None:
        if self._draining or condition():
            return
        self._awaited = condition
        self._woken.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._woken.wait()

    def _enough_waits(self) -> bool:
        waiting, batch = self.queue.waiting, self.queue.config.batch
        return waiting.bytes >= self._max_bytes or 0 < batch.min_size <= waiting.measured_in(batch.sizer)

    async def _send_head(self) -> None:
        head = await self._engine.read(lambda: self.queue.peek(self._store.connection, self._max_bytes))
        if head.damaged:
            self._drop(head.damaged, "damaged", "part of its queue is damaged, and is dropped")
        if head.requests:
            request = Request(b"".join(head.requests), head.items)
            head.requests.clear()
            for part in await asyncio.to_thread(split, self.queue.signal, request, self._max_bytes, self._max_items):
                await self._deliver(part)
        await self._engine.read(lambda: self.queue.settle(self._store.connection, head.last_id))

    async def _deliver(self, request: Request) -> None:
        """Afterwards each item is counted, as sent or as dropped."""
        signal = self.queue.signal
        try:
            self._count(request, await self._export(request))
        except PartlyRejectedError as error:
            self._count(request, error.rejected, error)
        except TooLargeError as error:
            await self._deliver_halves(request, error)
        except UnsupportedSignalError as error:
            self._drop(request.items, "unsupported")
            self._warn_unsupported(error)
        except PermanentError as error:
            self._drop(request.items, "rejected", f"{error}; these {signal} are dropped", error)
        except RetryableError as error:
            message = f"{error}; `retry_on_failure` gives up on these {signal}"
            self._drop(request.items, "retries_exhausted", message, error)
        except _LeftQueuedError:
            raise
        except Exception as error:
            self._stats.fault(self.queue.exporter, error)
            self._drop(request.items, "failed")

    def _count(self, request: Request, rejected: int, error: Exception | None = None) -> None:
        signal, rejected = self.queue.signal, min(max(rejected, 0), request.items)
        self._stats.count(Stat.SENT, request.items - rejected, exporter=self.queue.exporter, signal=signal)
        if rejected:
            self._drop(rejected, "rejected", f"the backend rejected some of the {signal}", error)

    async def _deliver_halves(self, request: Request, error: TooLargeError) -> None:
        halves = await asyncio.to_thread(halve, self.queue.signal, request)
        if not halves:
            self._drop(request.items, "too_large", f"{error} for a single record, which is dropped", error)
            return
        self._learned_bytes = min(self._max_bytes, max(len(request.data) // 2, _SMALLEST_LEARNED_SIZE))
        self._learned_until = time.monotonic() + _LEARNED_SIZE_SECONDS
        for half in halves:
            await self._deliver(half)

    async def _export(self, request: Request) -> int:
        began, waits, failures = time.monotonic(), pauses(self._retry), 0
        while True:
            try:
                rejected = await self._exporter.export(self.queue.signal, request.data)
            except RetryableError as error:
                hint = min(error.after, LONGEST_HINT)
                pause = max(next(waits), hint)
                if gives_up(self._retry, time.monotonic() - began + pause):
                    raise
                failures += 1
                self._stats.count(Stat.RETRIES, exporter=self.queue.exporter, signal=self.queue.signal)
                self._stats.problem(self.queue.exporter, f"{error}; {WAITS_ON_DISK}", backend_words(error))
                await self._pause(pause, hint)
                # Waiting has not helped, so the size may be at fault. A single record is never dropped on a guess.
                suspect = isinstance(error, ExhaustedError) and failures == _TRIES_BEFORE_HALVING
                if suspect and await asyncio.to_thread(halve, self.queue.signal, request):
                    raise TooLargeError(str(error)) from None
                continue
            if failures and time.monotonic() - began > _NOTABLE_OUTAGE:
                log.info("%s: %s are going out again", self.queue.exporter, self.queue.signal)
            return rejected

    async def _pause(self, seconds: float, hint: float) -> None:
        """A stop cuts the back-off short for another try, but not the wait that the backend asked for."""
        was_draining, hint_ends = self._draining, time.monotonic() + hint
        await self._wait(bool, seconds)
        if self._draining:
            owed = hint_ends - time.monotonic()
            if not self._persistent and (was_draining or owed > 0):
                raise _LeftQueuedError
            await asyncio.sleep(max(owed, min(seconds, _PAUSE_WHEN_DRAINING) if was_draining else 0))

    def _drop(self, items: int, reason: str, message: str = "", error: Exception | None = None) -> None:
        self._stats.count(Stat.DROPPED, items, component=self.queue.exporter, signal=self.queue.signal, reason=reason)
        if message:
            self._stats.problem(self.queue.exporter, message, backend_words(error) if error else "")

    def _warn_unsupported(self, error: UnsupportedSignalError) -> None:
        advice = (
            "check the endpoint, or leave them out of the exporter's `signals:`"
            if self.queue.signal is Signal.TRACES
            else "if the backend takes traces only, give the exporter `signals: [traces]`"
        )
        if advice not in self._warned:
            self._warned.add(advice)
            message = f"{error} for {self.queue.signal}, which are dropped; {advice}"
            self._stats.problem(self.queue.exporter, message, backend_words(error))
