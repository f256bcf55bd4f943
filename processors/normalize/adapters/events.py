"""The plain events by which any runtime reports: as JSON, or as OTLP log events `agent.TYPE` with `agent.FIELD`."""

from collections.abc import Callable
from typing import TypeVar

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR, SEVERITY_NUMBER_INFO

from ....collector.agents import names
from ....collector.agents.conventions import UNKNOWN_ERROR
from ....collector.agents.facts import Fact, Kind, Role
from ....collector.agents.hashing import Key
from ....collector.agents.health.results import comparable
from ....collector.model.attributes import Attributes, Value
from ....collector.model.records import EventRecord, Payload, RawRecord, Record
from ....collector.model.times import MILLISECOND, parse_time
from .. import messages
from ..adapter import Adapter, Arrival, BadRecordError, declare_payloads, required
from ..readers import read_amount, read_count, read_due, read_flag, read_name, read_number
from ..spans import hash_payloads
from ..values import as_object, as_payload

T = TypeVar("T")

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
_IDENTITY = {
    "agent": names.AGENT_NAME,
    "agent_id": names.AGENT_ID,
    "conversation": names.CONVERSATION_ID,
    "run": names.RUN_ID,
}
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
        fields = {
            key.lower() if key.lower() in _KNOWN_FIELDS else key: value for key, value in as_object(raw.value).items()
        }
        if "type" not in fields and "agent" not in fields:
            return None
        fields.setdefault("agent", raw.parameters.get("agent"))
        kind = required("type", fields.pop("type", None), read_name).lower()
        agent = required("agent", fields.get("agent"), read_name)
        time = _optional("time", fields.pop("time", None), parse_time)
        event = arrival.new_event(_PREFIX + kind, time or raw.arrived, raw, service=agent, scope="agentcol.events")
        if event.message.event_name == names.HEALTH_EVENT:
            raise BadRecordError("`type`: `health` is agentcol's own record, and cannot be reported")
        for key, value in fields.items():
            if value is not None:
                # These end as JSON text, and a large one costs many times more to write as a tree and read back.
                is_payload = kind == "tool" and key in ("arguments", "result") and isinstance(value, list | dict)
                event.attributes[_PREFIX + key] = as_payload(value) if is_payload else value
        self.normalize(event, arrival)
        return [event]

    def recognizes(self, record: Record) -> bool:
        if not isinstance(record, EventRecord):
            return False
        name = _event_name(record)
        if not name.startswith(_PREFIX) or name == names.HEALTH_EVENT:
            return False
        # Other programs have events under `agent.` too: one of an unknown type must say whose it is.
        kind = name.removeprefix(_PREFIX)
        return kind in _CALLS or kind in SIGNALS or "agent.agent" in record.attributes

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if not isinstance(record, EventRecord):
            return
        attributes = record.attributes
        attributes.fill({key: _field(attributes, field, read_name) for field, key in _IDENTITY.items()})
        kind = _CALLS.get(_event_name(record).removeprefix(_PREFIX))
        fact = self._call(kind, record) if kind else signal_of(record, self.key)
        if fact:
            record.facts.append(fact)
        declare_payloads(record, _PAYLOADS)
        if not record.message.severity_number:
            record.message.severity_number = SEVERITY_NUMBER_ERROR if fact and fact.failed else SEVERITY_NUMBER_INFO

    def _call(self, kind: Kind, event: EventRecord) -> Fact:
        attributes = event.attributes
        duration = int((_field(attributes, "duration_ms", read_amount) or 0) * MILLISECOND)
        fact = Fact(kind, event.time, start=max(event.time - duration, 0), id=_id(event, self.key), role=Role.BUILDS)
        error = attributes.get("agent.error")
        if error not in (None, False, "", 0):
            fact.failed = True
            attributes.fill({names.ERROR_TYPE: UNKNOWN_ERROR, names.ERROR_MESSAGE: as_payload(error)})
        if kind is Kind.TOOL:
            self._tool(event, fact)
            return fact
        if kind is Kind.MODEL:
            attributes.fill({key: _field(attributes, field, read) for field, (key, read) in _MODEL_FIELDS.items()})
        attributes.update(
            {
                names.INPUT_MESSAGES: messages.input_messages(self.take(event, "agent.input", Payload.MESSAGES)),
                names.OUTPUT_MESSAGES: messages.output_messages(self.take(event, "agent.output", Payload.MESSAGES)),
            }
        )
        return fact

    def _tool(self, event: EventRecord, fact: Fact) -> None:
        attributes = event.attributes
        attributes[names.TOOL_NAME] = required("tool", attributes.get("agent.tool"), read_name)
        attributes.fill({names.TOOL_CALL_ID: _field(attributes, "call_id", read_name)})
        for field, key in (("agent.arguments", names.TOOL_ARGUMENTS), ("agent.result", names.TOOL_RESULT)):
            if (payload := as_payload(self.take(event, field, Payload.TOOLS))) is not None:
                attributes[key] = payload
        hash_payloads(fact, attributes, self.key)
        fact.likeness = self.key(comparable(attributes.get("agent.error")))
        if fact.failed:
            fact.result = fact.result or fact.likeness


def signal_of(event: EventRecord, key: Callable[..., Key]) -> Fact | None:
    """The fact of a plain event that is not part of a call."""
    name = _event_name(event)
    kind = SIGNALS.get(name.removeprefix(_PREFIX)) if name.startswith(_PREFIX) else None
    return None if kind is None else read_signal(Fact(kind, event.time, id=_id(event, key)), event.attributes)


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
        fact.due = _field(attributes, "due", lambda value: read_due(value, fact.time))
    return fact


def _event_name(event: EventRecord) -> str:
    return event.message.event_name or event.attributes.text("event.name")


def _id(event: EventRecord, key: Callable[..., Key]) -> Key | None:
    given = _field(event.attributes, "id", read_name)
    return None if given is None else key(_event_name(event), given)


def _field(attributes: Attributes, field: str, read: Callable[[Value], T]) -> T | None:
    return _optional(field, attributes.get(_PREFIX + field), read)


def _optional(field: str, value: Value, read: Callable[[Value], T]) -> T | None:
    return None if value is None or value == "" else required(field, value, read)


_MODEL_FIELDS: dict[str, tuple[str, Callable[[Value], Value]]] = {
    "model": (names.REQUEST_MODEL, read_name),
    "provider": (names.PROVIDER, read_name),
    "input_tokens": (names.INPUT_TOKENS, read_count),
    "output_tokens": (names.OUTPUT_TOKENS, read_count),
    "cache_read_tokens": (names.CACHE_READ_TOKENS, read_count),
    "cost_usd": (names.COST, read_amount),
}
# These are read in any letter case; the sender's own fields keep theirs.
_KNOWN_FIELDS = frozenset(
    (
        *("type", "time", "id", "input", "output", "error", "duration_ms", "tool", "call_id", "arguments", "result"),
        *("value", "reason", "owner", "due", "passed", "evidence", "code", *_IDENTITY, *_MODEL_FIELDS),
    )
)
