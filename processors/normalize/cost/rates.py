"""What tokens cost at given rates."""

from collections.abc import Mapping
from typing import TypeAlias

from ....collector.agents import names

Usage: TypeAlias = Mapping[str, int]
"""Token counts by attribute name. Input includes the cached tokens, and output the reasoning."""
Rates: TypeAlias = Mapping[str, float | None]
"""US dollars for a million, by the count's attribute name."""

CALLS = "calls"
"""The key of a rate that is charged for each call."""

# Each count, and the counts that include it. A part comes before its wholes.
# Without a rate of its own it costs what the first of them does.
WHOLES: dict[str, tuple[str, ...]] = {
    names.AUDIO_CACHE_READ_TOKENS: (names.CACHE_READ_TOKENS, names.AUDIO_INPUT_TOKENS, names.INPUT_TOKENS),
    names.IMAGE_CACHE_READ_TOKENS: (names.CACHE_READ_TOKENS, names.IMAGE_INPUT_TOKENS, names.INPUT_TOKENS),
    names.CACHE_CREATION_1H_TOKENS: (names.CACHE_CREATION_TOKENS, names.INPUT_TOKENS),
    names.CACHE_READ_TOKENS: (names.INPUT_TOKENS,),
    names.CACHE_CREATION_TOKENS: (names.INPUT_TOKENS,),
    names.AUDIO_INPUT_TOKENS: (names.INPUT_TOKENS,),
    names.IMAGE_INPUT_TOKENS: (names.INPUT_TOKENS,),
    names.REASONING_TOKENS: (names.OUTPUT_TOKENS,),
    names.AUDIO_OUTPUT_TOKENS: (names.OUTPUT_TOKENS,),
    names.IMAGE_OUTPUT_TOKENS: (names.OUTPUT_TOKENS,),
    names.INPUT_TOKENS: (),
    names.OUTPUT_TOKENS: (),
}


def cost(usage: Usage, rates: Rates) -> float:
    """Each token is charged once, at the rate of the narrowest count that it is in."""
    uncharged = dict(usage)
    millionths = rates.get(CALLS) or 0
    for key, wholes in WHOLES.items():
        if key in uncharged and (count := uncharged[key]) > 0:
            millionths += count * _rate(rates, (key, *wholes))
            for whole in wholes:
                uncharged[whole] = uncharged.get(whole, 0) - count
    return round(millionths / 1e6, 12)


def _rate(rates: Rates, keys: tuple[str, ...]) -> float:
    for key in keys:
        if (rate := rates.get(key)) is not None:
            return rate
    return 0
