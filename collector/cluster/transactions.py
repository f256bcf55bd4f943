"""Writes a round's messages and offsets to Kafka, all or none."""

import secrets
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import TypeVar

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition

from .messages import ClusterError, Outgoing
from .topics import FAILURES, TIMEOUT, Topics

T = TypeVar("T")

_GROUP_IS_CHANGING = (KafkaError.ILLEGAL_GENERATION, KafkaError.REBALANCE_IN_PROGRESS)
# The brokers have aborted the transaction by then.
_LONGEST_WAIT = 1.5 * TIMEOUT


class Transactions:
    """Its methods raise one of `FAILURES`, or `ClusterError`. It is of no further use then."""

    def __init__(self, topics: Topics) -> None:
        self._names = topics.names
        # Kafka fences a former owner by its place in the consumer group, so the id need not be the same as before.
        id = f"{topics.stages_group}-{secrets.token_hex(8)}"
        settings = {"transactional.id": id, "transaction.timeout.ms": TIMEOUT * 1000}
        # By default the library forgets brokers that were all down, and then waits for the one that it has forgotten.
        settings["metadata.recovery.strategy"] = "none"
        self._producer = Producer(topics.producer_settings() | settings)
        _in_time(lambda: self._producer.init_transactions(TIMEOUT))

    def commit(self, messages: Sequence[Outgoing], offsets: list[TopicPartition], group: object) -> bool:
        """False if nothing was written, since the consumer group is changing. `group` is the consumer's metadata."""
        return _in_time(lambda: self._commit(messages, offsets, group))

    def close(self) -> None:
        """An open transaction would keep the next owner waiting."""
        with suppress(*FAILURES, ClusterError):
            _in_time(lambda: self._producer.abort_transaction(1))

    def _commit(self, messages: Sequence[Outgoing], offsets: list[TopicPartition], group: object) -> bool:
        producer = self._producer
        producer.begin_transaction()
        # Offsets let Kafka refuse a former owner, so they are sent even if they have not moved. They go first, since
        # an open transaction hides what others write after it. If this member dies, the next owner then has to wait
        # for its end, and the cluster's time stands still for as long.
        try:
            producer.send_offsets_to_transaction(offsets, group, TIMEOUT)
        except KafkaException as error:
            if error.args[0].code() not in _GROUP_IS_CHANGING:
                raise
            producer.abort_transaction(TIMEOUT)
            return False
        for each in messages:
            try:
                producer.produce(self._names[each.topic], each.value, each.key, each.partition)
            except BufferError:
                producer.flush(TIMEOUT)
                producer.produce(self._names[each.topic], each.value, each.key, each.partition)
        producer.commit_transaction(TIMEOUT)
        return True


def _in_time(call: Callable[[], T]) -> T:
    """While librdkafka 2.16 cannot reach the group's coordinator, sending offsets ignores its timeout.

    That thread is then left behind. Should it go on later, Kafka treats it as it does any former owner.
    """
    outcome = Future[T]()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="agentcol-transaction", daemon=True).start()
    try:
        return outcome.result(_LONGEST_WAIT)
    except TimeoutError:
        raise ClusterError("Kafka did not end a transaction in time") from None
