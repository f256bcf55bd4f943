from .....collector.agents import names
from .....collector.model.records import EventRecord, Record, SpanRecord
from ...adapter import Adapter, Arrival
from .events import Event
from .spans import NativeSpan

SERVICE = "gemini-cli"


class Gemini(Adapter):
    name = SERVICE
    content_advice = "Gemini CLI sends content with `logPrompts` and `traces` set to `true` under `telemetry`."

    def recognizes(self, record: Record) -> bool:
        return record.scope.name == SERVICE or record.resource.attributes.text(names.SERVICE_NAME) == SERVICE

    def normalize(self, record: Record, arrival: Arrival) -> None:
        # The command line has the prompt of `-p`, even with `logPrompts` off (`gemini-cli/edit-private`).
        record.resource.attributes.remove(("process.command_args", "process.command_line"))
        session = (
            record.attributes.text(names.SESSION_ID)
            or record.attributes.text(names.CONVERSATION_ID)
            or record.resource.attributes.text(names.SESSION_ID)
        )
        if isinstance(record, EventRecord):
            Event(record, self, session).normalize()
        elif isinstance(record, SpanRecord):
            NativeSpan(record, self, session).normalize()
