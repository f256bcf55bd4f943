"""`--to URL`: an OTLP exporter from a URL and the standard `OTEL_EXPORTER_OTLP_*` variables."""

import socket
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from ..config.model import ComponentSpec, Configuration
from ..config.types import Duration, Secret
from ..model.records import Signal
from ..model.times import MILLISECOND
from ..network.endpoint import Endpoint
from ..network.tls import ClientTls
from ..plugins.components import Exporter
from ..plugins.registry import Group, available

_DEFAULT_PORTS = {"http": 80, "https": 443, "grpc": 4317, "grpcs": 443}
_UNSPECIFIED = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_VARIABLES = ("HEADERS", "TIMEOUT", "COMPRESSION", "PROTOCOL", "CERTIFICATE", "CLIENT_CERTIFICATE", "CLIENT_KEY")


def targets(url: str, environ: Mapping[str, str]) -> list[ComponentSpec[Exporter[Any]]]:
    """One exporter, or one a signal where their variables differ. Raises `ValueError`, which quotes no value."""
    parts = _parse(url)
    type = "otlp_grpc" if parts.scheme.startswith("grpc") else "otlp_http"
    factory = available(Group.EXPORTERS)[type].load()
    # A URL that ends as one signal's does is meant for that signal alone.
    named = [signal for signal in Signal if parts.path.rstrip("/").endswith(f"/v1/{signal}")]
    variables = {signal: _variables(signal, environ) for signal in named or Signal}
    first, *others = variables.values()
    if all(other == first for other in others):
        groups = {f"{type}/to": tuple(variables)}
    else:
        groups = {f"{type}/to-{signal}": (signal,) for signal in variables}
    key = f"{named[0]}_endpoint" if named else "endpoint"
    return [
        ComponentSpec(id, factory, factory.Config(signals=signals, **_settings(parts, key, variables[signals[0]])))
        for id, signals in groups.items()
    ]


def with_target(configuration: Configuration, url: str, environ: Mapping[str, str]) -> Configuration:
    """Add the URL's exporters to every pipeline. Raises `ValueError`."""
    added = {spec.id: spec for spec in targets(url, environ)}
    if taken := added.keys() & configuration.exporters.keys():
        raise ValueError(f"the configuration has an exporter `{min(taken)}` of its own; rename that")
    parts = _parse(url)
    if any(_reaches(parts, endpoint) for endpoint in _listeners(configuration)):
        raise ValueError("that is agentcol's own address, so the data would go round in a circle; name a backend's")
    pipelines = {name: replace(p, exporters=(*p.exporters, *added)) for name, p in configuration.pipelines.items()}
    return replace(configuration, exporters=configuration.exporters | added, pipelines=pipelines)


def _parse(url: str) -> SplitResult:
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise ValueError("expected a URL that begins with http://, https://, grpc:// or grpcs://")


def _port(parts: SplitResult) -> int:
    return parts.port or _DEFAULT_PORTS[parts.scheme]


def _variables(signal: Signal, environ: Mapping[str, str]) -> dict[str, str]:
    """A signal's own form wins, and an empty value counts as unset."""
    return {
        name: environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}", "").strip()
        or environ.get(f"OTEL_EXPORTER_OTLP_{name}", "").strip()
        for name in _VARIABLES
    }


def _settings(parts: SplitResult, endpoint_key: str, variables: Mapping[str, str]) -> dict[str, Any]:
    settings: dict[str, Any] = {
        "headers": _headers(variables["HEADERS"]),
        "compression": variables["COMPRESSION"].lower() or "gzip",
        "tls": ClientTls(
            insecure=parts.scheme == "grpc",
            ca_file=variables["CERTIFICATE"],
            cert_file=variables["CLIENT_CERTIFICATE"],
            key_file=variables["CLIENT_KEY"],
        ),
    }
    if settings["compression"] not in ("gzip", "none"):
        raise ValueError("OTEL_EXPORTER_OTLP_COMPRESSION must be gzip or none")
    if timeout := variables["TIMEOUT"]:
        if not timeout.isdecimal() or len(timeout) > 9:
            raise ValueError("OTEL_EXPORTER_OTLP_TIMEOUT must be a whole number of milliseconds")
        settings["timeout"] = Duration(int(timeout) * MILLISECOND)
    if parts.scheme.startswith("grpc"):
        return settings | {"endpoint": parts.netloc + ("" if parts.port else f":{_port(parts)}") + parts.path}
    encoding = "json" if variables["PROTOCOL"].lower() == "http/json" else "proto"
    return settings | {endpoint_key: parts.geturl(), "encoding": encoding}


def _headers(text: str) -> dict[str, Secret]:
    pairs = [pair.partition("=") for pair in text.split(",") if pair.strip()]
    if not all(name.strip() and equals for name, equals, _ in pairs):
        raise ValueError("OTEL_EXPORTER_OTLP_HEADERS must have the form name=value,name=value")
    return {unquote(name).strip(): Secret(unquote(value)) for name, _, value in pairs}


def _listeners(configuration: Configuration) -> list[Endpoint]:
    protocols = [getattr(spec.config, "protocols", None) for spec in configuration.receivers.values()]
    servers = [getattr(each, name, None) for each in protocols for name in ("grpc", "http")]
    return [server.endpoint for server in servers if server]


def _reaches(parts: SplitResult, listener: Endpoint) -> bool:
    if _port(parts) != listener.port:
        return False
    aimed = {_UNSPECIFIED.get(address, address) for address in _resolve(parts.hostname or "")}
    if listener.host in ("", *_UNSPECIFIED):
        return any(map(_is_local, aimed))
    return bool(aimed & _resolve(listener.host))


def _resolve(host: str) -> set[str]:
    try:
        return {str(found[4][0]) for found in socket.getaddrinfo(host, None)}
    except (OSError, ValueError):
        return set()


def _is_local(address: str) -> bool:
    """Only an address of this machine can be bound."""
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind((address, 0))
    except OSError:
        return False
    return True
