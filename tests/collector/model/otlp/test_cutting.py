"""A request that is cut into slices holds the same records as the whole."""

import json
from collections import Counter

import pytest
from google.protobuf.message import DecodeError

from agentcol.collector.model import slices
from agentcol.collector.model.otlp import json as otlp_json
from agentcol.collector.model.otlp import protobuf
from agentcol.collector.model.otlp.cut_json import cut_json
from agentcol.collector.model.otlp.cut_protobuf import cut_protobuf
from agentcol.collector.model.otlp.cutting import TooLargeError
from agentcol.collector.model.otlp.json_schema import parse_regular
from agentcol.collector.model.records import Signal
from support.replay import RECORDINGS, otlp_requests
from support.spans import numbered

TRACES = Signal.TRACES


@pytest.fixture
def small_slices(monkeypatch):
    monkeypatch.setattr(slices, "SLICE_RECORDS", 3)
    monkeypatch.setattr(slices, "TRACE_RECORDS", 6)


def contents(*batches):
    def origin(each):
        return each.message.SerializeToString(), each.schema_url

    records = (record for batch in batches for record in batch.records())
    return Counter((origin(each.resource), origin(each.scope), each.message.SerializeToString()) for each in records)


def request(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


@pytest.mark.parametrize("recording", ["claude-code/subagent", "otel-genai/strands", "gemini-cli/edit-content"])
def test_slices_hold_what_the_request_did(small_slices, recording):
    most = 0
    for signal, text in otlp_requests(RECORDINGS / f"{recording}.jsonl"):
        whole = otlp_json.decode(signal, text)
        of_json = [otlp_json.decode(signal, part) for part in cut_json([signal], text)]
        assert all(parse_regular(protobuf.LAYOUTS[signal].request, part) for part in cut_json([signal], text))
        body = protobuf.encode(signal, whole.records())
        of_protobuf = [protobuf.decode(signal, part) for part in cut_protobuf(signal, body)]
        assert contents(*of_json) == contents(*of_protobuf) == contents(whole)
        assert contents(*slices.slices_of(protobuf.decode(signal, body))) == contents(whole)
        assert max(batch.count() for batch in (*of_json, *of_protobuf)) <= 6
        most = max(most, len(of_json))
    assert most > 1


def test_a_trace_stays_in_one_slice(small_slices):
    text = request(*({"traceId": f"{trace:032x}", "name": str(trace)} for trace in [1, 2, 3, 1, 2, 1, 3, 1]))
    body = protobuf.encode(TRACES, otlp_json.decode(TRACES, text).spans)
    for batches in (
        [otlp_json.decode(TRACES, part) for part in cut_json([TRACES], text)],
        [protobuf.decode(TRACES, part) for part in cut_protobuf(TRACES, body)],
        list(slices.slices_of(protobuf.decode(TRACES, body))),
    ):
        assert ["".join(span.message.name for span in batch.spans) for batch in batches] == ["1111", "22", "33"]


@pytest.mark.parametrize(
    ("plain", "odd"),
    [
        (b'{"resourceSpans"', b'\xef\xbb\xbf{"resourceSpans"'),
        (b"resourceSpans", b"resource_spans"),
        (b'"scopeSpans": [', b'"schema_url": "u", "unknown": 1, "scope_spans": [null, '),
        (b'"NaN?"', rb'"half \ud83d an emoji, \\ud83d"'),
        (b"-1.5", b"NaN"),
        (b"-1.5", b"-Infinity"),
    ],
)
def test_json_as_senders_really_write_it_is_cut_too(small_slices, plain, odd):
    span = {"name": "NaN?", "attributes": [{"key": "Infinity", "value": {"doubleValue": -1.5}}]}
    text = request(*[span] * 7).replace(plain, odd)
    parts = [otlp_json.decode(TRACES, part) for part in cut_json([TRACES], text)]
    assert len(parts) == 3
    assert contents(*parts) == contents(otlp_json.decode(TRACES, text))


@pytest.mark.parametrize("text", [b"{}", b"[1]", b'{"resourceSpans": 1}', b'{"resourceLogs": []}', b'{"resourceSp'])
def test_json_of_another_shape_is_left_to_the_decoder(text):
    assert list(cut_json([TRACES], text)) == [text]


def test_a_value_with_two_signals_gives_each_once():
    text = request({"name": "a"})[:-1] + b', "resourceLogs": [{"scopeLogs": [{"logRecords": [{}]}]}]}'
    parts = [json.loads(part) for part in cut_json(Signal, text)]
    assert [list(part) for part in parts] == [["resourceSpans"], ["resourceLogs"]]


def test_protobuf_that_is_cut_short_is_refused():
    with pytest.raises(DecodeError):
        list(cut_protobuf(TRACES, numbered([1, 2])[:-1]))


def test_one_record_of_countless_values_is_refused_but_one_long_text_is_not(monkeypatch):
    for module in ("cut_json", "cut_protobuf"):
        monkeypatch.setattr(f"agentcol.collector.model.otlp.{module}.MAX_VALUES", 1000)
    many, long = request({"attributes": [{}] * 600}), request({"name": '{[,\\"' * 1000})
    for cut in (
        lambda text: cut_json([TRACES], text),
        lambda text: cut_protobuf(TRACES, protobuf.encode(TRACES, otlp_json.decode(TRACES, text).spans)),
    ):
        with pytest.raises(TooLargeError, match="one record"):
            list(cut(many))
        assert len(list(cut(long))) == 1
        assert len(list(cut(request(*[{"attributes": [{}] * 100}] * 4)))) == 2


def test_a_huge_resource_is_not_repeated_without_end(small_slices):
    resource = {"attributes": [{"key": "k" * 2**20}]}
    text = json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [{}] * 100}]}]}).encode()
    with pytest.raises(TooLargeError, match="resources"):
        list(cut_json([TRACES], text))
