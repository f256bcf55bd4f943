from .....collector.agents import names
from .....collector.agents.conventions import has_failed
from .....collector.agents.facts import Fact, Kind
from .....collector.agents.names import Operation
from .....collector.model.attributes import Attributes
from .....collector.model.records import Record, SpanRecord
from ...adapter import Adapter, Arrival, declare_if_any
from ...key_cache import prefixed
from ...spans import conform, describe
from . import approvals, endings, legacy

_OWN_SCOPE = "gen_ai"
_USAGE_KEYS = prefixed("ai.usage.")
_CONTEXTS = ("ai.telemetry.metadata.", "ai.settings.context.")
_IDENTITY = {
    names.AGENT_NAME: ("ai.telemetry.metadata.agentName", "ai.telemetry.functionId"),
    names.AGENT_ID: tuple(f"{context}agentId" for context in _CONTEXTS),
    names.CONVERSATION_ID: tuple(f"{context}conversationId" for context in _CONTEXTS),
}
# With a tracer of the user's own the scope has another name, and only these keys identify v7's spans.
_OWN_KEYS = (
    *(legacy.OPERATION_ID, "gen_ai.execute_tool.duration", "gen_ai.client.operation.duration"),
    *("ai.settings.context.agentId", "ai.settings.context.conversationId"),
)


class AiSdk(Adapter):
    name = "ai-sdk"
    content_advice = "Leave `recordInputs` and `recordOutputs` on in the telemetry settings of each call."

    def recognizes(self, record: Record) -> bool:
        if not isinstance(record, SpanRecord):
            return False
        keys = record.attributes.keys()
        return not keys.isdisjoint(_OWN_KEYS) or (record.scope.name == _OWN_SCOPE and names.OPERATION in keys)

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if not isinstance(record, SpanRecord):
            return
        attributes = record.attributes
        declare_if_any(record, legacy.PAYLOADS)
        _name(attributes)
        is_legacy = legacy.OPERATION_ID in attributes
        if is_legacy:
            legacy.translate(attributes)
        else:
            _translate(record)
        operation = attributes.text(names.OPERATION)
        if operation in (Operation.CHAT, Operation.INVOKE_AGENT):
            endings.settle(record)
        if operation not in names.MODEL_OPERATIONS:
            attributes.remove(_USAGE_KEYS.among(attributes))
        conform(record)
        if is_legacy:
            # What is made here is conventional, so `conform` need not read it again.
            legacy.move_content(record, self)
        fact = describe(record, self.key)
        if fact.kind is Kind.TURN:
            self._describe_turn(record, fact)
        elif fact.kind is Kind.TOOL and fact.failed:
            fact.likeness = self.key(attributes.text(names.ERROR_TYPE), record.message.status.message)

    def _describe_turn(self, span: SpanRecord, fact: Fact) -> None:
        if endings.describe_turn(span, fact):
            fact.requests = tuple(map(self.key, approvals.unanswered_calls(span.attributes)))
        for call_id in approvals.answered_calls(span.attributes):
            span.facts.append(Fact(Kind.RESUME, fact.start, keys=(self.key(call_id),), aside=True))


def _name(attributes: Attributes) -> None:
    keys = attributes.keys()
    for key, sources in _IDENTITY.items():
        for source in sources:
            if source in keys and key not in keys:
                attributes.fill({key: attributes.get(source)})


def _translate(span: SpanRecord) -> None:
    """Where v7's spans differ from the conventions (`ai-sdk/v7-full-stream-tools`)."""
    attributes = span.attributes
    attributes.fill(
        {
            names.TIME_TO_FIRST_CHUNK: attributes.get("gen_ai.client.operation.time_to_first_chunk"),
            names.REASONING_TOKENS: attributes.get("ai.usage.outputTokenDetails.reasoningTokens"),
        }
    )
    is_embedding = attributes.text(names.OPERATION) == Operation.EMBEDDINGS
    if is_embedding and names.INPUT_TOKENS not in attributes and not has_failed(span):
        # The span that wraps the embedding calls has the same operation as they do, and is not a call.
        attributes.remove((names.OPERATION,))
