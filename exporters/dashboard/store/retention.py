"""The bounds of age and size. A trace goes whole, so that no page shows half of one as if it were all."""

import sqlite3
from typing import NamedTuple

from ..config import DashboardConfig
from ..status import NEEDS_ATTENTION_SQL
from .calls import remove_calls, remove_unused_names
from .statements import transaction

_SHARE_A_ROUND = 50
_MOST_CALLS_A_ROUND = 20_000
_USAGE_SHARE = 0.9
"""Of `max_size`. Content goes first, but the latest keeps the rest, or the pages would be empty."""

_ARRIVALS = f"""
    SELECT received FROM traces UNION ALL SELECT received FROM history UNION ALL SELECT received FROM prompts
    UNION ALL SELECT received FROM requests UNION ALL SELECT received FROM runs WHERE NOT {NEEDS_ATTENTION_SQL}
    ORDER BY received LIMIT 1 OFFSET (SELECT count(*) FROM traces) / {_SHARE_A_ROUND}
"""
# Not every build of SQLite can give a table's size. These rows vary little, and are counted with their indexes.
_USAGE = """
    SELECT calls, 160 * calls + 280 * (SELECT count(*) FROM session_totals) + 90 * (SELECT count(*) FROM subject_totals)
        + 800 * (SELECT count(*) FROM findings) + 4096 * (SELECT count(*) FROM sqlite_master)
    FROM (SELECT count(*) AS calls FROM call_rows)
"""
_CALLS = "SELECT c.id FROM subject_totals AS t CROSS JOIN call_rows AS c ON subject_total = t.id"
# A replayed file's calls may be old when they arrive. They stay for as long as their trace is on the pages.
_EXPIRED_CALLS = f"{_CALLS} WHERE day <= :before AND time <= :before AND trace NOT IN (SELECT id FROM traces)"
_OLDEST_CALLS = f"{_CALLS} WHERE day = (SELECT min(day) FROM subject_totals) ORDER BY time LIMIT :count"


class Bounds(NamedTuple):
    content: int
    usage: int
    size: int

    @classmethod
    def of(cls, config: DashboardConfig) -> "Bounds":
        return cls(config.keeps_content_for, config.keeps_usage_for, config.max_size)

    @classmethod
    def stored(cls, connection: sqlite3.Connection) -> "Bounds | None":
        """Those by which the file was last trimmed."""
        row = connection.execute("SELECT content, usage, size FROM bounds").fetchone()
        return row and cls(*row)


def used_bytes(connection: sqlite3.Connection) -> int:
    query = """
        SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size
    """
    return connection.execute(query).fetchone()[0]


def trim(connection: sqlite3.Connection, bounds: Bounds, now: int) -> int:
    """Returns how many calls had to go for size."""
    with transaction(connection):
        connection.execute("REPLACE INTO bounds VALUES (1, ?, ?, ?)", bounds)
        _expire(connection, content_before=now - bounds.content, usage_before=now - bounds.usage)
        removed = shrink(connection, bounds.size)
    connection.executescript("PRAGMA incremental_vacuum")
    return removed


def _expire(connection: sqlite3.Connection, *, content_before: int, usage_before: int) -> None:
    _delete_until(connection, content_before)
    connection.execute("DELETE FROM runs WHERE received <= ?", (content_before,))
    connection.execute("DELETE FROM findings WHERE received <= ?", (usage_before,))
    if remove_calls(connection, _EXPIRED_CALLS, {"before": usage_before}):
        remove_unused_names(connection)
        connection.execute("DELETE FROM imported WHERE time <= ?", (usage_before,))


def shrink(connection: sqlite3.Connection, max_size: int) -> int:
    """Returns how many calls had to go. A run that needs attention may well be silent, and so old: those go last."""
    removed = 0
    while used_bytes(connection) > max_size:
        calls, usage_bytes = connection.execute(_USAGE).fetchone()
        oldest = connection.execute(_ARRIVALS).fetchone()
        if oldest and usage_bytes <= _USAGE_SHARE * max_size:
            _delete_until(connection, oldest[0])
        elif calls:
            count = min(calls // _SHARE_A_ROUND + 1, _MOST_CALLS_A_ROUND)
            removed += remove_calls(connection, _OLDEST_CALLS, {"count": count})
        else:
            last_resort = "DELETE FROM {0} WHERE rowid IN (SELECT rowid FROM {0} ORDER BY received LIMIT 100)"
            if not any(connection.execute(last_resort.format(table)).rowcount for table in ("runs", "findings")):
                break
    if removed:
        remove_unused_names(connection)
    return removed


def _delete_until(connection: sqlite3.Connection, received: int) -> None:
    traces = "SELECT id FROM traces WHERE received <= :time"
    prompts = "SELECT trace FROM prompts WHERE received <= :time"
    texts = connection.execute(
        f"DELETE FROM texts WHERE trace IN ({traces}) OR (trace IN ({prompts}) AND span = x'')", {"time": received}
    ).rowcount
    for statement in (
        f"DELETE FROM spans WHERE trace IN ({traces})",
        "DELETE FROM traces WHERE received <= :time",
        "DELETE FROM prompts WHERE received <= :time",
        "DELETE FROM requests WHERE received <= :time",
        "DELETE FROM history WHERE received <= :time",
        f"DELETE FROM runs WHERE received <= :time AND NOT {NEEDS_ATTENTION_SQL}",
    ):
        connection.execute(statement, {"time": received})
    if texts:
        _compact_words(connection, texts)


def _compact_words(connection: sqlite3.Connection, removed: int) -> None:
    """The index notes a removal as one more entry. Only merging frees the space, so do some for each one."""
    connection.execute("INSERT INTO words (words, rank) VALUES ('merge', ?)", (-max(removed, 100),))
