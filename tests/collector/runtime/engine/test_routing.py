import json

from agentcol.collector.plugins.components import RecordProcessor
from agentcol.collector.plugins.stats import Stat
from support.backend import Backend
from support.spans import numbered, numbers, one_log, one_metric


def test_pipelines_of_one_receiver_do_not_see_each_others_changes(collect, backend):
    with Backend() as untouched:
        collector = collect(f"""
            processors: {{redact: }}
            exporters:
              otlp_http/clean: {{endpoint: "{backend.url}"}}
              otlp_http/raw: {{endpoint: "{untouched.url}"}}
            service:
              pipelines:
                clean: {{receivers: [otlp], processors: [redact], exporters: [otlp_http/clean]}}
                raw: {{receivers: [otlp], exporters: [otlp_http/raw]}}
        """)
        collector.post("/v1/traces", numbered([1], "write to maria.keller@gmail.com"))
        assert not collector.stop()
        assert untouched.spans[0].attributes.get("text") == "write to maria.keller@gmail.com"
    assert backend.spans[0].attributes.get("text").startswith("write to [email:")


def test_a_pipeline_named_for_a_signal_takes_in_that_signal_only(collect, backend):
    collector = collect(f"""
        exporters: {{otlp_http: {{endpoint: "{backend.url}"}}}}
        service:
          pipelines:
            traces: {{receivers: [otlp], exporters: [otlp_http]}}
            logs/own: {{receivers: [otlp], exporters: [otlp_http]}}
    """)
    collector.post("/v1/traces", numbered([1]))
    collector.post("/v1/logs", one_log())
    reply = collector.post("/v1/metrics", one_metric(points=2))
    collector.stop()
    assert (numbers(backend.spans), len(backend.events), backend.metrics) == ([1], 1, [])
    assert b"no pipeline takes in metrics" in reply.body
    assert collector.stats.total(Stat.ACCEPTED) == 2


def test_an_event_that_one_pipeline_reads_is_not_rejected_for_another(collect, backend):
    collector = collect(f"""
        processors: {{normalize: }}
        exporters: {{otlp_http: {{endpoint: "{backend.url}"}}, debug: }}
        service:
          pipelines:
            plain: {{receivers: [otlp], exporters: [debug]}}
            agents: {{receivers: [otlp], processors: [normalize], exporters: [otlp_http]}}
    """)
    reply = collector.post("/v1/events", json.dumps({"type": "heartbeat", "agent": "a", "run": "r"}))
    collector.stop()
    assert (reply.status, json.loads(reply.body), len(backend.events)) == (200, {}, 1)


def test_an_exporter_gets_only_its_signals(collect, backend):
    collector = collect(f"exporters: {{otlp_http: {{endpoint: '{backend.url}', signals: [logs]}}}}")
    collector.post("/v1/traces", numbered([1]))
    collector.post("/v1/logs", one_log())
    assert not collector.stop()
    assert [received.signal for received in backend.attempts] == ["logs"]


def test_what_a_processor_drops_is_counted(collect, backend):
    class DropsEven(RecordProcessor):
        def process_record(self, record, batch):
            if record.message.span_id[-1] % 2 == 0:
                batch.drop(record, "even")

    collector = collect(f"exporters: {{otlp_http: {{endpoint: '{backend.url}'}}}}", processors={"own": DropsEven})
    collector.post("/v1/traces", numbered([1, 2, 3]))
    assert not collector.stop()
    assert numbers(backend.spans) == [1, 3]
    assert collector.stats.total(Stat.DROPPED, component="own", reason="even") == 1
