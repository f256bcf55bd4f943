"""An incident opens when its cause comes to hold, and closes only when the evidence changes.

A run has at most one open incident for each kind of evidence that would close it. So a run that loops, then claims a
false success and then dies has three, and its owner hears of each.
"""

from collections.abc import Callable
from typing import NamedTuple

from ...collector.agents.health.record import Cause, HealthState, Resolution
from .tracked import Incident, Tracked

_CAUSES = {
    HealthState.STUCK: Cause.STUCK,
    HealthState.FALSE_SUCCESS: Cause.FALSE_SUCCESS,
    HealthState.UNREACHABLE: Cause.UNREACHABLE,
}
_CURES = {
    Cause.STUCK: Resolution.PROGRESS,
    Cause.COST: Resolution.PROGRESS,
    Cause.FALSE_SUCCESS: Resolution.OUTCOME_PASSED,
    Cause.UNREACHABLE: Resolution.CONTACT,
}


class Change(NamedTuple):
    incident: Incident
    resolution: Resolution | None = None
    """None where it opens."""


def causes(state: HealthState, over_cost_limit: bool) -> list[Cause]:
    found = [_CAUSES[state]] if state in _CAUSES else []
    return [*found, Cause.COST] if over_cost_limit else found


def review(tracked: Tracked, holding: list[Cause], new_id: Callable[[Tracked, Cause], str]) -> list[Change]:
    evidence = tracked.evidence
    changes: list[Change] = []
    for incident in tuple(tracked.incidents):
        if resolution := _resolution(incident, holding, evidence.just_advanced, evidence.just_passed):
            tracked.incidents.remove(incident)
            changes.append(Change(incident, resolution))
    for cause in holding:
        if cause not in tracked.causes and _open_for(tracked, cause) is None:
            tracked.incidents.append(Incident(new_id(tracked, cause), cause))
            changes.append(Change(tracked.incidents[-1]))
    tracked.causes = holding
    evidence.just_advanced = evidence.just_passed = False
    return changes


def current(tracked: Tracked) -> Incident | None:
    """The one that the alert is about, else the latest."""
    alerting = (incident for cause in tracked.causes if (incident := _open_for(tracked, cause)))
    return next(alerting, tracked.incidents[-1] if tracked.incidents else None)


def adopt(tracked: Tracked, other: Tracked) -> list[Change]:
    """Take over another run's incidents. Those that this run has already cannot go on."""
    doubles = [incident for incident in other.incidents if _open_for(tracked, incident.cause)]
    tracked.incidents += [incident for incident in other.incidents if incident not in doubles]
    return [Change(incident, Resolution.EXPIRED) for incident in doubles]


def _open_for(tracked: Tracked, cause: Cause) -> Incident | None:
    return next((incident for incident in tracked.incidents if _CURES[incident.cause] is _CURES[cause]), None)


def _resolution(incident: Incident, holding: list[Cause], advanced: bool, passed: bool) -> Resolution | None:
    cure = _CURES[incident.cause]
    still_holds = any(_CURES[cause] is cure for cause in holding)
    # Only contact can make a run reachable again.
    if not still_holds and (cure is Resolution.CONTACT or (cure is Resolution.PROGRESS and advanced)):
        return cure
    return Resolution.OUTCOME_PASSED if passed else None
