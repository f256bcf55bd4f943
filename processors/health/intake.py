"""A batch's observations and metrics, each brought to its run."""

from collections import defaultdict

import msgspec

from ...collector.agents.facts import Fact, Kind, Run
from ...collector.model.batch import Observation
from ...collector.model.records import MetricRecord
from . import answers, incidents, metric_counter, waits, window
from .absorb import absorb, opens_wait
from .contracts import Contract, Contracts
from .judge import Judge
from .merge import merge
from .text import bounded
from .tracked import Check, Tracked

_ANSWERS = frozenset({Kind.RESUME, Kind.APPROVAL, Kind.TOOL})


class Intake:
    """The rule runs after every record, but a run is stored once, by `finish`."""

    def __init__(self, judge: Judge, contracts: Contracts, retention: int) -> None:
        self._judge = judge
        self._store = judge.store
        self._state = judge.step.state
        self._contracts = contracts
        self._expiry = judge.now.wall + retention
        self._touched: dict[str, tuple[Tracked, Contract]] = {}

    def observe(self, observation: Observation) -> None:
        fact, run = observation.fact, bounded(observation.run)
        now = self._judge.moment_of(fact.time)
        if observation.replaces is not None:
            self._rename(bounded(observation.replaces), run)
        tracked = self._store.get(run.key)
        if tracked is None:
            tracked = self._store.add(Tracked(run, now.awake))
        elif tracked.run != run:
            known = tracked.run
            tracked.run = Run(run.agent, run.id, run.agent_id or known.agent_id, run.conversation or known.conversation)
        contract = self._touch(tracked, observation)
        self._judge.catch_up(tracked, contract, now)

        if fact.keys and opens_wait(fact):
            if not answers.ask(self._state, run, fact, self._expiry):
                observation = Observation(Fact(Kind.CONTACT, fact.time), run, observation.record)
        elif fact.keys and fact.kind in _ANSWERS:
            self._answer_other_runs(run, fact)
        tracked.note(observation, now)
        absorb(tracked.evidence, contract, observation, now)
        self._judge.judge(tracked, contract, now, always_tell=tracked.replaces is not None)
        if contract.counter is not None and contract.counter.metric:
            metric_counter.enrol(self._state, tracked.run, self._expiry)

    def _rename(self, former: Run, run: Run) -> None:
        old = self._store.get(former.key)
        if old is None or former.key == run.key:
            return
        self._touched.pop(former.key, None)
        tracked = self._store.get(run.key)
        if tracked is not None:
            if doubles := incidents.adopt(tracked, old):
                self._judge.close(old, self._contracts.choose(old.run, old.met), doubles)
            merge(tracked.evidence, old.evidence)
            tracked.first_at = min(tracked.first_at, old.first_at)
            tracked.met += [condition for condition in old.met if condition not in tracked.met]
            tracked.sources = sorted({*tracked.sources, *old.sources})
        else:
            fresh = {"verdict": None, "outcome_check": Check(), "progress_check": Check()}
            tracked = self._store.add(msgspec.structs.replace(old, run=run, **fresh))
        self._judge.drop(old)
        tracked.replaces = former
        self._touch(tracked)
        keys = [key for wait in old.evidence.waits for key in wait.keys]
        answers.follow(self._state, run, former, keys, self._expiry)

    def measure(self, record: MetricRecord) -> None:
        by_run: defaultdict[str, list[metric_counter.Reading]] = defaultdict(list)
        for key, reading in metric_counter.readings(self._state, record):
            by_run[key].append(reading)
        for key, readings in by_run.items():
            if (tracked := self._store.get(key)) is None:
                continue
            contract = self._touch(tracked)
            if contract.counter is not None and contract.counter.metric == record.message.name:
                time = max(reading.time for reading in readings) or self._judge.now.wall
                now = self._judge.moment_of(time)
                self._judge.catch_up(tracked, contract, now)
                window.adopt_definitions(tracked.evidence, contract)
                value = metric_counter.total(tracked.evidence.progress, readings)
                window.read_counter(tracked.evidence, contract, value, time, now.awake)
                self._judge.judge(tracked, contract, now)

    def finish(self) -> None:
        for tracked, contract in self._touched.values():
            self._judge.keep(tracked, contract)

    def _answer_other_runs(self, run: Run, fact: Fact) -> None:
        now = self._judge.moment_of(fact.time)
        for key in answers.answer(self._state, run, fact, self._judge.now.wall, only_if_asked=fact.kind is Kind.TOOL):
            if tracked := self._store.get(key):
                contract = self._touch(tracked)
                self._judge.catch_up(tracked, contract, now)
                waits.close_by_key(tracked.evidence, fact.keys, fact.time, now.awake)
                self._judge.judge(tracked, contract, now)

    def _touch(self, tracked: Tracked, observation: Observation | None = None) -> Contract:
        contract = self._contracts.choose(tracked.run, tracked.met, observation and observation.record)
        self._touched[tracked.run.key] = tracked, contract
        tracked.is_final = False
        return contract
