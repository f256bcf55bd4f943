"""The `agent.health` record: what `health` writes, and what exporters and commands read."""

from collections.abc import Iterator
from enum import StrEnum
from typing import Self

import msgspec

from ...model.attributes import Attributes, Value
from ...model.batch import Batch
from ...model.records import EventRecord
from .. import names

PREFIX = "agent.health."
RUNS_GAUGE = "agent.health.runs"
STATE = "agent.health.state"


class HealthState(StrEnum):
    """In the order in which a person should look at them."""

    FALSE_SUCCESS = "false_success"
    STUCK = "stuck"
    UNREACHABLE = "unreachable"
    WAITING = "waiting"
    WORKING = "working"
    UNCERTAIN = "uncertain"
    COMPLETED = "completed"


class Reason(StrEnum):
    EXITED = "exited"
    HEARTBEAT_MISSED = "heartbeat_missed"
    UNTYPED_WAIT = "untyped_wait"
    DEPENDENCY = "dependency"
    OUTCOME_PASSED = "outcome_passed"
    OUTCOME_FAILED = "outcome_failed"
    UNVERIFIED_CLAIM = "unverified_claim"
    OVERDUE_WAIT = "overdue_wait"
    REPEATING = "repeating"
    TURN_FAILED = "turn_failed"
    PROGRESS_UNKNOWN = "progress_unknown"
    PROGRESS_REGRESSED = "progress_regressed"
    PROGRESS = "progress"
    PROVIDER_ERRORS = "provider_errors"
    NO_PROGRESS = "no_progress"
    WINDOW_OPEN = "window_open"
    SILENT = "silent"


class Response(StrEnum):
    NONE = "none"
    CHECK_RUNTIME = "check_runtime"
    COLLECT_EVIDENCE = "collect_evidence"
    NOTIFY_OWNER = "notify_owner"
    REOPEN = "reopen"
    RETRY_ONCE = "retry_once"


class Confidence(StrEnum):
    HIGH = "high"
    LOW = "low"


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    UNKNOWN = "unknown"


class Cause(StrEnum):
    """Why an incident opened."""

    STUCK = "stuck"
    FALSE_SUCCESS = "false_success"
    UNREACHABLE = "unreachable"
    COST = "cost"
    BUDGET = "budget"


class Transition(StrEnum):
    OPENED = "opened"
    CLOSED = "closed"


class Resolution(StrEnum):
    """Why an incident closed."""

    PROGRESS = "progress"
    OUTCOME_PASSED = "outcome_passed"
    CONTACT = "contact"
    ENDED = "ended"
    DISMISSED = "dismissed"
    EXPIRED = "expired"


_IDENTITY = {
    "agent": names.AGENT_NAME,
    "agent_id": names.AGENT_ID,
    "conversation": names.CONVERSATION_ID,
    "run": names.RUN_ID,
}
_GROUPS = ("contact", "cost", "dependency", "incident", "progress", "replaces", "run", "steer", "version")


def _attribute_name(field: str) -> str:
    """`cost_per_progress` is `agent.health.cost.per_progress`."""
    if field in _IDENTITY:
        return _IDENTITY[field]
    return PREFIX + (field.replace("_", ".", 1) if field.partition("_")[0] in _GROUPS else field)


class HealthRecord(msgspec.Struct, kw_only=True, rename=_attribute_name):
    """The record's attributes. Durations are seconds, and times RFC 3339. What is None or empty is left out."""

    agent: str = ""
    agent_id: str = ""
    conversation: str = ""
    run: str

    state: HealthState
    previous_state: HealthState | None = None
    reason: Reason
    response: Response = Response.NONE
    contract: str = ""
    window: float = 0
    alert: bool = False

    incident_id: str = ""
    """The incident that this record opens or closes; else the open one, which may outlast its alert."""
    incident_cause: Cause | None = None
    incident_transition: Transition | None = None
    incident_resolution: Resolution | None = None

    confidence: Confidence = Confidence.HIGH
    source: tuple[str, ...] = ()
    contact_age: float = 0
    progress_delta: float = 0
    progress_age: float | None = None
    dependency_id: str = ""
    dependency_reason: str = ""
    dependency_owner: str = ""
    dependency_since: str = ""
    dependency_due: str = ""
    outcome: Outcome = Outcome.UNKNOWN

    cost_usd: float | None = None
    """Like the other sums of dollars, None until a model call with a price has arrived."""
    cost_tokens: int = 0
    cost_calls: int = 0
    cost_per_progress: float | None = None
    cost_since_progress: float | None = None
    cost_over_limit: bool = False
    cost_budget: float | None = None
    """The contract's `max_cost`."""
    cost_over_budget: bool | None = None
    run_age: float = 0
    run_started: str = ""
    """By the sender's clock or the collector's, whichever is earlier. `run_age` counts only watched time."""
    run_cost: float | None = None
    """Dollars since the run began."""
    run_looped: bool | None = None
    steer_attempts: int | None = None
    """How often it was sent back to work. None unless its contract has `steer`."""
    steer_limit: int | None = None

    evidence: tuple[str, ...] = ()
    replaces_agent: str = ""
    replaces_run: str = ""
    """On the first record after a merge: the name under which earlier records reported this run."""

    version_adapter: str = ""
    version_progress: str = ""
    version_outcome: str = ""
    version_classifier: str = ""

    @property
    def has_open_incident(self) -> bool:
        """It may outlast its alert. A record that closes one is followed by another if more are open."""
        return bool(self.incident_id) and self.incident_transition is not Transition.CLOSED

    @property
    def needs_attention(self) -> bool:
        if self.incident_resolution is Resolution.EXPIRED:
            return False
        return self.alert or self.has_open_incident or self.state is HealthState.WAITING

    def attributes(self) -> dict[str, Value]:
        return {key: value for key, value in msgspec.to_builtins(self).items() if value not in (None, "", ())}

    @classmethod
    def read(cls, attributes: Attributes) -> Self | None:
        """None if these are not a health record's attributes."""
        try:
            return msgspec.convert(dict(attributes.items()), cls)
        except msgspec.ValidationError:
            return None


def health_records(batch: Batch) -> Iterator[tuple[EventRecord, HealthRecord]]:
    for event in batch.events:
        if event.message.event_name == names.HEALTH_EVENT and (record := HealthRecord.read(event.attributes)):
            yield event, record
