from .....collector.model.records import RawRecord, Record, SpanRecord
from ...adapter import Adapter, Arrival
from ...values import as_object
from . import invocation, spans, stream, tail
from .events import is_event, read_event


class Cloudflare(Adapter):
    name = "cloudflare"
    priority = 10  # Its wrapper of the AI SDK writes some of that SDK's keys.
    content_advice = "Set `storeMessages` and `storeTools` on the Think agent, or in the options of `wrapAISDK`."

    def recognizes(self, record: Record) -> bool:
        return isinstance(record, SpanRecord) and (
            not record.attributes.keys().isdisjoint(spans.OWN_KEYS)
            or (self.config.cloudflare.drop_internal_spans and spans.is_storage(record))
        )

    def is_plumbing(self, record: Record) -> bool:
        return isinstance(record, SpanRecord) and spans.is_of_the_platform(record)

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if isinstance(record, SpanRecord):
            spans.normalize(record, self.key)

    def read(self, raw: RawRecord, arrival: Arrival) -> list[Record] | None:
        fields = as_object(raw.value)
        if tail.EVENTS in fields:
            return tail.read_invocation(fields, raw, self, arrival)
        if stream.is_record(fields):
            return stream.read_record(fields, raw, self, arrival)
        if is_event(fields) or tail.is_from_agents(fields):
            return [read_event(fields, {}, raw, self, arrival)]
        return None

    def arrange(self, arrival: Arrival) -> None:
        invocation.arrange(arrival.batch, self.source, self.config.cloudflare)
