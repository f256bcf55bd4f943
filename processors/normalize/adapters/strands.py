"""Strands Agents' own tracing. Its content is in span events, of the older style or the newer."""

from ....collector.agents import names
from ....collector.agents.conventions import mark_failed
from ....collector.agents.names import Operation
from ....collector.model.records import Payload, Record, SpanRecord
from ..adapter import Arrival
from ..message_events import tool_result
from ..spans import complete_usage, infer_provider
from .genai import GenAI

_FRAMEWORK = "strands-agents"
_PROVIDER_KEYS = (names.PROVIDER, "gen_ai.system")
_OPERATIONS = {
    "execute_event_loop_cycle": None,
    **dict.fromkeys(("invoke_graph", "invoke_swarm"), Operation.INVOKE_WORKFLOW),
}


class Strands(GenAI):
    name = "strands"
    priority = -30
    content_advice = "Leave `gen_ai_unredacted_attributes` out of `OTEL_SEMCONV_STABILITY_OPT_IN`."

    def recognizes(self, record: Record) -> bool:
        return isinstance(record, SpanRecord) and (
            record.scope.name.startswith("strands.telemetry")
            or _FRAMEWORK in map(record.attributes.text, _PROVIDER_KEYS)
        )

    def translate(self, span: SpanRecord, arrival: Arrival) -> None:
        attributes = span.attributes
        given = attributes.text(names.OPERATION)
        operation = _OPERATIONS.get(given, given)
        attributes.remove([key for key in _PROVIDER_KEYS if attributes.text(key) == _FRAMEWORK])
        if not operation:
            attributes.remove((names.OPERATION,))
        first_token = attributes.number("gen_ai.server.time_to_first_token")
        attributes.update(
            {names.OPERATION: operation, names.TOOL_RESULT: tool_result(attributes.get(names.TOOL_RESULT))}
        )
        attributes.fill(
            {
                names.CONVERSATION_ID: attributes.get(names.SESSION_ID),
                names.TIME_TO_FIRST_CHUNK: first_token and first_token / 1000,
                names.SYSTEM_INSTRUCTIONS: self.take(span, "system_prompt", Payload.MESSAGES),
            }
        )
        infer_provider(attributes)
        if attributes.text("gen_ai.tool.status") == "error":
            mark_failed(span)
        complete_usage(attributes, attributes.integer("gen_ai.usage.total_tokens"))
