"""One thread during one step: what every part of `assemble` is handed."""

from dataclasses import dataclass, field
from functools import cached_property

from ...collector.agents.facts import Fact
from ...collector.agents.hashing import Hasher, Key
from ...collector.model.batch import Batch
from ...collector.model.records import SpanRecord
from ...collector.plugins.state import State
from .open_calls import OpenCalls
from .shelf import Shelf
from .thread import Thread, Waiting


@dataclass(slots=True)
class Finished:
    """A span that needs nothing more from other records of its call."""

    span: SpanRecord
    fact: Fact
    deadline: int
    held: bool = False
    """It arrived in an earlier step, and was contact then."""
    untold_end: bool = False
    """It is a built root, whose end has waited for the turn's last calls."""


@dataclass
class Work:
    id: Key
    is_trace: bool
    """The thread is a trace, whose spans may not know whose they are."""
    thread: Thread
    shelf: Shelf
    state: State
    hasher: Hasher
    now: int
    closing: bool
    hold: int
    turn_timeout: int
    out: Batch = field(default_factory=Batch)
    forgotten: set[bytes] = field(default_factory=set[bytes])
    """The roots of the turns that have given way to later ones."""

    @cached_property
    def calls(self) -> OpenCalls:
        """Good until the step's calls are released."""
        return OpenCalls(self.thread.calls)

    def is_over(self, deadline: int) -> bool:
        return self.closing or deadline <= self.now

    def derive(self, *values: object) -> Key:
        """An id that the same input gives again."""
        return self.hasher.key(self.id, *values)

    def derive_from(self, fact: Fact) -> Key:
        """An id for what has no key of its own."""
        self.thread.serial += 1
        return self.derive(fact.kind, fact.id or (fact.time, self.thread.serial))

    def put_aside(self, finished: Finished, missing: bytes = b"") -> Waiting:
        message = finished.span.message
        slot = self.shelf.put(finished.span)
        return Waiting(finished.fact, slot, finished.deadline, message.trace_id, message.span_id, missing)

    def take_back(self, waiting: Waiting) -> Finished:
        held = not self.shelf.is_new(waiting.slot)
        return Finished(self.shelf.take_span(waiting.slot), waiting.fact, waiting.deadline, held)
