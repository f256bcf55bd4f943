"""Holding a contender's output to its job, so that none is fast by dropping work."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import hyperscan

from agentcol.collector.agents import names
from agentcol.collector.model.otlp.protobuf import decode
from agentcol.collector.model.records import Record, Signal, SpanRecord

from .contenders import Job
from .loads import Traffic

MAX_VALUE_BYTES = 16 * 1024

_ORDERS = re.compile(rb"ORD-\d{6}")


def check(job: Job, sent: Sequence[Traffic], received: Sequence[tuple[Signal, bytes]]) -> list[str]:
    """What is wrong with the output."""
    requests = [(each.signal, each.bodies["protobuf"]) for traffic in sent for each in traffic.requests if each.signal]
    inputs, outputs = _records(requests), _records(received)
    if job is Job.PASS_THROUGH:
        counts = {"records were lost or changed": _missing(inputs, outputs, _whole)}
    else:
        counts = {"records were lost": _missing(inputs, outputs, _identity), **_unsafe(sent, requests, received)}
        counts["values are too long"] = sum(len(text.encode()) > MAX_VALUE_BYTES for text in _texts(outputs))
        counts |= _unassembled(sent, outputs) if job is Job.WHOLE_CHAIN else _unrenamed(sent, outputs)
    return [f"{count} {fault}" for fault, count in counts.items() if count]


def _unsafe(
    sent: Sequence[Traffic], requests: Sequence[tuple[Signal, bytes]], received: Sequence[tuple[Signal, bytes]]
) -> dict[str, int]:
    before, after = (b"".join(body for _, body in bodies) for bodies in (requests, received))
    return {
        "personal values leaked": _found([value for traffic in sent for value in traffic.personal], after),
        "order numbers were lost": len(set(_ORDERS.findall(before)) - set(_ORDERS.findall(after))),
    }


def _found(values: Sequence[str], text: bytes) -> int:
    """How many of the values occur. Looking for one at a time would take longer than the benchmark."""
    found: set[int] = set()
    if values:
        database = hyperscan.Database()
        database.compile([value.encode() for value in values], ids=list(range(len(values))), literal=True)
        database.scan(text, lambda number, *_: found.add(number))
    return len(found)


def _unrenamed(sent: Sequence[Traffic], outputs: Sequence[Record]) -> dict[str, int]:
    """Renaming alone leaves a call's tokens on its ancestors too, so there may be more than were used."""
    tokens = sum(record.attributes.integer(names.OUTPUT_TOKENS) or 0 for record in outputs)
    return {"output tokens are missing": max(0, sum(traffic.output_tokens for traffic in sent) - tokens)}


def _unassembled(sent: Sequence[Traffic], outputs: Sequence[Record]) -> dict[str, int]:
    tokens = sum(each.attributes.integer(names.OUTPUT_TOKENS) or 0 for each in outputs if isinstance(each, SpanRecord))
    health = [each for each in outputs if each.signal is Signal.LOGS and each.message.event_name == names.HEALTH_EVENT]
    judged = {record.attributes.text(names.CONVERSATION_ID) for record in health}
    return {
        "output tokens are missing or doubled": abs(sum(traffic.output_tokens for traffic in sent) - tokens),
        "conversations have no health record": sum(len(traffic.conversations - judged) for traffic in sent),
    }


def _records(requests: Iterable[tuple[Signal, bytes]]) -> list[Record]:
    batches = (decode(signal, body) for signal, body in requests)
    return [record for batch in batches for record in (*batch.spans, *batch.events)]


def _missing(inputs: Iterable[Record], outputs: Iterable[Record], key: Callable[[Record], object]) -> int:
    return (Counter(map(key, inputs)) - Counter(map(key, outputs))).total()


def _whole(record: Record) -> object:
    for pair in record.message.attributes:
        if number := pair.value.double_value:
            pair.value.double_value = float(f"{number:.9g}")  # Rotel reads JSON's last digit inexactly.
    return record.message.SerializeToString()


def _identity(record: Record) -> object:
    return record.message.span_id, record.time, record.attributes.get("event.sequence")


def _texts(records: Iterable[Record]) -> Iterator[str]:
    return (pair.value.string_value for record in records for pair in record.message.attributes)
