"""Telling a file's rotated versions and copies from other files, by their names and their content."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from .position import Position, starts_with

# app.jsonl.1 and app.jsonl-20260724; app.1.jsonl and app-2026-07-24.jsonl. But worker-2.jsonl is a log of its own.
_MARK = r"(?:\.\d+|[._-]\d{4}[._-]?\d\d[._-]?\d\d[\dTZ:._-]*)"
_ROTATED = re.compile(rf"(?P<stem>.+?){_MARK}(?P<suffix>\.[A-Za-z]\w*)?")


def rotated_from(path: str) -> str:
    """The log of which this is, by its name, an earlier version. Empty if it is none."""
    folder, name = os.path.split(path)
    match = _ROTATED.fullmatch(name)
    return f"{folder}/{match['stem']}{match['suffix'] or ''}" if match else ""


def rotated_versions(logs: Collection[str]) -> Iterator[str]:
    for folder in {path.rpartition("/")[0] for path in logs}:
        with suppress(OSError), os.scandir(f"{folder}/") as entries:
            yield from (entry.path for entry in entries if rotated_from(entry.path) in logs)


def possible_originals(path: str) -> set[str]:
    """The names that give this one when something is added before or after their suffix."""
    file = Path(path)
    starts = [f"{file.parent}/{file.name[: mark.start()]}" for mark in re.finditer(r"(?<=.)[._~-]", file.name)]
    return {start + suffix for start in starts for suffix in ("", file.suffix)} - {path}


def is_copy(path: str, original: str) -> bool:
    """Whether the original starts with all that the file holds."""
    try:
        with Path(path).open("rb") as copy, Path(original).open("rb") as file:
            return starts_with(file, copy)
    except OSError:
        return False


def fits(path: str, position: Position) -> bool | None:
    """None if the file cannot be opened just now."""
    try:
        with Path(path).open("rb") as file:
            return position.fits(file)
    except OSError:
        return None


def end_of_early_copy(path: str, position: Position) -> Position | None:
    """If the file was copied before the lines that were read last were written, all of it has been read."""
    with suppress(OSError), Path(path).open("rb") as file:
        end = Position.at_end(file)
        if end.offset < position.offset and end.head == position.head:
            return end
    return None
