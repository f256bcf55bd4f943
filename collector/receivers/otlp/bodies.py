"""From a request's body to a batch. A few bytes can spell a record, so records are limited as well as bytes."""

import io
import time
from collections.abc import Mapping
from itertools import islice

from google.protobuf.message import DecodeError

from ...model.batch import Batch, Rejection
from ...model.framing import json_stream
from ...model.framing.framer import JSON_KEYS, Framer, otlp_signals
from ...model.otlp import json as otlp_json
from ...model.otlp import salvage, wire
from ...model.records import Signal
from .config import EVENTS_PATH
from .refusal import Reason, RefusalError

MAX_RECORDS = 100_000
MAX_JSON_PARTS = 8_000_000

# Below this size, no body takes much memory to parse.
_SMALL = 2**20
# A record may bring its own resource and scope, each with an envelope and a schema URL.
_FIELDS_PER_RECORD = 7


def from_protobuf(signal: Signal, body: bytes) -> Batch:
    if len(body) > _SMALL:
        fields = list(islice(wire.outer_fields(memoryview(body)), _FIELDS_PER_RECORD * (MAX_RECORDS + 1)))
        _check_records(max(sum(fields), len(fields) // _FIELDS_PER_RECORD))
    batch = salvage.decode(signal, body)
    _check_records(_size(batch))
    return batch


def from_json(signal: Signal, body: bytes) -> Batch:
    _check_parts(body)
    try:
        batch = otlp_json.decode(signal, body) if body else Batch()
    except DecodeError:
        first, _, rest = body.partition(b"\n")
        if rest.strip() and json_stream.is_value(first):
            raise RefusalError(Reason.UNDECODABLE, f"the body is JSON lines, which {EVENTS_PATH} takes") from None
        raise
    _check_records(_size(batch))
    if not _size(batch) and body.strip(b"{} \t\r\n"):
        # OTLP has unknown keys passed over, which would lose a misdirected request without a word.
        held = otlp_signals(body)
        if held and signal not in held:
            raise RefusalError(Reason.UNDECODABLE, f"the body holds {held[0]}, not {signal}")
        if not held:
            warning = f"the body has no `{JSON_KEYS[signal]}`; plain events go to {EVENTS_PATH}"
            batch.rejections.append(Rejection(warning, count=0))
    return batch


def from_events(parameters: Mapping[str, str], body: bytes) -> Batch:
    _check_parts(body)
    if not body or body.isspace():
        raise RefusalError(Reason.UNDECODABLE, "its body is empty")
    batch = Batch()
    framer, arrived = Framer(parameters), time.time_ns()
    for piece in json_stream.pieces(io.BytesIO(body)):
        for item in json_stream.items(piece):
            framer.add(batch, item, arrived)
            _check_records(_size(batch))
    return batch


def _size(batch: Batch) -> int:
    return len(batch.spans) + len(batch.events) + len(batch.metrics) + len(batch.raw) + len(batch.rejections)


def _check_records(count: int) -> None:
    if count > MAX_RECORDS:
        raise RefusalError(Reason.TOO_LARGE, f"the request holds more than {MAX_RECORDS:,} records")


def _check_parts(body: bytes) -> None:
    if len(body) > MAX_JSON_PARTS and sum(map(body.count, (b"{", b"[", b",", b"\n"))) > MAX_JSON_PARTS:
        parts = f"{MAX_JSON_PARTS:,} objects, arrays, commas and lines"
        raise RefusalError(Reason.TOO_LARGE, f"the body holds more than {parts}")
