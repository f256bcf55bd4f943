"""Where in a call a credential stood. `redact` knows what a credential looks like."""

import re
from collections.abc import Iterator, Sequence

from ...collector.agents import names
from ...collector.agents.findings import FindingKind, Place
from ...collector.model.attributes import Attributes, Value, from_json, read_utf8, stringify, to_json
from ...collector.model.records import Payload, Record
from ...collector.plugins.components import Credential, FindCredentials
from .actions import SHELL_TOOL, Call
from .notes import Note

_PLACES = {
    names.INPUT_MESSAGES: Place.PROMPT,
    names.SYSTEM_INSTRUCTIONS: Place.PROMPT,
    names.TOOL_ARGUMENTS: Place.TOOL,
    names.TOOL_RESULT: Place.TOOL,
    names.OUTPUT_MESSAGES: Place.REPLY,
}
_CONTENT_KEYS = (*_PLACES, names.ERROR_MESSAGE)
_PAYLOADS = {Payload.MESSAGES: Place.PROMPT, Payload.TOOLS: Place.TOOL, Payload.REASONING: Place.REPLY}
_FILE_TOOL = re.compile(r"^(?:read|write|edit|view|grep|apply_patch)$|(?<!pro)file", re.IGNORECASE)
_MOST_PLACED = 32
"""Of one text. Placing a value means searching the conversation for it."""


def secrets_in(records: Sequence[Record], find: FindCredentials) -> Iterator[tuple[Record, Note]]:
    texts = [(record, *each) for record in filter(_may_have_content, records) for each in _content(record)]
    if not (texts and (found := find({text for *_, text in texts}))):
        return
    for record, key, place, text in texts:
        if not (credentials := found.get(text)):
            continue
        parts = list(_parts(text.decode())) if key in (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES) else []
        if place is Place.TOOL:
            place = _place_of(call_of(record))
        for count, each in enumerate(credentials):
            found_in = _place_among(parts, each) if count < _MOST_PLACED else None
            yield record, Note(FindingKind.SECRET, each.rule, each.tag, found_in or place)


def call_of(record: Record) -> Call:
    unstored, text = record.unstored or {}, record.attributes.text
    arguments = unstored.get(names.TOOL_ARGUMENTS) or record.attributes.get(names.TOOL_ARGUMENTS)
    folders = (stringify(unstored.get(key)) for key in (names.WORKING_DIRECTORY, names.PROJECT_DIRECTORY))
    return Call(text(names.TOOL_NAME), arguments, *folders)


def _may_have_content(record: Record) -> bool:
    return bool(record.unstored or record.payloads) or not record.attributes.keys().isdisjoint(_CONTENT_KEYS)


def _content(record: Record) -> Iterator[tuple[str, Place, bytes]]:
    attributes, unstored = record.attributes, record.unstored or {}
    keys = attributes.keys()
    for key, place in _PLACES.items():
        if key in keys:
            yield key, place, _as_utf8(attributes, key)
        elif key in unstored:
            yield key, place, stringify(unstored[key]).encode(errors="replace")
    if names.ERROR_MESSAGE in keys and names.TOOL_NAME in keys:  # The model reads it as the result.
        yield names.ERROR_MESSAGE, Place.TOOL, attributes.text(names.ERROR_MESSAGE).encode()
    for key, payload in (record.payloads or {}).items():
        if key in keys and key not in _PLACES:
            yield key, _PAYLOADS[payload], _as_utf8(attributes, key)


def _as_utf8(attributes: Attributes, key: str) -> bytes:
    return read_utf8(attributes.message(key)) or stringify(attributes.get(key)).encode()


def _place_of(call: Call) -> Place:
    """The record with a call's result may lack its arguments."""
    if call.files or _FILE_TOOL.search(call.tool):
        return Place.FILE
    return Place.COMMAND if call.script or SHELL_TOOL.search(call.tool) else Place.TOOL


def _place_among(parts: Sequence[tuple[Place, str]], credential: Credential) -> Place | None:
    longest_line = max(credential.value.split(), key=len, default="")
    return next((place for place, text in parts if longest_line in text), None)


def _parts(conversation: str) -> Iterator[tuple[Place, str]]:
    """A model's input repeats the replies and tool calls so far."""
    calls: dict[str, Place] = {}
    for message in _objects(from_json(conversation)):
        for part in _objects(message.get("parts")):
            id, place = stringify(part.get("id")), Place.REPLY if message.get("role") == "assistant" else Place.PROMPT
            if part.get("type") == "tool_call":
                place = calls[id] = _place_of(Call(stringify(part.get("name")), part.get("arguments")))
            elif part.get("type") == "tool_call_response":
                place = calls.get(id, Place.TOOL)
            yield place, to_json(part)


def _objects(value: Value) -> list[dict[str, Value]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
