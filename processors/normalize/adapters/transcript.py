"""The spans that a transcript's reader has made. They are conventional already, and count as their runtime's."""

from ....collector.model.records import Record, SpanRecord
from ....collector.transcripts.reader import SCOPE
from ..adapter import Adapter, Arrival
from ..spans import conform, describe

_LONGEST_RUNTIME = 64
"""The name is the sender's, and `health` stores it, caches it and repeats it in each record."""


class Transcript(Adapter):
    name = "transcript"
    priority = 50

    def recognizes(self, record: Record) -> bool:
        return record.scope.name.startswith(SCOPE) and isinstance(record, SpanRecord)

    def normalize(self, record: Record, arrival: Arrival) -> None:
        assert isinstance(record, SpanRecord)
        if len(runtime := record.scope.name.removeprefix(SCOPE)) <= _LONGEST_RUNTIME:
            record.source = f"{runtime}/{self.version}"
        conform(record)
        describe(record, self.key)
