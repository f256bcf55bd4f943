"""Every kind of component that a file can name, for the schema and the reference page."""

from dataclasses import dataclass
from inspect import cleandoc
from typing import Any

from ..plugins.registry import Group, available
from .built_in import BUILT_IN
from .types import Settings


@dataclass(frozen=True, slots=True)
class Entry:
    types: list[str]
    """Its name, and then its aliases."""
    config: type[Settings]
    summary: str


def catalog(group: Group, *, package: str = "") -> list[Entry]:
    """Imports them all, or those of one package."""
    names: dict[type[Any], list[str]] = {}
    for name, point in available(group).items():
        if point.module.startswith(package):
            names.setdefault(point.load(), []).append(name)
    # Of two spellings the longer is the present one: `otlp_http`, and not `otlphttp`.
    entries = [
        Entry(sorted(types, key=len, reverse=True), factory.Config, summary_of(factory) or summary_of(factory.Config))
        for factory, types in names.items()
    ]
    entries += (Entry([name], each.config, summary_of(each.config)) for name, each in BUILT_IN[group].items())
    return sorted(entries, key=lambda entry: entry.types)


def summary_of(cls: type[Any]) -> str:
    """The first paragraph of a class's own docstring."""
    return " ".join(cleandoc(cls.__doc__ or "").partition("\n\n")[0].split())
