"""Puts a run's updates back in order when there are several partitions.

One request may bring several turns, each in its own trace (`flue/node-content`). They are assembled in different
partitions, and the last turn may reach `health` first. So a run's updates wait a moment for each other.
"""

from collections import defaultdict
from collections.abc import Iterable

from ...collector.model.times import SECOND
from ...collector.plugins.components import Step
from .inputs import Update

SORTING = "sorting:"
_WAIT = SECOND


def hold(updates: Iterable[Update], step: Step) -> None:
    by_key = defaultdict[str, list[Update]](list)
    for update in updates:
        by_key[SORTING + update.run.key].append(update)
    for key, more in by_key.items():
        held = step.state.get(key, list[Update])
        step.state.put(key, [*(held or ()), *more], due=step.state.due_of(key) if held else step.clock + _WAIT)


def take(key: str, step: Step) -> list[Update]:
    updates = step.state.get(key, list[Update]) or []
    step.state.delete(key)
    return sorted(updates, key=lambda update: update.time)
