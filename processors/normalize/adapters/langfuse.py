"""What Langfuse's callback handler for LangChain needs beyond a table (langfuse/basic-langgraph)."""

from ....collector.agents import names
from ....collector.agents.names import Operation
from ....collector.model.attributes import Attributes, to_json
from ....collector.model.records import Record, SpanRecord
from ..adapter import Arrival
from ..values import as_list, dig
from . import langchain
from .mapping.adapter import Mapped

_METADATA, _INPUT = "langfuse.observation.metadata.", "langfuse.observation.input"


class Langfuse(Mapped):
    def normalize(self, record: Record, arrival: Arrival) -> None:
        attributes = record.attributes
        kind = attributes.text("langfuse.observation.type")
        if kind == "generation":
            _separate_tools(attributes)
        elif kind in ("agent", "chain") and isinstance(record, SpanRecord):
            metadata = langchain.metadata_under(_METADATA, attributes)
            is_root = attributes.flag(_METADATA + "is_langchain_root") is True
            if metadata or is_root:
                operation = langchain.operation_of(record.message.name, metadata, is_root=is_root)
            else:
                operation = Operation.INVOKE_AGENT if kind == "agent" else None
            attributes.update({names.OPERATION: operation})
        super().normalize(record, arrival)


def _separate_tools(attributes: Attributes) -> None:
    """The handler appends the tools' definitions to the messages, each with the role `tool`."""
    listed = as_list(attributes.json(_INPUT)) if _METADATA + "ls_provider" in attributes else ()
    is_tool = [dig(each, "role") == "tool" and not dig(each, "tool_call_id") for each in listed]
    if any(is_tool):
        tools = [dig(each, "content") for each, flag in zip(listed, is_tool, strict=True) if flag]
        history = [each for each, flag in zip(listed, is_tool, strict=True) if not flag]
        attributes[_INPUT] = to_json({"messages": history, "tools": tools})
