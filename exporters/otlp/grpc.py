"""The `otlp_grpc` exporter."""

import re
from typing import Annotated, Any, NamedTuple

import grpc
from google.protobuf.message import DecodeError
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status
from grpc import StatusCode

from ...collector.config.types import doc
from ...collector.delivery.client import plain_headers
from ...collector.delivery.errors import ExhaustedError, TooLargeError, UnsupportedSignalError
from ...collector.model.records import Signal
from ...collector.network.endpoint import is_loopback
from ...collector.network.reloading import Reloading
from ...collector.plugins.components import Context, PermanentError, RetryableError
from .bodies import Form, read_success
from .common import UNTUNED, OtlpConfig, OtlpExporter

_METHODS = {
    Signal.TRACES: "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    Signal.LOGS: "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
    Signal.METRICS: "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
}
_RETRYABLE = (
    StatusCode.CANCELLED,
    StatusCode.DEADLINE_EXCEEDED,
    StatusCode.ABORTED,
    StatusCode.OUT_OF_RANGE,
    StatusCode.UNAVAILABLE,
    StatusCode.DATA_LOSS,
)
_UNAUTHORIZED = (StatusCode.UNAUTHENTICATED, StatusCode.PERMISSION_DENIED)
# As the gRPC libraries of Go, Java, C, .NET and Rust word their size limits.
_TOO_LARGE = re.compile(r"larger than|too large|too big|exceeds (?:the )?maximum")
# What gRPC makes of a web server's answer over HTTP/2. With a 200 it sees only a stream that ends without a status.
_NOT_GRPC = re.compile(r"received http2 header with status|stream removed")
_ENDPOINT = re.compile(r"(?:(https?)://|dns:/{0,3})?(\[[\w:.%]+\]|[\w.-]+)(?::(\d{1,5}))?/?")
# gRPC gives its own failures as text alone, in the place where a backend's words may stand too.
_CAUSES = {
    "connection refused": "connection refused",
    "resol": "the host name is unknown",
    "certificate_verify_failed": "its certificate is not trusted",
    "hostname verification": "its certificate is for another name",
    "wrong_version_number": "it does not speak TLS; set `tls.insecure`",
    "handshake": "TLS failed",
    "http1.x": "it speaks HTTP, not gRPC; use `otlp_http`",
    "failed parsing http/2": "it does not speak gRPC; for an HTTP port, use `otlp_http`",
}


class GrpcConfig(OtlpConfig, frozen=True, kw_only=True):
    endpoint: Annotated[str, doc("`host:port`. TLS is on, unless it begins with `http://` or `tls.insecure` is set.")]
    authority: Annotated[str, doc("The `:authority` header, in place of the endpoint.")] = ""
    balancer_name: Annotated[str, doc("`round_robin` spreads requests over a name's addresses.")] = ""
    user_agent: Annotated[str, doc("How the exporter names itself, in place of `agentcol/VERSION`.")] = ""
    keepalive: Annotated[Any, UNTUNED] = None
    wait_for_ready: Annotated[bool | None, UNTUNED] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(re.fullmatch(r"[a-z0-9_.-]+", name) for name in plain_headers(self.headers)):
            raise ValueError("over gRPC, a header's name can hold only letters, digits, `-`, `_` and `.`")
        if self.balancer_name not in ("", "round_robin", "pick_first"):
            raise ValueError("`balancer_name` is `round_robin` or `pick_first`")
        if self.uses_tls and (self.tls.insecure_skip_verify or self.tls.is_version_limited):
            raise ValueError(
                "gRPC cannot skip verification or limit TLS versions here; trust the server with `tls.ca_file`"
                " (and `tls.server_name_override`), or use `otlp_http`"
            )

    @property
    def uses_tls(self) -> bool:
        scheme = self._parts()[1]
        return scheme == "https" if scheme else not self.tls.insecure

    @property
    def host(self) -> str:
        return self._parts()[2].strip("[]")

    @property
    def address(self) -> str:
        scheme, host, port = self._parts().groups()
        return f"{host}:{port or (80 if scheme == 'http' else 443)}"

    def _parts(self) -> re.Match[str]:
        match = _ENDPOINT.fullmatch(self.endpoint.strip())
        if match is None or not (match[1] or match[3]) or int(match[3] or 0) > 65535:
            raise ValueError("`endpoint` must be HOST:PORT without a path, such as otel.example.com:4317")
        return match


class _Certificates(NamedTuple):
    authorities: bytes | None
    key: bytes | None
    chain: bytes | None


class GrpcExporter(OtlpExporter[GrpcConfig]):
    """Sends OTLP over gRPC."""

    Config = GrpcConfig

    def __init__(self, config: GrpcConfig, context: Context) -> None:
        super().__init__(config, context)
        self._certificates: Reloading[_Certificates] | None = None
        self._channels: dict[Signal, tuple[grpc.aio.Channel, _Certificates | None]] = {}

    async def start(self) -> None:
        await super().start()
        if self.config.uses_tls:
            self._certificates = Reloading(self._read, self.config.tls.reload_interval.seconds, self.context)

    async def stop(self) -> None:
        for channel, _ in self._channels.values():
            await channel.close(None)

    def describe(self) -> list[str]:
        return [f"OTLP/gRPC to {self.config.address}{' (TLS)' if self.config.uses_tls else ''}"]

    async def export(self, signal: Signal, request: bytes) -> int:
        channel = await self._channel(signal)
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(_METHODS[signal])
        headers = self.headers().items()
        metadata = tuple((name, value.encode() if name.endswith("-bin") else value) for name, value in headers)
        try:
            reply = await call(request, timeout=self.config.timeout.seconds or None, metadata=metadata)
        except grpc.aio.AioRpcError as error:
            details = error.details() or ""
            if unreachable := _unreachable(error.code(), details.lower()):
                raise RetryableError(f"cannot reach {self.config.address}: {unreachable}") from None
            raise await self.quoting(self._refusal(signal, error), details) from None
        success = read_success(signal, reply)
        if success.form is Form.OTHER:
            raise self.not_otlp("the backend answered OK with a message of its own", signal)
        return await self.settle(signal, success)

    async def _channel(self, signal: Signal) -> grpc.aio.Channel:
        """Each signal has its own, so that renewed certificates replace it while no call is open."""
        current = self._certificates and self._certificates.current()
        channel, used = self._channels.get(signal, (None, None))
        if channel and used == current:
            return channel
        if channel:
            await channel.close(None)
        channel = self._connect(current)
        self._channels[signal] = channel, current
        return channel

    def _read(self) -> _Certificates:
        tls = self.config.tls
        # gRPC takes any bytes, and fails only on connecting; this names what is wrong with them.
        tls.context()
        return _Certificates(tls.authorities(), tls.key(), tls.certificate())

    def _connect(self, certificates: _Certificates | None) -> grpc.aio.Channel:
        config = self.config
        options = {
            "grpc.primary_user_agent": config.user_agent or self.user_agent,
            "grpc.default_authority": config.authority,
            "grpc.ssl_target_name_override": config.tls.server_name_override,
            "grpc.lb_policy_name": config.balancer_name,
            # By its own back-off, gRPC would fail calls for up to two minutes after the backend is back.
            "grpc.initial_reconnect_backoff_ms": 100,
            "grpc.max_reconnect_backoff_ms": 1000,
            "grpc.enable_http_proxy": int(not is_loopback(config.host)),
            "grpc.use_local_subchannel_pool": 1,
        }
        chosen = [(name, value) for name, value in options.items() if value != ""]
        compression = grpc.Compression.Gzip if config.compresses else None
        if certificates is None:
            return grpc.aio.insecure_channel(f"dns:///{config.address}", chosen, compression)
        credentials = grpc.ssl_channel_credentials(*certificates)
        return grpc.aio.secure_channel(f"dns:///{config.address}", credentials, chosen, compression)

    def _refusal(self, signal: Signal, error: grpc.aio.AioRpcError) -> Exception:
        code, delay, details = error.code(), _retry_delay(error), (error.details() or "").lower()
        message = f"the backend answered {code.name}"
        if code in _RETRYABLE or (code is StatusCode.RESOURCE_EXHAUSTED and delay is not None):
            return RetryableError(message, delay or 0)
        if code is StatusCode.RESOURCE_EXHAUSTED:
            return TooLargeError(message) if _TOO_LARGE.search(details) else ExhaustedError(message)
        if code in _UNAUTHORIZED:
            return self.unauthorized(message)
        if _NOT_GRPC.match(details):
            return self.not_otlp("the backend answered as a web server does", signal)
        return UnsupportedSignalError(message) if code is StatusCode.UNIMPLEMENTED else PermanentError(message)


def _unreachable(code: StatusCode, details: str) -> str:
    """The cause, if the failure is gRPC's own and no backend has answered."""
    if code is StatusCode.DEADLINE_EXCEEDED:
        return "no answer within the `timeout`"
    if code is StatusCode.UNAVAILABLE and details.startswith(("failed to connect", "dns ", "errors resolving")):
        return next((cause for mark, cause in _CAUSES.items() if mark in details), "the connection failed")
    return ""


def _retry_delay(error: grpc.aio.AioRpcError) -> float | None:
    """None if the status holds no `RetryInfo`."""
    status: Any = error.trailing_metadata().get("grpc-status-details-bin", b"")
    info = RetryInfo()
    try:
        found = any(detail.Unpack(info) for detail in Status.FromString(status).details)
    except DecodeError:
        return None
    return info.retry_delay.ToNanoseconds() / 1e9 if found else None
