"""One partition of the keyed stages: its pipelines, and what they have made since the last commit."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from ..model import parcel
from ..model.batch import Batch
from ..model.parcel import Parcel
from ..model.times import HOUR
from ..plugins.components import Partition
from ..plugins.state import State
from ..plugins.stats import Stat, Stats
from ..runtime.engine.routing import Route, requests_for
from ..runtime.engine.work import RoutedJob
from ..runtime.pipeline import Pipeline
from .changelog import Changelog
from .messages import Outgoing, Output, Part, Topic, cut, read_part
from .progress import Progress

# A member that dies while it writes a large parcel leaves parts that are never completed. Its sender retries.
_PARTS_KEPT = HOUR
# A tick takes a limited number of keys. A processor that leaves one due must not take the whole thread.
_TICKS_AT_ONCE = 25


class OwnedPartition:
    def __init__(self, partition: Partition, routes: Sequence[Route], stats: Stats, position: int, time: int) -> None:
        """`position` and `time` are as they were last committed."""
        self.number = partition.number
        self.position = position
        """The offset of the next input."""
        self.is_at_end = False
        self.progress = Progress(time)
        self.changelog = Changelog()
        self._stats = stats
        self._routes = {route.name: route for route in routes}
        self._pipelines = {
            route.name: Pipeline(
                route.name, route.processors, self.changelog.connection, live=True, partition=partition
            )
            for route in routes
        }
        self._parts = State(self.changelog.connection, "cluster parts")
        self._waiting: list[bytes] = []
        self._read_until = 0
        self._jobs: list[RoutedJob] = []
        self._uncommitted: list[Outgoing] = []

    def start(self, now: int) -> None:
        """Once the changelog is restored. Raises `StartError`."""
        self.changelog.start()
        for pipeline in self._pipelines.values():
            pipeline.start(now)
            pipeline.clock.set_running(False, now)
            pipeline.save()

    def close(self) -> None:
        self.changelog.connection.close()

    def add(self, value: bytes | None, time: int) -> None:
        """One message of the input topic, which Kafka took at `time`. Raises `ClusterError`."""
        self._read_until = time
        try:
            part = read_part(value)
        except msgspec.DecodeError:
            self._drop("no member wrote it")
            return
        if (data := part.data if part.of == 1 else self._join(part, time)) is not None:
            self._waiting.append(data)

    def work(self, fetched_until: int) -> None:
        """Process all that was added, and what time brings. What Kafka took after `fetched_until` may be on its way."""
        self._advance_to(max(self._read_until, fetched_until if self.is_at_end else 0))
        if not (now := self.progress.time):
            return
        parcels = self._take_waiting()
        for name, pipeline in self._pipelines.items():
            batch = pipeline.take(parcels.pop(name), now) if name in parcels else Batch()
            for _ in range(_TICKS_AT_ONCE):
                if (due := pipeline.next_due()) is None or due > now:
                    break
                batch.merge(pipeline.tick(now))
            self._end_step(name, batch)
        if (due := self._parts.earliest_due()) is not None and due <= now and self._parts.is_due(now):
            for key in self._parts.due(now):
                self._parts.delete(key)
            self._parts.save()

    def finish(self, routed: RoutedJob, result: object) -> None:
        name = routed.route.name
        self._end_step(name, self._pipelines[name].finish(routed.job, result, self.progress.time))

    def uncommitted(self) -> list[Outgoing]:
        """After `work`: what goes with `position` into a transaction. That is the outbox, the output and the state."""
        changes = self.changelog.take_changes()
        self._uncommitted += (Outgoing(Topic.STATE, self.number, value, key) for key, value in changes)
        return self._uncommitted

    def mark_committed(self) -> list[RoutedJob]:
        """Returns the jobs that may run now."""
        jobs, self._jobs, self._uncommitted = self._jobs, [], []
        return jobs

    def _advance_to(self, time: int) -> None:
        allowed = self.progress.advance(time)
        for pipeline in self._pipelines.values():
            pipeline.clock.set_running(True, self.progress.time - allowed)
            pipeline.clock.set_running(False, self.progress.time)
            pipeline.settled = max(pipeline.settled, self.progress.settled)

    def _take_waiting(self) -> dict[str, list[Parcel]]:
        """By pipeline."""
        waiting, self._waiting, parcels = self._waiting, [], defaultdict[str, list[Parcel]](list)
        for data in waiting:
            try:
                arrived = parcel.decode(data, self._message_types)
                parcels[arrived.pipeline].append(arrived)
            except parcel.UnreadableError as error:
                self._drop(f"{error}; all members need one configuration")
        return parcels

    def _message_types(self, pipeline: str, processor: str) -> Sequence[type[msgspec.Struct]]:
        if pipeline not in self._pipelines:
            raise parcel.UnreadableError(f"a parcel is for the pipeline `{pipeline}`, which this member does not have")
        return self._pipelines[pipeline].message_types(processor)

    def _drop(self, reason: str) -> None:
        self._stats.count(Stat.DROPPED, component="cluster", signal="state", reason="damaged")
        self._stats.problem("cluster", f"dropped a message of the input topic, as {reason}")

    def _join(self, part: Part, time: int) -> bytes | None:
        """Other members' messages come between a parcel's parts, so these wait in the state."""
        self._parts.put(f"{part.id}/{part.number:010}", part.data, due=time + _PARTS_KEPT)
        data = None
        if len(keys := self._parts.keys(f"{part.id}/")) == part.of:
            data = b"".join(self._parts.get(key, bytes) or b"" for key in keys)
            for key in keys:
                self._parts.delete(key)
        self._parts.save()
        return data

    def _end_step(self, name: str, batch: Batch) -> None:
        route, pipeline = self._routes[name], self._pipelines[name]
        self._jobs += (RoutedJob(route, job) for job in pipeline.save())
        self._uncommitted += (Outgoing(Topic.INPUT, to, part) for to, data in pipeline.outbox for part in cut(data))
        pipeline.outbox.clear()
        for request in requests_for(route, batch):
            parts = cut(msgspec.msgpack.encode(Output(name, *request)))
            self._uncommitted += (Outgoing(Topic.OUTPUT, self.number, part) for part in parts)
        batch.clear()
