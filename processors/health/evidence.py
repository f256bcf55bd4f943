"""What is known of one run: its signals, and what each kind of event does to them."""

from msgspec import field

from ...collector.agents.hashing import Key
from ...collector.agents.health.record import Outcome
from ...collector.model.times import MINUTE, SECOND
from .config import Contract
from .inputs import (
    Answer,
    Done,
    Exit,
    ModelCall,
    OutcomeReport,
    ProgressReport,
    ToolCall,
    TurnEnd,
    TurnStart,
    Update,
    WaitOrigin,
    WaitStart,
    label,
)
from .signals import (
    Calls,
    Check,
    Claim,
    Contact,
    Cost,
    Entry,
    Moment,
    PastCall,
    Progress,
    Repeat,
    Result,
    SenderTime,
    Stored,
    Wait,
    Waits,
    Window,
)

_SAME_CLOCK = 5 * SECOND
_WRONG_CLOCK = MINUTE
_POLLING_PAUSE = 90 * SECOND
"""An equal, successful call after such a pause is a poll, as of Claude Code in `faults/health/polling-a-job`."""


class Evidence(Stored):
    contact: Contact = field(default_factory=Contact)
    window: Window = field(default_factory=Window)
    calls: Calls = field(default_factory=Calls)
    progress: Progress = field(default_factory=Progress)
    cost: Cost = field(default_factory=Cost)
    waits: Waits = field(default_factory=Waits)
    claim: Claim = field(default_factory=Claim)
    check: Check = field(default_factory=Check)

    reports_progress: bool = False
    just_advanced: bool = False
    just_passed: bool = False
    just_exited: bool = False
    """These three close incidents, and are cleared at the next judgement."""

    def update(self, update: Update, contract: Contract, now: Moment) -> None:
        """`now` is when it arrived, or in a replay when it happened."""
        event, time, at = update.event, update.time, now.clock
        if isinstance(event, ProgressReport) and event.value is not None:
            self.reports_progress = True
        self.adopt_definitions(contract)
        self._note_contact(update, contract, now)
        match event:
            case ModelCall() | ToolCall():
                self._count_call(event, update, contract, now)
            case TurnStart():
                self._start_turn(update, contract, at)
            case TurnEnd():
                self._end_turn(event, contract, time, at)
            case WaitStart():
                self._start_wait(event, time, now)
            case Answer():
                self._take_answer(event, update, at)
            case ProgressReport():
                self._take_progress(event, contract, time, at)
            case OutcomeReport(passed, note) if not contract.predicates:
                self.take_result(
                    Result(Outcome.PASSED if passed else Outcome.FAILED, time, at, (note,) if note else ())
                )
            case Exit():
                self._exit(event, update, contract, at)
            case Done():
                self._claim_done(time, at)
            case _:
                pass
        if contract.counter is not None and (value := update.counters.get(contract.counter.attribute)) is not None:
            self.read_counter(value, contract, time, at)

    def adopt_definitions(self, contract: Contract) -> None:
        """Drop what was measured in another way: under another contract, or before the configuration was edited."""
        version = contract.progress_version(self.reports_progress)
        if self.progress.version != version:
            self.progress = Progress(version)
            self.cost.forget_progress()
        if self.check.version != contract.outcome_version:
            self.check.version, self.check.result = contract.outcome_version, None

    def read_counter(self, value: float, contract: Contract, time: int, at: int) -> None:
        is_downward = contract.counter is not None and contract.counter.direction == "down"
        if self.progress.best is None and self.progress.problem:
            self.window.restart(time, at)
        # A probe finds the task as it stands, and a count that falls cannot start at 0.
        is_baseline = is_downward or contract.progress_probe is not None
        if gain := self.progress.read(-value if is_downward else value, time, at, first_is_baseline=is_baseline):
            self._advance(gain, contract, time, at)

    def end_waits(self, keys: tuple[Key, ...], time: int, at: int) -> None:
        self._after_waits(self.waits.end_by_key(keys, time), time, at)

    def take_result(self, result: Result) -> None:
        if self.check.take(result, self.calls.tool_time):
            self.just_passed = result.outcome is Outcome.PASSED

    def claim_time(self, contract: Contract) -> int:
        """Of the latest claim that stands. A turn's end is judged anew each time, as a wait's answer may come late."""
        turn_end = self.claim.turn_end_time
        if turn_end and contract.turns_claim and not self.waits.is_open_at(turn_end):
            return max(turn_end, self.claim.done_time)
        return self.claim.done_time

    def settle_claim(self, contract: Contract, at: int) -> None:
        """Note that a claim has come to stand, or has ceased to."""
        if not self.claim_time(contract):
            self.claim.at = 0
        elif not self.claim.at:
            self.claim.at = at
            self.claim.count += 1
            if contract.predicates:
                self.check.result = None

    def clear_changes(self) -> None:
        self.just_advanced = self.just_passed = self.just_exited = False

    def merge(self, other: "Evidence") -> None:
        """Two names have turned out to be one run. `other` is used up."""
        if other.progress.version != self.progress.version:
            other.cost.forget_progress()
        own_progress, self.progress = self.progress, self.progress.merged(other.progress)
        if self.progress is not own_progress and self.calls.time < self.progress.time:
            self.cost.usd_since_progress = 0
        if other.calls.time < self.progress.time:
            other.cost.usd_since_progress = 0
        self.cost.merge(other.cost)
        self.contact.merge(other.contact)
        self.window.merge(other.window)
        self.calls.merge(other.calls)
        self.waits.merge(other.waits)
        self.claim.merge(other.claim)
        self.check.merge(other.check, self.calls.tool_time)
        self.reports_progress |= other.reports_progress

    def _note_contact(self, update: Update, contract: Contract, now: Moment) -> None:
        contact = self.contact
        if contact.time > now.wall + 2 * _WRONG_CLOCK and update.time <= now.wall + _SAME_CLOCK:
            # A clock that was far ahead must not outrank all that a right one says after it.
            self.change_times(SenderTime, lambda time: min(time, update.time))
        if not (update.held and contact.at):
            if now.clock - contact.at > contract.config.window:
                self.window.restart(update.time if contact.at else 0, now.clock)
            contact.at = max(contact.at, now.clock)
        contact.note(update.time, is_heartbeat=update.event is None)

    def _count_call(self, call: ModelCall | ToolCall, update: Update, contract: Contract, now: Moment) -> None:
        config, time = contract.config, update.time
        is_model = isinstance(call, ModelCall)
        entry = Entry(now.clock, call.usd or 0, call.tokens, calls=1) if is_model else Entry(now.clock, calls=1)
        self.cost.is_known |= is_model and call.usd is not None
        self.cost.add(entry, config.window, after_progress=time >= self.progress.time)
        if update.aside:
            return
        # A call that was held had arrived by the last contact, and its release is no sign of work.
        at = min(now.clock, self.contact.at) if update.held else now.clock
        # Without a heartbeat only calls can show a stall, so a call after a long rest gets a new window.
        if config.heartbeat is None and at - max(self.calls.at, self.window.at) > config.window:
            self.window.restart(time, at)
        if at - self.calls.at > config.window:
            self.calls.model_failures = 0
        self._note_work(update, contract, at)
        self.calls.note(time, at, model_failed=is_model and call.failed)
        if config.heartbeat is None and self.progress.version == "actions":
            # Only tool calls show this progress, and a healthy chat has none (`logfire/chat`, `llamaindex/chat`).
            self.window.extend_unless_struggling(at, config.window)
        if call.failed:
            self.window.add_setback(time, at)
        if isinstance(call, ToolCall):
            self._count_tool_call(call, update, contract, now)

    def _count_tool_call(self, call: ToolCall, update: Update, contract: Contract, now: Moment) -> None:
        time, at = update.time, now.clock
        is_poll = contract.is_polling(call.name)
        if is_poll:
            self._begin_wait(Wait(WaitOrigin.POLLING, time, now.wall, contract.config.wait.reason or "polling"))
        elif self.waits.open:
            self.end_waits(call.keys, time, at)
            self._after_waits(self.waits.end_polling(time), time, at)
        self.check.note_tool_call(time)

        is_paced = not call.failed and time - self.calls.tool_time >= _POLLING_PAUSE
        earlier = self.calls.remember(
            PastCall(time, call.fingerprint, call.keys[0] if call.keys else None, call.result)
        )
        if not earlier or is_paced:
            self.window.forget_repeats(time)
        elif not self.waits.is_open_at(time):
            # A result that is not known cannot tell two calls apart.
            equal = 1 + sum(None in (each.result, call.result) or each.result == call.result for each in earlier)
            repeat = Repeat(time, at, earlier[-1].time, label(call.name), update.origin.span_id, call.call_id, equal)
            self.window.add_repeat(repeat, contract.config.repeats)
            if not call.failed:
                self.window.add_setback(time, at)
        if not (earlier or call.failed or is_poll) and self.progress.version == "actions":
            self._advance(1, contract, time, at)

    def _take_progress(self, report: ProgressReport, contract: Contract, time: int, at: int) -> None:
        if report.value is None and self.progress.version == "actions":
            self._advance(1, contract, time, at)
        elif report.value is not None and self.progress.version == "reported":
            self.read_counter(report.value, contract, time, at)

    def _advance(self, amount: float, contract: Contract, time: int, at: int) -> None:
        if time >= self.progress.time:
            self.cost.usd_since_progress = 0
        self.progress.advance(time, at)
        self.waits.note_progress(time)
        self.cost.add(Entry(at, progress=amount), contract.config.window)
        self.window.restart(time, at)
        self.just_advanced = True

    def _start_wait(self, start: WaitStart, time: int, now: Moment) -> None:
        due = start.due
        if due and abs(now.wall - time) > _WRONG_CLOCK:
            due = min(max(due + now.wall - time, 1), 2**63 - 1)
        self._begin_wait(Wait(start.origin, time, now.wall, start.reason, start.owner, due, start.keys))

    def _begin_wait(self, wait: Wait) -> None:
        wait.worked_on = self.progress.time > wait.time
        self.waits.begin(wait, self.calls)

    def _take_answer(self, answer: Answer, update: Update, at: int) -> None:
        time = update.time
        ended = self.waits.end_all(time) if answer.ends_all_waits else self.waits.end_by_answer(answer.keys, time)
        self._after_waits(ended, time, at)
        # Claude Code's hooks send an answer, marked aside, after every call in case a prompt was open. If that
        # restarted the window, it would hide a loop (`claude-code/loop`).
        if not update.aside:
            self.window.restart(time, at)

    def _after_waits(self, ended: list[Wait], time: int, at: int) -> None:
        if ended:
            self.claim.withdraw_turn_end(min(wait.time for wait in ended), time)
            self.window.restart(time, at)

    def _start_turn(self, update: Update, contract: Contract, at: int) -> None:
        self._note_work(update, contract, at)
        self._after_waits(self.waits.end_by_new_turn(update.time), update.time, at)
        if contract.turns_claim:
            self._begin_task(update.time, at)

    def _end_turn(self, end: TurnEnd, contract: Contract, time: int, at: int) -> None:
        if time >= self.claim.work_time:
            self.claim.end_turn(end, time, was_waiting=self.waits.was_open_at(time))
        elif contract.turns_claim and not (end.failed or end.interrupted or self.waits.is_open_at(time)):
            self._begin_task(time, at)  # The next task's work has overtaken it.

    def _exit(self, event: Exit, update: Update, contract: Contract, at: int) -> None:
        time = update.time
        self._after_waits(self.waits.end_all(time), time, at)
        self.just_exited = time >= self.claim.work_time
        if event.code is None:
            self.window.restart(time, at)
        elif event.code == 0:
            self._claim_done(time, at)
        else:
            self._note_work(update, contract, at)
            self.contact.exit(time, event.code)

    def _claim_done(self, time: int, at: int) -> None:
        self._after_waits(self.waits.end_polling(time), time, at)
        if time >= self.claim.work_time:
            self.claim.done_time = max(self.claim.done_time, time)
            self.check.is_outdated = True
        else:
            self._begin_task(time, at)  # The next task's work has overtaken it.

    def _note_work(self, update: Update, contract: Contract, at: int) -> None:
        had_claimed = self.claim_time(contract)
        self.claim.withdraw(update.start, update.time)
        if had_claimed and not self.claim_time(contract):
            self._begin_task(update.time, at)

    def _begin_task(self, time: int, at: int) -> None:
        if time < self.calls.task_time:
            return
        if time < self.calls.time:
            # It arrived after calls that followed it, so it is dated by them.
            at = self.calls.at - (self.calls.time - time)
        self.calls.begin_task(time)
        self.window.restart(time, at)
        self.window.forget_repeats_of_calls(time)
