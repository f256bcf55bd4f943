"""Results that are worth remembering: each model call repeats the conversation so far."""

from collections.abc import Callable, Hashable, Mapping
from typing import Generic, TypeVar

T = TypeVar("T", str, bytes)
V = TypeVar("V")

_ENTRY_BYTES = 100
_SCOPE_BYTES = 1000


class Memo(Generic[T, V]):
    """It begins again when it is full. Threads may share it: at worst, two of them work out the same result."""

    def __init__(self, most_bytes: int, size: Callable[[V], int] = lambda _: 0) -> None:
        self._most_bytes, self._size = most_bytes, size
        self.clear()

    def clear(self) -> None:
        self._by_scope: dict[Hashable, tuple[set[T], dict[T, V]]] = {}
        self._bytes = 0

    def results(
        self, texts: set[T], work_out: Callable[[set[T]], Mapping[T, V]], scope: Hashable = None, scope_bytes: int = 0
    ) -> dict[T, V]:
        """Of the texts that have a result, which most do not.

        `scope` is what else a result depends on, and `scope_bytes` its size if that can be large.
        """
        if self._bytes > self._most_bytes:
            self.clear()
        if (entry := self._by_scope.get(scope)) is None:
            entry = self._by_scope[scope] = set(), {}
            self._bytes += _SCOPE_BYTES + scope_bytes
        seen, results = entry
        if new := texts - seen:
            results.update(new_results := work_out(new))
            seen.update(new)
            self._bytes += sum(map(len, new)) + sum(map(self._size, new_results.values())) + _ENTRY_BYTES * len(new)
        return {text: results[text] for text in results.keys() & texts} if results else {}
