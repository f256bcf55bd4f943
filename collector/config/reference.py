"""The configuration reference, written from the structs. `make docs` runs this."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, cast

from msgspec import inspect

from .catalog import Entry, catalog, summary_of
from .model import ServiceConfig
from .sections import BASES
from .shapes import SEQUENCES, alternatives, as_written, choices, default_of, describe, description, why_ignored
from .types import Settings

_INTRODUCTION = """# Configuration reference

Each key is shown with its default, as in `timeout: 5s`. Its type or its other values follow in parentheses; a key with
neither a default nor a type takes text. An indented key belongs under the one above it.
[Configuration](configuration.md) explains how a file is put together.

<!-- Written by `make docs`. To change it, change the description on the configuration struct. -->"""

# The headings of the shared groups, where the class's name would not do. The core may not import a component, so each
# is named by its package and its class.
_TITLES = {
    "attributes.Action": "Attribute action",
    "attributes.Pair": "Attribute match",
    "attributes.Selection": "Record selection",
    "actions.HealthExporterConfig": "Health exporter",
    "kafka.Destination": "Kafka destination",
    "kafka.Source": "Kafka source",
    "kafka.Spread": "Random partitioner",
    "mapping.Source": "Mapping source",
    "mapping._Reading": "Mapping",
    "otlp.OtlpConfig": "OTLP exporter",
    "otlp._Server": "OTLP server",
    "processors.Rule": "Identity rule",
    "recover.Action": "Recovery action",
}

_Struct = type[Any]


def reference() -> str:
    parts = {group.capitalize(): catalog(group, package="agentcol.") for group in BASES}
    page = _Page([*(entry.config for entries in parts.values() for entry in entries), ServiceConfig])
    blocks = [_INTRODUCTION]
    for title, entries in parts.items():
        blocks.append(f"## {title}")
        for entry in entries:
            blocks += [f"### `{entry.types[0]}`", _summary(entry), page.keys(entry.config)]
    blocks += ["## Service", page.keys(ServiceConfig), "## Shared groups of keys"]
    for cls in sorted(page.shared, key=_title):
        blocks += [f"### {_title(cls)} keys", summary_of(cls), page.keys(cls)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _summary(entry: Entry) -> str:
    aliases = " or ".join(f"`{each}`" for each in entry.types[1:])
    return f"{entry.summary} Also spelled {aliases}." if aliases else entry.summary


class _Page:
    """A struct that is used once is spelled out in place. One that several keys or structs use is linked to."""

    def __init__(self, components: list[_Struct]) -> None:
        structs = _reachable(components)
        bases = dict.fromkeys(base for cls in structs for base in cls.__mro__[1:] if _has_keys(base))
        # A base that only one struct builds on is a detail of the code.
        self._groups = [base for base in bases if sum(_includes(cls, base) for cls in structs) > 1 or base in structs]
        uses = Counter(
            nested.cls
            for cls in dict.fromkeys((*structs, *self._groups))
            for field in self._own_fields(cls)
            for nested in _nested(field)
        )
        self.shared = {*self._groups, *(cls for cls, count in uses.items() if count > 1)}

    def keys(self, cls: _Struct) -> str:
        return "\n".join(self._lines(cls, None))

    def _groups_in(self, cls: _Struct) -> list[_Struct]:
        found = [group for group in self._groups if _includes(cls, group)]
        return [group for group in found if not any(_includes(other, group) for other in found)]

    def _own_fields(self, cls: _Struct) -> list[inspect.Field]:
        """Those that no group has, or that differ from the group's."""
        inherited = [field for group in self._groups_in(cls) for field in _fields(group)]
        return [field for field in _fields(cls) if field not in inherited]

    def _lines(self, cls: _Struct, preset: Any) -> Iterator[str]:
        for group in self._groups_in(cls):
            yield f"- All [{_title(group)} keys]({_link(group)})."
        ignored: dict[str, list[str]] = {}
        for field in self._own_fields(cls):
            if why := why_ignored(field.type):
                ignored.setdefault(why, []).append(f"`{field.encode_name}`")
                continue
            default = getattr(preset, field.name) if isinstance(preset, cls) else default_of(field)
            yield self._line(field, default)
            for nested in _nested(field):
                if nested.cls not in self.shared:
                    yield from (f"  {line}" for line in self._lines(nested.cls, default))
        if ignored:
            reasons = "; ".join(f"{', '.join(keys)} ({why})" for why, keys in ignored.items())
            yield f"- Accepted but ignored: {reasons}."

    def _line(self, field: inspect.Field, default: Any) -> str:
        value = _written(default)
        key = f"`{field.encode_name}: {value}`" if value else f"`{field.encode_name}`"
        notes = ", ".join(filter(None, (self._allowed(field.type, value), "required" if field.required else "")))
        meaning = " ".join(description(field.type).split())
        return f"- {key} ({notes}): {meaning}" if notes else f"- {key}: {meaning}"

    def _allowed(self, expected: inspect.Type, default: str) -> str:
        """What the key takes, less what its default or its indented keys already show."""
        option, *others = (each for each in alternatives(expected) if not isinstance(each, inspect.NoneType))
        if default and not others and not isinstance(option, SEQUENCES):
            rest = [f"`{choice}`" for choice in choices(option) if str(choice) != default]
            return f"or {', '.join(rest)}" if rest else _bounds(option).strip()
        kind = self._kind(expected)
        return "" if kind in ("section", "text") or (default and kind == "list") else kind

    def _kind(self, expected: inspect.Type) -> str:
        kinds: list[str] = []
        for option in alternatives(expected):
            if isinstance(option, inspect.StructType):
                kinds.append(f"[{_title(option.cls)}]({_link(option.cls)})" if option.cls in self.shared else "section")
            elif isinstance(option, SEQUENCES):
                item = self._kind(option.item_type)
                kinds.append("list" if item in ("text", "section") else f"list of {item}")
            elif isinstance(option, inspect.DictType):
                kinds.append(f"mapping to {self._kind(option.value_type)}")
            elif not isinstance(option, inspect.NoneType):
                kinds.append(describe([option]).removeprefix("a ") + _bounds(option))
        return " or ".join(kinds)


def _reachable(components: list[_Struct]) -> list[_Struct]:
    found = list(components)
    for cls in found:
        for field in _fields(cls):
            found += [nested.cls for nested in _nested(field) if nested.cls not in found]
    return found


def _has_keys(cls: type[Any]) -> bool:
    return issubclass(cls, Settings) and bool(cls.__struct_fields__)


def _includes(cls: _Struct, group: _Struct) -> bool:
    """A struct can have only one base with fields, so the `kafka` exporter has copies of the Kafka client's."""
    return cls is not group and (issubclass(cls, group) or all(field in _fields(cls) for field in _fields(group)))


@cache
def _fields(cls: _Struct) -> tuple[inspect.Field, ...]:
    return cast(inspect.StructType, inspect.type_info(cls)).fields


def _nested(field: inspect.Field) -> Iterator[inspect.StructType]:
    return iter(()) if why_ignored(field.type) else _structs_in(field.type)


def _structs_in(expected: inspect.Type) -> Iterator[inspect.StructType]:
    for option in alternatives(expected):
        if isinstance(option, inspect.StructType):
            yield option
        elif isinstance(option, SEQUENCES):
            yield from _structs_in(option.item_type)
        elif isinstance(option, inspect.DictType):
            yield from _structs_in(option.value_type)


def _bounds(option: inspect.Type) -> str:
    signs = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}
    bounds = [(sign, bound) for name, sign in signs.items() if (bound := getattr(option, name, None)) is not None]
    text = " and ".join(f"{sign} {bound:.10g}" for sign, bound in bounds)
    return f" {text}" if text else ""


def _written(default: Any) -> str:
    if isinstance(default, Settings) or as_written(default) in (None, "", [], (), {}):
        return ""
    return re.sub(r'"([\w./:-]+)"', r"\1", json.dumps(as_written(default), ensure_ascii=False))


def _title(cls: _Struct) -> str:
    """`ClientTls` is "Client TLS", and `QueueConfig` is "Queue"."""
    if title := _TITLES.get(f"{cls.__module__.split('.')[-2]}.{cls.__name__}"):
        return title
    words = " ".join(re.findall("[A-Z][a-z]*", cls.__name__.removesuffix("Config"))).capitalize()
    return re.sub(r"(?i)\b(tls|http|sasl)\b", lambda found: found[0].upper(), words)


def _link(cls: _Struct) -> str:
    return f"#{_title(cls).lower().replace(' ', '-')}-keys"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8")
