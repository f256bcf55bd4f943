"""The signals of a run. Each owns its fields, and can merge with that of another run. All lists are bounded.

Three clocks meet here, and zero always means never.

- A `SenderTime`, named `time`, only puts events in order. They may arrive late, and then undo nothing newer.
- A `ClockTime`, named `at`, is on the partition's clock, which stands still while nothing could have arrived. It
  measures every duration.
- A wait's start and due time are on the wall clock, since people read them.
"""

from bisect import insort
from collections.abc import Callable, Collection
from functools import cache
from operator import attrgetter
from typing import Annotated, Any, TypeAlias, get_type_hints

import msgspec

from ...collector.agents.hashing import Key
from ...collector.agents.health.record import Outcome
from ...collector.model.times import SECOND
from .config import WaitDefaults
from .inputs import Point, TurnEnd, WaitOrigin

SenderTime: TypeAlias = Annotated[int, "on the sender's clock"]
ClockTime: TypeAlias = Annotated[int, "on the partition's clock"]

_CALLS_KEPT = 32
_REPEATS_KEPT = 8
_WAITS_KEPT = 16
_SETBACKS_FOR_A_STALL = 5
_MAX_SERIES = 64
_EXACT_ENTRIES = 64
_SLOTS = 32
_TIME, _AT = attrgetter("time"), attrgetter("at")
_SAME_TURN = 10 * SECOND
"""Two ends this close, with no work between them, are of one turn. Claude Code reports the end in its `Stop` hook and
again in the turn's span (`claude-code/waiting`)."""


class Moment(msgspec.Struct, frozen=True, gc=False):
    clock: int
    wall: int

    @property
    def lag(self) -> int:
        return self.wall - self.clock

    def at(self, clock: int) -> "Moment":
        return Moment(clock, clock + self.lag)


class Stored(msgspec.Struct, omit_defaults=True, gc=False):
    def change_times(self, kind: object, change: Callable[[int], int]) -> None:
        """Apply `change` to every `SenderTime` or every `ClockTime` that is set, here and in the parts."""
        for name, field_type in _field_types(type(self)).items():
            value = getattr(self, name)
            if field_type == kind and value:
                setattr(self, name, change(value))
            parts: list[Any] = value if isinstance(value, list) else [value]  # pyright: ignore[reportUnknownVariableType]
            for part in parts:
                if isinstance(part, Stored):
                    part.change_times(kind, change)


@cache
def _field_types(struct: type[Stored]) -> dict[str, object]:
    return get_type_hints(struct, include_extras=True)


class Contact(Stored):
    """When the run was last heard from, and whether it has crashed."""

    time: SenderTime = 0
    at: ClockTime = 0
    exit_time: SenderTime = 0
    """Of a non-zero exit that nothing followed."""
    exit_code: int = 0

    def note(self, time: int, *, is_heartbeat: bool) -> None:
        self.time = max(self.time, time)
        # A last heartbeat may share its second with the exit.
        if time > self.exit_time or (time == self.exit_time and not is_heartbeat):
            self.exit_time = 0

    def exit(self, time: int, code: int) -> None:
        if time >= self.time:
            self.exit_time, self.exit_code = time, code

    def merge(self, other: "Contact") -> None:
        if other.exit_time > self.exit_time:
            self.exit_time, self.exit_code = other.exit_time, other.exit_code
        self.time, self.at = max(self.time, other.time), max(self.at, other.at)
        if self.exit_time < self.time:
            self.exit_time = 0


class Repeat(Stored, array_like=True):
    time: SenderTime
    at: ClockTime
    original_time: SenderTime
    """Of the call that it repeats."""
    tool: str
    span_id: bytes
    call_id: str
    equal_calls: int = 3
    """How many recent calls had these arguments and this result, itself included."""


class Setback(Stored, array_like=True):
    """A call that failed, or repeated an earlier one."""

    time: SenderTime
    at: ClockTime


class Window(Stored):
    """Since when the run has had the chance to show progress, and the calls that have come to nothing since."""

    time: SenderTime = 0
    at: ClockTime = 0
    repeats: list[Repeat] = []
    """In a row: any other tool call ends them."""
    setbacks: list[Setback] = []

    def restart(self, time: int, at: int) -> None:
        self.time, self.at = max(self.time, time), max(self.at, at)
        self.forget_repeats(time)
        if self.setbacks:
            self.setbacks = [setback for setback in self.setbacks if setback.time > time]

    def add_setback(self, time: int, at: int) -> None:
        if time >= self.time:
            self.setbacks.append(Setback(time, at))
            del self.setbacks[:-_SETBACKS_FOR_A_STALL]

    def extend_unless_struggling(self, at: int, length: int) -> None:
        """Let the window run only from the first setback, and run out only while setbacks keep coming."""
        has_run_out = at - self.at > length
        if has_run_out and sum(at - setback.at <= length for setback in self.setbacks) < _SETBACKS_FOR_A_STALL:
            self.setbacks = []
        if not self.setbacks:
            self.at = max(self.at, at)

    def add_repeat(self, repeat: Repeat, limit: int | None) -> None:
        if repeat.time >= self.time:
            self.repeats.append(repeat)
            del self.repeats[: -max(limit or 0, _REPEATS_KEPT)]

    def forget_repeats(self, until: int) -> None:
        if self.repeats:
            self.repeats = [repeat for repeat in self.repeats if repeat.time > until]

    def forget_repeats_of_calls(self, until: int) -> None:
        self.repeats = [repeat for repeat in self.repeats if repeat.original_time > until]

    def merge(self, other: "Window") -> None:
        self.time, self.at = max(self.time, other.time), max(self.at, other.at)
        self.repeats = [repeat for repeat in self.repeats + other.repeats if repeat.time >= self.time]
        self.setbacks = [setback for setback in self.setbacks + other.setbacks if setback.time >= self.time]


class PastCall(Stored, array_like=True):
    time: SenderTime
    fingerprint: Key | None
    key: Key | None
    result: Key | None = None


class Calls(Stored):
    """The latest model or tool call, and the recent tool calls of the current task."""

    time: SenderTime = 0
    at: ClockTime = 0
    model_failures: int = 0
    """How many of the latest calls in a row were failed model calls."""
    first_failure_at: ClockTime = 0
    tool_time: SenderTime = 0
    task_time: SenderTime = 0
    """When the current task began. To repeat a call of an earlier task is no loop."""
    recent: list[PastCall] = []

    def note(self, time: int, at: int, *, model_failed: bool) -> None:
        self.at = max(self.at, at)
        if time >= self.time:
            self.time = time
            self.model_failures = self.model_failures + 1 if model_failed else 0
            if self.model_failures == 1:
                self.first_failure_at = at

    def remember(self, call: PastCall) -> list[PastCall]:
        """Add a tool call, and return the earlier ones that it repeats."""
        self.tool_time = max(self.tool_time, call.time)
        if call.time < self.task_time:
            return []
        equal = [each for each in self.recent if each.fingerprint == call.fingerprint] if call.fingerprint else []
        insort(self.recent, call, key=_TIME)
        del self.recent[:-_CALLS_KEPT]
        return equal

    def has_run(self, keys: Collection[Key], since: int) -> bool:
        return any(call.key in keys and call.time >= since for call in self.recent)

    def begin_task(self, time: int) -> None:
        self.task_time = time
        if time >= self.time:
            self.model_failures = 0
        self.recent = [call for call in self.recent if call.time > time]

    def merge(self, other: "Calls") -> None:
        if other.time > self.time:
            self.time = other.time
            self.model_failures, self.first_failure_at = other.model_failures, other.first_failure_at
        self.at = max(self.at, other.at)
        self.tool_time, self.task_time = max(self.tool_time, other.tool_time), max(self.task_time, other.task_time)
        recent = (call for call in self.recent + other.recent if call.time >= self.task_time)
        self.recent = sorted(recent, key=_TIME)[-_CALLS_KEPT:]


class Progress(Stored):
    """The progress counter. Where down is progress, its values are negated."""

    version: str = ""
    """The definition under which it was measured."""
    time: SenderTime = 0
    at: ClockTime = 0
    best: float | None = None
    latest: float | None = None
    latest_time: SenderTime = 0
    regressed_at: ClockTime = 0
    problem: str = ""
    """Why the probe's last run gave no number."""
    series: dict[Key, tuple[float, int]] = {}
    """The parts of a metric, which add up to the counter: the value and time of each."""

    def advance(self, time: int, at: int) -> None:
        self.time, self.at = max(self.time, time), max(self.at, at)

    def read(self, value: float, time: int, at: int, *, first_is_baseline: bool) -> float:
        """Take a reading, and return by how much it beats the best one. Only that is progress."""
        if self.best is None:
            self.best = self.latest = value if first_is_baseline else 0
        self.problem = ""
        if time >= self.latest_time:
            if value != self.latest:
                self.regressed_at = 0 if value > self.best else at
            self.latest, self.latest_time = value, time
        gain = max(value - self.best, 0)
        self.best = max(self.best, value)
        return gain

    def add_up(self, points: Collection[Point]) -> float:
        """The sum over a metric's series. A delta that is sent again is not added again."""
        for point in sorted(points, key=_TIME):
            value, time = self.series.get(point.series, (0.0, -1))
            if point.time > time and (time >= 0 or len(self.series) < _MAX_SERIES):
                self.series[point.series] = (value + point.value if point.is_delta else point.value, point.time)
        return sum(value for value, _ in self.series.values())

    def merged(self, other: "Progress") -> "Progress":
        """The one that moved last, with the best value of both."""
        if other.version != self.version or other.time <= self.time:
            return self
        best = max((each.best for each in (self, other) if each.best is not None), default=None)
        return msgspec.structs.replace(other, best=best)


class Entry(Stored, array_like=True):
    """What was spent and gained at one moment."""

    at: ClockTime
    usd: float = 0
    tokens: int = 0
    calls: int = 0
    progress: float = 0

    def add(self, other: "Entry") -> None:
        self.usd += other.usd
        self.tokens += other.tokens
        self.calls += other.calls
        self.progress += other.progress


class Cost(Stored):
    """What the run has spent: in all, since its last progress, and in the last window, beside what that gained."""

    usd: float = 0
    usd_since_progress: float = 0
    is_known: bool = False
    """A call with a price has arrived. Claude Code's hooks come seconds before any does (`claude-code/loop`)."""
    entries: list[Entry] = []

    def add(self, entry: Entry, window: int, *, after_progress: bool = False) -> None:
        self.usd += entry.usd
        if after_progress:
            self.usd_since_progress += entry.usd
        if self.entries and self.entries[-1].at == entry.at:
            self.entries[-1].add(entry)
        else:
            insort(self.entries, entry, key=_AT)
        start = self.entries[-1].at - window
        while self.entries[0].at <= start:
            del self.entries[0]
        if len(self.entries) > _EXACT_ENTRIES:
            self._coarsen(max(window // _SLOTS, 1))

    def total_since(self, start: int) -> Entry:
        total = Entry(start)
        for entry in self.entries:
            if entry.at > start:
                total.add(entry)
        return total

    def forget_progress(self) -> None:
        for entry in self.entries:
            entry.progress = 0

    def merge(self, other: "Cost") -> None:
        self.usd += other.usd
        self.usd_since_progress += other.usd_since_progress
        self.is_known |= other.is_known
        self.entries = sorted(self.entries + other.entries, key=_AT)

    def _coarsen(self, width: int) -> None:
        """A busy run's entries leave the window a slot at a time, so its sums may include a little more."""
        slots: dict[int, Entry] = {}
        for entry in self.entries:
            if earlier := slots.get(entry.at // width):
                entry.add(earlier)
            slots[entry.at // width] = entry
        self.entries = list(slots.values())


class Wait(Stored):
    origin: WaitOrigin
    time: SenderTime
    since: int
    reason: str = ""
    owner: str = ""
    due: int = 0
    keys: tuple[Key, ...] = ()
    worked_on: bool = False
    """There was progress after it began, so the run is not blocked by it."""


class PastAnswer(Stored, array_like=True):
    time: SenderTime
    key: Key


class Waits(Stored):
    """The open waits, and the latest of each thing that ends one, since that may arrive before the wait does.

    Each method that ends waits returns those that it ended.
    """

    open: list[Wait] = []
    answers: list[PastAnswer] = []
    answer_time: SenderTime = 0
    resume_time: SenderTime = 0
    turn_start_time: SenderTime = 0
    last_start_time: SenderTime = 0
    last_end_time: SenderTime = 0
    """Of the wait that ended last. A turn that ended meanwhile may be reported only afterwards."""

    def begin(self, wait: Wait, calls: Calls) -> None:
        if self._has_ended(wait, calls):
            return
        for known in self.open:
            # Two of Claude Code's prompts look alike and have different answers (`claude-code/waiting`).
            can_be_same = wait.origin is not WaitOrigin.RUNTIME or wait.keys or wait.time == known.time
            if can_be_same and (known.origin, known.reason, known.keys) == (wait.origin, wait.reason, wait.keys):
                if wait.time >= known.time:
                    known.time, known.owner, known.due = wait.time, wait.owner or known.owner, wait.due or known.due
                    known.worked_on = wait.worked_on
                return
        self.open.append(wait)
        del self.open[:-_WAITS_KEPT]

    def note_progress(self, time: int) -> None:
        for wait in self.open:
            wait.worked_on |= wait.time <= time

    def end_all(self, time: int) -> list[Wait]:
        self.resume_time = max(self.resume_time, time)
        return self._end(time, [wait for wait in self.open if wait.time <= time])

    def end_by_answer(self, keys: Collection[Key], time: int) -> list[Wait]:
        """It ends the waits with its keys and, of those that have none, the ones that the runtime showed."""
        self.answer_time = max(self.answer_time, time)
        self.answers = [*self.answers, *(PastAnswer(time, key) for key in keys)][-_WAITS_KEPT:]
        without_keys = [wait for wait in self._of(WaitOrigin.RUNTIME, time) if not wait.keys]
        return self._end(time, self._with(keys) + without_keys)

    def end_by_key(self, keys: Collection[Key], time: int) -> list[Wait]:
        return self._end(time, self._with(keys))

    def end_by_new_turn(self, time: int) -> list[Wait]:
        self.turn_start_time = max(self.turn_start_time, time)
        return self._end(time, self._of(WaitOrigin.RUNTIME, time))

    def end_polling(self, time: int) -> list[Wait]:
        return self._end(time, self._of(WaitOrigin.POLLING, time))

    def is_open_at(self, time: int) -> bool:
        return bool(self.open) and any(wait.time <= time for wait in self.open)

    def was_open_at(self, time: int) -> bool:
        return self.last_start_time <= time < self.last_end_time

    def with_defaults(self, defaults: WaitDefaults) -> list[Wait]:
        return [
            msgspec.structs.replace(
                wait,
                reason=wait.reason or defaults.reason,
                owner=wait.owner or defaults.owner,
                due=wait.due or (0 if defaults.due is None else wait.since + defaults.due),
            )
            for wait in self.open
        ]

    def merge(self, other: "Waits") -> None:
        self.answers = (other.answers + self.answers)[-_WAITS_KEPT:]
        self.answer_time = max(self.answer_time, other.answer_time)
        self.resume_time = max(self.resume_time, other.resume_time)
        self.turn_start_time = max(self.turn_start_time, other.turn_start_time)
        self.open += (wait for wait in other.open if wait.time >= self.resume_time)
        del self.open[:-_WAITS_KEPT]

    def _with(self, keys: Collection[Key]) -> list[Wait]:
        """A key says exactly which wait is meant, so times do not matter: the two may be on different clocks."""
        return [wait for wait in self.open if any(key in keys for key in wait.keys)]

    def _of(self, origin: WaitOrigin, until: int) -> list[Wait]:
        return [wait for wait in self.open if wait.origin is origin and wait.time <= until]

    def _end(self, time: int, ended: list[Wait]) -> list[Wait]:
        if ended:
            self.open = [wait for wait in self.open if wait not in ended]
            self.last_start_time, self.last_end_time = min(wait.time for wait in ended), time
        return ended

    def _has_ended(self, wait: Wait, calls: Calls) -> bool:
        if wait.time < self.resume_time:
            return True
        if wait.origin is WaitOrigin.POLLING:
            return wait.time < calls.tool_time
        if wait.origin is WaitOrigin.RUNTIME and wait.time < self.turn_start_time:
            return True
        if wait.keys:
            is_answered = any(answer.key in wait.keys and answer.time >= wait.time for answer in self.answers)
            return is_answered or calls.has_run(wait.keys, since=wait.time)
        return wait.origin is WaitOrigin.RUNTIME and wait.time < self.answer_time


class Claim(Stored):
    """Whether the run has ended its work. Where the times of two events tie, the later to arrive counts."""

    done_time: SenderTime = 0
    turn_end_time: SenderTime = 0
    turn_failed_time: SenderTime = 0
    work_time: SenderTime = 0
    """The latest call, start of a turn or crash: no earlier claim stands."""
    at: ClockTime = 0
    """Since when a claim has stood."""
    count: int = 0
    """How many have come to stand, so that a check's result is not taken for a later claim."""

    def end_turn(self, end: TurnEnd, time: int, *, was_waiting: bool) -> None:
        """Of several reports of one turn's end, the worst is believed."""
        if end.failed:
            if time > self.turn_end_time - _SAME_TURN:
                self.turn_end_time, self.turn_failed_time = 0, time
        elif end.interrupted:
            if time <= self.turn_end_time < time + _SAME_TURN:
                self.turn_end_time = 0
        elif time > self.turn_failed_time + _SAME_TURN and not was_waiting:
            self.turn_end_time, self.turn_failed_time = max(self.turn_end_time, time), 0

    def withdraw(self, start: int, time: int) -> None:
        """Work from `start` to `time` withdraws the claims that came before it."""
        self.work_time = max(self.work_time, time)
        if time >= self.done_time:
            self.done_time = 0
        # A root that `assemble` builds ends at the very time that its last call does.
        last_moment = time - 1 if 0 < start < time else time
        if last_moment >= self.turn_end_time:
            self.turn_end_time = 0
        if last_moment >= self.turn_failed_time:
            self.turn_failed_time = 0

    def withdraw_turn_end(self, start: int, end: int) -> None:
        """A turn that ended during a wait only paused for it."""
        if start <= self.turn_end_time < end:
            self.turn_end_time = 0

    def merge(self, other: "Claim") -> None:
        self.work_time = max(self.work_time, other.work_time)

        def standing(*times: int) -> int:
            return max(times) if max(times) >= self.work_time else 0

        self.done_time = standing(self.done_time, other.done_time)
        self.turn_end_time = standing(self.turn_end_time, other.turn_end_time)
        self.turn_failed_time = standing(self.turn_failed_time, other.turn_failed_time)


class Result(Stored):
    outcome: Outcome
    time: SenderTime
    """A probe's result has the time of the claim that it checked: it saw all that came before that."""
    at: ClockTime
    notes: tuple[str, ...] = ()


class Check(Stored):
    """The latest result of checking the run's work, whether by probes or as the run reported it."""

    version: str = ""
    """The definition under which it was checked."""
    result: Result | None = None
    is_outdated: bool = False
    """The run has claimed success again since the probes last ran."""

    def take(self, result: Result, last_tool_time: int) -> bool:
        """False if it is older than the last result, or than a tool call, which may have changed the work."""
        is_fresh = result.time >= max(last_tool_time, self.result.time if self.result else 0)
        if is_fresh:
            self.result = result
        return is_fresh

    def note_tool_call(self, time: int) -> None:
        if self.result is not None and self.result.time <= time:
            self.result = None

    def merge(self, other: "Check", last_tool_time: int) -> None:
        results = (self.result, other.result if other.version == self.version else None)
        fresh = (result for result in results if result is not None and result.time >= last_tool_time)
        self.result = max(fresh, key=_TIME, default=None)
