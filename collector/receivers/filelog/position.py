"""How far a file has been read, and reading on from there."""

import os
import time
from collections.abc import Iterator
from typing import BinaryIO, Self

import msgspec

from ...model.attributes import Value
from ...model.batch import Batch, Rejection
from ...model.framing import json_stream
from ...model.framing.framer import Framer
from .source import PORTION_BYTES, PORTION_LINES, digest

_SAMPLE_BYTES = 1024
_BLOCK_BYTES = 2**20


class Position(msgspec.Struct, frozen=True):
    inode: int
    offset: int = 0
    line: int | None = 1
    """The number of the line at `offset`. None until the lines that were passed over are counted."""
    sample: bytes = digest(b"")
    """A digest of the first bytes and the last ones read, by which the file is known under any name."""
    skipping: bool = False
    """The rest of the line at `offset` is not to be read."""
    head: bytes = b""
    """A digest of the start of the first line, by which a copy is known that is shorter than `offset`."""

    @classmethod
    def at(cls, file: BinaryIO, offset: int, line: int | None, *, skipping: bool) -> Self:
        head = digest(os.pread(file.fileno(), _SAMPLE_BYTES, 0).partition(b"\n")[0])
        return cls(os.fstat(file.fileno()).st_ino, offset, line, _sample(file, offset), skipping, head)

    @classmethod
    def at_end(cls, file: BinaryIO) -> Self:
        size = os.fstat(file.fileno()).st_size
        return cls.at(file, size, None, skipping=size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n")

    def fits(self, file: BinaryIO) -> bool:
        """Whether the file starts with what has been read."""
        return _sample(file, self.offset) == self.sample


def starts_with(file: BinaryIO, start: BinaryIO) -> bool:
    size = os.fstat(start.fileno()).st_size
    return _sample(file, size) == _sample(start, size)


def read_on(file: BinaryIO, position: Position, framer: Framer) -> Iterator[tuple[Batch, Position]]:
    """Up to the file's present end, so that one busy file cannot keep the others waiting."""
    size = os.fstat(file.fileno()).st_size
    if 0 < position.offset < size:
        framer.first_line = _first_value(file)
    while position.offset < size and position.fits(file):
        batch, after = _read_portion(file, position, framer)
        # A file that was cut short meanwhile gave lines that its next version may not have.
        if after.offset == position.offset or not position.fits(file):
            return
        yield batch, after
        position = after


def _read_portion(file: BinaryIO, position: Position, framer: Framer) -> tuple[Batch, Position]:
    batch, arrived = Batch(), time.time_ns()
    offset, skipping = position.offset, position.skipping
    line = position.line or 1 + _count_lines(file, offset)
    file.seek(offset)
    for _ in range(PORTION_LINES):
        text = file.readline(json_stream.MAX_VALUE_BYTES + 1)
        ended = text.endswith(b"\n")
        if skipping:
            skipping = not ended
        elif len(text) > json_stream.MAX_VALUE_BYTES:
            batch.rejections.append(Rejection(json_stream.TOO_LONG, line))
            skipping = not ended
        elif ended or (text.rstrip().endswith((b"}", b"]")) and json_stream.is_value(text)):
            framer.add_text(batch, text, line, arrived)
        else:
            break
        offset += len(text)
        line += ended
        if not ended or offset - position.offset >= PORTION_BYTES:
            break
    return batch, Position.at(file, offset, line, skipping=skipping)


def _first_value(file: BinaryIO) -> Value:
    framer = Framer()
    file.seek(0)
    while framer.first_line is None and file.tell() < _SAMPLE_BYTES:
        if not (text := file.readline(json_stream.MAX_VALUE_BYTES)):
            break
        framer.add_text(Batch(), text, 1, 0)
    return framer.first_line


def _count_lines(file: BinaryIO, end: int) -> int:
    starts = range(0, end, _BLOCK_BYTES)
    return sum(os.pread(file.fileno(), min(_BLOCK_BYTES, end - start), start).count(b"\n") for start in starts)


def _sample(file: BinaryIO, end: int) -> bytes:
    size = min(end, _SAMPLE_BYTES)
    return digest(os.pread(file.fileno(), size, 0) + os.pread(file.fileno(), size, end - size))
