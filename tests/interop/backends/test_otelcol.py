"""agentcol sends to the real OpenTelemetry Collector, which sends to a second agentcol."""

import pytest

from agentcol.collector.model.otlp import json
from agentcol.collector.model.records import Signal
from agentcol.collector.plugins.stats import Stat
from support.backend import eventually
from support.certificates import Authority
from support.collector import InProcess
from support.conversations import conversations
from support.programs import contents, go_collector
from support.sending import sending
from support.spans import numbered, numbers

PORT = 14317
TOKEN = "a-token-of-this-test"


def client(transport, address, tls=None, **settings):
    """An exporter's settings, which mean the same to both programs."""
    endpoint = address if transport == "grpc" else f"{'https' if tls else 'http'}://{address}"
    retry = {"initial_interval": "50ms", "max_interval": "200ms"}
    return {
        f"otlp_{transport}": {"endpoint": endpoint, "tls": tls or {"insecure": True}, "retry_on_failure": retry}
        | settings
    }


def server(transport, port, tls=None, **settings):
    return {
        "otlp": {
            "protocols": {transport: {"endpoint": f"127.0.0.1:{port}", **({"tls": tls} if tls else {}), **settings}}
        }
    }


def otelcol(receivers, exporters, home):
    pipelines = {signal.value: {"receivers": list(receivers), "exporters": list(exporters)} for signal in Signal}
    config = {"receivers": receivers, "exporters": exporters, "service": {"pipelines": pipelines}}
    return go_collector("otelcol", config, [PORT], home)


@pytest.mark.parametrize(
    ("transport", "secure", "settings"),
    [
        ("grpc", False, {}),
        ("grpc", True, {"compression": "none"}),
        ("http", False, {}),
        ("http", False, {"encoding": "json"}),
        ("http", False, {"compression": "zstd"}),
        ("http", False, {"compression": "snappy"}),
        ("http", True, {}),
    ],
)
def test_every_recording_passes_both_ways_unchanged(backend, tmp_path, transport, secure, settings):
    """Where `secure`, both hops use mutual TLS."""
    authority = Authority(tmp_path)
    client_tls, server_tls = (authority.client_tls(), authority.server_tls()) if secure else (None, None)
    guarded = {
        "receivers": server(transport, 0, server_tls, auth={"authenticator": "bearertokenauth"}),
        "extensions": {"bearertokenauth": {"token": TOKEN}},
    }
    outward = {"exporters": client(transport, f"127.0.0.1:{PORT}", client_tls, **settings)}
    requests = [request for conversation in conversations() for request in conversation.anew()]
    with InProcess(sending(backend) | guarded, tmp_path / "last") as last:
        headers = {"authorization": f"Bearer {TOKEN}"}
        back = client(transport, last.addresses[transport], client_tls, headers=headers, **settings)
        with otelcol(server(transport, PORT, server_tls), back, tmp_path / "otelcol"):
            with InProcess(outward, tmp_path / "first", ephemeral=True) as first:
                for signal, body in requests:
                    assert first.post(f"/v1/{signal}", body).status == 200
            assert not first.undelivered
            eventually(lambda: last.stats.total(Stat.SENT) == first.stats.total(Stat.ACCEPTED), 60)
    for signal in Signal:
        sent = [
            record
            for kind, body in requests
            if kind is signal
            for record in json.decode(signal, body).of_signal(signal)
        ]
        assert sent and contents(backend.records(signal)) == contents(sent)


@pytest.mark.parametrize(
    ("transport", "limit"), [("grpc", {"max_recv_msg_size_mib": 1}), ("http", {"max_request_body_size": 2**20})]
)
def test_a_request_past_the_collectors_limit_is_split(collect, backend, tmp_path, transport, limit):
    with otelcol(server(transport, PORT, **limit), client("grpc", backend.grpc_address), tmp_path / "otelcol"):
        collector = collect({"exporters": client(transport, f"127.0.0.1:{PORT}")})
        collector.post("/v1/traces", numbered(range(1, 16), "x" * 100_000))
        assert not collector.stop()
        eventually(lambda: sorted(numbers(backend.spans)) == list(range(1, 16)))


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_the_collector_tries_again_when_our_queue_is_full(backend, tmp_path, transport):
    backend.stop()
    with (
        InProcess(sending(backend, sending_queue={"queue_size": 1}), tmp_path / "last", grpc=True) as last,
        otelcol(server("http", PORT), client(transport, last.addresses[transport]), tmp_path / "otelcol"),
        InProcess({"exporters": client("http", f"127.0.0.1:{PORT}")}, tmp_path / "first") as first,
    ):
        last.post("/v1/traces", numbered([1]))
        first.post("/v1/traces", numbered([2, 3]))
        eventually(lambda: last.stats.total(Stat.REFUSED, reason="queue_full"))
        backend.start()
        eventually(lambda: numbers(backend.spans) == [1, 2, 3])
