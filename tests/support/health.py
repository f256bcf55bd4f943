"""The chain as a running collector drives it, but on a clock that the test moves."""

import asyncio
import io
import json

import yaml

from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.agents.health.record import health_records
from agentcol.collector.config.load import loads
from agentcol.collector.model.framing.framer import read_values
from agentcol.collector.model.times import SECOND
from agentcol.collector.plugins.components import Context
from agentcol.collector.plugins.state import create_state_table
from agentcol.collector.plugins.stats import Stats
from agentcol.collector.runtime.pipeline import Pipeline
from agentcol.collector.runtime.storage.database import connect
from support.replay import complete

START = 1_800_000_000


def chain(contract=None, **settings):
    """The `processors` section, with one contract that fits every run."""
    if contract is not None:
        settings["contracts"] = [{"name": "test", **contract}]
    return {"normalize": None, "identity": None, "assemble": None, "health": settings}


class Live:
    """Times are seconds. Jobs run as soon as they are asked for, unless `holds_jobs`."""

    def __init__(self, contract=None, *, holds_jobs=False, database=None, **settings):
        self.connection = connect(database)
        create_state_table(self.connection)
        self.now = START * SECOND
        self.holds_jobs = holds_jobs
        self.records, self.events, self.spans, self.metrics = [], [], [], []
        self.stats = Stats()
        self._config = complete(yaml.safe_dump({"processors": chain(contract, **settings)}, sort_keys=False))
        self.restart()

    @property
    def last(self):
        return self.records[-1]

    @property
    def reason(self):
        return self.last.reason

    @property
    def alerted(self):
        return any(record.alert for record in self.records)

    @property
    def transitions(self):
        """Each incident's cause as it opens, and its resolution as it closes."""
        changes = (record for record in self.records if record.incident_transition)
        return [record.incident_resolution or record.incident_cause for record in changes]

    def of(self, run):
        return [record for record in self.records if record.run == run]

    def restart(self, after=0, contract=None):
        if contract is not None:
            self._config = complete(yaml.safe_dump({"processors": chain(contract)}, sort_keys=False))
        self.now += int(after * SECOND)
        specs = loads(self._config).processors
        processors = [spec.build(Context(id, self.stats, Hasher(b"test"))) for id, spec in specs.items()]
        self.pipeline = Pipeline("agents", processors, self.connection, live=True)
        self.pipeline.start(self.now)
        self.jobs = []

    def send(self, type, *, ago=0, **fields):
        """A plain event that arrives now, and happened `ago` seconds earlier by its sender's clock."""
        time = (self.now - int(ago * SECOND)) // 1000
        self.post({"agent": "bot", "run": "r", "type": type, "time": time, **fields})

    def tool(self, arguments="same", **fields):
        self.send("tool", **{"tool": "search", "arguments": arguments, "result": "found", **fields})

    def post(self, value):
        for batch in read_values(io.BytesIO(json.dumps(value).encode()), arrived=lambda: self.now):
            self.take(batch)
        self.wait(0.001)

    def take(self, batch):
        self.pipeline.prepare(batch, self.now)
        self.pipeline.complete(batch, self.now)
        assert not batch.rejections
        self._commit(batch)

    def wait(self, seconds):
        end = self.now + int(seconds * SECOND)
        while (due := self.pipeline.next_due()) is not None and due <= end:
            self.now = max(self.now, due)
            self._commit(self.pipeline.tick(self.now))
        self.now = end

    def close(self):
        for batch in list(self.pipeline.close(self.now)):
            self._commit(batch)

    def run_jobs(self):
        jobs, self.jobs = self.jobs, []
        for job in jobs:
            self._commit(self.pipeline.finish(job, asyncio.run(job.run()), self.now))

    def _commit(self, batch):
        self.jobs += self.pipeline.save()
        assert not [problem for problem in self.stats.problems() if "failed with" in problem.message]
        for event, record in health_records(batch):
            self.events.append(event)
            self.records.append(record)
        self.spans += (span for span in batch.spans if span.message.name == "agent.health")
        self.metrics += batch.metrics
        if not self.holds_jobs:
            self.run_jobs()
