"""The last steps of every adapter: make a span conventional, and describe the call that it is."""

import re
from collections.abc import Callable, Container
from contextlib import suppress
from urllib.parse import urlsplit

from ...collector.agents import names
from ...collector.agents.conventions import has_failed, mark_failed, name_span
from ...collector.agents.facts import Decision, Fact, Kind
from ...collector.agents.hashing import Key
from ...collector.agents.health.results import comparable
from ...collector.agents.names import Operation
from ...collector.model.attributes import Attributes, Value, as_number, from_json
from ...collector.model.records import SpanRecord
from .content import conform_content
from .key_cache import prefixed
from .messages import finish_reason
from .token_counts import left_out
from .tool_results import is_withheld, reported_failure
from .values import as_count, as_text

_RENAMED = {
    "gen_ai.system": names.PROVIDER,
    "gen_ai.usage.prompt_tokens": names.INPUT_TOKENS,
    "gen_ai.usage.completion_tokens": names.OUTPUT_TOKENS,
    "gen_ai.usage.cache_read_input_tokens": names.CACHE_READ_TOKENS,
    "gen_ai.usage.cache_write.input_tokens": names.CACHE_CREATION_TOKENS,
    "gen_ai.usage.cache_write_input_tokens": names.CACHE_CREATION_TOKENS,
    "gen_ai.usage.cache_creation_input_tokens": names.CACHE_CREATION_TOKENS,
    "gen_ai.usage.reasoning_tokens": names.REASONING_TOKENS,
    "gen_ai.response.finish_reason": names.FINISH_REASONS,
    "gen_ai.retrieval.top_k": "gen_ai.request.top_k",
    "gen_ai.openai.system_fingerprint": "openai.response.system_fingerprint",
    "gen_ai.openai.request.seed": "gen_ai.request.seed",
    "gen_ai.openai.request.service_tier": "openai.request.service_tier",
    "gen_ai.openai.response.service_tier": "openai.response.service_tier",
    "gen_ai.openai.response.system_fingerprint": "openai.response.system_fingerprint",
}
_PROVIDERS = {
    "vertex_ai": "gcp.vertex_ai",
    "gemini": "gcp.gemini",
    "az.ai.inference": "azure.ai.inference",
    "az.ai.openai": "azure.ai.openai",
    "xai": "x_ai",
    **dict.fromkeys(("mistral", "mistralai"), "mistral_ai"),
    **dict.fromkeys(("aws", "bedrock", "aws_bedrock", "amazon_bedrock"), "aws.bedrock"),
    **dict.fromkeys(("vertexai", "google-vertex"), "gcp.vertex_ai"),
    **dict.fromkeys(("google-gla", "googleai", "google_genai", "google.generative-ai"), "gcp.gemini"),
    **dict.fromkeys(("moonshot", "moonshotai"), "moonshot_ai"),
    "google": "gcp.gen_ai",
    "azure": "azure.ai.openai",
}
_MODEL_IDS = {
    "aws.bedrock": re.compile(
        r"arn:aws[\w-]*:bedrock|([a-z-]+\.)?(amazon|anthropic|cohere|deepseek|meta|mistral|openai)\."
    ),
    "anthropic": re.compile(r"claude-"),
    "openai": re.compile(r"gpt-(?!oss)|o\d\b|text-embedding-(3|ada)"),
    "gcp.gen_ai": re.compile(r"gemini-"),
}
_APIS = ("chat", "completion", "responses", "messages", "embedding")  # As in `openai.chat`.
_TOTALS = {
    **names.TOTALS,
    **{key.replace("gen_ai.usage.", "gen_ai.aggregated_usage."): total for key, total in names.TOTALS.items()},
    "gen_ai.usage.cost": names.TOTAL_COST,
}
_USAGE_KEYS = prefixed(*names.USAGE_PREFIXES)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(names.MODEL_OPERATIONS, Kind.MODEL),
    Operation.EXECUTE_TOOL: Kind.TOOL,
    Operation.TOOL_APPROVAL: Kind.APPROVAL,
    Operation.INVOKE_AGENT: Kind.TURN,
}


def _as_strings(value: Value) -> list[str]:
    parsed = from_json(value)
    return [str(item) for item in (parsed if isinstance(parsed, list) else [value]) if item is not None]


def _as_reasons(value: Value) -> Value:
    return [finish_reason(reason) for reason in _as_strings(value)]


def _as_whole(value: Value) -> Value:
    number = as_number(value)
    return value if type(value) is int else int(number) if number is not None and abs(number) < 2**53 else None


def _as_flag(value: Value) -> Value:
    return {"true": True, "false": False}.get(str(value).lower())


def _as_amount(value: Value) -> Value:
    number = as_number(value)
    return number if number is not None and number >= 0 else None


def _as_id(value: Value) -> Value:
    return value if isinstance(value, str) else str(value) if isinstance(value, int) else None


def _as_provider(value: Value) -> Value:
    if not isinstance(value, str):
        return None
    name, _, api = value.lower().rpartition(".")
    name = name if name and api in _APIS else value.lower()
    return _PROVIDERS.get(name, name)


_TYPES: dict[str, Callable[[Value], Value]] = {
    **dict.fromkeys(set(names.USAGE) - {names.COST}, as_count),
    **dict.fromkeys(("gen_ai.request.max_tokens", "gen_ai.request.choice.count"), as_count),
    "gen_ai.embeddings.dimension.count": as_count,
    "gen_ai.request.seed": _as_whole,
    "gen_ai.request.stream": _as_flag,
    **dict.fromkeys((names.COST, names.TIME_TO_FIRST_CHUNK), _as_amount),
    **{
        f"gen_ai.request.{setting}": as_number
        for setting in ("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty")
    },
    names.FINISH_REASONS: _as_reasons,
    **dict.fromkeys(("gen_ai.request.encoding_formats", "gen_ai.request.stop_sequences"), _as_strings),
    **dict.fromkeys((names.REQUEST_MODEL, names.RESPONSE_MODEL, names.RESPONSE_ID), _as_id),
    **dict.fromkeys((names.AGENT_ID, names.CONVERSATION_ID, names.TOOL_CALL_ID, names.ERROR_TYPE), _as_id),
    names.PROVIDER: _as_provider,
}


def conform_attributes(attributes: Attributes, converted: Container[str] = ()) -> None:
    """Read other spellings of the conventional attributes, and give their values the conventional types."""
    attributes.rename(_RENAMED)
    for key in attributes.keys() & _TYPES.keys():
        value = attributes.get(key)
        typed = _TYPES[key](value)
        if typed is None:
            attributes.remove((key,))
        elif typed is not value and (type(typed) is not type(value) or typed != value):
            attributes[key] = typed
    if "://" in (url := attributes.text("server.address")):  # As in ms-agent-framework/basic.
        set_server(attributes, url)
    conform_content(attributes, converted)


def set_server(attributes: Attributes, url: str) -> None:
    with suppress(ValueError):
        parts = urlsplit(url)
        attributes.update({"server.address": parts.hostname, "server.port": parts.port})


def conform(span: SpanRecord, converted: Container[str] = ()) -> None:
    """Finish a span whose operation has been set. Usage that is no model call's becomes a total.

    `converted` names the content attributes that `messages` has made, which need not be parsed again.
    """
    attributes = span.attributes
    conform_attributes(attributes, converted)
    operation = attributes.text(names.OPERATION)
    if operation not in names.MODEL_OPERATIONS:
        _move_usage(attributes)
    if operation and has_failed(span):
        mark_failed(span, _exception_type(span))
    name_span(span)


def _move_usage(attributes: Attributes) -> None:
    """A backend would add it to that of the calls below. Other spellings go only where the counts are kept."""
    if keys := _USAGE_KEYS.among(attributes):
        attributes.rename(_TOTALS)
        if names.TOTAL_INPUT_TOKENS not in attributes and names.TOTAL_OUTPUT_TOKENS not in attributes:
            attributes.rename({key: f"agentcol.usage.{key.removeprefix('gen_ai.usage.')}" for key in keys})
        attributes.remove(keys)


def infer_provider(attributes: Attributes) -> None:
    """The conventions require a provider. Where a source names none, the form of the model's id may show it."""
    if names.PROVIDER not in attributes and "gen_ai.system" not in attributes:
        model = attributes.text(names.REQUEST_MODEL) or attributes.text(names.RESPONSE_MODEL)
        attributes.fill({names.PROVIDER: next((name for name, form in _MODEL_IDS.items() if form.match(model)), None)})


def complete_usage(attributes: Attributes, total: int | None) -> None:
    """For a source that passes on each provider's own counts: its total shows what they leave out."""
    attributes.rename(_RENAMED)
    # As a rule nothing is left out, and the other counts need not be read.
    if total and total > (attributes.integer(names.INPUT_TOKENS) or 0) + (attributes.integer(names.OUTPUT_TOKENS) or 0):
        counts = {key: count for key in names.USAGE if (count := attributes.integer(key)) is not None}
        attributes.update(left_out(counts, total))


def describe(span: SpanRecord, key: Callable[..., Key]) -> Fact:
    """Attach the fact that a conventional span states by itself, and return it for the adapter to refine."""
    attributes = span.attributes
    kind = _KINDS.get(attributes.text(names.OPERATION), Kind.CONTACT)
    if kind is Kind.TOOL and (error_type := reported_failure(attributes)):
        mark_failed(span, error_type)
    fact = Fact(kind, span.time, start=span.message.start_time_unix_nano, failed=has_failed(span))
    if call_id := attributes.text(names.RESPONSE_ID if kind is Kind.MODEL else names.TOOL_CALL_ID):
        fact.keys = (key(call_id),)
    if kind is Kind.TOOL:
        hash_payloads(fact, attributes, key)
    elif kind is Kind.APPROVAL:
        decision = attributes.text(names.APPROVAL_DECISION)
        fact.decision = next((known for known in Decision if known == decision), None)
    span.facts.append(fact)
    return fact


def hash_payloads(fact: Fact, attributes: Attributes, key: Callable[..., Key]) -> None:
    """Hash a tool call's content before it is redacted, cut or dropped."""
    if names.TOOL_ARGUMENTS in attributes:
        arguments = attributes.get(names.TOOL_ARGUMENTS)
        if not is_withheld(as_text(arguments)):
            fact.arguments = key(from_json(arguments))
    if names.TOOL_RESULT in attributes and not is_withheld(result := attributes.text(names.TOOL_RESULT)):
        fact.result = key(comparable(result))


def _exception_type(span: SpanRecord) -> str:
    exceptions = (Attributes(event.attributes) for event in reversed(span.message.events) if event.name == "exception")
    return next((attributes.text("exception.type") for attributes in exceptions), "")
