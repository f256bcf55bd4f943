"""The general path: the GenAI and MCP conventions of any version, and what resembles them. Dialects extend it."""

from collections.abc import Container, Iterable, Mapping

from ....collector.agents import names
from ....collector.agents.conventions import has_failed, mark_failed
from ....collector.agents.facts import Fact, Kind, Part, Role
from ....collector.agents.names import Operation
from ....collector.model.attributes import Value, from_json, read_value
from ....collector.model.records import EventRecord, Payload, Record, SpanRecord
from .. import message_events
from ..adapter import Adapter, Arrival, declare_payloads, name_of
from ..clues import OTHER_CONVENTIONS, Clue, Clues, operation_named
from ..cost import reported
from ..exchange import read_request, read_response
from ..key_cache import KeyCache
from ..message_events import CHOICE, DETAILS, ROLES
from ..sessions import set_apart
from ..spans import complete_usage, conform, conform_attributes, describe, infer_provider
from ..values import as_object, as_text, words_of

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
_PAYLOAD_KEYS = KeyCache(lambda key: next((kind for start, kind in _PAYLOADS.items() if key.startswith(start)), None))
# A model API's client that traces itself, beside whatever instruments it.
_CLIENT_LIBRARIES = ("com.anthropic.sdk.",)
# These send an event for each message, with or without its content.
_SENDS_MESSAGE_EVENTS = (
    *(f"opentelemetry.instrumentation.{name}" for name in ("openai_v2", "vertexai", "google_genai", "botocore")),
    "@opentelemetry/instrumentation-openai",
)
# Besides the calls, turns and workflows of `Operation`. The last nine are in the conventions' new repository.
_OTHER_OPERATIONS = frozenset(
    (
        *("retrieval", "create_agent", "plan", "fetch_response", "create_memory_store", "delete_memory_store"),
        *("search_memory", "create_memory", "update_memory", "upsert_memory", "delete_memory"),
    )
)
_KNOWN_OPERATIONS = _OTHER_OPERATIONS | set(Operation)
_MODELS = (names.REQUEST_MODEL, names.RESPONSE_MODEL)
_PROVIDERS = (names.PROVIDER, "gen_ai.system")
_SIGNS_OF_A_MODEL_CALL = frozenset(
    (
        *(*names.USAGE, "gen_ai.usage.prompt_tokens", "gen_ai.usage.completion_tokens"),
        *(names.INPUT_MESSAGES, names.OUTPUT_MESSAGES, "gen_ai.prompt", "gen_ai.completion"),
        *(names.RESPONSE_ID, names.FINISH_REASONS),
    )
)
_SIGNS_OF_A_CALL = frozenset((*_MODELS, *_PROVIDERS, *_SIGNS_OF_A_MODEL_CALL, names.TOOL_NAME))
_SIGNS_OF_AN_AGENT = _SIGNS_OF_A_CALL | {names.AGENT_NAME, names.CONVERSATION_ID}
_SUBJECTS: dict[str, tuple[str, Clue | None]] = {
    **dict.fromkeys(names.MODEL_OPERATIONS, (names.REQUEST_MODEL, Clue.MODEL)),
    Operation.EXECUTE_TOOL: (names.TOOL_NAME, Clue.TOOL),
    Operation.INVOKE_AGENT: (names.AGENT_NAME, Clue.AGENT),
    Operation.INVOKE_WORKFLOW: (names.WORKFLOW_NAME, None),
}


class GenAI(Adapter):
    name = "genai"
    priority = -100
    content_advice = (
        "Set `OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT` to `SPAN_ONLY`, or in the older style to `true`."
    )

    def recognizes(self, record: Record) -> bool:
        if isinstance(record, EventRecord):
            name = name_of(record)
            return name in ROLES or name in (CHOICE, DETAILS)
        if not isinstance(record, SpanRecord):
            return False
        keys = record.attributes.keys()
        if names.OPERATION in keys or names.MCP_METHOD in keys:
            return True
        if not keys.isdisjoint(OTHER_CONVENTIONS):  # Baggage puts a model's name on such spans too.
            return _is_model_call(record)
        return not keys.isdisjoint(_SIGNS_OF_AN_AGENT) or bool(
            (clues := Clues.of(record)).operation() or clues.is_step()
        )

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if isinstance(record, SpanRecord):
            is_older_style = "gen_ai.system" in record.attributes
            fact = self.finish(record, self.translate(record, arrival) or ())
            if is_older_style and record.scope.name.startswith(_SENDS_MESSAGE_EVENTS):
                await_messages(record, fact)
        elif isinstance(record, EventRecord):
            name = name_of(record)
            if name == DETAILS:
                self._details(record)
            else:
                self._message(record, name)

    def translate(self, span: SpanRecord, arrival: Arrival) -> Container[str] | None:
        """Put what a dialect says under the conventional names. Types and shapes are seen to afterwards.

        It may return the content attributes that it has converted itself.
        """
        attributes, clues = span.attributes, Clues.of(span)
        operation, subject = _operation(span, clues)
        attributes.update({names.OPERATION: operation})
        attributes.fill(
            {names.AGENT_NAME: clues.text(Clue.AGENT), names.CONVERSATION_ID: clues.text(Clue.CONVERSATION)}
        )
        if operation in _SUBJECTS:
            key, clue = _SUBJECTS[operation]
            attributes.fill({key: (clue and clues.text(clue)) or subject})
            attributes.fill({} if operation == Operation.EXECUTE_TOOL else clues.usage())
            self._content(
                span, operation, clues.holder(Clue.REQUEST, operation), clues.holder(Clue.RESPONSE, operation)
            )
            complete_usage(attributes, attributes.integer("gen_ai.usage.total_tokens"))
            if clues.has_failed() and not has_failed(span):
                mark_failed(span)
        else:
            self._content(span, operation, "gen_ai.prompt", "gen_ai.completion")
            if not operation and (names.OPERATION in attributes or not attributes.keys().isdisjoint(_SIGNS_OF_A_CALL)):
                arrival.not_understood.append(span)

    def discard(self, span: SpanRecord, keys: Iterable[str]) -> None:
        """Remove copies of content that now stands in its conventional place."""
        if not self.config.keep_original:
            span.attributes.remove(keys)

    def finish(self, span: SpanRecord, converted: Container[str] = ()) -> Fact:
        """Conform a span that has been translated, and attach its fact."""
        attributes = span.attributes
        if message_events.lift_span_events(span, keep=self.config.keep_original) and self.config.keep_original:
            declare_payloads(span, dict.fromkeys(message_events.SPAN_EVENT_KEYS, Payload.MESSAGES))
        if left := {key: kind for key in _PAYLOAD_KEYS.among(attributes) if (kind := _PAYLOAD_KEYS[key])}:
            declare_payloads(span, {**left, **(span.payloads or {})})
        conform(span, converted)
        operation, is_mcp = attributes.text(names.OPERATION), names.MCP_METHOD in attributes
        if operation == "create_agent" or (is_mcp and not operation):
            # Each may be a trace of its own, long before any turn (autogen/basic, mcp/basic).
            set_apart(span)
            return span.facts[-1]
        fact = describe(span, self.key)
        if fact.kind is Kind.MODEL:
            infer_provider(attributes)
            fact.keys += (span.message.span_id,)  # Which is all that its events know of it.
        # The framework, the MCP client and the MCP server each make a span of one tool call (mcp/basic).
        is_nested = is_mcp and bool(span.message.parent_span_id) and not fact.keys
        fact.expects_twin = is_nested or (fact.kind is Kind.MODEL and span.scope.name.startswith(_CLIENT_LIBRARIES))
        return fact

    def _content(self, span: SpanRecord, operation: str, request: str, response: str) -> None:
        """Move what stands under these two keys to the conventional ones, unless they are taken."""
        is_tool = operation == Operation.EXECUTE_TOOL
        for holder, read, key in (
            (request, read_request, names.TOOL_ARGUMENTS if is_tool else names.INPUT_MESSAGES),
            (response, read_response, names.TOOL_RESULT if is_tool else names.OUTPUT_MESSAGES),
        ):
            if holder in span.attributes and key not in span.attributes:
                value = self.take(span, holder, Payload.TOOLS if is_tool else Payload.MESSAGES)
                span.attributes.fill(read(operation, value))
                if key == names.OUTPUT_MESSAGES:
                    reported.read_response(span.attributes, as_text(value))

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


def await_messages(span: SpanRecord, fact: Fact) -> None:
    """Hold a model call that has no messages for the log events that bring them."""
    is_bare = names.INPUT_MESSAGES not in span.attributes
    if fact.kind is Kind.MODEL and is_bare and span.attributes.text(names.OPERATION) != Operation.EMBEDDINGS:
        fact.awaits = Part.INPUT if has_failed(span) else Part.OUTPUT


def _operation(span: SpanRecord, clues: Clues) -> tuple[str, str]:
    """What the span is, and what its name says of the model, tool or agent."""
    attributes, name = span.attributes, span.message.name
    given = attributes.text(names.OPERATION)
    verb, _, subject = name.partition(" ")
    if names.MCP_METHOD in attributes and not given:
        is_call = attributes.text(names.MCP_METHOD) == "tools/call"
        return Operation.EXECUTE_TOOL if is_call else "", name.partition("tools/call ")[2]
    if given in _KNOWN_OPERATIONS or (not given and verb in _SUBJECTS):
        return given or verb, subject if verb == (given or verb) else ""
    if operation := operation_named(given) or clues.operation():
        if operation_named(verb) == operation:
            return operation, subject
        # A name such as `haystack.agent.run` says what the span is, and not whose.
        is_generic = "." in name and any(operation_named(word) == operation for word in name.split(".")[-2:])
        return operation, "" if is_generic or operation in names.MODEL_OPERATIONS else name
    # The first versions of the conventions had model calls alone, and no operation name.
    if _is_model_call(span) and (not given or names.INPUT_TOKENS in attributes):
        return Operation.CHAT, ""
    is_tool = not given and names.TOOL_NAME in attributes and attributes.keys().isdisjoint(_MODELS)
    return Operation.EXECUTE_TOOL if is_tool else "", ""


def _is_model_call(span: SpanRecord) -> bool:
    """A model's name is not enough. A call that failed has no reply, but names its provider."""
    keys = span.attributes.keys()
    if keys.isdisjoint(_MODELS):
        return False
    message = span.message
    if not keys.isdisjoint(_SIGNS_OF_A_MODEL_CALL) or any(event.name.startswith("gen_ai.") for event in message.events):
        return True
    is_named = any(operation_named(word) in names.MODEL_OPERATIONS for word in words_of(message.name[:128]))
    is_attempt = is_named or message.kind == message.SPAN_KIND_CLIENT or has_failed(span)
    return is_attempt and not keys.isdisjoint(_PROVIDERS) and keys.isdisjoint(OTHER_CONVENTIONS)
