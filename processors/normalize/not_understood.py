"""Says which records were not understood: a counter, and one line in the log for each instrumentation scope."""

import re
from collections import Counter
from collections.abc import Iterable

from ...collector.model.records import EventRecord, Record, SpanRecord
from ...collector.plugins.stats import Stat, Stats, log
from .clues import OTHER_CONVENTIONS

_MOST_SCOPES = 50
OTHERS = "(others)"
# A scope's name comes from the telemetry and is not redacted here, so it is shown only if it reads like a library's.
_WORD = r"[A-Za-z]{1,30}\d{0,2}"
is_name_of_software = re.compile(rf"[@_]{{0,2}}{_WORD}([./_ -]{{1,2}}{_WORD}){{0,11}}_{{0,2}}").fullmatch


class NotUnderstood:
    def __init__(self, component: str, stats: Stats) -> None:
        self._component = component
        self._stats = stats
        self._logged: set[str] = set()

    def count(self, records: Iterable[Record]) -> None:
        for (name, signal), count in Counter((record.scope.name, record.signal) for record in records).items():
            scope = self._shown(name)
            self._stats.count(Stat.NOT_UNDERSTOOD, count, scope=scope, signal=signal)
            if scope not in self._logged:
                self._logged.add(scope)
                log.info(
                    "%s: records of the scope %s were not understood, and count as no call. "
                    "If they are an agent's, a mapping can read them: see docs/own-runtime.md",
                    self._component,
                    scope,
                )

    def _shown(self, name: str) -> str:
        if not name:
            return "(unnamed)"
        return (
            name if name in self._logged or (len(self._logged) < _MOST_SCOPES and is_name_of_software(name)) else OTHERS
        )


def may_be_an_agents(record: Record) -> bool:
    """Of a record that no adapter knew. Metrics, plain log lines, HTTP requests and queries are meant to pass."""
    if isinstance(record, EventRecord):
        return bool(record.message.event_name) or "event.name" in record.attributes
    return isinstance(record, SpanRecord) and record.attributes.keys().isdisjoint(OTHER_CONVENTIONS)
