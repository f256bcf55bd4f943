"""Results that are worth remembering: each model call repeats the conversation so far."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_MOST_USES = 2000
"""Ids that never come again would else fill it for hours, and memory would creep."""
_ENTRY_BYTES = 100


class Memo(Generic[K, V]):
    """It begins again when it is full. Threads may share it: at worst, two of them work out the same result."""

    def __init__(self, most_bytes: int, size: Callable[[K, V], int], most_uses: int = _MOST_USES) -> None:
        self._most_bytes, self._most_uses, self._size = most_bytes, most_uses, size
        self._results: dict[K, V] = {}
        self._bytes = self._uses = 0

    def with_all(self, keys: Iterable[K], work_out: Callable[[list[K]], Iterable[V]]) -> dict[K, V]:
        """Results that include those of the keys. They are only ever added to."""
        self._uses += 1
        if self._bytes > self._most_bytes or self._uses > self._most_uses:
            self._results, self._bytes, self._uses = {}, 0, 0
        results = self._results
        if new := [key for key in keys if key not in results]:
            values = list(work_out(new))
            results.update(zip(new, values, strict=True))
            self._bytes += sum(map(self._size, new, values)) + _ENTRY_BYTES * len(new)
        return results
