"""What another agentcol has normalized. It stays as it is, and gets a fact that says what kind of record it is."""

from ....collector.agents import names
from ....collector.agents.facts import Fact, Kind
from ....collector.model.records import EventRecord, Record, SpanRecord
from ..adapter import Adapter, Arrival
from ..spans import describe


class Normalized(Adapter):
    name = "normalized"
    priority = 1000

    def recognizes(self, record: Record) -> bool:
        return names.SOURCE in record.attributes

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if isinstance(record, SpanRecord):
            fact = describe(record, self.key)
            fact.forwarded, fact.keeps_identity = True, fact.kind is Kind.CONTACT
            fact.aside = record.attributes.flag(names.ASIDE) is True
            # The content may have been cut or dropped since, so it must not make a new fingerprint.
            fact.arguments = fact.result = None
        elif isinstance(record, EventRecord):
            record.facts.append(Fact(Kind.CONTACT, record.time, forwarded=True))
