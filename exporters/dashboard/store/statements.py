"""Writing to a file that a collector and a command may have open at once."""

import sqlite3
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from itertools import chain

# Each statement gives the interpreter's lock away, and waits for it again behind the processors.
_ROWS_A_STATEMENT = 250


@contextmanager
def transaction(connection: sqlite3.Connection) -> Generator[None]:
    """It takes the write lock first: one that had read already could not wait for another writer."""
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        yield


def with_values(connection: sqlite3.Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """Run a statement for many rows, which stand where it says `{values}`."""
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        chunk = rows[start : start + _ROWS_A_STATEMENT]
        places = ",".join([f"({','.join('?' * len(chunk[0]))})"] * len(chunk))
        connection.execute(statement.format(values=f"VALUES {places}"), list(chain.from_iterable(chunk)))
