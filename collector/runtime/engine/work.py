"""The work of a running collector: prepare a request, run the keyed stages in a transaction, and queue what comes out.

`prepare` and `prepare_slice` may run on a lane's thread. All else runs on the engine's.
"""

import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from ...delivery.limits import full_queues
from ...delivery.queue import Queue
from ...model import parcel
from ...model.batch import Batch, Rejection
from ...model.records import Signal
from ...plugins.components import OverloadedError, Partition
from ...plugins.stats import Stat, Stats
from ..pipeline import Pipeline
from ..prepare import AskedJob
from ..storage.leftovers import review_queues, review_state
from ..storage.store import Store
from .inbox import Inbox
from .routing import Request, Route, count_items, requests_for, share_out

Checkpoint: TypeAlias = Mapping[str, bytes | None]
Shares: TypeAlias = list[tuple[Route, Batch]]

_LARGE = 2**18


class RefusedError(OverloadedError):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class RoutedJob:
    route: Route
    job: AskedJob


@dataclass(frozen=True, slots=True)
class Prepared:
    """A request, or a slice of one, after the first stage of each pipeline that takes it."""

    receiver: str
    shares: Shares
    jobs: list[RoutedJob]
    had_raw: bool

    @property
    def rejections(self) -> list[Rejection]:
        """What one pipeline could read is not bad input, whatever another made of it."""
        readers = [share for route, share in self.shares if not self.had_raw or Signal.LOGS in route.signals]
        return min((share.rejections for share in readers), key=len, default=list[Rejection]())


def prepare(
    receiver: str, batch: Batch, pipelines: Mapping[Route, Pipeline], now: int, check: Callable[[Shares], None] | None
) -> Prepared:
    """Raises `OverloadedError`. `check` may do so too, and is called before any record is changed."""
    shares = share_out(batch, [route for route in pipelines if receiver in route.receivers])
    if check:
        check(shares)
    jobs = [RoutedJob(route, job) for route, share in shares for job in pipelines[route].preparation.run(share, now)]
    return Prepared(receiver, shares, jobs, had_raw=bool(batch.raw))


@dataclass(slots=True)
class Parcels:
    """A large request on its way into the inboxes."""

    receiver: str
    request: str
    latest: list[tuple[Route, bytes]] = field(default_factory=list[tuple[Route, bytes]])
    """The slice that has been prepared, and not yet put."""
    slices: int = 0
    queued_size: int = 0
    """About what it will add to the queues."""
    jobs: list[RoutedJob] = field(default_factory=list[RoutedJob])
    rejections: list[Rejection] = field(default_factory=list[Rejection])


class Taken(NamedTuple):
    request: str
    rejections: list[Rejection]
    was_last: bool


class Work:
    def __init__(self, store: Store, routes: Sequence[Route], stats: Stats) -> None:
        self._store = store
        self._routes = routes
        self._stats = stats
        self._can_store = True
        self._full: list[Queue] = []
        self.jobs: list[RoutedJob] = []
        """Asked for in the open transaction."""
        self.attach()

    def attach(self) -> None:
        """To the store's connection, at first and whenever that is replaced. Raises `StartError`."""
        connection = self._store.connection
        self._pipelines = {r: Pipeline(r.name, r.processors, connection, live=True) for r in self._routes}
        self._inboxes = {route: Inbox(connection, route.name) for route in self._routes}
        preparers = (each for pipeline in self._pipelines.values() for each in pipeline.preparation.processors)
        self.preparing_may_wait = any(each.may_wait for each in preparers)
        for pipeline in self._pipelines.values():
            pipeline.start(time.time_ns())

    def prepare(self, receiver: str, batch: Batch, now: int, *, needs_room: bool = True) -> Prepared:
        """Raises `OverloadedError`. For want of room it does so before any record is changed."""
        return prepare(receiver, batch, self._pipelines, now, self._require_room if needs_room else None)

    def accept(self, prepared: Prepared, checkpoint: Checkpoint, now: int) -> list[Rejection]:
        """Raises `RefusedError`, and has then changed nothing."""
        self._require_disk_room(0)
        with self._step():
            for route, share in prepared.shares:
                self._pipelines[route].complete(share, now)
                self._push(route, share, now, refusable=True)
            self._store.update_checkpoint(prepared.receiver, checkpoint)
        self.jobs += prepared.jobs
        return prepared.rejections

    def prepare_slice(self, parcels: Parcels, batch: Batch, now: int) -> None:
        """Raises `OverloadedError`."""
        # Queues that are often full would never be free for all of a request's slices in a row.
        prepared = self.prepare(parcels.receiver, batch, now, needs_room=not parcels.slices)
        parcels.jobs += prepared.jobs
        parcels.rejections += prepared.rejections
        parcels.latest = [
            (route, data)
            for route, share in prepared.shares
            for _, data in self._pipelines[route].deal(share, Partition())
        ]

    def put_slice(self, parcels: Parcels, now: int) -> None:
        """Raises `RefusedError`."""
        self._require_disk_room(sum(len(data) for _, data in parcels.latest))
        with self._step():
            for route, data in parcels.latest:
                self._inboxes[route].put(parcels.request, parcels.slices, data, now)
                parcels.queued_size += len(data) * len({queue.exporter for queue in route.queues})
        parcels.latest, parcels.slices = [], parcels.slices + 1

    def admit(self, parcels: Parcels, checkpoint: Checkpoint, now: int) -> bool:
        """After this the request cannot be lost. False if no pipeline took any of it. Raises `RefusedError`."""
        self._require_disk_room(parcels.queued_size)
        with self._step():
            for inbox in self._inboxes.values():
                inbox.admit(parcels.request, now)
            self._store.update_checkpoint(parcels.receiver, checkpoint)
        self.jobs += parcels.jobs
        return self._is_waiting(parcels.request)

    def withdraw(self, request: str) -> None:
        with self._step():
            for inbox in self._inboxes.values():
                inbox.withdraw(request)

    def take_slice(self, now: int) -> Taken | None:
        """Run the keyed stages on the next admitted slice, if there is one. It cannot be refused."""
        firsts = {route: first for route, inbox in self._inboxes.items() if (first := inbox.first())}
        if not firsts:
            return None
        route = min(firsts, key=firsts.__getitem__)
        request, batch = firsts[route], Batch()
        with self._step():
            try:
                if data := self._inboxes[route].take(request):
                    batch = self._pipelines[route].take([parcel.decode(data, lambda _pipeline, _id: ())], now)
                    self._push(route, batch, now)
            except parcel.UnreadableError as error:
                self._stats.count(Stat.DROPPED, component="engine", signal="state", reason="damaged")
                self._stats.problem("engine", f"dropped a slice of a large request: {error}")
        return Taken(request, batch.rejections, was_last=not self._is_waiting(request))

    def queue(self, requests: Sequence[tuple[Route, Request]], now: int) -> None:
        """Output that a cluster has made. Raises `RefusedError`, and has then changed nothing."""
        if full := [queue for route, _ in requests for queue in self._full_queues(route)]:
            self._stats.problem(full[0].exporter, "its queue is full, so the output waits in Kafka")
            raise RefusedError("queue_full", f"the queue of `{full[0].exporter}` is full")
        self._require_disk_room(0)
        with self._step():
            for route, request in requests:
                self._put(route, request, now, refusable=True)

    def tick(self, now: int) -> None:
        for route, pipeline in self._pipelines.items():
            with self._step():
                self._push(route, pipeline.tick(now), now)

    def close(self, now: int) -> Iterator[bool]:
        """Release all that is held. Each page is for a transaction of its own, which bounds the memory."""
        for route, pipeline in self._pipelines.items():
            pages: Iterator[Batch] | None = pipeline.close(now)
            while pages is not None:
                with self._step():
                    if (batch := next(pages, None)) is None:
                        pages = None
                    else:
                        self._push(route, batch, now)
                yield True

    def finish(self, routed: RoutedJob, result: object, now: int) -> None:
        with self._step():
            self._push(routed.route, self._pipelines[routed.route].finish(routed.job, result, now), now)

    def next_due(self) -> int | None:
        times = (pipeline.next_due() for pipeline in self._pipelines.values())
        return min((time for time in times if time is not None), default=None)

    def end_transaction(self, *, committed: bool) -> None:
        if not committed:
            self._discard()
        self._can_store = committed and (self._can_store or self._store.refusal(0) is None)

    def review_room(self, now: int) -> bool:
        """Call it whenever the queues have changed. True if a clock has stopped or started.

        A sender whose requests are refused is not silent, so its pipelines' clocks stand still meanwhile.
        """
        self._full = [queue for queue in full_queues(self._store.queues) if queue.config.when_full == "refuse"]
        refusing = {
            each for route in self._routes if self._full and self._full_queues(route) for each in route.receivers
        }
        changed = False
        for route, pipeline in self._pipelines.items():
            running = self._can_store and refusing.isdisjoint(route.receivers)
            if running != pipeline.clock.is_running:
                pipeline.clock.set_running(running, now)
                changed = True
        return changed

    def review_leftovers(self, now: int) -> None:
        connection = self._store.connection
        review_queues(connection, {(queue.exporter, queue.signal) for queue in self._store.queues}, self._stats, now)
        owners = {owner for pipeline in self._pipelines.values() for owner in pipeline.owners}
        review_state(connection, owners | {inbox.state.owner for inbox in self._inboxes.values()}, self._stats, now)
        with self._step():
            for inbox in self._inboxes.values():
                inbox.withdraw_all()

    def _is_waiting(self, request: str) -> bool:
        return any(inbox.has(request) for inbox in self._inboxes.values())

    @contextmanager
    def _step(self) -> Generator[None]:
        """All of it is stored, or none."""
        try:
            with self._store.savepoint():
                yield
                jobs = [RoutedJob(route, job) for route, each in self._pipelines.items() for job in each.save()]
                for inbox in self._inboxes.values():
                    inbox.state.save()
        except BaseException:
            self._discard()
            raise
        self.jobs += jobs

    def _discard(self) -> None:
        for route, pipeline in self._pipelines.items():
            pipeline.discard()
            self._inboxes[route].state.discard()

    def _push(self, route: Route, batch: Batch, now: int, *, refusable: bool = False) -> None:
        """What time alone releases was acknowledged long ago, and cannot be refused."""
        for request in requests_for(route, batch):
            self._put(route, request, now, refusable=refusable)
        # A processor's reference cycle may hold the batch until the next full garbage collection.
        batch.clear()

    def _put(self, route: Route, request: Request, now: int, *, refusable: bool) -> None:
        queues = [each for each in route.queues if (each.signal, each.only_events) == request[:2]]
        if refusable and (size := len(request.data) * len(queues) + self._store.uncommitted_bytes) > _LARGE:
            self._require_disk_room(size)
        for queue in queues:
            self._store.push(queue, now, request.items, request.data)

    def _full_queues(self, route: Route) -> list[Queue]:
        return [queue for queue in self._full if queue in route.queues]

    def _require_room(self, shares: Shares) -> None:
        for route, batch in shares:
            for queue in self._full_queues(route):
                # A processor may add to any signal.
                if route.processors or queue.signal in count_items(batch):
                    self._stats.problem(queue.exporter, "its queue is full, so senders are told to try again later")
                    raise RefusedError("queue_full", f"the queue of `{queue.exporter}` is full")
        if not self._can_store and (refusal := self._store.refusal(0)):
            raise RefusedError(*refusal)

    def _require_disk_room(self, size: int) -> None:
        if refusal := self._store.refusal(size):
            self._can_store = self._can_store and size > 0
            raise RefusedError(*refusal)
