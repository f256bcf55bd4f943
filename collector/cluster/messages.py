"""The form of the messages in a cluster's topics: `cluster` version 1.

A value can be larger than a broker's limit on a message, so it is cut into parts. Each is a `Part` in MessagePack.

input    a parcel. An offset is committed with the partition's time, in decimal nanoseconds.
state    a `StateRow` under its `StateKey`, or a tombstone
output   an `Output`
claims   a member's random bytes, under the key that it claims
"""

import secrets
from enum import StrEnum
from typing import NamedTuple

import msgspec

from ..model.records import Signal

VERSION = 1
_PART_BYTES = 900_000


class ClusterError(Exception):
    """The cluster cannot work, for a reason that the user has to mend."""


class Topic(StrEnum):
    INPUT = "input"
    STATE = "state"
    OUTPUT = "output"
    CLAIMS = "claims"


class Outgoing(NamedTuple):
    topic: Topic
    partition: int
    value: bytes | None
    key: bytes | None = None


class Part(msgspec.Struct, array_like=True, gc=False):
    version: int
    data: bytes
    number: int = 0
    of: int = 1
    id: str = ""
    """Shared by the parts of one value."""


class StateKey(msgspec.Struct, array_like=True, gc=False, frozen=True):
    owner: str
    key: str
    part: int = 0


class StateRow(msgspec.Struct, array_like=True, gc=False):
    value: bytes
    due: int | None


class Output(msgspec.Struct, array_like=True, gc=False):
    """One OTLP request that has left a pipeline."""

    pipeline: str
    signal: Signal
    only_events: tuple[str, ...]
    items: int
    request: bytes


_PARTS = msgspec.msgpack.Decoder(Part)


def cut(data: bytes) -> list[bytes]:
    if len(data) <= _PART_BYTES:
        return [msgspec.msgpack.encode(Part(VERSION, data))]
    starts, id = range(0, len(data), _PART_BYTES), secrets.token_hex(8)
    parts = (Part(VERSION, data[at : at + _PART_BYTES], n, len(starts), id) for n, at in enumerate(starts))
    return [msgspec.msgpack.encode(part) for part in parts]


def read_part(value: bytes | None) -> Part:
    """Raises `msgspec.DecodeError`, and `ClusterError` rather than pass over what a later release could read."""
    part = _PARTS.decode(value or b"")
    if part.version > VERSION:
        raise ClusterError(f"the cluster's format is version {part.version}, and this release reads up to {VERSION}")
    if not 0 <= part.number < part.of:
        raise msgspec.DecodeError("a part's number is out of range")
    return part
