"""What an earlier configuration left in the database. It is reported at each start, and removed after a week."""

import sqlite3
from collections.abc import Collection

from ...model.times import DAY
from ...plugins.stats import Stat, Stats

_KEPT = 7 * DAY


def review_queues(connection: sqlite3.Connection, known: Collection[tuple[str, str]], stats: Stats, now: int) -> None:
    query = "SELECT exporter, signal, total(items), CAST(max(time) AS INTEGER) FROM queue GROUP BY exporter, signal"
    for exporter, signal, items, newest in connection.execute(query).fetchall():
        if (exporter, signal) in known:
            continue
        what = f"{items:.0f} items of {signal} for the exporter `{exporter}`, which no longer sends them"
        if newest > now - _KEPT:
            stats.problem("storage", f"the queue holds {what}; configure it again within a week, and they will go out")
        else:
            stats.count(Stat.DROPPED, int(items), component=str(exporter), signal=str(signal), reason="abandoned")
            stats.problem("storage", f"dropped {what}")
            connection.execute("DELETE FROM queue WHERE exporter = ? AND signal = ?", (exporter, signal))


def review_state(connection: sqlite3.Connection, known: Collection[str], stats: Stats, now: int) -> None:
    query = "SELECT owner, count(*), CAST(max(due) AS INTEGER) FROM state GROUP BY owner"
    for owner, entries, last_due in connection.execute(query).fetchall():
        if owner in known:
            continue
        processor, _, pipeline = str(owner).partition(" ")
        what = f"{entries} entries of the processor `{processor}` in the pipeline `{pipeline}`, which is gone"
        if last_due is None or last_due > now - _KEPT:
            stats.problem("storage", f"the state holds {what}; under the old names, its runs and held spans go on")
        else:
            stats.problem("storage", f"removed {what}")
            connection.execute("DELETE FROM state WHERE owner = ?", (owner,))
