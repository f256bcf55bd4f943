"""Taking a user or a session out of the queues and the processors' state.

A running collector owns that database, so `agentcol forget` leaves a request in the data directory, and the collector
does the work and leaves an answer. Without a collector, the command does the same work itself.
"""

import asyncio
import secrets
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import msgspec

from ..config.model import type_of
from ..delivery.config import QueueConfig
from ..delivery.dispatch import Dispatch
from ..delivery.queue import Queue
from ..model.attributes import Attributes
from ..model.batch import Batch
from ..model.otlp.protobuf import decode, encode
from ..model.records import MetricRecord, Record, Signal
from ..plugins.components import OverloadedError
from ..plugins.forgetting import Whom, sessions_of, user_of
from ..plugins.registry import Group, available
from ..plugins.state import HEADER, State
from ..plugins.stats import Stats
from .engine import inbox
from .engine.thread import Engine
from .storage.database import COLLECTOR_DATABASE, connect_read_only, erase_deleted
from .storage.directory import claim, is_claimed, write_whole
from .storage.store import Store
from .storage.versions import NewerFormatError, check_json_version

PATIENCE_SECONDS = 30
_LOOK_EVERY_SECONDS = 0.5
_VERSION = 1


class _Request(msgspec.Struct):
    whom: Whom
    version: int = _VERSION


class Forgotten(msgspec.Struct):
    whom: Whom
    """With the user's further sessions that the queues showed."""
    queued: int = 0
    entries: int = 0
    error: str = ""
    version: int = _VERSION


def forget_in(directory: Path, whom: Whom) -> Forgotten:
    """Raises `StartError`, `OSError` and `sqlite3.Error`."""
    if is_claimed(directory) and (answer := _ask_the_collector(directory, whom)):
        return answer
    if not (directory / COLLECTOR_DATABASE).exists():
        return Forgotten(whom)
    with claim(directory):
        queues: list[Queue] = []
        with closing(connect_read_only(directory / COLLECTOR_DATABASE)) as connection, suppress(sqlite3.Error):
            stored = connection.execute("SELECT DISTINCT exporter, signal FROM queue")
            queues = [Queue(exporter, Signal(signal), QueueConfig()) for exporter, signal in stored]
        with closing(Store(directory, queues, Stats(), fsync=True)) as store:
            return _forget(store, whom)


async def answer_requests(store: Store, engine: Engine, dispatch: Dispatch) -> None:
    while True:
        await asyncio.sleep(_LOOK_EVERY_SECONDS)
        with suppress(OSError):
            for path in list(store.path.parent.glob("forget-*.request")):
                await _answer(path.rename(path.with_suffix(".taken")), store, engine, dispatch)


async def _answer(path: Path, store: Store, engine: Engine, dispatch: Dispatch) -> None:
    try:
        # A sender that waits for its backend holds a copy of its oldest rows. Started again, it reads them anew.
        await dispatch.stop()
        request = path.read_bytes()
        check_json_version("request", request, _VERSION)
        whom = msgspec.json.decode(request, type=_Request).whom
        answer = await engine.read(lambda: _forget(store, whom))
    except NewerFormatError:
        answer = Forgotten(Whom(), error="the collector is of an earlier release; restart it, and run this again")
    except (OverloadedError, OSError, ValueError) as error:
        answer = Forgotten(Whom(), error=str(error))
    finally:
        dispatch.start()
    if path.exists():
        write_whole(path.with_suffix(".answer"), msgspec.json.encode(answer))
        path.unlink()


def _ask_the_collector(directory: Path, whom: Whom) -> Forgotten | None:
    """None if it stopped without an answer. Once it has taken the request, it gets as long as it needs."""
    request = directory / f"forget-{secrets.token_hex(8)}.request"
    taken, answer = request.with_suffix(".taken"), request.with_suffix(".answer")
    write_whole(request, msgspec.json.encode(_Request(whom)))
    end = time.monotonic() + PATIENCE_SECONDS
    try:
        while not answer.exists():
            if not is_claimed(directory):
                return None
            if time.monotonic() > end and request.exists():
                return Forgotten(whom, error="the collector does not answer; stop it, and run this again")
            time.sleep(0.05)
        return msgspec.json.decode(answer.read_bytes(), type=Forgotten)
    finally:
        for path in (request, taken, answer):
            path.unlink(missing_ok=True)


def _forget(store: Store, whom: Whom) -> Forgotten:
    connection = store.connection
    store.trim()
    whom = whom.with_sessions(_sessions_of_users(connection, whom))
    with store.transaction():
        done = Forgotten(whom, _forget_queued(connection, whom), _forget_state(connection, whom))
    for queue in store.queues:
        queue.measure(connection)
    store.trim()
    if not erase_deleted(store.path):
        done.error = "a reader holds the database's log open, so deleted bytes are still in it; run this again"
    return done


def _queued(connection: sqlite3.Connection) -> Iterator[tuple[int, Signal, list[Record]]]:
    """A row that fails its checksum cannot be read, and is dropped when its turn comes."""
    for (id,) in connection.execute("SELECT id FROM queue").fetchall():
        name, checksum, data = connection.execute(
            "SELECT signal, checksum, data FROM queue WHERE id = ?", (id,)
        ).fetchone()
        if zlib.crc32(data) == checksum:
            batch: Batch = decode(Signal(name), data)
            yield id, Signal(name), list(batch.records())


def _sessions_of_users(connection: sqlite3.Connection, whom: Whom) -> set[str]:
    """Those that they share with nobody else."""
    theirs, others = set[str](), set[str]()
    for _, signal, records in _queued(connection) if whom.users else ():
        for record in records if signal is not Signal.METRICS else ():
            if user := user_of(record):
                (theirs if user in whom.users else others).update(sessions_of(record))
    return theirs - others - whom.shared


def _forget_queued(connection: sqlite3.Connection, whom: Whom) -> int:
    removed = 0
    for id, signal, records in _queued(connection):
        before = sum(record.count for record in records)
        kept = [record for record in records if _stays(record, whom)]
        items = sum(record.count for record in kept)
        removed += before - items
        if not kept:
            connection.execute("DELETE FROM queue WHERE id = ?", (id,))
        elif items < before:
            data = encode(signal, kept)
            row = (items, len(data), zlib.crc32(data), data, id)
            connection.execute("UPDATE queue SET items = ?, bytes = ?, checksum = ?, data = ? WHERE id = ?", row)
    return removed


def _stays(record: Record, whom: Whom) -> bool:
    """A metric loses their points, and stays if it has others."""
    if not isinstance(record, MetricRecord):
        return not whom.owns(record)
    if whom.is_named_by(record.lookup):
        return False
    if kind := record.message.WhichOneof("data"):
        points = getattr(record.message, kind).data_points
        for index in reversed(range(len(points))):
            if whom.is_named_by(Attributes(points[index].attributes).get):
                del points[index]
    return record.count > 0


def _forget_state(connection: sqlite3.Connection, whom: Whom) -> int:
    count = "SELECT count(*) FROM state"
    (before,) = connection.execute(count).fetchone()
    for (owner,) in connection.execute("SELECT DISTINCT owner FROM state").fetchall():
        id, _, pipeline = owner.partition(" ")
        if id == inbox.OWNER:
            inbox.Inbox(connection, pipeline).keep_only(lambda record: _stays(record, whom))
        elif point := available(Group.PROCESSORS).get(type_of(id)):
            state = State(connection, owner)
            point.load().forget(whom, state)
            state.save()
    entries = connection.execute("SELECT rowid, key, value FROM state WHERE key != ?", (HEADER,))
    theirs = [(rowid,) for rowid, key, value in entries if whom.is_in(key) or whom.is_in(value)]
    connection.executemany("DELETE FROM state WHERE rowid = ?", theirs)
    return before - connection.execute(count).fetchone()[0]
