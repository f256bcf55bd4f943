"""Following files through rotation. A position belongs to content, and moves to whichever file now has that."""

import glob
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...model.framing.framer import Framer
from .config import FilelogConfig
from .position import Position, read_on
from .source import Portion, matching, stamp, without

LINGER_SECONDS = 60
"""How long a position is kept for a file that is gone, or that left the globs and no longer grows."""

_Files = dict[str, os.stat_result]
_encode = msgspec.msgpack.encode
_decode = msgspec.msgpack.Decoder(Position).decode


class Files:
    def __init__(self, config: FilelogConfig, report: Callable[[str], None]) -> None:
        self._config = config
        self._report = report
        self._finished: dict[str, object] = {}
        """The stamp that a file had when it was last read to its end."""
        self._outside_since: dict[str, float] = {}

    def keys(self) -> set[str]:
        return set(self._find(self._config.include))

    def ends(self, keys: set[str]) -> dict[str, bytes | None]:
        ends: dict[str, bytes | None] = {}
        for path in keys:
            with suppress(OSError), Path(path).open("rb") as file:
                ends[path] = _encode(Position.at_end(file))
        return ends

    def poll(self, stored: Mapping[str, bytes]) -> Iterator[Portion]:
        included = self._find(self._config.include)
        files = self._find([glob.escape(path) for path in stored if path not in included]) | included
        stamps = {path: stamp(status) for path, status in files.items()}
        changed = {path: status for path, status in files.items() if self._finished.get(path) != stamps[path]}
        positions = {path: _decode(data) for path, data in stored.items() if path in changed or path not in files}
        moves = self._follow_moves(positions, changed, files)
        if moves:
            yield Portion({path: position and _encode(position) for path, position in moves.items()})
        if stale := self._stale(stored.keys() - included.keys()) - changed.keys():
            yield Portion(dict.fromkeys(stale))
        # What was rotated away is older than what took its place.
        for path in dict.fromkeys([*(path for path in moves if path not in files), *changed]):
            if position := moves.get(path, positions.get(path)):
                yield from self._read(path, position, stamps.get(path))
        self._finished = {path: stamp for path, stamp in self._finished.items() if path in files}

    def _find(self, patterns: tuple[str, ...] | list[str]) -> _Files:
        return without(matching(patterns), self._config.exclude) if patterns else {}

    def _follow_moves(
        self, positions: dict[str, Position], changed: _Files, files: _Files
    ) -> dict[str, Position | None]:
        lost = {path: position for path, position in positions.items() if not _is_in_place(path, position, files)}
        unclaimed = {path: status for path, status in changed.items() if path in lost or path not in positions}
        moves: dict[str, Position | None] = {path: Position(status.st_ino) for path, status in unclaimed.items()}
        taken = files.keys() - unclaimed.keys()
        for path, position in lost.items():
            # Rotation keeps the start of a name: app.jsonl.1, app-2026-07-24.jsonl.
            stem = Path(path).with_name(Path(path).stem)
            is_long_gone = path not in files and path in self._outside_since
            candidates = unclaimed | self._find([] if is_long_gone else [f"{glob.escape(str(stem))}*"])
            for heir in sorted(candidates.keys() - taken, key=lambda each: candidates[each].st_ino != position.inode):
                inode = candidates[heir].st_ino
                if (position.offset or inode == position.inode) and _fits(heir, position):
                    moves.setdefault(path, None)
                    moves[heir] = replace(position, inode=inode)
                    taken.add(heir)
                    break
        return moves

    def _stale(self, outsiders: set[str]) -> set[str]:
        now = time.monotonic()
        self._outside_since = {path: self._outside_since.get(path, now) for path in outsiders}
        return {path for path, since in self._outside_since.items() if now - since > LINGER_SECONDS}

    def _read(self, path: str, position: Position, stamp: object) -> Iterator[Portion]:
        try:
            with Path(path).open("rb") as file:
                # Rotated since it was listed: the next poll sorts that out.
                if os.fstat(file.fileno()).st_ino != position.inode:
                    return
                for batch, after in read_on(file, position, Framer(self._config.parameters, path)):
                    self._outside_since.pop(path, None)
                    yield Portion({path: _encode(after)}, batch, path)
            self._finished[path] = stamp
        except OSError as error:
            self._report(f"cannot read {path}: {error.strerror}")


def _is_in_place(path: str, position: Position, files: _Files) -> bool:
    if path not in files or files[path].st_ino != position.inode:
        return False
    # A file that cannot be opened just now keeps its position.
    return _fits(path, position) is not False


def _fits(path: str, position: Position) -> bool | None:
    try:
        with Path(path).open("rb") as file:
            return position.fits(file)
    except OSError:
        return None
