"""The `ai.*` attributes."""

from collections.abc import Mapping

from .....collector.agents import names
from .....collector.agents.names import Operation
from .....collector.model.attributes import Attributes, Value, from_json
from .....collector.model.records import Payload, SpanRecord
from ... import messages
from ...adapter import Adapter
from ...content import tool_definitions
from ...values import as_list, as_object, as_payload, as_text, first
from . import usage

OPERATION_ID = "ai.operationId"
PAYLOADS = {
    **{
        f"ai.{key}": Payload.MESSAGES
        for key in (
            *("prompt", "prompt.messages", "request.text", "value", "values", "embedding", "embeddings", "documents"),
            *("response.text", "response.object", "response.files", "response.providerMetadata"),
            *("decision.state", "decision.questions", "decision.answers", "extraction.state", "extraction.answers"),
        )
    },
    **{
        f"ai.{key}": Payload.TOOLS for key in ("prompt.tools", "response.toolCalls", "toolCall.args", "toolCall.result")
    },
    "ai.response.reasoning": Payload.REASONING,
}

# By the last word of the operation's id. `embed` and `embedMany` only wrap their calls.
_OPERATIONS = {
    **dict.fromkeys(("generateText", "streamText", "generateObject", "streamObject", "stream"), Operation.INVOKE_AGENT),
    **dict.fromkeys(("doGenerate", "doStream"), Operation.CHAT),
    "doEmbed": Operation.EMBEDDINGS,
    "toolCall": Operation.EXECUTE_TOOL,
}
# Of several spellings the first wins.
_COPIED = {
    "ai.model.id": names.REQUEST_MODEL,
    "ai.response.model": names.RESPONSE_MODEL,
    "ai.response.id": names.RESPONSE_ID,
    "ai.toolCall.name": names.TOOL_NAME,
    "ai.toolCall.id": names.TOOL_CALL_ID,
    "ai.usage.inputTokens": names.INPUT_TOKENS,
    "ai.usage.promptTokens": names.INPUT_TOKENS,
    "ai.usage.tokens": names.INPUT_TOKENS,
    "ai.usage.outputTokens": names.OUTPUT_TOKENS,
    "ai.usage.completionTokens": names.OUTPUT_TOKENS,
    "ai.usage.inputTokenDetails.cacheReadTokens": names.CACHE_READ_TOKENS,
    "ai.usage.cachedInputTokens": names.CACHE_READ_TOKENS,
    "ai.usage.inputTokenDetails.cacheWriteTokens": names.CACHE_CREATION_TOKENS,
    "ai.usage.outputTokenDetails.reasoningTokens": names.REASONING_TOKENS,
    "ai.usage.reasoningTokens": names.REASONING_TOKENS,
}
# The SDK writes a provider and then its API, such as `google.generative-ai` (`ai-sdk/v5-providers`).
_PROVIDERS = {
    **dict.fromkeys(("google.vertex", "google-vertex", "vertex"), "gcp.vertex_ai"),
    **dict.fromkeys(("amazon-bedrock", "bedrock"), "aws.bedrock"),
    **dict.fromkeys(("azure", "azure-openai"), "azure.ai.openai"),
    "google": "gcp.gemini",
    "mistral": "mistral_ai",
}
_RENAMED_FIELDS = {"approvalId": "approval_id", "toolCallId": "tool_call_id"}


def translate(attributes: Attributes) -> None:
    """Add the conventional attributes, content aside."""
    operation = _OPERATIONS.get(attributes.text(OPERATION_ID).rpartition(".")[2])
    if operation is None:
        return
    attributes[names.OPERATION] = operation
    keys = attributes.keys()
    for source, key in _COPIED.items():
        if source in keys and key not in keys:
            attributes[key] = attributes.get(source)
    if operation is Operation.CHAT:
        usage.complete(attributes)
    attributes.fill({names.PROVIDER: _provider(attributes.text("ai.model.provider"))})
    if reason := attributes.text("ai.response.finishReason"):
        attributes.fill({names.FINISH_REASONS: [messages.finish_reason(reason)]})
    if (first_chunk := attributes.number("ai.response.msToFirstChunk")) is not None:
        attributes.fill({names.TIME_TO_FIRST_CHUNK: first_chunk / 1000})


def move_content(span: SpanRecord, adapter: Adapter) -> None:
    attributes = span.attributes

    def take(key: str) -> Value:
        return adapter.take(span, key, PAYLOADS[key])

    operation = attributes.text(names.OPERATION)
    if operation == Operation.EXECUTE_TOOL:
        arguments, result = take("ai.toolCall.args"), take("ai.toolCall.result")
        attributes.fill({names.TOOL_ARGUMENTS: as_payload(arguments), names.TOOL_RESULT: as_payload(result)})
    elif operation in (Operation.CHAT, Operation.INVOKE_AGENT):
        prompt = from_json(take("ai.prompt"))
        history = from_json(take("ai.prompt.messages")) or first(as_object(prompt), "messages", "prompt")
        reply = [
            *_parts_of("reasoning", take("ai.response.reasoning")),
            *_parts_of("text", take("ai.response.text") or take("ai.response.object")),
            *({**as_object(call), "type": "tool-call"} for call in as_list(from_json(take("ai.response.toolCalls")))),
        ]
        reasons = as_list(attributes.get(names.FINISH_REASONS))
        attributes.fill(
            {
                names.SYSTEM_INSTRUCTIONS: _instructions(first(as_object(prompt), "system", "instructions")),
                # A prompt that the SDK's value limit has cut is no JSON any more, and is kept as text.
                names.INPUT_MESSAGES: messages.input_messages(_history(history or as_text(prompt))),
                names.OUTPUT_MESSAGES: messages.output_messages(
                    {"role": "assistant", "parts": reply} if reply else None, as_text(reasons[0]) if reasons else ""
                ),
                names.TOOL_DEFINITIONS: tool_definitions(take("ai.prompt.tools")),
            }
        )


def _provider(spelling: str) -> str:
    words = spelling.lower().split(".")
    return _PROVIDERS.get(".".join(words[:2])) or _PROVIDERS.get(words[0], words[0])


def _parts_of(kind: str, text: Value) -> list[Value]:
    return [{"type": kind, "content": text}] if text else []


def _instructions(system: Value) -> str | None:
    """Text, one system message or a list of them."""
    return messages.system_instructions([as_object(each).get("content", each) for each in as_list(system) or [system]])


def _history(history: Value) -> Value:
    return [_message(as_object(each)) or each for each in as_list(history)] or history


def _message(message: Mapping[str, Value]) -> Value:
    parts = as_list(message.get("content"))
    return {**message, "content": [_part(as_object(part)) or part for part in parts]} if parts else message


def _part(part: Mapping[str, Value]) -> Value:
    """Convert the parts that only this SDK has to the form that v7 gives them (`ai-sdk/v6-approval`)."""
    kind = as_text(part.get("type"))
    if kind == "tool-result":
        return {**part, "output": as_object(part.get("output")).get("value", part.get("output"))}
    if kind.startswith("tool-approval-"):
        return {_RENAMED_FIELDS.get(key, key): value for key, value in part.items()} | {"type": kind.replace("-", "_")}
    if kind in ("file", "image"):
        data, media_type = as_text(first(part, "data", "image")), as_text(part.get("mediaType"))
        described = {"modality": media_type.partition("/")[0] or kind, "mime_type": media_type or None}
        is_link = data.startswith(("http://", "https://"))
        return {"type": "uri", **described, "uri": data} if is_link else {"type": "blob", **described, "content": data}
    return part
