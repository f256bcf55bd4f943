"""How many entries each processor keeps in the state, known without a scan."""

import sqlite3

# A temporary table lives in memory, and is still rolled back with the rest. `OR FAIL` is for speed: see `State`.
_SET_UP = """
    CREATE TEMP TABLE entry_counts (owner TEXT PRIMARY KEY, entries INTEGER NOT NULL) WITHOUT ROWID;
    INSERT INTO entry_counts SELECT CAST(owner AS TEXT), count(*) FROM state WHERE owner IS NOT NULL GROUP BY 1;
    CREATE TEMP TRIGGER count_inserted AFTER INSERT ON main.state BEGIN
        INSERT INTO entry_counts SELECT new.owner, 0
        WHERE NOT EXISTS (SELECT * FROM entry_counts WHERE owner = new.owner);
        UPDATE OR FAIL entry_counts SET entries = entries + 1 WHERE owner = new.owner;
    END;
    CREATE TEMP TRIGGER count_deleted AFTER DELETE ON main.state BEGIN
        UPDATE OR FAIL entry_counts SET entries = entries - 1 WHERE owner = old.owner;
    END;
"""


def start_counting(connection: sqlite3.Connection) -> None:
    connection.executescript(_SET_UP)


def count_entries(connection: sqlite3.Connection) -> dict[str, int]:
    return dict(connection.execute("SELECT owner, entries FROM entry_counts"))
