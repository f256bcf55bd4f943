"""One invocation of a Tail Worker's batch. Its request, headers and console output are not read."""

from contextlib import suppress

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR

from .....collector.agents import names
from .....collector.model.attributes import Value
from .....collector.model.records import RawRecord, Record
from .....collector.model.times import parse_time
from ...adapter import Adapter, Arrival, BadRecordError
from ...values import as_list, as_object, as_text
from .events import SCOPE, Fields, read_event
from .spans import PREFIX

EVENTS = "diagnosticsChannelEvents"
# Any other outcome, such as `exceededWallTime`, is a failure. A crash may be `ok` (`cloudflare-agents/crash.tail`).
_HARMLESS = ("", "ok", "unknown", "canceled", "responseStreamDisconnected")


def is_from_agents(item: Fields) -> bool:
    return as_text(item.get("channel")).startswith("agents:") and "message" in item


def read_invocation(invocation: Fields, raw: RawRecord, adapter: Adapter, arrival: Arrival) -> list[Record]:
    if not isinstance(invocation[EVENTS], list | None):
        raise BadRecordError(f"`{EVENTS}`: expected a list")
    events: list[Record] = []
    for item in filter(is_from_agents, map(as_object, as_list(invocation[EVENTS]))):
        try:
            events.append(read_event(item, invocation, raw, adapter, arrival))
        except BadRecordError as error:
            arrival.batch.reject(raw, str(error))
    exceptions = as_list(invocation.get("exceptions"))
    for exception in exceptions:
        report_exception(as_object(exception), invocation, raw, arrival)
    if not exceptions:
        report_outcome(as_text(invocation.get("outcome")), invocation.get("eventTimestamp"), invocation, raw, arrival)
    return events


def report_outcome(outcome: str, time: Value, invocation: Fields, raw: RawRecord, arrival: Arrival) -> None:
    if outcome not in _HARMLESS:
        report_exception({"name": outcome, "timestamp": time}, invocation, raw, arrival)


def report_exception(exception: Fields, invocation: Fields, raw: RawRecord, arrival: Arrival) -> None:
    """Nothing says that the object is an agent, so this is a plain log event, and no run's evidence."""
    if not (object_id := as_text(invocation.get("durableObjectId"))):
        return
    time = raw.arrived
    with suppress(ValueError):
        time = parse_time(exception.get("timestamp"))
    entrypoint = as_text(invocation.get("entrypoint"))
    service = as_text(invocation.get("scriptName")) or entrypoint
    event = arrival.new_event("exception", time, raw, service=service, scope=SCOPE)
    event.message.severity_number = SEVERITY_NUMBER_ERROR
    event.attributes.update(
        {
            names.AGENT_NAME: entrypoint,
            f"{PREFIX}session.id": object_id,
            "exception.type": as_text(exception.get("name")),
            "exception.message": as_text(exception.get("message")),
        }
    )
    arrival.batch.add(event)
