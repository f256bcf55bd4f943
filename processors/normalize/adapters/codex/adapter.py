from typing import ClassVar

from .....collector.agents.facts import Kind, Role
from .....collector.model.records import EventRecord, Record, SpanRecord
from ...adapter import Adapter, Arrival
from ...key_cache import prefixed
from ...sessions import SessionRecord, set_apart
from .events import Event

_TURN_SPAN = "session_task.turn"
_USAGE_KEYS = prefixed("gen_ai.usage.", "codex.usage.", "codex.turn.token_usage.")


class Codex(Adapter):
    name = "codex"
    content_advice = "Codex sends prompts with `log_user_prompt = true` under `[otel]`, and never the model's replies."
    missing_parts: ClassVar = {"reply": "Codex never sends the model's replies in its telemetry."}

    def recognizes(self, record: Record) -> bool:
        # The scope of spans is the front end's name: `codex_exec`, `codex-tui`, `Codex Desktop`.
        if not record.scope.name.startswith(("codex", "Codex")):
            return False
        attributes = record.attributes
        if isinstance(record, EventRecord):
            return record.scope.name.startswith("codex_otel") and attributes.text("event.name").startswith("codex.")
        if isinstance(record, SpanRecord):
            # A short task has hundreds of spans of Codex's own functions (`codex/edit-content`).
            is_internal = attributes.text("code.module.name").startswith("codex")
            return is_internal or record.message.name == _TURN_SPAN or "codex.usage.total_tokens" in attributes
        return record.message.name.startswith("codex.")

    def is_plumbing(self, record: Record) -> bool:
        """Codex's exporter logs about itself."""
        return record.scope.name.startswith("codex_otel::")

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if isinstance(record, EventRecord):
            Event(record, self).normalize()
        elif isinstance(record, SpanRecord):
            attributes = record.attributes
            usage = _USAGE_KEYS.among(attributes)
            attributes.remove(usage)
            # `thread.id` is there twice, and the second is the conversation (`codex/edit-content`).
            if record.message.name == _TURN_SPAN and (session := attributes.text("thread.id")):
                end = SessionRecord(record, self, session).add(Kind.TURN_END, role=Role.ADDS, outcome_implied=True)
                # The span of an interrupted turn has no token totals.
                end.start, end.inferred = record.message.start_time_unix_nano, not usage
            else:
                set_apart(record)
