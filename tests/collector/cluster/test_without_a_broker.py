"""A cluster's partitions, with lists for its topics. What needs Kafka is in tests/interop/kafka."""

import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace

import msgspec
import pytest

from agentcol.collector.cluster.changelog import Changelog
from agentcol.collector.cluster.messages import ClusterError, Output, Part, Topic, cut, read_part
from agentcol.collector.cluster.partition import OwnedPartition
from agentcol.collector.cluster.progress import ClusterTime, Progress
from agentcol.collector.model import parcel
from agentcol.collector.model.otlp.protobuf import LAYOUTS
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import MILLISECOND, SECOND
from agentcol.collector.plugins.components import Partition
from agentcol.collector.plugins.state import State
from agentcol.collector.plugins.stats import Stats
from agentcol.collector.runtime.engine.routing import Route
from agentcol.collector.runtime.pipeline import Pipeline
from agentcol.collector.runtime.storage.database import connect
from support import replay
from support.collector import complete
from support.partitions import Partitions, default_processors, health_of, prepared, spans_of

START = 1_800_000_000 * SECOND
BETWEEN_REQUESTS = 50 * MILLISECOND
# Their runs span several traces or feeds, and their times go back and forth from one request to the next.
RECORDINGS = ("claude-code/loop-invalid*", "ai-sdk/v6-*", "flue/node-content*")


class Cluster:
    def __init__(self, count):
        self.now, self.stats, self.output = START, Stats(), replay.Output()
        queues = [SimpleNamespace(signal=signal, only_events=()) for signal in Signal]
        self.route = Route("agents", ["otlp"], list(Signal), default_processors(self.stats), queues)
        self._intake = Pipeline("agents", self.route.processors, connect(None), live=True)
        self._input, self._state, self._times = defaultdict(list), defaultdict(list), [0] * count
        self.partitions = [self._restored(number, 0) for number in range(count)]

    def send(self, batch):
        self.now += BETWEEN_REQUESTS
        for number, data in self._intake.deal(batch, Partition(0, len(self._times)), self.now):
            self._input[number] += [(part, self.now) for part in cut(data)]

    def run_round(self, *, away=()):
        seen = ClusterTime(min(self._times), self.now)
        for partition in (each for each in self.partitions if each.number not in away):
            partition.progress.note(seen)
            for message in self._input[partition.number][partition.position :]:
                partition.add(*message)
            partition.position, partition.is_at_end = len(self._input[partition.number]), True
            partition.work(self.now)
            self._commit(partition)

    def move(self, number):
        self.partitions[number].close()
        self.partitions[number] = self._restored(number, self.partitions[number].position)

    def _restored(self, number, position):
        which = Partition(number, len(self._times))
        partition = OwnedPartition(which, [self.route], self.stats, position, self._times[number])
        for key, value in self._state[number]:
            partition.changelog.restore(key, value)
        partition.start(self.now)
        return partition

    def _commit(self, partition):
        for topic, number, value, key in partition.uncommitted():
            if topic is Topic.INPUT:
                self._input[number].append((value, self.now))
            elif topic is Topic.STATE:
                self._state[number].append((key, value))
            else:
                output = msgspec.msgpack.decode(read_part(value).data, type=Output)
                self.output.add(output.signal, LAYOUTS[output.signal].request.FromString(output.request))
        partition.mark_committed()
        self._times[partition.number] = partition.progress.time


@pytest.fixture(scope="module")
def requests():
    paths = [path for pattern in RECORDINGS for path in sorted(replay.RECORDINGS.glob(pattern + ".jsonl"))]
    arrivals = [data for path in paths for _, data in prepared([path])]
    return lambda: (parcel.decode(data, lambda *_: ()).batch for data in arrivals)


@pytest.mark.parametrize(("count", "slow"), [(1, None), (4, None), (4, 0), (4, 1), (4, 2), (4, 3)])
def test_partitions_that_fall_behind_and_move_give_what_one_collector_does(requests, count, slow):
    one, cluster = Partitions(default_processors(Stats()), 1, START), Cluster(count)
    for number, (batch, same) in enumerate(zip(requests(), requests(), strict=True)):
        one.wait_until(one.now + BETWEEN_REQUESTS)
        one.send(batch)
        cluster.send(same)
        if number % 10 == 0:
            cluster.run_round(away=[slow])
    for second in range(200):
        cluster.now += SECOND
        cluster.run_round(away=[slow] if second < 40 else [])
        if second in (20, 40, 41):
            cluster.move(second % count)
    one.wait_until(one.now + 160 * SECOND)
    assert any(incidents for *_, incidents in health_of(one.output).values())
    assert health_of(cluster.output) == health_of(one.output)
    assert spans_of(cluster.output) == spans_of(one.output)
    assert not cluster.stats.problems()


def test_a_message_that_no_member_wrote_is_dropped_and_one_of_a_later_release_is_not():
    cluster = Cluster(1)
    [partition] = cluster.partitions
    for value in (None, b"hello", msgspec.msgpack.encode(Part(1, b"", 2, 2)), *cut(b"no parcel")):
        partition.add(value, START)
    partition.work(START)
    assert sum(problem.count for problem in cluster.stats.problems()) == 4
    with pytest.raises(ClusterError, match="version 2"):
        partition.add(msgspec.msgpack.encode(Part(2, b"")), START)


def test_the_changelog_has_each_changed_entry_once_and_restores_large_ones():
    changelog, topic = Changelog(), {}
    changelog.start()
    state = State(changelog.connection, "own")

    def commit(*changes):
        for key, value in changes:
            state.put(key, value, due=5)
            state.save()
        messages = changelog.take_changes()
        topic.update(messages)
        return [value is not None for _, value in messages]

    assert commit(("a", b"1"), ("a", b"2"), ("passing", b"1"), ("passing", None)) == [True]
    assert commit() == []
    assert commit(("b", bytes(2_000_000))) == [True, True, True]
    assert max(map(len, topic.values())) < 1_000_000
    assert commit(("a", None), ("b", bytes(1_000_000))) == [False, True, True, False]
    restored = Changelog()
    for key, value in topic.items():
        restored.restore(key, value)
    restored.start()
    state = State(restored.connection, "own")
    assert (state.keys(), state.get("b", bytes), state.due_of("b")) == (["b"], bytes(1_000_000), 5)


def test_timeouts_run_only_as_the_slowest_partition_moves_on():
    progress = Progress(100 * SECOND)

    def at(now, slowest, read_until=None):
        progress.note(ClusterTime(slowest * SECOND, now * SECOND))
        return progress.advance((read_until or now) * SECOND) // SECOND, progress.settled // SECOND

    assert [at(101, 100), at(102, 101), at(103, 102)] == [(0, 99), (1, 100), (1, 101)]
    assert at(113, 102) == (0, 101)
    # What the others have passed on by now is still unread here.
    assert at(115, 114, read_until=114) == (0, 101)
    assert at(130, 129) == (2, 128)


def test_a_collector_on_its_own_imports_nothing_of_kafka(tmp_path):
    program = f"""
import pathlib, sys
from support.collector import InProcess
with InProcess({complete({"exporters": {"debug": None}})!r}, pathlib.Path(sys.argv[1])):
    print(*(name for name in sys.modules if "confluent" in name or ".cluster." in name))
"""
    tests = replay.RECORDINGS.parent
    done = subprocess.run([sys.executable, "-c", program, tmp_path], cwd=tests, capture_output=True, text=True)
    assert done.stdout.split() == ["agentcol.collector.cluster.config"], done.stderr
