"""The default format leaves a reply's tool calls out of its messages, and lists them beside (litellm/basic)."""

from ....collector.agents import names
from ....collector.model.records import SpanRecord
from .. import messages
from ..adapter import Arrival
from ..flattened import unflatten
from ..values import as_list, as_object, dig
from .mapping.adapter import Mapped


class LiteLLM(Mapped):
    def translate(self, span: SpanRecord, arrival: Arrival) -> None:
        attributes = span.attributes
        attributes.remove([key for key in attributes if key.startswith("metadata.") and attributes.get(key) == ""])
        listed = (dig(each, "function_call") for each in unflatten(attributes, attributes, "gen_ai.completion."))
        calls = [{"function": call} for call in listed if call]
        if calls and (replies := as_list(attributes.json(names.OUTPUT_MESSAGES))):
            reply = as_object(replies[0])
            if not any(dig(part, "type") == "tool_call" for part in as_list(reply.get("parts"))):
                attributes[names.OUTPUT_MESSAGES] = messages.output_messages(
                    [{**reply, "tool_calls": calls}, *replies[1:]]
                )
