import pytest

from agentcol.collector.model.otlp.protobuf import decode, encode
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.stats import Stat
from support.backend import Backend, eventually
from support.sending import exporter, sending
from support.spans import numbered, numbers, one_log

STORED = len(encode(Signal.TRACES, decode(Signal.TRACES, numbered([1])).spans))
LIMITS = [
    {"queue_size": 3},
    {"queue_size": 3, "sizer": "items"},
    {"queue_size": 3 * STORED, "sizer": "bytes"},
    {"max_disk_size": 3 * STORED},
]


@pytest.mark.parametrize("limit", LIMITS)
def test_a_full_queue_refuses_until_it_has_drained(collect, backend, limit):
    backend.stop()
    collector = collect(sending(backend, sending_queue=limit))
    assert [collector.post("/v1/traces", numbered([n])).status for n in range(1, 6)] == [200, 200, 200, 503, 503]
    assert collector.stats.total(Stat.REFUSED, reason="queue_full") == 2
    backend.start()
    eventually(lambda: collector.post("/v1/traces", numbered([4])).status == 200)
    eventually(lambda: numbers(backend.spans) == [1, 2, 3, 4])


def test_one_signals_full_queue_leaves_room_for_another(collect, backend):
    backend.stop()
    collector = collect(sending(backend, sending_queue={"queue_size": 1}))
    collector.post("/v1/traces", numbered([1]))
    assert collector.post("/v1/logs", one_log()).status == 200


@pytest.mark.parametrize("limit", LIMITS)
def test_dropping_the_oldest_keeps_the_other_exporters_going(collect, backend, limit):
    with Backend() as dead:
        dead.stop()
        full = exporter(dead, sending_queue=limit | {"when_full": "drop_oldest"})
        config = {"exporters": {"otlp_http/full": full, "otlp_http": exporter(backend)}}
        collector = collect(config)
        assert {collector.post("/v1/traces", numbered([n])).status for n in range(1, 9)} == {200}
        assert collector.stop().dropped == {"otlp_http/full": 5}
        dead.start()
        collect(config).stop()
        assert numbers(dead.spans) == [6, 7, 8]
    assert numbers(backend.spans) == list(range(1, 9))
