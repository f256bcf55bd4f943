"""Holding spans to the GenAI semantic conventions, as conventions.yaml has them."""

import json
from functools import cache
from pathlib import Path

import jsonschema
import yaml

from agentcol.collector.agents import names

CONVENTIONS = yaml.safe_load(Path(__file__).with_name("conventions.yaml").read_text())
ATTRIBUTES = {
    f"{prefix}.{name}": kind
    for kind, groups in CONVENTIONS["attributes"].items()
    for prefix, group in groups.items()
    for name in group
}
TYPES = {"string": str, "int": int, "double": float, "boolean": bool}


def _object(fields):
    def field(kind):
        schema = _FIELD_TYPES[kind.removesuffix("?")]
        return {"anyOf": [schema, {"type": "null"}]} if kind.endswith("?") else schema

    return {
        "type": "object",
        "properties": {name: field(kind) for name, kind in fields.items()},
        "required": [name for name, kind in fields.items() if not kind.endswith("?")],
    }


def _list_by_type(shapes):
    """Any object with a `type` fits the published schemas. Here one of a known type must fit that type's shape."""
    shape = _object(shapes["other"])
    for kind in shapes.keys() - {"other"}:
        shape = {"if": {"properties": {"type": {"const": kind}}}, "then": _object(shapes[kind]), "else": shape}
    return {"type": "array", "items": {"allOf": [_FIELD_TYPES["typed"], shape]}}


_FIELD_TYPES = {"any": {}, "string": {"type": "string"}}
_FIELD_TYPES["json_schema"] = {"$ref": "http://json-schema.org/draft-07/schema#"}
_FIELD_TYPES["typed"] = _object({"type": "string"})
_FIELD_TYPES["parts"] = _list_by_type(CONVENTIONS["parts"])
SCHEMAS = {
    names.INPUT_MESSAGES: {"type": "array", "items": _object(CONVENTIONS["messages"]["input"])},
    names.OUTPUT_MESSAGES: {"type": "array", "items": _object(CONVENTIONS["messages"]["output"])},
    names.SYSTEM_INSTRUCTIONS: _FIELD_TYPES["parts"],
    names.TOOL_DEFINITIONS: _list_by_type(CONVENTIONS["tools"]),
}


@cache
def schema_faults(key, text):
    errors = jsonschema.Draft202012Validator(SCHEMAS[key]).iter_errors(json.loads(text))
    return [f"{key} at {error.json_path}" for error in errors]


def faults(span):
    """How a span's attributes depart from the conventions' types and shapes."""
    for key, value in span.attributes.items():
        kind = ATTRIBUTES.get(key)
        if kind == "deprecated":
            yield f"{key} is deprecated"
        elif kind == "string[]":
            if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
                yield f"{key} is no list of strings"
        elif key in names.CONTENT and not isinstance(value, str):
            yield f"{key} is no string"
        elif key in SCHEMAS:
            yield from schema_faults(key, value)
        elif kind in TYPES and type(value) is not TYPES[kind]:
            yield f"{key} is no {kind}"
