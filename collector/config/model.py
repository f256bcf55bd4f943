"""A configuration that has been read and checked."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar

from ..agents.hashing import Hasher
from ..cluster.config import ClusterConfig
from ..model.records import Signal
from ..plugins.components import Component, Context, Exporter, Extension, Processor, Receiver
from ..runtime.telemetry.config import TelemetryConfig
from .types import Secret, Settings, doc

T = TypeVar("T", bound=Component[Any], covariant=True)


def type_of(id: str) -> str:
    return id.partition("/")[0]


class PipelineConfig(Settings, frozen=True, kw_only=True):
    receivers: Annotated[tuple[str, ...], doc("The receivers that feed it.")] = ()
    processors: Annotated[tuple[str, ...], doc("The processors, in the order in which they run.")] = ()
    exporters: Annotated[tuple[str, ...], doc("The exporters that each get all of its output.")] = ()


class ServiceConfig(Settings, frozen=True, kw_only=True):
    pipelines: Annotated[
        dict[str, PipelineConfig],
        doc("By name. One named `traces`, `logs` or `metrics` takes in that signal; any other takes in all three."),
    ]
    extensions: Annotated[tuple[str, ...], doc("The extensions to start.")] = ()
    pseudonym_key: Annotated[
        Secret | None,
        doc("The key of pseudonyms and fingerprints; give a fleet the same one. Unset, one is made at first start."),
    ] = None
    cluster: Annotated[ClusterConfig | None, doc("Act as one with other collectors, through Kafka.")] = None
    telemetry: Annotated[TelemetryConfig, doc("The collector's own logs and metrics.")] = TelemetryConfig()

    def __post_init__(self) -> None:
        if not self.pipelines:
            raise ValueError("`pipelines` must hold at least one pipeline")
        if self.pseudonym_key and not self.pseudonym_key.reveal():
            raise ValueError("`pseudonym_key` is empty; leave it out to have one made")
        if self.cluster and not self.pseudonym_key:
            raise ValueError("a `cluster` needs `pseudonym_key`, so that all members make the same ids")

    def hasher(self, make_key: Callable[[], str]) -> Hasher:
        """`make_key` is asked only if no key is configured."""
        return Hasher((self.pseudonym_key.reveal() if self.pseudonym_key else make_key()).encode())


@dataclass(frozen=True, slots=True)
class ComponentSpec(Generic[T]):
    id: str
    factory: type[T]
    config: Any
    """An instance of `factory.Config`."""

    def build(self, context: Context) -> T:
        return self.factory(self.config, context)


@dataclass(frozen=True, slots=True)
class PipelineSpec:
    signals: tuple[Signal, ...]
    """The signals that it takes in."""
    receivers: tuple[str, ...]
    processors: tuple[str, ...]
    exporters: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Configuration:
    """It holds only the components that are in use."""

    receivers: dict[str, ComponentSpec[Receiver[Any]]]
    processors: dict[str, ComponentSpec[Processor[Any]]]
    exporters: dict[str, ComponentSpec[Exporter[Any]]]
    extensions: dict[str, ComponentSpec[Extension[Any]]]
    pipelines: dict[str, PipelineSpec]
    service: ServiceConfig
    warnings: list[str]
    data_dir: Path
    """That of a `file_storage` extension, else the usual one."""
    fsync: bool = False
    """A commit must reach the disk itself, and so outlast a power cut."""
