"""Brings the output topic into this member's queues. An offset is committed only once all before it is delivered.

So a member may lose its disk: the next owner of its partitions delivers the same requests, with the same ids.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

import msgspec
from confluent_kafka import Consumer, TopicPartition

from ..plugins.components import OverloadedError
from ..plugins.stats import Stat, Stats
from ..runtime.engine.intake import Machinery
from ..runtime.engine.routing import Request, Route
from .messages import ClusterError, Output, read_part
from .topics import FAILURES, TIMEOUT, Topics, place_of, reason_of

T = TypeVar("T")

_POLL_SECONDS = 0.5
_BETWEEN_COMMITS = 1
_MESSAGES_AT_ONCE = 64


class OutputReader:
    def __init__(self, topics: Topics, routes: Sequence[Route], machinery: Machinery, stats: Stats) -> None:
        self._topics, self._machinery, self._stats = topics, machinery, stats
        self._routes = {route.name: route for route in routes}
        self._thread = ThreadPoolExecutor(1, "agentcol-output")
        """The consumer and `_parts` are used on this thread alone."""
        self._consumer = topics.consumer(topics.output_group)
        self._parts: dict[int, list[bytes]] = {}
        self._undelivered = deque[tuple[int, dict[int, int]]]()
        """The last row that a poll added to the queues, and the offsets after that poll."""
        self._is_reading = True
        self._last_commit = 0.0

    async def run(self) -> None:
        self._consumer.subscribe([self._topics.output], on_revoke=self._revoked)
        outputs, offsets = list[Output](), dict[int, int]()
        while self._is_reading:
            try:
                # While the queues are full the member stays in the group, but takes nothing more.
                more, after = await self._in_thread(partial(self._poll, paused=bool(outputs)))
                outputs += more
                offsets |= after
                if offsets:
                    last_row = await self._machinery.engine.write(partial(self._store, outputs), urgent=False)
                    self._undelivered.append((last_row, offsets))
                    outputs, offsets = [], {}
            except OverloadedError:
                pass
            except (*FAILURES, ClusterError) as error:
                self._stats.problem("cluster", "cannot read the output", reason_of(error))
                await asyncio.sleep(1)
            if time.monotonic() - self._last_commit >= _BETWEEN_COMMITS:
                await self._commit_delivered()

    def stop_reading(self) -> None:
        self._is_reading = False

    async def close(self) -> None:
        """After the senders have delivered what they can."""
        await self._commit_delivered()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._in_thread(self._consumer.close), TIMEOUT)
        self._thread.shutdown(wait=False)

    def _in_thread(self, call: Callable[[], T]) -> "asyncio.Future[T]":
        return asyncio.get_running_loop().run_in_executor(self._thread, call)

    def _poll(self, *, paused: bool) -> tuple[list[Output], dict[int, int]]:
        """A member writes a request's parts in one transaction, so they follow each other."""
        consumer, outputs, offsets = self._consumer, list[Output](), dict[int, int]()
        (consumer.pause if paused else consumer.resume)(consumer.assignment())
        for message in consumer.consume(_MESSAGES_AT_ONCE, _POLL_SECONDS):
            number, offset = place_of(message)
            if error := message.error():
                self._stats.problem("cluster", "cannot read the output", error.str())
                continue
            try:
                part = read_part(message.value())
                parts = self._parts[number] = [*self._parts.get(number, [])[: part.number], part.data]
                if len(parts) < part.of:
                    continue
                outputs.append(msgspec.msgpack.decode(b"".join(self._parts.pop(number)), type=Output))
            except msgspec.DecodeError:
                self._stats.count(Stat.DROPPED, component="cluster", signal="state", reason="damaged")
                self._stats.problem("cluster", f"`{self._topics.output}` has a message that no member wrote")
            except ClusterError as error:
                self._stats.problem("cluster", "cannot read the output", str(error))
                consumer.seek(TopicPartition(self._topics.output, number, offset))
                break
            offsets[number] = offset + 1
        return outputs, offsets

    def _store(self, outputs: list[Output]) -> int:
        """On the engine's thread. Raises `OverloadedError`."""
        requests: list[tuple[Route, Request]] = []
        for each in outputs:
            if route := self._routes.get(each.pipeline):
                requests.append((route, Request(each.signal, each.only_events, each.items, each.request)))
            else:
                self._stats.count(Stat.DROPPED, each.items, component="cluster", signal=each.signal, reason="abandoned")
                self._stats.problem("cluster", f"dropped output of the pipeline `{each.pipeline}`, which is gone")
        self._machinery.work.queue(requests, time.time_ns())
        return self._machinery.store.last_row

    async def _commit_delivered(self) -> None:
        self._last_commit, offsets = time.monotonic(), dict[int, int]()
        with suppress(OverloadedError):
            delivered = await self._machinery.engine.read(self._machinery.store.last_delivered_row)
            while self._undelivered and self._undelivered[0][0] <= delivered:
                offsets |= self._undelivered.popleft()[1]
        if offsets:
            await self._in_thread(partial(self._commit, offsets))

    def _commit(self, offsets: dict[int, int]) -> None:
        """If this fails, some requests are delivered twice."""
        own = (place.partition for place in self._consumer.assignment())
        if places := [TopicPartition(self._topics.output, number, offsets[number]) for number in offsets.keys() & own]:
            with suppress(*FAILURES):
                self._consumer.commit(offsets=places, asynchronous=True)

    def _revoked(self, consumer: Consumer, places: list[TopicPartition]) -> None:
        for place in places:
            self._parts.pop(place.partition, None)
