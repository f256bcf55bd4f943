"""Keyed hashes: they show that two values are equal without showing the values."""

from hashlib import blake2b
from typing import TypeAlias

import msgspec

Key: TypeAlias = bytes
"""Eight bytes, so that a key can serve as a span id."""

_CANONICAL = msgspec.msgpack.Encoder(order="deterministic")


class Hasher:
    def __init__(self, secret: bytes) -> None:
        self._keyed = blake2b(key=blake2b(secret).digest(), digest_size=16)

    def digest(self, data: bytes) -> bytes:
        """Sixteen bytes."""
        state = self._keyed.copy()
        state.update(data)
        return state.digest()

    def key(self, *values: object) -> Key:
        """A hash of JSON-like values, in which the order of an object's members does not matter."""
        try:
            encoded = _CANONICAL.encode(values)
        except OverflowError:  # JSON has integers that MessagePack lacks.
            encoded = msgspec.json.encode(values, order="deterministic")
        return self.digest(encoded)[:8]

    def pseudonym(self, kind: str, value: str) -> str:
        """What stands in for a personal value: `[email:3f9a1c07]`."""
        return f"[{kind}:{self.digest(value.encode())[:4].hex()}]"
