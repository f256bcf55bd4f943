"""One partition of the keyed stages: its pipelines, its state in memory, and what has changed since the last commit."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from ..model import parcel
from ..model.batch import Batch
from ..model.times import HOUR, SECOND
from ..plugins.components import Partition
from ..plugins.state import State, create_state_table
from ..plugins.stats import Stat, Stats
from ..runtime.engine.routing import Route, requests_for
from ..runtime.pipeline import Pipeline
from ..runtime.prepare import AskedJob
from ..runtime.storage.database import connect
from .topics import Output, Part, StateKey, StateRow, Topics, cut

_WATCH_CHANGES = "CREATE TABLE changed (owner TEXT, key TEXT, PRIMARY KEY (owner, key)) WITHOUT ROWID;" + "".join(
    f"""
    CREATE TRIGGER after_{change} AFTER {change} ON state BEGIN
        INSERT INTO changed SELECT {row}.owner, {row}.key
        WHERE NOT EXISTS (SELECT * FROM changed WHERE owner = {row}.owner AND key = {row}.key);
    END;
    """
    for change, row in (("insert", "new"), ("update", "new"), ("delete", "old"))
)
# A member that dies while it writes a large parcel leaves parts that are never completed. Its sender retries.
_PARTS_KEPT = HOUR
# A partition commits its time each second, and each member reads those times each second.
_LARGEST_ALLOWANCE = 2 * SECOND


class Asked(NamedTuple):
    """A job, with what takes its result."""

    partition: "OwnedPartition"
    route: Route
    job: AskedJob


class Outgoing(NamedTuple):
    topic: str
    partition: int
    value: bytes | None
    key: bytes | None = None


class OwnedPartition:
    def __init__(self, partition: Partition, routes: Sequence[Route], stats: Stats) -> None:
        self.number = partition.number
        self.position = 0
        """The offset of the next input."""
        self.time = 0
        """All input up to this time has been processed. It is the time that the processors are handed."""
        self.is_caught_up = False
        self._output: list[Output] = []
        self._jobs: list[Asked] = []
        self._uncommitted: list[Outgoing] = []
        self._cluster_time = 0
        self._allowance = 0
        """How much further its clock may run."""
        self._stats = stats
        self._connection = connect(None)
        create_state_table(self._connection)
        self._routes = {route.name: route for route in routes}
        self._pipelines = {
            route.name: Pipeline(route.name, route.processors, self._connection, live=True, partition=partition)
            for route in routes
        }
        self._parts = State(self._connection, "cluster parts")
        self._restored: dict[StateKey, Part] = {}
        self._part_counts: dict[tuple[str, str], int] = {}
        """Of the entries that take more than one message in the state topic."""

    def restore(self, key: StateKey, part: Part | None) -> None:
        """Take the next message of the state topic."""
        if part is None:
            self._restored.pop(key, None)
        else:
            self._restored[key] = part

    def start(self, now: int) -> None:
        """Once all is restored. Raises `StartError`."""
        self._connection.execute("BEGIN")
        self._connection.executemany("INSERT INTO state VALUES (?, ?, ?, ?, ?)", self._restored_rows())
        self._restored.clear()
        self._connection.executescript(_WATCH_CHANGES)
        for pipeline in self._pipelines.values():
            pipeline.start(now)
            pipeline.clock.set_running(False, now)
            pipeline.save()

    def close(self) -> None:
        self._connection.close()

    def take(self, part: Part, time: int) -> None:
        """Process one message of the input topic, which Kafka took at `time`."""
        self._advance_to(time)
        if (data := part.data if part.of == 1 else self._join(part)) is None:
            return
        try:
            arrived = parcel.decode(data, lambda name, processor: self._pipeline(name).message_types(processor))
            self._end_step(arrived.pipeline, self._pipeline(arrived.pipeline).take(arrived, self.time))
        except parcel.UnreadableError as error:
            self._stats.count(Stat.DROPPED, component="cluster", signal="state", reason="damaged")
            self._stats.problem("cluster", f"dropped a message, as {error}; all members need one configuration")

    def tick(self, now: int, cluster_time: int) -> None:
        """`cluster_time` is the time of the partition that is furthest behind."""
        self._allowance = min(self._allowance + max(cluster_time - self._cluster_time, 0), _LARGEST_ALLOWANCE)
        self._cluster_time = cluster_time
        if self.is_caught_up:
            self._advance_to(now)
        if not self.time:
            return
        for name, pipeline in self._pipelines.items():
            if (due := pipeline.next_due()) is not None and due <= self.time:
                self._end_step(name, pipeline.tick(self.time))
        if (due := self._parts.earliest_due()) is not None and due <= self.time and self._parts.is_due(self.time):
            for key in self._parts.due(self.time):
                self._parts.delete(key)
            self._parts.save()

    def finish(self, asked: Asked, result: object) -> None:
        self._end_step(asked.route.name, self._pipelines[asked.route.name].finish(asked.job, result, self.time))

    @property
    def has_news(self) -> bool:
        return bool(self._output or self._jobs or self._uncommitted)

    def uncommitted(self, topics: Topics) -> list[Outgoing]:
        """The messages that go with `position` into a transaction: the outbox, the output and the changed state."""
        messages = self._uncommitted
        for pipeline in self._pipelines.values():
            messages += (Outgoing(topics.input, to, part) for to, data in pipeline.outbox for part in cut(data))
            pipeline.outbox.clear()
        for output in self._output:
            messages += (Outgoing(topics.output, self.number, part) for part in cut(msgspec.msgpack.encode(output)))
        self._output.clear()
        messages += (Outgoing(topics.state, self.number, value, key) for key, value in self._take_changes())
        return messages

    def mark_committed(self) -> list[Asked]:
        """Returns the jobs that may run now."""
        jobs, self._jobs, self._uncommitted = self._jobs, [], []
        return jobs

    def _take_changes(self) -> Iterator[tuple[bytes, bytes | None]]:
        """The keys and values for the state topic. An entry that changed many times is there once."""
        query = "SELECT owner, key, value, due FROM changed LEFT JOIN state USING (owner, key)"
        for owner, key, value, due in self._connection.execute(query):
            parts = [] if value is None else cut(msgspec.msgpack.encode(StateRow(value, due)))
            before = self._part_counts.pop((owner, key), 1)
            if len(parts) > 1:
                self._part_counts[owner, key] = len(parts)
            for number in range(max(len(parts), before)):
                state_key = msgspec.msgpack.encode(StateKey(owner, key, number))
                yield state_key, parts[number] if number < len(parts) else None
        self._connection.execute("DELETE FROM changed")

    def _advance_to(self, time: int) -> None:
        """Timeouts run only as far as the slowest partition moves on, as what it has yet to pass on is not late."""
        allowed = min(max(time - self.time, 0), self._allowance)
        for pipeline in self._pipelines.values():
            pipeline.clock.set_running(True, self.time)
            pipeline.clock.set_running(False, self.time + allowed)
        self.time, self._allowance = max(self.time, time), self._allowance - allowed

    def _restored_rows(self) -> Iterable[tuple[str, str, int | None, bytes, int]]:
        for (owner, key, number), first in ((msgspec.structs.astuple(k), part) for k, part in self._restored.items()):
            if number == 0:
                if first.of > 1:
                    self._part_counts[owner, key] = first.of
                data = b"".join(self._restored[StateKey(owner, key, n)].data for n in range(first.of))
                row = msgspec.msgpack.decode(data, type=StateRow)
                yield owner, key, row.due, row.value, zlib.crc32(row.value)

    def _pipeline(self, name: str) -> Pipeline:
        if name not in self._pipelines:
            raise parcel.UnreadableError(f"a parcel is for the pipeline `{name}`, which this member does not have")
        return self._pipelines[name]

    def _join(self, part: Part) -> bytes | None:
        """Other members' messages come between a parcel's parts, so these wait in the state."""
        keys = [f"{part.id}/{number}" for number in range(part.of)]
        self._parts.put(keys[part.number], part.data, due=self.time + _PARTS_KEPT)
        data = None
        if len(self._parts.keys(f"{part.id}/")) == part.of:
            data = b"".join(self._parts.get(key, bytes) or b"" for key in keys)
            for key in keys:
                self._parts.delete(key)
        self._parts.save()
        return data

    def _end_step(self, name: str, batch: Batch) -> None:
        route = self._routes[name]
        self._jobs += (Asked(self, route, job) for job in self._pipelines[name].save())
        self._output += (Output(name, *request) for request in requests_for(route, batch))
        batch.clear()
