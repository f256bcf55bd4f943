"""A collector of one command's own: the user's configuration on free ports, with nothing kept afterwards."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..agents.health.record import HealthRecord, health_records
from ..config.model import ComponentSpec, Configuration, type_of
from ..delivery.config import ExporterConfig
from ..model.otlp import protobuf
from ..model.records import Signal
from ..network.endpoint import Endpoint
from ..plugins.components import Component, Context, Exporter, StartError
from ..receivers.otlp.config import GrpcConfig, HttpConfig, OtlpReceiverConfig, Protocols
from .client import LaunchError

T = TypeVar("T", bound=Component[Any])

VERDICT = "verdict"
_FREE_PORT = Endpoint("127.0.0.1", 0)


class Verdict(Exporter[ExporterConfig]):
    """Keeps the latest health record of each run."""

    def __init__(self, config: ExporterConfig, context: Context) -> None:
        super().__init__(config, context)
        self.latest: dict[tuple[str, str], HealthRecord] = {}

    async def export(self, signal: Signal, request: bytes) -> int:
        for _, record in health_records(protobuf.decode(signal, request)):
            self.latest[record.agent, record.run] = record
        return 0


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
    exporters[VERDICT] = ComponentSpec(VERDICT, Verdict, ExporterConfig(signals=(Signal.LOGS,)))
    return replace(
        configuration,
        receivers=receivers,
        exporters=exporters,
        extensions={id: _on_free_ports(spec) for id, spec in configuration.extensions.items()},
        pipelines={
            name: replace(spec, exporters=(*spec.exporters, VERDICT)) for name, spec in configuration.pipelines.items()
        },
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
