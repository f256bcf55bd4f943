"""Passing the admitted slices of large requests through the keyed stages, one transaction each."""

import asyncio
import time
from contextlib import suppress

from ...model.batch import Rejection
from .thread import Engine
from .work import RefusedError, Work

_RETRY_SECONDS = 1


class Backlog:
    def __init__(self, engine: Engine, work: Work) -> None:
        self._engine = engine
        self._work = work
        self._waiting: dict[str, tuple[asyncio.Event, list[Rejection]]] = {}
        self._has_work = asyncio.Event()
        self._is_stopping = False
        self._last_name = 0
        self._task = asyncio.create_task(self._run())

    def new_name(self) -> str:
        self._last_name = max(self._last_name + 1, time.time_ns())
        return f"{self._last_name:020}"

    def expect(self, request: str) -> tuple[asyncio.Event, list[Rejection]]:
        """Call it before the request is admitted. The event is set once its sender need wait no longer.

        The request is safe from its admission. The wait keeps a sender's requests in order, and slows a fast sender.
        """
        self._waiting[request] = expected = asyncio.Event(), list[Rejection]()
        if self._is_stopping:
            self._release_all()
        return expected

    def release(self, request: str) -> None:
        if expected := self._waiting.pop(request, None):
            expected[0].set()

    def wake(self) -> None:
        self._has_work.set()

    def stop_waiting(self) -> None:
        """A sender that is left without an answer would send its request again."""
        self._is_stopping = True
        self._release_all()

    async def drain(self) -> None:
        """Raises `RefusedError`."""
        while taken := await self._engine.write(lambda: self._work.take_slice(time.time_ns()), urgent=False):
            if expected := self._waiting.get(taken.request):
                expected[1].extend(taken.rejections)
            if taken.was_last:
                self.release(taken.request)

    async def stop(self) -> None:
        self._task.cancel()
        with suppress(asyncio.CancelledError):
            await self._task

    def _release_all(self) -> None:
        for request in list(self._waiting):
            self.release(request)

    async def _run(self) -> None:
        while await self._has_work.wait():
            self._has_work.clear()
            try:
                await self.drain()
            except RefusedError:
                self._release_all()
                await asyncio.sleep(_RETRY_SECONDS)
                self.wake()
