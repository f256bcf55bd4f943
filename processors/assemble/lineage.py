"""Hands identity down a trace. Children are exported before their parents, so a span may have to wait for them."""

from copy import copy
from dataclasses import dataclass

from ...collector.agents import names
from ...collector.agents.facts import Fact, Kind, Role
from ...collector.model.records import EventRecord, Record, SpanRecord
from .thread import HELD, Identity, Node, Thread, remember
from .work import Finished, Work

_DEEPEST = 128
_IDENTITY = (names.AGENT_NAME, names.AGENT_ID, names.CONVERSATION_ID, names.RUN_ID, names.USER_ID)


@dataclass(slots=True)
class Ancestry:
    nearest: Identity
    """The span's own identity, with what it lacks taken from its ancestors."""
    outermost: Identity
    """That of the outermost agent above it, whose run it counts toward."""
    nested: bool = False
    """There is a turn above it."""
    missing: bytes = b""
    """The ancestor that has not arrived; empty if the line reaches the root."""
    nameless_caller: bool = False
    """The line breaks off above a tool call that does not say whose it is."""


def own_identity(record: Record) -> Identity:
    text, fallbacks = record.attributes.text, record.fallbacks
    return Identity(*["" if key in fallbacks else text(key) for key in _IDENTITY])


def note(work: Work, span: SpanRecord, fact: Fact | None) -> None:
    """Remember a span for its descendants, as soon as it has its ids. One without a fact is only a link."""
    node = Node(span.message.parent_span_id, fact is not None and fact.kind is Kind.TURN)
    node.tool = fact is not None and fact.kind is Kind.TOOL
    if fact is not None and work.is_trace and (identity := own_identity(span)) != Identity():
        node.identity = identity
    if fact is None or fact.role is Role.IS or fact.kind in (Kind.TOOL, Kind.TURN):
        remember(work.thread.nodes, span.message.span_id, node)
    if fact is not None and fact.subagent and not work.is_trace and (name := own_identity(span).name):
        remember(work.thread.subagents, _subagent_span(span, fact), name)


def forget(work: Work) -> None:
    """A long session would otherwise load and store the spans of its old turns at every step."""
    if gone := work.forgotten:
        nodes = work.thread.nodes.items()
        work.thread.nodes = {id: node for id, node in nodes if id not in gone and node.parent not in gone}


def note_subagent(work: Work, event: SpanRecord | EventRecord) -> None:
    if name := own_identity(event).name:
        remember(work.thread.subagents, event.message.span_id, name)


def release(work: Work, arrived: list[Finished]) -> list[tuple[Finished, Ancestry]]:
    """Those of the new and the held spans that know whose they are, or have waited long enough."""
    thread = work.thread
    named: list[tuple[Finished, Ancestry]] = []
    for finished in _woken(work) + arrived:
        ancestry = _in_trace(thread, finished) if work.is_trace else _in_session(thread, finished)
        if ancestry.missing and _needs_ancestor(finished, ancestry) and not work.is_over(finished.deadline):
            thread.orphans.append(work.put_aside(finished, ancestry.missing))
        else:
            named.append((finished, ancestry))
    released: list[tuple[Finished, Ancestry]] = []
    opening = held_opening(work)
    for finished, ancestry in named:
        fact = finished.fact
        may_be_subagent = ancestry.missing and 0 < opening < (fact.start or fact.time) and not fact.instance
        if may_be_subagent and not work.is_over(finished.deadline):
            thread.orphans.append(work.put_aside(finished, ancestry.missing))
        else:
            if not fact.keeps_identity:
                _hand_down(finished.span, ancestry.nearest)
            released.append((finished, ancestry))
    return released


def held_opening(work: Work) -> int:
    """When the first held call began, in a trace with no run under way. What began later must not name the run."""
    thread = work.thread
    if not work.is_trace or (thread.run is not None and not thread.run_has_ended):
        return 0
    return min((each.fact.start for each in thread.orphans if each.fact.kind in (Kind.MODEL, Kind.TOOL)), default=0)


def _woken(work: Work) -> list[Finished]:
    """The held spans whose missing ancestor has come, or whose time is up."""
    thread = work.thread
    surplus = len(thread.orphans) - HELD
    orphans, thread.orphans = thread.orphans, []
    woken: list[Finished] = []
    for position, waiting in enumerate(orphans):
        if position < surplus:
            waiting.deadline = work.now
        if work.is_over(waiting.deadline) or waiting.missing in (thread.nodes if work.is_trace else thread.subagents):
            woken.append(work.take_back(waiting))
        else:
            thread.orphans.append(waiting)
    return woken


def _needs_ancestor(finished: Finished, ancestry: Ancestry) -> bool:
    fact, known = finished.fact, ancestry.nearest
    if fact.provisional_name and fact.instance:
        return False
    if ancestry.missing == finished.span.message.parent_span_id and _may_have_fuller_twin(finished):
        return True
    return ancestry.nameless_caller or not (known.name and (known.conversation or known.run))


def _may_have_fuller_twin(finished: Finished) -> bool:
    """That twin is its parent or its sibling, so it has come once the parent has."""
    fact = finished.fact
    if fact.kind is Kind.MODEL and not fact.failed and names.INPUT_TOKENS not in finished.span.attributes:
        return True
    return fact.expects_twin


def _subagent_span(span: SpanRecord, fact: Fact) -> bytes:
    return span.message.span_id if fact.kind is Kind.TURN else span.message.parent_span_id


def _in_session(thread: Thread, finished: Finished) -> Ancestry:
    """Here only a subagent's name can be missing, and any one of its calls may have it."""
    identity = own_identity(finished.span)
    ancestry = Ancestry(identity, identity)
    if finished.fact.moves_to_turn and not identity.name:
        identity.name = _subagent_above(thread, finished.span)
        finished.fact.subagent |= bool(identity.name)
    if finished.fact.subagent and not identity.name and finished.fact.kind in (Kind.MODEL, Kind.TOOL, Kind.TURN):
        subagent = _subagent_span(finished.span, finished.fact)
        identity.name = thread.subagents.get(subagent, "")
        ancestry.missing = b"" if identity.name else subagent
    return ancestry


def _subagent_above(thread: Thread, span: SpanRecord) -> str:
    span_id = span.message.span_id
    for _ in range(_DEEPEST if thread.subagents else 0):
        if span_id in thread.subagents or span_id not in thread.nodes:
            break
        span_id = thread.nodes[span_id].parent
    return thread.subagents.get(span_id, "")


def _in_trace(thread: Thread, finished: Finished) -> Ancestry:
    own = own_identity(finished.span)
    ancestry = Ancestry(own, copy(own))
    nearest, outermost = ancestry.nearest, ancestry.outermost
    # A subagent shares its caller's conversation, but is not the caller's instance.
    same_agent = finished.fact.kind is not Kind.TURN
    parent = finished.span.message.parent_span_id
    caller: Identity | None = None  # Of a tool call whose turn has not been reached.
    for _ in range(_DEEPEST):
        node = thread.nodes.get(parent) if parent else None
        if node is None:
            ancestry.missing = parent
            break
        if above := node.identity:
            if same_agent and above.name in ("", nearest.name or above.name):
                nearest.agent_id = nearest.agent_id or above.agent_id
            nearest.name = nearest.name or above.name
            nearest.conversation = nearest.conversation or above.conversation
            nearest.run = nearest.run or above.run
            nearest.user = nearest.user or above.user
            if node.turn and above.name:
                outermost.name, outermost.agent_id = above.name, above.agent_id
                outermost.conversation = above.conversation or outermost.conversation
        caller = None if node.turn else (node.identity or Identity()) if node.tool else caller
        same_agent &= not node.turn
        ancestry.nested |= node.turn
        parent = node.parent
    if ancestry.missing and caller is not None:
        # The turn that made the call is still under way.
        ancestry.nested, ancestry.nameless_caller = True, not caller.name
        if caller.name:
            outermost.name, outermost.agent_id = caller.name, caller.agent_id
            outermost.conversation = caller.conversation or nearest.conversation
    return ancestry


def _hand_down(span: SpanRecord, identity: Identity) -> None:
    inherited = {
        names.AGENT_NAME: identity.name,
        names.AGENT_ID: identity.agent_id,
        names.CONVERSATION_ID: identity.conversation,
        names.RUN_ID: identity.run,
        names.USER_ID: identity.user,
    }
    if names.CONVERSATION_ID in span.fallbacks and identity.conversation:
        span.attributes[names.SESSION_ID] = identity.conversation
    span.attributes.update({key: inherited[key] for key in span.fallbacks})
    span.attributes.fill({**inherited, names.SESSION_ID: identity.conversation})
    span.fallbacks = tuple(key for key in span.fallbacks if not inherited[key])
