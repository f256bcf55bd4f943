"""The engine's thread. Requests that arrive while it is busy share the next commit.

Urgent work, such as a heartbeat, and other work take turns at a transaction, so neither waits for more than one.
"""

import asyncio
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from ...delivery.limits import shed
from ...model.times import MILLISECOND, SECOND
from ...plugins.components import OverloadedError
from ...plugins.stats import Stats
from ..storage.damage import is_damage
from ..storage.database import is_storage_failure
from ..storage.space import reclaim
from ..storage.store import Store
from .work import RefusedError, RoutedJob, Work

T = TypeVar("T")
P = TypeVar("P")

_LONGEST_TRANSACTION = 25 * MILLISECOND
_BETWEEN_TICKS = 50 * MILLISECOND
_BETWEEN_CHORES = SECOND


@dataclass(slots=True)
class _Task:
    call: Callable[[], Any]
    future: "asyncio.Future[Any]"
    line: "deque[_Task] | None"
    """Where it waits for a transaction. None if it only reads."""
    result: Any = None
    error: Exception | None = None


class Engine:
    def __init__(self, store: Store, work: Work, stats: Stats, committed: Callable[[list[RoutedJob]], None]) -> None:
        """`committed` is called on the event loop after each commit, with the jobs that were asked for."""
        self._store = store
        self._work = work
        self._stats = stats
        self._committed = committed
        self._loop = asyncio.get_running_loop()
        self._handed_in = SimpleQueue[_Task | None]()
        self._urgent, self._other = deque[_Task](), deque[_Task]()
        self._served = self._other
        self._thread = threading.Thread(target=self._run, name="agentcol-engine", daemon=True)
        self._open = True
        self._damaged = False
        self._busy = False
        self._due: int | None = 0
        self._next_tick = self._next_chores = self._rebuilt = self._now = 0

    def start(self) -> None:
        self._thread.start()

    async def stop(self) -> None:
        """What has been handed in is still done."""
        self._open = False
        self._handed_in.put(None)
        await asyncio.to_thread(self._thread.join)

    async def write(self, call: Callable[[], T], *, urgent: bool = True) -> T:
        """Run `call` in a transaction, and return once that is committed. Raises `RefusedError`."""
        task = self._task(call, self._urgent if urgent else self._other)
        self._handed_in.put(task)
        return await task.future

    async def write_after(
        self, thread: Executor, prepare: Callable[[], P], call: Callable[[P], T], *, urgent: bool
    ) -> T:
        """Like `write`, with the result of `prepare` on another thread, which hands it on without waking the loop."""
        task = self._task(prepare, self._urgent if urgent else self._other)

        def hand_on() -> None:
            try:
                task.call = partial(call, prepare())
                self._handed_in.put(task)
            except Exception as error:
                task.error = error
                self._loop.call_soon_threadsafe(_resolve, [task])

        thread.submit(hand_on)
        return await task.future

    async def read(self, call: Callable[[], T]) -> T:
        """Run `call` between transactions. Raises `RefusedError`."""
        task = self._task(call, None)
        self._handed_in.put(task)
        return await task.future

    def _task(self, call: Callable[[], Any], line: deque[_Task] | None) -> _Task:
        if not self._open:
            raise RefusedError("stopping", "the collector is stopping")
        return _Task(call, self._loop.create_future(), line)

    def _run(self) -> None:
        running = True
        while running or self._urgent or self._other:
            running &= self._take_arrivals()
            before, self._now = self._now, time.time_ns()
            if self._now < before:
                self._due = 0  # The wall clock has been set back.
            if self._urgent or self._other or self._until_tick() <= 0:
                self._commit()
            try:
                self._tidy()
            except Exception as error:
                self._survive(error, [])

    def _take_arrivals(self) -> bool:
        """False if the thread is asked to stop."""
        arrivals = self._arrivals()
        for task in filter(None, arrivals):
            if task.line is not None:
                task.line.append(task)
                continue
            try:
                task.result = task.call()
            except Exception as error:
                self._survive(error, [task])
            self._review_room()
            self._loop.call_soon_threadsafe(_resolve, [task])
        return all(arrivals)

    def _review_room(self) -> None:
        if self._work.review_room(time.time_ns()):
            self._due = 0

    def _arrivals(self) -> list[_Task | None]:
        # The wait is short, so that a jump of the wall clock is noticed.
        wait = 0 if self._urgent or self._other else min(self._until_tick(), self._next_chores - time.monotonic_ns())
        try:
            first = self._handed_in.get(timeout=max(wait, 0) / SECOND)
        except Empty:
            return []
        return [first] + [self._handed_in.get() for _ in range(self._handed_in.qsize())]

    def _until_tick(self) -> int:
        if self._due is None:
            return _BETWEEN_CHORES
        return max(self._due - time.time_ns(), self._next_tick - time.monotonic_ns())

    def _commit(self) -> None:
        has_turn, other = (self._urgent, self._other) if self._served is self._other else (self._other, self._urgent)
        self._served = has_turn or other
        # The first is taken before anything can fail, so that a failing disk empties the line too.
        tasks = [self._served.popleft()] if self._served else []
        jobs, committed = list[RoutedJob](), False
        try:
            with self._store.transaction():
                self._fill(tasks)
                due = self._work.next_due()
            jobs, self._due, committed = self._work.jobs, due, True
            self._busy = self._busy or any(task.error is None for task in tasks)
        except Exception as error:
            self._survive(error, tasks)
        self._work.jobs = []
        try:
            self._work.end_transaction(committed=committed)
            shed(self._store.queues, self._store.connection, self._stats)
        except Exception as error:
            self._survive(error, [])
        self._review_room()
        self._loop.call_soon_threadsafe(self._announce, tasks, jobs)

    def _fill(self, tasks: list[_Task]) -> None:
        end = time.monotonic_ns() + _LONGEST_TRANSACTION
        for task in tasks:
            try:
                task.result = task.call()
            except OverloadedError as error:
                task.error = error
            except Exception as error:
                if is_storage_failure(error):
                    raise
                self._stats.fault("engine", error)
                task.error = RefusedError("failed", "the request could not be processed")
            if self._served and time.monotonic_ns() < end:
                tasks.append(self._served.popleft())
        if self._until_tick() <= 0:
            self._work.tick(time.time_ns())
            # A processor that leaves a key due must not take the whole thread.
            self._next_tick = time.monotonic_ns() + _BETWEEN_TICKS

    def _announce(self, tasks: list[_Task], jobs: list[RoutedJob]) -> None:
        self._committed(jobs)
        _resolve(tasks)

    def _tidy(self) -> None:
        if time.monotonic_ns() >= self._next_chores:
            self._next_chores = time.monotonic_ns() + _BETWEEN_CHORES
            busy, self._busy = self._busy, False
            if self._store.restore():
                self._work.attach()
            if self._damaged:
                self._rebuild()
            self._review_room()
            if reclaim(self._store.connection, self._store.path, busy=busy):
                self._next_chores = 0
        if any(queue.needs_trim for queue in self._store.queues):
            self._store.trim()

    def _rebuild(self) -> None:
        self._rebuilt = time.monotonic_ns()
        self._store.rebuild()
        self._work.attach()
        self._damaged = False
        self._due = 0

    def _survive(self, error: Exception, tasks: list[_Task]) -> None:
        """Whatever goes wrong, the thread goes on, and those who wait for `tasks` are told to try again."""
        self._next_tick = time.monotonic_ns() + _BETWEEN_CHORES
        if is_damage(error):
            self._damaged = True
            self._next_chores = min(self._next_chores, self._rebuilt + _BETWEEN_CHORES)
        elif isinstance(error, sqlite3.Error | OSError):
            self._stats.problem("storage", f"cannot use {self._store.path}: {error}")
        else:
            self._stats.fault("engine", error)
        for task in tasks:
            task.error = RefusedError("storage", "the request could not be stored")


def _resolve(tasks: list[_Task]) -> None:
    for task in tasks:
        if task.future.cancelled():
            continue
        if task.error is None:
            task.future.set_result(task.result)
        else:
            task.future.set_exception(task.error)
