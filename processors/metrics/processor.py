"""The `metrics` processor."""

import uuid
from typing import TypeAlias

from ...collector.agents import names
from ...collector.model.attributes import stringify
from ...collector.model.batch import Batch, Observation
from ...collector.model.records import MetricRecord, Record, SpanRecord
from ...collector.model.times import DAY
from ...collector.plugins.components import Context, Processor, Step
from . import source_metrics
from .config import Dimension, MetricsConfig
from .instruments import INSTRUMENTS, LABELS, Measurement, measure
from .points import Points
from .series import OVERFLOW, Labels, Series, SeriesStore, empty_total
from .source_metrics import HasCalls, SourceMetrics, service_of

_WRITTEN = "written"
_INSTANCE = "instance"
_LONGEST_VALUE = 256

_Kind: TypeAlias = tuple[str, str, tuple[str, ...], tuple[str, ...]]
"""What the calls of one series share: their service and operation, and the values of their labels and dimensions."""


class Metrics(Processor[MetricsConfig]):
    """Derives one set of token, duration, error and cost metrics from the calls of every runtime."""

    # A call is counted in whichever partition its span is. Each partition writes series of its own, which add up.

    Config = MetricsConfig
    safe_to_repeat = True
    remembers = True
    uses_clock = True
    messages = (HasCalls,)
    needs = ("assemble",)

    def __init__(self, config: MetricsConfig, context: Context) -> None:
        super().__init__(config, context)
        self._dimensions = [Dimension(each) if isinstance(each, str) else each for each in config.dimensions]
        self._dimension_names = [each.name for each in self._dimensions]
        self._source_metrics = SourceMetrics(config)
        self._is_delta = config.temporality == "delta"

    def key_of(self, item: Record | Observation) -> str | None:
        return service_of(item) if isinstance(item, MetricRecord) and self._source_metrics.includes(item) else None

    def configured_keys(self) -> list[str]:
        return [key for each in self._dimensions for key in each.sources or (each.name,)]

    def process(self, batch: Batch, step: Step) -> None:
        # `assemble` has left each call one span with an operation.
        calls: dict[_Kind, list[Measurement]] = {}
        resource, service = None, ""
        for span in batch.spans:
            if span.source and (operation := (attributes := span.attributes).text(names.OPERATION)) in LABELS:
                if span.resource is not resource:
                    resource, service = span.resource, service_of(span)
                dimensions = self._dimensions_of(span) if self._dimensions else ()
                kind = service, operation, attributes.texts(LABELS[operation]), dimensions
                calls.setdefault(kind, []).extend(measure(span, operation))
        if batch.metrics:
            self._source_metrics.settle(batch, step)
        if calls:
            self._count(calls, batch, step)

    def receive(self, messages: list[HasCalls], batch: Batch, step: Step) -> None:
        self._source_metrics.note_calls([message.service for message in messages], batch, step)

    def tick(self, batch: Batch, step: Step) -> None:
        keys = (step.page(source_metrics.PREFIX) or [_WRITTEN]) if step.closing else step.state.due(step.clock)
        for key in keys:
            if key == _WRITTEN:
                self._write(batch, step)
            else:
                self._source_metrics.tick(key, batch, step)

    def _dimensions_of(self, span: SpanRecord) -> tuple[str, ...]:
        def value_of(dimension: Dimension) -> str:
            values = (stringify(span.lookup(key)) for key in dimension.sources or (dimension.name,))
            return next(filter(None, values), dimension.default or "")

        return tuple(map(value_of, self._dimensions))

    def _labels(self, operation: str, values: tuple[str, ...], dimensions: tuple[str, ...]) -> Labels:
        keys = (names.OPERATION, *LABELS[operation], *self._dimension_names)
        labels = dict(zip(keys, (operation, *values, *dimensions), strict=True))
        return tuple([(key, value[:_LONGEST_VALUE]) for key, value in labels.items() if value])

    def _count(self, calls: dict[_Kind, list[Measurement]], batch: Batch, step: Step) -> None:
        written = step.state.get(_WRITTEN, int)
        if written is None:
            self._schedule(step)
        start = written if self._is_delta and written else step.now
        store = SeriesStore(step.state, self.config)
        services: set[str] = set()
        begun: list[tuple[Series, str]] = []
        for (service, operation, values, dimensions), measurements in calls.items():
            series = store.open(service, self._labels(operation, values, dimensions))
            if series.labels == OVERFLOW:
                self.context.stats.problem(self.context.id, "there are more series than `max_series`; some are merged")
            # Once a day is enough to say that a service still has calls.
            if not series.totals or series.service != service or series.updated // DAY != step.clock // DAY:
                services.add(service)
            series.updated = step.clock
            for instrument in series.add(measurements, start):
                begun.append((series, instrument))
        if services:
            self._source_metrics.note_calls(sorted(services), batch, step)
        if begun and step.live and not self._is_delta:
            # A backend takes the difference of two cumulative points, and would miss what the first holds.
            zeros = self._points(step)
            for series, instrument in begun:
                zeros.add(series, instrument, empty_total(instrument, start))
            batch.metrics += zeros.records()

    def _write(self, batch: Batch, step: Step) -> None:
        if step.state.get(_WRITTEN, int) is None:
            return
        store, points = SeriesStore(step.state, self.config), self._points(step)
        for series in store:
            for instrument, total in series.totals.items():
                if instrument in INSTRUMENTS:
                    points.add(series, instrument, total)
            if self._is_delta or series.updated + self.config.expiration <= step.clock:
                store.delete(series)
        batch.metrics += points.records()
        store.recount()
        if len(store) and not step.closing:
            self._schedule(step)
        else:
            step.state.delete(_WRITTEN)

    def _schedule(self, step: Step) -> None:
        """A replay writes its totals once, at its end."""
        step.state.put(_WRITTEN, step.now, due=step.clock + self.config.interval if step.live else None)

    def _points(self, step: Step) -> Points:
        """Two collectors must not write to one series, so each has an id, which lasts as long as its totals do."""
        instance = step.state.get(_INSTANCE, str)
        if instance is None and step.live:
            instance = str(uuid.uuid4())
            step.state.put(_INSTANCE, instance)
        return Points(self.config, instance, step.now)
