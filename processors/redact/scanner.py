"""Hyperscan, which finds all triggers in one pass."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import hyperscan

Hit: TypeAlias = tuple[int, int]
"""Where a trigger's match ends, and the trigger's label."""


def _collect(label: int, _start: int, end: int, _flags: int, hits: list[Hit]) -> None:
    hits.append((end, label))


class Scanner:
    def __init__(self, triggers: Sequence[tuple[bytes, int]]) -> None:
        self._of_thread = threading.local()  # A scan needs scratch space to itself.
        self._database = hyperscan.Database()
        self._database.compile(
            [expression for expression, _ in triggers],
            ids=[label for _, label in triggers],
            flags=hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_DOTALL,
        )

    def scan(self, data: bytes) -> list[Hit]:
        """The hits, in the order of their ends."""
        hits: list[Hit] = []
        if (scratch := getattr(self._of_thread, "scratch", None)) is None:
            scratch = self._of_thread.scratch = hyperscan.Scratch(self._database)
        self._database.scan(data, _collect, 0, hits, scratch)  # pyright: ignore[reportArgumentType]
        hits.sort()
        return hits


def refusal(trigger: bytes) -> str:
    """Why a trigger does not compile, if it does not."""
    try:
        Scanner([(trigger, 0)])
    except hyperscan.error as error:
        return str(error)
    return ""


_compiling = threading.Lock()
_cached = lru_cache(maxsize=8)(Scanner)


def compiled(triggers: tuple[tuple[bytes, int], ...]) -> Scanner:
    """Compiling is slow, so processors with the same rules share a scanner."""
    with _compiling:
        return _cached(triggers)
