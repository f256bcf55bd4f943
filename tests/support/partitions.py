"""A recording through live partitions that share nothing but parcels in their wire form, on a clock of the test's."""

import heapq
import json
from collections import Counter, defaultdict
from functools import cache
from itertools import count

from agentcol.collector.agents import names
from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.config.load import load
from agentcol.collector.model import parcel
from agentcol.collector.model.framing.framer import read_values
from agentcol.collector.model.otlp import protobuf
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import LATEST_TIME, SECOND
from agentcol.collector.plugins.components import Context, Partition
from agentcol.collector.plugins.state import create_state_table
from agentcol.collector.plugins.stats import Stats
from agentcol.collector.runtime.pipeline import Pipeline
from agentcol.collector.runtime.storage.database import connect
from support.replay import KEY, Output


def default_processors(stats):
    configuration = load(None)
    [pipeline] = configuration.pipelines.values()
    return [configuration.processors[id].build(Context(id, stats, Hasher(KEY.encode()))) for id in pipeline.processors]


class Partitions:
    """What leaves them collects in `output`. Parcels are delivered at once, those for the earliest processor first."""

    def __init__(self, processors, number, now):
        self.now = now
        self.output = Output()
        self.parcels_sent = 0
        self._processors = processors
        self._order = {"": -1} | {each.context.id: position for position, each in enumerate(processors)}
        self._connections = [connect(None) for _ in range(number)]
        for connection in self._connections:
            create_state_table(connection)
        self._under_way, self._serial, self._requests = [], count(), count()
        self.restart()

    def restart(self, after=0):
        """As after a crash: only the databases are left."""
        self.now += after
        total = len(self._connections)
        self.pipelines = [
            Pipeline("agents", self._processors, connection, live=True, partition=Partition(number, total))
            for number, connection in enumerate(self._connections)
        ]
        for pipeline in self.pipelines:
            pipeline.start(self.now)

    def send(self, batch):
        """A prepared batch. Requests come to the partitions in turn, as from a load balancer."""
        total, request = len(self.pipelines), next(self._requests)
        self._post(self.pipelines[0].deal(batch, Partition(request % total, total), self.now + request))
        self._deliver()

    def wait_until(self, end):
        while dues := [due for each in self.pipelines if (due := each.next_due()) is not None and due <= end]:
            self.now = max(self.now, min(dues))
            for pipeline in self.pipelines:
                pipeline.settled = self.now - SECOND // 2
                self._commit(pipeline, pipeline.tick(self.now))
            self._deliver()
        self.now = max(self.now, end)

    def close(self):
        for position in range(len(self._processors)):
            for pipeline in self.pipelines:
                for batch in pipeline.close_processor(position, self.now):
                    self._commit(pipeline, batch)
            self._deliver(closing=True)
        for connection in self._connections:
            connection.close()
        return self.output

    def _post(self, parcels):
        for number, data in parcels:
            arrived = parcel.decode(data, lambda _, processor: self.pipelines[0].message_types(processor))
            heapq.heappush(self._under_way, (self._order[arrived.processor], next(self._serial), number, arrived))

    def _deliver(self, closing=False):
        while self._under_way:
            *_, number, arrived = heapq.heappop(self._under_way)
            self._commit(self.pipelines[number], self.pipelines[number].take([arrived], self.now, closing=closing))

    def _commit(self, pipeline, batch):
        pipeline.save()
        self.parcels_sent += len(pipeline.outbox)
        self._post(pipeline.outbox)
        pipeline.outbox.clear()
        for signal in Signal:
            if records := batch.of_signal(signal):
                self.output.add(signal, protobuf.to_request(signal, records))


@cache
def _shared():
    """Building the processors costs more than a recording does, and their memory is in the state."""
    stats = Stats()
    return default_processors(stats), stats


def prepared(paths):
    """The files' values, prepared and in their wire form, each after the time at which it arrives."""
    pipeline = Pipeline("agents", _shared()[0], connect(None), live=True)

    def arrivals(path):
        now = 0
        with path.open("rb") as stream:
            for batch in read_values(stream, arrived=lambda: now, file=str(path)):  # noqa: B023
                pipeline.prepare(batch, now)
                now = max(now, time if (time := batch.latest_time()) <= LATEST_TIME else 0)
                yield now, pipeline.deal(batch, Partition())[0][1]

    return list(heapq.merge(*map(arrivals, paths), key=lambda arrival: arrival[0]))


def run(arrivals, *, partitions=1, gap=0):
    """With a `gap`, the collector is down for so many seconds in the middle, and the rest arrives that much later."""
    processors, stats = _shared()
    faults = _faults(stats)
    cluster = Partitions(processors, partitions, next((time for time, _ in arrivals if time), SECOND))
    delay = 0
    for position, (time, data) in enumerate(arrivals):
        if gap and position == (len(arrivals) + 1) // 2:
            delay = gap * SECOND
            cluster.restart(after=delay)
        cluster.wait_until(time + delay)
        cluster.send(parcel.decode(data, lambda *_: ()).batch)
    output = cluster.close()
    assert _faults(stats) == faults, "a processor failed"
    return output


def _faults(stats):
    return {(each.component, each.message, each.count) for each in stats.problems() if "failed" in each.message}


def spans_of(output):
    """Each span whole, but for those of `health`, which bear the collector's time."""
    spans = (span for span in output.spans if span.name != names.HEALTH_EVENT)
    return sorted(
        (
            *(span.name, span.trace_id, span.span_id, span.parent_id, span.start, span.end, span.failed),
            *(json.dumps(each, sort_keys=True, default=bytes.hex) for each in (span.attributes, span.resource)),
        )
        for span in spans
    )


def totals_of(output):
    """The last value of each derived series, summed over the partitions that write it."""
    last = {}
    for metric in output.metrics:
        if metric.scope == "agentcol.metrics":
            series = metric.name, metric.resource[names.SERVICE_NAME], *sorted(metric.attributes.items())
            last[series, metric.resource.get("service.instance.id")] = metric.value
    totals = defaultdict(float)
    for (series, _), value in last.items():
        totals[series] += value
    others = Counter(metric.name for metric in output.metrics if not metric.scope.startswith("agentcol."))
    return {series: round(value, 6) for series, value in totals.items()} | others


def health_of(output):
    """Each run's last state and reason, and how its incidents opened and closed. A run that was renamed is gone."""
    runs, incidents = {}, defaultdict(list)
    for event in output.health:
        run = event[names.AGENT_NAME], event[names.RUN_ID]
        runs[run] = event["agent.health.state"], event["agent.health.reason"]
        if transition := event.get("agent.health.incident.transition"):
            incidents[run].append((transition, event.get("agent.health.incident.cause")))
    return {run: (*verdict, incidents[run]) for run, verdict in runs.items()}
