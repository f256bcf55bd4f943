"""Puts updates back in the order of one collector when there are several partitions.

A run's traces are assembled in different partitions (`flue/node-content`), and any of those may be behind. So updates
wait until all that earlier requests brought has come too. They are then taken request by request, and within a request
by their times. Their times alone would give another order, as a runtime's feeds overtake each other.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

import msgspec

from ...collector.model.times import MILLISECOND
from ...collector.plugins.components import Step
from .inputs import Update

_TIMER = "sorting"
_HELD = "sorting:"
_SLOT = 100 * MILLISECOND
"""The updates that arrived within this time are stored together, and released together."""


class Unsorted(msgspec.Struct, frozen=True, gc=False):
    updates: list[Update]


def send(updates: Iterable[Update], step: Step) -> None:
    """To the partitions of their runs, which `hold` them."""
    by_run = defaultdict[str, list[Update]](list)
    for update in updates:
        by_run[update.run.key].append(update)
    for key, together in by_run.items():
        step.send(key, Unsorted(together))


def hold(updates: Sequence[Update], step: Step) -> None:
    """Each step has keys of its own, so an update is written once."""
    for slot, together in groupby(updates, key=lambda update: update.arrived // _SLOT):
        key = f"{_key_of(slot)}:{step.now}"
        step.state.put(key, [*(step.state.get(key, list[Update]) or ()), *together])
    if updates and not step.state.get(_TIMER, bool):
        step.state.put(_TIMER, True, due=step.clock + _SLOT)


def release(step: Step, *, everything: bool = False) -> list[Update]:
    if step.partition.of == 1 or not step.state.get(_TIMER, bool):
        return []
    updates, first_unsettled = list[Update](), _key_of(step.settled // _SLOT)
    step.state.delete(_TIMER)
    for key in step.state.keys(_HELD):
        if key >= first_unsettled and not everything:
            step.state.put(_TIMER, True, due=step.clock + _SLOT)
            break
        updates += step.state.get(key, list[Update]) or ()
        step.state.delete(key)
    return sorted(updates, key=attrgetter("arrived", "time"))


def _key_of(slot: int) -> str:
    return f"{_HELD}{slot:020}"
