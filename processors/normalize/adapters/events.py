"""The plain events by which any runtime reports: as JSON, or as OTLP log events `agent.TYPE` with `agent.FIELD`."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR, SEVERITY_NUMBER_INFO

from ....collector.agents import names
from ....collector.agents.conventions import UNKNOWN_ERROR
from ....collector.agents.facts import Fact, Kind, Role
from ....collector.agents.health.results import comparable
from ....collector.model.attributes import Attributes, Value
from ....collector.model.records import EventRecord, Payload, RawRecord, Record
from ....collector.model.times import MILLISECOND, parse_time
from .. import messages
from ..adapter import Adapter, Arrival, BadRecordError, declare_if_any, name_of, required
from ..spans import hash_payloads
from ..user_fields import read_amount, read_count, read_due, read_flag, read_name, read_number
from ..values import as_object, as_payload

T = TypeVar("T")
Fields = Mapping[str, Value]
Targets = Mapping[str, tuple[str, Callable[[Value], Value]]]

_PREFIX = "agent."
_CALLS = {"turn.start": Kind.TURN_START, "turn.end": Kind.TURN_END, "model": Kind.MODEL, "tool": Kind.TOOL}
SIGNALS = {
    "heartbeat": Kind.CONTACT,
    "progress": Kind.PROGRESS,
    "wait": Kind.WAIT,
    "resume": Kind.RESUME,
    "done": Kind.DONE,
    "outcome": Kind.OUTCOME,
    "exit": Kind.EXIT,
}
# Each field's attribute, and its reader.
_IDENTITY: Targets = {
    "agent": (names.AGENT_NAME, read_name),
    "agent_id": (names.AGENT_ID, read_name),
    "conversation": (names.CONVERSATION_ID, read_name),
    "run": (names.RUN_ID, read_name),
}
_MODEL_FIELDS: Targets = {
    "model": (names.REQUEST_MODEL, read_name),
    "provider": (names.PROVIDER, read_name),
    "input_tokens": (names.INPUT_TOKENS, read_count),
    "output_tokens": (names.OUTPUT_TOKENS, read_count),
    "cache_read_tokens": (names.CACHE_READ_TOKENS, read_count),
    "cost_usd": (names.COST, read_amount),
}
_TOOL_FIELDS: Targets = {"call_id": (names.TOOL_CALL_ID, read_name)}
# These are read in any letter case; the sender's own fields keep theirs.
_KNOWN_FIELDS = frozenset(
    (
        *("type", "time", "id", "input", "output", "error", "duration_ms", "tool", "call_id", "arguments", "result"),
        *("value", "reason", "owner", "due", "passed", "evidence", "code", *_IDENTITY, *_MODEL_FIELDS),
    )
)
# The fields that move to a conventional attribute, by the event's type.
_CONTENT = {**dict.fromkeys(_CALLS, ("input", "output")), "tool": ("arguments", "result")}
_PAYLOADS = {
    "agent.input": Payload.MESSAGES,
    "agent.output": Payload.MESSAGES,
    "agent.arguments": Payload.TOOLS,
    "agent.result": Payload.TOOLS,
}


class Events(Adapter):
    name = "events"
    priority = -50
    content_advice = "Send `input` and `output` with turns and model calls, and `arguments` and `result` with tools."

    def read(self, raw: RawRecord, arrival: Arrival) -> list[Record] | None:
        fields = dict(as_object(raw.value))
        if not _KNOWN_FIELDS.issuperset(fields):
            fields = {key.lower() if key.lower() in _KNOWN_FIELDS else key: value for key, value in fields.items()}
        if "type" not in fields and "agent" not in fields:
            return None
        fields.setdefault("agent", raw.parameters.get("agent"))
        kind = required("type", fields.pop("type", None), read_name).lower()
        agent = required("agent", fields.get("agent"), read_name)
        time = _optional("time", fields.pop("time", None), parse_time)
        if _PREFIX + kind == names.HEALTH_EVENT:
            raise BadRecordError("`type`: `health` is agentcol's own record, and cannot be reported")
        event = arrival.new_event(_PREFIX + kind, time or raw.arrived, raw, service=agent, scope="agentcol.events")
        attributes, content = event.attributes, _CONTENT.get(kind, ())
        for key, value in fields.items():
            if value is not None and key not in content:
                attributes[_PREFIX + key] = value
            elif value is not None and self.config.keep_original:
                # A large value costs many times more to write as a tree.
                attributes[_PREFIX + key] = (
                    as_payload(value) if kind == "tool" and isinstance(value, list | dict) else value
                )
        self._describe(event, kind, fields)
        return [event]

    def recognizes(self, record: Record) -> bool:
        if not isinstance(record, EventRecord):
            return False
        name = name_of(record)
        if not name.startswith(_PREFIX) or name == names.HEALTH_EVENT:
            return False
        # Other programs have events under `agent.` too: one of an unknown type must say whose it is.
        kind = name.removeprefix(_PREFIX)
        return kind in _CALLS or kind in SIGNALS or "agent.agent" in record.attributes

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if not isinstance(record, EventRecord):
            return
        attributes, kind = record.attributes, name_of(record).removeprefix(_PREFIX)
        fields = {key.removeprefix(_PREFIX): attributes.get(key) for key in attributes if key.startswith(_PREFIX)}
        if not self.config.keep_original:
            attributes.remove([_PREFIX + field for field in _CONTENT.get(kind, ())])
        self._describe(record, kind, fields)

    def _describe(self, event: EventRecord, kind: str, fields: Fields) -> None:
        attributes = event.attributes
        _copy(fields, _IDENTITY, attributes)
        failed = False
        if kind in _CALLS or kind in SIGNALS:
            given = _optional("id", fields.get("id"), read_name)
            fact = Fact(
                _CALLS.get(kind) or SIGNALS[kind], event.time, id=self.key(_PREFIX + kind, given) if given else None
            )
            if kind in _CALLS:
                self._call(fact, attributes, fields)
            else:
                read_signal(fact, attributes)
            event.facts.append(fact)
            failed = fact.failed
        declare_if_any(event, _PAYLOADS)
        if not event.message.severity_number:
            event.message.severity_number = SEVERITY_NUMBER_ERROR if failed else SEVERITY_NUMBER_INFO

    def _call(self, fact: Fact, attributes: Attributes, fields: Fields) -> None:
        duration = int((_optional("duration_ms", fields.get("duration_ms"), read_amount) or 0) * MILLISECOND)
        fact.role, fact.start = Role.BUILDS, max(fact.time - duration, 0)
        if (error := fields.get("error")) not in (None, False, "", 0):
            fact.failed = True
            attributes.fill({names.ERROR_TYPE: UNKNOWN_ERROR, names.ERROR_MESSAGE: as_payload(error)})
        if fact.kind is Kind.TOOL:
            self._tool(fact, attributes, fields)
            return
        if fact.kind is Kind.MODEL:
            _copy(fields, _MODEL_FIELDS, attributes)
        if "input" in fields:
            attributes.update({names.INPUT_MESSAGES: messages.input_messages(fields["input"])})
        if "output" in fields:
            attributes.update({names.OUTPUT_MESSAGES: messages.output_messages(fields["output"])})

    def _tool(self, fact: Fact, attributes: Attributes, fields: Fields) -> None:
        attributes[names.TOOL_NAME] = required("tool", fields.get("tool"), read_name)
        _copy(fields, _TOOL_FIELDS, attributes)
        for field, key in (("arguments", names.TOOL_ARGUMENTS), ("result", names.TOOL_RESULT)):
            if (payload := as_payload(fields.get(field))) is not None:
                attributes[key] = payload
        hash_payloads(fact, attributes, self.key)
        fact.likeness = self.key(comparable(fields.get("error")))
        if fact.failed:
            fact.result = fact.result or fact.likeness


def read_signal(fact: Fact, attributes: Attributes) -> Fact:
    """Complete a fact from the `agent.*` fields of its kind."""
    kind = fact.kind
    if kind is Kind.PROGRESS:
        fact.value = required("value", attributes.get("agent.value"), read_number)
    elif kind is Kind.EXIT:
        fact.value = required("code", attributes.get("agent.code"), read_number)
        fact.failed = fact.value != 0
    elif kind is Kind.OUTCOME:
        fact.failed = not required("passed", attributes.get("agent.passed"), read_flag)
    elif kind is Kind.WAIT:
        fact.due = _optional("due", attributes.get("agent.due"), lambda value: read_due(value, fact.time))
    return fact


def _copy(fields: Fields, targets: Targets, attributes: Attributes) -> None:
    for field, (key, read) in targets.items():
        if field in fields and (value := _optional(field, fields[field], read)) is not None and key not in attributes:
            attributes[key] = value


def _optional(field: str, value: Value, read: Callable[[Value], T]) -> T | None:
    return None if value is None or value == "" else required(field, value, read)
