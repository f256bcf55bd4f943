from .....collector.model.records import EventRecord, RawRecord, Record, SpanRecord
from ...adapter import Adapter, Arrival
from .events import Event
from .hooks import read_hook
from .spans import NativeSpan


class ClaudeCode(Adapter):
    name = "claude-code"
    content_advice = (
        "Start Claude Code with `OTEL_LOG_USER_PROMPTS=1`, `OTEL_LOG_ASSISTANT_RESPONSES=1`,"
        " `OTEL_LOG_TOOL_DETAILS=1` and `OTEL_LOG_TOOL_CONTENT=1`."
    )

    def recognizes(self, record: Record) -> bool:
        return record.scope.name.startswith("com.anthropic.claude_code")

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if isinstance(record, EventRecord):
            Event(record, self).normalize()
        elif isinstance(record, SpanRecord):
            NativeSpan(record, self, arrival).normalize()

    def read(self, raw: RawRecord, arrival: Arrival) -> list[Record] | None:
        return read_hook(raw, self, arrival)
