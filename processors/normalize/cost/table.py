"""The prices that come with `genai-prices`. Its updater, which alone would use the network, is never started."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

from genai_prices.data import providers
from genai_prices.data_snapshot import DataSnapshot
from genai_prices.types import ModelInfo, TieredPrices

from ....collector.model.times import LATEST_TIME, SECOND
from .rates import Rates, Usage

# Where the table would not know the conventional name, or would take it for another's.
_PROVIDERS = {
    **dict.fromkeys(("azure.ai.openai", "azure.ai.inference"), "azure"),
    "gcp.gen_ai": "google",
    "x_ai": "x-ai",
    "workers-ai": "cloudflare",
}


class PriceTable:
    def __init__(self) -> None:
        self._model = lru_cache(maxsize=1024)(_find)

    def rates(self, provider: str, models: tuple[str, ...], usage: Usage, time: int, tier: str) -> Rates | None:
        """Those of the first model that is known, as they were at `time`. The library's own sum is ten times slower."""
        model, is_own = self._model(provider, models)
        if model is None:
            return None
        when = datetime.fromtimestamp(min(time, LATEST_TIME) // SECOND, UTC)
        prices = vars(model.get_prices(when, {"service_tier": tier} if tier and is_own else None))
        given, produced, read, written, reasoning, requests = (
            _rate(prices.get(key), usage.input)
            for key in (
                *("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok"),
                *("output_reasoning_mtok", "requests_kcount"),
            )
        )
        if given is None and produced is None and any(price is not None for price in prices.values()):
            return None  # It is priced by something other than text tokens.
        return Rates(given or 0, produced or 0, read, written, reasoning, (requests or 0) * 1000)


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


def _rate(price: Decimal | TieredPrices | None, input_tokens: int) -> float | None:
    if isinstance(price, TieredPrices):
        return float(next((tier.price for tier in reversed(price.tiers) if input_tokens > tier.start), price.base))
    return None if price is None else float(price)
