"""What the engine's thread does inside a transaction: run a pipeline, and queue what comes out."""

import time
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ...delivery.limits import is_full
from ...model.batch import Batch, Rejection
from ...model.otlp.protobuf import encode
from ...model.records import Signal
from ...plugins.components import OverloadedError
from ...plugins.stats import Stats
from ..pipeline import Pipeline
from ..prepare import AskedJob
from ..storage.leftovers import review_queues, review_state
from ..storage.store import Store
from .routing import Route, count_items, share_out

_LARGE = 2**18


class RefusedError(OverloadedError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class RoutedJob:
    route: Route
    job: AskedJob


class Work:
    def __init__(self, store: Store, routes: Sequence[Route], stats: Stats) -> None:
        self._store = store
        self._routes = routes
        self._stats = stats
        self.jobs: list[RoutedJob] = []
        """Asked for in the open transaction."""
        self.attach()

    def attach(self) -> None:
        """To the store's connection, at first and whenever that is replaced. Raises `StartError`."""
        connection = self._store.connection
        self._pipelines = {r: Pipeline(r.name, r.processors, connection, live=True) for r in self._routes}
        for pipeline in self._pipelines.values():
            pipeline.start(time.time_ns())

    def accept(self, receiver: str, batch: Batch, checkpoint: Mapping[str, bytes | None], now: int) -> list[Rejection]:
        """Raises `RefusedError`, and has then changed nothing."""
        shares = share_out(batch, [route for route in self._routes if receiver in route.receivers])
        for route, share in shares:
            self._require_queue_room(route, share)
        self._require_disk_room(0)
        with self._step():
            for route, share in shares:
                self._pipelines[route].prepare(share, now)
                self._pipelines[route].complete(share, now)
                self._push(route, share, now, refusable=True)
            self._store.update_checkpoint(receiver, checkpoint)
        # What one pipeline could read is not bad input, whatever another made of it.
        readers = [share for route, share in shares if not batch.raw or Signal.LOGS in route.signals]
        return min((share.rejections for share in readers), key=len, default=list[Rejection]())

    def tick(self, now: int, *, closing: bool = False) -> None:
        for route, pipeline in self._pipelines.items():
            with self._step():
                for batch in pipeline.close(now) if closing else [pipeline.tick(now)]:
                    self._push(route, batch, now)

    def finish(self, routed: RoutedJob, result: object, now: int) -> None:
        with self._step():
            self._push(routed.route, self._pipelines[routed.route].finish(routed.job, result, now), now)

    def next_due(self) -> int | None:
        times = (pipeline.next_due() for pipeline in self._pipelines.values())
        return min((time for time in times if time is not None), default=None)

    def review_leftovers(self, now: int) -> None:
        connection = self._store.connection
        review_queues(connection, {(queue.exporter, queue.signal) for queue in self._store.queues}, self._stats, now)
        owners = {owner for pipeline in self._pipelines.values() for owner in pipeline.owners}
        review_state(connection, owners, self._stats, now)

    @contextmanager
    def _step(self) -> Generator[None]:
        """All of it is stored, or none."""
        try:
            with self._store.savepoint():
                yield
                jobs = [RoutedJob(route, job) for route, each in self._pipelines.items() for job in each.save()]
        except BaseException:
            for pipeline in self._pipelines.values():
                pipeline.discard()
            raise
        self.jobs += jobs

    def _push(self, route: Route, batch: Batch, now: int, *, refusable: bool = False) -> None:
        """What time alone releases was acknowledged long ago, and cannot be refused."""
        for signal, items in count_items(batch).items():
            if queues := [queue for queue in route.queues if queue.signal is signal and not queue.only_event]:
                data = encode(signal, batch.of_signal(signal))
                if refusable and (size := len(data) * len(queues) + self._store.uncommitted_bytes) > _LARGE:
                    self._require_disk_room(size)
                for queue in queues:
                    self._store.push(queue, now, items, data)
        for queue in route.queues:
            if queue.only_event and queue.signal is Signal.LOGS:
                events = [event for event in batch.events if event.message.event_name == queue.only_event]
                if events:
                    self._store.push(queue, now, len(events), encode(Signal.LOGS, events))

    def _require_queue_room(self, route: Route, batch: Batch) -> None:
        for queue in route.queues:
            refuses = queue.config.when_full == "refuse" and is_full(queue, self._store.queues)
            # A processor may add to any signal.
            if refuses and (route.processors or queue.signal in count_items(batch)):
                self._stats.problem(queue.exporter, "its queue is full, so senders are told to try again later")
                raise RefusedError("queue_full", f"the queue of `{queue.exporter}` is full")

    def _require_disk_room(self, size: int) -> None:
        if refusal := self._store.refusal(size):
            raise RefusedError(*refusal)
