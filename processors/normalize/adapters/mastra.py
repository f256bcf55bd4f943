"""A model call's reply is on its parent, the step, which ends after the tools that it asked for (mastra/basic)."""

from ....collector.agents import names
from ....collector.agents.facts import Fact, Kind, Part, Role
from ....collector.model.records import Payload, Record, SpanRecord
from ..adapter import Arrival
from ..exchange import read_response
from .mapping.adapter import Mapped


class Mastra(Mapped):
    def normalize(self, record: Record, arrival: Arrival) -> None:
        super().normalize(record, arrival)
        if not isinstance(record, SpanRecord):
            return
        attributes, fact = record.attributes, record.facts[0]
        kind = attributes.text("mastra.span.type")
        if kind == "model_inference" and not fact.failed and names.OUTPUT_MESSAGES not in attributes:
            fact.keys += (record.message.parent_span_id,)
            fact.awaits = Part.OUTPUT
        elif kind == "model_step" and fact.kind is Kind.CONTACT:
            reply = read_response("chat", self.take(record, "mastra.model_step.output", Payload.MESSAGES))
            attributes.update({names.OUTPUT_MESSAGES: reply[names.OUTPUT_MESSAGES]})
            keys = (record.message.span_id,)
            record.facts.append(Fact(Kind.MODEL, fact.time, role=Role.ADDS, keys=keys, brings=Part.OUTPUT))
