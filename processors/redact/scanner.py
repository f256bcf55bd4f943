"""Hyperscan, which finds all triggers in one pass."""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import TypeAlias

import hyperscan

Hit: TypeAlias = tuple[int, int]
"""Where a trigger's match ends, and the trigger's label."""

_KEPT = Path(__file__).with_name("__pycache__")
_LONGEST_LITERAL = 12
_is_literal = re.compile(rb"(?:\\x(?!00)[0-9a-f]{2})+").fullmatch


def _collect(label: int, _start: int, end: int, _flags: int, hits: list[Hit]) -> None:
    hits.append((end, label))


def _end_of(literal: bytes) -> bytes:
    """Long literals are slow to compile, and a trigger need not be exact."""
    return bytes.fromhex(literal.replace(b"\\x", b"").decode())[-_LONGEST_LITERAL:]


@lru_cache(maxsize=16)
def _database(triggers: tuple[tuple[bytes, int], ...], flags: int, *, literal: bool, keep: bool) -> hyperscan.Database:
    """Compiling takes half of a start. With `keep` the result is kept beside Python's bytecode, where it may be."""
    path = _KEPT / f"triggers.{blake2b(repr((triggers, flags, literal)).encode(), digest_size=16).hexdigest()}.hs"
    # Hyperscan refuses a file that is damaged, or is for another version or processor.
    with suppress(OSError, hyperscan.error):
        return hyperscan.loadb(path.read_bytes(), hyperscan.HS_MODE_BLOCK)
    database = hyperscan.Database()
    expressions, labels = zip(*triggers, strict=True)
    database.compile(expressions, ids=labels, flags=hyperscan.HS_FLAG_CASELESS | flags, literal=literal)
    if keep:
        with suppress(OSError):
            path.write_bytes(hyperscan.dumpb(database))
    return database


class Scanner:
    def __init__(self, triggers: Sequence[tuple[bytes, int]], keep: bool = False) -> None:
        # Apart, the two compile in half the time.
        literals = list({(_end_of(each), label): None for each, label in triggers if _is_literal(each)})
        patterns = [(each, label) for each, label in triggers if not _is_literal(each)]
        kinds = (patterns, hyperscan.HS_FLAG_DOTALL, False), (literals, 0, True)
        self._databases = [
            _database(tuple(each), flags, literal=literal, keep=keep) for each, flags, literal in kinds if each
        ]
        self._of_thread = threading.local()  # A scan needs scratch space to itself.

    def scan(self, data: bytes) -> list[Hit]:
        """The hits, in the order of their ends."""
        hits: list[Hit] = []
        if (prepared := getattr(self._of_thread, "prepared", None)) is None:
            prepared = self._of_thread.prepared = [(each, hyperscan.Scratch(each)) for each in self._databases]
        for database, scratch in prepared:
            database.scan(data, _collect, 0, hits, scratch)  # pyright: ignore[reportArgumentType]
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
_cached = lru_cache(maxsize=16)(Scanner)


def compiled(triggers: tuple[tuple[bytes, int], ...], *, keep: bool = False) -> Scanner:
    """Compiling is slow, so processors with the same rules share a scanner."""
    with _compiling:
        return _cached(triggers, keep)
