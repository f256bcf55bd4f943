"""The HTTP side's connections: how many there may be, and how long each may keep the collector waiting."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from typing import Any, cast

from aiohttp import web

from ...network.endpoint import Endpoint
from ...network.page import SILENT_LOG
from ...network.reloading import Reloading
from .config import HttpConfig
from .gate import Gate
from .http_routes import Routes
from .refusal import Reason, RefusalError

MAX_CONNECTIONS = 512

_GRACE_SECONDS = 5
_OTHER_PROTOCOLS = {
    b"PRI * HTTP/2": "gRPC was sent to the HTTP port; use the gRPC port, or OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf",
    b"\x16\x03": "TLS was sent to a port that serves plain HTTP; use http://, or set `tls`",
}


class HttpServer:
    def __init__(self, config: HttpConfig, gate: Gate) -> None:
        self._config = config
        self._gate = gate
        self._routes = Routes(config, gate)
        self._tls = config.tls and Reloading(config.tls.context, config.tls.reload_seconds, gate.context)
        self._server = web.Server(self._answer)
        self._tasks: set[asyncio.Task[None]] = set()
        self._waiting: dict[_Connection, None] = {}
        """The connections with no request in hand, the one that has waited longest first."""

    async def start(self) -> Endpoint:
        self._listener = self._config.endpoint.listen()
        self._listener.setblocking(False)
        self._tasks.add(asyncio.create_task(self._accept()))
        return Endpoint.of(self._listener)

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._listener.close()
        self._server.pre_shutdown()
        await self._server.shutdown(_GRACE_SECONDS)

    async def _accept(self) -> None:
        while True:
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError as error:
                self._gate.report(RefusalError(Reason.OVERLOADED, f"cannot take a connection: {error.strerror}"))
                await asyncio.sleep(0.1)
                continue
            if self._make_room():
                task = asyncio.create_task(self._connect(accepted))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
            else:
                accepted.close()
            await asyncio.sleep(0)

    def _make_room(self) -> bool:
        if len(self._server.connections) + len(self._tasks) <= MAX_CONNECTIONS:
            return True
        if not self._waiting:
            self._gate.report(RefusalError(Reason.OVERLOADED, f"{MAX_CONNECTIONS} connections are busy"))
            return False
        next(iter(self._waiting)).drop()
        return True

    async def _connect(self, accepted: socket.socket) -> None:
        connection = _Connection(self._server, self._config, self._waiting, self._gate.report)
        tls: dict[str, Any] = {}
        if self._tls:
            tls = {
                "ssl": self._tls.current(),
                "ssl_handshake_timeout": self._config.read_header_timeout.seconds or None,
            }
        try:
            await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, accepted, **tls)
        except ssl.SSLError as error:
            cause = (error.reason or "unknown").lower().replace("_", " ")
            self._gate.report(RefusalError(Reason.WRONG_PROTOCOL, f"the TLS handshake failed ({cause})"))
        except OSError:
            accepted.close()

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        connection = cast(_Connection, request.protocol)
        connection.stop_waiting()
        try:
            return await self._routes.answer(request)
        finally:
            idle = self._config.idle_timeout
            connection.wait((self._config.keepalive.idle_timeout if idle is None else idle).seconds)


class _Connection(web.RequestHandler):
    def __init__(
        self,
        server: web.Server,
        config: HttpConfig,
        waiting: dict["_Connection", None],
        report: Callable[[RefusalError], None],
    ) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(
            server, loop=loop, logger=SILENT_LOG, access_log=SILENT_LOG, auto_decompress=False, keepalive_timeout=86400
        )
        self._header_seconds = config.read_header_timeout.seconds
        self._waiting = waiting
        self._report = report
        self._timer: asyncio.TimerHandle | None = None
        self._is_new = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self.wait(self._header_seconds)

    def connection_lost(self, exc: BaseException | None) -> None:
        self.stop_waiting()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if self._is_new:
            self._is_new = False
            for opening, advice in _OTHER_PROTOCOLS.items():
                if data.startswith(opening):
                    self._report(RefusalError(Reason.WRONG_PROTOCOL, advice))
                    return self.drop()
        return super().data_received(data)

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        if status == Reason.UNDECODABLE.http_status:
            refusal = RefusalError(Reason.UNDECODABLE, "it is not valid HTTP/1.1, or a header is too long")
        else:
            refusal = RefusalError(Reason.FAILED, f"the collector failed with {type(exc).__name__}")
        self._report(refusal)
        return super().handle_error(request, status, None, str(refusal))

    def wait(self, seconds: float) -> None:
        """Drop the connection unless a request's headers are whole within that time."""
        if self.transport is not None:
            self._waiting[self] = None
            self._timer = asyncio.get_running_loop().call_later(seconds, self.drop) if seconds else None

    def stop_waiting(self) -> None:
        self._waiting.pop(self, None)
        if self._timer is not None:
            self._timer.cancel()

    def drop(self) -> None:
        self.stop_waiting()
        if self.transport is not None:
            self.transport.abort()
