"""The limits of an exporter's queues: `max_disk_size` for all of them together, and `queue_size` for each."""

import sqlite3
from collections.abc import Sequence

from ..plugins.stats import Stat, Stats
from .queue import Queue


def full_queues(queues: Sequence[Queue]) -> list[Queue]:
    stored: dict[str, int] = {}
    for queue in queues:
        stored[queue.exporter] = stored.get(queue.exporter, 0) + queue.waiting.bytes
    return [queue for queue in queues if queue.fullness >= 1 or stored[queue.exporter] >= queue.config.max_disk_size]


def shed(queues: Sequence[Queue], connection: sqlite3.Connection, stats: Stats) -> None:
    """Bring the queues that drop their oldest back within their limits."""
    for queue in queues:
        while queue.config.when_full == "drop_oldest" and (victim := _victim(queue, queues)):
            items = victim.settle_oldest(connection).items
            stats.count(Stat.DROPPED, items, component=victim.exporter, signal=victim.signal, reason="queue_full")
            stats.problem(victim.exporter, "its queue is full, so the oldest data is dropped")


def _victim(queue: Queue, queues: Sequence[Queue]) -> Queue | None:
    """The newest request stays, however large."""
    if queue.fullness > 1 and queue.waiting.requests > 1:
        return queue
    siblings = [each for each in queues if each.exporter == queue.exporter and each.waiting.requests]
    stored = sum(each.waiting.bytes for each in siblings)
    if stored > queue.config.max_disk_size and sum(each.waiting.requests for each in siblings) > 1:
        return min(siblings, key=lambda each: each.oldest)
    return None
