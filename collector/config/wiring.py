"""How `service` joins the components: each must be defined, and processors must stand in a safe order."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ..model.records import Signal
from ..network.auth import Auth
from ..plugins.components import Processor
from ..plugins.registry import Group
from .document import Node
from .model import PipelineConfig, ServiceConfig, type_of
from .problems import Problems, nearest, shown
from .sections import Section
from .types import Settings


def signals_of(pipeline: str) -> tuple[Signal, ...]:
    return tuple(signal for signal in Signal if signal == type_of(pipeline)) or tuple(Signal)


class Wiring:
    def __init__(self, node: Node, sections: Mapping[Group, Section], problems: Problems) -> None:
        self._node = node
        self._sections = sections
        self._problems = problems

    def check(self, service: ServiceConfig, needs: Collection[Group]) -> None:
        """Read each component that the service lists."""
        self._use(Group.EXTENSIONS, service.extensions)
        for name, pipeline in service.pipelines.items():
            for group in (Group.RECEIVERS, Group.PROCESSORS, Group.EXPORTERS):
                ids: tuple[str, ...] = getattr(pipeline, group)
                self._use(group, ids, "pipelines", name)
                if group in needs and not ids:
                    line = self._node.line_of("pipelines", name, group)
                    self._problems.error(line, f"the pipeline `{shown(name)}` needs at least one of the `{group}`")
            self._check_name(name)
            self._check_order(name, pipeline)
        self._check_split(service.pipelines)
        self._check_authenticators(service.extensions)

    def _use(self, group: Group, ids: Sequence[str], *path: str) -> None:
        section = self._sections[group]
        seen: set[str] = set()
        for index, id in enumerate(ids):
            line = self._node.line_of(*path, group, index)
            if id in seen:
                self._problems.error(line, f"`{shown(id)}` is listed twice")
            elif id in section.defined:
                section.read(id)
            else:
                self._problems.error(line, f"`{shown(id)}` is not defined under `{group}`{_remedy(id, section)}")
            seen.add(id)

    def _check_name(self, name: str) -> None:
        meant = f"{type_of(name).lower().removesuffix('s')}s"
        if meant in tuple(Signal) and meant != type_of(name):
            message = f"the pipeline `{shown(name)}` takes in all three signals; for one alone, name it `{meant}`"
            self._problems.warn(self._node.line_of("pipelines", name), message)

    def _check_order(self, name: str, pipeline: PipelineConfig) -> None:
        factories: Mapping[str, type[Processor[Any]]] = self._sections[Group.PROCESSORS].factories
        ids = pipeline.processors
        first = {type_of(id): index for index, id in reversed(list(enumerate(ids)))}
        for index, id in enumerate(ids):
            line = self._node.line_of("pipelines", name, "processors", index)
            for needed in factories[id].needs if id in factories else ():
                if first.get(needed, index) >= index:
                    self._problems.error(line, f"`{shown(id)}` needs `{needed}` before it in the pipeline")
            for earlier in factories[id].follows if id in factories else ():
                if first.get(earlier, index) > index:
                    self._problems.warn(line, f"`{shown(id)}` should come after `{earlier}`")
        for index, id in _before_redaction(ids, factories):
            line = self._node.line_of("pipelines", name, "processors", index)
            self._problems.warn(line, f"`{shown(id)}` stores raw data on disk, since no `redact` comes before it")

    def _check_split(self, pipelines: Mapping[str, PipelineConfig]) -> None:
        """A processor's memory is its pipeline's, so a run's spans and events must pass through the same one."""
        factories = self._sections[Group.PROCESSORS].factories
        traced = {id for name, each in pipelines.items() if type_of(name) == Signal.TRACES for id in each.processors}
        for name, pipeline in pipelines.items():
            split = [id for id in pipeline.processors if id in traced and id in factories and factories[id].remembers]
            if type_of(name) == Signal.LOGS and split:
                self._problems.warn(
                    self._node.line_of("pipelines", name),
                    f"`{shown(split[0])}` cannot join spans and events that take separate pipelines;"
                    " use one for all signals, under a name such as `agents`",
                )

    def _check_authenticators(self, extensions: Collection[str]) -> None:
        for section in self._sections.values():
            for id, spec in section.specs.items():
                for path, auth in _auths(spec.config):
                    if auth.authenticator not in extensions:
                        message = f"the authenticator `{shown(auth.authenticator)}` is not in `service.extensions`"
                        self._problems.error(section.defined[id].line_of(*path, "authenticator"), message)


def _auths(config: Settings, *path: str) -> Iterator[tuple[tuple[str, ...], Auth]]:
    if isinstance(config, Auth):
        yield path, config
    for name, key in zip(config.__struct_fields__, config.__struct_encode_fields__, strict=True):
        if isinstance(child := getattr(config, name), Settings):
            yield from _auths(child, *path, key)


def _before_redaction(ids: Sequence[str], factories: Mapping[str, type[Processor[Any]]]) -> Iterator[tuple[int, str]]:
    for index, id in enumerate(ids):
        if id not in factories:
            continue
        if factories[id].redacts:
            return
        if factories[id].remembers:
            yield index, id


def _remedy(id: str, section: Section) -> str:
    if "," in id or " " in id:
        return "; write a list as `[one, two]`"
    match = nearest(id, section.defined)
    if type_of(id) in section.types and (match is None or type_of(match) != type_of(id)):
        return f"; add a line `{shown(id)}:` there"
    return f"; did you mean `{shown(match)}`?" if match else ""
