import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress

import pytest

from agentcol.collector.model.batch import Batch
from agentcol.collector.model.otlp.protobuf import decode
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import HOUR, MILLISECOND, SECOND
from agentcol.collector.plugins.components import OverloadedError, Processor
from agentcol.collector.plugins.stats import Stat
from support.backend import eventually
from support.spans import numbered, numbers
from support.stored import clock_at


@pytest.fixture
def through(collect, backend):
    config = f"""
        exporters: {{otlp_http: {{endpoint: '{backend.url}', sending_queue: {{batch: {{flush_timeout: 0}}}}}}}}
    """
    return lambda processor, **options: collect(config, processors={"own": processor}, **options)


def spans(*which):
    return decode(Signal.TRACES, numbered(which))


def stored_keys(tmp_path):
    with closing(sqlite3.connect(tmp_path / "data" / "agentcol.db")) as connection:
        return sorted(key for (key,) in connection.execute("SELECT key FROM state"))


class Remembers(Processor):
    remembers = True

    def process(self, batch, step):
        for number in numbers(batch.spans):
            step.state.put(str(number), number)


class Holds(Processor):
    remembers = True
    hold = 20 * MILLISECOND

    def process(self, batch, step):
        for number in numbers(batch.spans):
            step.state.put(str(number), number, due=step.now + self.hold)
        batch.spans.clear()

    def tick(self, batch, step):
        for key in step.state.keys() if step.closing else step.state.due(step.now):
            self.release(step.state.get(key, int), batch)
            step.state.delete(key)

    def release(self, number, batch):
        batch.extend(spans(number))


class HoldsLong(Holds):
    hold = HOUR


def test_what_is_held_goes_on_when_its_time_comes(through, backend):
    through(Holds).post("/v1/traces", numbered([1, 2]))
    eventually(lambda: numbers(backend.spans) == [1, 2])


def test_what_is_held_outlives_a_restart_and_only_an_ephemeral_stop_releases_it(through, backend):
    first = through(HoldsLong)
    first.post("/v1/traces", numbered([1]))
    first.stop()
    assert backend.spans == []
    assert not through(HoldsLong, ephemeral=True).stop()
    assert numbers(backend.spans) == [1]


def test_a_record_that_breaks_a_processor_costs_that_record_alone(through, backend, tmp_path):
    class Breaks(Remembers):
        def process(self, batch, step):
            super().process(batch, step)
            if step.state.keys("2"):
                raise ValueError("the raw text")

    collector = through(Breaks)
    assert collector.post("/v1/traces", numbered([1, 2, 3])).status == 200
    collector.stop()
    assert numbers(backend.spans) == [1, 3]
    assert stored_keys(tmp_path) == ["1", "3"]
    assert collector.stats.total(Stat.DROPPED, component="own", reason="failed") == 1
    (problem,) = collector.problems()
    assert "ValueError at test_engine.py" in problem and "raw text" not in problem


def test_a_stored_key_that_breaks_a_tick_is_deleted_and_the_others_go_on(through, backend, tmp_path):
    class Breaks(Holds):
        def release(self, number, batch):
            assert number != 2
            super().release(number, batch)

    collector = through(Breaks)
    collector.post("/v1/traces", numbered([1, 2, 3]))
    eventually(lambda: numbers(backend.spans) == [1, 3])
    assert stored_keys(tmp_path) == []
    assert "own: deleted a stored entry on which it failed" in collector.problems()


def test_a_key_that_stays_due_does_not_take_the_thread(through):
    ticks = []

    class Forgets(Holds):
        def tick(self, batch, step):
            ticks.append(time.monotonic())

    collector = through(Forgets)
    collector.post("/v1/traces", numbered([1]))
    eventually(lambda: len(ticks) >= 3)
    assert ticks[2] - ticks[0] >= 0.1
    assert collector.post("/v1/traces", numbered([2])).status == 200


@pytest.mark.parametrize("hides_errors", [False, True])
def test_a_request_that_cannot_be_stored_is_refused_and_leaves_nothing(through, backend, tmp_path, hides_errors):
    class Hoards(Remembers):
        def process(self, batch, step):
            super().process(batch, step)
            with suppress(Exception) if hides_errors else nullcontext():
                step.state.put("large", batch.spans[0].attributes.text("text"))
                step.state.keys()
            batch.spans[0].attributes["text"] = ""

    collector = through(Hoards)
    connection = collector.collector._store.connection
    collector.call(
        collector.collector._engine.read(lambda: connection.execute("PRAGMA max_page_count = 30").fetchall())
    )
    assert collector.post("/v1/traces", numbered([1], "x" * 2**20)).status == 503
    assert stored_keys(tmp_path) == []
    assert collector.post("/v1/traces", numbered([2])).status == 200
    collector.stop()
    assert numbers(backend.spans) == [2]
    assert collector.stats.total(Stat.REFUSED, reason="storage") == 1
    assert not list((tmp_path / "data").glob("*.damaged"))


def test_requests_that_arrive_together_are_each_stored_once(through, backend):
    collector = through(Remembers)
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda number: collector.post("/v1/traces", numbered([number])), range(1, 81))
        assert {reply.status for reply in replies} == {200}
    collector.stop()
    assert sorted(numbers(backend.spans)) == list(range(1, 81))


def test_a_checkpoint_is_stored_with_its_batch_or_not_at_all(collect, backend):
    config = f"exporters: {{otlp_http: {{endpoint: '{backend.url}', sending_queue: {{queue_size: 1}}}}}}"
    backend.stop()
    first = collect(config)
    intake = first.collector.receivers["otlp"].intake
    first.call(intake.accept(Batch(), {"a": b"0", "gone": b"1"}))
    first.call(intake.accept(spans(1), {"a": b"1", "gone": None}))
    with pytest.raises(OverloadedError):
        first.call(intake.accept(spans(2), {"a": b"2"}))
    first.stop(0)
    second = collect(config)
    assert second.call(second.collector.receivers["otlp"].intake.checkpoint()) == {"a": b"1"}


class Asks(Processor):
    """Turns a span into a job, whose result is a span 100 higher."""

    def process(self, batch, step):
        for number in numbers(batch.spans):
            step.ask(lambda number=number: self.job(number))

    async def job(self, number):
        await asyncio.sleep(0.01)
        return number + 100

    def finish(self, result, batch, step):
        batch.extend(spans(result))


def test_jobs_run_a_few_at_a_time_and_hold_up_no_telemetry(through, backend):
    started, go = [], threading.Event()

    class Hangs(Asks):
        async def job(self, number):
            started.append(number)
            while not go.is_set():
                await asyncio.sleep(0.005)
            return number + 100

    through(Hangs).post("/v1/traces", numbered(range(1, 21)))
    eventually(lambda: len(backend.spans) == 20 and len(started) >= 8)
    assert len(started) == 8
    go.set()
    eventually(lambda: sorted(numbers(backend.spans)) == [*range(1, 21), *range(101, 121)])


def test_an_ephemeral_stop_awaits_the_jobs_that_closing_asks_for(through, backend):
    class AsksAtTheEnd(Asks):
        remembers = True

        def tick(self, batch, step):
            if not step.state.get("asked", bool):
                step.state.put("asked", True)
                step.ask(lambda: self.job(1))

    assert not through(AsksAtTheEnd, ephemeral=True).stop()
    assert numbers(backend.spans) == [101]


def test_a_processor_that_asks_for_ever_cannot_keep_the_collector_from_stopping(through):
    class NeverDone(Asks):
        def tick(self, batch, step):
            step.ask(lambda: self.job(1))

    assert through(NeverDone, ephemeral=True).stop(0.2) is not None


def test_a_job_that_raises_is_reported(through):
    class Raises(Asks):
        async def job(self, number):
            raise KeyError

    collector = through(Raises)
    collector.post("/v1/traces", numbered([1]))
    eventually(lambda: any("own: failed with KeyError" in problem for problem in collector.problems()))


def test_heartbeats_that_are_refused_are_not_silence(collect, backend):
    queue = {"queue_size": 1, "batch": {"flush_timeout": 0}}
    retry = {"initial_interval": "10ms", "max_interval": "10ms"}
    exporter = {"endpoint": backend.url, "sending_queue": queue, "retry_on_failure": retry}
    health = {"contracts": [{"name": "all", "heartbeat": "60s"}]}
    config = {
        "processors": {"normalize": None, "assemble": None, "health": health},
        "exporters": {"otlp_http": exporter},
    }

    def heartbeat():
        return collector.post("/v1/events", '{"type": "heartbeat", "agent": "bot"}').status

    def states():
        return {each.attributes.text("agent.health.state") for each in backend.events}

    def pass_time():
        """In steps too short to be taken for sleep."""
        advance(10 * SECOND)
        collector.call(collector.collector._engine.write(lambda: collector.collector._work.tick(time.time_ns())))

    backend.stop()
    with clock_at(time.time_ns()) as advance:
        collector = collect(config)
        assert heartbeat() == 200
        for _ in range(30):
            pass_time()
            assert heartbeat() == 503
        backend.start()
        eventually(lambda: heartbeat() == 200)
        eventually(lambda: not any(queue.waiting.requests for queue in collector.collector._store.queues))
        assert "unreachable" not in states()
        eventually(lambda: pass_time() or "unreachable" in states())
