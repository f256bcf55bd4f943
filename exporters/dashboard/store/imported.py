"""Storing a transcript's turns, so that each call counts once however often and by whichever way it comes."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from ....collector.agents import names
from .calls import remove_calls
from .forgetting import Marks
from .rows import Call, Role, Step
from .schema import stored_key
from .spans import add_spans, remove_trace

_WITH_KEY = "SELECT copy, trace, time, output, error FROM call_rows WHERE key = ?"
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


_OWN = (Fate.NEW, Fate.SAME, Fate.CHANGED)


@dataclass(slots=True)
class Importer:
    connection: sqlite3.Connection
    oldest: int
    with_content: bool
    fates: Counter[Fate] = field(default_factory=Counter[Fate])
    _copies: Counter[int] = field(default_factory=Counter[int])

    def begin_file(self) -> None:
        self._copies.clear()

    def add_turns(self, turns: Iterable[Sequence[Step]], now: int) -> list[list[Step]]:
        """Within a transaction. Returns of each turn the steps that only the transcript has, new or not."""
        marks, own, pending = Marks(self.connection), list[list[Step]](), list[Step]()
        for turn in turns:
            judged = list(self._judged(turn, marks, now))
            fates = Counter(fate for _, fate in judged if fate)
            self.fates += fates
            kept = [step for step, fate in judged if fate is None or fate in _OWN]
            own.append(kept if any(step.call for step in kept) else [])
            if own[-1] and (self.with_content or Fate.NEW in fates or Fate.CHANGED in fates):
                if Fate.SAME in fates or Fate.CHANGED in fates:
                    self._remove(kept)
                pending += kept
        if pending:
            add_spans(self.connection, pending, now)
        return own

    def _judged(self, turn: Sequence[Step], marks: Marks, now: int) -> Iterator[tuple[Step, Fate | None]]:
        """Each step, and if it is a call, its fate. A tool call is a fork's copy if the model call before it is."""
        is_barred = bool(marks) and any(marks.bars(step.record, step.started) for step in turn)
        is_copy = False
        for step in sorted(turn, key=lambda each: (each.started, each.role is not Role.MODEL)):
            is_copy = self._was_anothers(step, now) if step.role is Role.MODEL else is_copy
            if step.call is None:
                yield step, None
            elif is_copy:
                yield step, Fate.FORKED
            else:
                self._copies[step.call.key] += 1
                call = step.call._replace(copy=-self._copies[step.call.key])
                yield step._replace(call=call), Fate.FORGOTTEN if is_barred else self._compare(call)

    def _was_anothers(self, step: Step, now: int) -> bool:
        """A fork repeats its parent's calls, with their ids and times, under its own session."""
        call = (step.record.message.span_id.hex(), step.ended)
        in_session = (*call, step.record.attributes.text(names.CONVERSATION_ID))
        if is_noted(self.connection, *call):
            return not is_noted(self.connection, *in_session)
        note(self.connection, (call, in_session), now)
        return False

    def _compare(self, call: Call) -> Fate:
        """Calls with one key are matched one to one: the second is new if only one is stored."""
        if call.time <= self.oldest:
            return Fate.TOO_OLD
        rows = self.connection.execute(_WITH_KEY, (call.key,)).fetchall()
        for copy, trace, *figures in rows:
            if copy == call.copy:
                is_same = trace != call.trace or figures == [call.time, call.output, call.error]
                return Fate.SAME if is_same else Fate.CHANGED
        return Fate.NEW if len(rows) < -call.copy else Fate.LIVE

    def _remove(self, steps: Sequence[Step]) -> None:
        """What an earlier import stored of this turn."""
        trace = steps[0].record.message.trace_id
        keys = json.dumps([step.call.key for step in steps if step.call])
        remove_calls(self.connection, _STORED_BEFORE, {"trace": trace, "keys": keys})
        remove_trace(self.connection, trace)


def is_noted(connection: sqlite3.Connection, *what: object) -> bool:
    """Whether an earlier import has done this: read a file as it now is, seen a call, or sent a span to a backend."""
    return connection.execute("SELECT 1 FROM imported WHERE key = ?", (stored_key(*what),)).fetchone() is not None


def note(connection: sqlite3.Connection, done: Iterable[Sequence[object]], now: int) -> None:
    connection.executemany("REPLACE INTO imported VALUES (?, ?)", ((stored_key(*what), now) for what in done))
