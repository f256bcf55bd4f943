"""Storing findings. They hold no content, so they are kept for as long as usage is."""

import sqlite3
from collections.abc import Iterable

import msgspec

from ....collector.agents.findings import findings_in
from ....collector.model.records import EventRecord
from .schema import stored_name, stored_time


def add_findings(connection: sqlite3.Connection, events: Iterable[EventRecord], now: int) -> int:
    """Returns how many were new."""
    added = 0
    for event, finding in findings_in(events):
        names = (finding.id, finding.rule, finding.tag, finding.agent, finding.run, finding.session, finding.tool)
        who = (finding.user, finding.team, finding.host, finding.repo)
        where = (stored_time(event.time), now, event.message.trace_id, event.message.span_id)
        row = (*map(stored_name, (*names, *who)), finding.kind.value, *where, msgspec.json.encode(finding))
        added += connection.execute(
            f"INSERT OR IGNORE INTO findings VALUES ({', '.join('?' * len(row))})", row
        ).rowcount
    return added
