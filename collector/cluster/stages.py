"""Runs the keyed stages of the partitions that Kafka assigns to this member, on a thread of its own.

It works in rounds. Each reads what has gathered, processes it, and writes the output, outbox, state changes and input
offsets of all its partitions in one transaction, as Kafka Streams does. After any failure the member throws away all
that it has in memory, joins the group again, and restores from the state topic.
"""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import SimpleQueue

import msgspec
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from ..model.times import MILLISECOND
from ..plugins.components import Partition, StartError
from ..plugins.stats import Stat, Stats
from ..runtime.engine.routing import Route
from ..runtime.engine.work import RoutedJob
from .messages import ClusterError, Outgoing
from .partition import OwnedPartition
from .progress import ClusterTime
from .topics import FAILURES, FETCH_WAIT_MS, TIMEOUT, Topics, place_of, reason_of, without_errors
from .transactions import Transactions

log = logging.getLogger("agentcol")

# A round costs much the same for one record as for thousands, so input is left to gather.
_ROUND_SECONDS = 1
_ROUND_BYTES = 8 * 2**20
_FETCH_TIME = 2 * FETCH_WAIT_MS * MILLISECOND


class Stages:
    def __init__(
        self,
        topics: Topics,
        routes: Sequence[Route],
        stats: Stats,
        committed: Callable[[OwnedPartition, list[RoutedJob]], None],
    ) -> None:
        """`committed` is called on this thread, with the jobs that a partition has asked for."""
        self.results = SimpleQueue[tuple[OwnedPartition, RoutedJob, object]]()
        self._owned: dict[int, OwnedPartition] = {}
        self._topics, self._routes, self._stats, self._committed = topics, routes, stats, committed
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="agentcol-stages", daemon=True)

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
        self._transactions = Transactions(self._topics)
        self._consumer = self._topics.consumer(self._topics.stages_group, enable_partition_eof=True)
        self._is_leaving = False
        try:
            self._consumer.subscribe(
                [self._topics.input], on_assign=self._assigned, on_revoke=self._revoked, on_lost=self._lost
            )
            while not self._stopping.is_set():
                self._run_round()
        finally:
            self._is_leaving = True
            self._drop(list(self._owned))
            self._transactions.close()
            self._consumer.close()

    def _run_round(self) -> None:
        began = time.monotonic()
        self._look_at_the_others()
        is_all, fetched_until = self._read()
        while not self.results.empty():
            partition, routed, result = self.results.get()
            if self._owned.get(partition.number) is partition:
                partition.finish(routed, result)
        self._work_and_commit(fetched_until)
        if is_all:
            self._stopping.wait(began + _ROUND_SECONDS - time.monotonic())

    def _look_at_the_others(self) -> None:
        # The group's coordinator may be moving. The time then stays as it was, which only delays timeouts.
        with suppress(*FAILURES):
            places = self._topics.committed(self._topics.stages_group, self._topics.input)
            seen = ClusterTime(min(map(_time_of, places)), time.time_ns())
            for partition in self._owned.values():
                partition.progress.note(seen)

    def _read(self) -> tuple[bool, int]:
        """Returns whether that was all that has been fetched, and until when the messages have been."""
        size, now = 0, time.time_ns()
        # One by one, since a rebalance is served inside these calls, and must not find messages half taken.
        while (message := self._consumer.poll(0)) is not None:
            (number, offset), error = place_of(message), message.error()
            if error is not None and error.code() != KafkaError._PARTITION_EOF:  # pyright: ignore[reportPrivateUsage]
                raise KafkaException(error)
            if (partition := self._owned.get(number)) is None:
                continue
            partition.is_at_end = error is not None
            partition.position = max(partition.position, offset if partition.is_at_end else offset + 1)
            if error is None:
                taken_at = min(message.timestamp()[1] * MILLISECOND, time.time_ns())
                partition.add(message.value(), taken_at)
                if (size := size + len(message)) >= _ROUND_BYTES:
                    return False, taken_at - _FETCH_TIME
        return True, now - _FETCH_TIME

    def _work_and_commit(self, fetched_until: int) -> None:
        if not self._owned:
            return
        messages: list[Outgoing] = []
        for partition in self._owned.values():
            partition.work(fetched_until)
            messages += partition.uncommitted()
        offsets = [
            TopicPartition(self._topics.input, number, each.position, str(each.progress.time))
            for number, each in self._owned.items()
        ]
        if not self._transactions.commit(messages, offsets, self._consumer.consumer_group_metadata()):
            # What stays this member's is committed next time. What does not is done again by its new owner.
            return
        for partition in self._owned.values():
            if jobs := partition.mark_committed():
                self._committed(partition, jobs)

    def _assigned(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        if not places or self._is_leaving:
            return
        topics, began, new = self._topics, time.monotonic(), dict[int, OwnedPartition]()
        # This waits until the former owner's last transaction has been committed or aborted.
        committed = without_errors(consumer.committed(places, 3 * TIMEOUT))
        earliest = topics.offsets(topics.input, [place.partition for place in places], earliest=True)
        for place in committed:
            if 0 <= place.offset < earliest[place.partition]:
                self._stats.problem("cluster", f"Kafka deleted input before it was read; keep `{topics.input}` longer")
            which, position = (
                Partition(place.partition, topics.partitions),
                max(place.offset, earliest[place.partition]),
            )
            new[place.partition] = OwnedPartition(which, self._routes, self._stats, position, _time_of(place))
        try:
            for message in topics.read_all(topics.state, list(new), self._stopping):
                new[place_of(message)[0]].changelog.restore(message.key() or b"", message.value())
        except msgspec.DecodeError:
            raise ClusterError(f"`{topics.state}` has a message that no member wrote") from None
        for partition in new.values():
            partition.start(time.time_ns())
        self._owned |= new
        consumer.incremental_assign([TopicPartition(topics.input, n, each.position) for n, each in new.items()])
        self._stats.gauge(Stat.CLUSTER_PARTITIONS, len(self._owned))
        entries, seconds = sum(len(each.changelog) for each in new.values()), time.monotonic() - began
        log.info("cluster: took over %d partitions, with %d stored entries, in %.1f s", len(new), entries, seconds)

    def _revoked(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        self._work_and_commit(0)
        self._drop([place.partition for place in places])

    def _lost(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        self._drop([place.partition for place in places])

    def _drop(self, numbers: list[int]) -> None:
        for number in self._owned.keys() & numbers:
            self._owned.pop(number).close()
        self._stats.gauge(Stat.CLUSTER_PARTITIONS, len(self._owned))


def _time_of(committed: TopicPartition) -> int:
    """0 before the first commit, or after somebody has set the offset with Kafka's tools."""
    text = committed.metadata or ""
    return int(text) if text.isdecimal() else 0
