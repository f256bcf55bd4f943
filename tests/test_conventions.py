"""Our own record of the conventions, against their published files."""

import json
import os
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from support import semconv

PUBLISHED = Path(os.environ.get("AGENTCOL_SEMCONV") or Path(__file__).parents[2] / "shared" / "semconv")
REFERENCES = {"GenericServerToolCall": "typed", "GenericServerToolCallResponse": "typed", "schema#": "json_schema"}


def type_of(schema):
    options = [each for each in schema.get("anyOf") or schema.get("oneOf") or [schema] if each.get("type") != "null"]
    # An enumeration that also allows any string has that string last.
    option = options[-1]
    if "$ref" in option:
        return REFERENCES[option["$ref"].rpartition("/")[2]]
    return {"array": "parts"}.get(option.get("type"), option.get("type", "any"))


def shape(definition):
    fields = {name: schema for name, schema in definition["properties"].items() if name != "type"}
    return {name: type_of(schema) + ("" if name in definition["required"] else "?") for name, schema in fields.items()}


def shapes_by_type(schema, items):
    definitions = [schema["$defs"][option["$ref"].rpartition("/")[2]] for option in items["anyOf"]]
    return {each["properties"]["type"].get("const", "other"): shape(each) for each in definitions}


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="set AGENTCOL_SEMCONV to the conventions' published files")
def test_our_record_of_the_conventions_is_what_they_publish():
    def schema(name):
        return json.loads((PUBLISHED / f"v{names.CONVENTIONS_VERSION}/schemas/gen-ai-{name}.json").read_text())

    registry = json.loads((PUBLISHED / "attributes.json").read_text())
    assert {key: "deprecated" if each["deprecated"] else each["type"] for key, each in registry.items()} == (
        semconv.ATTRIBUTES
    )
    ours = semconv.CONVENTIONS
    for direction, name in (("input", "ChatMessage"), ("output", "OutputMessage")):
        messages = schema(f"{direction}-messages")
        message = messages["$defs"][name]
        assert shape(message) == ours["messages"][direction]
        assert shapes_by_type(messages, message["properties"]["parts"]["items"]) == ours["parts"]
    instructions, tools = schema("system-instructions"), schema("tool-definitions")
    assert shapes_by_type(instructions, instructions["items"]).items() <= ours["parts"].items()
    assert shapes_by_type(tools, tools["items"]) == ours["tools"]


@pytest.mark.parametrize(
    ("key", "value", "place"),
    [
        (names.INPUT_MESSAGES, [{"role": "user"}], "$[0]"),
        (names.INPUT_MESSAGES, [{"role": "user", "parts": [{"type": "text", "text": "hi"}]}], "$[0].parts[0]"),
        (names.OUTPUT_MESSAGES, [{"role": "assistant", "parts": []}], "$[0]"),
        (names.SYSTEM_INSTRUCTIONS, [{"content": "hi"}], "$[0]"),
        (names.TOOL_DEFINITIONS, [{"type": "function", "name": "f", "parameters": "x"}], "$[0].parameters"),
    ],
)
def test_a_wrong_shape_is_found(key, value, place):
    assert set(semconv.schema_faults(key, json.dumps(value))) == {f"{key} at {place}"}
