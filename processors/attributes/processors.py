"""One set of actions, for records and for resources."""

import copy
from collections.abc import Iterable
from typing import Annotated

from ...collector.config.types import Settings, doc
from ...collector.model.attributes import Attributes
from ...collector.model.batch import Batch
from ...collector.model.records import MetricRecord, Record, Resource
from ...collector.plugins.components import Processor, RecordProcessor, Step
from .actions import Action
from .selection import Selection


class AttributesConfig(Settings, frozen=True, kw_only=True):
    actions: Annotated[tuple[Action, ...], doc("Applied in order.", min_length=1)]
    include: Annotated[Selection | None, doc("Act only on what matches.")] = None
    exclude: Annotated[Selection | None, doc("Leave alone what matches.")] = None


class AttributesProcessor(RecordProcessor[AttributesConfig]):
    """Changes the attributes of spans, log records and data points."""

    Config = AttributesConfig

    def process_record(self, record: Record, batch: Batch) -> None:
        include, exclude = self.config.include, self.config.exclude
        for attributes in _attribute_lists(record):
            if (not include or include.matches(record, attributes)) and not (
                exclude and exclude.matches(record, attributes)
            ):
                for action in self.config.actions:
                    action.apply(attributes)


def _attribute_lists(record: Record) -> Iterable[Attributes]:
    if isinstance(record, MetricRecord):
        return (Attributes(point.attributes) for point in record.points)
    return (record.attributes,)


class ResourceConfig(Settings, frozen=True, kw_only=True):
    attributes: Annotated[tuple[Action, ...], doc("The actions, applied in order.", min_length=1)]


class ResourceProcessor(Processor[ResourceConfig]):
    """Changes the attributes of resources."""

    Config = ResourceConfig

    def process(self, batch: Batch, step: Step) -> None:
        changed: dict[Resource, Resource] = {}
        for record in batch.records():
            if record.resource not in changed:
                changed[record.resource] = self._changed(record.resource)
            record.resource = changed[record.resource]

    def _changed(self, original: Resource) -> Resource:
        # An earlier processor may give one resource to every batch, and `hash` must not be applied twice.
        resource = Resource(copy.deepcopy(original.message), original.schema_url)
        for action in self.config.attributes:
            action.apply(resource.attributes)
        return resource
