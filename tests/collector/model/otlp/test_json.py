import base64
import json
import math
from pathlib import Path

import pytest
from google.protobuf import json_format
from google.protobuf.message import DecodeError

from agentcol.collector.model.batch import Rejection
from agentcol.collector.model.framing.framer import otlp_signals
from agentcol.collector.model.otlp import json as otlp_json
from agentcol.collector.model.otlp import protobuf
from agentcol.collector.model.otlp.json_lenient import read_request
from agentcol.collector.model.otlp.json_schema import parse_regular
from agentcol.collector.model.records import Signal
from support.receiving import traces
from support.replay import RECORDINGS

EXAMPLES = Path(__file__).parents[5] / "shared" / "otlp-examples"


def with_base64_ids(fields):
    ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
    return fields | {key: base64.b64encode(bytes.fromhex(fields[key])).decode() for key in ids}


def stock_parse(message, text):
    return json_format.ParseDict(json.loads(text, object_hook=with_base64_ids), message(), ignore_unknown_fields=True)


def assert_agrees_with_protobufs_own_parser(text):
    for signal in otlp_signals(text):
        message = protobuf.LAYOUTS[signal].request
        expected = stock_parse(message, text)
        assert parse_regular(message, text) == expected
        assert read_request(message, json.loads(text)) == (expected, [])
        assert stock_parse(message, otlp_json.encode(expected)) == expected
        records = protobuf.from_request(signal, expected).of_signal(signal)
        assert stock_parse(message, otlp_json.encode_records(signal, records)) == protobuf.to_request(signal, records)


@pytest.mark.parametrize("name", ["claude-code/api-errors", "codex/edit-content", "ai-sdk/v7-subagent"])
def test_recordings_are_read_and_written_as_protobufs_own_parser_would(name):
    lines = (RECORDINGS / f"{name}.jsonl").read_bytes().splitlines()
    assert all(map(otlp_signals, lines))
    for line in lines:
        assert_agrees_with_protobufs_own_parser(line)


@pytest.mark.skipif(not EXAMPLES.exists(), reason="the specification's examples are not here")
@pytest.mark.parametrize("name", ["trace", "metrics", "logs", "events"])
def test_the_specifications_examples(name):
    text = (EXAMPLES / f"{name}.json").read_bytes()
    assert otlp_signals(text)
    assert_agrees_with_protobufs_own_parser(text)


def decode_spans(*spans):
    return otlp_json.decode(Signal.TRACES, json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode())


def decode_value(value):
    return decode_spans({"attributes": [{"key": "k", "value": value}]})


@pytest.mark.parametrize(
    "span",
    [
        {"traceId": "AB" * 16, "kind": 3, "endTimeUnixNano": "1700000000000000000", "unknown": {"spanId": 1}},
        {"traceId": "ab" * 16, "kind": 3, "endTimeUnixNano": 1700000000000000000, "parentSpanId": "", "links": None},
        {"trace_id": "ab" * 16, "kind": 3, "end_time_unix_nano": 1700000000000000000},
        {"traceId": base64.b64encode(b"\xab" * 16).decode(), "kind": "SPAN_KIND_CLIENT", "endTimeUnixNano": 1.7e18},
        {"traceId": "ab" * 16, "kind": "3", "endTimeUnixNano": "1.7e18", "attributes": [None]},
    ],
)
def test_each_spelling_gives_the_same_span(span):
    [record] = decode_spans(span).spans
    assert record.message == type(record.message)(trace_id=b"\xab" * 16, kind=3, end_time_unix_nano=17 * 10**17)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"stringValue": "half \ud83d"}, "half \ufffd"),
        ({"stringValue": "null"}, "null"),
        ({"stringValue": 5}, "5"),
        ({"stringValue": None}, None),
        (None, None),
        ({"intValue": 2**64}, str(2**64)),
        ({"intValue": "1e999999999"}, "1e999999999"),
        ({"intValue": "null"}, "null"),
        ({"intValue": 1.5}, "1.5"),
        ({"intValue": str(-(2**63))}, -(2**63)),
        ({"intValue": "9007199254740993"}, 9007199254740993),
        ({"doubleValue": "-Infinity"}, -math.inf),
        ({"doubleValue": math.inf}, math.inf),
        ({"boolValue": False}, False),
        ({"bytesValue": "-_8"}, b"\xfb\xff"),
        ({"arrayValue": {}}, []),
        ({"arrayValue": {"values": [None, {"intValue": 1}]}}, [None, 1]),
    ],
)
def test_an_odd_attribute_keeps_its_record(value, expected):
    batch = decode_value(value)
    assert (batch.spans[0].attributes.items(), batch.rejections) == ([("k", expected)], [])


@pytest.mark.parametrize(
    ("span", "reason"),
    [
        ({"traceId": "private"}, "spans[1].traceId: expected 32 hex digits"),
        ({"links": [{"spanId": "ab" * 16}]}, "spans[1].links[0].spanId: expected 16 hex digits"),
        ({"endTimeUnixNano": -1}, "spans[1].endTimeUnixNano: expected an integer within the field's range"),
        ({"kind": "private"}, "spans[1].kind: expected the number of one of its values"),
        ({"attributes": {"private": 1}}, "spans[1].attributes: expected an array"),
        ({"attributes": [{"key": "k", "value": "private"}]}, "spans[1].attributes[0].value: expected an object"),
        ("private", "spans[1]: expected an object"),
    ],
)
def test_a_bad_record_is_named_and_its_neighbours_stay(span, reason):
    batch = decode_spans({"name": "a"}, span, {"name": "b"})
    assert [record.message.name for record in batch.spans] == ["a", "b"]
    assert [rejection.reason for rejection in batch.rejections] == [reason]


def test_a_bad_attribute_of_a_resource_costs_no_record():
    resource = {"attributes": [{"key": "a", "value": 1}, {"key": "b", "value": {"intValue": 2}}]}
    request = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [{}]}]}]}
    batch = otlp_json.decode(Signal.TRACES, json.dumps(request).encode())
    assert batch.spans[0].resource.attributes.items() == [("b", 2)]
    assert batch.rejections == [Rejection("left out Resource.attributes[0].value: expected an object", count=0)]


def test_a_bad_data_point_costs_that_point():
    metric = {"sum": {"dataPoints": [{"asInt": "x"}, {"asInt": "2"}]}}
    batch = otlp_json.decode(
        Signal.METRICS, json.dumps({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]}).encode()
    )
    assert ([point.as_int for point in batch.metrics[0].points], len(batch.rejections)) == ([2], 1)


@pytest.mark.parametrize(("depth", "kept"), [(30, 1), (31, 0), (150, 0)])
def test_nesting_past_the_limit_costs_its_record(depth, kept):
    value = {"intValue": 1}
    for _ in range(depth):
        value = {"kvlistValue": {"values": [{"key": "k", "value": value}]}}
    batch = decode_value(value)
    assert (len(batch.spans), len(batch.rejections)) == (kept, 1 - kept)
    assert len(protobuf.decode(Signal.TRACES, protobuf.encode(Signal.TRACES, batch.spans)).spans) == kept


@pytest.mark.parametrize("text", [b"private", b"[]", b"null", b'{"resourceSpans": "null"}', b'{"a":' * 5000])
def test_a_fault_outside_the_records_fails_the_request(text):
    with pytest.raises(DecodeError) as raised:
        otlp_json.decode(Signal.TRACES, text)
    assert "private" not in str(raised.value)


def test_what_is_written():
    values = [{"double_value": math.nan}, {"int_value": 0}, {"string_value": ""}, {"bytes_value": b"\xff"}]
    request = traces("a", kind=3, end_time_unix_nano=5, attributes=[{"key": "k", "value": each} for each in values])
    written = [{"doubleValue": "NaN"}, {"intValue": "0"}, {"stringValue": ""}, {"bytesValue": "/w=="}]
    assert json.loads(otlp_json.encode(request))["resourceSpans"][0]["scopeSpans"][0]["spans"] == [
        {"traceId": "74" * 16, "spanId": "73" * 8, "name": "a", "kind": 3, "endTimeUnixNano": "5"}
        | {"attributes": [{"key": "k", "value": each} for each in written]}
    ]
