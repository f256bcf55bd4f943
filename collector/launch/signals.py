"""The signals that would end `exec`. They are caught for all of its life, so that none leaves anything behind."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Generator
from contextlib import contextmanager
from typing import TypeAlias

Handler: TypeAlias = Callable[[signal.Signals], None]

_CAUGHT = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2)


class Signals:
    def __init__(self) -> None:
        self.received: list[signal.Signals] = []
        self._handlers: list[Handler] = []

    async def guard(self, work: Awaitable[int]) -> int:
        """Await an exit status. A signal that is `routed` nowhere cancels the work, and gives the status."""
        task = asyncio.ensure_future(work)

        def cancel(_: signal.Signals) -> None:
            if not task.cancelling():
                task.cancel()

        self._handlers.append(cancel)
        for number in _CAUGHT:
            # One that is ignored (nohup) stays so, also for the command.
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, self._receive, number)
        try:
            return await task
        except asyncio.CancelledError:
            return 128 + self.received[0]

    @contextmanager
    def routed(self, handler: Handler) -> Generator[None]:
        self._handlers.append(handler)
        try:
            yield
        finally:
            self._handlers.pop()

    def _receive(self, number: signal.Signals) -> None:
        self.received.append(number)
        self._handlers[-1](number)
