"""What the `kafka` receiver and exporter share, beyond the connection that a cluster has too."""

import re
from collections.abc import Generator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeAlias

from ..config.types import Duration, Settings, doc, ignored
from ..model.records import Signal
from ..model.times import MILLISECOND, SECOND
from ..plugins.components import StartError
from .kafka import KafkaConnection, client_settings

Encoding: TypeAlias = Annotated[Literal["otlp_proto", "otlp_json"], doc("The form of a message.")]

DEFAULT_TOPICS = {Signal.TRACES: "otlp_spans", Signal.LOGS: "otlp_logs", Signal.METRICS: "otlp_metrics"}
LEFT_TO_THE_LIBRARY = ignored("the client library decides")


class Metadata(Settings, frozen=True, kw_only=True):
    refresh_interval: Annotated[Duration, doc("How often to look for new topics and partitions.")] = Duration(
        30 * SECOND
    )
    full: Annotated[bool | None, LEFT_TO_THE_LIBRARY] = None
    retry: Annotated[Any, LEFT_TO_THE_LIBRARY] = None


class KafkaClient(KafkaConnection, frozen=True, kw_only=True):
    metadata: Annotated[Metadata, doc("What the client knows of the brokers.")] = Metadata()
    rack_id: Annotated[str, doc("This client's rack, so that it can read from a replica nearby.")] = ""
    conn_idle_timeout: Annotated[Duration, doc("Close a connection that is idle for this long.")] = Duration(
        540 * SECOND
    )
    dial_timeout: Annotated[Duration, doc("How long connecting may take: 1s or more.")] = Duration(10 * SECOND)
    use_leader_epoch: Annotated[bool | None, LEFT_TO_THE_LIBRARY] = None
    resolve_canonical_bootstrap_servers_only: Annotated[bool | None, LEFT_TO_THE_LIBRARY] = None
    profiles: Annotated[Any, ignored("agentcol takes no profiles")] = None


def library_settings(config: KafkaClient) -> dict[str, Any]:
    """In librdkafka's keys. Raises `StartError`."""
    return client_settings(config.brokers, config.client_id, config.tls, config.auth) | {
        "topic.metadata.refresh.interval.ms": config.metadata.refresh_interval // MILLISECOND,
        "client.rack": config.rack_id,
        "connections.max.idle.ms": config.conn_idle_timeout // MILLISECOND,
        "socket.connection.setup.timeout.ms": config.dial_timeout // MILLISECOND,
    }


@contextmanager
def checking_settings() -> Generator[None]:
    """Around a call that hands settings to the client library, which has limits of its own. Raises `StartError`."""
    from confluent_kafka import KafkaException

    try:
        yield
    except KafkaException as error:
        raise StartError(f"the Kafka client refuses these settings: {error.args[0].str().strip()}") from None


def is_topic(name: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII)) and name not in (".", "..")


def check_topic(name: str) -> None:
    if not is_topic(name):
        raise ValueError("a topic's name may have only letters, digits, `.`, `_` and `-`, and at most 249 of them")


def check_brokers(config: KafkaClient) -> None:
    if not any(config.brokers):
        raise ValueError("`brokers` must name at least one broker")
