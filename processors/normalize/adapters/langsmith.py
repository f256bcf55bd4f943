"""An agent, a graph's node and a chain are all of the kind `chain` (langsmith/basic)."""

from ....collector.agents import names
from ....collector.model.records import Record, SpanRecord
from ..adapter import Arrival
from . import langchain
from .mapping.adapter import Mapped


class LangSmith(Mapped):
    def normalize(self, record: Record, arrival: Arrival) -> None:
        attributes = record.attributes
        if isinstance(record, SpanRecord) and attributes.text("langsmith.span.kind") == "chain":
            metadata = langchain.metadata_under("langsmith.metadata.", attributes)
            operation = langchain.operation_of(record.message.name, metadata, is_root=not record.message.parent_span_id)
            attributes.update({names.OPERATION: operation})
        super().normalize(record, arrival)
