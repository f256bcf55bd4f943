"""The `drop` processor."""

from fnmatch import fnmatchcase
from typing import Annotated

import msgspec

from ..collector.config.types import Settings, doc
from ..collector.model.attributes import Attributes, stringify
from ..collector.model.batch import Batch
from ..collector.model.records import EventRecord, MetricRecord, Record, Signal
from ..collector.plugins.components import RecordProcessor
from ..collector.plugins.stats import Stat

_REASON = "filtered"


class Rule(Settings, frozen=True, kw_only=True):
    name: Annotated[
        tuple[str, ...], doc("Globs, one of which fits a span's or metric's name, or a log's event name or body.")
    ] = ()
    match: Annotated[dict[str, str], doc("For each attribute or resource attribute, a glob that its value fits.")] = (
        msgspec.field(default_factory=dict[str, str])
    )
    signals: Annotated[tuple[Signal, ...], doc("The signals that the rule is for.")] = tuple(Signal)

    def __post_init__(self) -> None:
        if not (self.name or self.match or set(self.signals) != set(Signal)):
            raise ValueError("a rule needs `name`, `match` or `signals`, or it would drop everything")

    def names(self, record: Record) -> bool:
        return record.signal in self.signals and (
            not self.name or any(fnmatchcase(name, glob) for name in _names(record) for glob in self.name)
        )

    def fits(self, attributes: Attributes, record: Record) -> bool:
        for key, glob in self.match.items():
            owner = attributes if key in attributes else record.resource.attributes
            if key not in owner or not fnmatchcase(stringify(owner.get(key)), glob):
                return False
        return True


class DropConfig(Settings, frozen=True, kw_only=True):
    rules: Annotated[tuple[Rule, ...], doc("What fits every key of any one rule is dropped.", min_length=1)]


class Drop(RecordProcessor[DropConfig]):
    """Drops spans, log records and data points by name and attribute, and counts them."""

    Config = DropConfig

    def process_record(self, record: Record, batch: Batch) -> None:
        rules = [rule for rule in self.config.rules if rule.names(record)]
        if rules and isinstance(record, MetricRecord):
            self._drop_points(record, rules, batch)
        elif any(rule.fits(record.attributes, record) for rule in rules):
            batch.drop(record, _REASON)

    def _drop_points(self, record: MetricRecord, rules: list[Rule], batch: Batch) -> None:
        lists = (Attributes(point.attributes) for point in record.points)
        unwanted = [index for index, each in enumerate(lists) if any(rule.fits(each, record) for rule in rules)]
        if len(unwanted) == record.count:
            batch.drop(record, _REASON)
        elif unwanted:
            points = getattr(record.message, record.message.WhichOneof("data") or "").data_points
            for index in reversed(unwanted):
                del points[index]
            labels = {"component": self.context.id, "signal": record.signal, "reason": _REASON}
            self.context.stats.count(Stat.DROPPED, len(unwanted), **labels)


def _names(record: Record) -> list[str]:
    if isinstance(record, EventRecord):
        log = record.message
        return [name for name in (log.event_name, record.attributes.text("event.name"), log.body.string_value) if name]
    return [record.message.name]
