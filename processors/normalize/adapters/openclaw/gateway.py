"""The gateway's log, from its file or over OTLP. It names no session, so it belongs to no run."""

import re

from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber

from .....collector.model.attributes import from_json
from .....collector.model.records import EventRecord, Payload, RawRecord, Record
from ...adapter import Adapter, Arrival, declare_payloads
from ...sessions import set_apart
from ...values import as_list, as_object, as_text, dig
from .runlog import SERVICE, time_of

_LEVELS = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
_IDS = re.compile(r"[0-9a-f]{32} [0-9a-f]{16}")


def recognizes(raw: RawRecord) -> bool:
    meta = as_object(dig(raw.value, "_meta"))
    return meta.get("name") == SERVICE or SERVICE in as_list(meta.get("parentNames"))


def read(raw: RawRecord, adapter: Adapter, arrival: Arrival) -> list[Record]:
    line = as_object(raw.value)
    record = arrival.new_event("", time_of(line, "time"), raw, service=SERVICE, scope=SERVICE)
    message = record.message
    # The logger's arguments are numbered: its bindings as JSON text, fields, and the message.
    arguments = [value for key, value in line.items() if key.isdigit()]
    message.body.string_value = as_text(line.get("message")) or " ".join(filter(None, map(as_text, arguments)))
    for fields in (as_object(from_json(argument)) for argument in arguments):
        record.attributes.update({f"{SERVICE}.{k}": v for k, v in fields.items() if isinstance(v, str | int | float)})
    if (level := as_text(as_object(line.get("_meta")).get("logLevelName"))) in _LEVELS:
        message.severity_text, message.severity_number = level, getattr(SeverityNumber, f"SEVERITY_NUMBER_{level}")
    if _IDS.fullmatch(ids := f"{line.get('traceId')} {line.get('spanId')}"):
        message.trace_id, message.span_id = map(bytes.fromhex, ids.split())
    describe(record)
    return [record]


def describe(record: EventRecord) -> None:
    if record.message.body.string_value.startswith("[tools]"):
        declare_payloads(record, {"": Payload.TOOLS})
    elif "openclaw.subsystem" not in record.attributes and "openclaw.module" not in record.attributes:
        # All that the gateway prints is logged, including the agent's replies (`openclaw/*-tools.log`).
        declare_payloads(record, {"": Payload.MESSAGES})
    set_apart(record)
