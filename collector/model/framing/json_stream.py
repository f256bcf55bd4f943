"""Finding where each top-level JSON value begins and ends, in a stream where some may be broken."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import msgspec

from .json_text import STRING, other_form

MAX_VALUE_BYTES = 64 * 2**20
TOO_LONG = f"the value is longer than {MAX_VALUE_BYTES >> 20} MiB"

_BOM = b"\xef\xbb\xbf"
_OPENING = re.compile(rb"\s*+\[")
_OBJECTS = re.compile(rb"\s*+\[\s*+\{")
_STRINGS = re.compile(STRING)
_TOKENS = re.compile(STRING + rb"|[\[\]{},]")
_validate = msgspec.json.Decoder(msgspec.Raw).decode


class Piece(msgspec.Struct, frozen=True, gc=False):
    """The text of what should be one value."""

    line: int
    text: bytes
    problem: str = ""
    """Why there is no text."""


def pieces(stream: BinaryIO, first_line: int = 1) -> Iterator[Piece]:
    """A value that ends with its line is yielded before the next line is read."""
    unfinished = _Unfinished()
    for number, line in enumerate(_lines(stream), first_line):
        if number == 1 and (problem := other_form(line)):
            yield Piece(number, b"", problem)
            return
        if unfinished.depth and not unfinished.goes_on_with(line):
            yield from unfinished.abandon()
        if not line:
            yield Piece(number, b"", TOO_LONG)
        elif unfinished.depth or not (line.isspace() or is_value(line)):
            unfinished.add(number, line)
            if unfinished.depth <= 0:
                yield from unfinished.finish()
        elif not line.isspace():
            yield Piece(number, line)
    yield from unfinished.abandon()


def items(piece: Piece) -> Iterator[Piece]:
    """The elements of an array, each with its own line, also where the array is broken. Any other value, itself."""
    opening = _OPENING.match(piece.text)
    # A broken array is taken apart only if it holds objects, since a line of plain text may start with a bracket too.
    if opening is None or not (_OBJECTS.match(piece.text) or is_value(piece.text)):
        yield piece
        return
    yield from _split(piece, opening.end())
    if not piece.text.rstrip().endswith(b"]"):
        yield Piece(piece.line, b"", "not JSON: the array that starts here has no end")


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """A line past the limit comes as an empty one. Joined files have a byte-order mark on later lines too."""
    while line := stream.readline(MAX_VALUE_BYTES + 1):
        if len(line) <= MAX_VALUE_BYTES:
            yield line.removeprefix(_BOM) or b"\n"
            continue
        while line and not line.endswith(b"\n"):
            line = stream.readline(2**20)
        yield b""


def is_value(text: bytes) -> bool:
    try:
        _validate(text)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return False
    return True


@dataclass(slots=True)
class _Unfinished:
    """A value that is spread over lines, or a line that was cut short. Only the lines after it tell which."""

    depth: int = 0
    line: int = 0
    text: bytearray = field(default_factory=bytearray)
    last: bytes = b""

    def goes_on_with(self, line: bytes) -> bool:
        return bool(line) and (line[:1] not in b"{[" or self.last in b"[,:")

    def add(self, number: int, line: bytes) -> None:
        self.line = self.line or number
        if len(self.text) <= MAX_VALUE_BYTES:
            self.text += line
        if self.depth or line.lstrip()[:1] in b"{[":
            bare = _STRINGS.sub(b'"', line)
            self.depth += bare.count(b"{") + bare.count(b"[") - bare.count(b"}") - bare.count(b"]")
            self.last = bare.rstrip()[-1:] or self.last

    def finish(self) -> Iterator[Piece]:
        piece = self._take()
        if piece.text.lstrip().startswith((b"{", b"[{")) and not is_value(piece.text):
            return _split(piece, 0)
        return iter([piece])

    def abandon(self) -> Iterator[Piece]:
        """Whole values at the left margin were the next lines of a file, and no part of the broken one."""
        if not self.line:
            return
        piece = self._take()
        lines = piece.text.split(b"\n")
        if piece.problem or lines[0].strip() == b"[":
            yield piece
            return
        starts = [0, *(n for n, line in enumerate(lines) if n and line[:1] == b"{")]
        for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
            if start and is_value(lines[start]):
                yield Piece(piece.line + start, lines[start])
                yield from (Piece(piece.line + n, lines[n]) for n in range(start + 1, end) if lines[n].strip())
            else:
                yield Piece(piece.line + start, b"\n".join(lines[start:end]).rstrip())

    def _take(self) -> Piece:
        fits = len(self.text) <= MAX_VALUE_BYTES
        piece = Piece(self.line, bytes(self.text)) if fits else Piece(self.line, b"", TOO_LONG)
        self.depth, self.line, self.text = 0, 0, bytearray()
        return piece


def _split(piece: Piece, start: int) -> Iterator[Piece]:
    """The values that stand side by side from `start` on, with or without commas between them."""
    text, line, depth = piece.text, piece.line + piece.text.count(b"\n", 0, start), 0
    for token in _TOKENS.finditer(text, start):
        mark = text[token.start()]
        depth += (mark in b"[{") - (mark in b"]}")
        if depth <= 0 and mark in b"]},":
            end = token.end() if depth == 0 and mark in b"]}" else token.start()
            yield from _trimmed(line, text[start:end])
            line += text.count(b"\n", start, end)
            start, depth = token.end(), 0
    yield from _trimmed(line, text[start:])


def _trimmed(line: int, text: bytes) -> Iterator[Piece]:
    if value := text.lstrip():
        yield Piece(line + text.count(b"\n", 0, len(text) - len(value)), value)
