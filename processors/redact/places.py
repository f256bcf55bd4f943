"""Every place in OTLP where a string can be."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from ...collector.agents import names
from ...collector.model.attributes import Pairs
from ...collector.model.records import EventRecord, MetricRecord, Record, Resource, Scope, SpanRecord

Owner: TypeAlias = Record | Resource | Scope

CONTENT_KEYS = frozenset((names.INPUT_MESSAGES, names.OUTPUT_MESSAGES, names.TOOL_ARGUMENTS, names.TOOL_RESULT))
"""The attributes that are often long."""


def text_fields(owner: Owner) -> Iterator[tuple[Any, str]]:
    """The strings outside attributes and bodies, each as what holds it and the field's name."""
    message = owner.message
    if isinstance(owner, SpanRecord):
        span = owner.message
        yield from ((span, "name"), (span, "trace_state"), (span.status, "message"))
        yield from ((event, "name") for event in span.events)
        yield from ((link, "trace_state") for link in span.links)
    elif isinstance(owner, EventRecord):
        yield from ((message, "severity_text"), (message, "event_name"))
    elif isinstance(owner, MetricRecord):
        yield from ((message, "name"), (message, "description"), (message, "unit"))
    elif isinstance(owner, Scope):
        yield from ((owner, "schema_url"), (owner, "name"), (message, "name"), (message, "version"))
    elif isinstance(owner, Resource):
        yield owner, "schema_url"
        for entity in owner.message.entity_refs:
            yield from ((entity, "schema_url"), (entity, "type"))
            for keys in (entity.id_keys, entity.description_keys):
                yield from ((_Item(keys, index), "text") for index in range(len(keys)))


def own_attributes(owner: Owner) -> Pairs:
    """The list behind `owner.attributes`, for reading it without the cost of an index."""
    return owner.message.metadata if isinstance(owner, MetricRecord) else owner.message.attributes


def inner_attributes(owner: Owner) -> Iterator[tuple[Pairs, bool]]:
    """The attribute lists beside the owner's own, each with whether it tells a metric's series apart."""
    if isinstance(owner, SpanRecord):
        for part in (*owner.message.events, *owner.message.links):
            yield part.attributes, False
    elif isinstance(owner, MetricRecord):
        for point in owner.points:
            yield point.attributes, True
            exemplars: Any = getattr(point, "exemplars", ())
            for exemplar in exemplars:
                yield exemplar.filtered_attributes, False


class _Item:
    """One string of a repeated field, as a field of its own."""

    def __init__(self, items: Any, index: int) -> None:
        self._items = items
        self._index = index

    @property
    def text(self) -> str:
        return self._items[self._index]

    @text.setter
    def text(self, text: str) -> None:
        self._items[self._index] = text
