"""The files that `replay` reads, and how far it has come."""

import gzip
import io
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, TypeVar, cast

import click

from ..model.framing.json_text import GZIP_MARK
from ..runtime.replay import Source
from ..transcripts.files import without_companions

T = TypeVar("T")

QUIET_SECONDS = 1


class Inputs(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.sources: list[Source] = []
        self._files: list[BinaryIO] = []

    def open(self, names: Sequence[str]) -> None:
        """`-` is standard input. A file is unzipped if it is gzipped, whatever its name."""
        own = set(without_companions(list(map(Path, names))))
        for name in dict.fromkeys(name for name in names if Path(name) in own):
            try:
                file = sys.stdin.buffer if name == "-" else self.enter_context(Path(name).open("rb"))  # noqa: SIM115
                zipped = isinstance(file, io.BufferedReader) and file.peek(2).startswith(GZIP_MARK)
            except OSError as error:
                raise click.FileError(name, error.strerror) from None
            self._files.append(cast(BinaryIO, file))
            stream = cast(BinaryIO, gzip.GzipFile(fileobj=self._files[-1]) if zipped else file)
            self.sources.append(Source("stdin" if name == "-" else name, stream))

    def with_progress(self, items: Iterable[T]) -> Iterator[T]:
        """Pass the items on. If they take long, show on standard error how much of the files has been read."""
        started = time.monotonic()
        rest = iter(items)
        for item in rest:
            yield item
            if time.monotonic() - started > QUIET_SECONDS:
                yield from self._with_bar(rest)

    def _with_bar(self, items: Iterable[T]) -> Iterator[T]:
        from rich.console import Console
        from rich.progress import Progress

        known = all(file.seekable() for file in self._files)
        size = sum(os.fstat(file.fileno()).st_size for file in self._files) if known else None
        # On the stack, so that the cursor comes back however the replay ends.
        bar = self.enter_context(Progress(console=Console(file=sys.stderr), transient=True, redirect_stdout=False))
        task = bar.add_task("Replaying", total=size)
        for item in items:
            if known:
                bar.update(task, completed=sum(file.tell() for file in self._files))
            yield item
        bar.stop()
