"""A receiver's way into a cluster: a request is prepared here, and answered once Kafka has it."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from ..model.batch import Batch, Rejection
from ..model.records import Signal
from ..plugins.components import Partition
from ..plugins.stats import Stats
from ..runtime.engine.intake import EngineIntake, Machinery
from ..runtime.engine.jobs import Jobs
from ..runtime.engine.lanes import Lane
from ..runtime.engine.routing import Route, count_items
from ..runtime.engine.work import Checkpoint, RefusedError, RoutedJob, Shares, prepare
from ..runtime.pipeline import Pipeline
from ..runtime.storage.database import connect
from .messages import cut
from .topics import FAILURES, TIMEOUT, Topics, reason_of


class Dealt(NamedTuple):
    """A prepared request, or a slice of one."""

    messages: list[tuple[int, bytes]]
    """For the input topic, each after its partition."""
    jobs: list[RoutedJob]
    rejections: list[Rejection]


class Publisher:
    """Shared by the intakes of all receivers."""

    def __init__(self, topics: Topics, routes: Sequence[Route], jobs: Jobs, stats: Stats) -> None:
        self.trouble = "it is not connected to Kafka yet"
        """Why requests are refused at once. Empty while Kafka can be reached."""
        self._topics, self._jobs, self._stats = topics, jobs, stats
        self._unused_state = connect(None)
        self._pipelines = {
            route: Pipeline(route.name, route.processors, self._unused_state, live=True) for route in routes
        }
        self._requests = count()
        self._producer = self._new_producer()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve_reports, name="agentcol-publisher", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._unused_state.close()

    def prepare(self, receiver: str, batch: Batch) -> Dealt:
        """It runs on a lane's thread. Raises `OverloadedError`."""
        if self.trouble:
            raise RefusedError("kafka", self.trouble)
        prepared = prepare(receiver, batch, self._pipelines, time.time_ns(), None)
        return Dealt(self._deal(prepared.shares), prepared.jobs, prepared.rejections)

    async def publish(self, dealt: Dealt) -> None:
        """Raises `RefusedError`. Some may have been written then, and `assemble` knows them when they come again."""
        errors, outcome = list[KafkaError | None](), Future[KafkaError | None]()
        outcome.set_running_or_notify_cancel()

        def report(error: KafkaError | None, _: Message) -> None:
            errors.append(error)
            if len(errors) == len(dealt.messages):
                outcome.set_result(next((each for each in errors if each is not None), None))

        try:
            for number, value in dealt.messages:
                self._producer.produce(self._topics.input, value, partition=number, on_delivery=report)
            if dealt.messages and (error := await asyncio.wrap_future(outcome)) is not None:
                raise KafkaException(error)
        except (*FAILURES, BufferError) as error:
            raise RefusedError("kafka", f"Kafka did not take the request: {reason_of(error)}") from None
        self._jobs.start(dealt.jobs, self._finish)

    def _deal(self, shares: Shares) -> list[tuple[int, bytes]]:
        total, now = self._topics.partitions, time.time_ns()
        keyless_to = Partition(next(self._requests) % total, total)
        parcels = (each for route, share in shares for each in self._pipelines[route].deal(share, keyless_to, now))
        return [(number, part) for number, data in parcels for part in cut(data)]

    async def _finish(self, routed: RoutedJob, result: object) -> None:
        """What a result adds goes the way of a request."""

        def prepare_result() -> Dealt:
            route, batch = routed.route, Batch()
            jobs = self._pipelines[route].preparation.finish(routed.job, result, batch, time.time_ns())
            return Dealt(self._deal([(route, batch)] if batch else []), [RoutedJob(route, job) for job in jobs], [])

        await self.publish(await asyncio.to_thread(prepare_result))

    def _new_producer(self) -> Producer:
        return Producer(self._topics.producer_settings() | {"delivery.timeout.ms": TIMEOUT * 1000})

    def _serve_reports(self) -> None:
        while not self._stopping.is_set():
            try:
                self._producer.poll(0.5)
            except FAILURES as error:
                # Only a fatal error is raised here, and after one a producer takes nothing more.
                self._stats.problem("cluster", "this member connects again", reason_of(error))
                failed, self._producer = self._producer, self._new_producer()
                with suppress(*FAILURES):
                    failed.purge()
                    failed.flush(TIMEOUT)


class ClusterIntake(EngineIntake):
    def __init__(
        self, receiver: str, signals: Collection[Signal], machinery: Machinery, stats: Stats, publisher: Publisher
    ) -> None:
        super().__init__(receiver, signals, machinery, stats)
        self._publisher = publisher

    async def _store_whole(self, lane: Lane, batch: Batch, checkpoint: Checkpoint) -> list[Rejection]:
        counts = count_items(batch)
        dealt = await lane.run(lambda: self._publisher.prepare(self._receiver, batch))
        await self._publisher.publish(dealt)
        return await self._acknowledge(counts, dealt.rejections, checkpoint)

    async def _store_slices(self, lane: Lane, slices: Iterator[Batch], checkpoint: Checkpoint) -> list[Rejection]:
        counts, rejections = Counter[Signal](), list[Rejection]()

        def prepare_next() -> Dealt | None:
            if (batch := next(slices, None)) is None:
                return None
            counts.update(count_items(batch))
            return self._publisher.prepare(self._receiver, batch)

        while dealt := await lane.run(prepare_next):
            await self._publisher.publish(dealt)
            rejections += dealt.rejections
        return await self._acknowledge(counts, rejections, checkpoint)

    async def _acknowledge(
        self, counts: Mapping[Signal, int], rejections: list[Rejection], checkpoint: Checkpoint
    ) -> list[Rejection]:
        if checkpoint:
            await self._engine.write(lambda: self._store.update_checkpoint(self._receiver, checkpoint))
        return rejections + self._count_accepted(counts, rejections)
