"""Holding spans to the GenAI semantic conventions. The conventions' own data is not in this repository."""

import json
import os
from functools import cache
from pathlib import Path

import jsonschema
import pytest

from agentcol.collector.agents import names

FOLDER = Path(os.environ.get("AGENTCOL_SEMCONV") or Path(__file__).parents[3] / "shared" / "semconv")
needs_semconv = pytest.mark.skipif(not FOLDER.is_dir(), reason="set AGENTCOL_SEMCONV to the conventions' data")

TYPES = {"string": str, "int": int, "double": float, "boolean": bool}
SCHEMAS = {
    names.INPUT_MESSAGES: "input-messages",
    names.OUTPUT_MESSAGES: "output-messages",
    names.SYSTEM_INSTRUCTIONS: "system-instructions",
    names.TOOL_DEFINITIONS: "tool-definitions",
}


@cache
def registry():
    return json.loads((FOLDER / "attributes.json").read_text())


@cache
def validator(key):
    """Any part with a `type` fits the published schemas. Here one of a known type must fit that type's definition."""
    path = FOLDER / f"v{names.CONVENTIONS_VERSION}" / "schemas" / f"gen-ai-{SCHEMAS[key]}.json"
    schema = json.loads(path.read_text())
    definitions = schema["$defs"]
    known = [kind for each in definitions.values() if (kind := each.get("properties", {}).get("type", {}).get("const"))]
    for name, definition in definitions.items():
        if name in ("GenericPart", "GenericToolDefinition"):
            definition["properties"]["type"]["not"] = {"enum": known}
    return jsonschema.Draft202012Validator(schema)


@cache
def schema_faults(key, text):
    return [f"{key} at {error.json_path}" for error in validator(key).iter_errors(json.loads(text))]


def faults(span):
    """How a span's attributes depart from the registry and the schemas."""
    for key, value in span.attributes.items():
        entry = registry().get(key)
        if entry is None:
            continue
        if entry["deprecated"]:
            yield f"{key} is deprecated"
        elif entry["type"] == "string[]":
            if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
                yield f"{key} is no list of strings"
        elif key in names.CONTENT and not isinstance(value, str):
            yield f"{key} is no string"
        elif key in SCHEMAS:
            yield from schema_faults(key, value)
        elif entry["type"] in TYPES and type(value) is not TYPES[entry["type"]]:
            yield f"{key} is no {entry['type']}"
