"""Lets one member alone take an action, however often its cause is delivered: the first claim in the topic wins."""

import secrets
import threading

from confluent_kafka import Producer

from ..plugins.components import RetryableError
from .messages import ClusterError, cut, read_part
from .topics import FAILURES, TIMEOUT, Topics, reason_of


def claim(topics: Topics, key: str, stopping: threading.Event) -> bool:
    """Claims are rare, so each reads the whole topic. Raises `RetryableError` if it is not known who won."""
    mine = secrets.token_bytes(16)
    try:
        producer = Producer(topics.producer_settings())
        producer.produce(topics.claims, cut(mine)[0], key.encode(), partition=0)
        producer.flush(TIMEOUT)
        messages = topics.read_all(topics.claims, [0], stopping)
        claims = [read_part(each.value()) for each in messages if each.key() == key.encode()]
    except (*FAILURES, ClusterError) as error:
        raise RetryableError(f"the cluster cannot be asked: {reason_of(error)}") from None
    if not claims:
        raise RetryableError("the cluster cannot be asked: Kafka did not take the claim")
    return claims[0].data == mine
