"""A run's state as the pages group it. It sets apart what a person would not call `uncertain`, or still `stuck`."""

from enum import StrEnum

from ...collector.agents.health.record import HealthRecord, HealthState, Reason, Resolution

_ALERTING = (HealthState.FALSE_SUCCESS, HealthState.STUCK, HealthState.UNREACHABLE)


class Status(StrEnum):
    """In the order in which a person should look at them. The values are stored, and stand in URLs."""

    FALSE_SUCCESS = "false_success"
    STUCK = "stuck"
    UNREACHABLE = "unreachable"
    OVERSPENDING = "overspending"
    WAITING = "waiting"
    WORKING = "working"
    UNCERTAIN = "uncertain"
    ENDED = "ended"
    COMPLETED = "completed"
    DISMISSED = "dismissed"
    EXPIRED = "expired"

    @classmethod
    def of(cls, record: HealthRecord) -> "Status":
        if record.incident_resolution is Resolution.EXPIRED and not record.replaces_run:
            return cls.EXPIRED
        if record.alert:
            return cls(record.state.value) if record.state in _ALERTING else cls.OVERSPENDING
        if record.has_open_incident and record.incident_cause:
            return cls(record.incident_cause.value) if record.incident_cause in _ALERTING else cls.OVERSPENDING
        if record.state in _ALERTING:
            return cls.DISMISSED
        if record.reason is Reason.UNVERIFIED_CLAIM:
            return cls.ENDED
        return cls(record.state.value)

    @property
    def label(self) -> str:
        return self.replace("_", " ").capitalize()


NEEDS_ATTENTION = (Status.FALSE_SUCCESS, Status.STUCK, Status.UNREACHABLE, Status.OVERSPENDING, Status.WAITING)
NEEDS_ATTENTION_SQL = f"status IN ({', '.join(repr(status.value) for status in NEEDS_ATTENTION)})"
