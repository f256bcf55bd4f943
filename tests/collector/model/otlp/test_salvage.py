import pytest
from google.protobuf.message import DecodeError

from agentcol.collector.model.otlp import salvage
from agentcol.collector.model.records import Signal
from support.receiving import traces


def decode(data):
    batch = salvage.decode(Signal.TRACES, data)
    return [span.message.name for span in batch.spans], sum(rejection.count for rejection in batch.rejections)


def envelop(*spans):
    def field(tag, data):
        size, length = len(data), b""
        while size > 127:
            size, length = size >> 7, length + bytes([size & 127 | 128])
        return bytes([tag]) + length + bytes([size]) + data

    return field(0x0A, field(0x12, b"".join(field(0x12, span) for span in spans)))


def test_text_that_is_not_utf8_is_mended():
    data = traces("a", "cut XXX", "é").SerializeToString().replace(b"XXX", "\ud83d".encode(errors="surrogatepass"))
    assert decode(data) == (["a", "cut \ufffd\ufffd\ufffd", "é"], 0)


def test_a_damaged_or_deeply_nested_record_costs_itself():
    good, deep = traces("good", "deep").resource_spans[0].scope_spans[0].spans
    value = deep.attributes.add().value
    for _ in range(48):
        value = value.array_value.values.add()
    assert decode(envelop(deep.SerializeToString(), b"\xff", good.SerializeToString())) == (["good"], 2)


@pytest.mark.parametrize("wrong", [{"trace_id": b"1"}, {"parent_span_id": b"1"}, {"links": [{"span_id": b"1"}]}])
def test_an_id_of_the_wrong_size_costs_its_record(wrong):
    assert decode(traces("a").SerializeToString() + traces("b", **wrong).SerializeToString()) == (["a"], 1)


def test_a_request_cut_short_is_refused():
    with pytest.raises(DecodeError):
        decode(traces("a", "b").SerializeToString()[:-1])
