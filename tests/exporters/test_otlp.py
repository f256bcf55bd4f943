"""What the OTLP exporters put on the wire. Retries and refusals are in tests/collector/delivery."""

import logging
import time
from email.utils import formatdate

import pytest

from agentcol.collector.plugins.components import StartError
from agentcol.collector.plugins.stats import Stat
from support.backend import Backend, Reply, eventually
from support.certificates import Authority
from support.sending import sending
from support.spans import numbered, numbers, one_log, one_metric

SECRET = "not-for-any-log"
both = pytest.mark.parametrize("transport", ["http", "grpc"])


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "certificates")


def problem_with(collector, words):
    return eventually(lambda: [problem for problem in collector.problems() if words in problem])


@pytest.mark.parametrize(
    ("transport", "settings"),
    [("http", {}), ("http", {"encoding": "json", "compression": "none"}), ("grpc", {"compression": "zstd"})],
)
def test_each_signal_arrives_with_the_headers(collect, backend, transport, settings):
    collector = collect(sending(backend, transport, headers={"X-Key": f"{SECRET}\n"}, **settings))
    for signal, request in {"traces": numbered([1, 2]), "logs": one_log(), "metrics": one_metric(3)}.items():
        collector.post(f"/v1/{signal}", request)
    assert not collector.stop()
    assert (numbers(backend.spans), len(backend.events), backend.metrics[0].count) == ([1, 2], 1, 3)
    assert {received.headers["x-key"] for received in backend.taken} == {SECRET}
    assert all(received.headers["user-agent"].startswith("agentcol/") for received in backend.taken)


def test_a_base_keeps_its_path_and_a_signals_own_url_is_untouched(collect, backend):
    urls = {"endpoint": f"{backend.url}/api/otel/?team=a", "logs_endpoint": f"{backend.url}/in/logs/"}
    collector = collect(sending(backend, **urls))
    collector.post("/v1/traces", numbered([1]))
    collector.post("/v1/logs", one_log())
    collector.stop()
    assert {received.path for received in backend.taken} == {"/api/otel/v1/traces?team=a", "/in/logs/"}


@pytest.mark.parametrize("reply", [Reply(202), Reply(204), Reply(headers={"Content-Type": "application/json"})])
def test_any_2xx_with_an_empty_body_is_a_success(collect, backend, reply):
    backend.replies.append(reply)
    collector = collect(sending(backend))
    collector.post("/v1/traces", numbered([1]))
    assert not collector.stop()
    assert (len(backend.attempts), collector.stats.total(Stat.SENT)) == (1, 1)


def test_retry_after_may_be_a_date_or_nonsense(collect, backend):
    collector = collect(sending(backend))
    until = int(time.time()) + 2
    hints = ("soon", "-5", "nan", "Thu, 01 Jan 1970 00:00:00 GMT", formatdate(until, usegmt=True))
    backend.replies.extend(Reply(503, retry_after=hint) for hint in hints)
    collector.post("/v1/traces", numbered([1]))
    eventually(lambda: backend.spans)
    assert time.time() >= until


def test_the_collectors_400_for_a_large_body_counts_as_too_large(collect, backend):
    backend.replies.append(Reply(400, message="http: request body too large"))
    collector = collect(sending(backend))
    collector.post("/v1/traces", numbered([1, 2]))
    assert not collector.stop()
    assert [numbers(received.records) for received in backend.taken] == [[1], [2]]


def test_a_redirect_does_not_take_the_credentials_elsewhere(collect, backend):
    with Backend() as elsewhere:
        backend.behave = lambda _: Reply(307, headers={"Location": f"{elsewhere.url}/v1/traces"})
        collector = collect(sending(backend, headers={"x-key": SECRET}))
        collector.post("/v1/traces", numbered([1]))
        assert collector.stop().queued == {"otlp_http": 1}
        assert not elsewhere.attempts


def test_a_proxy_is_used(collect, backend):
    with Backend() as proxy:
        collector = collect(sending(backend, proxy_url=proxy.url))
        collector.post("/v1/traces", numbered([1]))
        collector.stop()
    assert ([received.path for received in proxy.taken], backend.attempts) == ([f"{backend.url}/v1/traces"], [])


@both
def test_no_secret_is_logged_even_when_the_backend_repeats_it(collect, backend, transport, caplog):
    caplog.set_level(logging.DEBUG)
    backend.replies.extend([Reply(503), Reply(400, message=f"bad key {SECRET}")])
    where = {"endpoint": f"{backend.url}?key={SECRET}"} if transport == "http" else {}
    collector = collect(sending(backend, transport, headers={"authorization": f"Bearer {SECRET}"}, **where))
    collector.post("/v1/traces", numbered([1]))
    eventually(lambda: collector.stats.total(Stat.DROPPED))
    backend.stop()
    collector.post("/v1/traces", numbered([2]))
    problem_with(collector, "cannot reach")
    assert "bad key [REDACTED]" in caplog.text
    assert SECRET not in caplog.text + str(collector.collector.exporters[f"otlp_{transport}"].describe())


@both
def test_mutual_tls_with_a_certificate_that_is_renewed_on_disk(collect, authority, tmp_path, transport):
    stranger = Authority(tmp_path / "stranger")
    certificate, key = stranger.issue("client")
    tls = {"ca_file": str(authority.file), "cert_file": str(certificate), "key_file": str(key)}
    with Backend(tls=(*authority.issue("server"), authority.file)) as backend:
        collector = collect(sending(backend, transport, tls=tls | {"reload_interval": "50ms"}))
        collector.post("/v1/traces", numbered([1]))
        eventually(lambda: collector.stats.total(Stat.RETRIES) > 1)
        assert not backend.attempts
        for renewed, old in zip(authority.issue("client"), (certificate, key), strict=True):
            renewed.replace(old)
        assert eventually(lambda: numbers(backend.spans)) == [1]


@both
def test_a_backend_with_an_unknown_certificate_gets_nothing(collect, authority, transport):
    with Backend(tls=(*authority.issue("server"), None)) as backend:
        collector = collect(sending(backend, transport))
        collector.post("/v1/traces", numbered([1]))
        problem_with(collector, "its certificate is not trusted")
        assert (collector.stop(0).queued, backend.attempts) == ({f"otlp_{transport}": 1}, [])


@both
def test_a_certificate_for_another_name_needs_the_override(collect, authority, transport):
    tls = {"ca_file": str(authority.file)}
    with Backend(tls=(*authority.issue("server", "backend.test"), None)) as backend:
        collector = collect(sending(backend, transport, tls=tls))
        collector.post("/v1/traces", numbered([1]))
        problem_with(collector, "its certificate is")
        collector.stop(0)
        collect(sending(backend, transport, tls=tls | {"server_name_override": "backend.test"}))
        assert eventually(lambda: numbers(backend.spans)) == [1]


@both
def test_a_key_pasted_in_place_of_its_path_stops_the_start_unquoted(collect, authority, transport):
    with Backend(tls=(*authority.issue("server"), None)) as backend, pytest.raises(StartError) as error:
        collect(sending(backend, transport, tls=authority.client_tls() | {"key_file": SECRET}))
    assert "`key_file`" in str(error.value) and SECRET not in str(error.value)


@pytest.mark.parametrize(
    ("transport", "mistake", "advice"),
    [
        ("http", lambda backend: {"endpoint": f"http://{backend.grpc_address}"}, "is this a gRPC port?"),
        ("grpc", lambda backend: {"endpoint": backend.url}, "use `otlp_http`"),
        ("grpc", lambda _: {"tls": {}}, "set `tls.insecure`"),
    ],
)
def test_the_wrong_protocol_is_named_and_the_data_waits(collect, backend, transport, mistake, advice):
    collector = collect(sending(backend, transport, **mistake(backend)))
    collector.post("/v1/traces", numbered([1]))
    eventually(collector.problems)
    assert advice in collector.problems()[0]
    assert collector.stop(0).queued == {f"otlp_{transport}": 1}
