"""Finding transcripts, telling them from other files, and turning their lines into batches of spans."""

import gzip
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, cast

from ..model.batch import Batch, Rejection
from ..model.framing.framer import read_values
from ..model.framing.json_text import GZIP_MARK
from ..plugins.registry import Group, available
from .reader import Line, Reader, time_of

_OPENING_LINES = 50
_SUFFIXES = (".jsonl", ".jsonl.gz")


class UnreadableError(Exception):
    pass


@cache
def readers() -> list[Reader]:
    return [point.load()() for point in available(Group.TRANSCRIPTS).values()]


def companions(path: Path) -> list[Path]:
    return [each for reader in readers() for each in reader.companions(path)]


def without_companions(paths: Sequence[Path]) -> list[Path]:
    """A subagent's file is read with its session's, if that is among them."""
    covered = {each.resolve() for path in paths for each in companions(path)}
    return [path for path in paths if path.resolve() not in covered]


def find(places: Iterable[Path]) -> list[Path]:
    """The files that are named, and what may be a transcript in the folders. A session comes before its forks."""
    found: dict[Path, Path] = {}
    for place in places:
        inside = (path for path in place.rglob("*") if path.name.lower().endswith(_SUFFIXES))
        found |= {path.resolve(): path for path in (inside if place.is_dir() else [place]) if path.is_file()}
    return sorted(without_companions(list(found.values())), key=lambda path: (_began(path), _stat(path)[1], path))


def size(path: Path) -> int:
    return sum(_stat(each)[0] for each in (path, *companions(path)))


def fingerprint(path: Path) -> list[object]:
    """It changes when the transcript does."""
    return [path.resolve(), *map(_stat, (path, *companions(path)))]


def values(path: Path, reached: Callable[[int], None] = lambda _: None) -> Iterator[Batch]:
    """`reached` is called with the number of bytes read. Raises `UnreadableError`."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_MARK) else file
            for batch in read_values(cast(BinaryIO, stream), arrived=lambda: 0):
                reached(file.tell())
                yield batch
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise UnreadableError("the gzip data is damaged or cut short") from None
    except OSError as error:
        raise UnreadableError(f"it cannot be read: {error.strerror}") from None


def as_turns(batches: Iterable[Batch], path: Path) -> tuple[Reader | None, Iterator[Batch]]:
    """Of a transcript's values, its reader and one batch for each turn. Those of any other file stay as they are."""
    rest, opening = iter(batches), list[Batch]()
    for batch in rest:
        opening.append(batch)
        for line in _lines([batch], []):
            if reader := next((each for each in readers() if each.recognizes(line)), None):
                return reader, _turns(reader, chain(opening, rest), path)
        if len(opening) >= _OPENING_LINES or any(batch.records()):
            break
    return None, chain(opening, rest)


def _turns(reader: Reader, batches: Iterable[Batch], path: Path) -> Iterator[Batch]:
    """Lines that cannot be read are among the rejections."""
    rejections: list[Rejection] = []

    def read(other: Path) -> Iterator[Line]:
        found: list[Rejection] = []
        try:
            yield from _lines(values(other) if other.exists() else (), found)
        except UnreadableError as error:
            found.append(Rejection(str(error)))
        rejections.extend(Rejection(f"{other.name}: {each}") for each in found)

    for turn in reader.turns(_lines(batches, rejections), path, read):
        yield Batch(spans=turn.spans(reader.name))
    if rejections:
        yield Batch(rejections=rejections)


def _lines(batches: Iterable[Batch], rejections: list[Rejection]) -> Iterator[Line]:
    for batch in batches:
        rejections += batch.rejections
        for raw in batch.raw:
            if isinstance(raw.value, dict):
                yield raw.value
            else:
                rejections.append(Rejection("expected a JSON object", raw.line))


def _began(path: Path) -> int:
    """Claude Code's fork repeats its parent's lines with their times, but after some lines of its own."""
    with suppress(UnreadableError):
        opening = _lines(islice(values(path), _OPENING_LINES), [])
        return next((time for line in opening if (time := time_of(line))), 0)
    return 0


def _stat(path: Path) -> tuple[int, int]:
    """Its size, and when it last changed. An agent may delete an old transcript at any moment."""
    with suppress(OSError):
        status = path.stat()
        return status.st_size, status.st_mtime_ns
    return 0, 0
