"""One signal's consumer. As in the Collector, each signal is a member of the group on its own."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from ...model.records import Signal
from ...model.times import MILLISECOND
from ...network.kafka import checking_settings, is_topic, library_settings
from .config import KafkaReceiverConfig

_POLL_SECONDS = 0.25
_CREATION_SECONDS = 3
_CLOSE_SECONDS = 3
_READ_AHEAD_KB = 4096


class Received(NamedTuple):
    topic: str
    partition: int
    offset: int
    value: bytes
    headers: dict[str, str]


class Reader:
    def __init__(self, config: KafkaReceiverConfig, signal: Signal, say: Callable[[str, str], None]) -> None:
        """`say` takes a problem and its detail. Raises `StartError`."""
        self._say = say
        self._wants_headers = config.header_extraction.extract_headers
        self._topics = list(dict.fromkeys(config.topics_of(signal)))
        with checking_settings():
            self._consumer = Consumer(_settings(config, signal) | {"error_cb": self._disconnected})
        # A poll blocks nearly all the time, so it would use up the event loop's few shared threads.
        self._thread = ThreadPoolExecutor(1, f"agentcol-kafka-{signal}")

    async def subscribe(self) -> None:
        """Raises `StartError`."""
        # A topic that is missing now is found only later, and `latest` then passes over its first messages.
        await asyncio.wrap_future(self._thread.submit(self._exist, list(filter(is_topic, self._topics))))
        with checking_settings():
            self._consumer.subscribe(self._topics)

    async def next(self) -> Received | None:
        """None if nothing came for a moment."""
        return await asyncio.wrap_future(self._thread.submit(self._poll))

    def settle(self, message: Received) -> None:
        """Let the next commit pass this message."""
        self._store_offset(message, message.offset + 1)

    async def put_back(self, message: Received) -> None:
        """Have it read again, also after a restart in a group that had no offset yet."""
        self._store_offset(message, message.offset)
        place = TopicPartition(message.topic, message.partition, message.offset)
        with suppress(KafkaException):  # The partition has gone to another member, which reads it from the offset.
            await asyncio.wrap_future(self._thread.submit(self._consumer.seek, place))

    async def close(self) -> None:
        """Commit, and leave the group. Without a broker the library tries that for longer than a stop may take."""
        await asyncio.to_thread(self._thread.shutdown)
        closing = threading.Thread(target=self._consumer.close, daemon=True)
        closing.start()
        await asyncio.to_thread(closing.join, _CLOSE_SECONDS)

    def _exist(self, topics: list[str]) -> bool:
        """Asking for a topic has the brokers create it, if they allow that, which takes them a moment."""
        end = time.monotonic() + _CREATION_SECONDS
        with suppress(KafkaException):  # Polling says why.
            while topics := [name for name in topics if self._is_missing(name)]:
                if time.monotonic() > end:
                    break
                time.sleep(_POLL_SECONDS)
        return not topics

    def _is_missing(self, topic: str) -> bool:
        return self._consumer.list_topics(topic, _CREATION_SECONDS).topics[topic].error is not None

    def _poll(self) -> Received | None:
        try:
            message = self._consumer.poll(_POLL_SECONDS)
        except KafkaException as error:
            self._report(error.args[0])
            time.sleep(_POLL_SECONDS)
            return None
        if message is None:
            return None
        topic = message.topic() or ""
        if error := message.error():
            # Just after a subscription, librdkafka 2.16 also says this of topics that exist.
            if not (error.name() == "UNKNOWN_TOPIC_OR_PART" and is_topic(topic) and self._exist([topic])):
                self._report(error)
            return None
        place = topic, message.partition() or 0, message.offset() or 0
        return Received(*place, message.value() or b"", _headers(message) if self._wants_headers else {})

    def _store_offset(self, message: Received, offset: int) -> None:
        with suppress(KafkaException):  # The partition has gone to another member, which reads the message again.
            self._consumer.store_offsets(offsets=[TopicPartition(message.topic, message.partition, offset)])

    def _report(self, error: KafkaError) -> None:
        self._say("cannot read from Kafka", error.str())

    def _disconnected(self, error: KafkaError) -> None:
        # This one only sums up the errors before it, which have the cause.
        if error.name() != "_ALL_BROKERS_DOWN":
            self._say("cannot reach Kafka", error.str())


def _headers(message: Message) -> dict[str, str]:
    try:
        pairs: Any = message.headers() or ()
    except (UnicodeDecodeError, SystemError):  # The library cannot give any if one's name is not UTF-8.
        return {}
    return {name: (value or b"").decode(errors="replace") for name, value in pairs}


def _settings(config: KafkaReceiverConfig, signal: Signal) -> dict[str, Any]:
    strategy = config.group_rebalance_strategy or ",".join(config.group_rebalance_strategies)
    settings = library_settings(config) | {
        "group.id": config.group_id,
        "partition.assignment.strategy": strategy,
        "session.timeout.ms": config.session_timeout // MILLISECOND,
        "heartbeat.interval.ms": config.heartbeat_interval // MILLISECOND,
        "auto.offset.reset": config.initial_offset,
        "enable.auto.offset.store": False,
        "auto.commit.interval.ms": config.autocommit.interval // MILLISECOND,
        "allow.auto.create.topics": True,
        "fetch.min.bytes": int(config.min_fetch_size),
        "fetch.wait.max.ms": config.max_fetch_wait // MILLISECOND,
        "fetch.max.bytes": int(config.max_fetch_size),
        "max.partition.fetch.bytes": int(config.max_partition_fetch_size),
        # The library wants this to be within `fetch.max.bytes`. It does not limit what a consumer reads.
        "message.max.bytes": min(int(config.max_fetch_size), 10**6),
        "queued.max.messages.kbytes": _READ_AHEAD_KB,
        "fetch.queue.backoff.ms": 20,
    }
    if config.group_instance_id:
        settings["group.instance.id"] = f"{config.group_instance_id}-{signal}"
    if excluded := config.source(signal).exclude_topics:
        settings["topic.blacklist"] = ",".join(excluded)
    return settings
