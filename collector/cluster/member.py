"""This collector as a member of a cluster."""

import asyncio
import threading
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress

from confluent_kafka import KafkaException, TopicPartition

from ..model.records import Signal
from ..plugins.components import Cluster, Intake, StartError
from ..plugins.replies import ReplyJob
from ..plugins.stats import Stat, Stats
from ..runtime.engine.intake import Machinery
from ..runtime.engine.routing import Route
from . import claims
from .config import ClusterConfig
from .intake import ClusterIntake, Publisher
from .output import OutputReader
from .partition import Asked
from .stages import Stages
from .topics import FAILURES, ClusterError, Topics

_BETWEEN_LOOKS = 1
_PING_SECONDS = 4
_JOBS_AT_ONCE = 8


class Member(Cluster):
    def __init__(self, config: ClusterConfig, stats: Stats) -> None:
        """Raises `StartError`."""
        self._config = config
        self._stats = stats
        self._stopping = threading.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._job_slots = asyncio.Semaphore(_JOBS_AT_ONCE)
        self._has_joined = asyncio.Event()
        self._topics = Topics(config)

    @property
    def trouble(self) -> str:
        return self._publisher.trouble

    async def claim(self, key: str) -> bool:
        return await asyncio.to_thread(claims.claim, self._topics, key, self._stopping)

    def describe(self) -> str:
        return f"a member of the cluster `{self._config.name}` on {', '.join(self._config.brokers)}"

    def attach(self, routes: Sequence[Route], local_routes: Sequence[Route], machinery: Machinery) -> None:
        """`local_routes` are the same pipelines without processors, which fill this member's queues."""
        loop = asyncio.get_running_loop()
        self._publisher = Publisher(self._topics, routes)
        self._reader = OutputReader(self._topics, local_routes, machinery, self._stats)

        def committed(jobs: list[Asked]) -> None:
            loop.call_soon_threadsafe(self._start_jobs, jobs)

        self._stages = Stages(self._topics, routes, self._stats, committed)

    def intake(self, receiver: str, signals: Collection[Signal], machinery: Machinery, stats: Stats) -> Intake:
        return ClusterIntake(receiver, signals, machinery, stats, self._publisher)

    async def start(self) -> None:
        """It starts without Kafka too, and refuses requests until that is there. Raises `StartError`."""
        try:
            await self._join()
        except ClusterError as error:
            raise StartError(f"cluster: {error}") from None
        self._keep(asyncio.create_task(self._watch()))

    async def stop_working(self) -> None:
        """Hand the partitions on, and queue no more output."""
        self._stopping.set()
        self._reader.stop_reading()
        await asyncio.to_thread(self._stages.stop)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def stop(self) -> None:
        await self.stop_working()
        await self._reader.close()
        await asyncio.to_thread(self._publisher.stop)

    async def _join(self) -> None:
        try:
            await asyncio.to_thread(self._topics.create)
        except KafkaException as error:
            self._set_trouble(error)
            return
        self._publisher.trouble = ""
        self._has_joined.set()
        self._stages.start()
        self._keep(asyncio.create_task(self._reader.run()))

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_BETWEEN_LOOKS)
            try:
                if self._has_joined.is_set():
                    await asyncio.to_thread(self._look)
                else:
                    await self._join()
            except (KafkaException, ClusterError) as error:
                self._set_trouble(error)

    def _look(self) -> None:
        """See that Kafka is there, and how far the partitions have come."""
        topics = self._topics
        topics.ping(_PING_SECONDS)
        self._publisher.trouble = ""
        # A group's coordinator may be moving. The time then stays as it was, which only delays timeouts.
        with suppress(*FAILURES):
            inputs = topics.committed(topics.stages_group, topics.input)
            self._stages.cluster_time = min(int(place.metadata or 0) for place in inputs)
            self._report_lag("input", inputs)
            self._report_lag("output", topics.committed(topics.output_group, topics.output))

    def _report_lag(self, name: str, committed: list[TopicPartition]) -> None:
        ends = self._topics.offsets(committed[0].topic, [place.partition for place in committed])
        # The marker that ends a transaction takes an offset, which a reader does not commit.
        lag = sum(max(ends[place.partition] - max(place.offset, 0) - 1, 0) for place in committed)
        self._stats.gauge(Stat.CLUSTER_LAG, lag, topic=name)

    def _set_trouble(self, error: Exception) -> None:
        reason = self._topics.explain(error)
        self._publisher.trouble = f"Kafka cannot be used: {reason}"
        self._stats.problem("cluster", "Kafka cannot be used, so senders are told to try again later", reason)

    def _start_jobs(self, jobs: list[Asked]) -> None:
        for asked in jobs if not self._stopping.is_set() else ():
            self._keep(asyncio.create_task(self._run_job(asked)))

    async def _run_job(self, asked: Asked) -> None:
        try:
            async with nullcontext() if isinstance(asked.job.run, ReplyJob) else self._job_slots:
                self._stages.results.put((asked, await asked.job.run()))
        except Exception as error:
            self._stats.fault(asked.route.processors[asked.job.position].context.id, error)

    def _keep(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
