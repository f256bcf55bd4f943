"""A runtime's own metrics that have the names of the derived ones, and would count the same calls again.

They give way only if that service's calls are counted here. Since they may overtake its first spans, the first of
them are held until that is known. What is known of a service is kept in the partition that owns its name.
"""

from collections.abc import Iterable

import msgspec

from ...collector.agents import names
from ...collector.model.batch import Batch
from ...collector.model.otlp import protobuf
from ...collector.model.records import MetricRecord, Record, Signal
from ...collector.model.times import DAY, SECOND
from ...collector.plugins.components import Step
from .config import MetricsConfig
from .instruments import INSTRUMENTS
from .points import SCOPE, exported_name

PREFIX = "service/"

_RENAMED = "agentcol.reported."
# More than a sender's batching and the hold of `assemble` together.
_LONGEST_HOLD = 60 * SECOND
_MOST_HELD_BYTES = 2**20
# An idle process goes on sending its cumulative metrics.
_RETENTION = 30 * DAY
_LONGEST_NAME = 256


class _Service(msgspec.Struct, omit_defaults=True):
    has_calls: bool = False
    heard: int = 0
    """When its calls were last noted. Until it has any: when the hold began, or 0 once that is over."""
    held: list[bytes] = []


class HasCalls(msgspec.Struct, frozen=True):
    """Another partition counts calls of this service."""

    service: str


def service_of(record: Record) -> str:
    return record.resource.attributes.text(names.SERVICE_NAME)[:_LONGEST_NAME] or "unknown_service"


class SourceMetrics:
    def __init__(self, config: MetricsConfig) -> None:
        self._drops = config.source_metrics == "drop"
        self._names = frozenset(exported_name(instrument, config) for instrument in INSTRUMENTS.values())

    def includes(self, record: MetricRecord) -> bool:
        return record.message.name in self._names

    def note_calls(self, services: Iterable[str], batch: Batch, step: Step) -> None:
        for name in services:
            service = step.state.get(PREFIX + name, _Service) or _Service()
            if not service.has_calls or service.heard + DAY < step.clock:
                service.has_calls = True
                self._release(PREFIX + name, service, batch, step)
                if not step.owns(name):
                    step.send(name, HasCalls(name))

    def settle(self, batch: Batch, step: Step) -> None:
        """Rename, drop or hold those that have just arrived."""
        by_service: dict[str, list[MetricRecord]] = {}
        for record in batch.metrics:
            if self.includes(record):
                by_service.setdefault(PREFIX + service_of(record), []).append(record)
        if not by_service:
            return
        batch.metrics = [record for record in batch.metrics if not self.includes(record)]
        for key, records in by_service.items():
            service = step.state.get(key, _Service) or _Service(heard=step.clock)
            if service.has_calls or service.heard + _LONGEST_HOLD <= step.clock:
                self._pass_on(records, service, batch)
                self._release(key, service, batch, step)
                continue
            service.held.append(protobuf.encode(Signal.METRICS, records))
            step.state.put(key, service, due=service.heard + _LONGEST_HOLD)
            if sum(map(len, service.held)) > _MOST_HELD_BYTES:
                self._release(key, service, batch, step)

    def tick(self, key: str, batch: Batch, step: Step) -> None:
        service = step.state.get(key, _Service)
        if service is not None and service.held:
            self._release(key, service, batch, step)
        elif not step.closing:
            step.state.delete(key)

    def _release(self, key: str, service: _Service, batch: Batch, step: Step) -> None:
        for data in service.held:
            self._pass_on(protobuf.decode(Signal.METRICS, data).metrics, service, batch)
        heard = step.clock if service.has_calls else 0
        step.state.put(key, _Service(service.has_calls, heard), due=step.clock + _RETENTION)

    def _pass_on(self, records: list[MetricRecord], service: _Service, batch: Batch) -> None:
        batch.metrics += records
        for record in records if service.has_calls else ():
            if self._drops or record.scope.name == SCOPE:  # Another agentcol's say nothing new.
                batch.drop(record, "duplicate")
            else:
                record.message.name = _RENAMED + record.message.name
