"""Reading a configuration file."""

from collections.abc import Collection, Mapping
from importlib.resources import files
from pathlib import Path

from ..plugins.registry import Group
from ..runtime.storage import paths
from .built_in import Batching, FileStorage, MemoryLimiter
from .convert import Converter, unknown_key
from .document import MAX_BYTES, DocumentError, Node, parse
from .model import Configuration, PipelineSpec, ServiceConfig
from .parts import Part, whole
from .problems import ConfigError, Problems, nearest
from .sections import BASES, Section
from .wiring import Wiring, signals_of

__all__ = ["ConfigError", "load", "loads"]

_SECTIONS = [*BASES, "service"]
_NO_SERVICE = (
    "service: `pipelines` must be set. A file replaces the whole default configuration,"
    " so put these settings in a copy of config/default.yaml"
)


def load(
    path: Path | None, needs: Collection[Group] = (), *, thorough: bool = False, part: Part = whole
) -> Configuration:
    """Read a file, or the default configuration. Raises `ConfigError`."""
    if path is None:
        return loads(files("agentcol.config").joinpath("default.yaml").read_bytes(), "default.yaml", needs, part=part)
    try:
        with path.open("rb") as stream:
            source = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError([f"{path}: cannot read the file: {error.strerror}"]) from None
    return loads(source, str(path), needs, thorough=thorough, part=part)


def loads(
    text: str | bytes,
    name: str = "config.yaml",
    needs: Collection[Group] = (),
    *,
    thorough: bool = False,
    part: Part = whole,
) -> Configuration:
    """Raises `ConfigError`.

    `needs` names the lists that no pipeline may leave empty. `thorough` imports and checks unused components too.
    """
    problems = Problems(name)
    try:
        nodes = _top_level(part(parse(text, problems)), problems)
    except DocumentError as error:
        raise ConfigError([f"{name}:{error.line}: {error}"]) from None
    sections = {group: Section(group, nodes.get(group), problems) for group in BASES}
    service_node = nodes.get("service", Node("", 1))
    if "service" in nodes:
        service = Converter(problems).struct(service_node, ServiceConfig, "service")
    else:
        service = None
        problems.error(1, _NO_SERVICE)
    if service:
        Wiring(service_node, sections, problems).check(service, needs)
        for section in sections.values():
            section.check_unused(read=thorough)
    else:
        # Which are in use is not known, and their faults should be reported now too.
        for section in sections.values():
            for id in section.defined:
                section.read(id)
    storage = _storage(sections[Group.EXTENSIONS], problems)
    problems.raise_errors()
    assert service
    return _configuration(sections, service, storage, problems.warnings())


def _top_level(root: Node, problems: Problems) -> dict[str, Node]:
    if not isinstance(root.value, dict):
        found = "the file is empty" if root.is_null else "this is not a configuration"
        raise DocumentError(root.line, f"{found}; expected the sections {', '.join(_SECTIONS)}")
    nodes = dict(root.value)
    for key, node in root.value.items():
        if key == "connectors":
            if node.value:
                problems.error(node.line, "agentcol has no connectors")
        elif key not in _SECTIONS:
            problems.error(node.line, unknown_key(key, _SECTIONS))
            # Read it as what was meant, or each use of its components would be one more error.
            nodes.setdefault(nearest(key, _SECTIONS) or key, node)
    return nodes


def _storage(extensions: Section, problems: Problems) -> FileStorage:
    stores = {id: config for id, config in extensions.built_in.items() if isinstance(config, FileStorage)}
    first = next(iter(stores.values()), FileStorage())
    for id, other in stores.items():
        if (other.directory, other.fsync) != (first.directory, first.fsync):
            problems.warn(extensions.defined[id].line, "there is one data directory: the first `file_storage` decides")
    return first


def _configuration(
    sections: Mapping[Group, Section], service: ServiceConfig, storage: FileStorage, warnings: list[str]
) -> Configuration:
    processors = sections[Group.PROCESSORS]
    receivers, exporters = sections[Group.RECEIVERS].specs, sections[Group.EXPORTERS].specs
    pipelines: dict[str, PipelineSpec] = {}
    for name, pipeline in service.pipelines.items():
        running = tuple(id for id in pipeline.processors if id in processors.specs)
        pipelines[name] = PipelineSpec(signals_of(name), pipeline.receivers, running, pipeline.exporters)
        for config in map(processors.built_in.get, pipeline.processors):
            if isinstance(config, Batching):
                exporters |= {id: config.applied_to(exporters[id]) for id in pipeline.exporters}
            elif isinstance(config, MemoryLimiter):
                receivers |= {id: config.applied_to(receivers[id]) for id in pipeline.receivers}
    return Configuration(
        receivers=receivers,
        processors=processors.specs,
        exporters=exporters,
        extensions=sections[Group.EXTENSIONS].specs,
        pipelines=pipelines,
        service=service,
        warnings=warnings,
        data_dir=storage.directory or paths.data_dir(),
        fsync=storage.fsync,
    )
