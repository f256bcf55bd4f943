import sqlite3
import time
from contextlib import closing

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from agentcol.collector.agents import names
from agentcol.collector.config.types import ByteSize
from agentcol.collector.model.otlp.protobuf import encode
from agentcol.collector.model.records import Resource, Scope, Signal, SpanRecord
from agentcol.collector.model.times import DAY
from agentcol.collector.plugins.components import StartError
from agentcol.exporters.dashboard.config import DashboardConfig
from agentcol.exporters.dashboard.store.file import StoreFile
from support.dashboard import Visitor, configuration, looping

ORIGIN = Resource.of({}), Scope.named("test")


def span(trace, number, attributes=None, **fields):
    ids = {"trace_id": trace.to_bytes(16, "big"), "span_id": number.to_bytes(8, "big")}
    record = SpanRecord(Span(**ids, **fields), *ORIGIN)
    record.attributes.update({names.OPERATION: "chat", names.INPUT_TOKENS: 10} | (attributes or {}))
    return record


@pytest.fixture
def store(tmp_path):
    with closing(StoreFile(tmp_path / "d.db", DashboardConfig(max_size=ByteSize(2**20)), pytest.fail)) as file:
        file.open()
        with closing(sqlite3.connect(tmp_path / "d.db")) as reader:
            yield file, lambda query: reader.execute(query).fetchall()


def test_a_repeated_delivery_counts_once(store):
    file, ask = store
    for now, numbers in enumerate(([1, 2], [2, 3], [1, 2])):
        file.add(Signal.TRACES, encode(Signal.TRACES, [span(1, number) for number in numbers]), now)
    assert ask("SELECT spans, (SELECT sum(input_tokens) FROM calls) FROM traces") == [(3, 30)]


def test_old_traces_go_whole(store):
    file, ask = store
    for day, trace, number in ((1, 1, 1), (1, 2, 1), (5, 2, 2)):
        file.add(Signal.TRACES, encode(Signal.TRACES, [span(trace, number)]), day * DAY)
    file.trim(9 * DAY)
    assert ask("SELECT trace, count(*) FROM spans GROUP BY trace") == [((2).to_bytes(16, "big"), 2)]


def test_past_its_size_the_oldest_go(store):
    file, ask = store
    for trace in range(1, 301):
        file.add(Signal.TRACES, encode(Signal.TRACES, [span(trace, 1, {"text": "x" * 10_000})]), trace)
    file.trim(301)
    kept = [received for (received,) in ask("SELECT received FROM traces ORDER BY 1")]
    assert kept == list(range(kept[0], 301))
    assert 50 < len(kept) < 105
    assert ask("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0] <= 2**20


def test_a_damaged_file_is_set_aside_and_a_newer_one_is_left_alone(dashboard):
    first = dashboard()
    first.collector.stop()
    first.exporter.path.write_bytes(b"no database" * 1000)
    second = dashboard()
    second.send(looping())
    assert "set aside" in second.awaits("/", "fixer")
    second.collector.stop()
    with closing(sqlite3.connect(first.exporter.path)) as db, db:
        db.execute("UPDATE formats SET version = 99")
    with pytest.raises(StartError, match="version 99"):
        dashboard()


def test_no_span_is_odd_enough_to_break_a_page(collect):
    visitor = Visitor(collect(configuration() | {"processors": {}}))
    now, latest = time.time_ns(), 2**64 - 1
    shapes = ['[1, null, {"parts": 5}, {"role": "user", "parts": [7, {"type": []}]}]', "[" * 5000, "{}", 5, b"\xff"]
    spans = [
        span(1, 1, parent_span_id=(2).to_bytes(8, "big"), start_time_unix_nano=latest, end_time_unix_nano=1),
        span(1, 2, parent_span_id=(1).to_bytes(8, "big"), end_time_unix_nano=latest),
        span(2, 1, {names.INPUT_TOKENS: 2**63 - 1, names.COST: float("nan"), names.AGENT_NAME: "../?&#" * 9000}),
        span(3, 1, {names.OPERATION: "other"}, start_time_unix_nano=now),
        *(
            span(4, number, dict.fromkeys(names.CONTENT, shape) | {names.OPERATION: operation}, end_time_unix_nano=now)
            for number, (shape, operation) in enumerate(
                ((shape, operation) for shape in shapes for operation in ("chat", "execute_tool", "invoke_agent")), 1
            )
        ),
    ]
    visitor.collector.post("/v1/traces", encode(Signal.TRACES, spans))
    visitor.awaits("/pipeline", f"holds {len(spans)} spans")
    assert len(visitor.crawl()) > 15
    for link in visitor.links(f"/trace?id={4:032x}"):
        visitor.text(link)
