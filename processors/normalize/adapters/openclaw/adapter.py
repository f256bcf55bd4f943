from .....collector.model.records import EventRecord, RawRecord, Record, SpanRecord
from ...adapter import Adapter, Arrival
from . import gateway, trajectory, transcript
from .runlog import SERVICE
from .spans import normalize_span


class OpenClaw(Adapter):
    name = SERVICE
    content_advice = "OpenClaw's content is in its run logs: follow them with the `filelog` receiver."

    def recognizes(self, record: Record) -> bool:
        return record.scope.name == SERVICE

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if isinstance(record, SpanRecord):
            normalize_span(record, self)
        elif isinstance(record, EventRecord):
            gateway.describe(record)

    def read(self, raw: RawRecord, arrival: Arrival) -> list[Record] | None:
        for format in (trajectory, transcript, gateway):
            if format.recognizes(raw):
                return format.read(raw, self, arrival)
        return None
