"""Runs the keyed stages of the partitions that Kafka assigns to this member, on a thread of its own.

Output, outbox, state changes and input offsets go to Kafka in one transaction, as in Kafka Streams. After any failure
the member throws away all that it has in memory, joins the group again, and restores from the state topic.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from ..model.times import MILLISECOND
from ..plugins.components import Partition, StartError
from ..plugins.stats import Stat, Stats
from ..runtime.engine.routing import Route
from .partition import Asked, Outgoing, OwnedPartition
from .topics import FAILURES, TIMEOUT, ClusterError, StateKey, Topics, place_of, read_part, reason_of

log = logging.getLogger("agentcol")

_POLL_SECONDS = 0.05
_BETWEEN_COMMITS = 0.25
_BETWEEN_IDLE_COMMITS = 1
_GROUP_IS_CHANGING = (KafkaError.ILLEGAL_GENERATION, KafkaError.REBALANCE_IN_PROGRESS)


class Stages:
    def __init__(
        self, topics: Topics, routes: Sequence[Route], stats: Stats, committed: Callable[[list[Asked]], None]
    ) -> None:
        """`committed` is called on this thread, with the jobs that were asked for."""
        self.cluster_time = 0
        """The time up to which every partition of the cluster has processed its input. Any thread may set it."""
        self.results = SimpleQueue[tuple[Asked, object]]()
        self.owned: dict[int, OwnedPartition] = {}
        self._topics, self._routes, self._stats, self._committed = topics, routes, stats, committed
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="agentcol-stages", daemon=True)
        self._last_commit = 0.0
        self._has_news = False

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """If Kafka is away it is not waited for: the next owner goes on from the last commit."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(TIMEOUT)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._work_as_member()
            except (*FAILURES, ClusterError, StartError) as error:
                if not self._stopping.is_set():
                    self._stats.problem("cluster", "this member joins again", reason_of(error))
            except Exception as error:
                self._stats.fault("cluster", error)
            self._stopping.wait(1)

    def _work_as_member(self) -> None:
        # Kafka fences a former owner by its place in the consumer group, so the id need not be the same as before.
        settings = {"transactional.id": f"{self._topics.stages_group}-{secrets.token_hex(8)}"}
        self._producer = Producer(self._topics.producer_settings() | settings | {"transaction.timeout.ms": 10_000})
        self._producer.init_transactions(TIMEOUT)
        self._consumer = self._topics.consumer(self._topics.stages_group, enable_partition_eof=True)
        self._is_leaving = False
        try:
            self._consumer.subscribe(
                [self._topics.input], on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
            )
            while not self._stopping.is_set():
                self._poll()
            self._commit()
        finally:
            self._is_leaving = True
            self._drop(list(self.owned))
            with suppress(*FAILURES):
                self._producer.abort_transaction(1)
            self._consumer.close()

    def _poll(self) -> None:
        # One message is waited for. A rebalance is served inside these calls, and must not find messages half taken.
        deadline, message = time.monotonic() + _BETWEEN_COMMITS, self._consumer.poll(_POLL_SECONDS)
        while message is not None:
            self._take(message)
            message = self._consumer.poll(0) if time.monotonic() < deadline else None
        while not self.results.empty():
            asked, result = self.results.get()
            if self.owned.get(asked.partition.number) is asked.partition:
                asked.partition.finish(asked, result)
        if time.monotonic() - self._last_commit >= _BETWEEN_COMMITS:
            for partition in self.owned.values():
                partition.tick(time.time_ns(), self.cluster_time)
                self._has_news |= partition.has_news
            if self._has_news or time.monotonic() - self._last_commit >= _BETWEEN_IDLE_COMMITS:
                self._commit()

    def _take(self, message: Message) -> None:
        (number, offset), error = place_of(message), message.error()
        if error is not None and error.code() != KafkaError._PARTITION_EOF:  # pyright: ignore[reportPrivateUsage]
            raise KafkaException(error)
        if (partition := self.owned.get(number)) is None:
            return
        partition.is_caught_up = error is not None
        partition.position = max(partition.position, offset if error else offset + 1)
        if error is None:
            self._has_news = True
            try:
                part = read_part(message)
            except msgspec.DecodeError:
                self._stats.count(Stat.DROPPED, component="cluster", signal="state", reason="damaged")
                self._stats.problem("cluster", f"`{self._topics.input}` has a message that no member wrote")
                return
            partition.take(part, min(message.timestamp()[1] * MILLISECOND, time.time_ns()))

    def _commit(self) -> None:
        self._last_commit, self._has_news = time.monotonic(), False
        if not self.owned:
            return
        topics, producer = self._topics, self._producer
        producer.begin_transaction()
        for partition in self.owned.values():
            for each in partition.uncommitted(topics):
                self._produce(each)
        # Every transaction has offsets, even if they have not moved: that is what lets Kafka refuse a former owner's.
        offsets = [TopicPartition(topics.input, n, each.position, str(each.time)) for n, each in self.owned.items()]
        try:
            producer.send_offsets_to_transaction(offsets, self._consumer.consumer_group_metadata(), TIMEOUT)
        except KafkaException as error:
            if error.args[0].code() not in _GROUP_IS_CHANGING:
                raise
            # What stays this member's is committed next time. What does not is done again by its new owner.
            producer.abort_transaction(TIMEOUT)
            return
        producer.commit_transaction(TIMEOUT)
        if jobs := [asked for partition in self.owned.values() for asked in partition.mark_committed()]:
            self._committed(jobs)

    def _produce(self, each: Outgoing) -> None:
        try:
            self._producer.produce(each.topic, each.value, each.key, partition=each.partition)
        except BufferError:
            self._producer.flush(TIMEOUT)
            self._producer.produce(each.topic, each.value, each.key, partition=each.partition)

    def _assigned(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        if not places or self._is_leaving:
            return
        topics, began = self._topics, time.monotonic()
        new = {
            place.partition: OwnedPartition(Partition(place.partition, topics.partitions), self._routes, self._stats)
            for place in places
        }
        # This waits until the former owner's last transaction has been committed or aborted.
        committed = consumer.committed(places, 3 * TIMEOUT)
        earliest = topics.offsets(topics.input, list(new), earliest=True)
        for place in committed:
            if place.error is not None:
                raise KafkaException(place.error)
            if 0 <= place.offset < earliest[place.partition]:
                self._stats.problem("cluster", f"Kafka deleted input before it was read; keep `{topics.input}` longer")
            new[place.partition].position = max(place.offset, earliest[place.partition])
        for message in topics.read_all(topics.state, list(new), self._stopping):
            key = msgspec.msgpack.decode(message.key() or b"", type=StateKey)
            new[place_of(message)[0]].restore(key, None if message.value() is None else read_part(message))
        for partition in new.values():
            partition.start(time.time_ns())
        self.owned = self.owned | new
        consumer.incremental_assign([TopicPartition(topics.input, n, each.position) for n, each in new.items()])
        self._stats.gauge(Stat.CLUSTER_PARTITIONS, len(self.owned))
        log.info("cluster: took over %d partitions in %.1f s", len(new), time.monotonic() - began)

    def _revoked(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        self._commit()
        self._drop([place.partition for place in places])

    def _lost(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        self._drop([place.partition for place in places])

    def _drop(self, numbers: list[int]) -> None:
        for number in self.owned.keys() & numbers:
            self.owned[number].close()
        self.owned = {number: each for number, each in self.owned.items() if number not in numbers}
        self._stats.gauge(Stat.CLUSTER_PARTITIONS, len(self.owned))
