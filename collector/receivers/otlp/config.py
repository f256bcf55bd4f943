"""The configuration of the `otlp` receiver, under the Collector's keys."""

from typing import Annotated, Literal

from msgspec import field

from ...config.types import ByteSize, Duration, Secret, Settings, doc, ignored
from ...model.records import Signal
from ...network.auth import Auth
from ...network.endpoint import Endpoint
from ...network.tls import ServerTls

EVENTS_PATH = "/v1/events"
STATUS_PATH = "/agentcol/status"
Compression = Literal["", "identity", "gzip", "zlib", "deflate", "zstd", "snappy", "x-snappy-framed", "lz4"]

_UNTUNED = ignored("connections are not tuned by hand")


class _Server(Settings, frozen=True):
    tls: Annotated[ServerTls | None, doc("Serve over TLS.")] = None
    auth: Annotated[Auth | None, doc("Take only the requests that an authenticator admits.")] = None
    read_timeout: Annotated[Duration, doc("How long a request's body may take to arrive.")] = Duration.parse("30s")
    transport: Annotated[Literal["tcp"], doc("Only TCP is served.")] = "tcp"
    include_metadata: Annotated[bool | None, ignored("a request's headers are not kept")] = None


class GrpcServerParameters(Settings, frozen=True):
    max_connection_idle: Annotated[Duration, doc("Close a connection with no call for this long.")] = Duration.parse(
        "5m"
    )
    max_connection_age: Annotated[Duration, doc("Ask a client to reconnect after this long.")] = Duration(0)
    max_connection_age_grace: Annotated[Duration, doc("How long its calls may then go on.")] = Duration(0)
    time: Annotated[Duration, doc("Ping a client that was silent for this long.")] = Duration.parse("2h")
    timeout: Annotated[Duration, doc("How long to wait for the ping's answer.")] = Duration.parse("20s")


class GrpcEnforcementPolicy(Settings, frozen=True):
    min_time: Annotated[Duration, doc("The least time that a client must leave between pings.")] = Duration.parse("5m")
    permit_without_stream: Annotated[bool, doc("Allow pings while no call is open.")] = False


class GrpcKeepalive(Settings, frozen=True):
    server_parameters: Annotated[GrpcServerParameters, doc("When connections end. `0` is never.")] = (
        GrpcServerParameters()
    )
    enforcement_policy: Annotated[GrpcEnforcementPolicy, doc("Limits on clients' pings.")] = GrpcEnforcementPolicy()


class GrpcConfig(_Server, frozen=True):
    endpoint: Annotated[Endpoint, doc("Where to listen. Port 0 takes a free one.")] = Endpoint("127.0.0.1", 4317)
    max_recv_msg_size_mib: Annotated[int, doc("The largest request, after decompression.", ge=1, le=2047)] = 64
    max_concurrent_streams: Annotated[int, doc("The most calls at once on one connection.", ge=1, lt=2**31)] = 100
    keepalive: Annotated[GrpcKeepalive, doc("Pings, and the life of a connection.")] = GrpcKeepalive()
    read_buffer_size: Annotated[int | None, _UNTUNED] = None
    write_buffer_size: Annotated[int | None, _UNTUNED] = None

    def __post_init__(self) -> None:
        if self.tls and self.tls.is_version_limited:
            raise ValueError("gRPC always allows TLS 1.2 and 1.3; `min_version` and `max_version` work on `http` only")


class Cors(Settings, frozen=True):
    allowed_origins: Annotated[tuple[str, ...], doc("The web pages that may send. `*` stands for any text.")] = ()
    allowed_headers: Annotated[tuple[str, ...], doc("Headers that they may set, beyond the usual ones.")] = ()
    exposed_headers: Annotated[tuple[str, ...], doc("Reply headers that they may read, beyond `Retry-After`.")] = ()
    max_age: Annotated[int, doc("The seconds for which a browser may remember the permission.", ge=0)] = 0


class HttpKeepalive(Settings, frozen=True):
    idle_timeout: Annotated[Duration, doc("Close a connection with no request for this long.")] = Duration.parse("2m")


class HttpConfig(_Server, frozen=True):
    endpoint: Annotated[Endpoint, doc("Where to listen. Port 0 takes a free one.")] = Endpoint("127.0.0.1", 4318)
    traces_url_path: Annotated[str, doc("The path that takes traces.")] = "/v1/traces"
    metrics_url_path: Annotated[str, doc("The path that takes metrics.")] = "/v1/metrics"
    logs_url_path: Annotated[str, doc("The path that takes logs.")] = "/v1/logs"
    cors: Annotated[Cors, doc("Which web pages may send. By default none may.")] = Cors()
    max_request_body_size: Annotated[ByteSize, doc("The largest body, after decompression.")] = ByteSize.parse("64MiB")
    compression_algorithms: Annotated[tuple[Compression, ...], doc("The encodings to take. Empty means all.")] = ()
    response_headers: Annotated[dict[str, Secret], doc("Added to every reply.")] = field(
        default_factory=dict[str, Secret]
    )
    read_header_timeout: Annotated[Duration, doc("How long a new connection may take to ask.")] = Duration.parse("10s")
    keepalive: Annotated[HttpKeepalive, doc("The life of a connection.")] = HttpKeepalive()
    idle_timeout: Annotated[Duration | None, doc("The older spelling of `keepalive.idle_timeout`.")] = None
    write_timeout: Annotated[Duration | None, _UNTUNED] = None
    keep_alives_enabled: Annotated[bool | None, _UNTUNED] = None

    def __post_init__(self) -> None:
        if len(self.paths.keys() - {EVENTS_PATH}) != len(Signal):
            raise ValueError(f"each signal needs a path of its own, other than {EVENTS_PATH}")
        if not 0 < self.max_request_body_size < 2**31:
            raise ValueError("`max_request_body_size` must be above 0 and below 2GiB")
        if not all((name + value.reveal()).isprintable() for name, value in self.response_headers.items()):
            raise ValueError("`response_headers` cannot hold line breaks or control characters")

    @property
    def paths(self) -> dict[str, Signal]:
        return {"/" + getattr(self, f"{signal}_url_path").strip("/"): signal for signal in Signal}


class Protocols(Settings, frozen=True):
    grpc: Annotated[GrpcConfig | None, doc("OTLP over gRPC. The bare key turns it on.")] = None
    http: Annotated[HttpConfig | None, doc("OTLP over HTTP, and `/v1/events`. The bare key turns it on.")] = None

    def __post_init__(self) -> None:
        if self.grpc is None and self.http is None:
            raise ValueError("name `grpc`, `http` or both")


class OtlpReceiverConfig(Settings, frozen=True):
    protocols: Annotated[Protocols, doc("What to serve. By default, both.")] = Protocols(GrpcConfig(), HttpConfig())
    max_bytes_in_flight: Annotated[
        ByteSize, doc("The size of all requests not yet answered, past which senders are told to retry.")
    ] = ByteSize.parse("128MiB")
