"""From the YAML tree to configuration structs. The field's type says how a value is read, and every fault is named."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect

from ..runtime.storage.paths import user_path
from .document import DocumentError, Node, parse
from .problems import Problems, advice, shown
from .shapes import SEQUENCES, alternatives, choices, describe, why_ignored
from .substitution import expand, is_reference
from .types import Scalar

S = TypeVar("S", bound=msgspec.Struct)

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_KINDS: dict[type, type] = {bool: inspect.BoolType, int: inspect.IntType, float: inspect.FloatType}
_INTEGER = re.compile(r"[-+]?\d{1,30}(?:_\d{3}){0,9}")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?")


class _InvalidError(Exception):
    """The fault has been recorded."""


_type_of = cache(inspect.type_info)


class Converter:
    def __init__(self, problems: Problems, *, warn_of_ignored: bool = True) -> None:
        self._problems = problems
        self._warn_of_ignored = warn_of_ignored

    def struct(self, node: Node, cls: type[S], path: str) -> S | None:
        """None if anything in it is wrong."""
        try:
            return self._value(node, _type_of(cls), path)
        except _InvalidError:
            return None

    def _value(self, node: Node, expected: inspect.Type, path: str) -> Any:
        options = alternatives(expected)
        return self._read(self._expanded(node, options), options, path)

    def _expanded(self, node: Node, options: list[inspect.Type]) -> Node:
        if node.expanded or not isinstance(node.value, str) or "$" not in node.value:
            return node
        expanded = expand(node, node.value, self._problems)
        nests = any(isinstance(option, (inspect.StructType, inspect.DictType, *SEQUENCES)) for option in options)
        if nests and is_reference(node.value):
            with suppress(DocumentError):
                return _on_line(parse(cast(str, expanded.value), Problems("")), node.line)
        # A variable that holds the word `null` is that word.
        return replace(expanded, quoted=True) if expanded.is_null and expanded.value else expanded

    def _read(self, node: Node, options: list[inspect.Type], path: str) -> Any:
        if any(isinstance(option, inspect.AnyType) for option in options):
            return self._anything(node, path)
        if node.is_null:
            return self._nothing(node, options, path)
        for option in options:
            if isinstance(node.value, dict) and isinstance(option, inspect.StructType):
                return self._struct(node.line, node.value, option, path)
            if isinstance(node.value, dict) and isinstance(option, inspect.DictType):
                return self._mapping(node.value, option, path)
            if isinstance(node.value, list) and isinstance(option, SEQUENCES):
                return self._sequence(node.value, option.item_type, path)
        scalars = [option for option in options if not isinstance(option, (inspect.NoneType, *SEQUENCES))]
        if not scalars and (sequence := next((each for each in options if isinstance(each, SEQUENCES)), None)):
            # One item may stand for a list of one.
            return [self._read(node, alternatives(sequence.item_type), path)]
        if isinstance(node.value, str):
            return self._scalar(node, node.value, scalars, path)
        raise self._fault(node.line, path, f"expected {describe(options)}")

    def _nothing(self, node: Node, options: list[inspect.Type], path: str) -> Any:
        for option in options:
            if isinstance(option, inspect.StructType):
                return self._struct(node.line, {}, option, path)
        if any(isinstance(option, inspect.NoneType) for option in options):
            return None
        return self._scalar(node, "", options, path)

    def _struct(self, line: int, entries: dict[str, Node], struct: inspect.StructType, path: str) -> Any:
        before = self._problems.error_count()
        fields = {field.encode_name: field for field in struct.fields}
        annotations = {field.name: field.type for field in msgspec.structs.fields(struct.cls)}
        values: dict[str, Any] = {}
        for key, child in entries.items():
            if field := fields.get(key):
                with suppress(_InvalidError):
                    values |= self._field(child, field, annotations[field.name], f"{path}.{key}".lstrip("."))
            elif struct.forbid_unknown_fields:
                self._fault(child.line, path, unknown_key(key, list(fields)))
        if self._problems.error_count() > before:
            raise _InvalidError
        if missing := [f"`{key}`" for key, field in fields.items() if field.required and field.name not in values]:
            raise self._fault(line, path, f"{' and '.join(missing)} must be set")
        try:
            return struct.cls(**values)
        except ValueError as error:
            raise self._fault(line, path, str(error)) from None

    def _field(self, node: Node, field: inspect.Field, annotation: Any, path: str) -> dict[str, Any]:
        options = alternatives(field.type)
        node = self._expanded(node, options)
        if node.is_null and _keeps_default(node, field, options):
            return {}
        value = self._read(node, options, path)
        if self._warn_of_ignored and (why := why_ignored(field.type)):
            self._problems.warn(node.line, f"`{field.encode_name}` has no effect: {why}", once=True)
        try:
            return {field.name: msgspec.convert(value, annotation, dec_hook=lambda _, parsed: parsed)}
        except msgspec.ValidationError as error:
            raise self._fault(node.line, path, _plain_words(str(error))) from None

    def _mapping(self, entries: dict[str, Node], mapping: inspect.DictType, path: str) -> dict[Any, Any]:
        values: dict[Any, Any] = {}
        for key, child in entries.items():
            place = f"{path}.{shown(key)}"
            with suppress(_InvalidError):
                name = self._value(Node(key, child.line, quoted=True), mapping.key_type, place)
                values[name] = self._value(child, mapping.value_type, place)
        return values

    def _sequence(self, items: list[Node], item_type: inspect.Type, path: str) -> list[Any]:
        values: list[Any] = []
        for index, item in enumerate(items):
            with suppress(_InvalidError):
                values.append(self._value(item, item_type, f"{path}[{index}]"))
        if len(values) < len(items):
            raise _InvalidError
        return values

    def _anything(self, node: Node, path: str) -> Any:
        anything = inspect.AnyType()
        if isinstance(node.value, dict):
            return self._mapping(node.value, inspect.DictType(inspect.StrType(), anything), path)
        if isinstance(node.value, list):
            return self._sequence(node.value, anything, path)
        return None if node.is_null else node.value if node.quoted else _typed(node.value)

    def _scalar(self, node: Node, text: str, options: list[inspect.Type], path: str) -> Any:
        typed = text if node.quoted else _typed(text)
        if any(isinstance(option, inspect.StrType) for option in options):
            return typed if any(type(option) is _KINDS.get(type(typed)) for option in options) else text
        try:
            for option in options:
                if (value := _parse(text, option)) is not None:
                    return value
        except ValueError as error:
            raise self._fault(node.line, path, str(error)) from None
        words = [str(choice) for option in options for choice in choices(option)]
        message = f"unknown value{advice(text, words)}" if words else f"expected {describe(options)}"
        raise self._fault(node.line, path, message)

    def _fault(self, line: int, path: str, message: str) -> _InvalidError:
        self._problems.error(line, f"{path}: {message}" if path else message)
        return _InvalidError()


def unknown_key(key: str, valid: list[str]) -> str:
    name, colon, _ = key.partition(":")
    if colon and name in valid:
        return f"`{name}:` needs a space after its colon"
    return f"unknown key `{shown(key)}`{advice(key, valid)}"


def _keeps_default(node: Node, field: inspect.Field, options: list[inspect.Type]) -> bool:
    """An empty value means the default, but a bare key turns on a section that is off, and `null` clears a value."""
    if any(isinstance(option, inspect.StructType) for option in options):
        return not field.required and field.default is not None
    return node.value == "" or not any(isinstance(option, inspect.NoneType) for option in options)


def _parse(text: str, option: inspect.Type) -> Any:
    """None if the text is not of this type. Raises `ValueError` where the type can say more."""
    word = text.strip().lower()
    match option:
        case inspect.CustomType(cls=cls) if issubclass(cls, Scalar):
            return cls.parse(text)
        case inspect.CustomType(cls=cls) if cls is Path:
            return user_path(text)
        case inspect.BoolType():
            return _FLAGS.get(word)
        case inspect.IntType():
            return int(word) if _INTEGER.fullmatch(word) else None
        case inspect.FloatType():
            return float(word) if _NUMBER.fullmatch(word) or _INTEGER.fullmatch(word) else None
        case _:
            return next((choice for choice in choices(option) if str(choice).lower() == word), None)


def _typed(text: str) -> str | bool | int | float:
    """An unquoted scalar as YAML 1.2 reads it, where `no` is a word."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _NUMBER.fullmatch(text) else text


def _plain_words(message: str) -> str:
    for name, words in (("int", "a whole number"), ("float", "a number"), ("str", "text"), ("array", "a list")):
        message = message.replace(f"`{name}`", words)
    return message.replace("Expected", "expected", 1).replace("`$[", "`[")


def _on_line(node: Node, line: int) -> Node:
    """A tree that a reference brought, as if it stood in the reference's place."""
    if isinstance(node.value, dict):
        return Node({key: _on_line(child, line) for key, child in node.value.items()}, line)
    if isinstance(node.value, list):
        return Node([_on_line(child, line) for child in node.value], line)
    return Node(node.value, line, node.quoted, expanded=True)
