"""The environment that points any OpenTelemetry SDK, and any script, at a collector."""

import shlex
from collections.abc import Mapping
from urllib.parse import quote, unquote, urlsplit

from ..agents import names
from ..network.endpoint import is_loopback
from .client import ENDPOINT_VARIABLE, Connection

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
PROTOCOL = "OTEL_EXPORTER_OTLP_PROTOCOL"
HEADERS = "OTEL_EXPORTER_OTLP_HEADERS"
RESOURCE = "OTEL_RESOURCE_ATTRIBUTES"
SIGNALS = ("TRACES", "LOGS", "METRICS")
PER_SIGNAL = tuple(
    f"OTEL_EXPORTER_OTLP_{signal}_{key}" for signal in SIGNALS for key in ("ENDPOINT", "PROTOCOL", "HEADERS")
)
"""These win over ours, and would send raw telemetry past the collector."""

_PROXIES = ("http_proxy", "https_proxy", "all_proxy")
_NO_PROXY = ("no_proxy", "NO_PROXY")


def exporter_variables(connection: Connection) -> dict[str, str]:
    variables = {
        **{f"OTEL_{signal}_EXPORTER": "otlp" for signal in SIGNALS},
        PROTOCOL: "http/protobuf",
        ENDPOINT: connection.endpoint,
    }
    if connection.token:
        variables[HEADERS] = format_pairs(connection.headers)
    return variables


def run_variables(connection: Connection, environ: Mapping[str, str]) -> dict[str, str]:
    run = {names.AGENT_NAME: connection.agent, names.RUN_ID: connection.run}
    return {
        **exporter_variables(connection),
        RESOURCE: format_pairs({**connection.resource, **run}),
        ENDPOINT_VARIABLE: connection.endpoint,
        "AGENTCOL_EVENTS_URL": connection.events_url,
        "AGENTCOL_AGENT_NAME": connection.agent,
        "AGENTCOL_RUN_ID": connection.run,
        **past_the_proxy(connection.endpoint, environ),
        **export_delays(connection, "OTEL_BSP_SCHEDULE_DELAY", "OTEL_BLRP_SCHEDULE_DELAY"),
    }


def export_delays(connection: Connection, *names: str) -> dict[str, str]:
    return dict.fromkeys(names, str(connection.export_delay_ms)) if connection.export_delay_ms else {}


def resource_in(environ: Mapping[str, str]) -> dict[str, str]:
    """The user's resource attributes, but for the two that `exec` sets itself."""
    pairs = parse_pairs(environ.get(RESOURCE, ""))
    return {key: value for key, value in pairs.items() if key not in (names.AGENT_NAME, names.RUN_ID)}


def parse_pairs(text: str) -> dict[str, str]:
    """OpenTelemetry's `key=value,key=value`."""
    pairs = (pair.partition("=") for pair in text.split(","))
    return {key.strip(): unquote(value.strip()) for key, equals, value in pairs if equals and key.strip()}


def format_pairs(pairs: Mapping[str, str]) -> str:
    return ",".join(f"{key}={quote(value, safe='/:@', errors='replace')}" for key, value in pairs.items())


def format_exports(variables: Mapping[str, str]) -> str:
    """Lines for a shell's profile."""
    return "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())


def past_the_proxy(endpoint: str, environ: Mapping[str, str]) -> dict[str, str]:
    """Many HTTP clients send even to loopback through a proxy, which would then get the raw telemetry."""
    host = urlsplit(endpoint).hostname or ""
    if not is_loopback(host) or not any(name.lower() in _PROXIES and value for name, value in environ.items()):
        return {}
    listed = (each.strip() for name in _NO_PROXY for each in environ.get(name, "").split(","))
    hosts = dict.fromkeys(filter(None, (*listed, host)))
    return dict.fromkeys(_NO_PROXY, "*" if "*" in hosts else ",".join(hosts))


def without_other_backends(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in PER_SIGNAL}
