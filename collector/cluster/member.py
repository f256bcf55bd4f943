"""This collector as a member of a cluster."""

import asyncio
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress

from ..model.records import Signal
from ..plugins.components import Cluster, Intake, StartError
from ..plugins.stats import Stat, Stats
from ..runtime.engine.intake import Machinery
from ..runtime.engine.jobs import Jobs
from ..runtime.engine.routing import Route
from ..runtime.engine.work import RoutedJob
from . import claims
from .config import ClusterConfig
from .intake import ClusterIntake, Publisher
from .messages import ClusterError, Topic
from .output import OutputReader
from .partition import OwnedPartition
from .stages import Stages
from .topics import FAILURES, Topics

_BETWEEN_LOOKS = 3
_BETWEEN_LOOKS_IN_TROUBLE = 1
_PING_SECONDS = 4


class Member(Cluster):
    def __init__(self, config: ClusterConfig, stats: Stats) -> None:
        """Raises `StartError`."""
        self._config = config
        self._stats = stats
        self._stopping = threading.Event()
        self._tasks: list[asyncio.Task[None]] = []
        self._jobs = Jobs(stats)
        self._has_joined = False
        self._topics = Topics(config)

    @property
    def trouble(self) -> str:
        return self._publisher.trouble

    async def claim(self, key: str) -> bool:
        return await asyncio.to_thread(claims.claim, self._topics, key, self._stopping)

    def describe(self) -> str:
        return f"a member of the cluster `{self._config.name}` on {', '.join(self._config.brokers)}"

    def attach(self, routes: Sequence[Route], local_routes: Sequence[Route], machinery: Machinery) -> None:
        """`local_routes` are the same without processors, and fill this member's queues. Raises `StartError`."""
        for route in routes:
            _require_redaction_first(route)
        loop = asyncio.get_running_loop()
        self._publisher = Publisher(self._topics, routes, self._jobs, self._stats)
        self._reader = OutputReader(self._topics, local_routes, machinery, self._stats)

        def committed(partition: OwnedPartition, jobs: list[RoutedJob]) -> None:
            loop.call_soon_threadsafe(self._start_jobs, partition, jobs)

        self._stages = Stages(self._topics, routes, self._stats, committed)

    def intake(self, receiver: str, signals: Collection[Signal], machinery: Machinery, stats: Stats) -> Intake:
        return ClusterIntake(receiver, signals, machinery, stats, self._publisher)

    async def start(self) -> None:
        """It starts without Kafka too, and refuses requests until that is there. Raises `StartError`."""
        try:
            await self._join()
        except ClusterError as error:
            raise StartError(f"cluster: {error}") from None
        self._tasks.append(asyncio.create_task(self._watch()))

    async def stop_working(self) -> None:
        """Hand the partitions on, and queue no more output."""
        self._stopping.set()
        self._reader.stop_reading()
        await asyncio.to_thread(self._stages.stop)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._jobs.cancel()

    async def stop(self) -> None:
        await self.stop_working()
        await self._reader.close()
        await asyncio.to_thread(self._publisher.stop)

    async def _join(self) -> None:
        try:
            await asyncio.to_thread(self._topics.create)
        except FAILURES as error:
            self._set_trouble(error)
            return
        self._publisher.trouble = ""
        self._has_joined = True
        self._stages.start()
        self._tasks.append(asyncio.create_task(self._reader.run()))

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_BETWEEN_LOOKS_IN_TROUBLE if self.trouble else _BETWEEN_LOOKS)
            try:
                if self._has_joined:
                    await asyncio.to_thread(self._look)
                else:
                    await self._join()
            except (*FAILURES, ClusterError) as error:
                self._set_trouble(error)

    def _look(self) -> None:
        """See that Kafka is there, and how far the partitions are behind."""
        topics = self._topics
        topics.ping(_PING_SECONDS)
        self._publisher.trouble = ""
        # A group's coordinator may be moving.
        with suppress(*FAILURES):
            self._report_lag(Topic.INPUT, topics.stages_group)
            self._report_lag(Topic.OUTPUT, topics.output_group)

    def _report_lag(self, topic: Topic, group: str) -> None:
        name = self._topics.names[topic]
        committed = self._topics.committed(group, name)
        ends = self._topics.offsets(name, [place.partition for place in committed])
        # The marker that ends a transaction takes an offset, which a reader does not commit.
        lag = sum(max(ends[place.partition] - max(place.offset, 0) - 1, 0) for place in committed)
        self._stats.gauge(Stat.CLUSTER_LAG, lag, topic=topic.value)

    def _set_trouble(self, error: Exception) -> None:
        reason = self._topics.explain(error)
        self._publisher.trouble = f"Kafka cannot be used: {reason}"
        self._stats.problem("cluster", "Kafka cannot be used, so senders are told to try again later", reason)

    def _start_jobs(self, partition: OwnedPartition, jobs: list[RoutedJob]) -> None:
        async def finish(routed: RoutedJob, result: object) -> None:
            self._stages.results.put((partition, routed, result))

        if not self._stopping.is_set():
            self._jobs.start(jobs, finish)


def _require_redaction_first(route: Route) -> None:
    """What enters the first processor that remembers goes through a topic. Raises `StartError`."""
    redactor = next((n for n, each in enumerate(route.processors) if each.redacts), 0)
    if early := next((each for each in route.processors[:redactor] if each.remembers), None):
        order = f"`{early.context.id}` comes before `{route.processors[redactor].context.id}`"
        raise StartError(f"cluster: raw data would reach Kafka, as {order} in the pipeline `{route.name}`")
