"""Keeping a hook's request open until the processor that judges its run has answered."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress

import msgspec
from aiohttp import web

from ...plugins.replies import Reply

_FIRST_REPLY_SECONDS = 3
"""A hook's record may never reach a processor that answers, as in a pipeline without one."""
_PULSE_SECONDS = 1
_PULSE = b" " * 64
"""JSON may begin with white space. By it the sender tells a long check from a collector that hangs."""


async def relay_answer(
    request: web.BaseRequest, replies: asyncio.Queue[Reply], form: Callable[[str], object], headers: Mapping[str, str]
) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "application/json", "X-Accel-Buffering": "no", **headers})
    # The sender may hang up at any time.
    with suppress(ConnectionError):
        await response.prepare(request)
        text = await _await_text(replies, response)
        await response.write_eof(msgspec.json.encode(form(text) if text else {}) + b"\n")
    return response


async def _await_text(replies: asyncio.Queue[Reply], response: web.StreamResponse) -> str:
    end = time.monotonic() + _FIRST_REPLY_SECONDS
    while time.monotonic() < end or not replies.empty():
        try:
            async with asyncio.timeout(_PULSE_SECONDS):
                reply = await replies.get()
        except TimeoutError:
            await response.write(_PULSE)
            continue
        if not reply.more_within:
            return reply.text
        end = time.monotonic() + reply.more_within
    return ""
