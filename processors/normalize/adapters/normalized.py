"""What another agentcol has normalized. It stays as it is, and its facts are read back for `health` and `metrics`."""

from contextlib import suppress

from ....collector.agents import names
from ....collector.agents.facts import Kind
from ....collector.model.records import EventRecord, Record, SpanRecord
from ..adapter import Adapter, Arrival
from ..spans import describe
from .events import signal_of


class Normalized(Adapter):
    name = "normalized"
    priority = 1000

    def recognizes(self, record: Record) -> bool:
        return names.SOURCE in record.attributes

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if isinstance(record, SpanRecord):
            fact = describe(record, self.key)
            fact.keeps_identity = fact.kind is Kind.CONTACT
            fact.aside = record.attributes.flag(names.ASIDE) is True
            # The content may have been cut or dropped since, so it no longer tells calls apart.
            fact.arguments = fact.result = None
            with suppress(ValueError):
                fact.fingerprint = bytes.fromhex(record.attributes.text(names.TOOL_FINGERPRINT)) or None
        elif isinstance(record, EventRecord) and (fact := signal_of(record, self.key)):
            record.facts.append(fact)
