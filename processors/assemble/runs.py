"""Says which run each fact counts toward, and so makes the observations that `health` reads.

A group has one run at a time, and a subagent's work counts toward its caller's. A run's first name may be provisional:
Claude Code's hooks lack the resource attributes by which the user names the agent (`claude-code/waiting.hooks`), and
the calls of a long turn are emitted before the span that names their agent. The observation that brings the real name
then says which run it `replaces`.
"""

from typing import TypeVar

from msgspec.structs import replace

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind, Role, Run
from ...collector.agents.hashing import Key
from ...collector.model.batch import Observation
from ...collector.model.records import EventRecord, Record, SpanOrEvent, SpanRecord
from ...collector.model.times import SECOND
from . import instances
from .ancestry import Tree, own_identity
from .group import Group, Stored
from .instances import InstanceReport
from .messages import Ancestry, Finished, Frozen, OtherSpan, Owner, TurnSpan, owner_of

T = TypeVar("T")

_NAMES_OF_A_RUN = (names.AGENT_NAME, names.AGENT_ID, names.CONVERSATION_ID, names.RUN_ID)


class RunState(Stored):
    run: Run | None = None
    is_provisional: bool = False
    has_ended: bool = False
    """Its outermost turn has ended, so the next agent in the trace starts a run of its own."""
    instance: Key | None = None
    """The instance that the group's spans come from. It names the run instead."""
    given: Run | None = None
    """In a session: the run that a hook's URL has named."""


class Report(Frozen, frozen=True):
    """What one record has to say to `health`."""

    facts: list[Fact]
    record: SpanOrEvent
    owner: Owner
    span: Finished | None = None
    """If the facts are those of a finished call or turn."""
    is_waiting: bool = False
    """The record waits for its ancestors, so what it says of its run is not to be trusted yet."""


def own_run(record: Record, otherwise: str = "") -> Run:
    agent, agent_id, conversation, given = record.attributes.texts(_NAMES_OF_A_RUN)
    run_id = given or conversation or otherwise or (f"{agent}/{agent_id}" if agent_id else agent)
    return Run(agent, run_id, agent_id, conversation)


def use_latest_names(observations: list[Observation]) -> None:
    """`health` takes a batch's observations in the order of their times, where one could bring an old name back."""
    if not [each for each in observations if each.replaces]:
        return
    renamed: dict[str, Run] = {}
    for each in reversed(observations):
        each.run = renamed.get(each.run.key, each.run)
        if each.replaces is not None:
            renamed[each.replaces.key] = each.run


class Runs:
    def __init__(self, state: RunState, group: Group) -> None:
        self._state = state
        self._group = group
        self._observed: list[tuple[SpanOrEvent, Observation]] = []
        self._for_instances: list[tuple[SpanOrEvent, InstanceReport]] = []
        self._seconds_heard: set[int] = set()

    @property
    def is_open(self) -> bool:
        state = self._state
        return state.instance is not None or (state.run is not None and not state.has_ended)

    def note_instance(self, instance: Key | None) -> None:
        self._state.instance = self._state.instance or instance

    def share_given_run(self, record: SpanOrEvent) -> None:
        """Managed settings can keep `exec`'s run out of Claude Code's telemetry. Its hooks still have it."""
        if self._group.is_trace or not record.facts:
            return
        if record.facts[0].provisional_name and not record.facts[0].subagent and names.RUN_ID in record.attributes:
            self._state.given = own_run(record)
        elif (given := self._state.given) and names.RUN_ID not in record.attributes:
            record.attributes[names.RUN_ID] = given.id
            if names.AGENT_NAME in record.fallbacks:
                record.attributes[names.AGENT_NAME] = given.agent

    def observe(self, report: Report) -> None:
        if report.owner.forwarded:
            return
        span = report.span
        if not (span and span.held):
            for fact in report.facts:
                self._seconds_heard.add(fact.time // SECOND)
        source = (span and span.source) or report.record
        if instance := report.owner.instance or self._state.instance:
            self._for_instances.append((source, self._for_instance(report, instance)))
        else:
            self._observed += [(source, each) for each in self._observations(report)]

    def observe_contact(self, records: list[SpanOrEvent], tree: Tree) -> None:
        """Any record shows that its run is alive, even one that is held. Once a second is often enough."""
        latest = {record.time // SECOND: record for record in records if record.facts}
        unheard = [record for second, record in latest.items() if second not in self._seconds_heard]
        if not unheard:
            return
        waiting, first_held_call = tree.held_spans(), tree.first_held_call()
        for record in unheard:
            if self._is_known(record, first_held_call):
                owner = owner_of(record.facts[0])
                contact = Fact(Kind.CONTACT, record.time, subagent=owner.subagent)
                self.observe(Report([contact], record, owner, is_waiting=record.message.span_id in waiting))

    def observe_notes(self, report: Report) -> None:
        """A record with no news for `health` may have notes, and `findings` learns their run from an observation."""
        record, owner = report.record, report.owner
        if names.NOTES in record.attributes and not (owner.instance or self._state.instance):
            run = self._in_trace(report) if self._group.is_trace else self._in_session(record, owner)
            observations = instances.observations_of(report.facts, _as_launched(run, record), record, None, held=True)
            self._observed += [(record, each) for each in observations]

    def name_outer_spans(self, released: list[Finished]) -> None:
        """A workflow above an agent is no agent, but its fallback name would pass for one. It takes its run's."""
        if self._group.is_trace and (run := self._state.run) is not None:
            for each in released:
                if names.AGENT_NAME in each.span.fallbacks and isinstance(each.meaning, OtherSpan):
                    each.span.attributes.update({names.AGENT_NAME: run.agent})

    def results(self, records: list[SpanOrEvent]) -> tuple[list[Observation], list[InstanceReport]]:
        use_latest_names([each for _, each in self._observed])
        return _as_sent(self._observed, records), _as_sent(self._for_instances, records)

    def _is_known(self, record: SpanOrEvent, first_held_call: int) -> bool:
        """Whether a record's run can be told without waiting for its ancestors."""
        if not self._group.is_trace or self._state.run or self._state.instance or names.RUN_ID in record.attributes:
            return True
        if isinstance(record, SpanRecord) and 0 < first_held_call < record.message.start_time_unix_nano:
            return False  # It may be a subagent of the agent that made that call.
        identity = own_identity(record)
        return bool(identity.name and identity.conversation)

    def _observations(self, report: Report) -> list[Observation]:
        state, is_trace = self._state, self._group.is_trace
        facts, record, owner, span = report.facts, report.record, report.owner, report.span
        earlier, former = state.run, None
        run = self._in_trace(report) if is_trace else self._in_session(record, owner)
        if run is not earlier:
            if earlier is not None and earlier != run and earlier.key != run.key:
                is_same_run = (
                    self._is_named_by_trace(earlier)
                    or (state.is_provisional and earlier.id == run.id)
                    or (owner.provisional_name and earlier.id == run.conversation)
                )
                former, state.has_ended = earlier if is_same_run else None, False
            state.run, state.is_provisional = run, owner.provisional_name or (is_trace and _lacks_agent(report))
        if span is not None:
            is_another_agent = is_trace and run.agent != record.attributes.text(names.AGENT_NAME)
            subagent = is_another_agent or _is_subagent(span)
            state.has_ended |= span.meaning.kind is Kind.TURN and not subagent
            for fact in facts:
                fact.subagent = subagent
        held = span is not None and span.held
        return instances.observations_of(facts, _as_launched(run, record), record, former, held=held)

    def _for_instance(self, report: Report, instance: Key) -> InstanceReport:
        facts, record, owner, span = report.facts, report.record, report.owner, report.span
        run = own_run(record) if owner.provisional_name else self._outermost(report)
        is_contact = span is None and facts[0].kind is Kind.CONTACT
        rank = instances.rank_of(record, run, provisional=owner.provisional_name or is_contact)
        earlier, self._state.run = self._state.run, None
        former = earlier if earlier and self._is_named_by_trace(earlier) else None
        if span is None:
            return InstanceReport(instance, facts, record, run, rank, owner.subagent, former)
        for fact in facts:
            fact.subagent = _is_subagent(span)
        meaning, turn = span.meaning, None
        if isinstance(meaning, TurnSpan) and meaning.role is Role.IS:
            is_the_instance_s_own = owner.subagent or not span.ancestry.nested
            turn = meaning if is_the_instance_s_own else None
        held, in_trace = span.held, self._group.is_trace
        return InstanceReport(instance, facts, record, run, rank, owner.subagent, former, held, in_trace, turn)

    def _is_named_by_trace(self, run: Run) -> bool:
        return run.id == self._group.id.hex()

    def _in_session(self, record: Record, owner: Owner) -> Run:
        run, current = own_run(record), self._state.run
        if current is None:
            return _caller_of(run, record) if owner.subagent else run
        names_another_run = names.RUN_ID in record.attributes and run.id != current.id
        return current if owner.subagent or (owner.provisional_name and not names_another_run) else run

    def _outermost(self, report: Report) -> Run:
        """The run of the outermost agent that is known above a record."""
        trace, ancestry = self._group.id.hex(), _ancestry(report)
        run = own_run(report.record, trace)
        if ancestry is None or not ancestry.nested or not (outer := ancestry.outermost).name:
            return run
        conversation = outer.conversation or run.conversation
        run_id = report.record.attributes.text(names.RUN_ID) or conversation or trace
        return Run(outer.name, run_id, outer.agent_id, conversation)

    def _in_trace(self, report: Report) -> Run:
        """The spans of a long turn are emitted before its root, and each may know only a part of the run's name."""
        claimed, current = self._outermost(report), self._state.run
        if current is None:
            return claimed
        if report.is_waiting and not self._state.has_ended and (claimed.agent != current.agent or _lacks_agent(report)):
            return current
        has_own_id = not self._is_named_by_trace(claimed)
        has_new_id = has_own_id and claimed.id != current.id
        if _lacks_agent(report):
            if not has_new_id:
                return current
            if self._is_named_by_trace(current):  # It brings the id that the run lacked.
                return replace(claimed, agent=current.agent, agent_id=current.agent_id)
        if claimed.agent == current.agent:
            return claimed if has_own_id else current

        # It names another agent: the run's real name, the next agent's, or a subagent's.
        ancestry, span = _ancestry(report), report.span
        sees_the_root = ancestry is not None and not ancestry.missing
        is_outer_turn = span is not None and isinstance(span.meaning, TurnSpan) and not span.ancestry.nested
        if self._state.is_provisional and not has_new_id and (sees_the_root or is_outer_turn):
            return replace(current, agent=claimed.agent, agent_id=claimed.agent_id)
        is_next_agent = sees_the_root or self._state.has_ended or self._is_named_by_trace(current)
        return claimed if is_next_agent else current


def _as_sent(results: list[tuple[SpanOrEvent, T]], records: list[SpanOrEvent]) -> list[T]:
    """Events of one time count in the order in which they were sent, though calls are observed after signals."""
    if len(results) > 1:
        positions: dict[Record, int] = {each: at for at, each in enumerate(records) if isinstance(each, EventRecord)}
        results = sorted(results, key=lambda pair: positions.get(pair[0], len(records)))
    return [result for _, result in results]


def _ancestry(report: Report) -> Ancestry | None:
    return report.span.ancestry if report.span else None


def _is_subagent(span: Finished) -> bool:
    meaning = span.meaning
    return meaning.owner.subagent or (span.ancestry.nested and meaning.kind is Kind.TURN)


def _lacks_agent(report: Report) -> bool:
    ancestry = _ancestry(report)
    if ancestry is not None and ancestry.nameless_caller:
        return True
    return names.AGENT_NAME in report.record.fallbacks and not (ancestry and ancestry.outermost.name)


def _caller_of(subagent: Run, record: Record) -> Run:
    """A caller that has not been heard from is known only by the name of its process."""
    given = record.resource.attributes.text
    return Run(
        given(names.AGENT_NAME) or given(names.SERVICE_NAME) or subagent.agent, subagent.id, "", subagent.conversation
    )


def _as_launched(run: Run, record: Record) -> Run:
    """A process that `exec` started as one run of one agent is that run, whatever its agents call themselves."""
    launched = record.resource.attributes
    if launched.text(names.RUN_ID) != run.id or launched.text(names.AGENT_NAME) in ("", run.agent):
        return run
    return Run(launched.text(names.AGENT_NAME), run.id, run.agent_id, run.conversation)
