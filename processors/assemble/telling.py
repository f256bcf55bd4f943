"""Passes finished spans on, and tells `health` of each call, turn and contact once."""

import msgspec

from ...collector.agents.facts import Fact, Kind, Role
from ...collector.model.batch import Observation
from ...collector.model.records import EventRecord, SpanRecord
from ...collector.model.times import SECOND
from . import building, instances, runs, tally
from .lineage import Ancestry
from .work import Finished, Work


def pass_on(work: Work, released: list[tuple[Finished, Ancestry]]) -> None:
    for finished, ancestry in sorted(released, key=lambda pair: _order(*pair)):
        span, fact = finished.span, finished.fact
        work.out.add(span)
        if fact.kind is Kind.TURN:
            _close_turn(work, finished, ancestry)
        elif fact.kind is Kind.APPROVAL:
            tally.count_approval(work, span, fact)
            _tell(work, finished, ancestry, [] if fact.aside else [fact])
        elif fact.kind is not Kind.CONTACT:
            untold = Fact(Kind.CONTACT, fact.time) if fact.tell_at_once else fact
            _tell(work, finished, ancestry, [*tally.count_call(work, span, fact), untold])


def tell_contact(work: Work, records: list[SpanRecord | EventRecord]) -> None:
    """Contact is never held. Once a second is often enough."""
    told = {each.fact.time // SECOND for each in work.out.observations if not each.held}
    latest = {record.time // SECOND: record for record in records if record.facts}
    for second, record in latest.items():
        if second not in told and runs.is_known(work, record):
            work.out.observations.append(runs.observe(work, record, contact_of(record)))


def restore_order(work: Work, records: list[SpanRecord | EventRecord]) -> None:
    """Events of one time count in the order sent, though a call is told only after the signals that came with it."""
    events = (record for record in records if isinstance(record, EventRecord))
    positions = {id(fact): position for position, event in enumerate(events) for fact in event.facts}
    if positions:
        work.out.observations.sort(key=lambda each: positions.get(id(each.fact), len(records)))


def contact_of(record: SpanRecord | EventRecord) -> Fact:
    of = record.facts[0]
    return Fact(
        Kind.CONTACT,
        record.time,
        thread=of.thread,
        subagent=of.subagent,
        provisional_name=of.provisional_name,
        instance=of.instance,
        keeps_identity=of.keeps_identity,
    )


def _order(finished: Finished, ancestry: Ancestry) -> tuple[int, int]:
    """A turn is added up after its calls, and a subagent's before its caller's."""
    fact = finished.fact
    rank = 0 if fact.kind is not Kind.TURN else 1 if fact.subagent or ancestry.nested else 2
    return rank, fact.time


def _close_turn(work: Work, root: Finished, ancestry: Ancestry) -> None:
    fact = root.fact
    waits = tally.close_turn(work, root.span, fact, nested=ancestry.nested)
    building.finish(root.span, fact)
    end = msgspec.structs.replace(fact, kind=Kind.TURN_END)
    if fact.role is not Role.BUILDS:
        if fact.subagent or not ancestry.nested:
            instances.note_turn(work, fact)
        _tell(work, root, ancestry, [Fact(Kind.TURN_START, fact.start or fact.time, aside=fact.aside), *waits, end])
    elif root.untold_end:  # Its events have told all else.
        _tell(work, root, ancestry, [end])


def _tell(work: Work, finished: Finished, ancestry: Ancestry, facts: list[Fact]) -> None:
    span, is_turn = finished.span, finished.fact.kind is Kind.TURN
    observation = runs.observe(work, span, finished.fact, ancestry)
    subagent = finished.fact.subagent or runs.is_guest(work, span) or (is_turn and ancestry.nested)
    work.thread.run_has_ended |= is_turn and not subagent
    for fact in facts:
        fact.subagent = subagent
        work.out.observations.append(Observation(fact, observation.run, span, observation.replaces, finished.held))
        observation.replaces = None
