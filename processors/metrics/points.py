"""Totals as OTLP metrics."""

from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    AGGREGATION_TEMPORALITY_CUMULATIVE,
    AGGREGATION_TEMPORALITY_DELTA,
    Metric,
)

from ...collector.agents import names
from ...collector.model.attributes import Attributes
from ...collector.model.records import MetricRecord, Resource, Scope
from .config import MetricsConfig
from .instruments import INSTRUMENTS, TOKEN_TYPE, Instrument
from .series import Series, Total

SCOPE = "agentcol.metrics"


def exported_name(instrument: Instrument, config: MetricsConfig) -> str:
    gives_way = config.source_metrics == "keep" and instrument.name.startswith("gen_ai.")
    return f"agentcol.{instrument.name}" if gives_way else instrument.name


class Points:
    """The metrics of one moment. They stand under the service that made the calls, as its own would."""

    def __init__(self, config: MetricsConfig, instance: str | None, now: int) -> None:
        self._config = config
        self._instance = instance
        self._now = now
        self._scope = Scope.named(SCOPE)
        self._resources: dict[str, Resource] = {}
        self._records: dict[tuple[str, str], MetricRecord] = {}

    def records(self) -> list[MetricRecord]:
        return list(self._records.values())

    def add(self, series: Series, key: str, total: Total) -> None:
        instrument = INSTRUMENTS[key]
        metric = self._metric(series.service, instrument)
        if instrument.bounds:
            point = metric.histogram.data_points.add(
                count=sum(total.buckets), sum=total.sum, min=total.least, max=total.most
            )
            point.bucket_counts.extend(total.buckets)
            point.explicit_bounds.extend(instrument.bounds)
        elif instrument.whole:
            point = metric.sum.data_points.add(as_int=min(int(total.sum), 2**63 - 1))
        else:
            point = metric.sum.data_points.add(as_double=round(total.sum, 12))
        point.start_time_unix_nano, point.time_unix_nano = min(total.start, self._now), self._now
        Attributes(point.attributes).update({**dict(series.labels), TOKEN_TYPE: instrument.token_type})

    def _metric(self, service: str, instrument: Instrument) -> Metric:
        if record := self._records.get((service, instrument.name)):
            return record.message
        name = exported_name(instrument, self._config)
        metric = Metric(name=name, unit=instrument.unit, description=instrument.description)
        is_delta = self._config.temporality == "delta"
        data = metric.histogram if instrument.bounds else metric.sum
        data.aggregation_temporality = AGGREGATION_TEMPORALITY_DELTA if is_delta else AGGREGATION_TEMPORALITY_CUMULATIVE
        if not instrument.bounds:
            metric.sum.is_monotonic = True
        if service not in self._resources:
            identity = {names.SERVICE_NAME: service or "agentcol", "service.instance.id": self._instance}
            self._resources[service] = Resource.of(identity)
        self._records[service, instrument.name] = MetricRecord(metric, self._resources[service], self._scope)
        return metric
