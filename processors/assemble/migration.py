"""Reads the state that release 0.1.0 stored: version 1, with one `thread/` entry where there is now a `group/`."""

from msgspec.structs import replace

from ...collector.agents.facts import Decision, Fact, Kind, Part, Role, Run
from ...collector.agents.hashing import Key
from ...collector.plugins.state import State
from .ancestry import Node, Orphan, TreeState
from .calls import CallState, HeldFragment, OpenCall
from .duplicates import Summary
from .group import HeldSpan, Slots, Stored
from .instances import INSTANCES, Instance, Rank
from .messages import Fragment, SpanMeaning, TurnSpan, owner_of, read
from .retries import SeenIds
from .runs import RunState
from .steps import GROUPS, GroupState
from .totals import Step, Total, TotalState, Usage
from .turn import KnownBy, Phase, Turn
from .turns import TurnState

_THREADS = "thread/"


class _Piece(Stored):
    fact: Fact
    slot: int
    carries: bool


class _Call(Stored):
    kind: Kind
    deadline: int
    pieces: list[_Piece] = []
    trace_id: bytes = b""


class _Turn(Stored):
    trace_id: bytes
    span_id: bytes
    fact: Fact
    deadline: int | None
    parent_span_id: bytes = b""
    draft: int | None = None
    task: str = ""
    started: bool = False
    started_by: int = 0
    ended: bool = False
    ended_by_span: bool = False
    owed: bool = False


class _Waiting(Stored):
    fact: Fact
    slot: int
    deadline: int
    trace_id: bytes
    span_id: bytes
    missing: bytes = b""


class _Tally(Stored):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    last: Fact | None = None
    newest: Fact | None = None
    streak: int = 0


class _Thread(Stored):
    expires: int = 0
    serial: int = 0
    slots: set[int] = set()
    seen: bytearray = bytearray()
    calls: list[_Call] = []
    finished: bytearray = bytearray()
    last_tool_end: int = 0
    next_calls: dict[Key, Key] = {}
    turns: dict[Key, _Turn] = {}
    delegations: list[Key] = []
    roots: list[_Waiting] = []
    nodes: dict[bytes, Node] = {}
    subagents: dict[bytes, str] = {}
    orphans: list[_Waiting] = []
    sightings: list[Summary] = []
    tallies: dict[bytes, _Tally] = {}
    instance: Key | None = None
    run: Run | None = None
    run_is_provisional: bool = False
    run_has_ended: bool = False


class _Instance(Stored):
    run: Run | None = None
    rank: Rank = Rank.PROVISIONAL
    subagent: bool = False
    turns: tuple[Fact, ...] = ()


def from_version_1(state: State) -> None:
    """Held records and the calls of each process are stored as they were."""
    for key in state.keys(_THREADS):
        if thread := state.get(key, _Thread):
            state.put(GROUPS + key.removeprefix(_THREADS), _group(thread), due=state.due_of(key))
            state.delete(key)
            state.save()
    for key in state.keys(INSTANCES):
        if old := state.get(key, _Instance):
            turns = tuple(
                TurnSpan(each.time, each.start, failed=each.failed, inferred=each.inferred) for each in old.turns
            )
            state.put(key, Instance(old.run, old.rank, old.subagent, turns), due=state.due_of(key))
            state.save()


def _group(old: _Thread) -> GroupState:
    turns = {key: _turn(turn) for key, turn in old.turns.items()}
    return GroupState(
        old.expires,
        Slots(old.serial, old.slots),
        SeenIds(old.seen),
        CallState([_call(call) for call in old.calls], old.finished, old.last_tool_end, old.next_calls),
        TurnState(turns, old.delegations, [_held_span(root) for root in old.roots]),
        TreeState(old.nodes, old.subagents, [Orphan(_held_span(each), each.missing) for each in old.orphans]),
        old.sightings,
        TotalState({span_id: _total(tally) for span_id, tally in old.tallies.items()}),
        RunState(None if old.instance else old.run, old.run_is_provisional, old.run_has_ended, old.instance),
    )


def _call(old: _Call) -> OpenCall:
    call = OpenCall(old.kind, old.deadline, trace_id=old.trace_id)
    for piece in old.pieces:
        if isinstance(fragment := read(piece.fact), Fragment):
            call.add(HeldFragment(fragment, piece.slot, piece.carries))
    return call


def _held_span(old: _Waiting) -> HeldSpan:
    message = read(old.fact)
    meaning = message.call if isinstance(message, Fragment) else message
    assert isinstance(meaning, SpanMeaning)
    if isinstance(meaning, TurnSpan):
        meaning = replace(meaning, end_reported=meaning.role is Role.BUILDS)
    return HeldSpan(meaning, old.slot, old.deadline, old.trace_id, old.span_id)


def _turn(old: _Turn) -> Turn:
    fact = old.fact
    if old.deadline is None:
        phase = Phase.CLOSED if old.ended else Phase.RUNNING_WITH_ROOT
    else:
        phase = Phase.RUNNING if not old.ended else Phase.PAUSED if fact.outcome_implied else Phase.ENDED
    return Turn(
        old.trace_id,
        old.span_id,
        fact.start,
        fact.time,
        old.deadline,
        phase,
        known_by=KnownBy.START if old.started else KnownBy.SPAN if old.ended_by_span else KnownBy.CALLS,
        start_feeds=old.started_by,
        parent_span_id=old.parent_span_id,
        outer_turn=fact.outer_turn,
        owner=owner_of(fact),
        awaits=Part(fact.awaits),
        aside=fact.aside,
        task=old.task,
        failed=fact.failed,
        inferred=fact.inferred,
        draft=old.draft,
        needs_root=old.owed,
        has_children=old.owed,
        has_moved_spans=fact.moves_to_turn,
    )


def _total(old: _Tally) -> Total:
    last, newest = (
        fact and Step(fact.kind, fact.time, fact.start, fact.failed, fact.decision is Decision.DENIED)
        for fact in (old.last, old.newest)
    )
    return Total(Usage(old.input_tokens, old.output_tokens, old.cost), last, newest, old.streak)
