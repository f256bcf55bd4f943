"""What the HTTP and gRPC exporters share."""

import logging
import re
from collections.abc import Mapping
from importlib.metadata import version
from typing import Annotated, Any, Literal, TypeVar

from google.protobuf.message import DecodeError

from ...collector.config.types import Duration, doc, ignored
from ...collector.delivery.client import Headers, plain_headers
from ...collector.delivery.config import ExporterConfig
from ...collector.model.otlp.protobuf import LAYOUTS
from ...collector.model.records import Signal
from ...collector.network.auth import Auth
from ...collector.network.tls import ClientTls
from ...collector.plugins.components import Exporter

log = logging.getLogger("agentcol")

UNTUNED = ignored("connections are not tuned by hand")
_LONGEST_QUOTE = 500


class OtlpConfig(ExporterConfig, frozen=True, kw_only=True):
    headers: Annotated[Headers, doc("Sent with each request. Their values are never shown.")] = ()
    auth: Annotated[Auth | None, doc("An extension that adds the credentials.")] = None
    tls: Annotated[ClientTls, doc("Whom to trust, and the certificate for mutual TLS.")] = ClientTls()
    compression: Annotated[
        Literal["gzip", "none", "", "zstd", "snappy", "zlib", "deflate", "lz4"],
        doc("`gzip` or `none`. The Collector's other names give gzip, which every OTLP server must take."),
    ] = "gzip"
    timeout: Annotated[Duration, doc("How long one request may take. 0: no limit.")] = Duration.parse("30s")
    read_buffer_size: Annotated[int | None, UNTUNED] = None
    write_buffer_size: Annotated[int | None, UNTUNED] = None

    def __post_init__(self) -> None:
        plain_headers(self.headers)

    @property
    def compresses(self) -> bool:
        return self.compression not in ("none", "")


C = TypeVar("C", bound=OtlpConfig)


class OtlpExporter(Exporter[C]):
    async def start(self) -> None:
        self.user_agent = f"agentcol/{version('agentcol')}"
        self._authenticator = self.config.auth and self.config.auth.find(self.context)
        self._headers = plain_headers(self.config.headers)

    def headers(self) -> dict[str, str]:
        return self._headers | self._authenticator.headers() if self._authenticator else self._headers

    def rejected(self, signal: Signal, reply: bytes) -> int:
        """Read a reply's partial success. Some backends answer success with a body of their own."""
        layout = LAYOUTS[signal]
        try:
            response: Any = layout.response.FromString(reply)
        except DecodeError:
            return 0
        self.quote(response.partial_success.error_message)
        return getattr(response.partial_success, layout.rejected)

    def quote(self, text: str) -> None:
        """A backend's own words may repeat what it was sent, so they are logged only on request."""
        if text and log.isEnabledFor(logging.DEBUG):
            log.debug("%s: the backend said %r", self.context.id, _masked(text, self.headers())[:_LONGEST_QUOTE])


def _masked(text: str, headers: Mapping[str, str]) -> str:
    words = {word for value in headers.values() for word in value.split()}
    return re.sub("|".join(map(re.escape, sorted(words, key=len, reverse=True))), "[REDACTED]", text) if words else text
