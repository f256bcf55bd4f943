"""The `health` processor."""

import secrets

from ...collector.model.batch import Batch
from ...collector.plugins.components import Context, Processor, Step
from . import census, clock
from .checks import Checks, OutcomeJob, ProgressJob
from .config import HealthConfig
from .contracts import Contracts
from .intake import Intake
from .judge import Judge
from .store import RUNS
from .tracked import Tracked

_GAUGE = "gauge"
_RUNS_AT_ONCE = 200
"""Bounds a tick's time, and the runs that are in memory together."""


class Health(Processor[HealthConfig]):
    """Names each run's state from five signals: availability, progress, dependency, outcome and cost."""

    Config = HealthConfig
    remembers = True
    needs = ("assemble",)

    def __init__(self, config: HealthConfig, context: Context) -> None:
        super().__init__(config, context)
        self._contracts = Contracts(config.contracts)
        # What is stored under another process's name tells of a restart.
        self._process = secrets.token_hex(4)
        self._checks = Checks(self._process, config.interval)

    def process(self, batch: Batch, step: Step) -> None:
        metrics = [record for record in batch.metrics if record.message.name in self._contracts.metrics]
        if not batch.observations and not metrics:
            return
        judge = self._judge(batch, step)
        intake = Intake(judge, self._contracts, self.config.retention)
        for observation in sorted(batch.observations, key=lambda each: each.fact.time):
            intake.observe(observation)
        for record in metrics:
            intake.measure(record)
        intake.finish()
        self._make_room(judge)
        if step.live and step.state.get(_GAUGE, bool) is None:
            step.state.put(_GAUGE, True, due=step.now + self.config.interval)

    def tick(self, batch: Batch, step: Step) -> None:
        judge = self._judge(batch, step)
        for key in step.state.due(step.now, limit=_RUNS_AT_ONCE):
            if key == _GAUGE:
                self._write_gauge(batch, step)
            elif key.startswith(RUNS) and (tracked := step.state.get(key, Tracked)):
                self._review(judge, tracked)
            else:
                step.state.delete(key)
        if step.closing and self._close(judge):
            self._write_gauge(batch, step)
        if not judge.store:
            clock.stop(step)

    def finish(self, result: object, batch: Batch, step: Step) -> None:
        judge = self._judge(batch, step)
        if isinstance(result, OutcomeJob | ProgressJob) and (tracked := judge.store.get(result.run.key)):
            contract = self._contracts.choose(tracked.run, tracked.met)
            self._checks.take(result, tracked, contract, judge.now.awake)
            tracked.is_final = False
            judge.judge(tracked, contract, judge.now)
            judge.keep(tracked, contract)

    def _judge(self, batch: Batch, step: Step) -> Judge:
        return Judge(self.config, self.context.hasher, self._checks, batch, step, clock.read(step, self._process))

    def _review(self, judge: Judge, tracked: Tracked) -> None:
        contract = self._contracts.choose(tracked.run, tracked.met)
        judge.catch_up(tracked, contract, judge.now)
        if judge.now.awake - tracked.evidence.contact_at >= self.config.retention:
            judge.forget(tracked, contract)
        else:
            judge.judge(tracked, contract, judge.now)
            judge.keep(tracked, contract)

    def _close(self, judge: Judge) -> bool:
        """Write each run's last record, once its probes have answered. True if any was written."""
        written = False
        for count, key in enumerate(judge.store.keys(), start=1):
            if (tracked := judge.store.get(key)) and not tracked.is_final:
                contract = self._contracts.choose(tracked.run, tracked.met)
                judge.catch_up(tracked, contract, judge.now)
                judge.keep(tracked, contract)
                if not self._checks.is_checking_outcome(tracked):
                    judge.judge(tracked, contract, judge.now, always_tell=True)
                    tracked.is_final = written = True
                    judge.keep(tracked, contract)
            if count % _RUNS_AT_ONCE == 0:
                judge.step.state.save()
        return written

    def _make_room(self, judge: Judge) -> None:
        """Finding the oldest means listing all, so a hundredth more go each time."""
        excess = len(judge.store) - self.config.max_runs
        if excess <= 0:
            return
        self.context.stats.problem(self.context.id, "there are more runs than `max_runs`; the oldest are forgotten")
        for key in judge.store.silent_longest(excess + self.config.max_runs // 100):
            if tracked := judge.store.get(key):
                judge.forget(tracked, self._contracts.choose(tracked.run, tracked.met))

    def _write_gauge(self, batch: Batch, step: Step) -> None:
        if gauge := census.gauge(step.state, step.now):
            batch.metrics.append(gauge)
        if gauge and step.live:
            step.state.put(_GAUGE, True, due=step.now + self.config.interval)
        else:
            step.state.delete(_GAUGE)
