"""A run as it is stored: its evidence, and what has been said and asked about it."""

import msgspec

from ...collector.agents import names
from ...collector.agents.facts import Kind, Run
from ...collector.agents.health.record import Cause, HealthState, Reason
from ...collector.model.batch import Observation
from ...collector.model.records import Resource, SpanRecord
from .evidence import Evidence, Moment

_MAX_SOURCES = 8
_MAX_RESOURCE_BYTES = 4096


class Incident(msgspec.Struct, frozen=True, gc=False):
    id: str
    cause: Cause


class Verdict(msgspec.Struct, frozen=True, gc=False):
    """When any of this changes, a record is written."""

    state: HealthState
    reason: Reason
    alert: bool
    contract: str
    wait: str
    notes: tuple[str, ...]


class Check(msgspec.Struct, omit_defaults=True, gc=False):
    """The latest run of a contract's probes."""

    process: str = ""
    """While it is under way, the process that runs it."""
    asked_at: int = 0
    finished_at: int = 0


class Tracked(msgspec.Struct, omit_defaults=True, gc=False):
    run: Run
    first_at: int
    evidence: Evidence = msgspec.field(default_factory=Evidence)
    met: list[str] = []
    """The contracts' conditions that its records have met."""

    sources: list[str] = []
    resource: bytes = b""
    trace_id: bytes = b""
    parent_id: bytes = b""
    span_id: bytes = b""
    contact_wall: int = 0
    listed_at: int = 0
    """Its place in the list of runs by last contact."""

    judged_at: int = 0
    verdict: Verdict | None = None
    told_at: int = 0
    records: int = 0
    has_news: bool = False
    """There was contact since the last record."""
    is_final: bool = False
    """Its closing record is written, and nothing has happened since."""
    replaces: Run | None = None

    causes: list[Cause] = []
    """Those that held at the last judgement."""
    incidents: list[Incident] = []
    outcome_check: Check = msgspec.field(default_factory=Check)
    progress_check: Check = msgspec.field(default_factory=Check)

    def note(self, observation: Observation, now: Moment) -> None:
        """Remember where the evidence came from, so that the record can point there."""
        fact, record = observation.fact, observation.record
        self.has_news, self.is_final = True, False
        if not (observation.held and self.contact_wall):
            self.contact_wall = max(self.contact_wall, now.wall)
        if record.source and record.source not in self.sources and len(self.sources) < _MAX_SOURCES:
            self.sources = sorted([*self.sources, record.source])
        is_call = fact.kind is Kind.MODEL or fact.kind is Kind.TOOL
        if (is_call and not fact.provisional_name) or not self.resource:
            self.resource = _packed(record.resource)

        if self.trace_id and (fact.aside or fact.time < self.evidence.work_time):
            return
        if (trace_id := record.message.trace_id) and (is_call or trace_id != self.trace_id):
            self.trace_id = trace_id
            self.span_id = self.parent_id = record.message.span_id
            if is_call and isinstance(record, SpanRecord):
                self.parent_id = record.message.parent_span_id or self.span_id


def _packed(resource: Resource) -> bytes:
    packed = resource.message.SerializeToString()
    if len(packed) <= _MAX_RESOURCE_BYTES:
        return packed
    return Resource.of(
        {names.SERVICE_NAME: resource.attributes.text(names.SERVICE_NAME)[:256]}
    ).message.SerializeToString()
