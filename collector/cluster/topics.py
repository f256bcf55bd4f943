"""A cluster's topics, and the clients that reach them."""

import threading
import time
from collections.abc import Iterator
from typing import Any, cast

from confluent_kafka import (
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka import admin as untyped_admin

from ..network.kafka import checking_settings, library_settings
from .config import ClusterConfig
from .messages import ClusterError, Topic

admin: Any = untyped_admin

TIMEOUT = 10
"""Seconds that one request to Kafka may take."""
FAILURES = cast(tuple[type[Exception], ...], (KafkaException, KafkaError))
"""Some of the library's calls raise a bare `KafkaError`, which is no `Exception`."""
FETCH_WAIT_MS = 250
"""A broker gathers messages for this long, since each fetch costs a member more than a message does."""
_CLAIMS_KEPT_MS = 90 * 24 * 3600 * 1000


def place_of(message: Message) -> tuple[int, int]:
    """Its partition and offset."""
    return message.partition() or 0, message.offset() or 0


def without_errors(places: list[TopicPartition]) -> list[TopicPartition]:
    """Raises `KafkaException`."""
    for place in places:
        if place.error is not None:
            raise KafkaException(place.error)
    return places


def reason_of(error: Exception) -> str:
    cause = error.args[0] if isinstance(error, KafkaException) and error.args else error
    return cause.str() if isinstance(cause, KafkaError) else str(cause)


class Topics:
    def __init__(self, config: ClusterConfig) -> None:
        """Raises `StartError`."""
        self.partitions = config.partitions
        self.names = {topic: f"{config.name}-{topic}" for topic in Topic}
        self.input, self.state, self.output, self.claims = self.names.values()
        self.stages_group, self.output_group = f"{config.name}-stages", f"{config.name}-exporters"
        self._last_error = ""
        """The library's latest reason for a failed connection, which says more than a timeout does."""
        self._config = config
        self._settings = library_settings(config)
        with checking_settings():
            self._admin = admin.AdminClient(self._settings | {"error_cb": self._note})
        groups = self.stages_group, self.output_group
        self._onlookers = {group: self.consumer(group, isolation_level="read_uncommitted") for group in groups}
        """By group. They read its offsets, and never join it."""

    def producer_settings(self) -> dict[str, Any]:
        return self._settings | {"enable.idempotence": True, "compression.type": "lz4"}

    def consumer(self, group: str, **more: Any) -> Consumer:
        settings = {
            "group.id": group,
            "enable.auto.commit": False,
            "auto.offset.reset": "earliest",
            "isolation.level": "read_committed",
            "partition.assignment.strategy": "cooperative-sticky",
            "session.timeout.ms": 10_000,
            "heartbeat.interval.ms": 1000,
            "fetch.wait.max.ms": FETCH_WAIT_MS,
            "fetch.min.bytes": 2**20,
            "fetch.queue.backoff.ms": 20,
            "queued.max.messages.kbytes": 16_384,
        }
        return Consumer(self._settings | settings | {key.replace("_", "."): value for key, value in more.items()})

    def create(self) -> None:
        """Those that are missing. Raises `KafkaException` or `ClusterError`."""
        wanted: dict[str, tuple[int, dict[str, str]]] = {
            self.input: (self.partitions, {"message.timestamp.type": "LogAppendTime"}),
            # Compaction spares the newest segment, all of which a restore then has to read.
            self.state: (self.partitions, {"cleanup.policy": "compact", "segment.bytes": str(32 * 2**20)}),
            self.output: (self.partitions, {}),
            self.claims: (1, {"retention.ms": str(_CLAIMS_KEPT_MS)}),
        }
        existing = self._admin.list_topics(timeout=TIMEOUT).topics
        for name, (count, settings) in wanted.items():
            if name not in existing:
                topic = admin.NewTopic(name, count, self._config.replication_factor or -1, config=settings)
                self._create(topic)
            elif (found := len(existing[name].partitions)) not in (0, count):
                raise ClusterError(f"the topic `{name}` has {found} partitions, and the configuration says {count}")
        # A consumer that subscribes before the brokers list a new topic would not look again for minutes.
        for _ in range(10 * TIMEOUT):
            if wanted.keys() <= existing.keys():
                break
            time.sleep(0.1)
            existing = self._admin.list_topics(timeout=TIMEOUT).topics

    def ping(self, seconds: float) -> None:
        """Raises `KafkaException`."""
        self._admin.list_topics(self.input, timeout=seconds)
        self._admin.poll(0)
        self._last_error = ""

    def explain(self, error: Exception) -> str:
        """Why `ping` or `create` failed."""
        self._admin.poll(0)
        return (isinstance(error, KafkaException) and self._last_error) or reason_of(error)

    def committed(self, group: str, topic: str) -> list[TopicPartition]:
        """A consumer group's offset in each partition. Any thread may ask. Raises `KafkaException`."""
        places = [TopicPartition(topic, number) for number in range(self.partitions)]
        # The admin client has a call for this, but librdkafka 2.16 crashes in it when the group's coordinator moves.
        return without_errors(self._onlookers[group].committed(places, TIMEOUT))

    def offsets(self, topic: str, numbers: list[int], *, earliest: bool = False) -> dict[int, int]:
        """Where partitions end, open transactions included, or where they begin. Raises `KafkaException`."""
        # The admin client would go on asking with what it knew of the topic's leaders before a broker restarted.
        self._admin.list_topics(topic, timeout=TIMEOUT)
        spec = admin.OffsetSpec.earliest() if earliest else admin.OffsetSpec.latest()
        wanted = {TopicPartition(topic, number): spec for number in numbers}
        answers = self._admin.list_offsets(
            wanted, isolation_level=IsolationLevel.READ_UNCOMMITTED, request_timeout=TIMEOUT
        )
        return {place.partition: answer.result().offset for place, answer in answers.items()}

    def read_all(self, topic: str, numbers: list[int], stopping: threading.Event) -> Iterator[Message]:
        """All that is committed in these partitions. It waits out open transactions. Raises `KafkaException`."""
        ends = {number: end for number, end in self.offsets(topic, numbers).items() if end}
        if not ends:
            return
        reader = self.consumer(f"{self._config.name}-readers", enable_partition_eof=True, fetch_wait_max_ms=10)
        try:
            reader.assign([TopicPartition(topic, number, 0) for number in ends])
            while ends:
                if stopping.is_set():
                    raise ClusterError("the collector is stopping")
                for message in reader.consume(2000, 0.05):
                    (number, offset), error = place_of(message), message.error()
                    if error is None:
                        yield message
                    elif error.code() != KafkaError._PARTITION_EOF:  # pyright: ignore[reportPrivateUsage]
                        raise KafkaException(error)
                    elif offset >= ends.get(number, 0):
                        ends.pop(number, None)
        finally:
            reader.close()

    def _create(self, topic: Any) -> None:
        try:
            self._admin.create_topics([topic], request_timeout=TIMEOUT)[topic.topic].result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:  # Another member was first.
                raise

    def _note(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # pyright: ignore[reportPrivateUsage]
            self._last_error = error.str()
