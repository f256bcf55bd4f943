"""A span, log event or JSON line, as a mapping's paths see it."""

from collections.abc import Mapping
from fnmatch import fnmatchcase

from .....collector.model.attributes import Attributes, Value, read_value, stringify
from .....collector.model.records import EventRecord, RawRecord, Record, SpanRecord
from ...values import as_object
from .config import Form
from .paths import Found, Walker, steps_of

BODY = ""
"""The holder of what was found in a log's body."""


class Subject:
    def __init__(self, record: Record | RawRecord) -> None:
        self._record = record
        self._walker = Walker()
        is_line = isinstance(record, RawRecord)
        self.form = Form.LINES if is_line else Form.SPANS if isinstance(record, SpanRecord) else Form.LOGS

    def fits(self, match: Mapping[str, tuple[str, ...]]) -> bool:
        for path, globs in match.items():
            found = self.find(path)
            if found is None or not any(fnmatchcase(stringify(found.value).lower(), glob.lower()) for glob in globs):
                return False
        return True

    def find(self, path: str) -> Found | None:
        record, steps = self._record, steps_of(path)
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
            case "$name", SpanRecord(message=span):
                return span.name
            case "$name", EventRecord(message=log, attributes=attributes):
                return log.event_name or attributes.text("event.name") or None
            case "$body", EventRecord(message=log):
                return read_value(log.body)
            case _:
                return None
