"""Token counts before AI SDK 6, which passes on each provider's own counts (`ai-sdk/v5-providers`)."""

import re

from .....collector.agents import names
from .....collector.model.attributes import Attributes, Value
from ...spans import complete_usage
from ...values import as_count, as_object, dig

# Where a provider's part of `providerMetadata` has a count. For `generateText` the span has them nowhere else.
_IN_METADATA = {
    names.CACHE_READ_TOKENS: (
        *("usage.cache_read_input_tokens", "usage.cacheReadInputTokens", "usage.promptTokensDetails.cachedTokens"),
        *(
            "usageMetadata.cachedContentTokenCount",
            "cacheReadInputTokens",
            "promptCacheHitTokens",
            "cachedPromptTokens",
        ),
    ),
    names.CACHE_CREATION_TOKENS: (
        *("usage.cache_creation_input_tokens", "usage.cacheWriteInputTokens", "cacheCreationInputTokens"),
    ),
    names.REASONING_TOKENS: (
        *("usageMetadata.thoughtsTokenCount", "usage.completionTokensDetails.reasoningTokens", "reasoningTokens"),
    ),
}
_COUNTS_CACHE_APART = re.compile("anthropic|bedrock")
_LATER_VERSION = re.compile(r"\bai/(?:[6-9]|\d\d)\.")


def complete(attributes: Attributes) -> None:
    """Make the input include the cache, and the output the reasoning."""
    if "ai.usage.inputTokenDetails.noCacheTokens" in attributes:
        return
    metadata = as_object(attributes.json("ai.response.providerMetadata"))

    def reported(*paths: str) -> Value:
        found = (as_count(dig(part, *path.split("."))) for part in metadata.values() for path in paths)
        return next((count for count in found if count is not None), None)

    attributes.fill({key: reported(*paths) for key, paths in _IN_METADATA.items()})
    if (given := attributes.integer(names.INPUT_TOKENS)) is None:
        return
    if (uncached := reported("usage.input_tokens")) is not None and "anthropic" in metadata:
        lacks_cache = given == uncached
    else:
        is_later = _LATER_VERSION.search(attributes.text("ai.request.headers.user-agent"))
        lacks_cache = not is_later and _COUNTS_CACHE_APART.search(
            " ".join((attributes.text("ai.model.provider"), *metadata))
        )
    if lacks_cache:
        cached = (attributes.integer(key) or 0 for key in (names.CACHE_READ_TOKENS, names.CACHE_CREATION_TOKENS))
        attributes[names.INPUT_TOKENS] = given + sum(cached)
    # Gemini's output leaves out the reasoning, which its total shows.
    complete_usage(
        attributes, as_count(reported("usageMetadata.totalTokenCount") or attributes.get("ai.usage.totalTokens"))
    )
