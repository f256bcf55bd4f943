"""A large request goes in slices, lets small ones pass, and is still stored whole or not at all."""

import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from agentcol.collector.model import slices
from agentcol.collector.model.otlp.protobuf import decode
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.components import OverloadedError, Processor, RecordProcessor
from agentcol.collector.plugins.forgetting import Whom
from agentcol.collector.plugins.stats import Stat
from agentcol.collector.runtime.engine.work import RefusedError, Work
from agentcol.collector.runtime.forget import forget_in
from support.backend import eventually
from support.spans import numbered, numbers

MANY = range(1, 101)
# The first is cut once it is decoded, and the second, which is over 1 MiB, before.
BODIES = pytest.mark.parametrize("body", [numbered(MANY), numbered(MANY, "x" * 11_000)], ids=["dense", "long"])


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(slices, "SLICE_RECORDS", 10)
    monkeypatch.setattr("agentcol.collector.receivers.otlp.bodies.SLICE_RECORDS", 10)


@pytest.fixture
def through(collect, backend):
    exporters = {"otlp_http": {"endpoint": backend.url, "sending_queue": {"batch": {"flush_timeout": 0}}}}
    return lambda *own, builtin=(), **options: collect(
        {"exporters": exporters, "processors": dict.fromkeys(builtin)},
        processors={f"own/{position}": each for position, each in enumerate(own)},
        **options,
    )


def stored(tmp_path):
    with closing(sqlite3.connect(tmp_path / "data" / "agentcol.db")) as connection:
        return connection.execute("SELECT count(*) FROM state").fetchone()[0]


class Remembers(Processor):
    remembers = True

    def process(self, batch, step):
        assert len(batch.spans) <= 10


@BODIES
def test_each_record_and_resource_is_processed_once_and_in_order(through, backend, tmp_path, body):
    class Stamps(Processor):
        def process(self, batch, step):
            for resource in {span.resource for span in batch.spans}:
                resource.attributes["seen"] = resource.attributes.text("seen") + "once"

    collector = through(Stamps, Remembers)
    assert collector.post("/v1/traces", body).status == 200
    assert stored(tmp_path) == 0
    collector.stop()
    assert numbers(backend.spans) == list(MANY)
    assert {span.resource.attributes.text("seen") for span in backend.spans} == {"once"}
    assert collector.stats.total(Stat.ACCEPTED) == 100


def test_the_sender_is_told_of_the_bad_lines_of_all_slices(through):
    lines = [json.dumps({"type": "heartbeat", "agent": "bot", "note": "x" * 11_000})] * 100
    lines[4], lines[94] = "{broken", '{"type": "heartbeat"}'
    reply = json.loads(through(builtin=["normalize"]).post("/v1/events", "\n".join(lines)).body)
    assert (reply["accepted"], [error.split(":")[0] for error in reply["errors"]]) == (98, ["line 5", "line 95"])


@BODIES
def test_a_detector_that_fails_closed_has_nothing_stored(through, backend, tmp_path, body):
    is_slow = True

    class Detector(RecordProcessor):
        def process_record(self, record, batch):
            if is_slow and numbers([record]) == [77]:
                raise OverloadedError("the model took too long")

    collector = through(Detector, Remembers)
    reply = collector.post("/v1/traces", body)
    assert (reply.status, stored(tmp_path)) == (503, 0) and b"the model took too long" in reply.body
    assert collector.post("/v1/traces", numbered([76, 77])).status == 503
    assert collector.stats.total(Stat.REFUSED, reason="processor") == 2
    is_slow = False
    assert collector.post("/v1/traces", body).status == 200
    collector.stop()
    assert numbers(backend.spans) == list(MANY)


def test_a_receiver_may_hand_in_the_same_batch_again_after_a_refusal(collect, backend):
    exporter = {"endpoint": backend.url, "sending_queue": {"queue_size": 1, "batch": {"flush_timeout": 0}}}
    backend.stop()
    collector = collect({"exporters": {"otlp_http": exporter | {"retry_on_failure": {"initial_interval": "10ms"}}}})
    intake, batch = collector.collector.receivers["otlp"].intake, decode(Signal.TRACES, numbered(MANY))
    collector.post("/v1/traces", numbered([101]))
    with pytest.raises(OverloadedError):
        collector.call(intake.accept(batch))
    backend.start()
    eventually(lambda: not any(queue.waiting.requests for queue in collector.collector._store.queues))
    collector.call(collector.collector._engine.read(lambda: None))
    collector.call(intake.accept(batch))
    eventually(lambda: numbers(backend.spans) == [101, *MANY])


def test_a_small_request_passes_one_that_is_being_prepared(through, backend):
    began, go = threading.Event(), threading.Event()

    class Slow(Processor):
        thread_safe = True

        def process(self, batch, step):
            if numbers(batch.spans) == [1]:
                began.set()
                go.wait(60)

    collector = through(Slow, Remembers)
    with ThreadPoolExecutor() as pool:
        large = pool.submit(collector.post, "/v1/traces", numbered([1], "x" * 100_000))
        began.wait(60)
        assert collector.post("/v1/traces", numbered([2])).status == 200
        go.set()
        assert large.result().status == 200
    eventually(lambda: numbers(backend.spans) == [2, 1])


def test_a_small_request_that_waits_in_a_processor_does_not_hold_up_the_engine(through):
    began, go = threading.Event(), threading.Event()

    class Waits(Processor):
        thread_safe = may_wait = True

        def process(self, batch, step):
            if numbers(batch.spans) == [1]:
                began.set()
                go.wait(60)

    collector = through(Waits, Remembers)
    with ThreadPoolExecutor() as pool:
        small = pool.submit(collector.post, "/v1/traces", numbered([1]))
        began.wait(60)
        assert collector.post("/v1/traces", numbered([2], "x" * 100_000)).status == 200
        assert not small.done()
        go.set()
        assert small.result().status == 200


def test_a_plug_in_is_never_called_by_two_threads_at_once(through):
    inside, overlaps = threading.Lock(), []

    class Plain(Processor):
        def process(self, batch, step):
            overlaps.append(inside.locked())
            with inside:
                threading.Event().wait(0.005)

    collector = through(Plain)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda size: collector.post("/v1/traces", numbered([1], "x" * size)), [1, 100_000] * 6))
    assert overlaps == [False] * 12


def test_a_small_request_goes_between_the_slices_of_a_large_one(through, backend):
    began, go = threading.Event(), threading.Event()

    class Slow(Remembers):
        def process(self, batch, step):
            began.set()
            go.wait(60)

    collector = through(Slow)
    with ThreadPoolExecutor() as pool:
        pool.submit(collector.post, "/v1/traces", numbered(MANY))
        began.wait(60)
        pool.submit(collector.post, "/v1/traces", numbered([101]))
        eventually(collector.collector._engine._handed_in.qsize)
        go.set()
    eventually(lambda: len(backend.spans) == 101)
    assert numbers(backend.spans).index(101) <= 20


@pytest.mark.parametrize("ephemeral", [False, True])
def test_a_request_that_was_admitted_outlasts_a_failure_and_a_stop(through, backend, monkeypatch, tmp_path, ephemeral):
    take_slice, taken = Work.take_slice, []

    def fails_after_three(work, now):
        if len(taken) >= 3:
            raise RefusedError("storage", "the disk fails")
        taken.extend(filter(None, [result := take_slice(work, now)]))
        return result

    monkeypatch.setattr(Work, "take_slice", fails_after_three)
    first = through(Remembers)
    assert first.post("/v1/traces", numbered(MANY)).status == 200
    first.stop()
    assert numbers(backend.spans) == list(range(1, 31))
    forget_in(tmp_path / "data", Whom(sessions=frozenset({f"{55:032x}"})))
    monkeypatch.setattr(Work, "take_slice", take_slice)
    second = through(Remembers, ephemeral=ephemeral)
    if ephemeral:
        assert not second.stop()
    eventually(lambda: numbers(backend.spans) == [number for number in MANY if number != 55])


def test_slices_that_were_never_admitted_go_at_the_next_start(through, backend, monkeypatch, tmp_path):
    def dies(*_):
        raise RefusedError("storage", "the disk fails")

    with monkeypatch.context() as patch:
        patch.setattr(Work, "admit", dies)
        patch.setattr(Work, "withdraw", dies)
        first = through(Remembers)
        assert first.post("/v1/traces", numbered(MANY)).status == 503
        first.stop()
    assert stored(tmp_path) == 10
    through(Remembers, ephemeral=True).stop()
    assert (stored(tmp_path), backend.spans) == (0, [])
