import gzip
import json
import zlib

import cramjam
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from agentcol.collector.model.otlp import json as otlp_json
from support.receiving import JSON, PROTOBUF, serving, traces

BODY = traces("a").SerializeToString()
COMPRESSORS = [
    ("gzip", gzip.compress),
    ("GZIP", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:])),
    ("zlib", zlib.compress),
    ("deflate", zlib.compress),
    ("zstd", cramjam.zstd.compress),
    ("snappy", cramjam.snappy.compress_raw),
    ("snappy", cramjam.snappy.compress),
    ("x-snappy-framed", cramjam.snappy.compress),
    ("lz4", cramjam.lz4.compress),
]


@pytest.fixture
def served():
    with serving(http={"max_request_body_size": "1MiB"}) as served:
        yield served


def names(served):
    return [span.message.name for span in served.kept.spans]


def test_the_reply_has_the_encoding_of_the_request(served):
    binary = served.post("/v1/traces", BODY, PROTOBUF)
    text = served.post("/v1/traces", otlp_json.encode(traces("b")), {"Content-Type": "Application/JSON; charset=utf-8"})
    assert (binary.status, binary.headers["Content-Type"], binary.body) == (200, "application/x-protobuf", b"")
    assert (text.status, text.headers["Content-Type"], text.json) == (200, "application/json", {})
    assert names(served) == ["a", "b"]


@pytest.mark.parametrize(("headers", "body"), [(PROTOBUF, b""), (JSON, b""), (JSON, b"{}")])
def test_an_empty_request_succeeds(served, headers, body):
    assert served.post("/v1/logs", body, headers).status == 200


def test_a_chunked_body_and_stray_slashes(served):
    assert served.post("/v1/traces/", iter([BODY[:5], BODY[5:]]), PROTOBUF).status == 200
    with served.connect() as connection:
        head = "POST //v1/traces HTTP/1.1\r\nHost: x\r\nContent-Type: application/x-protobuf\r\n"
        connection.sendall(f"{head}Content-Length: {len(BODY)}\r\nExpect: 100-continue\r\n\r\n".encode())
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(BODY)
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
    assert names(served) == ["a", "a"]


@pytest.mark.parametrize(("encoding", "compress"), COMPRESSORS)
def test_each_compression_is_read_up_to_the_limit(served, encoding, compress):
    def post(body):
        return served.post("/v1/traces", bytes(body), PROTOBUF | {"Content-Encoding": encoding}).status

    assert post(compress(BODY)) == 200
    assert post(compress(bytes(2**20 + 1))) == 413
    assert post(bytes(compress(BODY))[:-9]) == 400
    assert names(served) == ["a"]


def test_an_undecodable_body_gets_a_status_and_the_server_goes_on(served):
    binary = served.post("/v1/traces", b"\xffprivate", PROTOBUF)
    text = served.post("/v1/traces", b'{"resourceSpans": private}', JSON)
    assert (binary.status, text.status) == (400, 400)
    assert Status.FromString(binary.body).message == "the body is not an OTLP protobuf request for traces"
    assert text.json == {"code": 3, "message": "line 1: not JSON: expecting value at column 19"}
    assert served.refused("undecodable") == 2
    assert served.post("/v1/traces", BODY, PROTOBUF).status == 200


@pytest.mark.parametrize(
    ("path", "body", "advice"),
    [
        ("/v1/traces", gzip.compress(b"{}", mtime=0), "`Content-Encoding: gzip`"),
        ("/v1/events", gzip.compress(b"{}", mtime=0), "`Content-Encoding: gzip`"),
        ("/v1/traces", b"{}\r\n{}\r\n", "JSON lines, which /v1/events takes"),
        ("/v1/logs", "{}".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_saved_file_that_is_posted_as_it_is_gets_advice(served, path, body, advice):
    reply = served.post(path, body, JSON)
    assert reply.status == 400
    assert advice in reply.json["message"]


def test_one_bad_record_is_a_partial_success(served):
    request = traces("a", "b")
    request.resource_spans[0].scope_spans[0].spans[0].span_id = b"short"
    binary = ExportTraceServiceResponse.FromString(
        served.post("/v1/traces", request.SerializeToString(), PROTOBUF).body
    )
    assert binary.partial_success.rejected_spans == 1
    assert served.post("/v1/traces", otlp_json.encode(request), JSON).json == {
        "partialSuccess": {"rejectedSpans": "1", "errorMessage": "spans[0].spanId: expected 16 hex digits"}
    }
    assert names(served) == ["b", "b"]
    assert served.refused("invalid_record") == 2


def test_json_sent_to_another_signals_path_is_not_lost_in_silence(served):
    reply = served.post("/v1/logs", otlp_json.encode(traces("a")), JSON)
    assert (reply.status, reply.json["message"]) == (400, "the body holds traces, not logs")
    reply = served.post("/v1/logs", b'{"type": "heartbeat", "agent": "a"}', JSON)
    assert "no `resourceLogs`" in reply.json["partialSuccess"]["errorMessage"]


@pytest.mark.parametrize(
    ("method", "path", "headers", "status", "advice"),
    [
        ("POST", "/", PROTOBUF, 404, "it has no path"),
        ("POST", "/private/v1/traces", PROTOBUF, 404, "something before /v1/traces"),
        ("POST", "/private", PROTOBUF, 404, "none of /v1/traces, /v1/logs, /v1/metrics, /v1/events"),
        ("PUT", "/v1/traces", PROTOBUF, 405, "POST only"),
        ("POST", "/v1/traces", {"Content-Type": "text/private"}, 415, "Content-Type"),
        ("POST", "/v1/traces", PROTOBUF | {"Content-Encoding": "private"}, 415, "Content-Encoding"),
        ("POST", "/v1/traces", PROTOBUF | {"X-Long": "private" * 2000}, 400, "a header is too long"),
    ],
)
def test_a_misdirected_request_is_explained_and_never_quoted(served, caplog, method, path, headers, status, advice):
    reply = served.post(path, BODY, headers, method)
    assert reply.status == status
    assert advice in served.problems
    assert "private" not in caplog.text + reply.body.decode(errors="replace")


def test_a_full_queue_asks_for_a_retry(served):
    served.intake.full = True
    reply = served.post("/v1/traces", BODY, PROTOBUF)
    assert (reply.status, reply.headers["Retry-After"]) == (503, "1")


def test_the_root_says_what_listens(served):
    assert served.post("/", method="GET").json["service"] == "agentcol"
    assert served.post("/favicon.ico", method="GET").status == 404
    assert not served.problems


def test_the_collectors_keys_apply():
    settings = {"traces_url_path": "spans", "response_headers": {"X-Pod": "a"}, "compression_algorithms": ["", "zstd"]}
    with serving(http=settings) as served:
        assert served.post("/spans", BODY, PROTOBUF).headers["X-Pod"] == "a"
        assert served.post("/v1/traces", BODY, PROTOBUF).status == 404
        assert served.post("/spans", gzip.compress(BODY), PROTOBUF | {"Content-Encoding": "gzip"}).status == 415
        assert names(served) == ["a"]


def test_events_are_taken_as_curl_sends_them_and_the_reply_says_nothing(served):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = served.post("/v1/events?agent=caf%C3%A9&run=%FF&token=x", json.dumps({"type": "done"}), form)
    assert (reply.status, reply.json) == (200, {})
    [raw] = served.kept.raw
    assert (raw.value, raw.parameters) == ({"type": "done"}, {"agent": "café", "run": "\ufffd"})


def test_a_bad_event_is_named_and_its_neighbours_are_taken(served):
    partly = served.post("/v1/events", b'{"n": 1}\n{"n": \n{"n": 3}\n{"n": 4}\n')
    assert partly.status == 200
    assert partly.json == {"accepted": 3, "rejected": 1, "errors": ["line 2: not JSON: expecting value at column 6"]}
    assert [raw.line for raw in served.kept.raw] == [1, 3, 4]
    assert served.post("/v1/events", b"type=done").status == 400


def test_an_empty_body_of_events_is_a_mistake(served):
    reply = served.post("/v1/events", b"\n")
    assert (reply.status, reply.json["message"]) == (400, "its body is empty")
    assert served.post("/v1/events", b"[]").status == 200
