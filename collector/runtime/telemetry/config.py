"""`service.telemetry`, in the shape that the OpenTelemetry Collector gives it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from ...config.types import Settings, doc, ignored
from ...delivery.client import Headers, is_http_url, plain_headers
from ...network.endpoint import Endpoint

_ONE_FORM = ignored("the log goes to standard error, in one form")


class LogsConfig(Settings, frozen=True, kw_only=True):
    level: Annotated[Literal["debug", "info", "warn", "warning", "error"], doc("The least that is logged.")] = "info"
    encoding: Annotated[Literal["console", "json"], doc("`json` writes one object a line.")] = "console"
    development: Annotated[bool | None, _ONE_FORM] = None
    disable_caller: Annotated[bool | None, _ONE_FORM] = None
    disable_stacktrace: Annotated[bool | None, _ONE_FORM] = None
    output_paths: Annotated[Any, _ONE_FORM] = None
    error_output_paths: Annotated[Any, _ONE_FORM] = None
    initial_fields: Annotated[Any, _ONE_FORM] = None
    processors: Annotated[Any, _ONE_FORM] = None
    sampling: Annotated[Any, ignored("one message is logged at most once a minute")] = None


_FIXED_NAMES = ignored("the metrics have fixed names and labels")


class PrometheusConfig(Settings, frozen=True, kw_only=True):
    host: Annotated[str, doc("The address to listen on.")] = "127.0.0.1"
    port: Annotated[int, doc("The port that serves `/metrics`.", ge=0, le=65535)] = 8888
    without_scope_info: Annotated[bool | None, _FIXED_NAMES] = None
    without_type_suffix: Annotated[bool | None, _FIXED_NAMES] = None
    without_units: Annotated[bool | None, _FIXED_NAMES] = None
    with_resource_constant_labels: Annotated[Any, _FIXED_NAMES] = None


class PullExporter(Settings, frozen=True, kw_only=True):
    prometheus: Annotated[PrometheusConfig, doc("Serve the metrics for Prometheus.")] = PrometheusConfig()


class PullReader(Settings, frozen=True, kw_only=True):
    exporter: Annotated[PullExporter, doc("How they are served.")] = PullExporter()


class OtlpConfig(Settings, frozen=True, kw_only=True):
    endpoint: Annotated[str, doc("A URL. Over HTTP, one without a path gets `/v1/metrics`.")]
    protocol: Annotated[Literal["http/protobuf", "grpc"], doc("The transport.")] = "http/protobuf"
    headers: Annotated[Headers, doc("Sent with each request.")] = ()
    compression: Annotated[Literal["gzip", "none"], doc("How requests are compressed.")] = "none"
    insecure: Annotated[bool, doc("No TLS, for an endpoint without a scheme.")] = False
    certificate: Annotated[Path | None, doc("The PEM file of the authority to trust.")] = None
    client_certificate: Annotated[Path | None, doc("The PEM certificate for mutual TLS.")] = None
    client_key: Annotated[Path | None, doc("Its PEM key.")] = None
    temporality_preference: Annotated[
        Literal["cumulative", "delta", "lowmemory"], doc("`delta` sends what a counter gained since the last time.")
    ] = "cumulative"
    timeout: Annotated[int, doc("The limit on one request, in milliseconds.", gt=0)] = 10_000

    def __post_init__(self) -> None:
        if not is_http_url(self.url):
            raise ValueError("`endpoint` must be a URL, such as http://localhost:4318")
        if (self.client_certificate is None) != (self.client_key is None):
            raise ValueError("`client_certificate` and `client_key` go together")
        plain_headers(self.headers)

    @property
    def url(self) -> str:
        return self.endpoint if "://" in self.endpoint else f"{'http' if self.insecure else 'https'}://{self.endpoint}"


class PushExporter(Settings, frozen=True, kw_only=True):
    otlp: Annotated[OtlpConfig, doc("Send the metrics over OTLP.")]


class PeriodicReader(Settings, frozen=True, kw_only=True):
    exporter: Annotated[PushExporter, doc("Where they go.")]
    interval: Annotated[int, doc("The time between two sends, in milliseconds.", gt=0)] = 60_000
    timeout: Annotated[int, doc("The limit on one send, in milliseconds.", gt=0)] = 30_000


class Reader(Settings, frozen=True, kw_only=True):
    pull: Annotated[PullReader | None, doc("Be scraped.")] = None
    periodic: Annotated[PeriodicReader | None, doc("Send at intervals.")] = None

    def __post_init__(self) -> None:
        if (self.pull is None) == (self.periodic is None):
            raise ValueError("a reader is either `pull` or `periodic`")


class MetricsConfig(Settings, frozen=True, kw_only=True):
    level: Annotated[
        Literal["none", "basic", "normal", "detailed"], doc("`none` turns the metrics off; the others give them all.")
    ] = "normal"
    readers: Annotated[tuple[Reader, ...], doc("Where the metrics go. Without a reader, no port is opened.")] = ()
    address: Annotated[Endpoint | None, doc("The older way to write a Prometheus reader.")] = None
    views: Annotated[Any, _FIXED_NAMES] = None


class TelemetryConfig(Settings, frozen=True, kw_only=True):
    logs: Annotated[LogsConfig, doc("The collector's own log.")] = LogsConfig()
    metrics: Annotated[MetricsConfig, doc("The collector's own metrics.")] = MetricsConfig()
    resource: Annotated[dict[str, str | None], doc("Resource attributes of those metrics; `null` removes one.")] = (
        msgspec.field(default_factory=dict[str, str | None])
    )
    traces: Annotated[Any, ignored("agentcol does not trace itself")] = None
