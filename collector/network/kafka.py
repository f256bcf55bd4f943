"""How to reach Kafka, under the Collector's keys. The client library is an extra, and is not imported here."""

import logging
import re
from collections.abc import Generator
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeAlias

from ..config.types import Duration, Secret, Settings, doc, ignored
from ..model.records import Signal
from ..model.times import MILLISECOND, SECOND
from ..plugins.components import StartError, how_to_install
from .tls import ClientTls

Encoding: TypeAlias = Annotated[Literal["otlp_proto", "otlp_json"], doc("The form of a message.")]

DEFAULT_TOPICS = {Signal.TRACES: "otlp_spans", Signal.LOGS: "otlp_logs", Signal.METRICS: "otlp_metrics"}
LEFT_TO_THE_LIBRARY = ignored("the client library decides")

# The library logs each failed connection. What the user needs of that is reported once, as a problem.
_LIBRARY_LOG = logging.getLogger("agentcol_librdkafka")
_LIBRARY_LOG.addHandler(logging.NullHandler())
_LIBRARY_LOG.propagate = False


class Sasl(Settings, frozen=True, kw_only=True):
    username: Annotated[str, doc("The user's name.")]
    password: Annotated[Secret, doc("The user's password.")]
    mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], doc("How they are checked.")] = "PLAIN"
    version: Annotated[int | None, ignored("the client and the broker agree on it")] = None


class KafkaAuth(Settings, frozen=True, kw_only=True):
    sasl: Annotated[Sasl | None, doc("Sign in with a name and a password.")] = None
    plain_text: Annotated[Sasl | None, doc("The Collector's older name for `sasl` with `PLAIN`.")] = None
    tls: Annotated[ClientTls | None, doc("The Collector's older place for `tls`.")] = None


class Metadata(Settings, frozen=True, kw_only=True):
    refresh_interval: Annotated[Duration, doc("How often to look for new topics and partitions.")] = Duration(
        30 * SECOND
    )
    full: Annotated[bool | None, LEFT_TO_THE_LIBRARY] = None
    retry: Annotated[Any, LEFT_TO_THE_LIBRARY] = None


class KafkaConnection(Settings, frozen=True, kw_only=True):
    """Of a cluster, the receiver and the exporter alike."""

    brokers: Annotated[tuple[str, ...], doc("Some of the brokers, as `host:port`.")] = ("localhost:9092",)
    client_id: Annotated[str, doc("The name under which the brokers know this client.")] = "agentcol"
    tls: Annotated[ClientTls | None, doc("Connect over TLS.")] = None
    auth: Annotated[KafkaAuth, doc("How to sign in.")] = KafkaAuth()
    metadata: Annotated[Metadata, doc("What the client knows of the brokers.")] = Metadata()
    rack_id: Annotated[str, doc("This client's rack, so that it can read from a replica nearby.")] = ""
    conn_idle_timeout: Annotated[Duration, doc("Close a connection that is idle for this long.")] = Duration(
        540 * SECOND
    )
    dial_timeout: Annotated[Duration, doc("How long connecting may take: 1s or more.")] = Duration(10 * SECOND)
    use_leader_epoch: Annotated[bool | None, LEFT_TO_THE_LIBRARY] = None
    resolve_canonical_bootstrap_servers_only: Annotated[bool | None, LEFT_TO_THE_LIBRARY] = None
    protocol_version: Annotated[str | float | None, ignored("the client and the broker agree on it")] = None


class KafkaClient(KafkaConnection, frozen=True, kw_only=True):
    """Of the receiver and the exporter."""

    profiles: Annotated[Any, ignored("agentcol takes no profiles")] = None


def library_settings(config: KafkaConnection) -> dict[str, Any]:
    """In librdkafka's keys. Raises `StartError`."""
    settings: dict[str, Any] = {
        "bootstrap.servers": ",".join(config.brokers),
        "client.id": config.client_id,
        "client.rack": config.rack_id,
        "topic.metadata.refresh.interval.ms": config.metadata.refresh_interval // MILLISECOND,
        "connections.max.idle.ms": config.conn_idle_timeout // MILLISECOND,
        "socket.connection.setup.timeout.ms": config.dial_timeout // MILLISECOND,
        "reconnect.backoff.max.ms": 2000,
        "logger": _LIBRARY_LOG,
    }
    tls, sasl = config.tls or config.auth.tls, config.auth.sasl or config.auth.plain_text
    is_encrypted = tls is not None and not tls.insecure
    settings["security.protocol"] = ("sasl_" if sasl else "") + ("ssl" if is_encrypted else "plaintext")
    if sasl:
        settings |= {"sasl.mechanism": sasl.mechanism, "sasl.username": sasl.username}
        settings["sasl.password"] = sasl.password.reveal()
    if tls is not None and is_encrypted:
        pems = {"ssl.ca.pem": tls.authorities(), "ssl.certificate.pem": tls.certificate(), "ssl.key.pem": tls.key()}
        settings |= {key: pem.decode("ascii", "ignore") for key, pem in pems.items() if pem}
        if tls.insecure_skip_verify:
            settings |= {"enable.ssl.certificate.verification": False, "ssl.endpoint.identification.algorithm": "none"}
    return settings


@contextmanager
def needing_the_extra() -> Generator[None]:
    """Around the import of a module that uses the client library. Raises `StartError`."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name != "confluent_kafka":
            raise
        raise StartError(f"Kafka needs the extra `kafka`: {how_to_install('kafka')}") from None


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


def check_brokers(config: KafkaConnection) -> None:
    if not any(config.brokers):
        raise ValueError("`brokers` must name at least one broker")
