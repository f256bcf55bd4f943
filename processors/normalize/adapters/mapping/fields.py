"""Reads a mapping's fields from a record, and converts their types and units."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from .....collector.agents import names
from .....collector.agents.facts import Decision
from .....collector.model.attributes import Value, as_number, from_json, stringify
from .....collector.model.records import Payload
from .....collector.model.times import parse_duration, parse_time
from ...adapter import BadRecordError
from ...content import tool_definitions
from ...user_fields import read_amount, read_count, read_flag, read_name, read_number
from ...values import as_payload, unquoted
from .config import Source
from .subject import Subject

Reader = Callable[[Value], Value]


@dataclass(frozen=True, slots=True)
class Field:
    read: Reader = lambda value: value
    attribute: str = ""
    """Where it goes. One without is read by the adapter itself."""
    payload: Payload | None = None


def _name(value: Value) -> Value:
    """Some runtimes write every value as JSON, names too (mlflow/basic)."""
    return read_name(unquoted(value))


def _error(value: Value) -> Value:
    return None if value in (False, 0) or from_json(value) in (False, 0, [], {}) else as_payload(value)


def _decision(value: Value) -> Value:
    word = stringify(value).strip().lower()
    if (decision := {"true": Decision.APPROVED, "false": Decision.DENIED}.get(word, word)) not in set(Decision):
        raise ValueError("expected approved, denied, pending, true or false; `values` can translate others")
    return decision


def _integer(value: Value) -> Value:
    return value if type(value) is int else round(read_number(value))


FIELDS: dict[str, Field] = {
    "agent": Field(_name, names.AGENT_NAME),
    "agent_id": Field(_name, names.AGENT_ID),
    "conversation": Field(_name, names.CONVERSATION_ID),
    "run": Field(_name, names.RUN_ID),
    "user": Field(_name, names.USER_ID),
    "workflow": Field(_name, names.WORKFLOW_NAME),
    **dict.fromkeys(("turn", "id", "call_id"), Field(_name)),
    **dict.fromkeys(("time", "start"), Field(parse_time)),
    "duration": Field(lambda value: parse_duration(str(value))),
    "error": Field(_error),
    "error_type": Field(_name),
    "input": Field(attribute=names.INPUT_MESSAGES, payload=Payload.MESSAGES),
    "output": Field(attribute=names.OUTPUT_MESSAGES, payload=Payload.MESSAGES),
    "instructions": Field(attribute=names.SYSTEM_INSTRUCTIONS, payload=Payload.MESSAGES),
    "model": Field(_name, names.REQUEST_MODEL),
    "response_model": Field(_name, names.RESPONSE_MODEL),
    **dict.fromkeys(("request", "response"), Field(payload=Payload.MESSAGES)),
    **dict.fromkeys(("settings", "usage"), Field()),
    "tools": Field(lambda value: tool_definitions(from_json(value)), names.TOOL_DEFINITIONS, Payload.TOOLS),
    "provider": Field(_name, names.PROVIDER),
    "finish_reason": Field(attribute=names.FINISH_REASONS),
    "input_tokens": Field(read_count, names.INPUT_TOKENS),
    "output_tokens": Field(read_count, names.OUTPUT_TOKENS),
    "cache_read_tokens": Field(read_count, names.CACHE_READ_TOKENS),
    "cache_creation_tokens": Field(read_count, names.CACHE_CREATION_TOKENS),
    "reasoning_tokens": Field(read_count, names.REASONING_TOKENS),
    "cost_usd": Field(read_amount, names.COST),
    "tool": Field(_name, names.TOOL_NAME),
    "arguments": Field(as_payload, names.TOOL_ARGUMENTS, Payload.TOOLS),
    "result": Field(as_payload, names.TOOL_RESULT, Payload.TOOLS),
    "decision": Field(_decision, names.APPROVAL_DECISION),
    **{
        name: Field(attribute=f"agent.{name}")
        for name in ("value", "reason", "owner", "due", "passed", "evidence", "code")
    },
}
TYPES: dict[str | None, Reader] = {
    None: lambda value: value,
    "string": stringify,
    "int": _integer,
    "double": read_number,
    "bool": read_flag,
}


def read(name: str, source: Source, reader: Reader, subject: Subject) -> Value:
    """None where the record has no such field. Raises `BadRecordError`."""
    found = [each.value for each in map(subject.find, source.paths or source.sum) if each and each.value != ""]
    if source.pattern:
        found = [match[1] for each in found if (match := re.search(source.pattern, stringify(each))) and match[1]]
    try:
        value = _combine(found, source)
        return None if value is None else reader(_convert(value, source))
    except ValueError as error:
        raise BadRecordError(f"`{name}` (from {', '.join(source.paths or source.sum)}): {error}") from None


def _combine(found: list[Value], source: Source) -> Value:
    if not found:
        return source.default
    value = sum(map(read_number, found)) if source.sum else found[0]
    if not source.values:
        return value
    spelling = stringify(value).lower()
    return next((new for old, new in source.values.items() if old.lower() == spelling), value)


def _convert(value: Value, source: Source) -> Value:
    if source.scale is not None:
        # Without the rounding, 1.001 thousand tokens would be 1000.
        value = round(read_number(value) * source.scale, 9)
    if source.unit and as_number(value) is not None:
        return f"{read_amount(value):.9f}{source.unit}"
    if source.format:
        try:
            return datetime.strptime(stringify(value).strip(), source.format).isoformat()
        except ValueError:
            raise ValueError(f"expected a time in the format {source.format}") from None
    return value
