"""What the HTTP and gRPC exporters share."""

import asyncio
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Literal, TypeVar

from ...collector.config.types import Duration, doc, ignored
from ...collector.delivery.client import Headers, plain_headers
from ...collector.delivery.config import ExporterConfig
from ...collector.delivery.errors import MisconfiguredError, PartlyRejectedError, UnsupportedSignalError
from ...collector.model.records import Signal
from ...collector.network.auth import Auth
from ...collector.network.tls import ClientTls
from ...collector.plugins.components import Exporter, PermanentError
from .bodies import Form, Success
from .quotes import quote

UNTUNED = ignored("connections are not tuned by hand")


class OtlpConfig(ExporterConfig, frozen=True, kw_only=True):
    headers: Annotated[Headers, doc("Sent with each request. Their values are never shown.")] = ()
    auth: Annotated[Auth | None, doc("An extension that adds the credentials.")] = None
    tls: Annotated[ClientTls, doc("Whom to trust, and the certificate for mutual TLS.")] = ClientTls()
    compression: Annotated[
        Literal["gzip", "none", "", "zstd", "snappy", "zlib", "deflate", "lz4"],
        doc("`gzip` or `none`. The Collector's other names give gzip, which every OTLP server must take."),
    ] = "gzip"
    timeout: Annotated[Duration, doc("How long one request may take. 0: no limit.")] = Duration.parse("30s")
    when_unauthorized: Annotated[
        Literal["keep", "drop"], doc("What becomes of the data while the backend refuses the credentials.")
    ] = "keep"
    read_buffer_size: Annotated[int | None, UNTUNED] = None
    write_buffer_size: Annotated[int | None, UNTUNED] = None

    def __post_init__(self) -> None:
        plain_headers(self.headers)

    @property
    def compresses(self) -> bool:
        return self.compression not in ("none", "")


C = TypeVar("C", bound=OtlpConfig)


class OtlpExporter(Exporter[C]):
    _doubted = False

    async def start(self) -> None:
        self.user_agent = f"agentcol/{version('agentcol')}"
        self._authenticator = self.config.auth and self.config.auth.find(self.context)
        self._headers = plain_headers(self.config.headers)

    async def probe(self) -> None:
        """An empty request is legal. A backend that takes only some of the signals has not failed."""
        *others, last = self.config.signals
        for signal in others:
            with suppress(UnsupportedSignalError):
                await self.export(signal, b"")
                return
        await self.export(last, b"")

    def headers(self) -> dict[str, str]:
        return self._headers | self._authenticator.headers() if self._authenticator else self._headers

    def credentials(self) -> list[str]:
        return list(self.headers().values())

    async def settle(self, signal: Signal, success: Success) -> int:
        """Raises `PartlyRejectedError`."""
        if success.rejected > 0:
            raise await self.quoting(PartlyRejectedError(success.rejected), success.message)
        if success.message:
            self.context.stats.problem(
                self.context.id, f"the backend took the {signal}, with a warning", await self._said(success.message)
            )
        if success.form is Form.ACKNOWLEDGEMENT and not self._doubted:
            self._doubted = True
            self.context.stats.problem(
                self.context.id,
                "the backend acknowledges in a form of its own, not OTLP's; check that the data arrives",
            )
        return 0

    def unauthorized(self, message: str) -> Exception:
        if self.config.when_unauthorized == "drop":
            return PermanentError(message)
        return MisconfiguredError(f"{message}: NOTHING IS DELIVERED until it accepts the credentials")

    def not_otlp(self, message: str, signal: Signal) -> Exception:
        advice = "check the endpoint" if signal is Signal.TRACES else "check the endpoint and the exporter's `signals:`"
        return MisconfiguredError(f"{message}, which is no OTLP answer: NO {signal.upper()} ARE DELIVERED; {advice}")

    async def quoting(self, error: Exception, words: str) -> Exception:
        if said := await self._said(words):
            error.add_note(said)
        return error

    async def _said(self, words: str) -> str:
        if not words.strip():
            return ""
        try:
            return f'it said "{await asyncio.to_thread(quote, words, self.credentials())}"'
        except Exception as error:
            # Words that cannot be redacted are left out, and must not change what becomes of the data.
            self.context.stats.fault(self.context.id, error)
            return ""
