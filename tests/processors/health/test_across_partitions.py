"""Runs that affect each other, in one partition and in different ones."""

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.metrics.v1.metrics_pb2 import Metric

from agentcol.collector.agents import names
from agentcol.collector.agents.facts import Decision, Fact, Kind, Run
from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.model.batch import Batch, Observation
from agentcol.collector.model.records import EventRecord, MetricRecord, Resource, Scope
from agentcol.collector.model.times import MINUTE, SECOND
from agentcol.collector.plugins.components import Context, Partition
from agentcol.collector.plugins.stats import Stats
from agentcol.processors.health.config import ContractConfig, Counter, HealthConfig
from agentcol.processors.health.processor import Health
from support.health import START
from support.partitions import Partitions

# One run in each of three partitions.
RUNS = {Partition(0, 3).owner_of(run.key): run for run in (Run("bot", str(number)) for number in range(20))}
FIRST, SECOND_RUN, THIRD = RUNS[0], RUNS[1], RUNS[2]


class Cluster(Partitions):
    def __init__(self, number, **settings):
        self.stats = Stats()
        health = Health(HealthConfig(**settings), Context("health", self.stats, Hasher(b"test")))
        super().__init__([health], number, START * SECOND)

    def send(self, batch):
        """A second later, by when several partitions have sorted it."""
        super().send(batch)
        self.wait_until(self.now + SECOND)

    def seen(self, run, kind, *, replaces=None, cost=None, **fields):
        self.now += 1
        record = EventRecord(LogRecord(), Resource.of({}), Scope.named(""))
        record.attributes.update({names.COST: cost})
        return Observation(Fact(kind, self.now, **fields), run, record, replaces)

    def observe(self, *arguments, **fields):
        self.send(Batch(observations=[self.seen(*arguments, **fields)]))

    def records(self, run, *keys):
        assert not self.stats.problems()
        records = (record for record in self.output.health if record[names.RUN_ID] == run.id)
        return [tuple(record.get(f"agent.health.{key}") for key in keys) for record in records]


@pytest.fixture(params=[1, 3])
def partitions(request):
    return request.param


def test_two_runs_that_merge_keep_all_their_cost(partitions):
    cluster = Cluster(partitions)
    cluster.observe(FIRST, Kind.MODEL, cost=0.25)
    cluster.observe(SECOND_RUN, Kind.MODEL, cost=1.0)
    cluster.observe(SECOND_RUN, Kind.MODEL, cost=2.0, replaces=FIRST)
    keys = ("run.cost", "cost.usd", "cost.since_progress", "cost.calls", "replaces.run")
    assert cluster.records(SECOND_RUN, *keys)[-1] == (3.25, 3.25, 3.25, 3, FIRST.id)
    gauge = [metric.value for metric in cluster.close().metrics]
    assert sum(gauge) == 1


def test_a_renamed_run_takes_its_updates_in_order_and_keeps_its_incident(partitions):
    cluster, failure = Cluster(partitions), {"failed": True, "fingerprint": b"same"}
    for _ in range(5):
        cluster.observe(FIRST, Kind.TOOL, **failure)
    [(incident,)] = cluster.records(FIRST, "incident.id")[-1:]
    renames = [cluster.seen(SECOND_RUN, Kind.CONTACT, replaces=FIRST), cluster.seen(SECOND_RUN, Kind.TOOL)]
    cluster.send(Batch(observations=renames))
    assert cluster.records(SECOND_RUN, "reason", "incident.id", "incident.resolution") == [
        ("repeating", incident, None),
        ("progress", incident, "progress"),
    ]


def test_runs_that_replace_each_other_in_a_circle_do_not_wait_for_ever():
    cluster = Cluster(3)
    swap = [cluster.seen(FIRST, Kind.TOOL, replaces=THIRD), cluster.seen(THIRD, Kind.TOOL, replaces=FIRST)]
    cluster.send(Batch(observations=swap))
    cluster.wait_until(cluster.now + 2 * MINUTE)
    assert max(cluster.records(FIRST, "cost.calls") + cluster.records(THIRD, "cost.calls")) >= (1,)


def test_a_run_keeps_its_age_when_it_moves_to_a_partition_whose_clock_stood_still():
    cluster = Cluster(3)
    cluster.observe(SECOND_RUN, Kind.CONTACT)
    cluster.pipelines[2].clock.time -= 10 * MINUTE
    cluster.observe(THIRD, Kind.TOOL)
    cluster.observe(FIRST, Kind.CONTACT, replaces=THIRD)
    assert cluster.records(FIRST, "run.age", "progress.age") == [(1, 1)]


@pytest.mark.parametrize("answer_is_first", [False, True])
def test_an_answer_ends_a_wait_in_another_run(partitions, answer_is_first):
    cluster = Cluster(partitions)
    asked = cluster.seen(FIRST, Kind.APPROVAL, decision=Decision.PENDING, keys=(b"call",))
    answered = cluster.seen(THIRD, Kind.APPROVAL, decision=Decision.APPROVED, keys=(b"call",))
    for observation in (answered, asked) if answer_is_first else (asked, answered):
        cluster.send(Batch(observations=[observation]))
    assert cluster.records(FIRST, "reason")[-1] == ("window_open",)


@pytest.mark.parametrize("run", RUNS.values())
def test_a_metric_that_names_only_the_agent_finds_its_run(run):
    cluster = Cluster(3, contracts=(ContractConfig("pages", progress=Counter(metric="pages")),))
    cluster.observe(run, Kind.CONTACT)
    metric = Metric(name="pages")
    metric.gauge.data_points.add(as_int=4, time_unix_nano=cluster.now)
    cluster.send(Batch(metrics=[MetricRecord(metric, Resource.of({names.SERVICE_NAME: "bot"}), Scope.named(""))]))
    assert cluster.records(run, "reason", "progress.delta")[-1] == ("progress", 4)
