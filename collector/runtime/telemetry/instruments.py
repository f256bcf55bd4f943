"""The names under which `Stats` is published."""

import time
from collections.abc import Callable, Iterable

import psutil
from opentelemetry.metrics import CallbackOptions, Meter, Observation

from ...plugins.stats import Stat, Stats

_COUNTERS = {
    Stat.ACCEPTED: ("receiver.accepted", "Items acknowledged."),
    Stat.REFUSED: ("receiver.refused", "Requests refused, and records rejected as invalid."),
    Stat.RECOGNIZED: ("adapter.recognized", "Records that an adapter knew."),
    Stat.NOT_UNDERSTOOD: ("adapter.not_understood", "Spans and events whose meaning no adapter could tell."),
    Stat.ADAPTER_FAILURES: ("adapter.failures", "Records on which an adapter failed."),
    Stat.REDACTIONS: ("redactions", "Values replaced."),
    Stat.TRUNCATED: ("truncated", "Records cut."),
    Stat.DROPPED: ("dropped", "Items acknowledged and not delivered."),
    Stat.SENT: ("exporter.sent", "Items that a backend took."),
    Stat.RETRIES: ("exporter.retries", "Sends that failed and are tried again."),
}
_GAUGES = {
    Stat.QUEUE_SIZE: ("exporter.queue.size", "", "Items waiting on disk."),
    Stat.QUEUE_BYTES: ("exporter.queue.usage", "By", "Bytes waiting on disk."),
    Stat.QUEUE_CAPACITY: ("exporter.queue.capacity", "By", "The most that an exporter may keep on disk."),
    Stat.QUEUE_AGE: ("exporter.queue.age", "s", "How long the oldest item has waited."),
    Stat.STORAGE_DELETED: ("storage.deleted", "", "1 once the database was deleted under the collector."),
    Stat.CLUSTER_PARTITIONS: ("cluster.partitions", "", "The partitions that this member owns."),
    Stat.CLUSTER_LAG: ("cluster.lag", "", "The offsets of a topic that the whole cluster has yet to commit."),
}
_Callback = Callable[[CallbackOptions], Iterable[Observation]]


def register(meter: Meter, stats: Stats) -> None:
    def of_stat(stat: Stat) -> list[_Callback]:
        return [lambda _: [Observation(reading.value, _plain(reading.labels)) for reading in stats.readings(stat)]]

    def of_process(read: Callable[[], float]) -> list[_Callback]:
        return [lambda _: [Observation(read())]]

    for stat, (name, description) in _COUNTERS.items():
        meter.create_observable_counter(f"agentcol.{name}", of_stat(stat), description=description)
    for stat, (name, unit, description) in _GAUGES.items():
        meter.create_observable_gauge(f"agentcol.{name}", of_stat(stat), unit, description)
    started = time.monotonic()
    uptime = of_process(lambda: time.monotonic() - started)
    meter.create_observable_gauge("agentcol.process.uptime", uptime, "s", "Time since the start.")
    meter.create_observable_counter("agentcol.process.cpu", of_process(time.process_time), "s", "CPU time used.")
    memory = of_process(lambda: psutil.Process().memory_info().rss)
    meter.create_observable_gauge("agentcol.process.memory", memory, "By", "Resident memory.")


def _plain(labels: dict[str, str]) -> dict[str, str]:
    return {name: str(value) for name, value in labels.items()}
