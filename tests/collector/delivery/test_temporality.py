import math
import random
import sqlite3

import pytest
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider, UpDownCounter
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View

from agentcol.collector.delivery.points import amount
from agentcol.collector.delivery.temporality import SERIES_MIGRATIONS, convert
from agentcol.collector.model.otlp.protobuf import decode
from agentcol.collector.model.records import Signal
from agentcol.collector.model.times import DAY, SECOND
from support.backend import Reply, eventually
from support.metrics import CUMULATIVE, DELTA, counter, metric
from support.sending import exporter, sending
from support.spans import one_metric


def temporalities(records):
    return {each.message.sum.aggregation_temporality for each in records}


def values(records):
    return [
        (point.start_time_unix_nano / SECOND, point.time_unix_nano / SECOND, amount(point))
        for record in records
        for point in record.points
    ]


@pytest.fixture
def to():
    connection = sqlite3.connect(":memory:")
    connection.executescript(SERIES_MIGRATIONS[0])

    def converted(wanted, *requests, now=0):
        results = [convert(connection, "own", wanted, request, now).data for request in requests]
        return decode(Signal.METRICS, b"".join(results)).metrics

    yield converted
    connection.close()


def test_a_backend_that_refuses_deltas_still_gets_the_rest(collect, backend):
    backend.behave = lambda received: Reply(400 if DELTA in temporalities(received.records) else 200)
    collector = collect(sending(backend))
    collector.post("/v1/metrics", counter([(1, 2, 3)], DELTA) + counter([(1, 2, 4)], CUMULATIVE) + one_metric())
    assert collector.stop().dropped == {"otlp_http": 1}
    assert [temporalities(each.records) for each in backend.attempts] == [{DELTA}, {CUMULATIVE}, {0}]
    assert len(backend.metrics) == 2


def test_each_exporter_converts_for_itself_through_retries_and_a_restart(collect, backend):
    endpoints = {name: f"{backend.url}/{name}" for name in ("keep", "cumulative", "delta")}
    exporters = {f"otlp_http/{n}": exporter(backend, temporality=n, endpoint=url) for n, url in endpoints.items()}
    backend.replies.extend([Reply(503)] * 4)
    for deltas, totals in [((100, 110, 3), (100, 110, 5)), ((110, 120, 4), (100, 120, 7))]:
        collector = collect({"exporters": exporters})
        collector.post("/v1/metrics", counter([deltas], DELTA, "d") + counter([totals], CUMULATIVE, "c"))
        eventually(lambda collector=collector: not collector.collector.undelivered())
        collector.stop()

    def got(name, metric):
        records = [record for each in backend.taken if name in each.path for record in each.records]
        assert (
            temporalities(records) == {"keep": {DELTA, CUMULATIVE}, "cumulative": {CUMULATIVE}, "delta": {DELTA}}[name]
        )
        return values(record for record in records if record.message.name == metric)

    assert got("cumulative", "d") == [(100, 100, 0), (100, 110, 3), (100, 120, 7)]
    assert got("delta", "c") == [(100, 110, 5), (110, 120, 2)]
    assert (got("keep", "d"), got("keep", "c")) == (got("delta", "d"), got("cumulative", "c"))


def test_a_delta_that_is_sent_again_counts_once_and_a_late_one_still_counts(to):
    first, late = counter([(100, 110, 3)], DELTA), counter([(90, 105, 0.5)] * 2, DELTA)
    assert values(to("cumulative", first, first, late, first))[1:] == [
        (100, 110, 3),
        (100, 110.001, 3.5),
        (100, 110.002, 4),
    ]


@pytest.mark.parametrize(
    ("totals", "deltas"),
    [
        ([(1, 2, 5), (1, 2, 5), (1, 4, 9), (1, 3, 7), (1, 5, 9)], [5, 4, 0]),  # repeated and late
        ([(1, 3, 5), (2, 4, 1), (1, 5, 6), (2, 6, 3)], [5, 1, 1, 2]),  # two processes, or a restart
        ([(0, 2, 5), (0, 3, 2), (0, 4, 3)], [5, 2, 1]),  # a restart without a start time
        ([(1, 2, 0), (1, 2, 4)], [0, 4]),  # in the same instant as its zero
    ],
)
def test_the_deltas_add_up_to_what_was_counted(to, totals, deltas):
    records = to("delta", *(counter([total], CUMULATIVE) for total in totals))
    assert [value for _, _, value in values(records)] == deltas


def test_a_value_that_cannot_be_added_does_not_spoil_its_series(to):
    deltas = [(1, 2, 1.0), (2, 3, math.inf), (3, 4, 1.0)]
    assert [value for _, _, value in values(to("cumulative", counter(deltas, DELTA)))] == [1, math.inf, 2]
    largest = [(1, 2, 2**63 - 1), (2, 3, 1)]
    assert values(to("cumulative", counter(largest, DELTA, "large")))[-1] == (2, 3, 1)


def test_buckets_that_lie_far_apart_are_joined(to):
    points = [
        (1, 2, {"count": 1, "scale": 20, "positive": {"offset": n, "bucket_counts": [1]}}) for n in (-(2**30), 2**30)
    ]
    total = to("cumulative", metric("exponential_histogram", DELTA, points))[0].points[-1]
    assert sum(total.positive.bucket_counts) == 2 and len(total.positive.bucket_counts) <= 160


def test_a_series_is_forgotten_after_a_week(to):
    to("cumulative", counter([(1, 2, 3)], DELTA))
    assert values(to("cumulative", counter([(2, 3, 4)], DELTA), now=8 * DAY)) == [(2, 3, 4)]


def summary(record):
    """The last point's values. An exponential histogram's buckets are joined to a scale that is below any it has."""
    point = record.points[-1]
    buckets = dict(enumerate(getattr(point, "bucket_counts", ())))
    if record.message.HasField("exponential_histogram"):
        for index, count in enumerate(point.positive.bucket_counts, point.positive.offset):
            buckets[index >> point.scale] = buckets.get(index >> point.scale, 0) + count
    return amount(point), getattr(point, "sum", 0), {index: count for index, count in buckets.items() if count}


@pytest.mark.parametrize("wanted", ["cumulative", "delta"])
def test_the_result_is_what_the_sdk_itself_gives(to, wanted):
    as_deltas = dict.fromkeys((Counter, UpDownCounter, Histogram), AggregationTemporality.DELTA)
    readers = {"cumulative": InMemoryMetricReader(), "delta": InMemoryMetricReader(as_deltas)}
    views = [View(instrument_name="spread", aggregation=ExponentialBucketHistogramAggregation())]
    meter = MeterProvider(list(readers.values()), views=views, shutdown_on_exit=False).get_meter("own")
    calls, level = meter.create_counter("calls"), meter.create_up_down_counter("level")
    sizes, spread = meter.create_histogram("sizes"), meter.create_histogram("spread")
    chance = random.Random(3)
    for round in range(1, 9):
        for _ in range(20):
            calls.add(chance.randrange(5))
            level.add(chance.randrange(-5, 5))
            sizes.record(chance.randrange(1000))
            spread.record(chance.randrange(4**round))
        sent = {name: encode_metrics(reader.get_metrics_data()).SerializeToString() for name, reader in readers.items()}
        expected = decode(Signal.METRICS, sent.pop(wanted)).metrics
        converted = to(wanted, *sent.values())
        assert list(map(summary, converted)) == list(map(summary, expected))
        if wanted == "cumulative":
            assert (converted[2].points[-1].min, converted[2].points[-1].max) == (
                expected[2].points[-1].min,
                expected[2].points[-1].max,
            )
