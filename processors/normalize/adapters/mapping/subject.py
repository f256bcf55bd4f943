"""A span, log event or JSON line, as a mapping's paths see it."""

import re
from typing import TypeAlias

from .....collector.model.attributes import Attributes, Value, read_value, stringify
from .....collector.model.records import EventRecord, RawRecord, Record, SpanRecord
from ...adapter import name_of
from ...values import as_object
from .paths import Found, Walker, first_keys, steps_of

BODY = ""
"""The holder of what was found in a log's body."""
Condition: TypeAlias = tuple[str, re.Pattern[str]]


class Subject:
    def __init__(self, record: Record | RawRecord) -> None:
        self._record = record
        self._walker = Walker()

    def fits(self, conditions: list[Condition]) -> bool:
        for path, pattern in conditions:
            if (found := self.find(path)) is None or not pattern.match(stringify(found.value)):
                return False
        return True

    def find(self, path: str) -> Found | None:
        record = self._record
        if isinstance(record, Record) and (keys := first_keys(path)):
            # The usual cases take no walk: the path is a key, or leads nowhere.
            attributes = record.attributes
            if (value := attributes.get(path)) is not None:
                return Found(value, path)
            if attributes.keys().isdisjoint(keys) and record.resource.attributes.keys().isdisjoint(keys):
                return None
        steps = steps_of(path)
        if steps[0] == "$events" and isinstance(record, SpanRecord):
            events = {event.name: dict(Attributes(event.attributes).items()) for event in record.message.events}
            for name, attributes in events.items():
                if path.startswith(prefix := f"$events.{name}."):
                    return self._walker.find(attributes, steps_of(path.removeprefix(prefix)))
            return None
        if path.startswith("$"):
            value = self._walker.follow(self._root(str(steps[0])), steps[1:])
            return None if value is None else Found(value, BODY if steps[0] == "$body" else path)
        if isinstance(record, RawRecord):
            return self._walker.find(as_object(record.value), steps)
        return self._walker.find(record.attributes, steps) or self._walker.find(record.resource.attributes, steps)

    def _root(self, name: str) -> Value:
        match name, self._record:
            case "$file", RawRecord(file=file):
                return file or None
            case "$first", RawRecord(first_line=first_line):
                return first_line
            case "$scope", Record(scope=scope):
                return scope.name
            case "$name", Record() as record:
                return name_of(record) or None
            case "$body", EventRecord(message=log):
                return read_value(log.body)
            case _:
                return None
