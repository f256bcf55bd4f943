"""One step's work on the runs of a partition: update each, apply the rule, and write the records that are due.

A run may turn out to be the same as one that had another name, and that one may be in another partition. The run then
asks for it with `HandOver`, and keeps its own messages in an inbox until `HandedOver` has come. So its records are the
same wherever the two are.
"""

from typing import TypeAlias

import msgspec

from ...collector.agents.facts import Run
from ...collector.agents.hashing import Hasher
from ...collector.agents.health import incident_ids
from ...collector.agents.health.record import Cause, HealthState, Resolution
from ...collector.model.batch import Batch
from ...collector.model.times import MINUTE
from ...collector.plugins.components import Step
from . import report, rule
from .agents import AgentMessage, Agents, Answered, AnsweredElsewhere, Asked, CountsChanged, ReadsMetric, RunsReading
from .config import Contract, Contracts, HealthConfig
from .inputs import Answer, MetricReading, ToolCall, Update, WaitStart
from .probes import OutcomeJob, ProgressJob, Scheduler
from .runs import IncidentChange, Runs, TrackedRun, Verdict
from .signals import ClockTime, Moment
from .steering import Steerer

INBOXES = "inbox:"
CLOCK_LAG = "clock lag"
"""How far the partition's clock was behind the wall clock when the deadlines of waits were worked out."""
_HANDOVER_TIMEOUT = MINUTE
"""Two runs that each replace the other would otherwise wait for ever."""
_NEVER = 2**64


class HandOver(msgspec.Struct, frozen=True, gc=False):
    former: Run
    successor: Run


class HandedOver(msgspec.Struct, frozen=True, gc=False):
    former: Run
    successor: Run
    tracked: TrackedRun | None
    clock_lag: int
    """How far the sending partition's clock was behind the wall clock."""


RunMessage: TypeAlias = Update | AnsweredElsewhere | RunsReading | HandOver | HandedOver


class _Inbox(msgspec.Struct, gc=False):
    """The first update is the one that named the former run."""

    updates: list[Update]
    successors: list[Run] = []
    """Those that have asked for this run in the meantime."""


class Judge:
    """The rule runs after every message, but a run is stored once, by `finish`."""

    def __init__(
        self,
        config: HealthConfig,
        contracts: Contracts,
        hasher: Hasher,
        probes: Scheduler,
        steerer: Steerer,
        batch: Batch,
        step: Step,
    ) -> None:
        self.runs = Runs(step.state)
        self.agents = Agents(config, step)
        self._config = config
        self._contracts = contracts
        self._hasher = hasher
        self._probes = probes
        self._steerer = steerer
        self._batch = batch
        self._step = step
        self._now = Moment(step.clock, step.now)
        self._changed: dict[str, tuple[TrackedRun, Contract]] = {}
        self._counts: dict[str, dict[HealthState, int]] = {}

    def send(self, key: str, message: RunMessage | AgentMessage) -> None:
        """To the run or agent with this key. In this partition, it is handled at once."""
        if self._step.owns(key):
            self.receive(message)
        else:
            self._step.send(key, message)

    def receive(self, message: RunMessage | AgentMessage) -> None:
        match message:
            case Update():
                self._receive_update(message)
            case AnsweredElsewhere(run_key, keys, time):
                if tracked := self.runs.get(run_key):
                    now = self._moment_of(time)
                    contract = self._begin_change(tracked, now)
                    tracked.evidence.end_waits(keys, time, now.clock)
                    self._judge(tracked, contract, now)
            case RunsReading(run_key, reading):
                if tracked := self.runs.get(run_key):
                    self._read_metric(tracked, reading)
            case HandOver():
                self._hand_over(message)
            case HandedOver():
                self._take_over(message)
                self.empty_inbox(message.successor.key)
            case _:
                for reply in self.agents.receive(message):
                    self.send(reply.run_key, reply)

    def take_result(self, job: OutcomeJob | ProgressJob) -> None:
        self._probes.free_slot(job, self._step.state)
        if tracked := self.runs.get(job.run.key):
            contract = self._begin_change(tracked, self._now)
            self._probes.take_result(job, tracked, contract, self._now.clock)
            if isinstance(job, OutcomeJob):
                self._steerer.take_result(tracked, job, contract, self._now, self._step)
            self._judge(tracked, contract, self._now)

    def review(self, tracked: TrackedRun) -> None:
        """One of its deadlines has come."""
        contract = self._contract(tracked)
        self._catch_up(tracked, contract, self._now)
        if self._now.clock - tracked.evidence.contact.at >= self._config.retention:
            self.forget(tracked)
        else:
            self._judge(tracked, contract, self._now)
            self._store(tracked, contract)

    def check_clock_lag(self) -> None:
        """A wait is due by the wall clock. If the partition's clock has stood still, the stored deadlines are late."""
        state = self._step.state
        lag = min(state.get(CLOCK_LAG, int) or 0, self._now.lag)
        has_stood_still = self._now.lag - lag > self._config.interval
        if has_stood_still:
            self.runs.make_all_due(self._now.clock)
        if has_stood_still or not self.runs:
            state.delete(CLOCK_LAG)
        else:
            state.put(CLOCK_LAG, lag, due=self._now.clock + self._config.interval)

    def write_final_record(self, tracked: TrackedRun) -> None:
        """The collector stops. If probes must run first, this is called again once they have."""
        contract = self._contract(tracked)
        self._catch_up(tracked, contract, self._now)
        self._store(tracked, contract)
        if not self._probes.is_checking_outcome(tracked):
            self._judge(tracked, contract, self._now, always_report=True)
            tracked.reported.is_final = True
            self._store(tracked, contract)

    def forget(self, tracked: TrackedRun) -> None:
        self._report_closed(tracked, [IncidentChange(each, Resolution.EXPIRED) for each in tracked.incidents.open])
        self._remove(tracked)

    def empty_inbox(self, run_key: str) -> None:
        if inbox := self._step.state.get(INBOXES + run_key, _Inbox):
            self._step.state.delete(INBOXES + run_key)
            first, *others = inbox.updates
            self._update(first)
            for update in others:
                self._receive_update(update)
            for successor in inbox.successors:
                self._hand_over(HandOver(first.run, successor))

    def finish(self) -> None:
        for tracked, contract in self._changed.values():
            self._store(tracked, contract)
        for agent, changes in self._counts.items():
            self.send(agent, CountsChanged(agent, changes))
        self._changed.clear()
        self._counts.clear()

    def _receive_update(self, update: Update) -> None:
        run, former = update.run, update.replaces
        # Within one partition a run is handed over at once, so no inbox is left to look for.
        if self._step.partition.of > 1 and (inbox := self._step.state.get(INBOXES + run.key, _Inbox)):
            inbox.updates.append(update)
            self._put_inbox(inbox)
        elif former is not None and former.key != run.key:
            self._put_inbox(_Inbox([update]))
            self.send(former.key, HandOver(former, run))
        else:
            self._update(update)

    def _update(self, update: Update) -> None:
        run, event, now = update.run, update.event, self._moment_of(update.time)
        tracked = self.runs.get(run.key) or self.runs.add(TrackedRun(run, now.clock))
        tracked.identify(update)
        contract = self._begin_change(tracked, now)
        if isinstance(event, (Answer, ToolCall)) and event.keys:
            self.send(run.agent, Answered(run, event.keys, update.time, only_if_asked=isinstance(event, ToolCall)))
        tracked.note_contact(update, now)
        tracked.evidence.update(update, contract, now)
        self._steerer.update(tracked, update, contract, now, self._step)
        self._judge(tracked, contract, now, always_report=tracked.reported.replaces is not None)
        if isinstance(event, WaitStart) and event.keys:
            self.send(run.agent, Asked(run, event.keys, update.time))
        if contract.counter is not None and contract.counter.metric:
            self.send(run.agent, ReadsMetric(tracked.run))

    def _read_metric(self, tracked: TrackedRun, reading: MetricReading) -> None:
        counter = self._contract(tracked).counter
        if counter is None or counter.metric != reading.metric:
            return
        time = max(point.time for point in reading.points) or self._now.wall
        now, evidence = self._moment_of(time), tracked.evidence
        contract = self._begin_change(tracked, now)
        evidence.adopt_definitions(contract)
        evidence.read_counter(evidence.progress.add_up(reading.points), contract, time, now.clock)
        self._judge(tracked, contract, now)

    def _hand_over(self, request: HandOver) -> None:
        if inbox := self._step.state.get(INBOXES + request.former.key, _Inbox):
            inbox.successors.append(request.successor)
            self._put_inbox(inbox)
            return
        if tracked := self.runs.get(request.former.key):
            self._remove(tracked)
        self.send(request.successor.key, HandedOver(request.former, request.successor, tracked, self._now.lag))

    def _take_over(self, message: HandedOver) -> None:
        former, run = message.tracked, message.successor
        if former is None:
            return
        if shift := message.clock_lag - self._now.lag:
            former.change_times(ClockTime, lambda at: at + shift)
        if tracked := self.runs.get(run.key):
            self._report_closed(former, tracked.incidents.merge(former.incidents))
            tracked.merge(former)
        else:
            tracked = self.runs.add(former.renamed(run))
        tracked.reported.replaces = message.former
        self._changed[run.key] = tracked, self._contract(tracked)
        for wait in tuple(former.evidence.waits.open):
            self.send(run.agent, Asked(run, wait.keys, wait.time))

    def _put_inbox(self, inbox: _Inbox) -> None:
        self._step.state.put(INBOXES + inbox.updates[0].run.key, inbox, due=self._now.clock + _HANDOVER_TIMEOUT)

    def _contract(self, tracked: TrackedRun) -> Contract:
        return self._contracts.choose(tracked.run, tracked.conditions)

    def _moment_of(self, time: int) -> Moment:
        """Live, an event is dated on arrival, so that a sender's wrong clock raises no alert."""
        return self._now if self._step.live else self._now.at(time - self._now.lag)

    def _begin_change(self, tracked: TrackedRun, now: Moment) -> Contract:
        contract = self._contract(tracked)
        self._changed[tracked.run.key] = tracked, contract
        tracked.reported.is_final = False
        self._catch_up(tracked, contract, now)
        return contract

    def _catch_up(self, tracked: TrackedRun, contract: Contract, now: Moment) -> None:
        """In a replay one batch may span deadlines, and each is judged at its own time."""
        if not self._step.live and tracked.reported.verdict is not None:
            while tracked.judged_at < now.clock and (deadline := self._deadline(tracked, contract)) < now.clock:
                self._judge(tracked, contract, now.at(deadline))

    def _judge(self, tracked: TrackedRun, contract: Contract, now: Moment, *, always_report: bool = False) -> None:
        evidence, reported = tracked.evidence, tracked.reported
        if now.clock < tracked.judged_at:
            now = now.at(tracked.judged_at)
        tracked.judged_at = now.clock
        evidence.adopt_definitions(contract)
        evidence.settle_claim(contract, now.clock)
        case = rule.Case(evidence, contract, now)
        row = rule.decide(case)
        causes, incidents = rule.causes(case, row), tracked.incidents
        has_incidents = causes or incidents.causes or incidents.open or tracked.to_dismiss
        changes = self._review_incidents(tracked, causes, now) if has_incidents else []
        evidence.clear_changes()
        tracked.has_looped = tracked.has_looped or case.repeating()
        is_due = always_report or (reported.has_news and now.clock - reported.at >= self._config.interval)
        verdict = report.verdict(tracked, case, row)
        if changes or is_due or verdict != reported.verdict:
            self._write(tracked, case, row, verdict, changes)
            self._count(tracked, -1)
            reported.verdict, reported.at, reported.has_news = verdict, now.clock, False
            reported.count += 1
            self._count(tracked, +1)

    def _review_incidents(self, tracked: TrackedRun, causes: list[Cause], now: Moment) -> list[IncidentChange]:
        def new_id(cause: Cause) -> str:
            return incident_ids.make(self._hasher, tracked.run.key, str(cause), now.wall, tracked.reported.count)

        changes = tracked.incidents.review(causes, tracked.evidence, new_id)
        if tracked.to_dismiss:
            changes += tracked.incidents.dismiss(tracked.to_dismiss)
            tracked.to_dismiss = []
        return changes

    def _report_closed(self, tracked: TrackedRun, changes: list[IncidentChange]) -> None:
        """Of a run that is about to go."""
        case = rule.Case(tracked.evidence, self._contract(tracked), self._now)
        row = rule.decide(case)
        for change in changes:
            record = report.describe(tracked, case, row, report.verdict(tracked, case, row), change)
            report.emit(self._batch, record, tracked, self._now.wall, self._hasher)

    def _write(
        self, tracked: TrackedRun, case: rule.Case, row: rule.Row, verdict: Verdict, changes: list[IncidentChange]
    ) -> None:
        # The latest record must always name an incident that is open.
        needs_plain_record = not changes or (changes[-1].resolution and tracked.incidents.open)
        for change in [*changes, None] if needs_plain_record else changes:
            record = report.describe(tracked, case, row, verdict, change)
            report.emit(self._batch, record, tracked, case.now.wall, self._hasher)
            self.runs.put_record(tracked.run, record)
            tracked.reported.replaces = None

    def _count(self, tracked: TrackedRun, change: int) -> None:
        if verdict := tracked.reported.verdict:
            counts = self._counts.setdefault(tracked.run.agent, {})
            counts[verdict.state] = counts.get(verdict.state, 0) + change

    def _remove(self, tracked: TrackedRun) -> None:
        self._changed.pop(tracked.run.key, None)
        self._count(tracked, -1)
        self.runs.remove(tracked)

    def _store(self, tracked: TrackedRun, contract: Contract) -> None:
        """Until it next needs a look."""
        self._steerer.release_if_pointless(tracked, self._step)
        dues = [self._deadline(tracked, contract), tracked.evidence.contact.at + self._config.retention]
        if probe_due := self._probes.start_due(tracked, contract, self._step):
            dues.append(probe_due)
        if self._step.live and tracked.evidence.waits.open and self._step.state.get(CLOCK_LAG, int) is None:
            self._step.state.put(CLOCK_LAG, self._now.lag, due=self._now.clock + self._config.interval)
        self.runs.put(tracked, min(dues))

    def _deadline(self, tracked: TrackedRun, contract: Contract) -> int:
        times = rule.deadlines(tracked.evidence, contract, self._now)
        if tracked.reported.has_news:
            times.append(tracked.reported.at + self._config.interval)
        return min([time for time in times if time > tracked.judged_at] or [_NEVER])
