"""Gives a model call its cost: the runtime's, else at the user's own price, else at the published one."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated

from ....collector.agents import names
from ....collector.config.types import Settings, doc
from ....collector.model.attributes import Attributes
from ....collector.model.records import Record
from . import reported
from .rates import WHOLES, Rates, cost

if TYPE_CHECKING:
    from .table import PriceTable

_LONGEST_NAME = 256
_FROM_TOTALS = {total: key for key, total in names.TOTALS.items()}
_TO_TOTALS = {**names.TOTALS, names.COST_ESTIMATED: names.TOTAL_COST_ESTIMATED}
_PER_MILLION = "US dollars for a million"
_Rate = Annotated[float, doc("", ge=0, le=1e9)]


class Price(Settings, frozen=True):
    model: Annotated[str, doc("The model's name, in any letter case. `*` stands for any text.", min_length=1)]
    input: Annotated[float, doc(f"{_PER_MILLION} input tokens.", ge=0, le=1e9)]
    output: Annotated[float, doc(f"{_PER_MILLION} output tokens.", ge=0, le=1e9)]
    cache_read: Annotated[_Rate | None, doc(f"{_PER_MILLION} tokens read from cache. Else `input`.")] = None
    cache_write: Annotated[_Rate | None, doc(f"{_PER_MILLION} tokens written to cache. Else `input`.")] = None
    cache_write_1h: Annotated[_Rate | None, doc("The same for the one-hour cache. Else `cache_write`.")] = None
    input_audio: Annotated[_Rate | None, doc(f"{_PER_MILLION} audio input tokens. Else `input`.")] = None
    output_audio: Annotated[_Rate | None, doc(f"{_PER_MILLION} audio output tokens. Else `output`.")] = None
    provider: Annotated[str, doc("The `gen_ai.provider.name` that the price is for, written like `model`.")] = "*"
    service_tier: Annotated[str, doc("The tier that it is for, such as `flex` or `batch`, written like `model`.")] = "*"

    def rates(self) -> Rates:
        return {
            names.INPUT_TOKENS: self.input,
            names.OUTPUT_TOKENS: self.output,
            names.CACHE_READ_TOKENS: self.cache_read,
            names.CACHE_CREATION_TOKENS: self.cache_write,
            names.CACHE_CREATION_1H_TOKENS: self.cache_write_1h,
            names.AUDIO_INPUT_TOKENS: self.input_audio,
            names.AUDIO_OUTPUT_TOKENS: self.output_audio,
        }


class Pricing:
    def __init__(self, prices: Sequence[Price]) -> None:
        self._prices = prices
        self._own_price = lru_cache(maxsize=1024)(self._find)
        self._table: PriceTable | None = None

    def add_cost(self, record: Record) -> None:
        """A cost that the runtime reported stays. One that it only estimated gives way to the user's price."""
        attributes = record.attributes
        reported.read_attributes(attributes)
        usage = _usage(attributes)
        if names.INPUT_TOKENS not in usage and names.OUTPUT_TOKENS not in usage:
            return
        has_cost = names.COST in attributes
        if has_cost and names.COST_ESTIMATED not in attributes:
            return
        provider = attributes.text(names.PROVIDER)[:_LONGEST_NAME].lower()
        given = (attributes.text(names.RESPONSE_MODEL), attributes.text(names.REQUEST_MODEL))
        models = tuple([model.lower() for model in given if 0 < len(model) <= _LONGEST_NAME])
        tier = attributes.text(names.SERVICE_TIER)[:_LONGEST_NAME]
        rates = self._own_price(provider, models, tier or "default")
        if rates is None and models and not has_cost:
            rates = self._published().rates(provider, models, usage, record.time, tier)
        if rates is not None:
            attributes[names.COST], attributes[names.COST_ESTIMATED] = cost(usage, rates), True

    def add_total_cost(self, turn: Record) -> None:
        """The same for the usage that a turn reports, which counts if no call below it has any."""
        attributes = turn.attributes
        if names.TOTAL_INPUT_TOKENS in attributes and names.TOTAL_COST not in attributes:
            attributes.rename(_FROM_TOTALS)
            self.add_cost(turn)
            attributes.rename(_TO_TOTALS)

    def _find(self, provider: str, models: tuple[str, ...], tier: str) -> Rates | None:
        for price in self._prices:
            is_sold_so = _matches(provider, price.provider) and _matches(tier, price.service_tier)
            if is_sold_so and any(_matches(model, price.model) for model in models):
                return price.rates()
        return None

    def _published(self) -> "PriceTable":
        if self._table is None:
            # Its import is slow and takes memory, which a collector whose runtimes all report cost never spends.
            from .table import PriceTable

            self._table = PriceTable()
        return self._table


def _usage(attributes: Attributes) -> dict[str, int]:
    """A count that is smaller than its parts cannot include them, so they are added, on the record too."""
    keys = attributes.keys()
    usage = {key: max(attributes.integer(key) or 0, 0) for key in WHOLES if key in keys}
    cached = usage.get(names.CACHE_READ_TOKENS, 0) + usage.get(names.CACHE_CREATION_TOKENS, 0)
    for key, parts in ((names.INPUT_TOKENS, cached), (names.OUTPUT_TOKENS, usage.get(names.REASONING_TOKENS, 0))):
        if usage.get(key, parts) < parts:
            attributes[key] = usage[key] = usage[key] + parts
    return usage


def _matches(name: str, pattern: str) -> bool:
    """Brackets occur in the names of models, so they are no pattern here."""
    return fnmatchcase(name, pattern.lower().replace("[", "[[]"))
