"""The threads that prepare requests. There is one for each size of request, so that a small one passes a large one."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TypeVar

from ...model.batch import Batch
from .work import RefusedError

T = TypeVar("T")

_TINY_BYTES = 16 * 2**10
_USUAL_BYTES = 2**20
_RECORD_BYTES = 256
"""What the least record is worth in work, however few bytes spell it."""


class Lane:
    def __init__(self, name: str, places: int) -> None:
        self.places = asyncio.Semaphore(places)
        """A request holds one until it is stored, since it takes many times more memory once it is prepared."""
        self._calls = SimpleQueue[Callable[[], None] | None]()
        self._thread = threading.Thread(target=self._serve, name=f"agentcol-{name}", daemon=True)
        self._thread.start()
        self._is_open = True

    def submit(self, call: Callable[[], None]) -> None:
        """`call` must not raise. An executor's future would take a twentieth of all that a small request costs."""
        if not self._is_open:
            raise RefusedError("stopping", "the collector is stopping")
        self._calls.put(call)

    async def run(self, call: Callable[[], T]) -> T:
        """Raises `RefusedError`, or what `call` does."""
        future = Future[T]()

        def resolve() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)

        self.submit(resolve)
        return await asyncio.wrap_future(future)

    async def stop(self) -> None:
        """What has been submitted is still done."""
        self._is_open = False
        self._calls.put(None)
        await asyncio.to_thread(self._thread.join)

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            del call  # It may hold a whole request.


class Lanes:
    def __init__(self) -> None:
        self.tiny = Lane("tiny", 64)
        self.usual = Lane("usual", 8)
        self.large = Lane("large", 2)

    def of(self, batch: Batch) -> Lane:
        size = max(batch.size, batch.count() * _RECORD_BYTES)
        return self.tiny if size <= _TINY_BYTES else self.usual if size <= _USUAL_BYTES else self.large

    async def stop(self) -> None:
        for lane in (self.tiny, self.usual, self.large):
            await lane.stop()
