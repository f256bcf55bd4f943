"""Remembers what a function says of each attribute key. The same few hundred keys come again and again."""

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")

_MOST_KEYS = 4096
_LONGEST_KEY = 200


class KeyCache(dict[str, T]):
    """`cache[key]` is `function(key)`. A hit is one lookup in a dict, which is several times faster than a call."""

    def __init__(self, function: Callable[[str], T]) -> None:
        self._function = function

    def __missing__(self, key: str) -> T:
        value = self._function(key)
        if len(key) <= _LONGEST_KEY:
            if len(self) >= _MOST_KEYS:
                self.clear()
            self[key] = value
        return value

    def among(self, keys: Iterable[str]) -> list[str]:
        """The keys for which the function gives something true."""
        return [*filter(self.__getitem__, keys)]


def prefixed(*prefixes: str) -> KeyCache[bool]:
    return KeyCache(lambda key: key.startswith(prefixes))
