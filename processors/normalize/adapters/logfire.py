"""A streamed call is two sibling spans: the request, and a report when the stream has ended (logfire/other).

The report is the call, and the request says when it began. They share no id, but have the same parent and messages.
"""

from ....collector.agents import names
from ....collector.agents.facts import Fact, Kind, Role
from ....collector.model.records import Record, SpanRecord
from ..adapter import Arrival
from .mapping.adapter import Mapped


class Logfire(Mapped):
    def normalize(self, record: Record, arrival: Arrival) -> None:
        messages = record.attributes.text(names.INPUT_MESSAGES)
        super().normalize(record, arrival)
        if not (isinstance(record, SpanRecord) and messages and (parent := record.message.parent_span_id)):
            return
        fact = record.facts[0]
        if record.attributes.flag("gen_ai.request.stream"):
            fact.keys += (self.key(parent.hex(), messages),)
        elif fact.kind is Kind.CONTACT:
            keys = (self.key(parent.hex(), messages),)
            record.facts.append(Fact(Kind.MODEL, fact.time, fact.start, role=Role.ADDS, keys=keys, announces=True))
