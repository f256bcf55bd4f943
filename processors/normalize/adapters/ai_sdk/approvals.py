"""Approvals have no span (`ai-sdk/v7-approval`).

The request is in the output of one turn, and the answer in the input of the next.
"""

import msgspec

from .....collector.agents import names
from .....collector.model.attributes import Attributes


class _Part(msgspec.Struct, gc=False):
    type: str = ""
    id: str | None = None
    approval_id: str | None = None
    tool_call_id: str | None = None


class _Message(msgspec.Struct, gc=False):
    role: str = ""
    parts: list[_Part] = []


_DECODER = msgspec.json.Decoder(list[_Message])


def unanswered_calls(attributes: Attributes) -> list[str]:
    """The ids of the tool calls in a turn's output that it has no result for."""
    parts = [part for message in _read(attributes.text(names.OUTPUT_MESSAGES)) for part in message.parts]
    answered = {part.id for part in parts if part.type == "tool_call_response"}
    return [part.id for part in parts if part.type == "tool_call" and part.id and part.id not in answered]


def answered_calls(attributes: Attributes) -> list[str]:
    """The ids of the tool calls whose approval, denial or client-side result a turn begins with."""
    text = attributes.text(names.INPUT_MESSAGES)
    messages = _read(text) if '_response"' in text else []
    if not messages or messages[-1].role != "tool":
        return []
    asked = {part.approval_id: part.tool_call_id for each in messages for part in each.parts if part.tool_call_id}
    answers = (asked.get(part.approval_id) if part.approval_id else part.id for part in messages[-1].parts)
    return list(dict.fromkeys(filter(None, answers)))


def _read(text: str) -> list[_Message]:
    try:
        return _DECODER.decode(text)
    except (msgspec.MsgspecError, RecursionError):
        return []
