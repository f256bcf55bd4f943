"""What the store reads from a span. It comes from outside, so every value is bounded."""

import re
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from ....collector.agents import names
from ....collector.agents.conventions import UNKNOWN_ERROR, has_failed
from ....collector.agents.names import Operation
from ....collector.model.attributes import stringify
from ....collector.model.records import Record, SpanRecord
from ....collector.model.times import SECOND
from .schema import stored_key, stored_name, stored_time

DOLLAR = 10**9

# Larger values are nonsense, and their sums would overflow.
_MOST_TOKENS = 10**12
_MOST_DOLLARS = 10**9
_TOKENS = (
    *(names.INPUT_TOKENS, names.OUTPUT_TOKENS),
    *(names.CACHE_READ_TOKENS, names.CACHE_CREATION_TOKENS, names.REASONING_TOKENS),
)
_MCP_TOOL = re.compile(r"mcp__(.+?)__")


class Role(StrEnum):
    """What a span is to the pages. The values are stored."""

    AGENT = "agent"
    MODEL = "model"
    TOOL = "tool"
    APPROVAL = "approval"
    INTERNAL = "internal"

    @classmethod
    def of(cls, record: SpanRecord) -> "Role":
        if names.DUPLICATE_OF in record.attributes:
            return cls.INTERNAL
        return _ROLES.get(record.attributes.text(names.OPERATION), cls.INTERNAL)


_ROLES: dict[str, Role] = {
    **dict.fromkeys(names.MODEL_OPERATIONS, Role.MODEL),
    Operation.INVOKE_AGENT: Role.AGENT,
    Operation.INVOKE_WORKFLOW: Role.AGENT,
    Operation.EXECUTE_TOOL: Role.TOOL,
    Operation.TOOL_APPROVAL: Role.APPROVAL,
}


class Who(NamedTuple):
    user: str
    team: str
    host: str
    repo: str

    @classmethod
    def of(cls, record: Record) -> "Who":
        return cls(*(stored_name(stringify(record.lookup(key))) for key in names.WHO))


class Call(NamedTuple):
    """A model or tool call. Its trace says which agent, session and run it counts toward."""

    trace: bytes
    span: bytes
    key: int
    """The same for a call as it came live and as its transcript has it. Different calls may share one."""
    copy: int
    """Tells calls with one key apart: a hash of the span's ids, or -1, -2, … for those from a transcript."""
    day: int
    time: int
    duration: int
    is_model: bool
    error: str
    agent: str
    model: str
    tool: str
    mcp_server: str
    user: str
    team: str
    host: str
    repo: str
    input: int
    output: int
    cache_read: int
    cache_write: int
    reasoning: int
    cost: int | None
    estimated: bool


class Step(NamedTuple):
    """A span, with what several tables need of it."""

    record: SpanRecord
    role: Role
    started: int
    ended: int
    who: Who
    call: Call | None

    @classmethod
    def of(cls, record: SpanRecord) -> "Step":
        span = record.message
        started = stored_time(span.start_time_unix_nano or span.end_time_unix_nano)
        ended = max(started, stored_time(span.end_time_unix_nano))
        step = cls(record, Role.of(record), started, ended, Who.of(record), None)
        is_call = step.role in (Role.MODEL, Role.TOOL) or (step.role is Role.AGENT and _has_own_usage(record))
        return step._replace(call=_call(step)) if is_call else step


def midnight_before(time: int) -> int:
    moment = datetime.fromtimestamp(time // SECOND)
    return int(moment.replace(hour=0, minute=0, second=0, fold=0).timestamp()) * SECOND


def _has_own_usage(turn: SpanRecord) -> bool:
    """A normalized turn has usage only where no call reported it, as with a hosted agent. It stands for those calls."""
    return names.SOURCE in turn.attributes and any(key in turn.attributes for key in names.USAGE)


def _call(step: Step) -> Call:
    span, attributes, text = step.record.message, step.record.attributes, step.record.attributes.text
    is_model = step.role is not Role.TOOL
    tokens = [min(max(attributes.integer(key) or 0, 0), _MOST_TOKENS) if is_model else 0 for key in _TOKENS]
    dollars = attributes.number(names.COST) if is_model else None
    cost = round(dollars * DOLLAR) if dollars is not None and 0 <= dollars <= _MOST_DOLLARS else None
    model = (text(names.REQUEST_MODEL) or text(names.RESPONSE_MODEL)) if is_model else ""
    tool = "" if is_model else text(names.TOOL_NAME)
    server = text(names.MCP_SERVER) or (match[1] if (match := _MCP_TOOL.match(tool)) else "")
    error = (text(names.ERROR_TYPE) or UNKNOWN_ERROR) if has_failed(step.record) else ""
    # Ids do not serve for model calls: Codex sends none, and Claude Code's events and spans send different ones.
    # But within a session, the size of the input all but tells them apart.
    key = stored_key(text(names.CONVERSATION_ID), is_model, tokens[0] if is_model else text(names.TOOL_CALL_ID) or tool)
    copy = stored_key(span.trace_id.hex(), span.span_id.hex()) % 2**47
    return Call._make(
        (
            *(span.trace_id, span.span_id, key, copy),
            *(midnight_before(step.ended), step.ended, step.ended - step.started, is_model),
            *map(stored_name, (error, text(names.AGENT_NAME), model, tool, server)),
            *(*step.who, *tokens, cost, cost is not None and bool(attributes.flag(names.COST_ESTIMATED))),
        )
    )
