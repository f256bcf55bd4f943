"""What `assemble` stores of one thread. Every collection is bounded; the oldest entries give way."""

from typing import TypeVar

import msgspec

from ...collector.agents.facts import Fact, Kind, Part, Role, Run
from ...collector.agents.hashing import Key

K = TypeVar("K")
V = TypeVar("V")

REMEMBERED = 2048
HELD = 1024


class Stored(msgspec.Struct, omit_defaults=True):
    pass


class Piece(Stored):
    """One record's account of a call."""

    fact: Fact
    slot: int
    carries: bool
    """A record may tell of two calls. It goes on, and gives its content away, with the one that carries it."""


class Call(Stored, eq=False):
    kind: Kind
    deadline: int
    pieces: list[Piece] = []
    trace_id: bytes = b""

    @property
    def maker(self) -> Piece | None:
        """The piece that is the span, else the fullest that can build one."""
        makers = (piece for piece in self.pieces if piece.fact.role is not Role.ADDS)
        return min(
            makers, key=lambda piece: (piece.fact.role is not Role.IS, piece.fact.provisional_name), default=None
        )

    @property
    def has_maker(self) -> bool:
        return any(piece.fact.role is not Role.ADDS for piece in self.pieces)

    @property
    def has_span(self) -> bool:
        return any(piece.fact.role is Role.IS for piece in self.pieces)

    @property
    def is_complete(self) -> bool:
        brought = awaited = 0  # Flags are slow to combine.
        for piece in self.pieces:
            brought |= int(piece.fact.brings)
            awaited |= int(piece.fact.awaits)
        return not awaited & ~brought and self.has_maker


class Turn(Stored):
    trace_id: bytes
    span_id: bytes
    fact: Fact
    """Grows into the fact of the root span."""
    deadline: int | None
    """When its root is made. None once it has been, or if the runtime sends the root itself."""
    parent_span_id: bytes = b""
    draft: int | None = None
    task: str = ""
    """Its name, if it is aside."""
    started: bool = False
    started_by: Part = Part.NONE
    """The accounts that have told of its start."""
    ended: bool = False
    ended_by_span: bool = False
    owed: bool = False
    """Something was built into it, so it needs a root."""

    @property
    def is_main(self) -> bool:
        return not self.fact.subagent and not self.fact.aside

    @property
    def may_go_on(self) -> bool:
        """Its end has not been told yet, and a further call takes it back."""
        return self.ended and self.fact.outcome_implied and self.deadline is not None


class Waiting(Stored):
    """A finished span that is held."""

    fact: Fact
    slot: int
    deadline: int
    trace_id: bytes
    span_id: bytes
    missing: bytes = b""
    """The ancestor that it waits for."""


class Identity(Stored):
    name: str = ""
    agent_id: str = ""
    conversation: str = ""
    run: str = ""
    user: str = ""


class Node(Stored, gc=False):
    parent: bytes = b""
    turn: bool = False
    identity: Identity | None = None
    tool: bool = False


class Sighting(Stored, gc=False):
    """Enough of a call's span to know its twin."""

    kind: Kind
    span_id: bytes
    parent: bytes
    start: int
    end: int
    scope: Key
    keys: tuple[Key, ...] = ()
    tokens: int = 0
    failed: bool = False
    half: Role | None = None
    """Of a model call that is told by a span and a report, and has only one of them: that one's role."""


class Tally(Stored, gc=False):
    """The calls under one span."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    last: Fact | None = None
    """The agent's own latest call."""
    newest: Fact | None = None
    """The call or approval that began last. A streamed model call may end after the tools that it asked for."""
    streak: int = 0
    """Model calls since the last tool call."""


class Thread(Stored):
    expires: int = 0
    serial: int = 0
    slots: set[int] = set()
    seen: bytearray = bytearray()
    calls: list[Call] = []
    finished: bytearray = bytearray()
    """The keys of the calls that have gone on, and the accounts that told of them."""
    last_tool_end: int = 0
    next_calls: dict[Key, Key] = {}
    """For a tool call's key that is used again: what stands in for it in the next call, whose approval has gone on."""
    turns: dict[Key, Turn] = {}
    delegations: list[Key] = []
    roots: list[Waiting] = []
    nodes: dict[bytes, Node] = {}
    subagents: dict[bytes, str] = {}
    orphans: list[Waiting] = []
    sightings: list[Sighting] = []
    tallies: dict[bytes, Tally] = {}
    instance: Key | None = None
    run: Run | None = None
    run_is_provisional: bool = False
    run_has_ended: bool = False

    def next_deadline(self) -> int | None:
        pending = (*self.calls, *self.turns.values(), *self.roots, *self.orphans)
        return min((each.deadline for each in pending if each.deadline is not None), default=None)


def remember(memory: dict[K, V], key: K, value: V) -> None:
    memory[key] = value
    if len(memory) > REMEMBERED:
        del memory[next(iter(memory))]


def append_hash(memory: bytearray, value: Key) -> None:
    """A set of hashes, end to end, so that a long thread is as quick to load as a short one. `in` finds them."""
    memory += value
    del memory[: -REMEMBERED * len(value)]
