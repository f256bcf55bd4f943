"""Requests whose spans are told apart by a number."""

from agentcol.collector.model.otlp.protobuf import LAYOUTS
from agentcol.collector.model.records import Signal


def numbered(numbers, text="", name="work"):
    """A serialized trace request. Each span's ids are its number, which is above 0."""
    request = LAYOUTS[Signal.TRACES].request()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number in numbers:
        span = spans.add(trace_id=number.to_bytes(16), span_id=number.to_bytes(8), name=name)
        span.attributes.add(key="text").value.string_value = text
    return request.SerializeToString()


def numbers(spans):
    return [int.from_bytes(span.message.span_id) for span in spans]


def one_log(text="hello"):
    request = LAYOUTS[Signal.LOGS].request()
    request.resource_logs.add().scope_logs.add().log_records.add().body.string_value = text
    return request.SerializeToString()


def one_metric(points=1):
    request = LAYOUTS[Signal.METRICS].request()
    metric = request.resource_metrics.add().scope_metrics.add().metrics.add(name="calls")
    for value in range(points):
        metric.gauge.data_points.add(as_int=value)
    return request.SerializeToString()
