"""Spans, cut down to what a line of the tree shows, and put in the tree's order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...agents import messages, names
from ...agents.health.record import HealthRecord
from ...agents.health.words import summary
from ...agents.names import Operation
from ...agents.tree import walk
from ...model.attributes import Attributes, stringify
from ...model.records import SpanRecord
from ..terminal import printable

_DEEPEST_INDENT = 12


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0
    output: int = 0
    cost: float | None = None

    @classmethod
    def total(cls, calls: Sequence["Call"]) -> "Usage":
        costs = [call.usage.cost for call in calls if call.usage.cost is not None]
        tokens = sum(call.usage.input for call in calls), sum(call.usage.output for call in calls)
        return cls(*tokens, sum(costs) if costs else None)


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    """Its text is safe to print."""

    span: bytes
    parent: bytes
    start: int
    end: int
    name: str
    operation: str
    aside: bool
    agent: str
    conversation: str
    usage: Usage
    error: str
    note: str

    @classmethod
    def of(cls, record: SpanRecord) -> "Call":
        span, attributes = record.message, record.attributes
        failed = span.status.code == span.status.STATUS_CODE_ERROR and span.name != names.HEALTH_EVENT
        return cls(
            span=span.span_id,
            parent=span.parent_span_id,
            start=span.start_time_unix_nano,
            end=max(span.start_time_unix_nano, span.end_time_unix_nano),
            name=printable(span.name, 48) or "(no name)",
            operation=attributes.text(names.OPERATION)[:32],
            aside=attributes.flag(names.ASIDE) is True,
            agent=printable(attributes.text(names.AGENT_NAME) or stringify(record.lookup(names.SERVICE_NAME)), 48),
            conversation=printable(attributes.text(names.CONVERSATION_ID), 64),
            usage=Usage(
                attributes.integer(names.INPUT_TOKENS) or 0,
                attributes.integer(names.OUTPUT_TOKENS) or 0,
                attributes.number(names.COST),
            ),
            error=printable(messages.cause(attributes, span.status.message)) if failed else "",
            note=printable(_note(span.name, attributes)),
        )


def _note(name: str, attributes: Attributes) -> str:
    """What tells this span from the others of its name."""
    if name == names.HEALTH_EVENT and (health := HealthRecord.read(attributes)):
        return summary(health)
    if names.DUPLICATE_OF in attributes:
        return "a second span of one call"
    if attributes.flag(names.ASIDE):
        return f"aside: {attributes.text(names.TASK_NAME)}".removesuffix(": ")
    match attributes.text(names.OPERATION):
        case Operation.INVOKE_AGENT:
            prompt = messages.last_prompt(attributes)
            return f"“{prompt}”" if prompt else attributes.text(names.TASK_NAME)
        case Operation.EXECUTE_TOOL:
            arguments = messages.as_written(attributes.get(names.TOOL_ARGUMENTS))
            if isinstance(arguments, Mapping):
                return " ".join(f"{key}={stringify(value)}" for key, value in arguments.items())
            return stringify(arguments)
        case _:
            return attributes.text(names.APPROVAL_DECISION)


def agents_work(calls: Sequence[Call]) -> list[Call]:
    """One trace's operations and incidents, and the spans above them. The rest is a runtime's internals."""
    parents = {call.span: call.parent for call in calls}
    kept: set[bytes] = set()
    for call in calls:
        if call.operation or call.name == names.HEALTH_EVENT:
            span_id = call.span
            while span_id in parents and span_id not in kept:
                kept.add(span_id)
                span_id = parents[span_id]
    return [call for call in calls if call.span in kept]


def subagents(calls: Sequence[Call]) -> Iterator[Call]:
    """One trace's agents that a tool or another agent started, as on the dashboard."""
    callers: dict[Call | None, Call | None] = {None: None}
    for call, parent in walk(calls):
        caller = callers[parent]
        callers[call] = call if call.operation in (Operation.INVOKE_AGENT, Operation.EXECUTE_TOOL) else caller
        is_delegated = caller and (caller.operation == Operation.EXECUTE_TOOL or caller.agent != call.agent)
        if call.operation == Operation.INVOKE_AGENT and is_delegated:
            yield call


def trees(calls: Iterable[Call]) -> Iterable[list[tuple[str, Call]]]:
    """One trace's trees: each call with the branches that lead to it. Parents may be missing, or form a circle."""
    walked = list(walk(sorted(calls, key=lambda call: (call.start, -call.end))))
    # Calls whose common parent never came are still one tree.
    places = {call: parent or call.parent or call for call, parent in walked}
    last = set({place: call for call, place in places.items()}.values())
    found: dict[Call | bytes, list[tuple[str, Call]]] = {}
    indents: dict[Call | None, str] = {None: ""}
    tree: list[tuple[str, Call]] = []
    for call, parent in walked:
        if parent is None:
            tree = found.setdefault(places[call], [])
        branch, stem = ("", "") if not call.parent else ("└─ ", "   ") if call in last else ("├─ ", "│  ")
        indents[call] = (indents[parent] + stem)[: _DEEPEST_INDENT * 3]
        tree.append((indents[parent] + branch, call))
    return found.values()
