"""Finds what a runtime reports that bears on a call's cost, however it is spelled.

A spelling is an attribute's key, or a path in the provider's own usage object where a runtime passes that on.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from ....collector.agents import names
from ....collector.model.attributes import Attributes, Value, as_number, from_json
from ..values import as_count, as_list, as_object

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
    _fill(attributes, [(key, attributes.get(key)) for key in attributes if _meaning(key)])


def read_response(attributes: Attributes, response: str) -> None:
    """The same from a model API's JSON response. An adapter calls this before it removes such an attribute."""
    with suppress(msgspec.MsgspecError, RecursionError):
        found = _RESPONSE.decode(response)
        found = found.llm_output or found  # LangChain's wrapping.
        usage = found.usage or found.token_usage or found.usage_metadata or found.usageMetadata
        _fill(attributes, [("usage", usage), ("service_tier", found.service_tier)])


def _fill(attributes: Attributes, members: Iterable[tuple[str, Value]]) -> None:
    found: dict[str, list[Value]] = {}
    for key, value in members:
        for path, leaf in _leaves(key, from_json(value) if isinstance(value, str) and value[:1] == "{" else value):
            if leaf and (meaning := _meaning(path)):
                found.setdefault(meaning, []).append(leaf)
    if not found:
        return
    tiers = [str(tier).lower() for tier in found.get(names.SERVICE_TIER) or found.get(_REQUESTED_TIER, ())]
    attributes.fill({key: as_count(values[0]) or None for key, values in found.items() if key.endswith("_tokens")})
    attributes.fill({names.SERVICE_TIER: next((tier for tier in tiers if tier not in _STANDARD_TIERS), None)})
    if all(str(currency).upper() == "USD" for currency in found.get(_CURRENCY, ())):
        # A library writes 0 for a model whose price it does not know (`openlit/basic`).
        totals, parts = (_amounts(found.get(meaning, ())) for meaning in (names.COST, _COST_PARTS))
        attributes.fill({names.COST: totals[0] if totals else round(sum(parts), 12) or None})


def _amounts(values: Iterable[Value]) -> list[float]:
    return [amount for amount in map(as_number, values) if amount and amount > 0]


def _leaves(path: str, value: Value, depth: int = 0) -> Iterator[tuple[str, Value]]:
    if isinstance(value, list):
        # Gemini lists its counts by modality. Other lists repeat the totals in pieces.
        for item in map(as_object, as_list(value)):
            yield f"{path}.{str(item.get('modality')).lower()}", item.get("tokenCount") or item.get("token_count")
    elif not isinstance(value, dict):
        yield path, value
    elif depth < _MOST_DEPTH:
        for key, member in as_object(value).items():
            yield from _leaves(f"{path}.{key}", member, depth + 1) if member else ()


def _meaning(key: str) -> str | None:
    return _matched(key) if len(key) <= _LONGEST_KEY else None


@lru_cache(maxsize=4096)
def _matched(key: str) -> str | None:
    if key.startswith("agentcol."):
        return None
    words = _BETWEEN_WORDS.sub("_", key).lower()
    return next((meaning for meaning, pattern in _PATTERNS.items() if pattern.search(words)), None)
