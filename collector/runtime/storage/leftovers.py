"""What an earlier configuration left in the database.

A renamed pipeline's state follows it. The rest is reported at each start, and counted and removed after a week.
"""

import logging
import sqlite3
from collections.abc import Collection, Mapping

from ...model.times import DAY
from ...plugins.state import HEADER
from ...plugins.stats import Stat, Stats

log = logging.getLogger("agentcol")

PIPELINE_MIGRATIONS = ("CREATE TABLE pipelines (name TEXT PRIMARY KEY, exporters TEXT NOT NULL) WITHOUT ROWID",)
_KEPT = 7 * DAY


def follow_renames(connection: sqlite3.Connection, pipelines: Mapping[str, Collection[str]]) -> None:
    """`pipelines` has the ids of each one's exporters. A rename keeps them, so no held span goes anywhere else."""
    now = {name: " ".join(sorted(exporters)) for name, exporters in pipelines.items()}
    before: dict[str, str] = dict(connection.execute("SELECT name, exporters FROM pipelines"))
    if now == before:
        return
    owners = [str(owner) for (owner,) in connection.execute("SELECT DISTINCT owner FROM state")]
    in_use = {owner.partition(" ")[2] for owner in owners}
    for exporters in set(now.values()):
        gone = [name for name in before.keys() - now.keys() if before[name] == exporters]
        new = [name for name in now.keys() - before.keys() - in_use if now[name] == exporters]
        if len(gone) == len(new) == 1 and gone[0] in in_use:
            _move_state(connection, owners, gone[0], new[0])
    connection.execute("DELETE FROM pipelines")
    connection.executemany("INSERT INTO pipelines VALUES (?, ?)", now.items())


def _move_state(connection: sqlite3.Connection, owners: list[str], old: str, new: str) -> None:
    for owner in owners:
        processor, _, pipeline = owner.partition(" ")
        if pipeline == old:
            # The counts follow inserts and deletes, and no update.
            copy = "INSERT INTO state SELECT ?, key, due, value, checksum FROM state WHERE owner = ?"
            connection.execute(copy, (f"{processor} {new}", owner))
            connection.execute("DELETE FROM state WHERE owner = ?", (owner,))
    log.info("storage: the pipeline `%s` is now `%s`, and keeps its runs and held spans", old, new)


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
    query = "SELECT owner, sum(key != ?), CAST(max(due) AS INTEGER) FROM state GROUP BY owner"
    for owner, entries, last_due in connection.execute(query, (HEADER,)).fetchall():
        if owner in known:
            continue
        processor, _, pipeline = str(owner).partition(" ")
        what = f"{entries} entries of the processor `{processor}` in the pipeline `{pipeline}`, which is gone"
        if entries and (last_due is None or last_due > now - _KEPT):
            stats.problem("storage", f"the state holds {what}; configure it again to resume its runs and held spans")
            continue
        connection.execute("DELETE FROM state WHERE owner = ?", (owner,))
        if entries:
            stats.count(Stat.DROPPED, entries, component=processor, signal="state", reason="abandoned")
            stats.problem("storage", f"dropped {what}")
