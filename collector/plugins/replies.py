"""How a processor answers a sender that is still waiting, such as an agent's `Stop` hook.

The receiver opens a ticket, which travels with the record as a fact. The processor that owns the run answers it once
its transaction is committed. Tickets and replies are kept in memory only: a reply may hold a check's output.
"""

import asyncio
import secrets
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass

import msgspec

LONGEST_WAIT_SECONDS = 24 * 3600
"""What a sender must be ready to wait. Meanwhile it is shown each second that the collector lives."""


class Reply(msgspec.Struct, frozen=True):
    text: str = ""
    """What the agent is told. Empty lets it go on as it would have."""
    more_within: float = 0
    """If set, this is not the answer yet: that follows within so many seconds."""


class Replies:
    """Within one process. Where another process may own the run, a subclass makes tickets that say where the sender
    waits, and has `send` carry the reply there."""

    def __init__(self) -> None:
        self.are_offered = False
        """Set by a processor that answers. Until then nobody gets a ticket."""
        self._waiting: dict[bytes, asyncio.Queue[Reply]] = {}

    def new_ticket(self) -> bytes:
        return secrets.token_bytes(16)

    @contextmanager
    def expect(self) -> Generator[tuple[bytes, asyncio.Queue[Reply]]]:
        """A ticket, and where its replies arrive."""
        ticket = self.new_ticket()
        self._waiting[ticket] = asyncio.Queue()
        try:
            yield ticket, self._waiting[ticket]
        finally:
            del self._waiting[ticket]

    async def send(self, ticket: bytes, reply: Reply) -> bool:
        """False if nobody waits for it any more."""
        if (queue := self._waiting.get(ticket)) is not None:
            queue.put_nowait(reply)
        return queue is not None

    def close(self) -> None:
        """The collector stops, so all who wait are let go."""
        self.are_offered = False
        for queue in self._waiting.values():
            queue.put_nowait(Reply())


@dataclass(frozen=True, slots=True)
class ReplyJob:
    """Ask for it as for any job. It does not wait for its turn behind slow ones."""

    replies: Replies
    ticket: bytes
    reply: Reply

    async def __call__(self) -> "ReplyJob | None":
        """Itself, if it had something to say and nobody heard it."""
        is_heard = await self.replies.send(self.ticket, self.reply)
        return self if self.reply.text and not is_heard else None
