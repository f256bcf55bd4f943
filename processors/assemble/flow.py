"""Takes one thread's new and held records through the steps."""

from ...collector.agents.facts import Fact, Kind, Role
from ...collector.model.records import EventRecord, SpanRecord
from . import calls, lineage, roots, runs, tally, telling, turns, twins
from .thread import append_hash
from .work import Finished, Work


def advance(work: Work, records: list[SpanRecord | EventRecord]) -> None:
    """Put into `work.out` all that can go on."""
    fresh = [record for record in sorted(records, key=lambda record: record.time) if not _is_repeat(work, record)]
    finished = [span for record in fresh if (span := _admit(work, record))]
    joined = calls.release(work)
    for each in joined:
        if each.fact.role is not Role.IS or each.fact.turn:
            _note(work, each.span, each.fact)
    ended = roots.release(work)
    for each in ended:
        _note(work, each.span, each.fact)
    released = lineage.release(work, finished + joined + ended)
    twins.demote(work, [each for each, _ in released])
    telling.pass_on(work, released)
    runs.name_outer_spans(work, [each.span for each, _ in released if each.fact.kind is Kind.CONTACT])
    telling.tell_contact(work, fresh)
    lineage.forget(work)
    telling.restore_order(work, fresh)


def _is_repeat(work: Work, record: SpanRecord | EventRecord) -> bool:
    """Delivery is at least once, so a sender may repeat what it was not told had arrived."""
    if not record.facts:
        return False
    record_id = record.facts[0].id
    if isinstance(record, SpanRecord) and record.message.span_id:
        record_id = work.derive(record.message.span_id, record.message.trace_id, record.time)
    if record_id is None:
        return False
    if record_id in work.thread.seen:
        work.out.drop(record, "duplicate")
        return True
    append_hash(work.thread.seen, record_id)
    return False


def _admit(work: Work, record: SpanRecord | EventRecord) -> Finished | None:
    """Hand a record's facts to those who want them. Returns a span that needs no joining."""
    own = next((fact for fact in record.facts if fact.role is Role.IS), None)
    if isinstance(record, SpanRecord):
        if own:
            _settle_span(work, record, own)
        _note(work, record, own or next(iter(record.facts), None))
    pieces = [fact for fact in record.facts if fact.kind in calls.KINDS]
    carrier = next((fact for fact in pieces if fact.role is Role.IS), pieces[-1] if pieces else None)
    turn = own if own and own.kind is Kind.TURN else None
    taken = False
    for fact in record.facts:
        if fact.kind in calls.KINDS:
            carries = fact is carrier and turn is None
            taken |= calls.add(work, record, fact, carries=carries) and carries
        elif fact.kind is not Kind.TURN:
            _signal(work, record, fact)
    if taken:
        return None
    if isinstance(record, EventRecord) or not record.facts:
        work.out.add(record)
    elif turn:
        roots.hold(work, Finished(record, turn, work.now + work.hold))
    else:
        return Finished(record, telling.contact_of(record), work.now + work.hold)
    return None


def _settle_span(work: Work, span: SpanRecord, fact: Fact) -> None:
    """What the thread knows of a span that its adapter could not."""
    work.thread.instance = work.thread.instance or fact.instance
    if fact.moves_to_turn:
        if fact.kind not in calls.KINDS:
            turns.enter(work, span, fact)
            turns.place(work, span, fact, span)
    elif fact.kind is Kind.CONTACT and _is_subagent_s_turn(work, span, fact):
        fact.kind, fact.subagent, fact.start = Kind.TURN, True, span.message.start_time_unix_nano


def _is_subagent_s_turn(work: Work, span: SpanRecord, fact: Fact) -> bool:
    """A subagent's calls have come under it, or it runs a tool call that starts one."""
    return span.message.span_id in work.thread.subagents or any(key in work.thread.delegations for key in fact.keys)


def _signal(work: Work, record: SpanRecord | EventRecord, fact: Fact) -> None:
    match fact.kind:
        case Kind.CONTACT:
            pass
        case Kind.DELEGATION:
            turns.expect_subagents(work, fact.keys)
        case Kind.SUBAGENT_NAME:
            lineage.note_subagent(work, record)
        case Kind.TURN_START:
            calls.cut_short(work, fact.time)
            turns.start(work, record, fact)
            work.out.observations.append(runs.observe(work, record, fact))
        case Kind.TURN_END:
            calls.cut_short(work, fact.time)
            if turns.end(work, record, fact):
                work.out.observations.append(runs.observe(work, record, fact))
        case _:
            work.out.observations.append(runs.observe(work, record, fact))


def _note(work: Work, span: SpanRecord, fact: Fact | None) -> None:
    lineage.note(work, span, fact)
    if span.message.span_id in work.thread.nodes:
        tally.carry_up(work.thread, span)
