"""Chooses a call's price: the user's own, else the published one."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from ....collector.agents import names
from ....collector.config.types import Settings, doc
from ....collector.model.records import Record
from .rates import Rates, Usage

if TYPE_CHECKING:
    from .table import PriceTable

_LONGEST_NAME = 256
_PER_MILLION = "US dollars for a million"


class Price(Settings, frozen=True):
    model: Annotated[str, doc("The model's name, in any letter case. `*` stands for any text.", min_length=1)]
    input: Annotated[float, doc(f"{_PER_MILLION} input tokens.", ge=0, le=1e9)]
    output: Annotated[float, doc(f"{_PER_MILLION} output tokens.", ge=0, le=1e9)]
    cache_read: Annotated[
        Annotated[float, doc("", ge=0, le=1e9)] | None, doc(f"{_PER_MILLION} tokens read from cache. Else `input`.")
    ] = None
    cache_write: Annotated[
        Annotated[float, doc("", ge=0, le=1e9)] | None, doc(f"{_PER_MILLION} tokens written to cache. Else `input`.")
    ] = None
    provider: Annotated[str, doc("The `gen_ai.provider.name` that the price is for, written like `model`.")] = "*"


class Pricing:
    def __init__(self, prices: Sequence[Price]) -> None:
        self._prices = prices
        self._own_price = lru_cache(maxsize=1024)(self._find)
        self._table: PriceTable | None = None

    def add_cost(self, record: Record) -> None:
        """A cost that the runtime reported stays. One that it only estimated gives way to the user's price."""
        attributes = record.attributes
        if names.INPUT_TOKENS not in attributes and names.OUTPUT_TOKENS not in attributes:
            return
        has_cost = names.COST in attributes
        if has_cost and names.COST_ESTIMATED not in attributes:
            return
        provider = attributes.text(names.PROVIDER)[:_LONGEST_NAME].lower()
        given = (attributes.text(names.RESPONSE_MODEL), attributes.text(names.REQUEST_MODEL))
        models = tuple(model.lower() for model in given if 0 < len(model) <= _LONGEST_NAME)
        usage = Usage.of(attributes)
        rates = self._own_price(provider, models)
        if rates is None and models and not has_cost:
            tier = attributes.text("openai.response.service_tier")
            rates = self._published().rates(provider, models, usage, record.time, tier)
        if rates is not None:
            attributes.update({names.COST: rates.cost(usage), names.COST_ESTIMATED: True})

    def _find(self, provider: str, models: tuple[str, ...]) -> Rates | None:
        for price in self._prices:
            if _matches(provider, price.provider) and any(_matches(model, price.model) for model in models):
                return Rates(price.input, price.output, price.cache_read, price.cache_write)
        return None

    def _published(self) -> "PriceTable":
        if self._table is None:
            # Its import is slow and takes memory, which a collector whose runtimes all report cost never spends.
            from .table import PriceTable

            self._table = PriceTable()
        return self._table


def _matches(name: str, pattern: str) -> bool:
    """Brackets occur in the names of models, so they are no pattern here."""
    return fnmatchcase(name, pattern.lower().replace("[", "[[]"))
