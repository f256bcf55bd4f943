"""Requests of one metric, with its times in seconds."""

from agentcol.collector.model.otlp.protobuf import LAYOUTS
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import SECOND

DELTA, CUMULATIVE = 1, 2


def metric(kind, temporality, points, name="calls", **fields):
    """`points` are (start, time, the point's other fields)."""
    request = LAYOUTS[Signal.METRICS].request()
    made = [{"start_time_unix_nano": a * SECOND, "time_unix_nano": b * SECOND, **rest} for a, b, rest in points]
    data = {"aggregation_temporality": temporality, "data_points": made, **fields}
    request.resource_metrics.add().scope_metrics.add().metrics.add(name=name, **{kind: data})
    return request.SerializeToString()


def counter(points, temporality, name="calls", monotonic=True):
    """`points` are (start, time, value)."""
    made = [(a, b, {"as_int" if isinstance(value, int) else "as_double": value}) for a, b, value in points]
    return metric("sum", temporality, made, name, is_monotonic=monotonic)
