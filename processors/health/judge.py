"""One step's work on the runs: apply the rule, write the records that are owed, and set the next deadline."""

from ...collector.agents.hashing import Hasher
from ...collector.agents.health import incident_ids
from ...collector.agents.health.record import Cause, Resolution
from ...collector.model.batch import Batch
from ...collector.plugins.components import Step
from . import census, claims, incidents, output, report, rule, window
from .checks import Checks
from .config import HealthConfig
from .contracts import Contract
from .evidence import Moment
from .incidents import Change
from .store import Store
from .tracked import Tracked


class Judge:
    def __init__(
        self, config: HealthConfig, hasher: Hasher, checks: Checks, batch: Batch, step: Step, now: Moment
    ) -> None:
        self.store = Store(step.state)
        self.step = step
        self.now = now
        self._config = config
        self._hasher = hasher
        self._checks = checks
        self._batch = batch

    def moment_of(self, time: int) -> Moment:
        """Live, what happens is dated on arrival."""
        return self.now if self.step.live else Moment(time, time)

    def catch_up(self, tracked: Tracked, contract: Contract, now: Moment) -> None:
        """In a replay one batch may span deadlines, and each is judged at its own time."""
        if not self.step.live and tracked.verdict is not None:
            while tracked.judged_at < now.awake and (deadline := self._deadline(tracked, contract)) < now.awake:
                self.judge(tracked, contract, now.at(deadline))

    def judge(self, tracked: Tracked, contract: Contract, now: Moment, *, always_tell: bool = False) -> None:
        if now.awake < tracked.judged_at:
            now = now.at(tracked.judged_at)
        tracked.judged_at = now.awake
        window.adopt_definitions(tracked.evidence, contract)
        claims.settle(tracked.evidence, contract, now.awake)
        case = rule.Case(tracked.evidence, contract, now)
        row = rule.decide(case)
        causes = incidents.causes(row.state, case.over_cost_limit())
        changes = incidents.review(tracked, causes, self._incident_id)
        is_owed = always_tell or (tracked.has_news and now.awake - tracked.told_at >= self._config.interval)
        if changes or is_owed or report.verdict(case, row, bool(causes)) != tracked.verdict:
            self._tell(tracked, case, row, changes)

    def keep(self, tracked: Tracked, contract: Contract) -> None:
        """Store a run that was just judged, until it next needs a look."""
        due = min(self._deadline(tracked, contract), tracked.evidence.contact_at + self._config.retention)
        probe_due = self._checks.ask(tracked, contract, self.step, self.now.awake)
        self.store.put(tracked, self.now.at(min(due, probe_due or due)).wall)

    def forget(self, tracked: Tracked, contract: Contract) -> None:
        expired = [Change(incident, Resolution.EXPIRED) for incident in tracked.incidents]
        if expired:
            self.close(tracked, contract, expired)
        self.drop(tracked)

    def close(self, tracked: Tracked, contract: Contract, changes: list[Change]) -> None:
        case = rule.Case(tracked.evidence, contract, self.now)
        self._tell(tracked, case, rule.decide(case), changes)

    def drop(self, tracked: Tracked) -> None:
        census.move(self.step.state, tracked.run.agent, tracked.verdict and tracked.verdict.state, None)
        self.store.remove(tracked)

    def _tell(self, tracked: Tracked, case: rule.Case, row: rule.Row, changes: list[Change]) -> None:
        verdict = report.verdict(case, row, bool(tracked.causes))
        for change in changes or [None]:
            record = report.describe(tracked, case, row, verdict, change)
            output.emit(self._batch, record, tracked, case.now.wall, self._hasher)
            self.store.put_record(tracked.run, record)
            tracked.replaces = None
        census.move(self.step.state, tracked.run.agent, tracked.verdict and tracked.verdict.state, row.state)
        tracked.verdict, tracked.told_at, tracked.has_news = verdict, case.now.awake, False
        tracked.records += 1

    def _deadline(self, tracked: Tracked, contract: Contract) -> int:
        times = list(rule.deadlines(tracked.evidence, contract, self.now))
        if tracked.has_news:
            times.append(tracked.told_at + self._config.interval)
        return min((time for time in times if time > tracked.judged_at), default=2**64)

    def _incident_id(self, tracked: Tracked, cause: Cause) -> str:
        wall = self.now.at(tracked.judged_at).wall
        return incident_ids.make(self._hasher, tracked.run.key, str(cause), wall, tracked.records)
