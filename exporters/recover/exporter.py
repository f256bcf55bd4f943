"""The `recover` exporter. It only decides and stores; a worker makes the attempts, so that a slow one holds up none."""

import asyncio
import logging
import sqlite3
import time
from contextlib import suppress
from functools import partial

import msgspec

from ...collector.agents import names
from ...collector.agents.health import incident_ids
from ...collector.agents.health.record import Confidence, HealthRecord, Response, Transition
from ...collector.agents.health.words import summary
from ...collector.model.records import Signal
from ...collector.model.times import SECOND, parse_time
from ...collector.plugins.components import Exporter, RetryableError, StartError
from ...collector.runtime.storage.damage import is_damage
from ...collector.runtime.storage.versions import NewerFormatError
from ..health_reports import Report, read_reports
from .actions import perform
from .attempts import FILE, Attempt, Attempts, Stage
from .config import RecoverConfig

log = logging.getLogger("agentcol")

_AT_ONCE = 4
_TICK = 0.5
_PATIENCE_AT_STOP = 5


class Recover(Exporter[RecoverConfig]):
    """Runs a configured command or HTTP call, at most once an incident, for a stuck run or a false success."""

    Config = RecoverConfig
    only_event = names.HEALTH_EVENT
    _worker: asyncio.Task[None] | None = None

    async def start(self) -> None:
        try:
            self._attempts = Attempts(self.context.data_dir, partial(self.context.stats.problem, self.context.id))
        except (sqlite3.Error, OSError, NewerFormatError) as error:
            # Setting it aside unasked would break the promise of one action an incident.
            advice = "; restore it, or delete it and risk repeating an action" if is_damage(error) else ""
            raise StartError(f"cannot use {FILE} in the data directory: {error}{advice}") from None
        self._running: set[asyncio.Task[None]] = set()
        self._worker = asyncio.create_task(self._work())

    async def stop(self) -> None:
        if worker := self._worker:
            self._worker = None
            worker.cancel()
            self._start_ready()
            if self._running:
                await asyncio.wait(self._running, timeout=_PATIENCE_AT_STOP)
            for task in self._running:
                task.cancel()
            await asyncio.gather(worker, *self._running, return_exceptions=True)
            self._attempts.close()

    def describe(self) -> list[str]:
        actions = ((response, self.config.action_for(response)) for response in Response)
        return [
            f"recovery for {response}, {'unasked' if action.reversible else 'after `agentcol approve`'}"
            for response, action in actions
            if action
        ]

    async def export(self, signal: Signal, request: bytes) -> int:
        reports = await read_reports(request)
        try:
            for report in reports:
                # A record that came in as telemetry must run nothing.
                if incident_ids.is_own(self.context.hasher, report.record.incident_id):
                    self._consider(report)
        except sqlite3.OperationalError as error:
            raise RetryableError(f"cannot write {FILE}: {error}") from None
        return 0

    def _consider(self, report: Report) -> None:
        record, incident = report.record, report.record.incident_id
        if record.incident_transition is Transition.CLOSED:
            self._attempts.end_incident(incident, time.time_ns())
            return
        action = self.config.action_for(record.response)
        if action is None or not self.config.matches(report.event):
            return
        objection = self._objection(record, report.event.time)
        stage = Stage.DECLINED if objection else Stage.READY if action.reversible else Stage.HELD
        body = msgspec.json.encode(report.body(summary(record)))
        if not self._attempts.propose(self.context.id, Attempt(incident, stage, body)):
            return
        if objection:
            log.info("%s: no %s for incident %s: %s", self.context.id, record.response, incident, objection)
        elif stage is Stage.HELD:
            log.warning("%s: %s waits for `agentcol approve %s`", self.context.id, record.response, incident)

    def _objection(self, record: HealthRecord, written: int) -> str | None:
        # A record of 0.1.0 has no start.
        started = parse_time(record.run_started) if record.run_started else written - round(record.run_age * SECOND)
        if record.confidence is Confidence.LOW and not self.config.allow_low_confidence:
            return "confidence is low, and `allow_low_confidence` is off"
        if time.time_ns() - started > self.config.max_run_age:
            return "the run is older than `max_run_age`"
        if (record.run_cost or 0) > self.config.max_run_cost:
            return "the run has cost more than `max_run_cost`"
        if record.cost_over_budget:
            return "the run has spent its contract's `max_cost`"
        return None

    async def _work(self) -> None:
        while True:
            await asyncio.sleep(_TICK)
            self._start_ready()

    def _start_ready(self) -> None:
        # What cannot be stored is not started, and stays ready.
        with suppress(sqlite3.OperationalError):
            for attempt in self._attempts.ready(self.context.id, _AT_ONCE - len(self._running)):
                # It may have waited days for its approval, or for the collector to start.
                if objection := self._objection(attempt.record, attempt.time):
                    self._attempts.move(attempt.incident, Stage.READY, Stage.DECLINED)
                    log.warning("%s: no action for incident %s: %s", self.context.id, attempt.incident, objection)
                elif self._attempts.move(attempt.incident, Stage.READY, Stage.STARTED):
                    task = asyncio.create_task(self._make(attempt))
                    self._running.add(task)
                    task.add_done_callback(self._running.discard)

    async def _make(self, attempt: Attempt) -> None:
        response = attempt.record.response
        action = self.config.action_for(response)
        try:
            if (cluster := self.context.cluster) and not await cluster.claim(f"recover {attempt.incident}"):
                log.info("%s: another member has taken incident %s", self.context.id, attempt.incident)
                return
            failure = await perform(action, attempt) if action else "it is no longer configured"
        except RetryableError as error:
            failure = str(error)
        if failure:
            self.context.stats.problem(self.context.id, f"{response} for incident {attempt.incident} failed: {failure}")
        else:
            log.info("%s: ran %s for incident %s", self.context.id, response, attempt.incident)
