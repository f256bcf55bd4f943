"""Token counts in any API's spelling, as the conventional ones: input with the cache, output with the reasoning."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

from ...collector.agents import names
from ...collector.model.attributes import Value, from_json
from .values import as_count, as_object, words_of

_TOTAL = "total"
_CACHE = (names.CACHE_READ_TOKENS, names.CACHE_CREATION_TOKENS)
_INPUT = frozenset(("input", "prompt", "cache", "cached"))
_OUTPUT = frozenset(("output", "completion", "candidates", "reasoning", "thoughts"))
# A key with one of these holds a setting, a price, or a part of a count that another key has whole.
_OTHER = frozenset(
    (
        *("max", "limit", "budget", "remaining", "per", "time", "ratio", "cost", "price"),
        *("audio", "text", "image", "video", "ephemeral", "5m", "1h", "prediction", "tool", "miss", "no", "uncached"),
    )
)


def read_usage(value: Value) -> dict[str, Value]:
    """The usage attributes of an object such as `{prompt_tokens: 9, prompt_tokens_details: {cached_tokens: 4}}`."""
    source = as_object(from_json(value))
    counts: dict[str, int] = {}
    for key, count in _flattened(source):
        if meaning := meaning_of(key):
            counts.setdefault(meaning, count)
    total = counts.pop(_TOTAL, None)
    if total is not None:
        return {**counts, **(left_out(counts, total) or _disjoint(source, total))}
    # Anthropic's API leaves the cache out of the input, and has no total that would show it.
    cached = sum(counts.get(key, 0) for key in _CACHE)
    if names.INPUT_TOKENS in counts and ("cache_read_input_tokens" in source or cached > counts[names.INPUT_TOKENS]):
        counts[names.INPUT_TOKENS] += cached
    return {**counts}


def left_out(counts: Mapping[str, int], total: int) -> dict[str, int]:
    """The input and output in full, where a total shows that they lack the cache or the reasoning."""
    given, produced = counts.get(names.INPUT_TOKENS), counts.get(names.OUTPUT_TOKENS)
    if given is None or produced is None or (missing := total - given - produced) <= 0:
        return {}
    cached, reasoned = sum(counts.get(key, 0) for key in _CACHE), counts.get(names.REASONING_TOKENS, 0)
    for more_input, more_output in ((cached, 0), (0, reasoned), (cached, reasoned)):
        if missing == more_input + more_output:
            return {names.INPUT_TOKENS: given + more_input, names.OUTPUT_TOKENS: produced + more_output}
    return {}


@lru_cache(maxsize=1024)
def meaning_of(key: str) -> str:
    """The attribute that a count under this key belongs in, `total`, or nothing."""
    words = frozenset(words_of(key))
    if not words.isdisjoint(_OTHER):
        return ""
    if not words.isdisjoint(("cache", "cached")):
        return names.CACHE_READ_TOKENS if words.isdisjoint(("creation", "write")) else names.CACHE_CREATION_TOKENS
    if not words.isdisjoint(("reasoning", "thoughts")):
        return names.REASONING_TOKENS
    if "details" in words:
        return ""
    if not words.isdisjoint(_INPUT):
        return names.INPUT_TOKENS
    return names.OUTPUT_TOKENS if not words.isdisjoint(_OUTPUT) else _TOTAL if _TOTAL in words else ""


def _flattened(source: Mapping[str, Value]) -> Iterator[tuple[str, int]]:
    for key, value in source.items():
        for inner, member in as_object(value).items() or [("", value)]:
            if (count := as_count(member)) is not None:
                yield f"{key}.{inner}"[-128:], count


def _disjoint(source: Mapping[str, Value], total: int) -> dict[str, int]:
    """Counts that add up to the total do not overlap, such as Langfuse's `input` and `input_audio`."""
    counts = [(words_of(key), count) for key, value in source.items() if (count := as_count(value))]
    given = sum(count for words, count in counts if not _INPUT.isdisjoint(words))
    produced = sum(count for words, count in counts if not _OUTPUT.isdisjoint(words))
    return {names.INPUT_TOKENS: given, names.OUTPUT_TOKENS: produced} if 0 < given + produced == total else {}
