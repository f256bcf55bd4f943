"""What passes between the steps. Each kind of message has its own type, and a message is never changed.

An adapter hands in `Fact`s, which have the fields of every kind. `read` turns each into a message, and `as_fact` gives
`health` a fact again. Times are nanoseconds since the epoch, on the sender's clock.
"""

from typing import ClassVar, TypeAlias

import msgspec
from msgspec.structs import replace

from ...collector.agents.facts import Decision, Fact, Kind, Part, Role, Unanswered
from ...collector.agents.hashing import Key
from ...collector.model.records import SpanOrEvent, SpanRecord


class Frozen(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    pass


class Owner(Frozen, frozen=True):
    """Whose work it is, as far as the adapter could tell. `Fact` explains the fields."""

    subagent: bool = False
    provisional_name: bool = False
    instance: Key | None = None
    forwarded: bool = False
    two_feeds: bool = False


class Place(Frozen, frozen=True):
    """Where a span goes in the trace of a turn. `Fact` explains the fields."""

    turn: Key | None = None
    outer_turn: Key | None = None
    parent: Key | None = None
    moves_to_turn: bool = False


class Activity(Frozen, frozen=True):
    """What all that happens in a turn has in common."""

    end: int
    start: int = 0
    """Zero if it is not known."""
    owner: Owner = Owner()
    place: Place = Place()
    role: Role = Role.IS
    aside: bool = False
    id: Key | None = None

    @property
    def began(self) -> int:
        return self.start or self.end


class Call(Activity, frozen=True, tag="call"):
    """A model call, a tool call or an approval: what one record says of it, or all of its records once joined."""

    kind: Kind = Kind.TOOL
    keys: tuple[Key, ...] = ()
    by_order: bool = False
    failed: bool = False
    decision: Decision | None = None
    arguments: Key | None = None
    result: Key | None = None
    fallback_fingerprint: Key | None = None
    fingerprint: Key | None = None
    requests: tuple[Key, ...] = ()
    reported_early: bool = False
    """`health` hears of it from the first record, and not again from the span."""
    hides_invalid_calls: bool = False
    """Of a model call: the runtime reports no tool call that fails validation."""
    expects_duplicate: bool = False
    is_half: bool = False
    """Of a model call that the runtime reports in a span and in an event: only one of the two has come."""

    def as_fact(self) -> Fact:
        return Fact(
            self.kind,
            self.end,
            self.start,
            failed=self.failed,
            aside=self.aside,
            decision=self.decision,
            subagent=self.owner.subagent,
            provisional_name=self.owner.provisional_name,
            keys=self.keys,
            arguments=self.arguments,
            result=self.result,
            likeness=self.fallback_fingerprint,
            fingerprint=self.fingerprint,
            requests=self.requests,
        )


class Fragment(Frozen, frozen=True):
    """One record's part of a call."""

    call: Call
    brings: int = 0
    """The `Part`s that it has. These are plain numbers, as flags are slow to combine."""
    awaits: int = 0
    announces: bool = False
    """The call has only begun."""

    @property
    def feed(self) -> tuple[Role, int]:
        """Which of the runtime's channels it came by, such as hooks, log events or spans."""
        return self.call.role, self.brings


class TurnEvent(Activity, frozen=True):
    by_order: bool = False
    awaits: Part = Part.NONE


class TurnStart(TurnEvent, frozen=True):
    kind: ClassVar[Kind] = Kind.TURN_START
    feed: int = 0
    """Which channel reported it, where several do and they share no id."""

    def as_fact(self, turn: Key) -> Fact:
        return Fact(self.kind, self.end, self.start, aside=self.aside, subagent=self.owner.subagent, turn=turn)


class TurnEnd(TurnEvent, frozen=True):
    kind: ClassVar[Kind] = Kind.TURN_END
    failed: bool = False
    inferred: bool = False
    outcome_implied: bool = False

    def as_fact(self) -> Fact:
        return _end_of_turn(self)


class TurnSpan(Activity, frozen=True, tag="turn"):
    """A whole turn: the runtime's own span of it, or the root that was built for it."""

    kind: ClassVar[Kind] = Kind.TURN
    failed: bool = False
    inferred: bool = False
    outcome_implied: bool = False
    awaits_events: bool = False
    """The runtime also sends an event when the turn starts, which may say more."""
    requests: tuple[Key, ...] = ()
    ended_to_wait: bool = False
    """It ended on tool calls that a person has to approve."""
    awaits_calls: bool = False
    """It reports usage, which is to count only if no model call comes that reports it too."""
    end_reported: bool = False
    """Of a built root: an event has given `health` the turn's end already, or the turn only timed out."""

    def as_fact(self) -> Fact:
        return _end_of_turn(self)


class OtherSpan(Activity, frozen=True, tag="other"):
    """A span of an agent's runtime that is neither a call nor a turn."""

    kind: ClassVar[Kind] = Kind.CONTACT
    keys: tuple[Key, ...] = ()
    """Of the tool call that it runs."""
    keeps_identity: bool = False


class Delegation(Frozen, frozen=True):
    """These tool calls are about to start subagents."""

    keys: tuple[Key, ...]


class SubagentName(Frozen, frozen=True):
    """The event names the subagent in whose span it was sent."""


class Signal(Frozen, frozen=True):
    """What only `health` has a use for: progress, a wait, an exit."""

    fact: Fact
    owner: Owner


class Identity(Frozen, frozen=True):
    name: str = ""
    agent_id: str = ""
    conversation: str = ""
    run: str = ""
    user: str = ""


class Ancestry(Frozen, frozen=True):
    """What a span's ancestors say of it. It is worked out in a trace alone, as a session's records know their run."""

    nearest: Identity = Identity()
    """The span's own identity, with what it lacks taken from its ancestors."""
    outermost: Identity = Identity()
    """That of the outermost agent above it, whose run it counts toward."""
    nested: bool = False
    """There is a turn above it."""
    missing: bytes = b""
    """The ancestor that has not arrived. Empty if the line of ancestors reaches the root."""
    nameless_caller: bool = False
    """The line breaks off above a tool call that does not say whose it is."""
    awaits_outer_span: bool = False
    """A further span of the same call may still come, above it."""
    conversation_of_caller: str = ""
    """Of a subagent's span: the conversation of the agent that called it."""


SpanMeaning: TypeAlias = Call | TurnSpan | OtherSpan
Message: TypeAlias = Fragment | TurnStart | TurnEnd | TurnSpan | OtherSpan | Delegation | SubagentName | Signal


class Finished(Frozen, frozen=True):
    """A span that needs nothing more from the other records of its call or turn."""

    span: SpanRecord
    meaning: SpanMeaning
    deadline: int
    """Until when it may still wait for its ancestors."""
    held: bool = False
    """It arrived with an earlier request."""
    source: SpanOrEvent | None = None
    """The event that it was built from."""
    ancestry: Ancestry = Ancestry()

    def as_other_span(self) -> "Finished":
        """For a duplicate, which is no longer a call or a turn."""
        return replace(self, meaning=OtherSpan(self.meaning.end, self.meaning.start, self.meaning.owner))


_CALLS = frozenset((Kind.MODEL, Kind.TOOL, Kind.APPROVAL))


def read(fact: Fact) -> Message:
    owner = owner_of(fact)
    place = Place(fact.turn, fact.outer_turn, fact.parent, fact.moves_to_turn)
    if fact.kind in _CALLS:
        call = Call(
            fact.time,
            fact.start,
            owner,
            place,
            fact.role,
            fact.aside,
            fact.id,
            kind=fact.kind,
            keys=fact.keys,
            by_order=fact.by_order,
            failed=fact.failed,
            decision=fact.decision,
            arguments=fact.arguments,
            result=fact.result,
            fallback_fingerprint=fact.likeness,
            fingerprint=fact.fingerprint,
            requests=fact.requests,
            reported_early=fact.tell_at_once,
            hides_invalid_calls=fact.unanswered is Unanswered.FAILED,
            expects_duplicate=fact.expects_twin,
        )
        return Fragment(call, int(fact.brings), int(fact.awaits), fact.announces)
    activity = fact.time, fact.start, owner, place, fact.role, fact.aside, fact.id
    match fact.kind:
        case Kind.CONTACT:
            return OtherSpan(*activity, fact.keys, fact.keeps_identity)
        case Kind.TURN_START:
            return TurnStart(*activity, fact.by_order, fact.awaits, int(fact.brings))
        case Kind.TURN_END:
            return TurnEnd(*activity, fact.by_order, fact.awaits, fact.failed, fact.inferred, fact.outcome_implied)
        case Kind.TURN:
            ending = fact.failed, fact.inferred, fact.outcome_implied
            return TurnSpan(*activity, *ending, bool(fact.awaits), fact.requests, fact.unanswered is Unanswered.WAIT)
        case Kind.DELEGATION:
            return Delegation(fact.keys)
        case Kind.SUBAGENT_NAME:
            return SubagentName()
        case _:
            return Signal(fact, owner)


def owner_of(fact: Fact) -> Owner:
    return Owner(fact.subagent, fact.provisional_name, fact.instance, fact.forwarded, fact.two_feeds)


def _end_of_turn(turn: TurnEnd | TurnSpan) -> Fact:
    return Fact(
        Kind.TURN_END,
        turn.end,
        turn.start,
        failed=turn.failed,
        aside=turn.aside,
        subagent=turn.owner.subagent,
        turn=turn.place.turn,
        inferred=turn.inferred,
        outcome_implied=turn.outcome_implied,
    )
