"""The `debug` exporter: what leaves a pipeline, on standard error."""

import asyncio
import sys
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from ..collector.config.types import doc, ignored
from ..collector.delivery.config import ExporterConfig
from ..collector.model.attributes import Attributes, read_value, to_json
from ..collector.model.otlp.protobuf import decode
from ..collector.model.records import DataPoint, EventRecord, MetricRecord, Record, Signal, SpanRecord
from ..collector.model.times import LATEST_TIME, format_time
from ..collector.plugins.components import Exporter

_ITEMS = {Signal.TRACES: "spans", Signal.LOGS: "log records", Signal.METRICS: "data points"}
_UNSAMPLED = ignored("every request is shown")
_TO_STDERR = ignored("the lines go to standard error")


class DebugConfig(ExporterConfig, frozen=True, kw_only=True):
    verbosity: Annotated[
        Literal["basic", "normal", "detailed"],
        doc("`basic` prints counts, `normal` a line for each record, and `detailed` its attributes too."),
    ] = "basic"
    sampling_initial: Annotated[int | None, _UNSAMPLED] = None
    sampling_thereafter: Annotated[int | None, _UNSAMPLED] = None
    use_internal_logger: Annotated[bool | None, _TO_STDERR] = None
    output_paths: Annotated[Any, _TO_STDERR] = None


class DebugExporter(Exporter[DebugConfig]):
    """Prints what it is given to standard error."""

    Config = DebugConfig

    def describe(self) -> list[str]:
        return [f"{'counts' if self.config.verbosity == 'basic' else 'records'} to standard error"]

    async def export(self, signal: Signal, request: bytes) -> int:
        await asyncio.to_thread(self._print, signal, request)
        return 0

    def _print(self, signal: Signal, request: bytes) -> None:
        records = decode(signal, request).of_signal(signal)
        lines = [f"{self.context.id}: {sum(record.count for record in records)} {_ITEMS[signal]}"]
        if self.config.verbosity != "basic":
            for record in records:
                lines.append(f"  {format_time(min(record.time, LATEST_TIME))} {_headline(record)}")
                if self.config.verbosity == "detailed":
                    lines += (f"    {line}" for line in _details(record))
        sys.stderr.write("".join(f"{_printable(line)}\n" for line in lines))
        sys.stderr.flush()


def _headline(record: Record) -> str:
    if isinstance(record, SpanRecord):
        span = record.message
        parent = f" parent={span.parent_span_id.hex()}" if span.parent_span_id else ""
        failed = " ERROR" if span.status.code == span.status.STATUS_CODE_ERROR else ""
        milliseconds = (span.end_time_unix_nano - span.start_time_unix_nano) / 1e6
        return f"{span.name} {milliseconds:.0f}ms{failed} trace={span.trace_id.hex()} span={span.span_id.hex()}{parent}"
    if isinstance(record, EventRecord):
        event = record.message
        body = read_value(event.body)
        words = (event.severity_text, event.event_name, "" if body is None else to_json(body))
        return " ".join(word for word in words if word)
    return f"{record.message.name} ({record.count} points)"


def _details(record: Record) -> Iterator[str]:
    yield f"resource: {to_json(dict(record.resource.attributes.items()))}"
    yield f"scope: {record.scope.name}"
    yield from (f"{key}: {to_json(value)}" for key, value in record.attributes.items())
    if isinstance(record, SpanRecord):
        if record.message.status.message:
            yield f"status: {record.message.status.message}"
        for event in record.message.events:
            yield f"event {event.name}: {to_json(dict(Attributes(event.attributes).items()))}"
    if isinstance(record, MetricRecord):
        for point in record.points:
            yield f"{_reading(point)}: {to_json(dict(Attributes(point.attributes).items()))}"


def _reading(point: DataPoint) -> str:
    fields = {field.name: value for field, value in point.ListFields()}
    if "count" in fields:
        return f"count {fields['count']}, sum {fields.get('sum', 0)}"
    return f"value {fields.get('as_int', fields.get('as_double', 0))}"


def _printable(line: str) -> str:
    """Telemetry must not steer the terminal, or forge a line of the log."""
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
