"""The collector's own counters. Components write them; the dashboard and the collector's own metrics only read."""

import logging
import threading
import time
import traceback
from collections import deque
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import PurePath

log = logging.getLogger("agentcol")

_PROBLEMS_KEPT = 50
_QUIET_SECONDS = 60


class Stat(StrEnum):
    """Each comment lists the labels. A label's values come from a small set, never from the telemetry."""

    ACCEPTED = "accepted"  # receiver, signal
    REFUSED = "refused"  # receiver, reason
    RECOGNIZED = "recognized"  # source
    NOT_UNDERSTOOD = "not_understood"  # scope (at most 50, and only names that read like a library's), signal
    ADAPTER_FAILURES = "adapter_failures"  # source
    REDACTIONS = "redactions"  # kind
    TRUNCATED = "truncated"  # signal
    DROPPED = "dropped"  # component, signal, reason
    SENT = "sent"  # exporter, signal
    RETRIES = "retries"  # exporter, signal
    QUEUE_SIZE = "queue_size"  # exporter, signal; a gauge of items
    QUEUE_BYTES = "queue_bytes"  # exporter, signal; a gauge
    QUEUE_CAPACITY = "queue_capacity"  # exporter; a gauge of bytes
    QUEUE_AGE = "queue_age"  # exporter, signal; a gauge of the oldest item's seconds
    STORAGE_DELETED = "storage_deleted"  # a gauge: 1 once the database was deleted under the collector
    CLUSTER_PARTITIONS = "cluster_partitions"  # a gauge
    CLUSTER_LAG = "cluster_lag"  # topic; a gauge of offsets


@dataclass(slots=True)
class Reading:
    stat: Stat
    labels: dict[str, str]
    value: float = 0
    changed: float = 0
    """Seconds since the epoch."""


@dataclass(slots=True)
class Problem:
    component: str
    message: str
    time: float
    logged: float = 0
    count: int = 0
    kind: str = ""
    """The message without its detail."""


class Stats:
    """Safe to use from any thread. A call takes a lock, so add up a batch first and count it once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._readings: dict[Stat, dict[frozenset[tuple[str, str]], Reading]] = {stat: {} for stat in Stat}
        self._problems: deque[Problem] = deque(maxlen=_PROBLEMS_KEPT)

    def count(self, stat: Stat, amount: int = 1, **labels: str) -> None:
        with self._lock:
            self._touch(stat, labels).value += amount

    def gauge(self, stat: Stat, value: float, **labels: str) -> None:
        with self._lock:
            self._touch(stat, labels).value = value

    def problem(self, component: str, message: str, detail: str = "") -> None:
        """Log what went wrong, at most once a minute for one message. It must quote no telemetry and no secret.

        `detail` is added to the message, and may differ each time.
        """
        now = time.time()
        with self._lock:
            problem = next((p for p in self._problems if (p.component, p.kind) == (component, message)), None)
            if problem is None:
                problem = Problem(component, message, now, kind=message)
                self._problems.append(problem)
            problem.message = message = f"{message}; {detail}" if detail else message
            problem.time = now
            problem.count += 1
            if now - problem.logged < _QUIET_SECONDS:
                return
            problem.logged = now
        log.warning("%s: %s", component, message)

    def fault(self, component: str, error: BaseException) -> None:
        """Report a bug by its type and place alone, since an exception's text may quote raw data."""
        frames = traceback.extract_tb(error.__traceback__)
        place = f" at {PurePath(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
        self.problem(component, f"failed with {type(error).__name__}{place}")

    def readings(self, stat: Stat | None = None) -> list[Reading]:
        with self._lock:
            kinds = self._readings.values() if stat is None else [self._readings[stat]]
            return [
                Reading(each.stat, each.labels, each.value, each.changed) for kind in kinds for each in kind.values()
            ]

    def total(self, stat: Stat, **labels: str) -> float:
        return sum(reading.value for reading in self.readings(stat) if labels.items() <= reading.labels.items())

    def problems(self) -> list[Problem]:
        with self._lock:
            return [replace(problem) for problem in self._problems]

    def _touch(self, stat: Stat, labels: dict[str, str]) -> Reading:
        key = frozenset(labels.items())
        reading = self._readings[stat].get(key)
        if reading is None:
            reading = self._readings[stat][key] = Reading(stat, labels)
        reading.changed = time.time()
        return reading
