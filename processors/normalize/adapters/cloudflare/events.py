"""One event of a diagnostics channel, as a log event with the facts that the catalogue gives it."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR

from .....collector.agents import names
from .....collector.agents.facts import Dependency, Fact, Kind, Part, Role
from .....collector.agents.hashing import Key
from .....collector.model.attributes import Value, stringify
from .....collector.model.records import EventRecord, Payload, RawRecord
from .....collector.model.times import LATEST_TIME, MILLISECOND, MINUTE, parse_time
from ...adapter import Adapter, Arrival, declare_payloads, required
from ...user_fields import read_name
from ...values import as_count, as_object, as_text, first
from .catalogue import Job, Move, Row, row_of
from .spans import PREFIX, instance_key

Fields: TypeAlias = Mapping[str, Value]

SCOPE = "cloudflare.agents"
_PAYLOAD = f"{PREFIX}payload."
_CONTENT: Mapping[str, Payload] = dict.fromkeys((f"{_PAYLOAD}subject", f"{_PAYLOAD}reason"), Payload.MESSAGES)
# A Tail Worker hears of the wake-up only when that invocation ends, and an alarm's may run this long.
_GRACE = 15 * MINUTE


def is_event(fields: Fields) -> bool:
    """A plain event may have any one of these fields, so all are required."""
    return "payload" in fields and "timestamp" in fields and ("name" in fields or "agent" not in fields)


def read_event(fields: Fields, invocation: Fields, raw: RawRecord, adapter: Adapter, arrival: Arrival) -> EventRecord:
    """`fields` is the event, or a tail's `{channel, message}` around it. Raises `BadRecordError`."""
    source = as_object(fields.get("message")) or fields
    kind = required("type", source.get("type"), read_name)
    entrypoint = invocation.get("entrypoint")
    agent = required("agent", source.get("agent") or entrypoint or raw.parameters.get("agent"), read_name)
    time = required("timestamp", source.get("timestamp") or fields.get("timestamp"), parse_time)
    name, payload = stringify(source.get("name")), source.get("payload")
    details = as_object(payload) if isinstance(payload, dict) else {"value": payload}

    event = arrival.new_event(kind, time, raw, service=as_text(invocation.get("scriptName")) or agent, scope=SCOPE)
    row = row_of(kind, details)
    # An event may sit in the item of another object's invocation.
    object_id = as_text(invocation.get("durableObjectId")) if agent == entrypoint else ""
    event.attributes.update(
        {
            names.AGENT_NAME: agent,
            names.AGENT_ID: name,
            names.CONVERSATION_ID: object_id,
            f"{PREFIX}channel": as_text(fields.get("channel")),
            **{_PAYLOAD + key: value for key, value in details.items()},
        }
    )
    _mark(event, kind, row, details)
    declare_payloads(event, _CONTENT)

    instance = instance_key(adapter.key, agent, name or object_id)
    event.facts = list(_facts(row, details, time, adapter.key)) or [Fact(Kind.CONTACT, time)]
    for fact in event.facts:
        fact.thread, fact.instance, fact.provisional_name = instance, instance, True
    if row.turn:
        # Many events of a turn have no request id, so only the time tells a second turn from a repeated delivery.
        event.facts[0].id = adapter.key(kind, time, payload)
    return event


def _mark(event: EventRecord, kind: str, row: Row, payload: Fields) -> None:
    error = stringify(payload.get("error") or None)
    event.message.severity_number = SEVERITY_NUMBER_ERROR if error and row.resume else row.severity
    if row.error or event.message.severity_number == SEVERITY_NUMBER_ERROR:
        message = error or as_text(payload.get("reason"))
        event.attributes.update({names.ERROR_TYPE: row.error or kind, names.ERROR_MESSAGE: message})
    if row.job and not row.turn:
        job = row.job[1]
        event.attributes[names.TASK_NAME] = f"{job.label} {as_text(payload.get(job.name))}".rstrip()


def _facts(row: Row, payload: Fields, time: int, key: Callable[..., Key]) -> Iterator[Fact]:
    if row.turn:
        yield _turn(row.turn, payload, time, key)
    if row.job:
        yield _job(*row.job, payload, time, key)
    keys = tuple(key(payload.get(field)) for field in row.about if not field or payload.get(field))
    if row.wait:
        # A Worker's clock stands still while it computes, so a task may wake and sleep again at the same time
        # (`cloudflare-agents/background.events`).
        since = time + 1 if row.wait is Dependency.SLEEP else time
        yield Fact(Kind.WAIT, since, keys=keys, dependency=row.wait, due=_due(payload, time))
    if row.resume and (keys or not row.about):
        yield Fact(Kind.RESUME, time, keys=keys)
    if row.progress:
        yield Fact(Kind.PROGRESS, time)
    if row.exit:
        yield Fact(Kind.EXIT, time, value=0)


def _turn(move: Move, payload: Fields, time: int, key: Callable[..., Key]) -> Fact:
    fact = _edge(move, payload, time)
    fact.awaits = Part.SPAN
    fact.turn = key(request) if (request := payload.get("requestId")) else None
    # Only Think's turns have a request id, but a failure of either class of agent may name one.
    fact.by_order = move is not Move.START and (fact.turn is None or "trigger" not in payload)
    return fact


def _job(move: Move, job: Job, payload: Fields, time: int, key: Callable[..., Key]) -> Fact:
    fact = _edge(move, payload, time)
    fact.aside, fact.awaits, fact.turn = True, Part.OUTCOME, key(job.label, payload.get(job.id) or time)
    return fact


def _edge(move: Move, payload: Fields, time: int) -> Fact:
    if move in (Move.START, Move.CONTINUE):
        return Fact(Kind.TURN_START, time, role=Role.BUILDS)
    elapsed = (as_count(first(payload, "durationMs", "elapsedMs")) or 0) * MILLISECOND
    start = time - elapsed if elapsed < time else time
    return Fact(Kind.TURN_END, time, start, role=Role.BUILDS, failed=move is Move.FAIL, inferred=move is Move.SKIP)


def _due(payload: Fields, time: int) -> int | None:
    wake_at, budget = as_count(payload.get("wakeAt")), as_count(payload.get("budgetMs"))
    due = wake_at * MILLISECOND if wake_at else budget and time + budget * MILLISECOND
    return min(due + _GRACE, LATEST_TIME) if due else None
