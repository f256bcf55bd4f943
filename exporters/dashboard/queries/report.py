"""Sums over calls: the one source of every figure for cost, tokens, calls and errors."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import NamedTuple

from ....collector.model.times import SECOND
from ..store.calls import SUMS
from ..store.rows import DOLLAR
from .selection import LONGEST_DAY, NAMES, OF_ORIGIN, OF_SESSION, OF_SUBJECT, TOTAL_OVERLAPS, Selection

PERIODS: dict[str, Callable[[date], str]] = {
    "day": date.isoformat,
    "week": lambda day: (day - timedelta(day.weekday())).isoformat(),
    "month": lambda day: f"{day:%Y-%m}",
}
"""In the local zone. A week is named by its Monday."""
KEYS = (*PERIODS, *NAMES)


class Totals(NamedTuple):
    model_calls: int = 0
    tool_calls: int = 0
    errors: int = 0
    """Calls that failed. A turn that fails with its call is not counted again."""
    input: int = 0
    """With the cached tokens, as `output` is with those for reasoning."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    nanodollars: float = 0
    priced: int = 0
    unpriced: int = 0
    """Calls that used tokens and have no price, so that `cost` is too low."""
    estimated: int = 0
    """Calls whose cost comes from the price table, and not from their runtime."""
    duration: float = 0

    @classmethod
    def of(cls, parts: Sequence["Totals"]) -> "Totals":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def calls(self) -> int:
        return self.model_calls + self.tool_calls

    @property
    def cost(self) -> float | None:
        """In dollars. None if tokens were used and none of them has a price."""
        return None if self.unpriced and not self.priced else self.nanodollars / DOLLAR


class Row(NamedTuple):
    keys: tuple[str, ...]
    """In the order asked for. Empty where the calls have no such name."""
    totals: Totals


def report(db: sqlite3.Connection, by: Sequence[str], selection: Selection) -> list[Row]:
    """The sums for each combination of some `KEYS`: by time, and then the costliest first.

    By model it is about model calls alone, by tool about tool calls, and by MCP server about those that went to one.
    """
    names = [key for key in by if key not in PERIODS]
    periods = [key for key in by if key in PERIODS]
    query = _query(names, selection)
    rows: list[Row] = []
    for labels, since, until in _periods(db, periods, selection):
        arranged = [[*periods, *names].index(key) for key in by] if periods else None
        for row in db.execute(query, selection.values | {"since": since, "until": until}).fetchall():
            keys = (*labels, *row[: len(names)])
            keys = tuple(keys[index] for index in arranged) if arranged else keys
            rows.append(Row(keys, Totals._make(row[len(names) :])))
    return rows


def total(db: sqlite3.Connection, selection: Selection) -> Totals:
    return next((row.totals for row in report(db, (), selection)), Totals())


def over_time(db: sqlite3.Connection, selection: Selection, start: int, step: int, steps: int) -> list[Totals]:
    edges = [min(max(start + index * step, selection.since), selection.until) for index in range(steps + 1)]
    return [total(db, replace(selection, since=edges[index], until=edges[index + 1])) for index in range(steps)]


def extent(db: sqlite3.Connection) -> tuple[int, int] | None:
    """The times of the first and the last call that are stored."""
    query = """
        SELECT (SELECT min(first) FROM subject_totals WHERE day = (SELECT min(day) FROM subject_totals)),
            (SELECT max(last) FROM subject_totals WHERE day = (SELECT max(day) FROM subject_totals))
    """
    first, last = db.execute(query).fetchone()
    return None if first is None else (first, last)


def days(db: sqlite3.Connection, selection: Selection) -> list[int]:
    """The stored days that may have such calls, in order. Stepping from each to the next spares a scan."""
    query = f"""
        WITH RECURSIVE days (start) AS (
            SELECT min(day) FROM subject_totals WHERE day > :since - {LONGEST_DAY}
            UNION ALL SELECT (SELECT min(day) FROM subject_totals WHERE day > start) FROM days WHERE start < :until
        ) SELECT start FROM days WHERE start < :until
    """
    return [start for (start,) in db.execute(query, selection.values)]


def _periods(
    db: sqlite3.Connection, periods: Sequence[str], selection: Selection
) -> Iterator[tuple[tuple[str, ...], int, int]]:
    """Each stretch of time that has one label for each of `periods`, with its start and end."""
    if not periods:
        yield (), selection.since, selection.until
        return
    stored = (date.fromtimestamp(start // SECOND) for start in days(db, selection))
    stretches: dict[tuple[str, ...], list[date]] = {}
    # A day that was stored in another zone reaches into the next one here.
    for day in sorted({day + timedelta(later) for day in stored for later in range(3)}):
        stretches.setdefault(tuple(PERIODS[period](day) for period in periods), []).append(day)
    for labels, dates in stretches.items():
        since, until = (
            max(midnight(dates[0]), selection.since),
            min(midnight(dates[-1] + timedelta(1)), selection.until),
        )
        if since < until:
            yield labels, since, until


def midnight(day: date) -> int:
    return int(datetime(day.year, day.month, day.day).timestamp()) * SECOND


def _query(names: Sequence[str], selection: Selection) -> str:
    """A total that lies within the period is taken whole. Of any other, the calls are read."""

    def needs(group: Sequence[str]) -> bool:
        return selection.uses(group) or any(name in group for name in names)

    total = "session_total" if needs(OF_SESSION) else "subject_total"
    source = f"{total}s AS t" + (" CROSS JOIN origins ON origins.id = t.origin" if needs(OF_ORIGIN) else "")
    subjects = " CROSS JOIN subjects ON subjects.id = subject" if needs(OF_SUBJECT) else ""
    calls = f" CROSS JOIN call_rows AS c ON c.{total} = t.id"
    wanted = (
        f"{TOTAL_OVERLAPS} AND t.errors >= {selection.failed:d} AND {selection.conditions()} AND {_relevant(names)}"
    )
    if selection.uses(OF_SESSION):
        wanted = wanted.replace("t.day", "+t.day")
    in_period = "c.time >= :since AND c.time < :until" + (" AND c.error != ''" if selection.failed else "")
    of_total = ", ".join((*names, *(f"t.{name} AS {name}" for name in SUMS)))
    of_call = ", ".join((*names, *(f"{each} AS {name}" for name, each in SUMS.items())))

    if needs(OF_SESSION) and needs(OF_SUBJECT):  # No total has both.
        joined = f"{source}{calls} CROSS JOIN subject_totals AS other ON other.id = c.subject_total{subjects}"
        rows = f"SELECT {of_call} FROM {joined} WHERE {wanted} AND {in_period}"
    else:
        is_whole = "0" if selection.failed else "t.first >= :since AND t.last < :until"
        rows = f"""
            SELECT {of_total} FROM {source}{subjects} WHERE {wanted} AND {is_whole} UNION ALL
            SELECT {of_call} FROM {source}{subjects}{calls} WHERE {wanted} AND NOT ({is_whole}) AND {in_period}
        """
    return f"""
        SELECT {", ".join((*names, *(f"sum({name})" for name in SUMS)))} FROM ({rows})
        GROUP BY {", ".join(names) or "NULL"}
        ORDER BY {", ".join(("sum(cost) DESC", "sum(model_calls + tool_calls) DESC", *names))}
    """


def _relevant(names: Sequence[str]) -> str:
    tests = {"model": "kind = 'model'", "tool": "kind = 'tool'", "mcp_server": "mcp_server != ''"}
    return f"({' OR '.join(tests[name] for name in names if name in tests) or '1'})"
