"""The exporter: it hands requests to the store's thread, and starts and stops the pages."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from ...collector.model.records import Signal
from ...collector.model.times import SECOND
from ...collector.plugins.components import Context, Exporter, RetryableError, StartError
from ...collector.runtime.storage.database import is_storage_failure
from ...collector.runtime.storage.versions import NewerFormatError
from .config import DashboardConfig
from .store.file import StoreFile, file_of

_TRIM_EVERY_SECONDS = 60


class Dashboard(Exporter[DashboardConfig]):
    """Keeps the history of calls, recent traces and health records in a SQLite file, and serves them as web pages."""

    Config = DashboardConfig

    def __init__(self, config: DashboardConfig, context: Context) -> None:
        super().__init__(config, context)
        self.url = f"http://{config.endpoint}"
        """Once started, it has the port that was really bound."""
        self.path = file_of(context.data_dir or Path(), context.id)
        self._file = StoreFile(self.path, config, lambda message: context.stats.problem(context.id, message))
        self._writer = ThreadPoolExecutor(1, "dashboard-store")
        self._cleanup = AsyncExitStack()

    async def start(self) -> None:
        from .web.server import Server

        async with AsyncExitStack() as cleanup:
            cleanup.callback(self._writer.shutdown)
            cleanup.push_async_callback(self._write, self._file.close)
            try:
                await self._write(self._file.open)
            except RetryableError as error:
                # On a full disk, the other exporters' queues must still drain. Each write tries again.
                self.context.stats.problem(self.context.id, str(error))
            except NewerFormatError as error:
                raise StartError(f"cannot use {self.path}: {error}") from None
            server = Server(self.config, self.context, self.path)
            cleanup.push_async_callback(server.stop)
            self.url = await server.start()
            cleanup.callback(asyncio.create_task(self._keep_trimming()).cancel)
            self._cleanup = cleanup.pop_all()

    async def stop(self) -> None:
        await self._cleanup.aclose()

    def describe(self) -> list[str]:
        return [f"to the dashboard at {self.url}{', token required' if self.config.token else ''}"]

    async def export(self, signal: Signal, request: bytes) -> int:
        await self._write(lambda: self._file.add(signal, request, time.time_ns()))
        return 0

    async def _keep_trimming(self) -> None:
        """Data ages while nothing arrives, too."""
        while True:
            with suppress(RetryableError):
                await self._write(lambda: self._file.trim(time.time_ns()))
            await asyncio.sleep(min(_TRIM_EVERY_SECONDS, max(self.config.keeps_content_for / SECOND, 1)))

    async def _write(self, work: Callable[[], None]) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(self._writer, work)
        except OSError as error:
            raise RetryableError(f"cannot write its file: {error.strerror}") from None
        except sqlite3.DatabaseError as error:
            if not is_storage_failure(error):
                raise
            raise RetryableError(f"cannot write its file: {error}") from None
