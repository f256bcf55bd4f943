"""Polls a source, and stores each portion together with the position after it."""

import asyncio
import time
from contextlib import suppress
from functools import partial

import msgspec

from ...model.batch import Batch
from ...plugins.components import Context, OverloadedError, Receiver, StartError
from ...plugins.stats import Stat
from ...runtime.storage.versions import NewerFormatError, check_version
from ..submit import submit
from .config import FilelogConfig
from .files import Files
from .source import Portion, Source, absolute, digest, matching
from .tables import Tables

VERSION = 1

_HEADER_KEY = "header"
_OVERLOAD_SECONDS = 1
_GRACE_SECONDS = 5
_CLOCK_TICK_SECONDS = 0.02


class _Header(msgspec.Struct, frozen=True):
    version: int
    followed: bytes = b""
    """A digest of the globs and tables. When they change, `start_at` applies to what they add."""
    since: int = 0
    """When it began to follow these. What was rotated away before is not read."""


class FilelogReceiver(Receiver[FilelogConfig]):
    """Follows JSON-lines files, or JSON rows in SQLite, in any format that `/v1/events` reads."""

    Config = FilelogConfig

    def __init__(self, config: FilelogConfig, context: Context) -> None:
        super().__init__(config, context)
        self._source: Source = (Tables if config.sqlite else Files)(config, partial(context.stats.problem, context.id))
        self._stored: dict[str, bytes] = {}
        self._since = 0
        self._stopping = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        self._stored = await self.intake.checkpoint()
        header = None
        if stored := self._stored.pop(_HEADER_KEY, None):
            header = msgspec.msgpack.decode(stored, type=_Header)
            try:
                check_version("position", header.version, VERSION)
            except NewerFormatError as error:
                raise StartError(f"cannot go on in its files: {error}") from None
        self._task = asyncio.create_task(self._follow(await self._beginning(header)))

    async def stop(self) -> None:
        """Reads once more, so that an agent that ends with the collector has its last lines taken."""
        self._stopping.set()
        if task := self._task:
            self._task = None
            with suppress(TimeoutError):
                await asyncio.wait_for(task, _GRACE_SECONDS)

    def describe(self) -> list[str]:
        what = "rows" if self.config.sqlite else "lines"
        new = "new " if self.config.start_at == "end" else ""
        return [
            f"{new}{what} of {each}{'' if matching([each]) else ' (no such file yet)'}" for each in self.config.include
        ]

    async def _beginning(self, stored: _Header | None) -> Portion | None:
        config = self.config
        followed = digest(msgspec.msgpack.encode([list(map(absolute, config.include)), config.exclude, config.sqlite]))
        is_same = stored is not None and stored.followed == followed
        if stored and is_same and stored.since:
            self._since = stored.since
            return None
        self._since = time.time_ns()
        # Files' times come from a coarser clock. After this pause, whatever is written is later than `since`.
        await asyncio.sleep(_CLOCK_TICK_SECONDS)
        header = {_HEADER_KEY: msgspec.msgpack.encode(_Header(VERSION, followed, self._since))}
        if is_same:
            return Portion({**header})
        keys = self._source.keys()
        new = keys - self._stored.keys()
        ends = await asyncio.to_thread(self._source.ends, new) if config.start_at == "end" else {}
        return Portion(dict.fromkeys(self._stored.keys() - keys) | ends | header)

    async def _follow(self, beginning: Portion | None) -> None:
        while True:
            is_last, pause = self._stopping.is_set(), self.config.poll_interval.seconds
            try:
                if beginning:
                    await self._store(beginning)
                    beginning = None
                portions = self._source.poll(dict(self._stored), self._since)
                while portion := await asyncio.to_thread(next, portions, None):
                    await self._store(portion)
            except OverloadedError:
                # The lines stay in their files, and are read again from the stored position.
                pause = max(pause, _OVERLOAD_SECONDS)
            except Exception as error:
                self.context.stats.fault(self.context.id, error)
            if is_last:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)

    async def _store(self, portion: Portion) -> None:
        try:
            await submit(portion.batch, self.intake, self.context, portion.checkpoint, portion.file)
        except OverloadedError:
            raise
        except Exception as error:
            # These lines would fail the same way for ever, and hold up all after them.
            self.context.stats.fault(self.context.id, error)
            await self.intake.accept(Batch(), portion.checkpoint)
            self.context.stats.count(Stat.REFUSED, receiver=self.context.id, reason="failed")
        for key, value in portion.checkpoint.items():
            if value is None or key == _HEADER_KEY:
                self._stored.pop(key, None)
            else:
                self._stored[key] = value
