"""Finds what a runtime reports that bears on a call's cost, however it is spelled.

A spelling is an attribute's key, or a path in the provider's own usage object where a runtime passes that on.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from ....collector.agents import names
from ....collector.model.attributes import Attributes, Value, as_number, from_json
from ..key_cache import KeyCache
from ..values import as_count, as_object

_IN, _OUT = "(?:input|prompt)", "(?:output|completion|candidates)"
_CACHED = "cached?_tokens_details_{kind}(?:_tokens)?|(?:cache_{kind}_read|{kind}_cache_read_input)_tokens"
_MODALITY = (
    "(?:{side}_{kind}|{kind}_{side})_tokens|{side}(?:_tokens?)?_details_{kind}(?:_tokens)?|usage_details_{side}_{kind}"
)
_REQUESTED_TIER = "requested tier"
_CURRENCY = "currency"
_COST_PARTS = "cost parts"
_OTHER_COST = "the cost of something else"
_USAGE_OBJECT = "usage object"
# Each pattern is for the end of a key, once that is in snake case. The first that matches wins.
_SPELLINGS = {
    names.CACHE_CREATION_1H_TOKENS: r"(?:ephemeral|cache_creation|cache_write)_1h(?:_input)?(?:_tokens)?",
    names.AUDIO_CACHE_READ_TOKENS: _CACHED.format(kind="audio"),
    names.IMAGE_CACHE_READ_TOKENS: _CACHED.format(kind="image"),
    names.AUDIO_INPUT_TOKENS: _MODALITY.format(kind="audio", side=_IN),
    names.IMAGE_INPUT_TOKENS: _MODALITY.format(kind="image", side=_IN),
    names.AUDIO_OUTPUT_TOKENS: _MODALITY.format(kind="audio", side=_OUT),
    names.IMAGE_OUTPUT_TOKENS: _MODALITY.format(kind="image", side=_OUT),
    _REQUESTED_TIER: r"request_(?:service_tier|speed)",
    names.SERVICE_TIER: r"service_tier|(?:^|usage_|response_)speed",
    _CURRENCY: r"cost_currency",
    _COST_PARTS: rf"usage_(?:{_IN}|{_OUT})_cost|cost_(?:details_)?(?:{_IN}|{_OUT})(?:_cost)?",
    _OTHER_COST: rf"(?:{_IN}|{_OUT}|read|write|creation|reasoning|session|run|turn|cumulative|max)"
    r"_(?:total_)?cost(?:_usd)?",
    # A vendor's own bare `cost` may be in credits: see `github.copilot.cost` in `copilot-cli/edit-content`.
    names.COST: r"total_cost|cost_usd|cost_(?:details_)?total(?:_usd)?"
    r"|(?:^|usage_|response_|^gen_ai_|^llm_|gateway_)cost",
    _USAGE_OBJECT: r"usage(?:_object|_details|_metadata)?|provider_metadata|cost_details|llm_cost",
}
_PATTERNS = {meaning: re.compile(f"(?:^|_)(?:{pattern})$") for meaning, pattern in _SPELLINGS.items()}
_BETWEEN_WORDS = re.compile(r"[._\- ]+|(?<=[a-z])(?=[A-Z])")
_STANDARD_TIERS = ("", "auto", "default", "standard", "normal", "standard_only", "on_demand")
_LONGEST_KEY = 200
_MOST_DEPTH = 5


class _Response(msgspec.Struct, gc=False):
    """The members that are the provider's. Any other may be the model's answer, which can speak of a cost too."""

    usage: Any = None
    token_usage: Any = None
    usage_metadata: Any = None
    usageMetadata: Any = None
    service_tier: Any = None
    llm_output: "_Response | None" = None


_RESPONSE = msgspec.json.Decoder(_Response)


def read_attributes(attributes: Attributes) -> None:
    """Fill in the cost, the service tier and the counts that have rates of their own."""
    known = attributes.keys()
    if keys := [key for key in _MEANINGS.among(known) if _MEANINGS[key] not in known]:
        _fill(attributes, {key: attributes.get(key) for key in keys})


def read_response(attributes: Attributes, response: str) -> None:
    """The same from a model API's JSON response. An adapter calls this before it removes such an attribute."""
    with suppress(msgspec.MsgspecError, RecursionError):
        found = _RESPONSE.decode(response)
        found = found.llm_output or found  # LangChain's wrapping.
        usage = found.usage or found.token_usage or found.usage_metadata or found.usageMetadata
        _fill(attributes, {"usage": usage, "service_tier": found.service_tier})


def _fill(attributes: Attributes, members: dict[str, Value]) -> None:
    found: dict[str, list[Value]] = {}
    for key, value in members.items():
        if value:
            _collect(found, key, from_json(value) if isinstance(value, str) and value[0] == "{" else value)
    for meaning, values in found.items():
        if meaning.endswith("_tokens") and meaning not in attributes and (count := as_count(values[0])):
            attributes[meaning] = count
    for spelling in found.get(names.SERVICE_TIER) or found.get(_REQUESTED_TIER, ()):
        if (tier := str(spelling).lower()) not in _STANDARD_TIERS and names.SERVICE_TIER not in attributes:
            attributes[names.SERVICE_TIER] = tier
    if names.COST not in attributes and (names.COST in found or _COST_PARTS in found):
        attributes.update({names.COST: _dollars(found)})


def _collect(found: dict[str, list[Value]], path: str, value: Value, depth: int = 0) -> None:
    """Add each value within this one that has a meaning."""
    if isinstance(value, dict):
        for key, member in value.items() if depth < _MOST_DEPTH else ():
            if member:
                _collect(found, f"{path}.{key}", member, depth + 1)
    elif isinstance(value, list):
        # Gemini lists its counts by modality. Other lists repeat the totals in pieces.
        for item in map(as_object, value):
            if count := item.get("tokenCount") or item.get("token_count"):
                _collect(found, f"{path}.{str(item.get('modality')).lower()}", count, _MOST_DEPTH)
    elif meaning := _MEANINGS[path]:
        found.setdefault(meaning, []).append(value)


def _dollars(found: dict[str, list[Value]]) -> float | None:
    if any(str(currency).upper() != "USD" for currency in found.get(_CURRENCY, ())):
        return None
    totals, parts = _amounts(found.get(names.COST, ())), _amounts(found.get(_COST_PARTS, ()))
    return totals[0] if totals else round(sum(parts), 12) or None


def _amounts(values: Iterable[Value]) -> list[float]:
    """A library writes 0 for a model whose price it does not know (`openlit/basic`)."""
    return [amount for amount in map(as_number, values) if amount and amount > 0]


def _meaning(key: str) -> str | None:
    if len(key) > _LONGEST_KEY or key.startswith("agentcol."):
        return None
    words = _BETWEEN_WORDS.sub("_", key).lower()
    return next((meaning for meaning, pattern in _PATTERNS.items() if pattern.search(words)), None)


_MEANINGS = KeyCache(_meaning)
