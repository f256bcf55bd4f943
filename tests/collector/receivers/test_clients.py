from importlib import import_module

import grpc
import pytest
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from agentcol.collector.config.load import ConfigError
from agentcol.collector.plugins.components import StartError
from support.backend import eventually
from support.receiving import build, serving, traces


@pytest.mark.parametrize("compression", ["gzip", None])
@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_the_opentelemetry_sdk_delivers_all_three_signals(protocol, compression, monkeypatch):
    def exporter(module, name):
        return getattr(import_module(f"opentelemetry.exporter.otlp.proto.{protocol}.{module}"), name)()

    auth = {"auth": {"authenticator": "bearertokenauth"}}
    with serving(**{protocol: auth}, extensions={"bearertokenauth": {"token": "abc"}}) as served:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://{served.receiver.addresses[protocol]}")
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20abc")
        if compression:
            monkeypatch.setenv("OTEL_EXPORTER_OTLP_COMPRESSION", compression)
        tracers, loggers = TracerProvider(), LoggerProvider()
        tracers.add_span_processor(SimpleSpanProcessor(exporter("trace_exporter", "OTLPSpanExporter")))
        loggers.add_log_record_processor(SimpleLogRecordProcessor(exporter("log_exporter", "OTLPLogExporter")))
        meters = MeterProvider([PeriodicExportingMetricReader(exporter("metric_exporter", "OTLPMetricExporter"))])
        with tracers.get_tracer("test").start_as_current_span("work", attributes={"n": [1, 2]}) as span:
            loggers.get_logger("test").emit(body="said")
            meters.get_meter("test").create_counter("calls").add(3)
        for provider in (tracers, loggers, meters):
            provider.shutdown()

        [kept], [event], [metric] = served.kept.spans, served.kept.events, served.kept.metrics
        assert (kept.message.name, kept.attributes.get("n")) == ("work", [1, 2])
        assert int.from_bytes(kept.message.trace_id) == span.get_span_context().trace_id
        assert (event.message.body.string_value, event.message.span_id) == ("said", kept.message.span_id)
        assert metric.points[0].as_int == 3


def test_grpc_names_what_went_wrong():
    with serving(grpc={}) as served, grpc.insecure_channel(served.grpc) as channel:
        assert served.export(traces("a", span_id=b"1")).partial_success.rejected_spans == 1
        served.intake.full = True
        for method, body, code in [
            ("TraceService/Export", b"\xff", grpc.StatusCode.INVALID_ARGUMENT),
            ("TraceService/Export", traces("a").SerializeToString(), grpc.StatusCode.UNAVAILABLE),
            ("Other/Export", b"", grpc.StatusCode.UNIMPLEMENTED),
        ]:
            with pytest.raises(grpc.RpcError) as raised:
                channel.unary_unary(f"/opentelemetry.proto.collector.trace.v1.{method}")(body)
            assert raised.value.code() == code


def test_grpc_sent_to_the_http_port_is_explained():
    with serving(http={}) as served:
        with pytest.raises(grpc.RpcError):
            served.export(traces("a"), address=served.http)
        eventually(lambda: "gRPC was sent to the HTTP port" in served.problems)


@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_a_port_in_use_stops_the_start(protocol):
    with serving(**{protocol: {}}) as served:
        address = served.receiver.addresses[protocol]
        assert address in served.receiver.describe()[0]
        taken = {protocol: {"endpoint": address}}
        with pytest.raises(StartError, match=f"cannot listen on {address}: address already in use"), serving(**taken):
            pass


def test_the_defaults_are_loopback_and_a_protocol_left_out_is_off():
    both = ["OTLP/gRPC on 127.0.0.1:4317", "OTLP/HTTP and /v1/events on http://127.0.0.1:4318"]
    assert build("otlp", None).describe() == both
    assert build("otlp", {"protocols": {"http": None}}).describe() == both[1:]
    with pytest.raises(ConfigError, match="HOST:PORT without a scheme"):
        build("otlp", {"protocols": {"http": {"endpoint": "http://localhost:4318"}}})
