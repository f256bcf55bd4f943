"""Results that are worth remembering: each model call repeats the conversation so far."""

from collections.abc import Callable, Hashable, Mapping
from typing import Generic, TypeVar

T = TypeVar("T", str, bytes)
V = TypeVar("V")

_MOST_USES = 2000
"""Ids that never come again would else fill it for hours, and memory would creep."""
_ENTRY_BYTES = 100


class Memo(Generic[T, V]):
    """It begins again when it is full. Threads may share it: at worst, two of them work out the same result."""

    def __init__(self, most_bytes: int, size: Callable[[V], int] = lambda _: 0, most_uses: int = _MOST_USES) -> None:
        self._most_bytes, self._most_uses, self._size = most_bytes, most_uses, size
        self._by_scope: dict[Hashable, tuple[set[T], dict[T, V]]] = {}
        self._bytes = self._uses = 0

    def results(self, texts: set[T], work_out: Callable[[set[T]], Mapping[T, V]], scope: Hashable = None) -> dict[T, V]:
        """Of the texts that have a result, which most do not. `scope` is what else a result depends on."""
        self._uses += 1
        if self._bytes > self._most_bytes or self._uses > self._most_uses:
            self._by_scope, self._bytes, self._uses = {}, 0, 0
        seen, results = self._by_scope.get(scope) or self._by_scope.setdefault(scope, (set(), {}))
        if new := texts - seen:
            results.update(new_results := work_out(new))
            seen.update(new)
            self._bytes += sum(map(len, new)) + sum(map(self._size, new_results.values())) + _ENTRY_BYTES * len(new)
        return {text: results[text] for text in results.keys() & texts} if results else {}
