"""The `findings` processor."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import msgspec
from msgspec.structs import replace
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_WARN, LogRecord
from opentelemetry.proto.resource.v1 import resource_pb2

from ...collector.agents import names
from ...collector.agents.facts import Decision, Kind, Run
from ...collector.agents.findings import SCOPE, Approval, Finding, FindingKind
from ...collector.agents.hashing import Key
from ...collector.model.attributes import stringify
from ...collector.model.batch import Batch, Observation
from ...collector.model.records import EventRecord, Record, Resource, Scope, SpanOrEvent, SpanRecord
from ...collector.plugins.components import Context, FindCredentials, Processor, Step
from ...collector.transcripts.reader import SCOPE as TRANSCRIPT_SCOPE
from . import notes
from .actions import BYPASSED, rules_of
from .config import FindingsConfig
from .notes import Note
from .runs import LONGEST_WAIT, MOST_FINDINGS, RunFindings, Sighting
from .secrets import call_of, secrets_in
from .shell import TooLargeError

_RUNS = "run/"
_RUNS_AT_ONCE = 200
_WHO = dict(zip(("user", "team", "host", "repo"), names.WHO, strict=True))
_LONGEST_NAME = 256


class Seen(msgspec.Struct):
    """For a run's partition: sightings, or all that was kept under the run's former name."""

    found: RunFindings


class Activity(msgspec.Struct, omit_defaults=True, gc=False):
    """For a run's partition: the run's share of a batch. It holds values, so that the records need not follow."""

    run: Run
    sightings: list[Sighting] = []
    answers: list[tuple[Key, ...]] = []
    denials: list[tuple[str, str, tuple[Key, ...]]] = []
    """The tool, the id and the keys of each denied call that has no notes."""
    who: dict[str, str] | None = None
    resource: bytes = b""


class Renamed(msgspec.Struct):
    """For the partition of a run's former name. New sightings go that way too, to come after the earlier ones."""

    former: Run
    run: Run
    record: SpanOrEvent
    sightings: list[Sighting]


class Findings(Processor[FindingsConfig]):
    """Reports leaked credentials and risky tool calls as `agent.finding` events, without their content."""

    Config = FindingsConfig
    needs = ("redact", "assemble")
    inspects = True
    remembers = True
    uses_clock = True
    messages = (Seen, Activity, Renamed)
    safe_to_repeat = True  # Notes leave their records last of all.

    def __init__(self, config: FindingsConfig, context: Context) -> None:
        super().__init__(config, context)
        self._rules = rules_of(config)

    def inspect(self, records: Sequence[Record], find: FindCredentials) -> Mapping[Record, str]:
        found: defaultdict[Record, list[Note]] = defaultdict(list)
        for record, note in secrets_in(records, find) if self.config.secrets else ():
            found[record].append(note)
        for record in records:
            keys = record.attributes.keys()
            if names.TOOL_NAME in keys or names.TOOL_ARGUMENTS in keys:
                for note in self._actions(record):
                    found[record].append(note)
            if names.PERMISSIONS_BYPASSED in keys and self.config.actions.permissions_bypassed:
                found[record].append(Note(FindingKind.ACTION, BYPASSED, BYPASSED))
        return {record: notes.written(each[: MOST_FINDINGS + 1]) for record, each in found.items()}

    def key_of(self, item: Record | Observation) -> None:
        """Records stay where they are, and what concerns a run is sent there."""

    def process(self, batch: Batch, step: Step) -> None:
        by_run: defaultdict[str, list[Observation]] = defaultdict(list)
        for each in batch.observations:
            by_run[each.run.key].append(each)
        noted = [record for record in (*batch.spans, *batch.events) if names.NOTES in record.attributes]
        observed = {each.record: each for each in batch.observations} if noted else {}
        sightings: defaultdict[str, list[Sighting]] = defaultdict(list)
        afterwards: list[tuple[str, Seen | Renamed]] = []
        for record in noted:
            if observation := observed.get(record):
                sightings[observation.run.key] += self._sightings(record, _is_provisional(observation))
            else:
                run = _own_run(record)
                afterwards.append((run.key, Seen(RunFindings(run, waiting=self._sightings(record, lacks_who=False)))))
        for each in batch.observations:
            if former := each.replaces:
                afterwards.append((former.key, Renamed(former, each.run, each.record, sightings.pop(each.run.key, []))))
        events: list[EventRecord] = []
        for key, each in by_run.items():
            if not step.owns(key):
                step.send(key, _activity(each, sightings[key]))
            elif sightings[key] or any(map(_is_answer, each)) or _has_waiting(key, step):
                events += self._follow(_activity(each, sightings[key]), step)
        # These follow each run's activity, whether that was taken here or is on its way.
        for key, message in afterwards:
            step.send(key, message)
        for record in noted:
            record.attributes.remove((names.NOTES,))
        batch.events += events

    def receive(self, messages: list[Seen | Activity | Renamed], batch: Batch, step: Step) -> None:
        for message in messages:
            if isinstance(message, Activity):
                if message.sightings or message.answers or _has_waiting(message.run.key, step):
                    batch.events += self._follow(message, step)
            elif isinstance(message, Seen):
                run = message.found.run
                kept = step.state.get(_RUNS + run.key, RunFindings) or RunFindings(run)
                kept.merge(message.found, step.clock)
                kept.touch(step.clock)
                batch.events += self._release(kept, step)
            elif (former := step.state.get(_RUNS + message.former.key, RunFindings)) or message.sightings:
                step.state.delete(_RUNS + message.former.key)
                former = former or RunFindings(message.former)
                former.waiting += message.sightings
                former.note_who(_who(message.record), _resource(message.record))
                step.send(message.run.key, Seen(replace(former, run=message.run)))

    def tick(self, batch: Batch, step: Step) -> None:
        for key in step.page(_RUNS) if step.closing else step.state.due(step.clock, limit=_RUNS_AT_ONCE):
            if kept := step.state.get(key, RunFindings):
                batch.events += self._release(kept, step)
                if kept.due <= step.clock:
                    step.state.delete(key)

    def _actions(self, record: Record) -> Iterator[Note]:
        call = call_of(record)
        for name, matches in self._rules.items():
            try:
                for subject in matches(call):
                    yield Note(FindingKind.ACTION, name, self.context.hasher.key(name, subject).hex())
                    break
            except TooLargeError:
                self.context.stats.problem(self.context.id, "a command was too long or too nested to be checked")

    def _sightings(self, record: SpanOrEvent, lacks_who: bool) -> list[Sighting]:
        try:
            found = notes.read(record)
        except msgspec.MsgspecError:
            self.context.stats.problem(self.context.id, f"dropped `{names.NOTES}` that it could not read")
            return []
        text, message = record.attributes.text, record.message
        tool, call = text(names.TOOL_NAME)[:_LONGEST_NAME], text(names.TOOL_CALL_ID)
        imported = record.scope.name.startswith(TRANSCRIPT_SCOPE)
        # Each record of a call may have had its arguments, and one may have abridged them.
        distinct = {note.subject if note.kind is FindingKind.SECRET else note.rule: note for note in reversed(found)}
        where = record.time, _resource(record), message.trace_id, message.span_id
        keys, who = (self.context.hasher.key(call), message.span_id), _who(record)
        sightings: list[Sighting] = []
        for note in reversed(distinct.values()):
            finding = Finding(kind=note.kind, rule=note.rule, tool=tool, call=call[:_LONGEST_NAME], imported=imported)
            if note.kind is FindingKind.SECRET:
                finding = replace(finding, tag=note.subject, place=note.place, **who)
            else:
                finding = replace(finding, approval=_approval(record), **who)
            sightings.append(Sighting(finding, note.subject, *where, keys, lacks_who))
        return sightings

    def _follow(self, activity: Activity, step: Step) -> list[EventRecord]:
        """Most runs have nothing to find. They do not come here, and are never stored."""
        kept = step.state.get(_RUNS + activity.run.key, RunFindings) or RunFindings(activity.run)
        kept.run = activity.run
        for keys in activity.answers:
            kept.note_answer(keys)
        if not all(kept.add(each, step.clock) for each in sorted(activity.sightings, key=lambda each: each.time)):
            self.context.stats.problem(
                self.context.id, f"a run has over {MOST_FINDINGS} findings; the rest are left out"
            )
        for tool, call, keys in activity.denials:
            kept.note_denial(tool, call, keys, step.clock)
        if activity.who is not None:
            kept.note_who(activity.who, activity.resource)
        kept.touch(step.clock)
        return self._release(kept, step)

    def _release(self, kept: RunFindings, step: Step) -> list[EventRecord]:
        ready = kept.release(step.clock, closing=step.closing)
        step.state.put(_RUNS + kept.run.key, kept, due=kept.due)
        return [self._event(each, kept.run) for each in ready]

    def _event(self, sighting: Sighting, run: Run) -> EventRecord:
        # An import of a session that was also seen live gives the same ids. Without the letter, a gateway's `redact`
        # could take one for a card number.
        id = "f" + self.context.hasher.key(run.conversation or run.key, sighting.identity).hex()
        finding = replace(sighting.finding, id=id, agent=run.agent, run=run.id, session=run.conversation)
        log = LogRecord(
            time_unix_nano=sighting.time,
            observed_time_unix_nano=sighting.time,
            event_name=names.FINDING_EVENT,
            severity_number=SEVERITY_NUMBER_WARN,
            severity_text="WARN",
            trace_id=sighting.trace_id,
            span_id=sighting.span_id,
        )
        log.body.string_value = finding.summary("the user")
        event = EventRecord(log, Resource(resource_pb2.Resource.FromString(sighting.resource)), Scope.named(SCOPE))
        event.attributes.update(finding.attributes())
        return event


def _has_waiting(run_key: str, step: Step) -> bool:
    """A run with nothing waiting is due only when it expires, so mostly no run need be read."""
    due = step.state.earliest_due()
    kept = due is not None and due <= step.clock + LONGEST_WAIT and step.state.get(_RUNS + run_key, RunFindings)
    return bool(kept and kept.waiting)


def _activity(observations: list[Observation], sightings: list[Sighting]) -> Activity:
    activity = Activity(observations[-1].run, sightings)
    for each in observations:
        fact, record = each.fact, each.record
        if fact.decision is None:
            continue
        if _is_answer(each):
            parent = (record.message.parent_span_id,) if isinstance(record, SpanRecord) else ()
            activity.answers.append(tuple(filter(None, (*fact.keys, *parent))))
        elif fact.kind is Kind.TOOL and fact.decision is Decision.DENIED and names.NOTES not in record.attributes:
            text = record.attributes.text
            activity.denials.append((text(names.TOOL_NAME), text(names.TOOL_CALL_ID), fact.keys))
    if record := next((each.record for each in observations if _knows_who(each)), None):
        activity.who, activity.resource = _who(record), _resource(record)
    return activity


def _own_run(record: SpanOrEvent) -> Run:
    """For a record that `assemble` has not observed."""
    text = record.attributes.text
    agent, conversation = text(names.AGENT_NAME), text(names.CONVERSATION_ID)
    agent_id, trace = text(names.AGENT_ID), record.message.trace_id.hex()
    run = text(names.RUN_ID) or conversation or trace or (f"{agent}/{agent_id}" if agent_id else agent)
    return Run(agent, run, agent_id, conversation)


def _who(record: Record) -> dict[str, str]:
    return {field: stringify(record.lookup(key))[:_LONGEST_NAME] for field, key in _WHO.items()}


def _resource(record: Record) -> bytes:
    return record.resource.message.SerializePartialToString()


def _approval(record: Record) -> Approval:
    decision = record.attributes.text(names.APPROVAL_DECISION)
    if Decision.DENIED in (decision, record.attributes.text(names.ERROR_TYPE)):
        return Approval.DENIED
    return Approval.UNANSWERED if decision == Decision.PENDING else Approval.NONE


def _is_answer(observation: Observation) -> bool:
    return observation.fact.kind is Kind.APPROVAL and observation.fact.decision in (Decision.APPROVED, Decision.DENIED)


def _is_provisional(observation: Observation) -> bool:
    return any(fact.provisional_name for fact in (observation.fact, *observation.record.facts))


def _knows_who(observation: Observation) -> bool:
    """A span that was built has no facts, and may be a hook's alone."""
    return bool(observation.record.facts) and not _is_provisional(observation)
