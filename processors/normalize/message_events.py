"""Content that the conventions put in events: one event a message in the older style, else one for a whole call."""

from collections.abc import Iterable, Mapping

from ...collector.agents import names
from ...collector.agents.names import Operation
from ...collector.model.attributes import Attributes, Value, from_json
from ...collector.model.records import SpanRecord
from . import messages
from .values import as_list, as_object, as_payload, dig, first

DETAILS = "gen_ai.client.inference.operation.details"
CHOICE = "gen_ai.choice"
ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}
SPAN_EVENT_KEYS = ("content", "message", "tool.result", "gen_ai.event.content")

_WHOLE = {
    "gen_ai.prompt": names.INPUT_MESSAGES,
    "gen_ai.completion": names.OUTPUT_MESSAGES,
    **{key: key for key in names.CONTENT},
}
_SPAN_EVENTS = frozenset((*ROLES, CHOICE, DETAILS, "gen_ai.content.prompt", "gen_ai.content.completion"))


def read_message(name: str, body: Mapping[str, Value]) -> Value:
    """The message that an event of the older style holds, still in its model API's shape."""
    if name == CHOICE:
        given = _blocks(body.get("message", body.get("content")))
        reply = given if isinstance(given, Mapping) else {"content": given}
        return {"role": "assistant", **reply, "finish_reason": body.get("finish_reason")}
    fields = {"role": ROLES[name], **body, "content": _blocks(body.get("content"))}
    return {"tool_call_id": body.get("id"), **fields} if ROLES[name] == "tool" else fields


def read_messages(events: Iterable[tuple[str, Mapping[str, Value]]]) -> dict[str, Value]:
    """The content attributes that a call's events add up to."""
    inputs: list[Value] = []
    outputs: list[Value] = []
    whole: dict[str, Value] = {}
    for name, body in events:
        if name == CHOICE or name in ROLES:
            (outputs if name == CHOICE else inputs).append(read_message(name, body))
        else:
            whole |= {target: body[key] for key, target in _WHOLE.items() if key in body}
    return {
        names.INPUT_MESSAGES: messages.input_messages(inputs),
        names.OUTPUT_MESSAGES: messages.output_messages(outputs),
        **whole,
    }


def lift_span_events(span: SpanRecord, *, keep: bool) -> bool:
    """Move content from a span's events to its attributes. Returns whether it had such events."""
    events = span.message.events
    positions = [position for position, event in enumerate(events) if event.name in _SPAN_EVENTS] if events else []
    if not positions:
        return False
    # On a span of no operation, such as one step of a loop, they only repeat what its calls hold.
    if operation := span.attributes.text(names.OPERATION):
        bodies = [(events[position].name, _body(Attributes(events[position].attributes))) for position in positions]
        span.attributes.fill(_tool_content(bodies) if operation == Operation.EXECUTE_TOOL else read_messages(bodies))
    for position in () if keep else reversed(positions):
        del events[position]
    return True


def tool_result(value: Value) -> str | None:
    """A result that is one block of text or JSON is that text or JSON."""
    blocks = as_list(from_json(value))
    block = as_object(blocks[0] if len(blocks) == 1 else None)
    return as_payload(next(iter(block.values())) if list(block) in (["text"], ["json"]) else value)


def _body(attributes: Attributes) -> Mapping[str, Value]:
    whole = as_object(attributes.json("gen_ai.event.content"))
    return whole or dict(attributes.items())


def _blocks(value: Value) -> Value:
    """A span event holds a list of content blocks as JSON. Any other text is what somebody wrote."""
    parsed = from_json(value) if isinstance(value, str) and value.startswith("[{") else value
    return parsed if not isinstance(parsed, list) or all(map(messages.is_part, parsed)) else value


def _tool_content(events: list[tuple[str, Mapping[str, Value]]]) -> dict[str, Value]:
    arguments = result = None
    for name, body in events:
        if name == CHOICE:
            result = body.get("message")
        elif name in ROLES:
            arguments = body.get("content")
        else:
            arguments = _only_part(body.get(names.INPUT_MESSAGES)).get("arguments", arguments)
            result = first(_only_part(body.get(names.OUTPUT_MESSAGES)), "response", "result") or result
    return {names.TOOL_ARGUMENTS: as_payload(arguments), names.TOOL_RESULT: tool_result(result)}


def _only_part(value: Value) -> Mapping[str, Value]:
    parts = (part for message in as_list(from_json(value)) for part in as_list(dig(message, "parts")))
    return as_object(next(parts, None))
