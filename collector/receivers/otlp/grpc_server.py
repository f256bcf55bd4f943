"""The gRPC side."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import grpc

from ...model.otlp.protobuf import LAYOUTS
from ...model.records import Signal
from ...model.times import MILLISECOND
from ...network.endpoint import Endpoint
from ...network.reloading import Reloading
from ...network.tls import ServerTls
from ...plugins.components import StartError
from . import bodies
from .config import GrpcConfig
from .gate import Caller, Gate, export_response
from .places import Places
from .refusal import Reason, RefusalError

MAX_CONNECTIONS = 256
MAX_READING = 8
"""The library shows a message only once it is whole, so the memory of unfinished ones is bounded by their number."""

_GRACE_SECONDS = 5
_NEVER = 2**31 - 1
_CODES = {code.value[0]: code for code in grpc.StatusCode}
_SIGNALS = {
    f"/{service.full_name}/Export": signal
    for signal, layout in LAYOUTS.items()
    for service in layout.request.DESCRIPTOR.file.services_by_name.values()
}


class GrpcServer(grpc.GenericRpcHandler):
    def __init__(self, config: GrpcConfig, gate: Gate) -> None:
        self._config = config
        self._gate = gate
        self._authenticator = config.auth.find(gate.context) if config.auth else None
        self._reading = Places(MAX_READING)

    async def start(self) -> Endpoint:
        credentials = self._config.tls and self._credentials(self._config.tls)
        # The library's own error does not say why an address cannot be had.
        with self._config.endpoint.listen() as trial:
            address = Endpoint(Endpoint.of(trial).host, self._config.endpoint.port)
        self._server = grpc.aio.server(handlers=[self], options=list(_options(self._config).items()))
        try:
            if credentials:
                port = self._server.add_secure_port(str(address), credentials)
            else:
                port = self._server.add_insecure_port(str(address))
        except RuntimeError:
            raise StartError(f"cannot listen on {address} for gRPC") from None
        await self._server.start()
        return Endpoint(address.host, port)

    async def stop(self) -> None:
        await self._server.stop(_GRACE_SECONDS)

    def service(self, handler_call_details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        signal = _SIGNALS.get(handler_call_details.method)
        if signal is None:
            self._gate.report(RefusalError(Reason.WRONG_PATH, "the gRPC method is not one of OTLP's three"))
            return None
        # On the wire a stream of one is a unary call, and it lets the token be checked before the message is read.
        return grpc.stream_unary_rpc_method_handler(partial(self._export, signal))

    async def _export(self, signal: Signal, messages: AsyncIterator[bytes], call: Any) -> bytes:
        try:
            caller = Caller(self._authenticator, dict(call.invocation_metadata()))
            # A sender that hangs up must not free its share of memory while its batch still waits.
            return await asyncio.shield(self._store(signal, await self._read(messages), caller))
        except RefusalError as refusal:
            self._gate.report(refusal)
            return await call.abort(_CODES[refusal.reason.grpc_code], str(refusal))

    async def _read(self, messages: AsyncIterator[bytes]) -> bytes:
        timeout = self._config.read_timeout
        try:
            async with asyncio.timeout(timeout.seconds or None), self._reading.taken():
                body = await anext(messages, None)
        except TimeoutError:
            raise RefusalError(Reason.TOO_SLOW, f"its message took longer than {timeout} (`read_timeout`)") from None
        if body is None:
            limit = self._config.max_recv_msg_size_mib
            raise RefusalError(Reason.TOO_LARGE, f"its message is larger than {limit}MiB, or broke off")
        return body

    async def _store(self, signal: Signal, body: bytes, caller: Caller) -> bytes:
        with self._gate.reservation() as hold:
            hold(len(body))
            storing = self._gate.store(partial(bodies.from_protobuf, signal), body, caller)
            del body
            outcome = await storing
        return export_response(signal, outcome).SerializeToString()

    def _credentials(self, tls: ServerTls) -> grpc.ServerCredentials:
        def load() -> grpc.ServerCertificateConfiguration:
            tls.context()  # It names what is wrong with the files, which gRPC does not.
            pair = (tls.key() or b"", tls.certificate() or b"")
            return grpc.ssl_server_certificate_configuration([pair], tls.client_authorities())

        files = Reloading(load, tls.reload_seconds, self._gate.context)
        return grpc.dynamic_ssl_server_credentials(files.current(), files.current, bool(tls.client_ca_file))


def _options(config: GrpcConfig) -> dict[str, int]:
    life, pings = config.keepalive.server_parameters, config.keepalive.enforcement_policy
    durations = {
        "grpc.max_connection_idle_ms": life.max_connection_idle,
        "grpc.max_connection_age_ms": life.max_connection_age,
        "grpc.max_connection_age_grace_ms": life.max_connection_age_grace,
        "grpc.keepalive_time_ms": life.time,
        "grpc.keepalive_timeout_ms": life.timeout,
    }
    return {name: min(duration // MILLISECOND, _NEVER) or _NEVER for name, duration in durations.items()} | {
        "grpc.http2.min_ping_interval_without_data_ms": min(pings.min_time // MILLISECOND, _NEVER),
        "grpc.keepalive_permit_without_calls": int(pings.permit_without_stream),
        "grpc.max_receive_message_length": config.max_recv_msg_size_mib * 2**20,
        "grpc.max_concurrent_streams": config.max_concurrent_streams,
        "grpc.max_allowed_incoming_connections": MAX_CONNECTIONS,
        "grpc.server_handshake_timeout_ms": 10_000,
        # Else a second collector would share the port in silence, and get half of the data.
        "grpc.so_reuseport": 0,
    }
