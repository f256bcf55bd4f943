"""A receiver's way into a cluster: a request is prepared here, and answered once Kafka has it."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import count

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from ..model.batch import Batch, Rejection
from ..model.records import Signal
from ..plugins.components import Partition
from ..plugins.stats import Stats
from ..runtime.engine.intake import EngineIntake, Machinery
from ..runtime.engine.lanes import Lane
from ..runtime.engine.routing import Route, count_items, share_out
from ..runtime.engine.work import Checkpoint, Prepared, RefusedError
from ..runtime.pipeline import Pipeline
from ..runtime.storage.database import connect
from .topics import TIMEOUT, Topics, cut, reason_of


class Publisher:
    """Shared by the intakes of all receivers."""

    def __init__(self, topics: Topics, routes: Sequence[Route]) -> None:
        self.trouble = "it is not connected to Kafka yet"
        """Why requests are refused at once. Empty while Kafka can be reached."""
        self._topics = topics
        self._unused_state = connect(None)
        self._pipelines = {
            route: Pipeline(route.name, route.processors, self._unused_state, live=True) for route in routes
        }
        self._requests = count()
        self._producer = Producer(topics.producer_settings() | {"delivery.timeout.ms": TIMEOUT * 1000})
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve_reports, name="agentcol-publisher", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()
        self._unused_state.close()

    def prepare(self, receiver: str, batch: Batch) -> tuple[list[tuple[int, bytes]], list[Rejection]]:
        """The messages, each after its partition. It runs on a lane's thread. Raises `OverloadedError`."""
        if self.trouble:
            raise RefusedError("kafka", self.trouble)
        had_raw, total = bool(batch.raw), self._topics.partitions
        shares = share_out(batch, [route for route in self._pipelines if receiver in route.receivers])
        messages: list[tuple[int, bytes]] = []
        for route, share in shares:
            pipeline = self._pipelines[route]
            pipeline.preparation.run(share, time.time_ns())
            for number, parcel in pipeline.deal(share, Partition(next(self._requests) % total, total)):
                messages += ((number, part) for part in cut(parcel))
        return messages, Prepared(receiver, shares, [], had_raw).rejections

    async def publish(self, messages: list[tuple[int, bytes]]) -> None:
        """Raises `RefusedError`. Some may have been written then, and `assemble` knows them when they come again."""
        loop = asyncio.get_running_loop()
        reports = [loop.create_future() for _ in messages]

        def report(future: "asyncio.Future[KafkaError | None]", error: KafkaError | None, _: Message) -> None:
            loop.call_soon_threadsafe(lambda: future.done() or future.set_result(error))

        try:
            for (number, value), future in zip(messages, reports, strict=True):
                self._producer.produce(self._topics.input, value, partition=number, on_delivery=partial(report, future))
            for future in reports:
                if error := await future:
                    raise KafkaException(error)
        except (KafkaException, BufferError) as error:
            raise RefusedError("kafka", f"Kafka did not take the request: {reason_of(error)}") from None

    def _serve_reports(self) -> None:
        while not self._stopping.is_set():
            self._producer.poll(0.2)


class ClusterIntake(EngineIntake):
    def __init__(
        self, receiver: str, signals: Collection[Signal], machinery: Machinery, stats: Stats, publisher: Publisher
    ) -> None:
        super().__init__(receiver, signals, machinery, stats)
        self._publisher = publisher

    async def _store_whole(self, lane: Lane, batch: Batch, checkpoint: Checkpoint) -> list[Rejection]:
        return await self._store_slices(lane, iter([batch]), checkpoint)

    async def _store_slices(self, lane: Lane, slices: Iterator[Batch], checkpoint: Checkpoint) -> list[Rejection]:
        counts, rejections = Counter[Signal](), list[Rejection]()

        def prepare_next() -> list[tuple[int, bytes]] | None:
            if (batch := next(slices, None)) is None:
                return None
            counts.update(count_items(batch))
            messages, rejected = self._publisher.prepare(self._receiver, batch)
            rejections.extend(rejected)
            return messages

        while (messages := await lane.run(prepare_next)) is not None:
            await self._publisher.publish(messages)
        if checkpoint:
            await self._engine.write(lambda: self._store.update_checkpoint(self._receiver, checkpoint))
        return rejections + self._count_accepted(counts, rejections)
