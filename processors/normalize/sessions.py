"""For runtimes whose records name their session: that is the conversation, and the group in which facts join."""

from typing import Any

from ...collector.agents import names
from ...collector.agents.facts import Decision, Fact, Kind, Role
from ...collector.agents.hashing import Key
from ...collector.model.records import Record
from ...collector.model.times import MILLISECOND
from .adapter import Adapter


class SessionRecord:
    """Makes the facts of one record."""

    def __init__(self, record: Record, adapter: Adapter, session: str) -> None:
        self.record = record
        self.adapter = adapter
        self.key = adapter.key
        self.attributes = record.attributes
        self.thread = adapter.key(adapter.name, session) if session else None
        if session:
            self.attributes[names.CONVERSATION_ID] = session

    def add(self, kind: Kind, duration_ms: float | None = None, **fields: Any) -> Fact:
        """A fact that ends at the record's time."""
        fact = Fact(kind, self.record.time, thread=self.thread, **fields)
        if duration_ms is not None:
            fact.start = int(max(fact.time - max(duration_ms, 0) * MILLISECOND, 0))
        self.record.facts.append(fact)
        return fact

    def add_call(self, kind: Kind, **fields: Any) -> Fact:
        """A report of a call that took `duration_ms`. It belongs in the session's turn, whatever trace it names."""
        return self.add(
            kind, self.attributes.number("duration_ms") or 0, role=Role.BUILDS, moves_to_turn=True, **fields
        )

    def add_approval(self, decision: Decision, tool_call: Key | None, *, asked: bool) -> None:
        self.attributes[names.APPROVAL_DECISION] = decision
        keys = (tool_call,) if tool_call else ()
        self.add_call(Kind.APPROVAL, keys=keys, parent=tool_call, decision=decision, aside=not asked)


def set_apart(record: Record) -> None:
    """Say that a record is the runtime's own housekeeping, and belongs to no run."""
    record.facts.append(Fact(Kind.HOUSEKEEPING, record.time))
