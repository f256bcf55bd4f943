"""What is noted on a record while its text is raw. Notes wait on disk with held records, so they have a version."""

from collections.abc import Iterable

import msgspec

from ...collector.agents import names
from ...collector.agents.findings import FindingKind
from ...collector.model.records import Record

_VERSION = 1


class Note(msgspec.Struct, frozen=True, array_like=True):
    kind: FindingKind
    rule: str
    subject: str
    """A secret's tag, or a keyed hash of what matched in an action."""
    place: str = ""
    version: int = _VERSION


_DECODER = msgspec.json.Decoder(Note)


def written(notes: Iterable[Note]) -> str:
    """JSON Lines, so that the notes of a call's records can be joined without being read."""
    return msgspec.json.Encoder().encode_lines(notes).decode()


def read(record: Record) -> list[Note]:
    """Raises `msgspec.MsgspecError`."""
    return [note for note in _DECODER.decode_lines(record.attributes.text(names.NOTES)) if note.version == _VERSION]
