"""Following files through rotation. A position belongs to content, and moves to whichever file now has that."""

import glob
import os
import time
from collections.abc import Callable, Iterator, Mapping, Set
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ...model.framing.framer import Framer
from . import rotation
from .config import FilelogConfig
from .position import Position, read_on
from .source import Portion, matching, other_than, stamp, without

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

    def poll(self, stored: Mapping[str, bytes], since: int) -> Iterator[Portion]:
        included = self._find(self._config.include)
        files = self._look_up(stored.keys(), besides=included) | included
        stamps = {path: stamp(status) for path, status in files.items()}
        changed = {path for path in files if self._finished.get(path) != stamps[path]}
        gone = stored.keys() - files.keys()
        positions, moves = self._follow_moves(stored, since, included, files, changed | gone)
        if moves:
            yield Portion({path: position and _encode(position) for path, position in moves.items()})
        # A rotated version keeps its position while it exists, or it would pass for one that was never read.
        outsiders = gone | {path for path in stored.keys() - included.keys() if not rotation.rotated_from(path)}
        if stale := self._stale(outsiders) - changed - moves.keys():
            yield Portion(dict.fromkeys(stale))
        # What was rotated away is older than what took its place.
        due = (changed | moves.keys()) & files.keys()
        for path in sorted(due, key=lambda each: (files[each].st_mtime_ns, each in included, each)):
            if position := moves.get(path, positions.get(path)):
                yield from self._read(path, position, stamps.get(path))
        self._finished = {path: stamp for path, stamp in self._finished.items() if path in files}

    def _follow_moves(
        self, stored: Mapping[str, bytes], since: int, included: _Files, files: _Files, touched: set[str]
    ) -> tuple[dict[str, Position], dict[str, Position | None]]:
        """The positions of the files that changed or went, and those that replace them. New files join `files`."""
        # A log may be rotated more than once between two looks, or before any of it has been read.
        logs = {*touched, *map(rotation.rotated_from, touched)} & (included.keys() | stored.keys())
        logs.update(filter(None, map(rotation.rotated_from, touched & files.keys() - included.keys())))
        unseen = self._look_up(set(rotation.rotated_versions(logs)), besides=files)
        files |= unseen
        originals = {
            path: rotation.possible_originals(path) & included.keys() for path in {*touched, *unseen} & files.keys()
        }
        # Copies are sought first: a log that is truncated after this is then seen to have lost its position.
        copies = {path for path, each in originals.items() if _waits_as_copy(path, files[path], each)}
        positions = {path: _decode(stored[path]) for path in touched.union(*originals.values()) & stored.keys()}
        lost = {path: position for path, position in positions.items() if not _is_in_place(path, position, files)}
        unclaimed = (files.keys() - stored.keys()) | (lost.keys() & files.keys())
        heirs = self._find_heirs(lost, unclaimed, files)
        old = {path for path in unseen if files[path].st_mtime_ns <= _since(path, since, lost, heirs, files)}
        moves: dict[str, Position | None] = dict.fromkeys(heirs.keys() | (lost.keys() & copies))
        moves |= {path: Position(files[path].st_ino) for path in unclaimed - copies - old}
        return positions, moves | dict(heirs.values())

    def _find(self, patterns: tuple[str, ...] | list[str]) -> _Files:
        return without(matching(patterns), self._config.exclude) if patterns else {}

    def _look_up(self, paths: Set[str], *, besides: _Files) -> _Files:
        """A file that has been renamed since `besides` was listed would pass for a new one, and be read again."""
        found = self._find([glob.escape(path) for path in sorted(paths - besides.keys())])
        return other_than(found, besides)

    def _find_heirs(
        self, lost: dict[str, Position], unclaimed: set[str], files: _Files
    ) -> dict[str, tuple[str, Position]]:
        """For each lost position that can be placed, the file that now has its content. That is added to `files`."""
        heirs: dict[str, tuple[str, Position]] = {}
        taken = files.keys() - unclaimed
        # A short position fits more files than a long one, so it chooses last.
        for path, position in sorted(lost.items(), key=lambda each: -each[1].offset):
            # Rotation keeps the start of a name: app.jsonl.1, app-2026-07-24.jsonl, app.jsonl.old.
            stem = Path(path).with_name(Path(path).stem)
            is_long_gone = path not in files and path in self._outside_since
            found = self._find([] if is_long_gone else [f"{glob.escape(str(stem))}*"])
            found |= {each: files[each] for each in unclaimed}
            if heir := _heir(path, position, {each: found[each] for each in found.keys() - taken}):
                heirs[path] = heir
                files[heir[0]] = found[heir[0]]
                taken.add(heir[0])
        return heirs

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
        except FileNotFoundError:
            return  # Likewise.
        except OSError as error:
            self._report(f"cannot read {path}: {error.strerror}")


def _waits_as_copy(path: str, status: os.stat_result, originals: set[str]) -> bool:
    """Its original is about to be truncated. Under a name that rotation need not have made, it waits only a while."""
    is_fresh = time.time() - status.st_ctime < LINGER_SECONDS
    return any(rotation.is_copy(path, each) for each in originals if is_fresh or each == rotation.rotated_from(path))


def _is_in_place(path: str, position: Position, files: _Files) -> bool:
    if path not in files or files[path].st_ino != position.inode:
        return False
    # A file that cannot be opened just now keeps its position.
    return rotation.fits(path, position) is not False


def _heir(path: str, position: Position, candidates: _Files) -> tuple[str, Position] | None:
    ordered = sorted(
        candidates, key=lambda each: (candidates[each].st_ino != position.inode, candidates[each].st_mtime_ns)
    )
    for each in ordered:
        inode = candidates[each].st_ino
        if (position.offset or inode == position.inode) and rotation.fits(each, position):
            return each, replace(position, inode=inode)
    for each in ordered:
        if path in rotation.possible_originals(each) and (end := rotation.end_of_early_copy(each, position)):
            return each, end
    return None


def _since(
    path: str, since: int, lost: dict[str, Position], heirs: dict[str, tuple[str, Position]], files: _Files
) -> int:
    """The time after which a rotated version holds unread lines."""
    log = rotation.rotated_from(path)
    # Release 0.1.0 stored no `since` and no `head`. What is newer than the file that it was reading is unread.
    if log in heirs and lost[log].offset and not lost[log].head:
        return min(since, files[heirs[log][0]].st_mtime_ns)
    return since
