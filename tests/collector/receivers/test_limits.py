import asyncio
import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
import pytest

from agentcol.collector.receivers.otlp import bodies, grpc_server, http_server, places
from support.backend import eventually
from support.receiving import JSON, PROTOBUF, serving, traces

HEAD = b"POST /v1/events HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def code_of(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value.code()


def test_a_body_past_64_mib_is_refused_before_it_is_sent():
    with serving(http={}) as served, served.connect() as connection:
        connection.sendall(HEAD % (64 * 2**20 + 1))
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
        assert "larger than 64MiB" in served.problems


def test_a_chunked_body_is_held_to_the_limit():
    with serving(http={"max_request_body_size": 1000}) as served:
        assert served.post("/v1/events", iter([b" " * 998, b"{}"])).status == 200
        assert served.post("/v1/events", iter([b" " * 999, b"{}"])).status == 413


def test_grpc_takes_more_than_its_librarys_4_mib():
    with serving(grpc={}) as served:
        served.export(traces("a" * 5 * 2**20))
        assert len(served.kept.spans) == 1


@pytest.mark.parametrize("compression", [grpc.Compression.NoCompression, grpc.Compression.Gzip])
def test_grpc_refuses_a_message_past_its_limit(compression):
    with serving(grpc={"max_recv_msg_size_mib": 1}) as served:
        assert (
            code_of(served.export, traces("a" * 2**20), compression=compression) == grpc.StatusCode.RESOURCE_EXHAUSTED
        )
        eventually(lambda: served.refused("too_large") == 1)
        served.export(traces("a"), compression=compression)
        assert len(served.kept.spans) == 1


def test_a_flood_of_tiny_records_is_refused(monkeypatch):
    monkeypatch.setattr("agentcol.collector.model.otlp.cutting.MAX_RECORDS", 100)
    monkeypatch.setattr(bodies, "MAX_JSON_PARTS", 1000)
    with serving(http={}) as served:
        for path, headers, body in [
            ("/v1/traces", PROTOBUF, traces(*"a" * 101).SerializeToString()),
            ("/v1/traces", PROTOBUF, b"\n\0" * 2**20),
            ("/v1/traces", JSON, b'{"resourceSpans": [{"scopeSpans": [{"spans": [%s{}]}]}]}' % (b"{}," * 100)),
            ("/v1/events", {}, b"[%s1]" % (b"1," * 100)),
            ("/v1/events", {}, b"x\n" * 101),
            ("/v1/events", {}, b"\n" * 1001),
        ]:
            assert served.post(path, gzip.compress(body), headers | {"Content-Encoding": "gzip"}).status == 413
        assert not served.kept
        assert served.post("/v1/traces", traces(*["a" * 20_000] * 100).SerializeToString(), PROTOBUF).status == 200


def test_bytes_in_flight_are_bounded_over_both_protocols_and_given_back():
    request = traces("a" * 600)
    with serving(http={}, grpc={}, max_bytes_in_flight=1000) as served, ThreadPoolExecutor() as pool:
        served.intake.open.clear()
        first = pool.submit(served.export, request)
        eventually(lambda: served.intake.waiting)
        try:
            assert served.post("/v1/traces", request.SerializeToString(), PROTOBUF).status == 503
            assert code_of(served.export, request) == grpc.StatusCode.UNAVAILABLE
        finally:
            served.intake.open.set()
        first.result()
        assert served.post("/v1/traces", traces("a" * 2000).SerializeToString(), PROTOBUF).status == 200
        assert served.refused("overloaded") == 2


def test_a_slow_body_is_cut_off():
    with serving(http={"read_timeout": "50ms"}) as served, served.connect() as connection:
        connection.sendall(HEAD % 10 + b"{")
        assert connection.recv(100).startswith(b"HTTP/1.1 408")


def test_a_grpc_call_that_sends_nothing_is_cut_off():
    with serving(grpc={"read_timeout": "50ms"}) as served, grpc.insecure_channel(served.grpc) as channel:

        def nothing():
            eventually(lambda: served.refused("too_slow"))
            yield from ()

        assert code_of(channel.stream_unary(EXPORT), nothing()) == grpc.StatusCode.DEADLINE_EXCEEDED


def test_stalled_grpc_calls_make_way_for_a_sender(monkeypatch):
    def stalled():
        over.wait()
        yield from ()

    monkeypatch.setattr(places, "PATIENCE_SECONDS", 0.05)
    over = threading.Event()
    with serving(grpc={"read_timeout": "10m"}) as served, grpc.insecure_channel(served.grpc) as channel:
        calls = [channel.stream_unary(EXPORT).future(stalled()) for _ in range(grpc_server.MAX_READING + 1)]
        try:
            eventually(lambda: any(call.done() for call in calls))
            served.export(traces("a"))
            assert {call.code() for call in calls if call.done()} == {grpc.StatusCode.UNAVAILABLE}
        finally:
            over.set()
    assert len(served.kept.spans) == 1


@pytest.mark.parametrize("sent", [b"", b"POST /v1/events HTTP/1.1\r\nHo"])
def test_a_connection_that_asks_nothing_is_closed(sent):
    with serving(http={"read_header_timeout": "200ms"}) as served, served.connect() as connection:
        connection.sendall(sent)
        assert connection.recv(100) == b""


def test_an_idle_connection_is_closed_but_one_that_awaits_its_answer_is_not():
    with serving(http={"keepalive": {"idle_timeout": "100ms"}}) as served, served.connect() as connection:
        connection.sendall(HEAD % 2 + b"{}")
        assert connection.recv(1000).startswith(b"HTTP/1.1 200")
        served.intake.open.clear()
        connection.sendall(HEAD % 2 + b"{}")
        served.loop.call_soon_threadsafe(served.loop.call_later, 0.3, served.intake.open.set)
        assert connection.recv(1000).startswith(b"HTTP/1.1 200")
        assert connection.recv(100) == b""


def test_idle_connections_make_way_for_a_sender(monkeypatch):
    monkeypatch.setattr(http_server, "MAX_CONNECTIONS", 5)
    with serving(http={"read_header_timeout": "1h"}) as served, ExitStack() as stack:
        idle = [stack.enter_context(served.connect()) for _ in range(20)]
        assert served.post("/v1/events", b"{}").status == 200
        assert idle[0].recv(100) == b""


def test_a_sender_that_hangs_up_stores_nothing():
    with serving(http={}) as served:
        with served.connect() as connection:
            connection.sendall(HEAD % 10 + b"{}\n")
        eventually(lambda: served.refused("undecodable"))
        assert not served.kept


def test_stopping_lets_requests_in_flight_finish():
    with serving(http={}, grpc={}) as served, ThreadPoolExecutor() as pool, served.connect():
        served.intake.open.clear()
        posted, exported = pool.submit(served.post, "/v1/events", b"{}"), pool.submit(served.export, traces("a"))
        eventually(lambda: served.intake.waiting == 2)
        stopped = asyncio.run_coroutine_threadsafe(served.receiver.stop(), served.loop)
        served.loop.call_soon_threadsafe(served.loop.call_later, 0.1, served.intake.open.set)
        stopped.result()
        assert posted.result().status == 200
        assert not exported.result().HasField("partial_success")
