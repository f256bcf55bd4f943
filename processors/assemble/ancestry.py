"""Hands identity down the tree of spans: the agent, the conversation, the run and the user.

A child ends before its parent, and so is exported first. A span that does not know whose it is waits for its ancestors,
for up to `hold`.
"""

from functools import cached_property

from msgspec.structs import replace

from ...collector.agents import names
from ...collector.agents.facts import Kind, Role
from ...collector.model.records import Record, SpanOrEvent, SpanRecord
from .group import MOST_HELD, Group, HeldSpan, Stored, remember
from .messages import Ancestry, Call, Finished, Frozen, Identity, OtherSpan, SpanMeaning, TurnSpan

_DEEPEST = 128
_IDENTITY = (names.AGENT_NAME, names.AGENT_ID, names.CONVERSATION_ID, names.RUN_ID, names.USER_ID)
_NOBODY = Identity()


class Node(Frozen, frozen=True):
    """What is remembered of a span for the sake of its descendants."""

    parent: bytes = b""
    turn: bool = False
    identity: Identity = _NOBODY
    tool: bool = False
    model: bool = False
    expects_duplicate: bool = False
    fallback_name: str = ""
    """Of a turn that does not name its agent: the name that the `identity` processor gave it."""


class Orphan(Frozen, frozen=True):
    span: HeldSpan
    missing: bytes
    """The ancestor that it waits for."""


class TreeState(Stored):
    nodes: dict[bytes, Node] = {}
    subagents: dict[bytes, str] = {}
    """In a session: the names of subagents, by the span of their turn."""
    orphans: list[Orphan] = []
    first: Identity = _NOBODY
    """In a trace: that of the earliest span that names a conversation."""
    first_start: int = 0


def own_identity(record: Record) -> Identity:
    """What a record itself says, without the fallbacks that the `identity` processor gave it."""
    attributes, fallbacks = record.attributes, record.fallbacks
    present = attributes.keys()
    return Identity(*[attributes.text(key) if key in present and key not in fallbacks else "" for key in _IDENTITY])


def _own_name(record: Record) -> str:
    return "" if names.AGENT_NAME in record.fallbacks else record.attributes.text(names.AGENT_NAME)


class Tree:
    def __init__(self, state: TreeState, group: Group) -> None:
        self._state = state
        self._group = group
        self._identities: dict[SpanRecord, Identity] = {}
        """Of the spans that were added in this request, so that each is read once."""

    def add(self, span: SpanRecord, meaning: SpanMeaning | None) -> None:
        """Remember a span as soon as it has its ids. One without a meaning may still link two of an agent's."""
        message = span.message
        state, is_trace = self._state, self._group.is_trace
        if meaning is None:
            identity = _identity_of_outsider(span) if is_trace else _NOBODY
            remember(state.nodes, message.span_id, Node(message.parent_span_id, identity=identity))
            return
        is_turn, is_tool = meaning.kind is Kind.TURN, meaning.kind is Kind.TOOL
        if meaning.role is Role.IS or is_turn or is_tool:  # No other built span can have children.
            if is_trace and is_turn and names.AGENT_NAME in span.fallbacks:
                self._name_after_steps(span)
            identity, is_model = _NOBODY, meaning.kind is Kind.MODEL
            if is_trace:
                identity = self._identities[span] = own_identity(span)
            node = Node(message.parent_span_id, is_turn, identity, is_tool, is_model, _expects_duplicate(meaning))
            if is_trace and is_turn and not identity.name:
                node = replace(node, fallback_name=span.attributes.text(names.AGENT_NAME))
            remember(state.nodes, message.span_id, node)
            if identity.conversation and not 0 < state.first_start <= message.start_time_unix_nano:
                state.first, state.first_start = identity, message.start_time_unix_nano
        if meaning.owner.subagent and not is_trace and (name := _own_name(span)):
            remember(self._state.subagents, _turn_of_subagent(span, meaning), name)

    def name_subagent(self, event: SpanOrEvent) -> None:
        """Gemini CLI's span of a subagent lacks its name, which an event within it has (`gemini-cli/edit-content`)."""
        if name := _own_name(event):
            remember(self._state.subagents, event.message.span_id, name)

    def is_subagent(self, span: SpanRecord) -> bool:
        return span.message.span_id in self._state.subagents

    def turn_above(self, span_id: bytes) -> bytes:
        """From a span upward: the first that is a turn, or that has not arrived."""
        nodes, depth = self._state.nodes, 0
        while depth < _DEEPEST and (node := nodes.get(span_id)) and not node.turn:
            span_id, depth = node.parent, depth + 1
        return span_id

    def is_part_of(self, span_id: bytes, outer: bytes, *, across_tools: bool) -> bool:
        """Whether a span lies below another, with no turn between them."""
        nodes = self._state.nodes
        for _ in range(_DEEPEST):
            if (node := nodes.get(span_id)) is None:
                break
            if (span_id := node.parent) == outer:
                return True
            if (above := nodes.get(span_id)) and (above.turn or (above.tool and not across_tools)):
                break
        return False

    def above_model_calls(self) -> set[bytes]:
        """The ids of the spans that have a model call below them, at any depth."""
        nodes, found = self._state.nodes, set[bytes]()
        for node in [node for node in nodes.values() if node.model]:
            while node is not None and node.parent not in found:
                found.add(node.parent)
                node = nodes.get(node.parent)
        return found

    def held_spans(self) -> set[bytes]:
        return {orphan.span.span_id for orphan in self._state.orphans}

    def first_held_call(self) -> int:
        """When the earliest call began that waits for an ancestor. Zero if none does."""
        held = [orphan.span.meaning for orphan in self._state.orphans]
        return min((each.start for each in held if each.kind in (Kind.MODEL, Kind.TOOL)), default=0) if held else 0

    def release(self, arrived: list[Finished], *, run_is_open: bool) -> list[Finished]:
        """Of the new and the held spans, those that know whose they are or have waited long enough."""
        if self._state.orphans:
            arrived = self._woken() + arrived
        if not self._group.is_trace:
            return [named for each in arrived if (named := self._release_in_session(each))]
        known: list[Finished] = []
        for each in arrived:
            each = replace(each, ancestry=self._ancestry_of(each))
            missing = each.ancestry.missing
            if not (missing and (_needs_ancestor(each) or self._may_be_called(each)) and self._hold(each, missing)):
                known.append(each)
        # A subagent's spans may know their own name while its caller's earlier calls still wait for theirs. If they
        # went first, the run would be named after the subagent (`otel-genai/strands`).
        if not run_is_open and (opening := self.first_held_call()):
            known = [e for e in known if not (_began_after(e, opening) and self._hold(e, e.ancestry.missing))]
        for each in known:
            _hand_down(each, each.ancestry.nearest)
        return known

    def forget(self, roots: set[bytes]) -> None:
        """A long session would otherwise load and store the spans of its old turns with every request."""
        nodes = self._state.nodes.items()
        self._state.nodes = {id: node for id, node in nodes if id not in roots and node.parent not in roots}

    def _name_after_steps(self, turn: SpanRecord) -> None:
        """LlamaIndex names an agent on the steps of its turn, and not on the turn (`llamaindex/basic`)."""
        for span_id, node in self._state.nodes.items():
            if (
                node.identity.name
                and not node.turn
                and self.is_part_of(span_id, turn.message.span_id, across_tools=False)
            ):
                turn.attributes[names.AGENT_NAME] = node.identity.name
                turn.fallbacks = tuple(key for key in turn.fallbacks if key != names.AGENT_NAME)
                return

    def _may_be_called(self, each: Finished) -> bool:
        """Another agent in another conversation may turn out to be a subagent of the trace's first."""
        first, known = self._state.first, each.ancestry.nearest
        differs = first.conversation not in ("", known.conversation) and not (known.name and known.name == first.name)
        return differs and not each.ancestry.conversation_of_caller and not each.meaning.owner.instance

    def _hold(self, each: Finished, missing: bytes) -> bool:
        """False if there is no ancestor to wait for, or no time left."""
        if not missing or self._group.is_over(each.deadline):
            return False
        self._state.orphans.append(Orphan(self._group.held.put_finished(each), missing))
        return True

    def _woken(self) -> list[Finished]:
        """The held spans whose missing ancestor has come, or whose time is up."""
        state, group = self._state, self._group
        arrived = state.nodes if group.is_trace else state.subagents
        orphans, state.orphans = state.orphans, []
        surplus = len(orphans) - MOST_HELD
        woken: list[Finished] = []
        # Two spans of one call are merged only if they leave together (`google-adk/basic-schema1`, in a long turn).
        due = (state.nodes.get(each.span.span_id) for each in orphans if group.is_over(each.span.deadline))
        outer_spans = {node.parent for node in due if node and node.expects_duplicate}
        for position, orphan in enumerate(orphans):
            is_due = position < surplus or orphan.span.span_id in outer_spans
            held = replace(orphan.span, deadline=group.now) if is_due else orphan.span
            if group.is_over(held.deadline) or orphan.missing in arrived:
                woken.append(group.held.take_finished(held))
            else:
                state.orphans.append(orphan)
        return woken

    def _release_in_session(self, each: Finished) -> Finished | None:
        """Every record of a session knows the conversation, so only a subagent's name can be missing. None if held."""
        span, meaning, name = each.span, each.meaning, ""
        owner, moves_to_turn = meaning.owner, meaning.place.moves_to_turn
        if (owner.subagent or moves_to_turn) and not _own_name(span):
            if moves_to_turn and (name := self._subagent_above(span)):
                each = replace(each, meaning=replace(meaning, owner=replace(owner, subagent=True)))
            elif owner.subagent and meaning.kind in (Kind.MODEL, Kind.TOOL, Kind.TURN):
                # Claude Code names a subagent on its model calls, but not on its tool calls (`claude-code/subagent`).
                turn = _turn_of_subagent(span, meaning)
                name = self._state.subagents.get(turn, "")
                if not name and not _is_bookkeeping(meaning) and self._hold(each, turn):
                    return None
        if name or names.SESSION_ID not in span.attributes:
            _hand_down(each, replace(own_identity(span), name=name))
        return each

    def _subagent_above(self, span: SpanRecord) -> str:
        nodes, subagents, span_id = self._state.nodes, self._state.subagents, span.message.span_id
        for _ in range(_DEEPEST if subagents else 0):
            if span_id in subagents or span_id not in nodes:
                break
            span_id = nodes[span_id].parent
        return subagents.get(span_id, "")

    def _ancestry_of(self, finished: Finished) -> Ancestry:
        line, missing = self._ancestors(finished.span.message.parent_span_id)
        own = self._identities.get(finished.span) or own_identity(finished.span)
        left_its_turn = finished.meaning.kind is Kind.TURN
        nearest = _inherit(own, line, is_turn=left_its_turn)
        outermost, nested, conversation = own, False, ""
        if left_its_turn and not nearest.name and finished.span.message.span_id in self._unnamed_callers:
            outermost = replace(own, name=finished.span.attributes.text(names.AGENT_NAME))
        span_id = finished.span.message.parent_span_id
        caller: Node | None = None
        for node in line:
            if (node.turn and left_its_turn) or node.tool:
                conversation = node.identity.conversation or conversation
            left_its_turn |= node.turn
            if node.turn:
                nested, caller = True, None
                if node.identity.name:
                    outermost = _as_outer(node.identity, outermost.conversation)
                elif span_id in self._unnamed_callers:
                    outermost = _as_outer(replace(node.identity, name=node.fallback_name), outermost.conversation)
            elif node.tool:
                caller = node
            span_id = node.parent
        nameless_caller = False
        if missing and caller is not None:
            # The topmost tool call has no turn above it yet, so the turn that made it is still under way.
            nested, nameless_caller = True, not caller.identity.name
            if caller.identity.name:
                outermost = _as_outer(caller.identity, nearest.conversation)
        awaits_outer_span = _expects_duplicate(finished.meaning) and all(node.expects_duplicate for node in line)
        return Ancestry(nearest, outermost, nested, missing, nameless_caller, awaits_outer_span, conversation)

    @cached_property
    def _unnamed_callers(self) -> set[bytes]:
        """The turns that have a named agent below them, and calls of their own.

        Such a turn is an agent even without a name. One that makes no call only wraps the agent, whose run it is.
        It is read only in `release`, when all of a request's spans have been added.
        """
        nodes = self._state.nodes.values()
        callers = {self.turn_above(node.parent) for node in nodes if node.turn and node.identity.name}
        return callers and callers & {self.turn_above(node.parent) for node in nodes if node.model or node.tool}

    def _ancestors(self, parent: bytes) -> tuple[list[Node], bytes]:
        """From a parent upward, and the id of the first that has not arrived."""
        nodes = self._state.nodes
        line: list[Node] = []
        while parent and len(line) < _DEEPEST:
            if (node := nodes.get(parent)) is None:
                return line, parent
            line.append(node)
            parent = node.parent
        return line, b""


def _inherit(own: Identity, line: list[Node], *, is_turn: bool) -> Identity:
    """Fill each gap from the nearest ancestor that can."""
    name, agent_id, conversation, run, user = own.name, own.agent_id, own.conversation, own.run, own.user
    # A subagent shares its caller's conversation, but not its caller's id.
    same_agent = not is_turn
    for node in line:
        above = node.identity
        if same_agent and (not name or above.name in ("", name)):
            agent_id = agent_id or above.agent_id
        name, conversation = name or above.name, conversation or above.conversation
        run, user = run or above.run, user or above.user
        same_agent = same_agent and not node.turn
    return Identity(name, agent_id, conversation, run, user)


def _as_outer(agent: Identity, conversation: str) -> Identity:
    return agent if agent.conversation else replace(agent, conversation=conversation)


def _turn_of_subagent(span: SpanRecord, meaning: SpanMeaning) -> bytes:
    return span.message.span_id if isinstance(meaning, TurnSpan) else span.message.parent_span_id


def _is_bookkeeping(meaning: SpanMeaning) -> bool:
    """Cloudflare's spans of that kind wait for nothing, since their instance decides the run."""
    return meaning.owner.provisional_name and meaning.owner.instance is not None


def _needs_ancestor(each: Finished) -> bool:
    span, meaning, ancestry = each.span, each.meaning, each.ancestry
    if _is_bookkeeping(meaning):
        return False
    if isinstance(meaning, Call) and ancestry.missing == span.message.parent_span_id and _lacks_usage(span, meaning):
        return True  # A fuller span of the call would be its parent or its sibling, and has come once the parent has.
    known = ancestry.nearest
    knows_its_run = known.name and (known.conversation or known.run)
    return ancestry.awaits_outer_span or ancestry.nameless_caller or not knows_its_run


def _lacks_usage(span: SpanRecord, call: Call) -> bool:
    return call.kind is Kind.MODEL and not call.failed and names.INPUT_TOKENS not in span.attributes


def _expects_duplicate(meaning: SpanMeaning) -> bool:
    return isinstance(meaning, Call) and meaning.expects_duplicate


def _identity_of_outsider(span: SpanRecord) -> Identity:
    """An application's own span around an agent may be the only one that names the session (`openlit/basic`)."""
    text = span.attributes.text
    return Identity(conversation=text(names.CONVERSATION_ID) or text(names.SESSION_ID), run=text(names.RUN_ID))


def _began_after(each: Finished, opening: int) -> bool:
    return opening < each.meaning.began and not each.meaning.owner.instance


def _hand_down(each: Finished, identity: Identity) -> None:
    if isinstance(each.meaning, OtherSpan) and each.meaning.keeps_identity:
        return
    span, shared = each.span, each.ancestry.conversation_of_caller
    if shared and shared != identity.conversation:
        # Google ADK and Mastra make up a conversation for each subagent (`google-adk/basic`, `mastra/basic`).
        ids = {names.CONVERSATION_ID: shared, names.SESSION_ID: shared}
        span.attributes.update({**ids, names.OWN_CONVERSATION_ID: identity.conversation})
        identity = replace(identity, conversation=shared)
    inherited = {
        names.AGENT_NAME: identity.name,
        names.AGENT_ID: identity.agent_id,
        names.CONVERSATION_ID: identity.conversation,
        names.RUN_ID: identity.run,
        names.USER_ID: identity.user,
        names.SESSION_ID: identity.conversation,
    }
    if replaced := [key for key in span.fallbacks if inherited[key]]:
        if names.CONVERSATION_ID in replaced:
            span.attributes[names.SESSION_ID] = identity.conversation
        span.attributes.update({key: inherited[key] for key in replaced})
        span.fallbacks = tuple(key for key in span.fallbacks if key not in replaced)
    span.attributes.fill(inherited)
