"""All the senders of a collector."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..plugins.components import Exporter
from ..plugins.stats import Stat, Stats
from ..runtime.engine.thread import Engine
from ..runtime.storage.store import Store
from .sender import Sender

_REPORT_SECONDS = 1


@dataclass(frozen=True, slots=True)
class Undelivered:
    """Items, by exporter. Only those with any are listed."""

    queued: dict[str, int]
    dropped: dict[str, int]
    held: bool = False
    """The processors were to release what they hold, and that could not be stored."""

    def __bool__(self) -> bool:
        return bool(self.queued or self.dropped or self.held)


class Dispatch:
    def __init__(self, exporters: Mapping[str, Exporter[Any]], engine: Engine, store: Store, stats: Stats) -> None:
        self._exporters = exporters
        self._stats = stats
        warned = {id: set[str]() for id in exporters}
        self._senders = [Sender(q, exporters[q.exporter], engine, store, warned[q.exporter]) for q in store.queues]
        self._sending: list[asyncio.Task[None]] = []
        self._reporting: list[asyncio.Task[None]] = []

    def start(self) -> None:
        for id, exporter in self._exporters.items():
            self._stats.gauge(Stat.QUEUE_CAPACITY, exporter.config.sending_queue.max_disk_size, exporter=id)
        self._sending = [asyncio.create_task(sender.run()) for sender in self._senders]
        self._reporting = [asyncio.create_task(self._report())]

    def notify(self) -> None:
        for sender in self._senders:
            sender.notify()

    async def drain(self, *, persistent: bool) -> None:
        for sender in self._senders:
            sender.drain(persistent=persistent)
        await asyncio.gather(*self._sending)

    async def stop(self) -> None:
        tasks = self._sending + self._reporting
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for sender in self._senders:
            sender.report()

    def undelivered(self) -> Undelivered:
        queued: dict[str, int] = {}
        for queue in (sender.queue for sender in self._senders if sender.queue.waiting.items):
            queued[queue.exporter] = queued.get(queue.exporter, 0) + queue.waiting.items
        return Undelivered(queued, {id: lost for id in self._exporters if (lost := self._lost(id))})

    def _lost(self, id: str) -> int:
        """A backend that takes only some of the signals has not failed."""
        dropped = self._stats.total(Stat.DROPPED, component=id)
        if self._stats.total(Stat.SENT, exporter=id):
            dropped -= self._stats.total(Stat.DROPPED, component=id, reason="unsupported")
        return int(dropped)

    async def _report(self) -> None:
        while True:
            for sender in self._senders:
                sender.report()
            await asyncio.sleep(_REPORT_SECONDS)
