"""The configuration reference, written from the structs. `make docs` runs this."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import mode
from typing import Any, cast

from msgspec import inspect

from .catalog import Entry, catalog, summary_of
from .model import ServiceConfig
from .sections import BASES
from .shapes import SEQUENCES, alternatives, as_written, default_of, describe, description, why_ignored
from .types import Settings

_INTRODUCTION = """# Configuration reference

Every key, with its type and default. [Configuration](configuration.md) says how a file is put together and how values
are written. Below, `a.b` is the key `b` under `a`, `a[]` is an item of the list `a`, and `NAME` is a name that you
choose.

<!-- Written by `make docs`. To change it, change the description on the configuration struct. -->"""


def reference() -> str:
    parts = {group.capitalize(): catalog(group, package="agentcol.") for group in BASES}
    parts["Service"] = [Entry(["service"], ServiceConfig, "")]
    page = _Page(parts)
    blocks = [_INTRODUCTION]
    for title, entries in parts.items():
        blocks.append(f"## {title}")
        for entry in entries:
            name, *aliases = (f"`{each}`" for each in entry.types)
            also = f" Also spelled {' or '.join(aliases)}." if aliases else ""
            blocks += [f"### {name}", f"{entry.summary}{also}".strip(), page.table(_struct(entry.config))]
    blocks.append("## Sections that several keys share")
    for cls, title in page.shared.items():
        blocks += [f"### {title}", summary_of(cls), page.table(_struct(cls))]
    return "\n\n".join(filter(None, blocks)) + "\n"


class _Page:
    """A struct that stands in one place is spelled out there. One that stands in several has a section of its own."""

    def __init__(self, parts: dict[str, list[Entry]]) -> None:
        self._places: dict[type[Any], list[tuple[str, str]]] = {}
        names = [entry.types[0] for entries in parts.values() for entry in entries]
        for title, entries in parts.items():
            for entry in entries:
                name = entry.types[0]
                component = f"the `{name}` {title.lower()[:-1]}" if names.count(name) > 1 else f"`{name}`"
                self._visit(_struct(entry.config), component)
        self.shared = {cls: _title(places) for cls, places in self._places.items() if len(places) > 1}

    def _visit(self, struct: inspect.StructType, component: str) -> None:
        for field in struct.fields:
            for _, nested in _nested(field.type):
                self._places.setdefault(nested.cls, []).append((field.encode_name, component))
                if len(self._places[nested.cls]) == 1:
                    self._visit(nested, component)

    def table(self, struct: inspect.StructType) -> str:
        fields = list(self._fields(struct, "", None))
        rows = [self._row(*each) for each in fields if not why_ignored(each[1].type)]
        ignored: dict[str, list[str]] = {}
        for path, field, _ in fields:
            if why := why_ignored(field.type):
                ignored.setdefault(why, []).append(f"`{path}`")
        blocks = ["\n".join(["| Key | Type | Default | Meaning |", "| --- | --- | --- | --- |", *rows])] if rows else []
        if ignored:
            reasons = "; ".join(f"{', '.join(paths)} ({why})" for why, paths in ignored.items())
            blocks.append(f"Accepted, without effect: {reasons}.")
        return "\n\n".join(blocks) or "It has no keys."

    def _fields(self, struct: inspect.StructType, prefix: str, preset: Any) -> Iterator[tuple[str, inspect.Field, Any]]:
        for field in struct.fields:
            path = prefix + field.encode_name
            default = getattr(preset, field.name) if isinstance(preset, struct.cls) else default_of(field)
            yield path, field, default
            for suffix, nested in _nested(field.type):
                if nested.cls not in self.shared and not why_ignored(field.type):
                    yield from self._fields(nested, f"{path}{suffix}.", default)

    def _row(self, path: str, field: inspect.Field, default: Any) -> str:
        shown = "required" if field.required else _code(default)
        cells = f"`{path}`", self._kind(field.type), shown, " ".join(description(field.type).split())
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    def _kind(self, expected: inspect.Type) -> str:
        kinds: list[str] = []
        for option in alternatives(expected):
            if isinstance(option, inspect.StructType):
                title = self.shared.get(option.cls)
                kinds.append(f"[section](#{_anchor(title)})" if title else "section")
            elif isinstance(option, SEQUENCES):
                kinds.append(f"list of {self._kind(option.item_type)}")
            elif isinstance(option, inspect.DictType):
                kinds.append(f"mapping to {self._kind(option.value_type)}")
            elif not isinstance(option, inspect.NoneType):
                kinds.append(describe([option]).removeprefix("a ") + _bounds(option))
        return " or ".join(kinds)


def _title(places: list[tuple[str, str]]) -> str:
    """After the key that it most often has, and the first component that has it so."""
    key = mode(key for key, _ in places)
    return f"`{key}`, as in {next(component for each, component in places if each == key)}"


def _struct(cls: type[Any]) -> inspect.StructType:
    return cast(inspect.StructType, inspect.type_info(cls))


def _nested(expected: inspect.Type) -> Iterator[tuple[str, inspect.StructType]]:
    """The structs in a type, each with what it adds to a key's path."""
    for option in alternatives(expected):
        if isinstance(option, inspect.StructType):
            yield "", option
        elif isinstance(option, SEQUENCES):
            yield from ((f"[]{suffix}", struct) for suffix, struct in _nested(option.item_type))
        elif isinstance(option, inspect.DictType):
            yield from ((f".NAME{suffix}", struct) for suffix, struct in _nested(option.value_type))


def _bounds(option: inspect.Type) -> str:
    signs = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
    bounds = [f"{sign} {bound}" for name, sign in signs.items() if (bound := getattr(option, name, None)) is not None]
    return f" {' and '.join(bounds)}" if bounds else ""


def _code(default: Any) -> str:
    if isinstance(default, Settings) or as_written(default) in (None, "", [], (), {}):
        return ""
    text = json.dumps(as_written(default), ensure_ascii=False)
    return "`" + re.sub(r'"([\w./:-]+)"', r"\1", text) + "`"


def _anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title).replace(" ", "-")


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8")
