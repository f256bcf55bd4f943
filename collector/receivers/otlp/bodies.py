"""From a request's body to batches: one, or for a large body one for each slice, decoded when it is asked for.

A few bytes can spell a record, so records are limited as well as bytes. All raise `TooLargeError` past a limit.
"""

import io
import time
from collections.abc import Iterable, Iterator, Mapping

from google.protobuf.message import DecodeError

from ...model.batch import Batch, Rejection
from ...model.framing import json_stream
from ...model.framing.framer import JSON_KEYS, Framer, otlp_signals
from ...model.framing.json_stream import Piece
from ...model.otlp import json as otlp_json
from ...model.otlp import salvage
from ...model.otlp.cut_json import cut_json
from ...model.otlp.cut_protobuf import cut_protobuf
from ...model.otlp.cutting import TooLargeError, check_records
from ...model.records import ReturnAddress, Signal
from ...model.slices import SLICE_BYTES, SLICE_RECORDS
from .config import EVENTS_PATH
from .refusal import Reason, RefusalError

MAX_JSON_PARTS = 8_000_000

SMALL = 2**20
"""A body of up to this size takes little time and memory to parse, and gives one batch."""


def from_protobuf(signal: Signal, body: bytes) -> Iterator[Batch]:
    parts = [body] if len(body) <= SMALL else cut_protobuf(signal, body)
    return _counted(salvage.decode(signal, part) for part in parts)


def from_json(signal: Signal, body: bytes) -> Iterator[Batch]:
    _check_parts(body)
    parts = [body] if len(body) <= SMALL else cut_json([signal], body)
    return _counted(_from_json(signal, part) for part in parts)


def from_events(parameters: Mapping[str, str], address: ReturnAddress | None, body: bytes) -> Iterator[Batch]:
    _check_parts(body)
    if not body or body.isspace():
        raise RefusalError(Reason.UNDECODABLE, "its body is empty")
    for batch in _counted(_from_events(Framer(parameters), body)):
        # A hook is posted alone. A file of saved hooks waits for nothing.
        if batch.count() == len(batch.raw) == 1:
            batch.raw[0].return_address = address
        yield batch


def _from_json(signal: Signal, body: bytes) -> Batch:
    try:
        batch = otlp_json.decode(signal, body) if body else Batch()
    except DecodeError:
        first, _, rest = body.partition(b"\n")
        if rest.strip() and json_stream.is_value(first):
            raise RefusalError(Reason.UNDECODABLE, f"the body is JSON lines, which {EVENTS_PATH} takes") from None
        raise
    if not _size(batch) and body.strip(b"{} \t\r\n"):
        # OTLP has unknown keys passed over, which would lose a misdirected request without a word.
        held = otlp_signals(body)
        if held and signal not in held:
            raise RefusalError(Reason.UNDECODABLE, f"the body holds {held[0]}, not {signal}")
        if not held:
            warning = f"the body has no `{JSON_KEYS[signal]}`; plain events go to {EVENTS_PATH}"
            batch.rejections.append(Rejection(warning, count=0))
    return batch


def _from_events(framer: Framer, body: bytes) -> Iterator[Batch]:
    is_large = len(body) > SMALL
    if is_large:
        # Counting first makes the refusal quick.
        for count, _ in enumerate(_values(body), start=1):
            check_records(count)
    batch, arrived = Batch(), time.time_ns()
    for value in _values(body):
        for part in [value.text] if len(value.text) <= SMALL else cut_json(Signal, value.text):
            if is_large and batch and (batch.count() >= SLICE_RECORDS or batch.size + len(part) > SLICE_BYTES):
                yield batch
                batch = Batch()
            framer.add(batch, value if part is value.text else Piece(value.line, part), arrived)
            check_records(_size(batch))
    yield batch


def _values(body: bytes) -> Iterator[Piece]:
    return (item for piece in json_stream.pieces(io.BytesIO(body)) for item in json_stream.items(piece))


def _counted(batches: Iterable[Batch]) -> Iterator[Batch]:
    total = 0
    for batch in batches:
        total += _size(batch)
        check_records(total)
        yield batch


def _size(batch: Batch) -> int:
    return batch.count() + len(batch.rejections)


def _check_parts(body: bytes) -> None:
    if len(body) > MAX_JSON_PARTS and sum(map(body.count, (b"{", b"[", b",", b"\n"))) > MAX_JSON_PARTS:
        raise TooLargeError(f"the body holds more than {MAX_JSON_PARTS:,} objects, arrays, commas and lines")
