"""The threads that prepare requests. There is one for each size of request, so that a small one passes a large one."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ...model.batch import Batch

T = TypeVar("T")

_TINY_BYTES = 16 * 2**10
_USUAL_BYTES = 2**20
_RECORD_BYTES = 256
"""What the least record is worth in work, however few bytes spell it."""


class Lane:
    def __init__(self, name: str, places: int) -> None:
        self.places = asyncio.Semaphore(places)
        """A request holds one until it is stored, since it takes many times more memory once it is prepared."""
        self.thread = ThreadPoolExecutor(1, f"agentcol-{name}")

    async def run(self, call: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.thread, call)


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
            await asyncio.to_thread(lane.thread.shutdown)
