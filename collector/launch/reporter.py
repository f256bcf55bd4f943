"""Tells the collector what an agent's own telemetry cannot: that its process lives, and how it ended."""

import asyncio
import time
from collections.abc import Mapping

import aiohttp

from ..model.times import format_time
from ..receivers.otlp.activity import REQUESTS_HEADER, SUPERVISOR_HEADER
from .client import TOKEN_VARIABLE, Connection

# A collector that is absent must not keep the agent waiting, but one that is busy must not pass for absent.
_TIMEOUT = aiohttp.ClientTimeout(total=10, connect=2)
_EXIT_ATTEMPTS = 3


async def takes_telemetry(connection: Connection) -> bool:
    """Whether a collector is there, and accepts the token. An empty request is legal OTLP."""
    headers = connection.headers | {"Content-Type": "application/x-protobuf"}
    try:
        async with aiohttp.request(
            "POST", f"{connection.endpoint}/v1/logs", headers=headers, timeout=_TIMEOUT
        ) as reply:
            return reply.ok
    except (aiohttp.ClientError, ValueError, TimeoutError):
        return False


class Reporter:
    def __init__(self, connection: Connection, session: aiohttp.ClientSession) -> None:
        self._connection = connection
        self._session = session
        self._has_answered = False
        self.has_sent: bool | None = None
        """Whether the command itself has sent anything. None until a collector has said."""

    async def heartbeat(self) -> str | None:
        """Returns what went wrong, if anything did."""
        return await self._send({"type": "heartbeat"})

    async def keep_beating(self, seconds: float) -> None:
        # It is silent about failures, since the terminal is the agent's now.
        while True:
            await asyncio.sleep(seconds)
            await self.heartbeat()

    async def exit(self, code: int) -> str | None:
        """Returns what went wrong, unless the collector has never answered: the user has been told that."""
        now = time.time_ns()
        event = {"type": "exit", "code": code, "time": format_time(now), "id": f"exit-{now}"}
        problem = await self._send(event)
        for _ in range(_EXIT_ATTEMPTS - 1):
            if problem and self._has_answered:
                await asyncio.sleep(1)
                problem = await self._send(event)
        return problem if self._has_answered else None

    async def _send(self, event: Mapping[str, object]) -> str | None:
        connection = self._connection
        headers = connection.headers | {SUPERVISOR_HEADER: "1"}
        try:
            async with self._session.post(
                connection.events_url, json=event, headers=headers, timeout=_TIMEOUT
            ) as reply:
                status, requests = reply.status, reply.headers.get(REQUESTS_HEADER)
        except (aiohttp.ClientError, ValueError):
            return f"no collector answers at {connection.endpoint} (`agentcol run` starts one)"
        except TimeoutError:
            return f"no collector answers at {connection.endpoint} within {_TIMEOUT.total} seconds"
        if status == 401:
            return f"the collector at {connection.endpoint} wants its token in {TOKEN_VARIABLE}"
        if status >= 300:
            return f"{connection.endpoint} answers with status {status}"
        self._has_answered = True
        if requests is not None:
            self.has_sent = self.has_sent or requests != "0"
        return None
