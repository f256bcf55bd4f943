"""A collector of one command's own: the user's configuration on free ports, with nothing kept afterwards."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..agents.health.terms import TakesTerms, Terms
from ..config.load import loads
from ..config.model import ComponentSpec, Configuration, type_of
from ..delivery.config import ExporterConfig
from ..model.records import Signal
from ..network.endpoint import Endpoint
from ..plugins.components import Component, StartError
from ..receivers.otlp.config import GrpcConfig, HttpConfig, OtlpReceiverConfig, Protocols
from .client import Connection, LaunchError
from .findings import Findings

T = TypeVar("T", bound=Component[Any])

FINDINGS = "findings"
_CHAIN = ("normalize", "identity", "redact", "assemble", "findings", "truncate", "health")
_FREE_PORT = Endpoint("127.0.0.1", 0)


def plain_configuration(onward: Connection | None) -> Configuration:
    """For a command that has no file. It keeps nothing, but may pass all on to another collector."""
    exporters: dict[str, object] = {}
    if onward:
        exporters["otlp_http"] = {"endpoint": onward.endpoint, "headers": onward.headers}
    pipeline = {"receivers": ["otlp"], "processors": _CHAIN, "exporters": list(exporters)}
    sections = {
        "receivers": {"otlp": None},
        "processors": dict.fromkeys(_CHAIN),
        "exporters": exporters,
        "service": {"pipelines": {"agents": pipeline}},
    }
    return loads(json.dumps(sections).replace("$", "$$"))


def with_terms(configuration: Configuration, terms: Terms) -> Configuration:
    """Raises `LaunchError`."""
    try:
        changed = {
            id: replace(spec, config=spec.config.with_terms(terms))
            for id, spec in configuration.processors.items()
            if isinstance(spec.config, TakesTerms)
        }
    except ValueError as error:
        raise LaunchError(str(error)) from None
    return replace(configuration, processors=configuration.processors | changed)


def make_private(configuration: Configuration, data_dir: Path, preferred_endpoint: str = "") -> Configuration:
    """It listens at the preferred URL if that is on loopback and free. Raises `LaunchError`."""
    listening = [id for id in configuration.receivers if type_of(id) == "otlp"]
    if not listening:
        raise LaunchError("the configuration needs an `otlp` receiver, for the command to send to")
    addresses = dict.fromkeys(listening, _FREE_PORT) | {listening[0]: _if_free(preferred_endpoint)}
    receivers = configuration.receivers | {
        id: replace(configuration.receivers[id], config=_plain(address)) for id, address in addresses.items()
    }
    exporters = {id: _on_free_ports(spec) for id, spec in configuration.exporters.items()}
    exporters[FINDINGS] = ComponentSpec(FINDINGS, Findings, ExporterConfig(signals=(Signal.TRACES, Signal.LOGS)))
    return replace(
        configuration,
        receivers=receivers,
        exporters=exporters,
        extensions={id: _on_free_ports(spec) for id, spec in configuration.extensions.items()},
        pipelines={
            name: replace(spec, exporters=(*spec.exporters, FINDINGS)) for name, spec in configuration.pipelines.items()
        },
        # As a member, it would take over partitions, and its command's run would be judged elsewhere.
        service=msgspec.structs.replace(configuration.service, cluster=None),
        data_dir=data_dir,
    )


def _plain(http: Endpoint) -> OtlpReceiverConfig:
    return OtlpReceiverConfig(Protocols(GrpcConfig(endpoint=_FREE_PORT), HttpConfig(endpoint=http)))


def _if_free(url: str) -> Endpoint:
    with suppress(ValueError, StartError):
        address = Endpoint.parse(url.removeprefix("http://"))
        if address.is_loopback:
            address.listen().close()
            return address
    return _FREE_PORT


def _on_free_ports(spec: ComponentSpec[T]) -> ComponentSpec[T]:
    fields = msgspec.structs.asdict(spec.config)
    freed = {name: _FREE_PORT for name, value in fields.items() if isinstance(value, Endpoint)}
    return replace(spec, config=msgspec.structs.replace(spec.config, **freed))
