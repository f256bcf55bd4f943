"""What tokens cost at given rates."""

from typing import NamedTuple, Self

from ....collector.agents import names
from ....collector.model.attributes import Attributes

_COUNTS = (
    names.INPUT_TOKENS,
    names.OUTPUT_TOKENS,
    names.CACHE_READ_TOKENS,
    names.CACHE_CREATION_TOKENS,
    names.REASONING_TOKENS,
)


class Usage(NamedTuple):
    """Input includes the cached tokens, and output the reasoning."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    reasoning: int

    @classmethod
    def of(cls, attributes: Attributes) -> Self:
        return cls(*(max(attributes.integer(key) or 0, 0) for key in _COUNTS))


class Rates(NamedTuple):
    """US dollars for a million tokens. A part without a rate of its own costs what its whole does."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None
    requests: float = 0
    """For a million calls."""

    def cost(self, usage: Usage) -> float:
        millionths = (
            max(usage.input - usage.cache_read - usage.cache_write, 0) * self.input
            + usage.cache_read * (self.input if self.cache_read is None else self.cache_read)
            + usage.cache_write * (self.input if self.cache_write is None else self.cache_write)
            + max(usage.output - usage.reasoning, 0) * self.output
            + usage.reasoning * (self.output if self.reasoning is None else self.reasoning)
            + self.requests
        )
        return round(millionths / 1e6, 12)
