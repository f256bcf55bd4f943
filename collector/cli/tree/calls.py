"""Spans, cut down to what a line of the tree shows, and put in the tree's order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...agents import names
from ...agents.conventions import UNKNOWN_ERROR
from ...agents.health.record import HealthRecord
from ...agents.health.words import summary
from ...agents.names import Operation
from ...model.attributes import Attributes, Value, stringify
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


@dataclass(frozen=True, slots=True)
class Call:
    """Its text is safe to print."""

    id: bytes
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
            id=span.span_id,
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
            error=_cause(attributes.text(names.ERROR_TYPE), span.status.message) if failed else "",
            note=printable(_note(span.name, attributes)),
        )


def _cause(kind: str, message: str) -> str:
    is_news = kind != UNKNOWN_ERROR and not message.startswith(kind)
    return printable(": ".join(filter(None, (kind if is_news else "", message)))) or "failed"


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
            prompt = _prompt(attributes.json(names.INPUT_MESSAGES))
            return f"“{prompt}”" if prompt else attributes.text(names.TASK_NAME)
        case Operation.EXECUTE_TOOL:
            arguments = attributes.json(names.TOOL_ARGUMENTS)
            if isinstance(arguments, Mapping):
                return " ".join(f"{key}={stringify(value)}" for key, value in arguments.items())
            return stringify(arguments)
        case _:
            return attributes.text(names.APPROVAL_DECISION)


def _prompt(messages: Value) -> str:
    """The text of the last message from the user."""
    texts = [
        stringify(part.get("content"))
        for message in _objects(messages)
        if message.get("role") == "user"
        for part in _objects(message.get("parts"))
        if part.get("type") == "text"
    ]
    return texts[-1].strip() if texts else ""


def _objects(value: Value) -> list[Mapping[str, Value]]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []


def agents_work(calls: Sequence[Call]) -> list[Call]:
    """One trace's operations and incidents, and the spans above them. The rest is a runtime's internals."""
    parents = {call.id: call.parent for call in calls}
    kept: set[bytes] = set()
    for call in calls:
        if call.operation or call.name == names.HEALTH_EVENT:
            span_id = call.id
            while span_id in parents and span_id not in kept:
                kept.add(span_id)
                span_id = parents[span_id]
    return [call for call in calls if call.id in kept]


def trees(calls: Iterable[Call]) -> Iterator[list[tuple[str, Call]]]:
    """One trace's trees: each call with the branches that lead to it. Parents may be missing, or form a circle."""
    ordered = sorted(calls, key=lambda call: (call.start, -call.end))
    ids = {call.id for call in ordered if call.id}
    children: dict[bytes, list[Call]] = {}
    for call in ordered:
        if call.parent in ids:
            children.setdefault(call.parent, []).append(call)
    # Calls whose common parent never came are still one tree.
    orphans: dict[bytes, list[Call]] = {}
    for call in ordered:
        if not call.parent:
            yield _walk([("", "", call)], children)
        elif call.parent not in ids:
            orphans.setdefault(call.parent, []).append(call)
    for siblings in orphans.values():
        yield _walk(_branches("", siblings), children)
    for parent in list(children):
        if parent in children:
            yield _walk(_branches("", children.pop(parent)), children)


def _walk(tops: list[tuple[str, str, Call]], children: dict[bytes, list[Call]]) -> list[tuple[str, Call]]:
    lines: list[tuple[str, Call]] = []
    waiting = tops[::-1]
    while waiting:
        branch, indent, call = waiting.pop()
        lines.append((branch, call))
        waiting += reversed(_branches(indent[: _DEEPEST_INDENT * 3], children.pop(call.id, [])))
    return lines


def _branches(indent: str, siblings: list[Call]) -> list[tuple[str, str, Call]]:
    return [
        (f"{indent}└─ ", f"{indent}   ", call) if call is siblings[-1] else (f"{indent}├─ ", f"{indent}│  ", call)
        for call in siblings
    ]
