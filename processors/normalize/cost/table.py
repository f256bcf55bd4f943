"""The prices that come with `genai-prices`. Its updater, which alone would use the network, is never started."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any

from genai_prices.data import providers
from genai_prices.data_snapshot import DataSnapshot
from genai_prices.types import ModelInfo, TieredPrices

from ....collector.agents import names
from ....collector.model.times import LATEST_TIME, MINUTE
from .rates import CALLS, Rates, Usage

# Where the table would not know the conventional name, or would take it for another's.
_PROVIDERS = {
    **dict.fromkeys(("azure.ai.openai", "azure.ai.inference"), "azure"),
    "gcp.gen_ai": "google",
    "x_ai": "x-ai",
    "workers-ai": "cloudflare",
}
_COUNTS = {
    "input_mtok": names.INPUT_TOKENS,
    "output_mtok": names.OUTPUT_TOKENS,
    "cache_read_mtok": names.CACHE_READ_TOKENS,
    "cache_write_mtok": names.CACHE_CREATION_TOKENS,
    "cache_write_1h_mtok": names.CACHE_CREATION_1H_TOKENS,
    "output_reasoning_mtok": names.REASONING_TOKENS,
    "input_audio_mtok": names.AUDIO_INPUT_TOKENS,
    "output_audio_mtok": names.AUDIO_OUTPUT_TOKENS,
    "cache_audio_read_mtok": names.AUDIO_CACHE_READ_TOKENS,
    "input_image_mtok": names.IMAGE_INPUT_TOKENS,
    "output_image_mtok": names.IMAGE_OUTPUT_TOKENS,
    "cache_image_read_mtok": names.IMAGE_CACHE_READ_TOKENS,
    "requests_kcount": CALLS,
}


class PriceTable:
    def __init__(self) -> None:
        self._model = lru_cache(maxsize=1024)(_find)
        self._prices = lru_cache(maxsize=1024)(self._look_up)

    def rates(self, provider: str, models: tuple[str, ...], usage: Usage, time: int, tier: str) -> Rates | None:
        """Those of the first model that is known, as they were at `time`. The library's own sum is ten times slower."""
        # Prices change only on the minute: on a date, or when off-peak hours begin.
        prices = self._prices(provider, models, tier, min(time, LATEST_TIME) // MINUTE)
        if prices is None:
            return None
        given = usage.get(names.INPUT_TOKENS, 0)
        rates = {key: _by_size(price, given) if type(price) is TieredPrices else price for key, price in prices.items()}
        rates[CALLS] = rates.get(CALLS, 0) * 1000
        return rates

    def _look_up(self, provider: str, models: tuple[str, ...], tier: str, minute: int) -> dict[str, Any] | None:
        """Each price is a float or `TieredPrices`."""
        model, is_own = self._model(provider, models)
        if model is None:
            return None
        # Providers sell the same thing under three names: OpenAI's `fast` is a tier, Anthropic's a speed.
        context = {"service_tier": tier, "speed": tier, "processing": tier} if tier and is_own else None
        listed = vars(model.get_prices(datetime.fromtimestamp(minute * 60, UTC), context))
        prices = {key: price for key, price in listed.items() if price is not None}
        if prices and "input_mtok" not in prices and "output_mtok" not in prices:
            return None  # It is priced by something other than tokens.
        return {
            _COUNTS[key]: float(price) if isinstance(price, Decimal) else price
            for key, price in prices.items()
            if key in _COUNTS
        }


def _find(provider: str, models: tuple[str, ...]) -> tuple[ModelInfo | None, bool]:
    """A model, and whether it is the provider's own or one that it resells."""
    for name in models:
        # A snapshot remembers every name that it is asked about, and names come from the telemetry.
        snapshot = DataSnapshot(providers, from_auto_update=False)
        try:
            seller, model = snapshot.find_provider_model(
                name.removeprefix("models/"), None, _PROVIDERS.get(provider, provider) or None, None
            )
        except LookupError:
            continue
        return model, any(model is each for each in seller.models)
    return None, False


def _by_size(price: TieredPrices, input_tokens: int) -> float:
    return float(next((tier.price for tier in reversed(price.tiers) if input_tokens > tier.start), price.base))
