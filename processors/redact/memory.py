"""What has been learned of each conversation. It holds raw values, so it lives in memory alone, and is bounded."""

import threading
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from ...collector.agents import names
from ...collector.model.records import Record
from .mentions import KINDS, Known
from .rule import Found

_MOST_OF_ONE = 2000
_MOST_IN_ALL = 20_000
_LONGEST_ID = 256
_COST_OF_A_KEY = 2
"""In values."""

_Key = tuple[str, str | bytes | int]
_NAMING_KEYS = (names.RUN_ID, names.CONVERSATION_ID, names.SESSION_ID)
_unique = count(1)


class Keys(NamedTuple):
    """Under which a record's values are kept and looked up."""

    named: tuple[_Key, ...]
    """Its run and its conversation."""
    trace: tuple[_Key, ...]
    """Without a trace or a name, a key that is the record's alone."""
    service: tuple[_Key, ...]


def keys_of(record: Record) -> Keys:
    named = tuple({("named", str(id)[:_LONGEST_ID]): None for id in map(record.lookup, _NAMING_KEYS) if id})
    trace_id: bytes | int = getattr(record.message, "trace_id", b"") or (b"" if named else next(_unique))
    service = record.resource.attributes.text(names.SERVICE_NAME)[:_LONGEST_ID]
    return Keys(named, (("trace", trace_id),) if trace_id else (), (("service", service),) if record.source else ())


class Memory:
    """Many runtimes name the conversation only on a turn's root span, which comes last. So what a trace has learned
    passes to its conversation then, and a record that names none is checked against all of its service's.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: dict[_Key, Known] = {}
        """The one that was used longest ago comes first."""
        self._size = 0

    def __bool__(self) -> bool:
        return bool(self._known)

    def learn(self, keys: Keys, values: Iterable[Found]) -> None:
        if values := [each for each in values if each.kind in KINDS]:
            with self._lock:
                self._add((*keys.named, *keys.trace, *(keys.service if keys.named else ())), values)

    def recall(self, keys: Keys) -> list[Known]:
        with self._lock:
            of_trace = self._known.get(keys.trace[0]) if keys.named and keys.trace else None
            if of_trace and of_trace.handed_on != (keys.named, of_trace.version):
                of_trace.handed_on = keys.named, of_trace.version
                self._add((*keys.named, *keys.service), list(of_trace.values.values()))
            wanted = [key for key in keys.named or (*keys.trace, *keys.service) if key in self._known]
            for key in wanted:
                self._known[key] = self._known.pop(key)
            return [self._known[key] for key in wanted]

    def _add(self, keys: Iterable[_Key], values: list[Found]) -> None:
        for key in keys:
            if (known := self._known.pop(key, None)) is None:
                known = Known()
                self._size += _COST_OF_A_KEY
            self._size -= len(known.values)
            known.add(values[-_MOST_OF_ONE:])
            self._known[key] = known = known.latest(_MOST_OF_ONE)
            self._size += len(known.values)
        while self._size > _MOST_IN_ALL:
            self._size -= len(self._known.pop(next(iter(self._known))).values) + _COST_OF_A_KEY
