"""Sorts records into threads, and keeps each thread's state."""

from typing import Annotated

from ...collector.agents.facts import Kind, Role
from ...collector.agents.hashing import Key
from ...collector.config.types import Duration, Settings, doc
from ...collector.model.batch import Batch
from ...collector.model.records import EventRecord, SpanRecord
from ...collector.model.times import DAY, HOUR
from ...collector.plugins.components import Processor, Step
from . import flow, lone_twins
from .runs import own_run
from .shelf import Shelf
from .thread import Thread
from .work import Work

_PREFIX = "thread/"
_TRACE_ID_BYTES = 16
_THREADS_AT_ONCE = 200
# A session may sit at a prompt overnight and then go on with the same turn.
_SESSION_MEMORY = DAY
_TRACE_MEMORY = HOUR


class AssembleConfig(Settings, frozen=True):
    hold: Annotated[Duration, doc("How long a record may wait for its ancestors or the rest of its call.")] = (
        Duration.parse("30s")
    )
    turn_timeout: Annotated[Duration, doc("The silence after which a turn that has no end event gets its root.")] = (
        Duration.parse("2m")
    )


class Assemble(Processor[AssembleConfig]):
    """Makes one span of each call and one trace of each turn, and hands identity down."""

    Config = AssembleConfig
    remembers = True

    def process(self, batch: Batch, step: Step) -> None:
        lone_twins.demote(batch.spans, step.state, self.context.hasher, step.now)
        threads: dict[Key, list[SpanRecord | EventRecord]] = {}
        for record in (*batch.events, *batch.spans):
            if record.facts and record.facts[0].kind is Kind.HOUSEKEEPING:
                record.facts.clear()
            if record.facts:
                threads.setdefault(self._thread_of(record), []).append(record)
        batch.events = [event for event in batch.events if not event.facts]
        strangers, batch.spans = [span for span in batch.spans if not span.facts], []
        for span in strangers:
            # A span that is not an agent's may still be the link between two that are.
            trace_id = span.message.trace_id
            if trace_id in threads or step.state.get(_PREFIX + trace_id.hex(), Thread):
                threads.setdefault(trace_id, []).append(span)
            else:
                batch.spans.append(span)
        for thread_id, records in threads.items():
            self._advance(thread_id, records, batch, step)

    def tick(self, batch: Batch, step: Step) -> None:
        for key in step.state.keys(_PREFIX) if step.closing else step.state.due(step.now, limit=_THREADS_AT_ONCE):
            if key.startswith(_PREFIX):
                self._advance(bytes.fromhex(key.removeprefix(_PREFIX)), [], batch, step)
            else:
                step.state.delete(key)

    def _thread_of(self, record: SpanRecord | EventRecord) -> Key:
        fact = record.facts[0]
        if fact.thread:
            return fact.thread
        if len(record.message.trace_id) == _TRACE_ID_BYTES and fact.role is not Role.BUILDS:
            return record.message.trace_id
        return self.context.hasher.key(own_run(record).key)

    def _advance(self, thread_id: Key, records: list[SpanRecord | EventRecord], batch: Batch, step: Step) -> None:
        key = _PREFIX + thread_id.hex()
        thread = step.state.get(key, Thread) or Thread()
        is_trace = len(thread_id) == _TRACE_ID_BYTES
        shelf = Shelf(step.state, thread_id.hex(), thread)
        hold, timeout = self.config.hold, self.config.turn_timeout
        work = Work(
            thread_id, is_trace, thread, shelf, step.state, self.context.hasher, step.now, step.closing, hold, timeout
        )
        try:
            flow.advance(work, records)
        except Exception as error:
            # The thread's records go on as they are, and no other thread is touched.
            self.context.stats.fault(self.context.id, error)
            for record in (*shelf.clear(), *records):
                if isinstance(record, EventRecord) or record.message.span_id:
                    batch.add(record)
            step.state.delete(key)
            return
        shelf.save()
        batch.extend(work.out)
        batch.observations += work.out.observations
        batch.drops += work.out.drops
        if records:
            thread.expires = step.now + (_TRACE_MEMORY if is_trace else _SESSION_MEMORY)
        deadline = thread.next_deadline()
        if deadline is None and thread.expires <= step.now:
            step.state.delete(key)
        else:
            step.state.put(key, thread, due=thread.expires if deadline is None else deadline)
