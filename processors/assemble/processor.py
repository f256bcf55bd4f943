"""The `assemble` processor: it sorts records into groups, and loads and stores each group's state."""

from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Raw

from ...collector.agents.facts import Kind, Role
from ...collector.agents.hashing import Key
from ...collector.config.types import Duration, Settings, doc
from ...collector.model.batch import Batch, Observation
from ...collector.model.records import EventRecord, Record, SpanOrEvent, SpanRecord
from ...collector.model.times import DAY, HOUR, MINUTE
from ...collector.plugins.components import Processor, Step
from ...collector.plugins.forgetting import Whom
from ...collector.plugins.state import State
from . import duplicates, forwarding, instances, migration
from .group import HELD, TRACE_ID_BYTES, Group, HeldRecords
from .instances import InstanceReport
from .runs import own_run, use_latest_names
from .steps import GROUPS, GroupState, Steps

_GROUPS_AT_ONCE = 200
# A session may sit at a prompt overnight and then go on with the same turn.
_SESSION_MEMORY = DAY
_TRACE_MEMORY = HOUR
_NOT_JUDGED = (
    "calls from another agentcol came without its observations, so `health` does not judge their runs here; that one's "
    "health records are passed on. To judge them here, remove `health` there, or set `assemble.forward_observations`"
)


class AssembleConfig(Settings, frozen=True):
    hold: Annotated[Duration, doc("How long a record may wait for its ancestors or the rest of its call.")] = (
        Duration.parse("30s")
    )
    turn_timeout: Annotated[Duration, doc("The silence after which a turn that has no end event gets its root.")] = (
        Duration.parse("2m")
    )
    forward_observations: Annotated[
        bool | None,
        doc("Write `agentcol.observations`, for `health` on a later agentcol. By default, if none follows here."),
    ] = None


class Assemble(Processor[AssembleConfig]):
    """Makes one span of each call and one trace of each turn, and hands identity down."""

    Config = AssembleConfig
    remembers = True
    uses_clock = True
    messages = (InstanceReport,)
    state_version = 2
    safe_to_repeat = True  # `_advance` guards each group, so `process` does not fail half way.

    _is_judged_here = True

    def placed_before(self, later: Sequence[Processor[Any]]) -> None:
        self._is_judged_here = any(each.reads_observations for each in later)

    def survey(self, batch: Batch) -> None:
        """Two traces may go to two partitions, and neither would see that their spans are of one call."""
        duplicates.mark_across_traces(batch.spans, self.context.hasher)

    def key_of(self, item: Record | Observation) -> Key | None:
        """Its group. But two feeds that share no id must meet, so all of such a runtime's groups go together."""
        if not isinstance(item, SpanRecord | EventRecord):
            return None
        return item.source.encode() if item.facts and item.facts[0].two_feeds else self._group_of(item)

    def _group_of(self, record: SpanOrEvent) -> Key | None:
        """A record's group: its session, else its trace, else its run."""
        if not record.facts or record.facts[0].kind is Kind.HOUSEKEEPING:
            # A span that is not an agent's may still be the link between two that are.
            return record.message.trace_id if isinstance(record, SpanRecord) else None
        fact = record.facts[0]
        if fact.thread:
            return fact.thread
        if fact.role is not Role.BUILDS and len(trace_id := record.message.trace_id) == TRACE_ID_BYTES:
            return trace_id
        return self.context.hasher.key(own_run(record).key)

    def process(self, batch: Batch, step: Step) -> None:
        if batch.spans:
            duplicates.mark_across_traces(batch.spans, self.context.hasher, step.state, step.clock)
        groups: dict[Key, list[SpanOrEvent]] = {}
        for record in (*batch.events, *batch.spans):
            if record.facts and record.facts[0].kind is Kind.HOUSEKEEPING:
                record.facts.clear()
            if record.facts and (group_id := self._group_of(record)):
                groups.setdefault(group_id, []).append(record)
        batch.events = [event for event in batch.events if not event.facts]
        others, batch.spans = [span for span in batch.spans if not span.facts], []
        for span in others:
            trace_id = span.message.trace_id
            if trace_id in groups or step.state.get(GROUPS + trace_id.hex(), GroupState):
                groups.setdefault(trace_id, []).append(span)
            else:
                batch.spans.append(span)
        for group_id, records in groups.items():
            self._advance(group_id, records, batch, step)

    def receive(self, messages: list[InstanceReport], batch: Batch, step: Step) -> None:
        observations = [each for report in messages for each in instances.observe(report, step.state, step.clock)]
        use_latest_names(observations)
        self._forward(observations)
        batch.observations += observations

    def tick(self, batch: Batch, step: Step) -> None:
        for key in step.page(GROUPS) if step.closing else step.state.due(step.clock, limit=_GROUPS_AT_ONCE):
            stored = step.state.get(key, GroupState) if key.startswith(GROUPS) else None
            if stored is not None and stored.next_deadline() is not None:
                self._advance(bytes.fromhex(key.removeprefix(GROUPS)), [], batch, step)
            elif stored is None or stored.expires <= step.clock:
                step.state.delete(key)
            elif not step.closing:
                step.state.put(key, stored, due=stored.expires)

    def migrate(self, version: int, step: Step) -> None:
        migration.from_version_1(step.state)

    @classmethod
    def forget(cls, whom: Whom, state: State) -> None:
        """A group goes whole, with its held records, if any of that names one of the ids."""
        for key in state.keys(GROUPS):
            name = key.removeprefix(GROUPS)
            keys = [key, *state.keys(f"{HELD}{name}/")]
            if whom.is_in(name) or any(whom.is_in(bytes(state.get(each, Raw) or b"")) for each in keys):
                for each in keys:
                    state.delete(each)
            state.save()

    def _advance(self, group_id: Key, records: list[SpanOrEvent], batch: Batch, step: Step) -> None:
        key, config = GROUPS + group_id.hex(), self.config
        stored = step.state.get(key, GroupState) or GroupState()
        held = HeldRecords(step.state, group_id, stored.slots)
        group = Group(group_id, self.context.hasher, held, step, config.hold, config.turn_timeout)
        steps = Steps(stored, group, step.state)
        try:
            for_instances = steps.run(records)
        except Exception as error:
            # The group's records are emitted as they are, and no other group is touched.
            self.context.stats.fault(self.context.id, error)
            for record in (*held.clear(), *records):
                if isinstance(record, EventRecord) or record.message.span_id:
                    batch.add(record)
            step.state.delete(key)
            return
        if steps.calls_without_observations and self._is_judged_here:
            self.context.stats.problem(self.context.id, _NOT_JUDGED)
        self._forward(group.out.observations)
        held.save()
        batch.merge(group.out)
        for report in for_instances:
            step.send(report.instance, report)
        expires = step.clock + (_TRACE_MEMORY if group.is_trace else _SESSION_MEMORY)
        # In steps, so that a record that changes nothing else, such as a heartbeat, causes no write.
        if records and expires - stored.expires >= MINUTE:
            stored.expires = expires
        deadline = stored.next_deadline()
        if deadline is None and stored.expires <= step.clock:
            step.state.delete(key)
        else:
            step.state.put(key, stored, due=stored.expires if deadline is None else deadline)

    def _forward(self, observations: list[Observation]) -> None:
        wanted = self.config.forward_observations
        if wanted or (wanted is None and not self._is_judged_here):
            forwarding.write(observations)
