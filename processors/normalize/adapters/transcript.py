"""The spans that a transcript's reader has made. They are conventional already, and count as their runtime's."""

from ....collector.model.records import Record, SpanRecord
from ....collector.transcripts.reader import SCOPE
from ..adapter import Adapter, Arrival
from ..spans import conform, describe


class Transcript(Adapter):
    name = "transcript"
    priority = 50

    def recognizes(self, record: Record) -> bool:
        return record.scope.name.startswith(SCOPE) and isinstance(record, SpanRecord)

    def normalize(self, record: Record, arrival: Arrival) -> None:
        assert isinstance(record, SpanRecord)
        record.source = f"{record.scope.name.removeprefix(SCOPE)}/{self.version}"
        conform(record)
        describe(record, self.key)
