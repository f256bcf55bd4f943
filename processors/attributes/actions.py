"""What can be done to a list of attributes."""

import hashlib
import math
import re
import struct
from enum import StrEnum
from typing import Annotated, Any

from ...collector.config.types import Settings, doc
from ...collector.model.attributes import Attributes, Value, as_number, stringify
from .pattern import Pattern

_WHOLE_NUMBER = re.compile(r"[-+]?\d{1,19}", re.ASCII)


class Verb(StrEnum):
    INSERT = "insert"
    UPDATE = "update"
    UPSERT = "upsert"
    DELETE = "delete"
    HASH = "hash"
    EXTRACT = "extract"
    CONVERT = "convert"


class Type(StrEnum):
    INT = "int"
    DOUBLE = "double"
    STRING = "string"


# For each verb, groups of keys: one of each group must be set, and none outside them.
_SETTING = (("key",), ("value", "from_attribute", "default_value"))
_KEYS: dict[Verb, tuple[tuple[str, ...], ...]] = {
    Verb.INSERT: _SETTING,
    Verb.UPDATE: _SETTING,
    Verb.UPSERT: _SETTING,
    Verb.DELETE: (("key", "pattern"),),
    Verb.HASH: (("key", "pattern"),),
    Verb.EXTRACT: (("key",), ("pattern",)),
    Verb.CONVERT: (("key",), ("converted_type",)),
}


class Action(Settings, frozen=True, kw_only=True):
    action: Annotated[
        Verb,
        doc("`insert` sets a key that is absent, `update` one that is there, `upsert` either. `hash` is SHA-256."),
    ]
    key: Annotated[str | None, doc("The attribute to act on.")] = None
    value: Annotated[Any, doc("The value to set.")] = None
    from_attribute: Annotated[str | None, doc("The attribute to copy the value from.")] = None
    default_value: Annotated[Any, doc("The value to set where there is no other.")] = None
    from_context: Annotated[str | None, doc("Refused: a request's headers and address are not kept.")] = None
    pattern: Annotated[
        Pattern | None,
        doc("A regular expression. For `delete` and `hash` it picks keys; for `extract` its named groups become keys."),
    ] = None
    converted_type: Annotated[Type | None, doc("For `convert`. A value that does not fit stays as it is.")] = None

    def __post_init__(self) -> None:
        if self.from_context:
            raise ValueError("agentcol has no `from_context`: a request's headers and address are not kept")
        given = {name for name in self.__struct_fields__ if getattr(self, name) is not None} - {"action"}
        for group in _KEYS[self.action]:
            if given.isdisjoint(group):
                raise ValueError(f"`{self.action}` needs {' or '.join(f'`{name}`' for name in group)}")
        if extra := given.difference(*_KEYS[self.action]):
            raise ValueError(f"`{self.action}` does not use `{min(extra)}`")
        if {"value", "from_attribute"} <= given:
            raise ValueError("set `value` or `from_attribute`, not both")
        if self.action is Verb.EXTRACT and self.pattern and not self.pattern.regex.groupindex:
            raise ValueError("`extract` needs a named group in its pattern, such as `(?P<name>...)`")

    def apply(self, attributes: Attributes) -> None:
        match self.action:
            case Verb.DELETE:
                attributes.remove(self._keys(attributes))
            case Verb.HASH:
                for key in self._keys(attributes):
                    attributes[key] = _hashed(attributes.get(key))
            case Verb.EXTRACT:
                self._extract(attributes)
            case Verb.CONVERT:
                for key in self._keys(attributes):
                    attributes[key] = _converted(attributes.get(key), self.converted_type)
            case Verb.INSERT | Verb.UPDATE | Verb.UPSERT:
                self._set(attributes)

    def _keys(self, attributes: Attributes) -> list[str]:
        if self.pattern:
            return [key for key in attributes if key == self.key or self.pattern.regex.search(key)]
        return [self.key] if self.key and self.key in attributes else []

    def _set(self, attributes: Attributes) -> None:
        key = self.key or ""
        if self.action is (Verb.INSERT if key in attributes else Verb.UPDATE):
            return
        value = attributes.get(self.from_attribute) if self.from_attribute else self.value
        if value is None:
            value = self.default_value
        if value is not None:
            attributes[key] = value

    def _extract(self, attributes: Attributes) -> None:
        value = attributes.get(self.key or "")
        if self.pattern and isinstance(value, str) and (match := self.pattern.regex.search(value)):
            for key, part in match.groupdict("").items():
                attributes[key] = part


def _hashed(value: Value) -> str:
    """The same digest as the OpenTelemetry Collector's, so that the two can be joined on it."""
    match value:
        case str():
            data = value.encode()
        case bool():
            data = bytes([value])
        case int():
            data = struct.pack("<q", value)
        case float():
            data = struct.pack("<d", value)
        case _:
            data = b""
    return hashlib.sha256(data).hexdigest() if data else ""


def _converted(value: Value, to: Type | None) -> Value:
    if to is Type.STRING:
        return stringify(value)
    if to is Type.DOUBLE:
        number = float(value) if isinstance(value, bool) else as_number(value)
        return value if number is None else number
    if isinstance(value, str):
        return int(value) if _WHOLE_NUMBER.fullmatch(value) and -(2**63) <= int(value) < 2**63 else value
    return int(value) if isinstance(value, int | float) and math.isfinite(value) and abs(value) < 2**63 else value
