"""Running the I/O that processors ask for."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import nullcontext, suppress
from typing import TypeAlias

from ...plugins.components import OverloadedError
from ...plugins.replies import ReplyJob
from ...plugins.stats import Stats
from .work import RoutedJob

Finish: TypeAlias = Callable[[RoutedJob, object], Awaitable[None]]
"""Hands a job's result to the processor that asked for it."""

_AT_ONCE = 8


class Jobs:
    def __init__(self, stats: Stats) -> None:
        self._stats = stats
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._running: set[asyncio.Task[None]] = set()

    def __bool__(self) -> bool:
        return bool(self._running)

    def start(self, jobs: Iterable[RoutedJob], finish: Finish) -> None:
        for job in jobs:
            task = asyncio.create_task(self._run(job, finish))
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

    async def _run(self, routed: RoutedJob, finish: Finish) -> None:
        try:
            async with nullcontext() if isinstance(routed.job.run, ReplyJob) else self._slots:
                result = await routed.job.run()
        except Exception as error:
            self._stats.fault(routed.route.processors[routed.job.position].context.id, error)
            return
        # A result that cannot be stored is lost, as it would be in a restart.
        with suppress(OverloadedError):
            await finish(routed, result)
