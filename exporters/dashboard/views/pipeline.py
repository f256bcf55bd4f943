"""The collector's counters, as the tables of the pipeline page."""

from collections.abc import Mapping
from typing import NamedTuple

from ....collector.delivery.sender import WAITS_ON_DISK
from ....collector.model.times import SECOND
from ....collector.plugins.stats import Stat, Stats


class Count(NamedTuple):
    labels: tuple[str, ...]
    value: float
    changed: int


class Trouble(NamedTuple):
    time: int
    component: str
    message: str
    times: int
    is_over: bool


class Source(NamedTuple):
    name: str
    records: float
    failures: float
    traces_kept: int
    last: int


class Delivery(NamedTuple):
    exporter: str
    sent: float
    queued: float
    queued_bytes: float
    oldest: float
    retries: float
    dropped: float


def counts(stats: Stats, stat: Stat, *labels: str) -> list[Count]:
    """Summed over the other labels, the largest first."""
    found: dict[tuple[str, ...], Count] = {}
    for reading in stats.readings(stat):
        key = tuple(reading.labels.get(label, "") for label in labels)
        known = found.get(key, Count(key, 0, 0))
        found[key] = Count(key, known.value + reading.value, max(known.changed, int(reading.changed * SECOND)))
    return sorted((count for count in found.values() if count.value), key=lambda count: -count.value)


def problems(stats: Stats) -> list[Trouble]:
    """The latest first. A message says what was so when it was logged, and the queue may have emptied since."""
    found: list[Trouble] = []
    for each in stats.problems():
        is_over = WAITS_ON_DISK in each.message and not stats.total(Stat.QUEUE_SIZE, exporter=each.component)
        message = each.message.replace(WAITS_ON_DISK, "its queue has emptied since") if is_over else each.message
        found.append(Trouble(int(each.time * SECOND), each.component, message, each.count, is_over))
    return sorted(found, key=lambda trouble: -trouble.time)


def lag(stats: Stats, exporter: str) -> float:
    """How long the oldest record has been in its queue."""
    ages = (age.value for age in stats.readings(Stat.QUEUE_AGE) if age.labels["exporter"] == exporter)
    return max(ages, default=0) * SECOND


def sources(stats: Stats, kept: Mapping[str, tuple[int, int]]) -> list[Source]:
    """The counters begin at each start, and the stored traces cover the time before."""
    recognized = {count.labels[0]: count for count in counts(stats, Stat.RECOGNIZED, "source")}
    found: list[Source] = []
    for name in sorted(recognized.keys() | kept.keys(), key=lambda name: (not name, name)):
        count, (traces, received) = recognized.get(name, Count((), 0, 0)), kept.get(name, (0, 0))
        failures = stats.total(Stat.ADAPTER_FAILURES, source=name)
        found.append(Source(name, count.value, failures, traces, count.changed or received))
    return found


def deliveries(stats: Stats) -> list[Delivery]:
    exporters = {reading.labels["exporter"] for reading in stats.readings() if "exporter" in reading.labels}
    return [
        Delivery(
            name,
            stats.total(Stat.SENT, exporter=name),
            stats.total(Stat.QUEUE_SIZE, exporter=name),
            stats.total(Stat.QUEUE_BYTES, exporter=name),
            lag(stats, name),
            stats.total(Stat.RETRIES, exporter=name),
            stats.total(Stat.DROPPED, component=name),
        )
        for name in sorted(exporters)
    ]
