"""Narrows down which adapters are asked about a record, so that a runtime that is not in use costs next to nothing."""

from collections.abc import Sequence
from functools import lru_cache

from ...collector.model.attributes import Attributes
from ...collector.model.records import Record
from .adapter import NAME, Adapter, Arrival, Texts, name_of

_LONGEST_CACHED = 256


class Dispatch:
    """The choice is cached by a record's scope, and by its values for the few keys that mappings match on."""

    def __init__(self, adapters: Sequence[Adapter]) -> None:
        self._adapters = adapters
        self._keys = frozenset(key for adapter in adapters for key in adapter.known_by)
        self._needs_name = NAME in self._keys
        self._cached = lru_cache(maxsize=2048)(self._choose)

    def adapters_for(self, record: Record, arrival: Arrival) -> Sequence[Adapter]:
        texts = arrival.resource_texts.get(record.resource)
        if texts is None:
            texts = arrival.resource_texts[record.resource] = self._texts(record.resource.attributes)
        if not record.attributes.keys().isdisjoint(self._keys):
            texts += self._texts(record.attributes)
        if self._needs_name:
            texts += ((NAME, _short(name_of(record))),)
        return self._cached(record.scope.name[:_LONGEST_CACHED], texts)

    def _choose(self, scope: str, texts: Texts) -> list[Adapter]:
        return [adapter for adapter in self._adapters if adapter.may_know(scope, dict(texts))]

    def _texts(self, attributes: Attributes) -> Texts:
        keys = self._keys.intersection(attributes.keys())
        return tuple((key, _short(attributes.text(key))) for key in keys) if keys else ()


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_CACHED else ""
