"""Which run a record counts toward. A thread has one run at a time, and a subagent's work is its caller's."""

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind, Run
from ...collector.agents.hashing import Key
from ...collector.model.batch import Observation
from ...collector.model.records import EventRecord, Record, SpanRecord
from . import instances
from .lineage import Ancestry, held_opening, own_identity
from .work import Work


def own_run(record: Record, otherwise: str = "") -> Run:
    text = record.attributes.text
    agent, agent_id, conversation = text(names.AGENT_NAME), text(names.AGENT_ID), text(names.CONVERSATION_ID)
    run_id = text(names.RUN_ID) or conversation or otherwise or (f"{agent}/{agent_id}" if agent_id else agent)
    return Run(agent, run_id, agent_id, conversation)


def is_guest(work: Work, span: SpanRecord) -> bool:
    """Whether a span that has just been observed is another agent's than its trace's run."""
    run = work.thread.run
    return work.is_trace and run is not None and run.agent != span.attributes.text(names.AGENT_NAME)


def is_known(work: Work, record: Record) -> bool:
    """Whether a record's run can be told without waiting for its ancestors."""
    if not work.is_trace or work.thread.run is not None or work.thread.instance:
        return True
    if isinstance(record, SpanRecord) and 0 < held_opening(work) < record.message.start_time_unix_nano:
        return names.RUN_ID in record.attributes
    identity = own_identity(record)
    return names.RUN_ID in record.attributes or bool(identity.name and identity.conversation)


def name_outer_spans(work: Work, spans: list[SpanRecord]) -> None:
    """A workflow above an agent is no agent, and its fallback would pass for one. It takes its run's agent instead."""
    if work.is_trace and (run := work.thread.run) is not None:
        for span in spans:
            if names.AGENT_NAME in span.fallbacks:
                span.attributes.update({names.AGENT_NAME: run.agent})


def observe(work: Work, record: SpanRecord | EventRecord, fact: Fact, ancestry: Ancestry | None = None) -> Observation:
    if instance := instances.key_of(work, fact):
        observation = _of_instance(work, instance, record, fact, ancestry)
    else:
        observation = _of_thread(work, record, fact, ancestry)
    if former := observation.replaces:
        # `health` takes a step's observations in the order of their times, and one would bring the old name back.
        for earlier in work.out.observations:
            if earlier.run.key == former.key:
                earlier.run = observation.run
    return observation


def _of_thread(work: Work, record: SpanRecord | EventRecord, fact: Fact, ancestry: Ancestry | None) -> Observation:
    thread = work.thread
    earlier = thread.run
    run = _in_trace(work, record, fact, ancestry) if work.is_trace else _in_session(work, record, fact)
    observation = Observation(fact, _as_launched(run, record), record)
    if run is earlier:
        return observation
    if earlier is not None and earlier.key != run.key:
        known_by_trace = work.is_trace and earlier.id == work.id.hex()
        renamed = known_by_trace or (thread.run_is_provisional and earlier.id == run.id)
        if renamed and earlier.key != observation.run.key:
            observation.replaces = earlier
        thread.run_has_ended = False
    thread.run = run
    thread.run_is_provisional = fact.provisional_name or (work.is_trace and _lacks_agent(record, ancestry))
    return observation


def _lacks_agent(record: Record, ancestry: Ancestry | None) -> bool:
    return names.AGENT_NAME in record.fallbacks or (ancestry is not None and ancestry.nameless_caller)


def _of_instance(
    work: Work, instance: Key, record: SpanRecord | EventRecord, fact: Fact, ancestry: Ancestry | None
) -> Observation:
    told = own_run(record) if fact.provisional_name else _outermost(work, record, ancestry)
    run, former, is_subagent = instances.adopt(work, instance, record, fact, told)
    if (earlier := work.thread.run) is not None and earlier.id == work.id.hex():
        former = former or earlier
    work.thread.run = run
    fact = msgspec.structs.replace(fact, subagent=True) if is_subagent else fact
    return Observation(fact, run, record, former if former and former.key != run.key else None)


def _as_launched(run: Run, record: Record) -> Run:
    """A process that was started as one run of one agent is that run, whatever its agents call themselves."""
    launched = record.resource.attributes
    if launched.text(names.RUN_ID) != run.id or launched.text(names.AGENT_NAME) in ("", run.agent):
        return run
    return Run(launched.text(names.AGENT_NAME), run.id, run.agent_id, run.conversation)


def _in_session(work: Work, record: Record, fact: Fact) -> Run:
    run, current = own_run(record), work.thread.run
    if current is not None and (fact.subagent or (fact.provisional_name and names.RUN_ID not in record.attributes)):
        return current
    if current is not None and fact.provisional_name and current.id == run.id:
        return current
    if fact.subagent:
        # Its caller has not been heard from, so it is known by its fallback alone.
        given = record.resource.attributes.text
        return Run(given(names.AGENT_NAME) or given(names.SERVICE_NAME) or run.agent, run.id, "", run.conversation)
    return run


def _outermost(work: Work, record: Record, ancestry: Ancestry | None) -> Run:
    trace = work.id.hex()
    run = own_run(record, trace)
    if ancestry is None or not ancestry.nested or not (outer := ancestry.outermost).name:
        return run
    conversation = outer.conversation or run.conversation
    return Run(outer.name, record.attributes.text(names.RUN_ID) or conversation or trace, outer.agent_id, conversation)


def _in_trace(work: Work, record: Record, fact: Fact, ancestry: Ancestry | None) -> Run:
    trace, current = work.id.hex(), work.thread.run
    run = _outermost(work, record, ancestry)
    if current is None:
        return run
    # The calls of a long turn go on before its root comes, and each may know only the agent or only the conversation.
    if _lacks_agent(record, ancestry):
        if run.id in (trace, current.id):
            return current
        if current.id == trace:
            return msgspec.structs.replace(run, agent=current.agent, agent_id=current.agent_id)
    if run.agent == current.agent:
        return current if run.id == trace else run
    reaches_root = ancestry is not None and not ancestry.missing
    is_outer_turn = ancestry is not None and fact.kind is Kind.TURN and not ancestry.nested
    if work.thread.run_is_provisional and run.id in (trace, current.id) and (reaches_root or is_outer_turn):
        return msgspec.structs.replace(current, agent=run.agent, agent_id=run.agent_id)
    # Another agent that works while the first one's turn is open is taken for its subagent.
    return run if reaches_root or work.thread.run_has_ended or current.id == trace else current
