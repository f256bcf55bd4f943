import time
from itertools import islice

import pytest

from agentcol.collector.config.types import Duration
from agentcol.collector.delivery import sender
from agentcol.collector.delivery.config import RetryConfig
from agentcol.collector.delivery.retry import gives_up, pauses
from agentcol.collector.plugins.stats import Stat
from support.backend import Backend, Reply, eventually
from support.sending import exporter, sending
from support.spans import numbered, numbers, one_log, one_metric

both = pytest.mark.parametrize("transport", ["http", "grpc"])


def dropped(collector):
    return {reading.labels["reason"]: reading.value for reading in collector.stats.readings(Stat.DROPPED)}


@both
def test_an_outage_loses_nothing_and_keeps_the_order(collect, backend, transport):
    backend.stop()
    collector = collect(sending(backend, transport))
    for number in range(1, 6):
        assert collector.post("/v1/traces", numbered([number])).status == 200
    eventually(lambda: any("connection refused" in problem for problem in collector.problems()))
    backend.start()
    eventually(lambda: numbers(backend.spans) == [1, 2, 3, 4, 5])
    assert len(backend.taken) <= 2
    eventually(lambda: collector.stats.total(Stat.SENT) == 5)


def test_one_dead_backend_holds_up_no_other(collect, backend):
    with Backend() as hanging:
        hanging.behave = lambda _: Reply(503, hang=60)
        collector = collect({"exporters": {"otlp_http/hanging": exporter(hanging), "otlp_http": exporter(backend)}})
        for number in (1, 2, 3):
            collector.post("/v1/traces", numbered([number]))
            eventually(lambda number=number: len(backend.spans) == number)
        assert collector.stop(0.1).queued == {"otlp_http/hanging": 3}


@both
@pytest.mark.parametrize("status", [429, 503])
def test_the_wait_that_a_backend_asks_for_is_kept(collect, backend, transport, status):
    backend.replies.append(Reply(status, retry_after=0.2))
    collect(sending(backend, transport)).post("/v1/traces", numbered([1]))
    eventually(lambda: backend.spans)
    first, second = backend.attempts
    assert second.time - first.time >= 0.2


@both
def test_a_backend_that_hangs_is_tried_again(collect, backend, transport):
    backend.replies.append(Reply(503, hang=60))
    collector = collect(sending(backend, transport, timeout="300ms"))
    collector.post("/v1/traces", numbered([1]))
    eventually(lambda: backend.spans)
    assert "no answer within the `timeout`" in collector.problems()[0]


@both
@pytest.mark.parametrize("status", [400, 500])
def test_a_permanent_error_is_counted_and_not_tried_again(collect, backend, transport, status):
    backend.replies.append(Reply(status))
    collector = collect(sending(backend, transport))
    collector.post("/v1/traces", numbered([1, 2]))
    eventually(lambda: backend.attempts)
    collector.post("/v1/traces", numbered([3]))
    assert collector.stop().dropped == {f"otlp_{transport}": 2}
    assert (numbers(backend.spans), len(backend.attempts), dropped(collector)) == ([3], 2, {"rejected": 2})


@pytest.mark.parametrize("transport, settings", [("http", {}), ("http", {"encoding": "json"}), ("grpc", {})])
def test_a_partial_success_is_counted_and_not_tried_again(collect, backend, transport, settings):
    backend.replies.append(Reply(rejected=2, message="too old"))
    collector = collect(sending(backend, transport, **settings))
    collector.post("/v1/traces", numbered([1, 2, 3]))
    collector.stop()
    assert (len(backend.attempts), collector.stats.total(Stat.SENT), dropped(collector)) == (1, 1, {"rejected": 2})


@both
def test_a_request_refused_as_too_large_is_halved_down_to_the_record_at_fault(collect, backend, transport):
    backend.behave = lambda received: Reply(413 if received.size > 1000 else 200)
    collector = collect(sending(backend, transport))
    request = numbered(range(1, 9), "x" * 200) + numbered([9], "x" * 2000) + numbered([10])
    collector.post("/v1/traces", request)
    collector.stop()
    assert numbers(backend.spans) == [1, 2, 3, 4, 5, 6, 7, 8, 10]
    assert dropped(collector) == {"too_large": 1}


@pytest.mark.parametrize(("remembered_seconds", "refusals"), [(600, 1), (0, 2)])
def test_a_refused_size_is_not_tried_again_for_a_while(collect, backend, monkeypatch, remembered_seconds, refusals):
    monkeypatch.setattr(sender, "_LEARNED_SIZE_SECONDS", remembered_seconds)
    backend.behave = lambda received: Reply(413 if received.size > 100_000 else 200)
    collector = collect(sending(backend))
    collector.post("/v1/traces", numbered(range(1, 17), "x" * 10_000))
    eventually(lambda: len(backend.spans) == 16)
    collector.post("/v1/traces", numbered(range(17, 33), "x" * 10_000))
    collector.stop()
    assert (len(backend.spans), len(backend.attempts) - len(backend.taken)) == (32, refusals)


def test_a_backlog_goes_out_merged_and_within_the_size(collect, backend):
    backend.stop()
    config = sending(backend, sending_queue={"max_request_size": "10kB"})
    first = collect(config)
    for number in range(1, 31):
        first.post("/v1/traces", numbered([number], "x" * 900))
    first.post("/v1/traces", numbered(range(31, 61), "x" * 900))
    first.stop(0)
    backend.start()
    collect(config).stop()
    assert numbers(backend.spans) == list(range(1, 61))
    assert [len(received.records) for received in backend.taken] == [10] * 6
    assert max(received.size for received in backend.taken) <= 10_000


def test_batch_limits_in_items(collect, backend):
    batch = {"flush_timeout": "1h", "min_size": 5, "max_size": 3}
    collector = collect(sending(backend, sending_queue={"batch": batch}))
    collector.post("/v1/traces", numbered([1]))
    eventually(lambda: collector.stats.total(Stat.SENT) == 1)
    for number in range(2, 7):
        assert len(backend.taken) == 1
        collector.post("/v1/traces", numbered([number]))
    eventually(lambda: [len(received.records) for received in backend.taken] == [1, 3, 2])


@both
def test_a_backend_that_takes_traces_only_gets_one_warning(collect, backend, transport, caplog):
    backend.behave = lambda received: Reply(200 if received.signal == "traces" else 404)
    collector = collect(sending(backend, transport), ephemeral=True)
    for path, body in 2 * [("traces", numbered([1])), ("logs", one_log()), ("metrics", one_metric())]:
        collector.post(f"/v1/{path}", body)
    assert not collector.stop()
    (warning,) = caplog.messages
    assert "`signals: [traces]`" in warning
    assert collector.stats.total(Stat.DROPPED, reason="unsupported") == 4


def test_a_backend_that_takes_nothing_is_a_failure(collect, backend):
    backend.behave = lambda _: Reply(404)
    collector = collect(sending(backend))
    collector.post("/v1/traces", numbered([1]))
    assert collector.stop().dropped == {"otlp_http": 1}
    assert "check the endpoint" in collector.problems()[0]


@pytest.mark.parametrize("retry", [{"enabled": False}, {"max_elapsed_time": "50ms"}])
def test_retries_end_only_where_that_is_configured(collect, backend, retry):
    backend.behave = lambda _: Reply(503)
    collector = collect(sending(backend, retry_on_failure=retry))
    collector.post("/v1/traces", numbered([1]))
    eventually(lambda: dropped(collector) == {"retries_exhausted": 1})
    assert not gives_up(RetryConfig(), elapsed=10**9)


def test_waits_grow_with_jitter_up_to_the_longest():
    steady = RetryConfig(randomization_factor=0, multiplier=2, max_interval=Duration.parse("5s"))
    assert list(islice(pauses(steady), 5)) == [1, 2, 4, 5, 5]
    late = list(islice(pauses(RetryConfig()), 3000))[100:]
    assert 15 <= min(late) < max(late) == 30


def test_an_exporters_bug_costs_one_request(collect, backend):
    collector = collect(sending(backend))
    broken = collector.collector.exporters["otlp_http"]
    broken.export = None
    collector.post("/v1/traces", numbered([1]))
    eventually(lambda: dropped(collector) == {"failed": 1})
    del broken.export
    collector.post("/v1/traces", numbered([2]))
    eventually(lambda: numbers(backend.spans) == [2])


def test_a_stop_cuts_the_back_off_short(collect, backend):
    backend.replies.append(Reply(503))
    collector = collect(sending(backend, retry_on_failure={"initial_interval": "1h", "max_interval": "1h"}))
    collector.post("/v1/traces", numbered([1]))
    eventually(collector.problems)
    assert not collector.stop()
    assert numbers(backend.spans) == [1]


def test_a_stop_does_not_wait_for_a_dead_backend_when_the_data_can_wait(collect, backend):
    backend.stop()
    collector = collect(sending(backend))
    collector.post("/v1/traces", numbered([1]))
    began = time.monotonic()
    assert collector.stop(3600).queued == {"otlp_http": 1}
    assert time.monotonic() - began < 60


def test_an_ephemeral_stop_keeps_trying(collect, backend):
    backend.replies.extend([Reply(503)] * 5)
    collector = collect(sending(backend), ephemeral=True)
    collector.post("/v1/traces", numbered([1]))
    assert not collector.stop()
    assert numbers(backend.spans) == [1]
