"""Storing a transcript's turns, so that each call counts once however often and by whichever way it comes."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from ....collector.agents import names
from .calls import remove_calls
from .forgetting import Marks
from .rows import Call, Role, Step
from .schema import stored_key, stored_name
from .spans import add_spans, remove_trace

_WITH_KEY = """
    SELECT copy, trace, time, c.output, error, session
    FROM call_rows AS c JOIN session_totals ON session_totals.id = session_total WHERE key = ?
"""
_STORED_BEFORE = """
    SELECT c.id FROM texts JOIN call_rows AS c USING (key, copy) WHERE texts.trace = :trace AND copy < 0
    UNION SELECT c.id FROM json_each(:keys) JOIN call_rows AS c ON c.key = value WHERE trace = :trace AND copy < 0
"""


class Fate(Enum):
    """What a transcript's call is, given what is stored."""

    NEW = auto()
    SAME = auto()
    CHANGED = auto()
    """It was still going on when it was last read."""
    LIVE = auto()
    """It came as telemetry too."""
    FORKED = auto()
    """Another session's, which this one began as a copy of."""
    FORGOTTEN = auto()
    TOO_OLD = auto()


@dataclass(slots=True)
class Importer:
    connection: sqlite3.Connection
    oldest: int
    with_content: bool
    fates: Counter[Fate] = field(default_factory=Counter[Fate])
    _copies: Counter[int] = field(default_factory=Counter[int])

    def begin_file(self) -> None:
        self._copies.clear()

    def add_turn(self, steps: Sequence[Step], now: int) -> list[Step]:
        """Within a transaction. Returns the steps that only the transcript has, whether or not they are new."""
        steps = [
            self._numbered(step) for step in sorted(steps, key=lambda step: (step.started, step.role != Role.MODEL))
        ]
        calls = [step.call for step in steps if step.call]
        forked = {step.record for step in steps if step.role is Role.MODEL and self._was_anothers(step, now)}
        marks = Marks(self.connection)
        if marks and (
            marks.has_any(call.key for call in calls) or any(marks.bars(step.record, step.started) for step in steps)
        ):
            self.fates[Fate.FORGOTTEN] += len(calls)
            return []
        kept: list[Step] = []
        is_copy = is_changed = False
        for step in steps:
            if call := step.call:
                session = step.record.attributes.text(names.CONVERSATION_ID)
                fate = Fate.FORKED if step.record in forked else self._compare(call, session)
                # A fork repeats its parent's calls under its own session, where only the model calls can be told.
                is_copy = fate is Fate.FORKED if call.is_model else is_copy
                self.fates[Fate.FORKED if is_copy else fate] += 1
                if is_copy or fate not in (Fate.NEW, Fate.SAME, Fate.CHANGED):
                    continue
                is_changed |= fate is not Fate.SAME
            kept.append(step)
        if not any(step.call for step in kept):
            return []
        if is_changed or self.with_content:
            self._replace(kept, now)
        return kept

    def _numbered(self, step: Step) -> Step:
        if not step.call:
            return step
        self._copies[step.call.key] += 1
        return step._replace(call=step.call._replace(copy=-self._copies[step.call.key]))

    def _was_anothers(self, step: Step, now: int) -> bool:
        """Without a response id, a fork's copy has a key of its own. Its span id is still the original's."""
        if names.RESPONSE_ID in step.record.attributes:
            return False
        span = step.record.message.span_id.hex()
        in_session = (span, step.record.attributes.text(names.CONVERSATION_ID))
        if not is_noted(self.connection, span):
            note(self.connection, [(span,), in_session], now)
        return not is_noted(self.connection, *in_session)

    def _compare(self, call: Call, session: str) -> Fate:
        if call.time <= self.oldest:
            return Fate.TOO_OLD
        rows = self.connection.execute(_WITH_KEY, (call.key,)).fetchall()
        for copy, trace, *figures, _ in rows:
            if (copy, trace) == (call.copy, call.trace):
                return Fate.SAME if figures == [call.time, call.output, call.error] else Fate.CHANGED
        if len(rows) < -call.copy and all(row[0] != call.copy for row in rows):
            return Fate.NEW
        return Fate.LIVE if any(row[-1] == stored_name(session) for row in rows) else Fate.FORKED

    def _replace(self, steps: Sequence[Step], now: int) -> None:
        """A turn that was still going on when it was last read is stored anew."""
        trace = steps[0].record.message.trace_id
        keys = json.dumps([step.call.key for step in steps if step.call])
        remove_calls(self.connection, _STORED_BEFORE, {"trace": trace, "keys": keys})
        remove_trace(self.connection, trace)
        add_spans(self.connection, steps, now)


def is_noted(connection: sqlite3.Connection, *what: object) -> bool:
    """Whether an earlier import has done this: read a file as it now is, seen a call, or sent a span to a backend."""
    return connection.execute("SELECT 1 FROM imported WHERE key = ?", (stored_key(*what),)).fetchone() is not None


def note(connection: sqlite3.Connection, done: Iterable[Sequence[object]], now: int) -> None:
    connection.executemany("REPLACE INTO imported VALUES (?, ?)", ((stored_key(*what), now) for what in done))
