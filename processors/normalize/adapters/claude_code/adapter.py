from typing import ClassVar

from .....collector.agents.health.check_output import MARK, without_check_output
from .....collector.model.records import EventRecord, RawRecord, Record, SpanRecord
from ...adapter import Adapter, Arrival
from .events import Event
from .hooks import read_hook
from .spans import NativeSpan

_MARK = MARK.encode()
_IN_HOOKS = "only in its hooks: set `claude_code.hook_content` to `true` under `normalize`."


class ClaudeCode(Adapter):
    name = "claude-code"
    content_advice = (
        "Start Claude Code with `OTEL_LOG_USER_PROMPTS=1`, `OTEL_LOG_ASSISTANT_RESPONSES=1`,"
        " `OTEL_LOG_TOOL_DETAILS=1` and `OTEL_LOG_TOOL_CONTENT=1`."
    )
    missing_parts: ClassVar = {
        "reply": "Start Claude Code with `OTEL_LOG_ASSISTANT_RESPONSES=1`.",
        "arguments": "Start Claude Code with `OTEL_LOG_TOOL_DETAILS=1`.",
        "result": f"Claude Code sends some tools' results with `OTEL_LOG_TOOL_CONTENT=1`, and the others {_IN_HOOKS}",
        "failure": f"Claude Code sends what a failed command printed {_IN_HOOKS}",
        "request": f"Until a call is decided, Claude Code sends them {_IN_HOOKS}",
    }

    def recognizes(self, record: Record) -> bool:
        return record.scope.name.startswith("com.anthropic.claude_code")

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if _MARK in (arrival.original or b""):
            _remove_check_output(record)
        if isinstance(record, EventRecord):
            Event(record, self).normalize()
        elif isinstance(record, SpanRecord):
            NativeSpan(record, self, arrival).normalize()

    def read(self, raw: RawRecord, arrival: Arrival) -> list[Record] | None:
        return read_hook(raw, self, arrival)


def _remove_check_output(record: Record) -> None:
    """The answer to its `Stop` hook is in each later request, which it reports under `OTEL_LOG_RAW_API_BODIES`."""
    texts = {key: value for key, value in record.attributes.items() if isinstance(value, str) and MARK in value}
    record.attributes.update({key: without_check_output(text) for key, text in texts.items()})
