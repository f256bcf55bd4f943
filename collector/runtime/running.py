"""A whole collector, inside an asyncio program."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..config.model import Configuration
from ..delivery.dispatch import Dispatch, Undelivered
from ..delivery.queue import Queue
from ..network.kafka import needing_the_extra
from ..plugins.components import Context, Exporter, Extension, OverloadedError, Receiver, Service, StartError
from ..plugins.replies import Replies
from ..plugins.stats import Stats
from . import isolation
from .engine.backlog import Backlog
from .engine.intake import EngineIntake, Machinery
from .engine.jobs import Jobs
from .engine.lanes import Lanes
from .engine.routing import Route
from .engine.thread import Engine
from .engine.work import RoutedJob, Work
from .forget import answer_requests
from .storage.directory import claim, pseudonym_key
from .storage.store import Store
from .telemetry.metrics import OwnMetrics

if TYPE_CHECKING:
    from ..cluster.member import Member

DRAIN_SECONDS = 5
EPHEMERAL_DRAIN_SECONDS = 25
"""Kubernetes gives a pod 30."""
_PATIENCE_SECONDS = 24 * 3600


class Collector:
    """Good for one `start` and `stop`. It keeps its files in `configuration.data_dir`."""

    def __init__(self, configuration: Configuration, *, ephemeral: bool = False) -> None:
        self.configuration = configuration
        self.ephemeral = ephemeral
        self.stats = Stats()
        self.replies = Replies()
        self.extensions: dict[str, Extension[Any]] = {}
        self.exporters: dict[str, Exporter[Any]] = {}
        self.receivers: dict[str, Receiver[Any]] = {}
        self.routes: list[Route] = []
        self.member: Member | None = None
        self._cleanup = AsyncExitStack()
        self._hurry = asyncio.Event()
        self._still_held = False

    @property
    def addresses(self) -> dict[str, str]:
        """Where the receivers listen, as `host:port` by protocol. Of several, the first receiver's is given."""
        return {
            protocol: address
            for receiver in reversed(self.receivers.values())
            for protocol, address in getattr(receiver, "addresses", {}).items()
        }

    async def start(self) -> None:
        """Raises `StartError`, and has then left nothing open."""
        async with AsyncExitStack() as self._cleanup:
            self._cleanup.enter_context(claim(self.configuration.data_dir))
            self._build()
            for service in self._services():
                # Its senders and the engine stop before it does.
                self._cleanup.push_async_callback(service.stop)
            self._open_engine()
            with suppress(OverloadedError):
                await self._engine.write(lambda: self._work.review_leftovers(time.time_ns()))
            for service in self._services():
                await _start(service)
            self._backlog.wake()
            machinery = Machinery(self._lanes, self._engine, self._backlog, self._work, self._store)
            if self.member:
                self.member.attach(self.routes, self._local_routes, machinery)
                self._cleanup.push_async_callback(self.member.stop)
                await self.member.start()
            make_intake = self.member.intake if self.member else EngineIntake
            for id, receiver in self.receivers.items():
                signals = {signal for route in self.routes if id in route.receivers for signal in route.signals}
                receiver.signals, receiver.intake = signals, make_intake(id, signals, machinery, self.stats)
                self._cleanup.push_async_callback(receiver.stop)
                await _start(receiver)
            self._dispatch.start()
            self._forgetting = asyncio.create_task(answer_requests(self._store, self._engine, self._dispatch))
            self._cleanup.callback(self._forgetting.cancel)
            self._set_ready(True)
            self._warming_up = asyncio.create_task(self._warm_up())
            self._cleanup = self._cleanup.pop_all()

    async def stop(self, seconds: float | None = None, *, patient: bool = False) -> Undelivered:
        """Stop taking data, and deliver what can be delivered in `seconds`. The result is false if that was all.

        A `patient` stop first gives each job, such as a probe, all of its own time limit.
        """
        if seconds is None:
            seconds = EPHEMERAL_DRAIN_SECONDS if self.ephemeral else DRAIN_SECONDS
        end = time.monotonic() + seconds
        async with self._cleanup:
            self._set_ready(False)
            self.replies.close()
            self._backlog.stop_waiting()
            self._forgetting.cancel()
            await asyncio.wait([self._forgetting])
            await asyncio.gather(*(receiver.stop() for receiver in self.receivers.values()))
            if self.member:
                await self.member.stop_working()
            if patient:
                await self._close_pipelines(time.monotonic() + _PATIENCE_SECONDS)
                end = time.monotonic() + seconds
            elif self.ephemeral:
                # Delivery keeps a third of the time.
                await self._close_pipelines(end - seconds / 3)
                end = max(end, time.monotonic() + seconds / 3)
            await self._backlog.stop()
            await self._jobs.cancel()
            await self._until(end, self._dispatch.drain(persistent=self.ephemeral))
        return self.undelivered()

    def undelivered(self) -> Undelivered:
        return replace(self._dispatch.undelivered(), held=self._still_held)

    def hurry(self) -> None:
        """Make `stop` wait for nothing more."""
        self._hurry.set()

    def _build(self) -> None:
        configuration = self.configuration
        self._hasher = configuration.service.hasher(lambda: pseudonym_key(configuration.data_dir))
        if configuration.service.cluster:
            with needing_the_extra():
                from ..cluster.member import Member
            self.member = Member(configuration.service.cluster, self.stats)
        self.own_metrics = OwnMetrics(configuration.service.telemetry, self._context("telemetry"))
        self.extensions.update({id: spec.build(self._context(id)) for id, spec in configuration.extensions.items()})
        self.exporters.update({id: spec.build(self._context(id)) for id, spec in configuration.exporters.items()})
        self.receivers.update({id: spec.build(self._context(id)) for id, spec in configuration.receivers.items()})

    def _services(self) -> list[Service[Any]]:
        return [self.own_metrics, *self.extensions.values(), *self.exporters.values()]

    def _context(self, id: str) -> Context:
        neighbours = self.extensions, self.receivers, self.exporters
        return Context(
            id, self.stats, self._hasher, self.configuration.data_dir, *neighbours, self.member, self.replies
        )

    def _open_engine(self) -> None:
        queues = [
            Queue(id, signal, exporter.config.sending_queue, exporter.only_event, exporter.config.temporality)
            for id, exporter in self.exporters.items()
            for signal in dict.fromkeys(exporter.config.signals)
        ]
        processors = self.configuration.processors
        self.routes = [
            Route(
                name,
                spec.receivers,
                spec.signals,
                [processors[id].build(self._context(id)) for id in spec.processors],
                [queue for queue in queues if queue.exporter in spec.exporters],
            )
            for name, spec in self.configuration.pipelines.items()
        ]
        self._store = Store(self.configuration.data_dir, queues, self.stats, fsync=self.configuration.fsync)
        self._cleanup.callback(self._store.close)
        self._store.follow_renames({name: spec.exporters for name, spec in self.configuration.pipelines.items()})
        # In a cluster the processors run in its partitions, and the engine only fills the queues.
        self._local_routes = [replace(route, processors=()) for route in self.routes] if self.member else self.routes
        self._work = Work(self._store, self._local_routes, self.stats)
        self._engine = Engine(self._store, self._work, self.stats, self._committed)
        self._jobs = Jobs(self.stats)
        self._dispatch = Dispatch(self.exporters, self._engine, self._store, self.stats)
        self._engine.start()
        self._lanes, self._backlog = Lanes(), Backlog(self._engine, self._work)
        for stop in (self._jobs.cancel, self._engine.stop, self._lanes.stop, self._backlog.stop, self._dispatch.stop):
            self._cleanup.push_async_callback(stop)

    async def _warm_up(self) -> None:
        for processor in (processor for route in self.routes for processor in route.processors):
            # The lane is gone if the collector has stopped meanwhile.
            with suppress(RuntimeError):
                await self._lanes.large.run(partial(isolation.warm_up, processor))

    def _committed(self, jobs: list[RoutedJob]) -> None:
        self._jobs.start(jobs, self._finish)
        self._dispatch.notify()

    async def _finish(self, routed: RoutedJob, result: object) -> None:
        await self._engine.write(lambda: self._work.finish(routed, result, time.time_ns()))

    def _set_ready(self, ready: bool) -> None:
        for extension in self.extensions.values():
            extension.ready = ready

    async def _close_pipelines(self, jobs_end: float) -> None:
        """Closing may ask for jobs, and their results may need another closing."""
        await self._close_once()
        while self._jobs and time.monotonic() < jobs_end and not self._hurry.is_set():
            await self._until(jobs_end, self._jobs.wait())
            await self._close_once()

    async def _close_once(self) -> None:
        self._still_held = True
        with suppress(OverloadedError):
            await self._backlog.drain()
            pages = self._work.close(time.time_ns())
            while await self._engine.write(lambda: next(pages, False)):
                pass
            self._still_held = False

    async def _until(self, end: float, work: Awaitable[None]) -> None:
        tasks = [asyncio.ensure_future(work), asyncio.ensure_future(self._hurry.wait())]
        await asyncio.wait(tasks, timeout=max(end - time.monotonic(), 0), return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()


async def _start(service: Service[Any]) -> None:
    try:
        await service.start()
    except StartError as error:
        name = service.context.id
        raise StartError(str(error) if str(error).startswith(name) else f"{name}: {error}") from None
