"""Which texts of a record the model reads."""

from collections.abc import Collection, Iterator, Mapping

from ....collector.agents import names
from ....collector.model.attributes import Attributes, Value, from_json, read_value
from ....collector.model.records import EventRecord, Payload, Record, SpanRecord
from ..config import Content

_CONVENTIONAL: dict[str, Content] = {
    names.INPUT_MESSAGES: "messages",
    names.OUTPUT_MESSAGES: "messages",
    "gen_ai.prompt": "messages",
    "gen_ai.completion": "messages",
    names.SYSTEM_INSTRUCTIONS: "instructions",
    names.TOOL_ARGUMENTS: "tools",
    names.TOOL_RESULT: "tools",
}
_OF_PAYLOADS: dict[Payload, Content] = {
    Payload.MESSAGES: "messages",
    Payload.REASONING: "messages",
    Payload.TOOLS: "tools",
}
_OF_ROLES: dict[str, Content] = {"system": "instructions", "developer": "instructions"}
_LABELS = ("role", "type", "id", "name", "finish_reason")
_MOST_DEPTH = 32


def prose_of(record: Record, wanted: Collection[Content]) -> Iterator[str]:
    """One text for each message or part, so that one which the history repeats is known again."""
    contents: dict[str, Content] = {key: _OF_PAYLOADS[payload] for key, payload in (record.payloads or {}).items()}
    contents |= _CONVENTIONAL
    lists = [record.attributes]
    if isinstance(record, SpanRecord):
        lists += [Attributes(event.attributes) for event in record.message.events]
    values: list[tuple[Value, Content]] = [
        (each.get(key), contents[key]) for each in lists for key in each if key in contents
    ]
    if isinstance(record, EventRecord):
        values.append((read_value(record.message.body), contents.get("", "bodies")))
    for value, content in values:
        if content in wanted or content == "messages":
            yield from (text for text, its_content in _texts(value, content, 0) if its_content in wanted)


def _texts(value: Value, content: Content, depth: int) -> Iterator[tuple[str, Content]]:
    if depth > _MOST_DEPTH:
        return
    if isinstance(value, str) and value.startswith(("[", "{")):
        value = from_json(value)
    if isinstance(value, str):
        yield value, content
    elif isinstance(value, Mapping):
        if content == "messages":
            role = str(value.get("role"))
            content = "tools" if _is_of_a_tool(f"{role} {value.get('type')}") else _OF_ROLES.get(role, content)
        for key, member in value.items():
            if content == "tools" or key not in _LABELS:
                yield from _texts(member, "tools" if _is_of_a_tool(key) else content, depth + 1)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, content, depth + 1)


def _is_of_a_tool(label: str) -> bool:
    return "tool" in label or "function" in label
