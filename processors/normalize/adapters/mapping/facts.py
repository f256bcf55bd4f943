"""The facts of a mapped log event or line."""

from collections.abc import Callable
from typing import Any

from .....collector.agents import names
from .....collector.agents.conventions import UNKNOWN_ERROR
from .....collector.agents.facts import Decision, Dependency, Fact, Kind, Role
from .....collector.agents.hashing import Key
from .....collector.agents.names import Operation
from .....collector.model.records import Record, SpanRecord
from ...spans import conform_attributes, hash_payloads
from ..events import SIGNALS, read_signal
from .config import Rule

_KINDS: dict[str | None, Kind] = {Operation.EXECUTE_TOOL: Kind.TOOL, Operation.TOOL_APPROVAL: Kind.APPROVAL}


def attach_facts(record: Record, rule: Rule, values: dict[str, Any], key: Callable[..., Key]) -> None:
    """Of a signal, and of a call or turn that is no span. Fields with an attribute of their own are in it already."""
    if not isinstance(record, SpanRecord):
        record.message.time_unix_nano = _time(values, rule) or record.time
    if rule.operation in SIGNALS:
        record.facts.append(read_signal(Fact(SIGNALS[rule.operation], record.time), record.attributes))
        return
    if rule.operation not in (*_KINDS, *names.MODEL_OPERATIONS, Operation.INVOKE_AGENT):
        record.facts.append(Fact(Kind.CONTACT, record.time))
        return
    if rule.stage == "details":
        conform_attributes(record.attributes)
        keys = (key(values["call_id"]),) if "call_id" in values else (record.message.span_id,)
        record.facts.append(
            Fact(Kind.MODEL, record.time, role=Role.ADDS, keys=keys) if all(keys) else Fact(Kind.CONTACT, record.time)
        )
        return
    fact = _built(record, values, key)
    if rule.operation == Operation.INVOKE_AGENT:
        record.facts += _turn(fact, rule)
    else:
        record.attributes.update({names.OPERATION: rule.operation})
        fact.kind = _KINDS.get(rule.operation, Kind.MODEL)
        record.facts += _call(fact, record, rule, values, key)


def _time(values: dict[str, Any], rule: Rule) -> int | None:
    """A call's event has the time of its end, unless it reports the start."""
    if "time" in values or "start" not in values:
        return values.get("time")
    return values["start"] + (0 if rule.stage == "start" else values.get("duration", 0))


def _built(event: Record, values: dict[str, Any], key: Callable[..., Key]) -> Fact:
    start = values.get("start") or (max(event.time - values["duration"], 0) if "duration" in values else 0)
    fact = Fact(Kind.TURN_END, event.time, start=start, role=Role.BUILDS, failed="error" in values)
    fact.turn = key(values["turn"]) if "turn" in values else None
    if fact.failed:
        error_type = values.get("error_type", UNKNOWN_ERROR)
        event.attributes.update({names.ERROR_TYPE: error_type, names.ERROR_MESSAGE: values["error"]})
    conform_attributes(event.attributes)
    return fact


def _turn(end: Fact, rule: Rule) -> list[Fact]:
    if rule.stage == "start":
        return [Fact(Kind.TURN_START, end.time, role=Role.BUILDS, turn=end.turn)]
    if rule.stage == "end" or not end.start:
        return [end]
    return [Fact(Kind.TURN_START, end.start, role=Role.BUILDS, turn=end.turn), end]


def _call(fact: Fact, event: Record, rule: Rule, values: dict[str, Any], key: Callable[..., Key]) -> list[Fact]:
    fact.keys = (key(values["call_id"]),) if "call_id" in values else ()
    if fact.kind is Kind.TOOL:
        hash_payloads(fact, event.attributes, key)
        fact.likeness = key(values["error"]) if fact.failed else None
    if rule.stage != "start" and values.get("decision") != Decision.PENDING:
        fact.decision = Decision(values["decision"]) if "decision" in values else None
        # A refused call may never be reported, and its approval would then have no parent.
        fact.parent = fact.keys[0] if fact.keys and fact.decision is Decision.APPROVED else None
        return [fact]
    fact.role, fact.start = Role.ADDS, event.time
    if fact.kind is not Kind.APPROVAL:
        return [fact]
    return [fact, Fact(Kind.WAIT, event.time, keys=fact.keys, dependency=Dependency.APPROVAL)]
