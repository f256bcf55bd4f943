"""Running the I/O that processors ask for."""

import asyncio
import time
from collections.abc import Iterable
from contextlib import nullcontext, suppress

from ...plugins.replies import ReplyJob
from ...plugins.stats import Stats
from .thread import Engine
from .work import RefusedError, RoutedJob, Work

_AT_ONCE = 8


class Jobs:
    def __init__(self, engine: Engine, work: Work, stats: Stats) -> None:
        self._engine = engine
        self._work = work
        self._stats = stats
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._running: set[asyncio.Task[None]] = set()

    def __bool__(self) -> bool:
        return bool(self._running)

    def start(self, jobs: Iterable[RoutedJob]) -> None:
        for job in jobs:
            task = asyncio.create_task(self._run(job))
            self._running.add(task)
            task.add_done_callback(self._running.discard)

    async def wait(self) -> None:
        """Until each result has been handed back."""
        while self._running:
            await asyncio.wait(self._running)

    async def cancel(self) -> None:
        for task in self._running:
            task.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    async def _run(self, routed: RoutedJob) -> None:
        try:
            async with nullcontext() if isinstance(routed.job.run, ReplyJob) else self._slots:
                result = await routed.job.run()
        except Exception as error:
            self._stats.fault(routed.route.processors[routed.job.position].context.id, error)
            return
        # A result that cannot be stored is lost, as it would be in a restart.
        with suppress(RefusedError):
            await self._engine.write(lambda: self._work.finish(routed, result, time.time_ns()))
