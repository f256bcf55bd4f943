"""Storing health records: each run's latest, and each change of its state."""

import sqlite3

import msgspec

from ....collector.agents.health.record import HealthRecord
from ....collector.model.records import EventRecord
from ....collector.model.times import SECOND
from ..status import Status
from .schema import UNNAMED, stored_name, stored_time

_LARGEST_FIGURE = 1e15

_NOTE_CHANGE = """
    INSERT OR IGNORE INTO history (agent, run, time, status, reason, received, trace, record)
    SELECT :agent, :run, :time, :status, :reason, :now, :trace, :record
    WHERE (:status, :reason) IS NOT (
        SELECT status, reason FROM history WHERE agent = :agent AND run = :run AND time <= :time
        ORDER BY time DESC, id DESC LIMIT 1
    )
"""
# An older record is a repeat, unless the clock has been put back.
_KEEP_LATEST = """
    INSERT INTO runs VALUES (:agent, :run, :conversation, :status, :now, :time, :time, :contact, :trace, :record)
    ON CONFLICT (agent, run) DO UPDATE SET
        conversation = :conversation, status = :status, received = :now, time = :time, contact = :contact,
        since = CASE WHEN status = :status THEN since ELSE :time END, trace = :trace, record = :record
    WHERE :time >= time OR time > :now
"""


class _Stored(HealthRecord, kw_only=True, omit_defaults=True):
    """Less than half the size."""


def add_health(connection: sqlite3.Connection, event: EventRecord, record: HealthRecord, now: int) -> None:
    fields = msgspec.structs.asdict(record)
    # Another collector's records pass through too, so the figures are not to be trusted. NaN fails this as well.
    if not all(abs(value) < _LARGEST_FIGURE for value in fields.values() if isinstance(value, float)):
        return
    time = stored_time(event.time)
    row = {
        "agent": stored_name(record.agent) or UNNAMED,
        "run": stored_name(record.run),
        "conversation": stored_name(record.conversation),
        "status": Status.of(record).value,
        "reason": record.reason.value,
        "now": now,
        "time": time,
        "contact": stored_time(time - round(record.contact_age * SECOND)),
        "trace": event.message.trace_id,
        "record": msgspec.msgpack.encode(_Stored(**fields)),
    }
    earlier = (stored_name(record.replaces_agent) or UNNAMED, stored_name(record.replaces_run))
    if record.replaces_run and earlier != (row["agent"], row["run"]):
        merged = (row["agent"], row["run"], *earlier)
        connection.execute("UPDATE OR IGNORE history SET agent = ?, run = ? WHERE agent = ? AND run = ?", merged)
        connection.execute("DELETE FROM history WHERE agent = ? AND run = ?", earlier)
        connection.execute("DELETE FROM runs WHERE agent = ? AND run = ?", earlier)
    connection.execute(_NOTE_CHANGE, row)
    connection.execute(_KEEP_LATEST, row)
