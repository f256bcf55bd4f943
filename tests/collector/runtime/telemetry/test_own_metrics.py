import logging

import pytest
from prometheus_client.parser import text_string_to_metric_families

from agentcol.collector.plugins.components import StartError
from agentcol.collector.plugins.stats import Stat
from support.backend import Backend, Reply, eventually
from support.certificates import Authority
from support.collector import SCRAPED
from support.loopback import get
from support.sending import sending
from support.spans import numbered, one_log

SECRET = "not-for-any-log"
both = pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])


def pushing(backend, protocol, interval=60_000, **settings):
    scheme = backend.url.partition(":")[0]
    endpoint = f"{scheme}://{backend.grpc_address}" if protocol == "grpc" else backend.url
    otlp = {"endpoint": endpoint, "protocol": protocol, **settings}
    metrics = {"readers": [{"periodic": {"interval": interval, "exporter": {"otlp": otlp}}}]}
    return {"exporters": {"file": None}, "service": {"telemetry": {"metrics": metrics, "resource": {"pod": "a-1"}}}}


def scrape(collector):
    [page] = collector.collector.own_metrics.readers.pages
    families = text_string_to_metric_families(get(str(page.endpoint), "/metrics").body.decode())
    return {
        (s.name.removeprefix("agentcol_"), *sorted(s.labels.values())): s.value for f in families for s in f.samples
    }


def test_a_scrape_tells_what_became_of_the_data(collect, backend):
    backend.behave = lambda received: Reply(rejected=1) if received.signal == "traces" else Reply(503)
    collector = collect(sending(backend) | {"processors": {"redact": None}, "service": {"telemetry": SCRAPED}})
    collector.post("/v1/traces", numbered([1, 2, 3], "for hana@example.com"))
    collector.post("/v1/logs", one_log())
    collector.post("/v1/traces", "{")
    collector.stats.count(Stat.ADAPTER_FAILURES, source="genai")
    eventually(lambda: collector.stats.total(Stat.QUEUE_AGE) and collector.stats.total(Stat.DROPPED))
    expected = {
        ("receiver_accepted_total", "otlp", "traces"): 3,
        ("receiver_refused_total", "otlp", "undecodable"): 1,
        ("redactions_total", "email"): 3,
        ("adapter_failures_total", "genai"): 1,
        ("exporter_sent_total", "otlp_http", "traces"): 2,
        ("dropped_total", "otlp_http", "rejected", "traces"): 1,
        ("exporter_queue_size", "logs", "otlp_http"): 1,
    }
    found = scrape(collector)
    assert {key: found.get(key) for key in expected} == expected
    for name in ("exporter_queue_age_seconds", "exporter_queue_usage_bytes", "exporter_retries_total"):
        assert found[name, "logs", "otlp_http"] > 0
    assert found["exporter_queue_capacity_bytes", "otlp_http"] == 2**30
    assert found["process_memory_bytes",] > 2**20


@both
def test_the_final_counts_go_out_over_otlp_with_mutual_tls(collect, tmp_path, protocol):
    authority = Authority(tmp_path)
    files = zip(("certificate", "client_certificate", "client_key"), authority.client_tls().values(), strict=True)
    with Backend(tls=(*authority.issue("server"), authority.file)) as backend:
        collector = collect(pushing(backend, protocol, headers={"x-key": SECRET}, **dict(files)))
        collector.post("/v1/traces", numbered([1, 2]))
        collector.stop()
    sent = next(metric for metric in backend.metrics if metric.message.name == "agentcol.exporter.sent")
    assert [point.as_int for point in sent.points] == [2]
    assert [sent.resource.attributes.get(key) for key in ("service.name", "pod")] == ["agentcol", "a-1"]
    assert backend.taken[0].headers["x-key"] == SECRET


@both
def test_the_variables_meant_for_another_backend_are_not_used(collect, backend, protocol, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"x-key={SECRET}")
    collect(pushing(backend, protocol)).stop()
    assert [received.headers.get("x-key") for received in backend.taken] == [None]


@both
def test_a_failed_send_is_reported_without_secrets(collect, backend, protocol, caplog):
    caplog.set_level(logging.INFO)
    backend.behave = lambda _: Reply(401, message=f"bad key {SECRET}")
    collector = collect(pushing(backend, protocol, interval=20, headers={"x-key": SECRET}))
    eventually(lambda: len(backend.attempts) > 3)
    collector.stop()
    assert [record.getMessage().partition(":")[0] for record in caplog.records] == ["telemetry"]
    assert SECRET not in caplog.text


def test_a_port_in_use_stops_the_start(collect, backend):
    telemetry = {"metrics": {"address": backend.url.removeprefix("http://")}}
    with pytest.raises(StartError, match=r"telemetry: .*in use"):
        collect({"exporters": {"debug": None}, "service": {"telemetry": telemetry}})
