"""The benchmark's loads and output checks. Nothing here is timed."""

import sys

import pytest

from benchmarks.chain import events
from benchmarks.chain.checks import check
from benchmarks.chain.contenders import CONTENDERS, Job
from benchmarks.chain.loads import LOADS, traffic
from benchmarks.chain.measure import measure, measure_replay
from benchmarks.chain.sessions import Author


@pytest.fixture(scope="module")
def loads():
    author = Author(1)
    return {name: traffic(load.write(author, len(load.recordings)), "recorded") for name, load in LOADS.items()}


def untouched(load):
    return [(request.signal, request.bodies["protobuf"]) for request in load.requests]


def faults(job, load, output):
    return {fault.partition(" ")[2] for fault in check(job, [load], output)}


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_the_whole_chain_passes_the_checks(loads):
    assert measure(CONTENDERS["agentcol"], loads["events"], loads["payloads"], "json").faults == []


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs taskset")
def test_a_replay_of_hooks_and_plain_events_passes_the_checks():
    author = Author(1)
    short, file = events.one_file(author, 1), events.one_file(author, 6)
    assert measure_replay(CONTENDERS["agentcol"], short, file).faults == []
    assert faults(Job.WHOLE_CHAIN, file, []) == {
        "output tokens are missing or doubled",
        "conversations have no health record",
    }


def test_a_lost_request_is_noticed(loads):
    events = loads["events"]
    assert faults(Job.PASS_THROUGH, events, untouched(events)) == set()
    assert faults(Job.PASS_THROUGH, events, untouched(events)[1:]) == {"records were lost or changed"}
    assert "records were lost" in faults(Job.NEAREST, events, untouched(events)[1:])


def test_work_that_was_left_undone_is_noticed(loads):
    large = loads["large"]
    unsafe = {"personal values leaked", "values are too long"}
    assert faults(Job.NEAREST, large, untouched(large)) >= unsafe
    assert faults(Job.WHOLE_CHAIN, large, untouched(large)) == unsafe | {
        "output tokens are missing or doubled",
        "conversations have no health record",
    }
    assert "order numbers were lost" in faults(Job.WHOLE_CHAIN, large, [])
    assert faults(Job.NEAREST, loads["events"], untouched(loads["events"])) == {"output tokens are missing"}


def test_the_mean_large_span_has_about_100_kb(loads):
    assert 90_000 < loads["large"].size / loads["large"].records < 115_000
