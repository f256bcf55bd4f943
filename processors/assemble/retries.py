"""Drops the records that a sender repeats. It does so whenever our answer to a request did not reach it.

A group keeps the ids of its latest records in its own state, end to end, so that they load as one value. A busy group
moves older ids out to buckets, of which a record has to read only one.
"""

from collections import defaultdict

from ...collector.agents.facts import Kind
from ...collector.agents.hashing import Key
from ...collector.model.records import EventRecord, SpanOrEvent, SpanRecord
from ...collector.model.times import MINUTE
from ...collector.plugins.state import State
from .group import MOST_REMEMBERED, Group, Stored

_ID_BYTES = 8
_MOVED_AT_ONCE = 1024
# There are 256 buckets, so together they hold well over the 100,000 records of the largest request.
_IDS_IN_A_BUCKET = 1024
_BUCKET_LIFE = 15 * MINUTE


class SeenIds(Stored):
    latest: bytearray = bytearray()
    buckets_expire: int = 0


class Retries:
    def __init__(self, seen: SeenIds, group: Group, state: State) -> None:
        self._seen = seen
        self._group = group
        self._state = state

    def without_repeats(self, records: list[SpanOrEvent]) -> list[SpanOrEvent]:
        ids = [self._id_of(record) for record in records]
        repeats_a_request = ids.count(None) > 1 and self._repeats_a_request(records)
        fresh: list[SpanOrEvent] = []
        for record, id in zip(records, ids, strict=True):
            if repeats_a_request and record.facts if id is None else self._was_seen(id):
                self._group.out.drop(record, "duplicate")
            else:
                fresh.append(record)
        return fresh

    def _id_of(self, record: SpanOrEvent) -> Key | None:
        if not record.facts:
            return None
        if isinstance(record, SpanRecord) and (span_id := record.message.span_id):
            return self._group.derive_id(span_id, record.message.trace_id, record.time)
        return record.facts[0].id

    def _repeats_a_request(self, records: list[SpanOrEvent]) -> bool:
        """One event without an id looks the same when it is sent again as when the agent does the same thing again.

        But no agent does the same things again at the same times, so several such events are known together.
        """
        events = [each for each in records if each.facts and each.facts[0].id is None and isinstance(each, EventRecord)]
        if {event.facts[0].kind for event in events} <= {Kind.CONTACT} or len({event.time for event in events}) < 2:
            return False
        return self._was_seen(self._group.derive_id([event.facts for event in events]))

    def _was_seen(self, id: Key) -> bool:
        """From now on it was."""
        seen = self._seen
        if id in seen.latest or (self._group.now < seen.buckets_expire and id in self._bucket(id[0])):
            return True
        seen.latest += id
        if len(seen.latest) >= (MOST_REMEMBERED + _MOVED_AT_ONCE) * _ID_BYTES:
            self._move_out_oldest()
        return False

    def _move_out_oldest(self) -> None:
        seen, size = self._seen, _MOVED_AT_ONCE * _ID_BYTES
        by_bucket = defaultdict[int, bytes](bytes)
        for at in range(0, size, _ID_BYTES):
            by_bucket[seen.latest[at]] += seen.latest[at : at + _ID_BYTES]
        del seen.latest[:size]
        seen.buckets_expire = self._group.now + _BUCKET_LIFE
        for number, ids in by_bucket.items():
            kept = (self._bucket(number) + ids)[-_IDS_IN_A_BUCKET * _ID_BYTES :]
            self._state.put(self._key(number), kept, due=seen.buckets_expire)

    def _bucket(self, number: int) -> bytes:
        return self._state.get(self._key(number), bytes) or b""

    def _key(self, number: int) -> str:
        return f"seen/{self._group.id.hex()}/{number}"
