"""An index of a thread's open calls for one step, so that a huge request does not cost its square."""

from itertools import islice

from ...collector.agents.facts import Kind
from ...collector.agents.hashing import Key
from .thread import HELD, Call, Piece


class OpenCalls:
    def __init__(self, calls: list[Call]) -> None:
        self._calls = calls
        self._by_key: dict[tuple[Kind, Key], dict[Call, None]] = {}
        self.announced: set[Call] = set()
        """Those that may be held for longer than `hold`."""
        for call in calls:
            for piece in call.pieces:
                self._index(call, piece)

    def with_keys(self, kind: Kind, keys: tuple[Key, ...]) -> list[Call]:
        """The oldest first. Of a key that very many share, only the latest."""
        found: set[Call] = set()
        for key in keys:
            if calls := self._by_key.get((kind, key)):
                found.update(islice(reversed(calls), HELD))
        return sorted(found, key=lambda call: call.pieces[0].slot)

    def add(self, call: Call, piece: Piece) -> None:
        if not call.pieces:
            self._calls.append(call)
        call.pieces.append(piece)
        self._index(call, piece)

    def merge(self, call: Call, other: Call) -> None:
        self._calls.remove(other)
        for piece in other.pieces:
            for key in piece.fact.keys:
                self._by_key[other.kind, key].pop(other, None)
            self.add(call, piece)

    def _index(self, call: Call, piece: Piece) -> None:
        for key in piece.fact.keys:
            self._by_key.setdefault((call.kind, key), {})[call] = None
        if piece.fact.announces:
            self.announced.add(call)
