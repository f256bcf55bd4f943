"""How to reach Kafka, under the Collector's keys. The client library is an extra, and is not imported here."""

import logging
from collections.abc import Generator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from ..config.types import Secret, Settings, doc, ignored
from ..plugins.components import StartError
from .tls import ClientTls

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


class KafkaConnection(Settings, frozen=True, kw_only=True):
    brokers: Annotated[tuple[str, ...], doc("Some of the brokers, as `host:port`.")] = ("localhost:9092",)
    client_id: Annotated[str, doc("The name under which the brokers know this client.")] = "agentcol"
    tls: Annotated[ClientTls | None, doc("Connect over TLS.")] = None
    auth: Annotated[KafkaAuth, doc("How to sign in.")] = KafkaAuth()
    protocol_version: Annotated[str | float | None, ignored("the client and the broker agree on it")] = None


def client_settings(brokers: tuple[str, ...], client_id: str, tls: ClientTls | None, auth: KafkaAuth) -> dict[str, Any]:
    """In librdkafka's keys. Raises `StartError`."""
    settings: dict[str, Any] = {
        "bootstrap.servers": ",".join(brokers),
        "client.id": client_id,
        "reconnect.backoff.max.ms": 2000,
        "logger": _LIBRARY_LOG,
    }
    tls, sasl = tls or auth.tls, auth.sasl or auth.plain_text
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
        raise StartError("Kafka needs the extra `kafka`: install `agentcol[kafka]`") from None
