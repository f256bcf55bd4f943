"""A run as it is stored: its evidence, its incidents, and what has been reported of it."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec import field

from ...collector.agents.facts import Run
from ...collector.agents.health.record import Cause, HealthRecord, HealthState, Reason, Resolution
from ...collector.model.times import SECOND
from ...collector.plugins.state import State
from .evidence import Evidence
from .inputs import ModelCall, ToolCall, Update
from .signals import ClockTime, Moment, SenderTime, Stored

RUNS = "run:"
RECORDS = "record:"
"""Each run's latest record, for `agentcol status`."""
BY_CONTACT = "contact:"
_TOTAL = "total"
_MAX_ADAPTERS = 8
_CLOSED_BY = {
    Cause.STUCK: Resolution.PROGRESS,
    Cause.COST: Resolution.PROGRESS,
    Cause.FALSE_SUCCESS: Resolution.OUTCOME_PASSED,
    Cause.UNREACHABLE: Resolution.CONTACT,
    Cause.BUDGET: Resolution.DISMISSED,
}


class Incident(msgspec.Struct, frozen=True, gc=False):
    id: str
    cause: Cause


class IncidentChange(NamedTuple):
    incident: Incident
    resolution: Resolution | None = None
    """None where it opens."""


class Incidents(Stored):
    """An incident opens when its cause comes to hold, and closes only when the evidence changes.

    A run has at most one open incident for each kind of evidence that would close it. So a run that loops, then claims
    a false success and then dies has three, and its owner hears of each.
    """

    open: list[Incident] = field(default_factory=list[Incident])
    causes: list[Cause] = field(default_factory=list[Cause])
    """Those that held at the last judgement."""
    dismissed: list[Cause] = field(default_factory=list[Cause])
    """Of those, the ones that a person has dismissed. They raise no alert until they have ceased and come back."""

    @property
    def alert(self) -> bool:
        return bool(self.causes) and any(cause not in self.dismissed for cause in self.causes)

    def review(self, causes: list[Cause], evidence: Evidence, new_id: Callable[[Cause], str]) -> list[IncidentChange]:
        changes: list[IncidentChange] = []
        for incident in tuple(self.open):
            if resolution := _resolution(incident, causes, evidence):
                self.open.remove(incident)
                changes.append(IncidentChange(incident, resolution))
        for cause in causes:
            if cause not in self.causes and self._open_for(cause) is None:
                self.open.append(Incident(new_id(cause), cause))
                changes.append(IncidentChange(self.open[-1]))
        self.causes = causes
        self.dismissed = [cause for cause in self.dismissed if cause in causes]
        return changes

    def dismiss(self, ids: list[str]) -> list[IncidentChange]:
        closed = [incident for incident in self.open if incident.id in ids]
        for incident in closed:
            self.open.remove(incident)
            self.dismissed += (cause for cause in self.causes if _CLOSED_BY[cause] is _CLOSED_BY[incident.cause])
        return [IncidentChange(incident, Resolution.DISMISSED) for incident in closed]

    def current(self) -> Incident | None:
        """The one that the alert is about, else the latest."""
        alerting = (incident for cause in self.causes if (incident := self._open_for(cause)))
        return next(alerting, self.open[-1] if self.open else None)

    def merge(self, other: "Incidents") -> list[IncidentChange]:
        """Take over another run's incidents. Those of a kind that this run has already expire, and are returned."""
        duplicates = [incident for incident in other.open if self._open_for(incident.cause)]
        self.open += [incident for incident in other.open if incident not in duplicates]
        return [IncidentChange(incident, Resolution.EXPIRED) for incident in duplicates]

    def _open_for(self, cause: Cause) -> Incident | None:
        return next((incident for incident in self.open if _CLOSED_BY[incident.cause] is _CLOSED_BY[cause]), None)


def _resolution(incident: Incident, causes: list[Cause], evidence: Evidence) -> Resolution | None:
    if incident.cause is Cause.BUDGET:  # Nothing that the run does gives the money back.
        return None
    usual = _CLOSED_BY[incident.cause]
    still_holds = any(_CLOSED_BY[cause] is usual for cause in causes)
    # Only contact can make a run reachable again, so that needs no further test.
    if not still_holds and (usual is Resolution.CONTACT or (usual is Resolution.PROGRESS and evidence.just_advanced)):
        return usual
    if evidence.just_passed:
        return Resolution.OUTCOME_PASSED
    return Resolution.ENDED if evidence.just_exited and incident.cause is Cause.STUCK and not still_holds else None


class Source(Stored):
    """Where the evidence came from, so that the record can point there."""

    adapters: list[str] = field(default_factory=list[str])
    resource: bytes = b""
    trace_id: bytes = b""
    span_id: bytes = b""
    parent_id: bytes = b""
    who: dict[str, str] = field(default_factory=dict[str, str])
    start_wall: int = 0
    contact_wall: int = 0

    def note(self, update: Update, wall: int, *, is_late: bool) -> None:
        origin, is_call = update.origin, isinstance(update.event, (ModelCall, ToolCall))
        self.who |= origin.who
        self.start_wall = min(self.start_wall or wall, update.time or wall)
        if wall > self.contact_wall and not (update.held and self.contact_wall):
            self.contact_wall = wall
        if origin.adapter and origin.adapter not in self.adapters and len(self.adapters) < _MAX_ADAPTERS:
            self.adapters = sorted([*self.adapters, origin.adapter])
        if (is_call and origin.knows_agent) or not self.resource:
            self.resource = origin.resource
        if self.trace_id and (update.aside or is_late):
            return
        if origin.trace_id and (is_call or origin.trace_id != self.trace_id):
            self.trace_id, self.span_id = origin.trace_id, origin.span_id
            self.parent_id = origin.parent_id if is_call else origin.span_id

    def merge(self, other: "Source") -> None:
        self.adapters = sorted({*self.adapters, *other.adapters})
        self.who = other.who | self.who
        self.start_wall = min(self.start_wall, other.start_wall)


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """When any of this changes, a record is written."""

    state: HealthState
    reason: Reason
    alert: bool
    contract: str
    wait: str
    notes: tuple[str, ...]


class Reported(Stored):
    """What the run's records have said so far."""

    verdict: Verdict | None = None
    at: ClockTime = 0
    count: int = 0
    has_news: bool = False
    """There was contact since the last record."""
    is_final: bool = False
    """The record for the collector's stop is written, and nothing has happened since."""
    replaces: Run | None = None
    """A former name, which the next record gives."""


class ProbeRun(Stored):
    """The latest run of one kind of probe."""

    process: str = ""
    """While it is under way, the process that runs it."""
    asked_at: ClockTime = 0
    finished_at: ClockTime = 0


class Stop(Stored):
    """An agent waits at its stop for the check."""

    ticket: bytes
    time: SenderTime
    process: str


class Steering(Stored):
    attempts: int = 0
    stop: Stop | None = None
    claim_sent_back: int = 0
    """The number of the claim that the latest attempt answered, while the agent can still act on it."""


class TrackedRun(Stored):
    run: Run
    first_at: ClockTime
    judged_at: ClockTime = 0
    listed_at: ClockTime = 0
    """Its place in the list of runs by last contact."""
    has_looped: bool = False
    to_dismiss: list[str] = field(default_factory=list[str])
    """Ids of incidents, which `agentcol dismiss` writes here for the next judgement."""
    conditions: tuple[str, ...] = ()
    """The conditions of contracts that any of its records has met."""
    evidence: Evidence = field(default_factory=Evidence)
    incidents: Incidents = field(default_factory=Incidents)
    source: Source = field(default_factory=Source)
    reported: Reported = field(default_factory=Reported)
    outcome_probe: ProbeRun = field(default_factory=ProbeRun)
    progress_probe: ProbeRun = field(default_factory=ProbeRun)
    steering: Steering = field(default_factory=Steering)

    def identify(self, update: Update) -> None:
        """Take what an update knows of the run's identity, by which its contract is chosen."""
        if (run := update.run) != (known := self.run):
            self.run = Run(run.agent, run.id, run.agent_id or known.agent_id, run.conversation or known.conversation)
        if update.conditions:
            self._add_conditions(update.conditions)

    def note_contact(self, update: Update, now: Moment) -> None:
        self.reported.has_news = True
        self.source.note(update, now.wall, is_late=update.time < self.evidence.claim.work_time)

    def renamed(self, run: Run) -> "TrackedRun":
        reported = msgspec.structs.replace(self.reported, verdict=None)
        return msgspec.structs.replace(
            self, run=run, reported=reported, outcome_probe=ProbeRun(), progress_probe=ProbeRun()
        )

    def merge(self, other: "TrackedRun") -> None:
        """All but the incidents, of which the judge must report some first."""
        self.first_at = min(self.first_at, other.first_at)
        self.has_looped |= other.has_looped
        self.to_dismiss += other.to_dismiss
        self.steering.attempts += other.steering.attempts
        self.steering.stop = self.steering.stop or other.steering.stop
        self._add_conditions(other.conditions)
        self.evidence.merge(other.evidence)
        self.source.merge(other.source)

    def _add_conditions(self, conditions: tuple[str, ...]) -> None:
        self.conditions = tuple(dict.fromkeys(self.conditions + conditions))


class _Total(msgspec.Struct, gc=False):
    runs: int = 0


class Runs:
    """The runs of one partition, in the processor's state."""

    def __init__(self, state: State) -> None:
        self._state = state
        self.has_grown = False

    def __len__(self) -> int:
        return (self._state.get(_TOTAL, _Total) or _Total()).runs

    def get(self, key: str) -> TrackedRun | None:
        return self._state.get(RUNS + key, TrackedRun)

    def add(self, tracked: TrackedRun) -> TrackedRun:
        self.has_grown = True
        self._state.put(_TOTAL, _Total(len(self) + 1))
        self._state.put(RUNS + tracked.run.key, tracked)
        self.list_by_contact(tracked)
        return tracked

    def put(self, tracked: TrackedRun, due: int) -> None:
        if tracked.evidence.contact.at - tracked.listed_at > SECOND:
            self._state.delete(_listing(tracked))
            self.list_by_contact(tracked)
        self._state.put(RUNS + tracked.run.key, tracked, due)

    def put_record(self, run: Run, record: HealthRecord) -> None:
        self._state.put(RECORDS + run.key, record)

    def remove(self, tracked: TrackedRun) -> None:
        self._state.put(_TOTAL, _Total(len(self) - 1))
        for key in (RUNS + tracked.run.key, RECORDS + tracked.run.key, _listing(tracked)):
            self._state.delete(key)

    def make_all_due(self, due: int) -> None:
        for key in self._state.keys(RUNS):
            self._state.reschedule(key, due)

    def silent_longest(self, count: int) -> list[str]:
        return [key.split(":", 2)[2] for key in self._state.keys(BY_CONTACT, limit=count)]

    def list_by_contact(self, tracked: TrackedRun) -> None:
        tracked.listed_at = tracked.evidence.contact.at or tracked.first_at
        self._state.put(_listing(tracked), True)


def _listing(tracked: TrackedRun) -> str:
    return f"{BY_CONTACT}{tracked.listed_at:020}:{tracked.run.key}"
