"""The health records of a request, as `webhook` and `recover` choose and pass them on."""

import asyncio
from fnmatch import fnmatchcase
from typing import Annotated, NamedTuple

import msgspec

from ..collector.agents import names
from ..collector.agents.health.record import HealthRecord, health_records
from ..collector.config.types import doc
from ..collector.delivery.config import ExporterConfig
from ..collector.model.attributes import Value, stringify
from ..collector.model.otlp import protobuf
from ..collector.model.records import EventRecord, Signal
from ..collector.model.times import format_time


class HealthExporterConfig(ExporterConfig, frozen=True, kw_only=True):
    signals: Annotated[tuple[Signal, ...], doc("Health records are logs.")] = (Signal.LOGS,)
    match: Annotated[dict[str, str], doc("Attribute or resource attribute of the record: glob. All must fit.")] = (
        msgspec.field(default_factory=dict[str, str])
    )

    def matches(self, event: EventRecord) -> bool:
        values = ((event.lookup(key), glob) for key, glob in self.match.items())
        return all(value is not None and fnmatchcase(stringify(value), glob) for value, glob in values)


class Report(NamedTuple):
    event: EventRecord
    record: HealthRecord

    def body(self, text: str) -> dict[str, Value]:
        """The record as one JSON object."""
        trace = {"trace_id": self.event.message.trace_id.hex()} if self.event.message.trace_id else {}
        who = {key: value for key in names.WHO if (value := self.event.lookup(key)) is not None}
        return {"text": text, "time": format_time(self.event.time), **trace, **who, **self.record.attributes()}


async def read_reports(request: bytes) -> list[Report]:
    def read() -> list[Report]:
        return [Report(*each) for each in health_records(protobuf.decode(Signal.LOGS, request))]

    return await asyncio.to_thread(read)
