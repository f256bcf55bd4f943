"""The `file` exporter: OTLP/JSON, one request a line, which `agentcol replay` and the Collector read back."""

import asyncio
import glob
import mmap
import os
import threading
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

from ..collector.config.types import Settings, doc, ignored
from ..collector.delivery.config import ExporterConfig
from ..collector.model.otlp import json
from ..collector.model.otlp.protobuf import LAYOUTS
from ..collector.model.records import Signal
from ..collector.plugins.components import Context, Exporter, RetryableError, StartError
from ..collector.runtime.storage.directory import private

_LINE_START = b'{"resource'
_STAMP = "%Y-%m-%dT%H-%M-%S.%f"
_STAMP_PATTERN = "[0-9][0-9][0-9][0-9]-??-??T??-??-??.??????"


class Rotation(Settings, frozen=True, kw_only=True):
    max_megabytes: Annotated[float, doc("The size in MiB at which a new file begins.", gt=0)] = 100
    max_backups: Annotated[int, doc("How many earlier files are kept. 0: all.", ge=0)] = 10
    max_days: Annotated[int, doc("Earlier files older than this go at the next rotation. 0: never.", ge=0)] = 0
    localtime: Annotated[bool | None, ignored("the time in a file's name is UTC")] = None


class FileConfig(ExporterConfig, frozen=True, kw_only=True):
    path: Annotated[Path | None, doc("The file. By default, `telemetry.jsonl` in the data directory.")] = None
    rotation: Annotated[Rotation, doc("A full file is renamed, with the time added to its name.")] = Rotation()
    format: Annotated[Literal["json"], doc("Only OTLP/JSON is written.")] = "json"
    append: Annotated[bool | None, ignored("a file is always added to")] = None
    flush_interval: Annotated[str | None, ignored("each line is written at once")] = None
    create_directory: Annotated[bool | None, ignored("a missing directory is always made")] = None
    directory_permissions: Annotated[str | None, ignored("it is made for its owner alone")] = None


class FileExporter(Exporter[FileConfig]):
    """Writes OTLP/JSON lines to a file, rotated by size."""

    Config = FileConfig

    def __init__(self, config: FileConfig, context: Context) -> None:
        super().__init__(config, context)
        name = context.id.partition("/")[2].replace("/", "-")
        default = (context.data_dir or Path()) / (f"telemetry-{name}.jsonl" if name else "telemetry.jsonl")
        self.path = config.path or default
        self._lock = threading.Lock()

    async def start(self) -> None:
        try:
            with self._open():
                _mend_last_line(self.path)
        except OSError as error:
            raise StartError(f"cannot write to {self.path}: {error.strerror}") from None

    def describe(self) -> list[str]:
        return [f"OTLP/JSON lines to {self.path}"]

    async def export(self, signal: Signal, request: bytes) -> int:
        try:
            await asyncio.to_thread(self._write, signal, request)
        except OSError as error:
            raise RetryableError(f"cannot write to {self.path}: {error.strerror}") from None
        return 0

    def _open(self) -> BinaryIO:
        """Anew for each line, so that the file may be moved or deleted at any time."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return open(self.path, "ab", opener=private)

    def _write(self, signal: Signal, request: bytes) -> None:
        line = json.encode(LAYOUTS[signal].request.FromString(request)) + b"\n"
        with self._lock:
            # A link, such as /dev/stdout, is not ours to rename.
            size = self.path.stat().st_size if self.path.is_file() and not self.path.is_symlink() else 0
            if size and size + len(line) > self.config.rotation.max_megabytes * 2**20:
                self._rotate()
            try:
                with self._open() as file:
                    file.write(line)
            except OSError:
                _mend_last_line(self.path)
                raise

    def _rotate(self) -> None:
        path, rotation = self.path, self.config.rotation
        path.rename(path.with_stem(f"{path.stem}-{datetime.now(UTC):{_STAMP}}"))
        pattern = f"{glob.escape(path.stem)}-{_STAMP_PATTERN}{glob.escape(path.suffix)}"
        for newer, backup in enumerate(sorted(path.parent.glob(pattern), reverse=True)):
            days = (time.time() - backup.stat().st_mtime) / 86400
            if 0 < rotation.max_backups <= newer or 0 < rotation.max_days < days:
                backup.unlink()


def _mend_last_line(path: Path) -> None:
    """Remove what a crash or a full disk left of a line. It is still in the queue, and comes again."""
    if not path.is_file() or not path.stat().st_size:
        return
    with path.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = content.rfind(b"\n") + 1
            opening = content[start : start + len(_LINE_START)]
        if _LINE_START.startswith(opening):
            file.truncate(start)
        else:
            file.seek(0, os.SEEK_END)
            file.write(b"\n")
