"""Opening and closing a run's waits."""

from collections.abc import Callable, Collection

import msgspec

from ...collector.agents.hashing import Key
from . import window
from .contracts import Contract
from .evidence import Evidence, Origin, Wait

_MAX_WAITS = 16


def begin(evidence: Evidence, wait: Wait) -> None:
    if _is_over(evidence, wait):
        return
    for known in evidence.waits:
        # Two of a runtime's waits may look alike and have different answers, so only its keys make them one.
        alike = wait.origin is not Origin.RUNTIME or wait.keys or wait.time == known.time
        if alike and (known.origin, known.reason, known.keys) == (wait.origin, wait.reason, wait.keys):
            if wait.time >= known.time:
                known.time, known.owner, known.due = wait.time, wait.owner or known.owner, wait.due or known.due
            return
    evidence.waits.append(wait)
    del evidence.waits[:-_MAX_WAITS]


def resume_all(evidence: Evidence, time: int, at: int) -> None:
    evidence.resume_time = max(evidence.resume_time, time)
    _close(evidence, time, at, lambda _: True)


def answer(evidence: Evidence, keys: Collection[Key], time: int, at: int) -> None:
    """It ends the waits with its keys and, of those that have none, the ones that the runtime showed."""
    close_by_key(evidence, keys, time, at)
    evidence.answer_time = max(evidence.answer_time, time)
    _close(evidence, time, at, lambda wait: wait.origin is Origin.RUNTIME and not wait.keys)


def close_by_key(evidence: Evidence, keys: Collection[Key], time: int, at: int) -> None:
    _close(evidence, time, at, lambda wait: any(key in keys for key in wait.keys), exact=True)


def close_by_origin(evidence: Evidence, origin: Origin, time: int, at: int) -> None:
    _close(evidence, time, at, lambda wait: wait.origin is origin)


def with_defaults(evidence: Evidence, contract: Contract) -> list[Wait]:
    defaults = contract.config.wait
    return [
        msgspec.structs.replace(
            wait,
            reason=wait.reason or defaults.reason,
            owner=wait.owner or defaults.owner,
            due=wait.due or (0 if defaults.due is None else wait.since + defaults.due),
        )
        for wait in evidence.waits
    ]


def _is_over(evidence: Evidence, wait: Wait) -> bool:
    """What ended it has arrived first."""
    if wait.time < evidence.resume_time:
        return True
    if wait.origin is Origin.POLLING:
        return wait.time < evidence.tool_time
    if wait.origin is Origin.RUNTIME and wait.time < evidence.turn_start_time:
        return True
    if wait.keys:
        return any(call.key in wait.keys and call.time >= wait.time for call in evidence.history)
    return wait.origin is Origin.RUNTIME and wait.time < evidence.answer_time


def _close(evidence: Evidence, time: int, at: int, ends: Callable[[Wait], bool], *, exact: bool = False) -> None:
    """Where a key tells exactly which wait is meant, the two may well be on different clocks."""
    closed = [wait for wait in evidence.waits if (exact or wait.time <= time) and ends(wait)]
    if not closed:
        return
    evidence.waits = [wait for wait in evidence.waits if wait not in closed]
    evidence.waited_from_time, evidence.waited_until_time = min(wait.time for wait in closed), time
    if evidence.waited_from_time <= evidence.turn_end_time < time:
        evidence.turn_end_time = 0
    window.restart(evidence, time, at)
