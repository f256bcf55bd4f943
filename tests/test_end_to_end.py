"""From a socket to a backend, through the default chain."""

import gzip

import grpc
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from agentcol.collector.agents import names
from agentcol.collector.model.otlp import json as otlp_json
from agentcol.collector.model.otlp import protobuf
from agentcol.collector.model.records import Signal
from support.collector import CHAIN
from support.replay import KEY, RECORDINGS, otlp_requests, replay

FOLDER = RECORDINGS / "claude-code"
SERVICES = {Signal.TRACES: "trace.v1.Trace", Signal.LOGS: "logs.v1.Logs", Signal.METRICS: "metrics.v1.Metrics"}


def config(backend):
    return {
        **CHAIN,
        "exporters": {"otlp_http": {"endpoint": backend.url}},
        "service": {"pseudonym_key": KEY},
    }


def send(collector, transport, signal, line):
    if transport == "json":
        assert collector.post(f"/v1/{signal}", line).status == 200
        return
    body = protobuf.encode(signal, otlp_json.decode(signal, line).of_signal(signal))
    if transport == "protobuf":
        headers = {"Content-Encoding": "gzip"}
        assert collector.post(f"/v1/{signal}", gzip.compress(body), headers=headers).status == 200
    else:
        with grpc.insecure_channel(collector.addresses["grpc"]) as channel:
            channel.unary_unary(f"/opentelemetry.proto.collector.{SERVICES[signal]}Service/Export")(body, timeout=30)


def agents_spans(records):
    spans = (record.message for record in records)
    return {(span.trace_id, span.span_id): span for span in spans if span.name != names.HEALTH_EVENT}


@pytest.mark.parametrize("transport", ["grpc", "protobuf", "json"])
def test_recordings_reach_the_backend_as_replay_shows_them(transport, backend, collect):
    recordings = [FOLDER / f"{name}.jsonl" for name in ("edit-default", "edit-content", "subagent", "denied")]
    collector = collect(config(backend), ephemeral=True, grpc=True)
    for recording in recordings:
        for signal, line in otlp_requests(recording):
            send(collector, transport, signal, line)
    assert not collector.stop()
    assert agents_spans(backend.spans) == agents_spans(span for each in recordings for span in replay(each).spans)
    assert names.HEALTH_EVENT in {event.message.event_name for event in backend.events}


def test_held_records_and_open_turns_outlast_a_restart(backend, collect):
    recordings = [FOLDER / f"{name}.jsonl" for name in ("edit-default", "subagent")]
    for signal, line in (request for each in recordings for request in otlp_requests(each)):
        collector = collect(config(backend))
        send(collector, "json", signal, line)
        collector.stop()
    collect(config(backend), ephemeral=True).stop()
    assert agents_spans(backend.spans) == agents_spans(span for each in recordings for span in replay(each).spans)


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_spans_from_the_sdk_arrive_named_and_redacted(transport, backend, collect):
    collector = collect(config(backend), grpc=True)
    if transport == "grpc":
        exporter = GrpcExporter(collector.addresses["grpc"], insecure=True)
    else:
        exporter = HttpExporter(f"{collector.url}/v1/traces")
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("app")
    turn = {names.OPERATION: "invoke_agent", names.AGENT_NAME: "booking", names.INPUT_TOKENS: 12}
    chat = {names.OPERATION: "chat", "gen_ai.usage.prompt_tokens": 12, "note": "for hana@example.com"}
    with tracer.start_as_current_span("turn", attributes=turn), tracer.start_as_current_span("GET /model"):
        tracer.start_span("call", attributes=chat).end()
    provider.shutdown()
    collector.stop()
    found = {span.message.name: span.attributes for span in backend.spans}
    assert found.keys() == {"invoke_agent booking", "GET /model", "chat"}
    assert found["chat"].text(names.AGENT_NAME) == "booking"
    assert found["chat"].text("note").startswith("for [email:")
    assert [each.integer(names.INPUT_TOKENS) for each in found.values() if names.INPUT_TOKENS in each] == [12]
