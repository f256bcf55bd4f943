"""A limit on the gRPC messages that are read at once, which stalled senders cannot use up."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager

from .refusal import Reason, RefusalError

PATIENCE_SECONDS = 1


class Places:
    """Like a semaphore, but a slow holder gives way when another call waits, and the newest of those goes first."""

    def __init__(self, count: int) -> None:
        self._free = count
        self._waiting: list[asyncio.Event] = []

    @asynccontextmanager
    async def taken(self) -> AsyncGenerator[None]:
        """Raises `RefusalError` if the place was taken away."""
        loop, turn = asyncio.get_running_loop(), asyncio.Event()
        timer: asyncio.TimerHandle | None = None

        def give_way(eviction: asyncio.Timeout) -> None:
            nonlocal timer
            if self._waiting:
                eviction.reschedule(0)
            else:
                timer = loop.call_later(PATIENCE_SECONDS, give_way, eviction)

        self._waiting.append(turn)
        try:
            self._hand_out()
            await turn.wait()
            async with asyncio.timeout(None) as eviction:
                timer = loop.call_later(PATIENCE_SECONDS, give_way, eviction)
                yield
        except TimeoutError:
            raise RefusalError(Reason.OVERLOADED, "its message was slow to arrive while others waited") from None
        finally:
            if timer:
                timer.cancel()
            if turn.is_set():
                self._free += 1
                self._hand_out()
            else:
                self._waiting.remove(turn)

    def _hand_out(self) -> None:
        if self._free and self._waiting:
            self._free -= 1
            self._waiting.pop().set()
