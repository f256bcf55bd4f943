"""Starts and stops the servers that the configuration asks for."""

import asyncio
from typing import Protocol

from ...network.endpoint import Endpoint
from ...plugins.components import Context, Receiver
from .config import GrpcConfig, HttpConfig, OtlpReceiverConfig
from .gate import Gate


class _Server(Protocol):
    async def start(self) -> Endpoint: ...

    async def stop(self) -> None: ...


class OtlpReceiver(Receiver[OtlpReceiverConfig]):
    """Takes OTLP over gRPC and HTTP, and any runtime's JSON events on `POST /v1/events`."""

    Config = OtlpReceiverConfig

    def __init__(self, config: OtlpReceiverConfig, context: Context) -> None:
        super().__init__(config, context)
        self.addresses: dict[str, str] = {}
        """The `HOST:PORT` that `grpc` and `http` are bound to, once started."""
        self._servers: list[_Server] = []

    async def start(self) -> None:
        gate = Gate(self.intake, self.context, self.config.max_bytes_in_flight)
        try:
            if grpc := self.config.protocols.grpc:
                from .grpc_server import GrpcServer

                await self._serve("grpc", GrpcServer(grpc, gate), grpc)
            if http := self.config.protocols.http:
                from .http_server import HttpServer

                await self._serve("http", HttpServer(http, gate), http)
        except BaseException:
            await self.stop()
            raise

    async def stop(self) -> None:
        servers, self._servers = self._servers, []
        await asyncio.gather(*(server.stop() for server in servers))

    def describe(self) -> list[str]:
        grpc, http = self.config.protocols.grpc, self.config.protocols.http
        lines: list[str] = []
        if grpc:
            lines.append(f"OTLP/gRPC on {self.addresses.get('grpc', grpc.endpoint)}{_guards(grpc)}")
        if http:
            url = f"{'https' if http.tls else 'http'}://{self.addresses.get('http', http.endpoint)}"
            lines.append(f"OTLP/HTTP and /v1/events on {url}{_guards(http)}")
        return lines

    async def _serve(self, protocol: str, server: _Server, config: GrpcConfig | HttpConfig) -> None:
        address = await server.start()
        self.addresses[protocol] = str(address)
        self._servers.append(server)
        if not (address.is_loopback or config.auth or (config.tls and config.tls.client_ca_file)):
            self.context.stats.problem(
                self.context.id,
                f"anyone who reaches {address} can send to it; set `auth` or `tls.client_ca_file` on `{protocol}`",
            )


def _guards(config: GrpcConfig | HttpConfig) -> str:
    tls = config.tls and ("mutual TLS" if config.tls.client_ca_file else "TLS")
    guards = ", ".join(guard for guard in (tls, config.auth and "token required") if guard)
    return f" ({guards})" if guards else ""
