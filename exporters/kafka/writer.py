"""The producer, and what each of Kafka's errors means for the data."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from ...collector.delivery.errors import MisconfiguredError, PartlyRejectedError, TooLargeError
from ...collector.model.times import MILLISECOND
from ...collector.network.kafka import checking_settings, library_settings
from ...collector.plugins.components import RetryableError
from .config import KafkaExporterConfig
from .messages import Outgoing

E = TypeVar("E", bound=Exception)

_BETWEEN_POLLS = 0.005
_PING_SECONDS = 3

_TOO_LARGE = {"MSG_SIZE_TOO_LARGE", "RECORD_LIST_TOO_LARGE"}
_BAD_MESSAGE = {"INVALID_RECORD", "INVALID_TIMESTAMP", "INVALID_MSG_SIZE", "UNSUPPORTED_FOR_MESSAGE_FORMAT"}
_BAD_TOPIC = {"UNKNOWN_TOPIC_OR_PART", "_UNKNOWN_TOPIC", "TOPIC_EXCEPTION", "TOPIC_AUTHORIZATION_FAILED"}
_TIMED_OUT = {"_MSG_TIMED_OUT", "_TIMED_OUT", "_TRANSPORT"}


class Writer:
    def __init__(self, config: KafkaExporterConfig) -> None:
        """Raises `StartError`."""
        self._own_topics = set(map(config.topic_of, config.signals))
        self._connection_error = ""
        """The library's latest reason for a failed connection, which says more than a timeout does."""
        with checking_settings():
            self._producer = Producer(_settings(config) | {"error_cb": self._note})

    async def write(self, messages: Sequence[Outgoing]) -> None:
        """Returns once Kafka has them all. Raises `RetryableError` or `PermanentError`."""
        reports: list[tuple[Outgoing, KafkaError | None]] = []

        def report(message: Outgoing, error: KafkaError | None, _: Message | None = None) -> None:
            reports.append((message, error))

        def produce() -> None:
            for each in messages:
                try:
                    self._producer.produce(
                        each.topic, each.value, each.key, headers=[*each.headers], on_delivery=partial(report, each)
                    )
                except KafkaException as error:
                    report(each, error.args[0])

        await asyncio.to_thread(produce)
        while len(reports) < len(messages):
            await asyncio.sleep(_BETWEEN_POLLS)
            self._producer.poll(0)
        if failures := [(message, error) for message, error in reports if error]:
            raise self._meaning(failures)
        self._connection_error = ""

    def ping(self) -> None:
        """Raises `RetryableError`."""
        try:
            self._producer.list_topics(timeout=_PING_SECONDS)
        except KafkaException as error:
            self._producer.poll(0)
            raise self._retryable(error.args[0]) from None

    def abandon(self) -> None:
        """What has not been confirmed is still in the queue on disk."""
        self._producer.purge(blocking=False)
        self._producer.poll(0)

    def _meaning(self, failures: list[tuple[Outgoing, KafkaError]]) -> Exception:
        """Data is given up only when all the failures are for good."""
        for message, error in failures:
            if error.name() in _TOO_LARGE:
                return TooLargeError("the broker's limit on a message is too small")
            if error.name() in _BAD_TOPIC and message.topic in self._own_topics:
                return _noted(MisconfiguredError(f"cannot write to the topic {message.topic}"), error.str())
            # A topic that an attribute names is the sender's choice, and must not hold up the others' data.
            if error.name() not in _BAD_MESSAGE | _BAD_TOPIC:
                return self._retryable(error)
        return _noted(PartlyRejectedError(sum(message.items for message, _ in failures)), failures[0][1].str())

    def _retryable(self, error: KafkaError) -> RetryableError:
        if error.name() not in _TIMED_OUT:
            return _noted(RetryableError("Kafka did not take the data"), error.str())
        if self._connection_error:
            return _noted(RetryableError("cannot reach Kafka"), self._connection_error)
        return RetryableError("Kafka gave no answer within the `timeout`, or has no such topic")

    def _note(self, error: KafkaError) -> None:
        if error.name() != "_ALL_BROKERS_DOWN":
            self._connection_error = error.str()


def _noted(error: E, words: str) -> E:
    error.add_note(words)
    return error


def _settings(config: KafkaExporterConfig) -> dict[str, Any]:
    producer, choice = config.producer, config.record_partitioner
    by_key = "murmur2_random" if choice.sticky_key.hasher == "murmur2" else "fnv1a_random"
    return library_settings(config) | {
        "message.timeout.ms": config.timeout // MILLISECOND,
        "message.max.bytes": int(producer.max_message_bytes),
        "acks": producer.required_acks,
        "compression.type": producer.compression,
        "compression.level": producer.compression_params.level,
        "allow.auto.create.topics": producer.allow_auto_topic_creation,
        "linger.ms": producer.linger // MILLISECOND,
        "max.in.flight": producer.max_inflight_requests_per_broker,
        "partitioner": "random" if choice.round_robin or choice.least_backup else by_key,
        "queue.buffering.max.messages": 0,  # No limit: it only ever has one request of each signal.
    }
