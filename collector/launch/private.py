"""A collector of one command's own: the user's configuration on free ports, with nothing kept afterwards."""

import asyncio
import json
import signal
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from ..agents import names
from ..agents.health.terms import TakesTerms, Terms
from ..config.load import loads
from ..config.model import ComponentSpec, Configuration, type_of
from ..delivery.config import ExporterConfig
from ..delivery.dispatch import Undelivered
from ..model.records import Signal
from ..network.endpoint import Endpoint
from ..plugins.components import Component, StartError
from ..receivers.otlp.config import GrpcConfig, HttpConfig, OtlpReceiverConfig, Protocols
from ..runtime.running import DRAIN_SECONDS, Collector
from .client import Connection, LaunchError
from .observer import Observer
from .signals import Signals

T = TypeVar("T", bound=Component[Any])

_OBSERVER = "exec"
_CHAIN = ("normalize", "identity", "redact", "assemble", "findings", "truncate", "health")
# An empty list of observations says that `health` has judged these calls here, so the next collector need not warn.
_MARK_AS_JUDGED = {
    "include": {"match_type": "regexp", "span_names": [".*"], "attributes": [{"key": names.SOURCE}]},
    "actions": [{"action": "insert", "key": names.OBSERVATIONS, "value": ""}],
}
_FREE_PORT = Endpoint("127.0.0.1", 0)


class Ending(NamedTuple):
    code: int
    observer: Observer
    undelivered: Undelivered
    ran_over_budget: bool
    """That was known while the command still ran."""


async def with_private_collector(
    configuration: Configuration,
    command: Callable[[str, asyncio.Event], Awaitable[int]],
    signals: Signals,
    preferred_endpoint: str = "",
) -> Ending:
    """`command` is given the collector's address, and an event that is set once a run is over its budget.

    Raises `StartError` or `LaunchError`.
    """
    with tempfile.TemporaryDirectory(prefix="agentcol-") as data_dir:
        collector = Collector(_make_private(configuration, Path(data_dir), preferred_endpoint), ephemeral=True)
        await collector.start()
        observer = collector.exporters[_OBSERVER]
        assert isinstance(observer, Observer)
        patient = False
        try:
            code = await command(f"http://{collector.addresses['http']}", observer.over_budget)
            ran_over_budget = observer.over_budget.is_set()
            # With the terminal gone, nobody awaits a long probe.
            patient = signal.SIGHUP not in signals.received
        finally:
            with signals.routed(lambda _: collector.hurry()):
                undelivered = await collector.stop(None if patient else DRAIN_SECONDS, patient=patient)
    return Ending(code, observer, undelivered, ran_over_budget)


def plain_configuration(onward: Connection | None) -> Configuration:
    """For a command that has no file. It keeps nothing, but may pass all on to another collector."""
    processors: dict[str, Any] = {name: {} for name in _CHAIN}
    exporters: dict[str, object] = {}
    if onward:
        processors["attributes/judged"] = _MARK_AS_JUDGED
        exporters["otlp_http"] = {"endpoint": onward.endpoint, "headers": onward.headers}
    pipeline = {"receivers": ["otlp"], "processors": list(processors), "exporters": list(exporters)}
    sections = {
        "receivers": {"otlp": None},
        "processors": processors,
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


def _make_private(configuration: Configuration, data_dir: Path, preferred_endpoint: str = "") -> Configuration:
    """It listens at the preferred URL if that is on loopback and free. Raises `LaunchError`."""
    listening = [id for id in configuration.receivers if type_of(id) == "otlp"]
    if not listening:
        raise LaunchError("the configuration needs an `otlp` receiver, for the command to send to")
    addresses = dict.fromkeys(listening, _FREE_PORT) | {listening[0]: _if_free(preferred_endpoint)}
    receivers = configuration.receivers | {
        id: replace(configuration.receivers[id], config=_plain(address)) for id, address in addresses.items()
    }
    exporters = {id: _on_free_ports(spec) for id, spec in configuration.exporters.items()}
    exporters[_OBSERVER] = ComponentSpec(_OBSERVER, Observer, ExporterConfig(signals=(Signal.TRACES, Signal.LOGS)))
    return replace(
        configuration,
        receivers=receivers,
        exporters=exporters,
        extensions={id: _on_free_ports(spec) for id, spec in configuration.extensions.items()},
        pipelines={
            name: replace(spec, exporters=(*spec.exporters, _OBSERVER))
            for name, spec in configuration.pipelines.items()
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
