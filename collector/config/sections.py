"""The sections that define components: `receivers`, `processors`, `exporters` and `extensions`."""

from typing import Any, cast

from ..plugins.components import Component, Exporter, Extension, Processor, Receiver
from ..plugins.registry import Group, available
from .built_in import BUILT_IN
from .convert import Converter
from .document import Node
from .model import ComponentSpec, type_of
from .problems import Problems, nearest, shown
from .types import Settings

BASES: dict[Group, type[Component[Any]]] = {
    Group.RECEIVERS: Receiver,
    Group.PROCESSORS: Processor,
    Group.EXPORTERS: Exporter,
    Group.EXTENSIONS: Extension,
}

# What does the nearest job to a component of the OpenTelemetry Collector.
_COUNTERPARTS = {"filter": "drop", "redaction": "redact", "transform": "attributes", "logging": "debug"}


class Section:
    def __init__(self, group: Group, node: Node | None, problems: Problems) -> None:
        self.group = group
        self.defined: dict[str, Node] = {}
        self.specs: dict[str, ComponentSpec[Any]] = {}
        self.built_in: dict[str, Settings] = {}
        self.factories: dict[str, type[Any]] = {}
        """Known even where the component's settings are wrong."""
        self._problems = problems
        self._read: set[str] = set()
        if node and isinstance(node.value, dict):
            self.defined = node.value
        elif node and not node.is_null:
            problems.error(node.line, f"{group}: expected a mapping, with a line `NAME:` for each of them")

    def read(self, id: str) -> None:
        """Import a defined component, and check its settings."""
        if id in self._read:
            return
        self._read.add(id)
        node, kind, path = self.defined[id], type_of(id), f"{self.group}.{shown(id)}"
        if built_in := BUILT_IN[self.group].get(kind):
            self._problems.warn(node.line, f"`{kind}` is built in: {built_in.notice}", once=True)
            if config := Converter(self._problems, warn_of_ignored=False).struct(node, built_in.config, path):
                self.built_in[id] = config
        elif factory := self._import(kind, node.line):
            self.factories[id] = factory
            if config := Converter(self._problems).struct(node, factory.Config, path):
                self.specs[id] = ComponentSpec(id, factory, config)

    def check_unused(self, *, read: bool) -> None:
        """An unknown type is an error even here: it may be another component's key, indented wrongly."""
        place = "`service.extensions` does not list it" if self.group is Group.EXTENSIONS else "no pipeline lists it"
        for id in [id for id in self.defined if id not in self._read]:
            if read or type_of(id) not in self.types:
                self.read(id)
                self.specs.pop(id, None)
                self.built_in.pop(id, None)
            if type_of(id) in self.types:
                self._problems.warn(self.defined[id].line, f"the {self._noun} `{shown(id)}` is not used: {place}")

    @property
    def types(self) -> list[str]:
        return sorted({*available(self.group), *BUILT_IN[self.group]})

    @property
    def _noun(self) -> str:
        return self.group.removesuffix("s")

    def _import(self, kind: str, line: int) -> type[Component[Any]] | None:
        point = available(self.group).get(kind)
        if point is None:
            self._problems.error(line, f"agentcol has no {self._noun} `{shown(kind)}`; {self._instead_of(kind)}")
            return None
        try:
            factory = point.load()
        except Exception as error:  # Another package's import can fail in any way.
            self._problems.error(line, f"the {self._noun} `{kind}` cannot be loaded: {type(error).__name__}: {error}")
            return None
        if not (isinstance(factory, type) and issubclass(factory, BASES[self.group])):
            self._problems.error(line, f"`{point.value}` is not a subclass of `{BASES[self.group].__name__}`")
            return None
        return cast(type[Component[Any]], factory)

    def _instead_of(self, kind: str) -> str:
        if _COUNTERPARTS.get(kind) in self.types:
            return f"the nearest is `{_COUNTERPARTS[kind]}`, which has other keys"
        if home := next((group for group in BASES if kind in (*available(group), *BUILT_IN[group])), None):
            return f"it belongs under `{home}`"
        if match := nearest(kind, self.types):
            return f"did you mean `{match}`?"
        return f"it has: {', '.join(self.types)}"
