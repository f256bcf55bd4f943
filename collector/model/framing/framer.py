"""From JSON text to batches. An OTLP/JSON request becomes records, and any other value a raw record."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, cast

import msgspec
from google.protobuf.message import DecodeError

from ..attributes import Value
from ..batch import Batch, Rejection
from ..otlp import json as otlp_json
from ..otlp.protobuf import LAYOUTS
from ..records import RawRecord, Signal
from . import json_stream, json_text
from .json_stream import Piece

JSON_KEYS = {Signal.TRACES: "resourceSpans", Signal.LOGS: "resourceLogs", Signal.METRICS: "resourceMetrics"}

_SIGNALS = {key: signal for signal in Signal for key in (JSON_KEYS[signal], LAYOUTS[signal].resources)}
_read_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def read_values(
    stream: BinaryIO, *, arrived: Callable[[], int], parameters: Mapping[str, str] | None = None, file: str = ""
) -> Iterator[Batch]:
    """One batch for each top-level value, as it is read. What cannot be read is among the batch's rejections."""
    framer = Framer(parameters or {}, file)
    for piece in json_stream.pieces(stream):
        batch, now = Batch(), arrived()
        for item in json_stream.items(piece):
            framer.add(batch, item, now)
        yield batch


@dataclass(slots=True)
class Framer:
    """Frames the values of one file or request body."""

    parameters: Mapping[str, str] = field(default_factory=dict[str, str])
    file: str = ""
    first_line: Value = None
    notes: dict[str, Any] = field(default_factory=dict[str, Any])

    def add_text(self, batch: Batch, text: bytes, line: int, arrived: int) -> None:
        for piece in json_stream.pieces(io.BytesIO(text), line):
            for item in json_stream.items(piece):
                self.add(batch, item, arrived)

    def add(self, batch: Batch, piece: Piece, arrived: int) -> None:
        batch.size += len(piece.text)
        try:
            self._add(batch, piece, arrived)
        except json_text.JsonError as error:
            batch.rejections.append(Rejection(str(error), piece.line + error.line - 1))
        except DecodeError as error:
            batch.rejections.append(Rejection(str(error), piece.line))

    def _add(self, batch: Batch, piece: Piece, arrived: int) -> None:
        if piece.problem:
            raise json_text.JsonError(piece.problem)
        if signals := otlp_signals(piece.text):
            for signal in signals:
                request = otlp_json.decode(signal, piece.text)
                request.rejections = [replace(each, line=piece.line) for each in request.rejections]
                batch.extend(request)
            return
        value = _raw_value(piece.text)
        if self.first_line is None:
            self.first_line = value
        batch.raw.append(RawRecord(value, arrived, piece.line, self.parameters, self.file, self.first_line, self.notes))


def otlp_signals(text: bytes) -> list[Signal]:
    """The signals of which a JSON value is an OTLP request."""
    if b'"resource' not in text:
        return []
    try:
        value: object = _read_keys(text)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        value = json_text.parse(text)
    keys = cast(dict[str, Any], value) if isinstance(value, dict) else ()
    return list(dict.fromkeys(_SIGNALS[key] for key in keys if key in _SIGNALS))


def _raw_value(text: bytes) -> Value:
    try:
        text.decode()
    except UnicodeDecodeError:
        raise json_text.JsonError("the text is not UTF-8") from None
    value = json_text.parse(text)
    if text.count(b"{") + text.count(b"[") > json_text.MAX_NESTING and json_text.too_deep(value):
        raise json_text.JsonError(json_text.TOO_DEEP)
    return value
