"""The environment that points any OpenTelemetry SDK, and any script, at a collector."""

from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from ..agents import names
from ..network.endpoint import is_loopback
from .client import Connection

_SIGNALS = ("TRACES", "LOGS", "METRICS")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_NO_PROXY = ("no_proxy", "NO_PROXY")


def exporter_variables(connection: Connection) -> dict[str, str]:
    variables = {
        **{f"OTEL_{signal}_EXPORTER": "otlp" for signal in _SIGNALS},
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        "OTEL_EXPORTER_OTLP_ENDPOINT": connection.endpoint,
    }
    if connection.token:
        variables["OTEL_EXPORTER_OTLP_HEADERS"] = f"Authorization={quote(f'Bearer {connection.token}', safe='')}"
    return variables


def run_variables(connection: Connection, environ: Mapping[str, str]) -> dict[str, str]:
    ours = {names.AGENT_NAME: connection.agent, names.RUN_ID: connection.run}
    theirs = environ.get("OTEL_RESOURCE_ATTRIBUTES", "").split(",")
    pairs = [pair for pair in theirs if pair.strip() and pair.partition("=")[0].strip() not in ours]
    pairs += (f"{key}={quote(value, safe='')}" for key, value in ours.items())
    return {
        **exporter_variables(connection),
        "OTEL_RESOURCE_ATTRIBUTES": ",".join(pairs),
        "AGENTCOL_ENDPOINT": connection.endpoint,
        "AGENTCOL_EVENTS_URL": connection.events_url,
        "AGENTCOL_AGENT_NAME": connection.agent,
        "AGENTCOL_RUN_ID": connection.run,
        **_past_the_proxy(urlsplit(connection.endpoint).hostname or "", environ),
    }


def _past_the_proxy(host: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Many HTTP clients send even to loopback through a proxy, which would then get the raw telemetry."""
    if not is_loopback(host) or not any(name.lower() in _PROXIES and value for name, value in environ.items()):
        return {}
    listed = (each.strip() for name in _NO_PROXY for each in environ.get(name, "").split(","))
    hosts = dict.fromkeys(filter(None, (*listed, host)))
    return dict.fromkeys(_NO_PROXY, "*" if "*" in hosts else ",".join(hosts))


def without_other_backends(environ: Mapping[str, str]) -> dict[str, str]:
    """A signal's own variables win over ours, and would send raw telemetry past the collector."""
    overriding = tuple(
        f"OTEL_EXPORTER_OTLP_{signal}_{key}" for signal in _SIGNALS for key in ("ENDPOINT", "PROTOCOL", "HEADERS")
    )
    return {name: value for name, value in environ.items() if name not in overriding}
