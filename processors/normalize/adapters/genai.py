"""Spans and events that follow the GenAI conventions, of any version. Dialects of them extend this adapter."""

from collections.abc import Iterable, Mapping

from ....collector.agents import names
from ....collector.agents.conventions import has_failed
from ....collector.agents.facts import Fact, Kind, Part, Role
from ....collector.agents.names import Operation
from ....collector.model.attributes import Value, from_json, read_value
from ....collector.model.records import EventRecord, Payload, Record, SpanRecord
from .. import message_events
from ..adapter import Adapter, Arrival, declare_payloads
from ..message_events import CHOICE, DETAILS, ROLES
from ..spans import conform, conform_attributes, describe
from ..values import as_object

# Libraries get stacked, so a span of one dialect may hold another's content. These are prefixes of keys.
_PAYLOADS = {
    **dict.fromkeys(
        (
            *("input.value", "output.value", "input.images.", "output.images.", "gen_ai.task.input"),
            *("gen_ai.task.output", "traceloop.entity.input", "traceloop.entity.output", "traceloop.prompt.template"),
            *("llm.input_messages", "llm.output_messages", "llm.prompts", "llm.prompt_template.", "llm.choices."),
            *("embedding.embeddings.", "gen_ai.prompt.variable.", "gen_ai.completion."),
            *(f"gen_ai.prompt.{digit}" for digit in range(10)),
        ),
        Payload.MESSAGES,
    ),
    **dict.fromkeys(
        (
            *("llm.tools.", "llm.request.functions.", "llm.function_call", "tool.parameters", "tool.json_schema"),
            *("tool.description", "gen_ai.tool.description", "gen_ai.tool.json_schema"),
            *("retrieval.documents.", "reranker.query", "reranker.input_documents.", "reranker.output_documents."),
        ),
        Payload.TOOLS,
    ),
}
_PAYLOAD_PREFIXES = tuple(_PAYLOADS)
# A model API's client that traces itself, beside whatever instruments it.
_CLIENT_LIBRARIES = ("com.anthropic.sdk.",)
# These send an event for each message, with or without its content.
_SENDS_MESSAGE_EVENTS = (
    *(f"opentelemetry.instrumentation.{name}" for name in ("openai_v2", "vertexai", "google_genai", "botocore")),
    "@opentelemetry/instrumentation-openai",
)


class GenAI(Adapter):
    name = "genai"
    priority = -100
    content_advice = (
        "Set `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT` to `SPAN_ONLY`, or in the older style to `true`."
    )

    def recognizes(self, record: Record) -> bool:
        if isinstance(record, EventRecord):
            name = _event_name(record)
            return name in ROLES or name in (CHOICE, DETAILS)
        return isinstance(record, SpanRecord) and (
            names.OPERATION in record.attributes or names.REQUEST_MODEL in record.attributes
        )

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if isinstance(record, SpanRecord):
            self._span(record, arrival)
        elif isinstance(record, EventRecord):
            name = _event_name(record)
            if name == DETAILS:
                self._details(record)
            else:
                self._message(record, name)

    def translate(self, span: SpanRecord, arrival: Arrival) -> None:
        """Put what a dialect says under the conventional names. Types and shapes are seen to afterwards."""
        # The first versions of the conventions had model calls alone, and no operation name.
        span.attributes.fill({names.OPERATION: Operation.CHAT})
        for old, new in (("gen_ai.prompt", names.INPUT_MESSAGES), ("gen_ai.completion", names.OUTPUT_MESSAGES)):
            if old in span.attributes:
                span.attributes.fill({new: self.take(span, old, Payload.MESSAGES)})

    def discard(self, span: SpanRecord, keys: Iterable[str]) -> None:
        """Remove copies of content that now stands in its conventional place."""
        if not self.config.keep_original:
            span.attributes.remove(keys)

    def _span(self, span: SpanRecord, arrival: Arrival) -> None:
        attributes = span.attributes
        is_older_style = "gen_ai.system" in attributes
        self.translate(span, arrival)
        if message_events.lift_span_events(span, keep=self.config.keep_original) and self.config.keep_original:
            declare_payloads(span, dict.fromkeys(message_events.SPAN_EVENT_KEYS, Payload.MESSAGES))
        if left := {key: _payload_of(key) for key in attributes if key.startswith(_PAYLOAD_PREFIXES)}:
            declare_payloads(span, {**left, **(span.payloads or {})})
        conform(span)
        fact = describe(span, self.key)
        if fact.kind is not Kind.MODEL:
            return
        fact.keys += (span.message.span_id,)  # Which is all that its events know of it.
        fact.expects_twin = span.scope.name.startswith(_CLIENT_LIBRARIES)
        is_bare = names.INPUT_MESSAGES not in attributes and attributes.text(names.OPERATION) != Operation.EMBEDDINGS
        if is_older_style and is_bare and span.scope.name.startswith(_SENDS_MESSAGE_EVENTS):
            fact.awaits = Part.INPUT if has_failed(span) else Part.OUTPUT

    def _message(self, event: EventRecord, name: str) -> None:
        declare_payloads(event, {"": Payload.MESSAGES, "gen_ai.event.content": Payload.MESSAGES})
        if not event.message.span_id:
            return
        body = from_json(read_value(event.message.body) or event.attributes.get("gen_ai.event.content"))
        fields: Mapping[str, Value] = as_object(body) or {"content": body}
        event.attributes.update(message_events.read_messages([(name, fields)]))
        if not self.config.keep_original:
            event.message.ClearField("body")
            event.attributes.remove(("gen_ai.event.content",))
        conform_attributes(event.attributes)
        self._add_to_span(event, Part.MESSAGE | (Part.OUTPUT if name == CHOICE else Part.INPUT))

    def _details(self, event: EventRecord) -> None:
        """It repeats its span, and may alone have the content. With tracing off it is all there is of the call."""
        attributes = event.attributes
        conform_attributes(attributes)
        if event.message.span_id:
            # On an event the conventions ask for structured values.
            attributes.update({key: attributes.json(key) for key in names.CONTENT if key in attributes})
            self._add_to_span(event, Part.INPUT | Part.OUTPUT)
            return
        fact = Fact(Kind.MODEL, event.time, role=Role.BUILDS, failed=names.ERROR_TYPE in attributes)
        if response_id := attributes.text(names.RESPONSE_ID):
            fact.id = self.key(response_id, event.time)
        event.facts.append(fact)

    def _add_to_span(self, event: EventRecord, brings: Part) -> None:
        event.facts.append(Fact(Kind.MODEL, event.time, role=Role.ADDS, keys=(event.message.span_id,), brings=brings))


def _event_name(event: EventRecord) -> str:
    return event.message.event_name or event.attributes.text("event.name")


def _payload_of(key: str) -> Payload:
    return _PAYLOADS.get(key) or next(payload for prefix, payload in _PAYLOADS.items() if key.startswith(prefix))
