"""The runs in the processor's state."""

import msgspec

from ...collector.agents.facts import Run
from ...collector.agents.health.record import HealthRecord
from ...collector.model.times import SECOND
from ...collector.plugins.state import State
from .tracked import Tracked

RUNS = "run:"
RECORDS = "record:"
"""Each run's latest record, for `agentcol status`."""
_BY_CONTACT = "contact:"
_TOTAL = "total"
_NEVER = 2**63 - 1


class _Total(msgspec.Struct, gc=False):
    runs: int = 0


class Store:
    def __init__(self, state: State) -> None:
        self._state = state

    def __len__(self) -> int:
        return (self._state.get(_TOTAL, _Total) or _Total()).runs

    def keys(self) -> list[str]:
        return [key.removeprefix(RUNS) for key in self._state.keys(RUNS)]

    def get(self, key: str) -> Tracked | None:
        return self._state.get(RUNS + key, Tracked)

    def add(self, tracked: Tracked) -> Tracked:
        self._state.put(_TOTAL, _Total(len(self) + 1))
        self._state.put(RUNS + tracked.run.key, tracked)
        self._list(tracked, tracked.evidence.contact_at or tracked.first_at)
        return tracked

    def put(self, tracked: Tracked, due: int) -> None:
        if tracked.evidence.contact_at - tracked.listed_at > SECOND:
            self._state.delete(_listing(tracked))
            self._list(tracked, tracked.evidence.contact_at)
        self._state.put(RUNS + tracked.run.key, tracked, due if due < _NEVER else None)

    def put_record(self, run: Run, record: HealthRecord) -> None:
        self._state.put(RECORDS + run.key, record)

    def remove(self, tracked: Tracked) -> None:
        self._state.put(_TOTAL, _Total(len(self) - 1))
        for key in (RUNS + tracked.run.key, RECORDS + tracked.run.key, _listing(tracked)):
            self._state.delete(key)

    def silent_longest(self, count: int) -> list[str]:
        return [key.split(":", 2)[2] for key in self._state.keys(_BY_CONTACT)[:count]]

    def _list(self, tracked: Tracked, at: int) -> None:
        tracked.listed_at = at
        self._state.put(_listing(tracked), True)


def _listing(tracked: Tracked) -> str:
    return f"{_BY_CONTACT}{tracked.listed_at:020}:{tracked.run.key}"
