"""Answers that are the fault of the credentials, the address or a quota, and what a backend says with a refusal."""

import base64
import socket
import threading
from itertools import pairwise

import pytest
from click.testing import CliRunner

from agentcol.collector.cli.main import main
from agentcol.collector.plugins.stats import Stat
from support.backend import Reply, eventually
from support.dashboard import Visitor
from support.replay import RECORDINGS
from support.sending import exporter, sending
from support.spans import numbered, numbers

both = pytest.mark.parametrize("transport", ["http", "grpc"])
PAGE = (
    b"\xef\xbb\xbf\n<!doctype html><html><head><title>Jaeger UI</title></head><body><div id=root></div></body></html>"
)
RECORDING = str(RECORDINGS / "claude-code" / "denied.jsonl")


def kept_and_then_delivered(collector, backend):
    """Returns what the collector said meanwhile."""
    collector.post("/v1/traces", numbered([1, 2]))
    eventually(lambda: collector.stats.total(Stat.RETRIES) > 1)
    assert collector.stats.total(Stat.SENT) == 0
    backend.behave = lambda _: Reply()
    eventually(lambda: collector.stats.total(Stat.SENT) == 2)
    assert not collector.stop()
    return "\n".join(collector.problems())


@both
@pytest.mark.parametrize("status", [401, 403])
def test_refused_credentials_keep_the_data(collect, backend, transport, status):
    backend.behave = lambda _: Reply(status, message="the token has expired")
    said = kept_and_then_delivered(collect(sending(backend, transport)), backend)
    assert "NOTHING IS DELIVERED" in said and 'it said "the token has expired"' in said


def test_refused_credentials_push_back_once_the_queue_is_full(collect, backend):
    backend.behave = lambda _: Reply(401)
    collector = collect(sending(backend, sending_queue={"max_disk_size": "1kB"}))
    assert collector.post("/v1/traces", numbered([1], "x" * 1000)).status == 200
    eventually(lambda: len(backend.attempts) > 1)
    assert collector.post("/v1/traces", numbered([2])).status == 503


@both
def test_a_setting_drops_the_data_instead(collect, backend, transport):
    backend.behave = lambda _: Reply(401)
    collector = collect(sending(backend, transport, when_unauthorized="drop"))
    collector.post("/v1/traces", numbered([1, 2]))
    assert collector.stop().dropped == {f"otlp_{transport}": 2}


@pytest.mark.parametrize(
    ("transport", "reply", "words"),
    [
        ("http", Reply(body=PAGE, headers={"Content-Type": "text/html"}), 'it said "Jaeger UI"'),
        ("http", Reply(body=PAGE), "with a web page"),
        ("http", Reply(body=b"Please sign in"), 'it said "Please sign in"'),
        ("http", Reply(body=b"hi"), 'it said "hi"'),  # It is a valid protobuf message.
        ("http", Reply(body=b'{"error": "no such project"}'), "no such project"),
        ("http", Reply(body=b"\x89PNG\r\n\x1a\n\0\0"), "a body of its own"),
        ("http", Reply(302, headers={"Location": "/login"}), "302 Found"),
        ("http", Reply(400, body=b"Client sent an HTTP request to an HTTPS server.\n"), "an HTTPS server"),
        ("grpc", Reply(body=PAGE), "a message of its own"),
    ],
)
def test_an_answer_that_is_not_otlp_keeps_the_data(collect, backend, transport, reply, words):
    backend.behave = lambda _: reply
    said = kept_and_then_delivered(collect(sending(backend, transport)), backend)
    assert "no OTLP answer" in said and words in said


@pytest.mark.parametrize("status", [407, 408, 511, 522])
def test_a_proxys_failure_keeps_the_data(collect, backend, status):
    backend.behave = lambda _: Reply(status, body=PAGE)
    assert str(status) in kept_and_then_delivered(collect(sending(backend)), backend)


def serve_a_page_over_http2(listener, status):
    def frame(kind, flags, stream, payload):
        return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload

    data, headers, settings, end_of_stream, end_of_headers = 0, 1, 4, 1, 4
    connection, _ = listener.accept()
    with connection, connection.makefile("rb") as incoming:
        incoming.read(24)
        connection.sendall(frame(settings, 0, 0, b"") + frame(settings, 1, 0, b""))
        while head := incoming.read(9):
            incoming.read(int.from_bytes(head[:3]))
            if head[3] == data and head[4] & end_of_stream:
                stream, fields = int.from_bytes(head[5:]), b"\x08\x03%d\x0f\x10\x09text/html" % status
                connection.sendall(frame(headers, end_of_headers, stream, fields))
                connection.sendall(frame(data, end_of_stream, stream, PAGE))


@pytest.mark.parametrize("status", [200, 302, 404])
def test_a_web_server_in_the_place_of_a_grpc_backend_keeps_the_data(collect, backend, status):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_a_page_over_http2, args=(listener, status), daemon=True).start()
        collector = collect(sending(backend, "grpc", endpoint=f"127.0.0.1:{listener.getsockname()[1]}"))
        collector.post("/v1/traces", numbered([1]))
        assert "as a web server does" in eventually(collector.problems)[0]
        assert collector.stop(0).queued == {"otlp_grpc": 1}


@pytest.mark.parametrize(
    ("body", "settings", "warnings"),
    [
        (b"{}\n", {}, 0),
        (b'{"partialSuccess": {}}', {}, 0),
        (b"\n\0", {}, 0),
        (b"OK", {}, 1),
        (b'{"id": "7", "errors": []}', {}, 1),
        (PAGE, {"check_response": False}, 0),
    ],
)
def test_a_backends_own_acknowledgement_counts_with_one_warning(collect, backend, body, settings, warnings):
    backend.behave = lambda _: Reply(body=body)
    collector = collect(sending(backend, **settings))
    for number in (1, 2):
        collector.post("/v1/traces", numbered([number]))
        eventually(lambda number=number: collector.stats.total(Stat.SENT) == number)
    assert sum(problem.count for problem in collector.stats.problems()) == warnings


@pytest.mark.parametrize("message", ["", "quota exceeded"])
def test_a_spent_quota_without_retry_info_is_waited_for(collect, backend, message):
    backend.behave = lambda _: Reply(429, message=message)
    collector = collect(sending(backend, "grpc", retry_on_failure={"randomization_factor": 0}))
    collector.post("/v1/traces", numbered(range(1, 115)))
    eventually(lambda: len(backend.attempts) > 7)
    refused = backend.attempts[:8]
    backend.behave = lambda _: Reply()
    eventually(lambda: numbers(backend.spans) == list(range(1, 115)))
    assert [len(each.records) for each in refused] == [114] * 5 + [57] * 3
    assert all(later.time - earlier.time >= 0.01 for earlier, later in pairwise(refused))


def test_a_single_record_is_not_dropped_for_a_spent_quota(collect, backend):
    backend.replies.extend([Reply(429)] * 7)
    collect(sending(backend, "grpc")).post("/v1/traces", numbered([1]))
    assert eventually(lambda: numbers(backend.spans)) == [1]


@both
@pytest.mark.parametrize("reply", [{"status": 400}, {"rejected": 1}, {"status": 503}])
def test_the_reason_is_logged_redacted_and_short(collect, backend, transport, reply, caplog):
    login = base64.b64encode(b"public:hunter2x").decode()
    reason = f"\x1b[31mspan 400 of maria.keller@gmail.com,\nlogin {login} (hunter2x) " + "is bad " * 1000
    backend.replies.append(Reply(message=reason, **reply))
    collector = collect(sending(backend, transport, headers={"authorization": f"Basic {login}", "version": "4"}))
    collector.post("/v1/traces", numbered([1, 2]))
    (line,) = eventually(lambda: caplog.messages)
    assert "span 400 of [email:" in line and "login [REDACTED] ([REDACTED]) is bad" in line
    assert line.isprintable() and len(line) < 450


def test_reasons_that_differ_are_one_problem_on_the_pipeline_page(collect, backend, caplog):
    backend.replies.extend(Reply(400, message=f"<b>span {number}</b> is too old") for number in (1, 2))
    collector = collect({"exporters": {"otlp_http": exporter(backend), "dashboard": {"endpoint": "127.0.0.1:0"}}})
    for number in (1, 2):
        collector.post("/v1/traces", numbered([number]))
        eventually(lambda number=number: sum(each.count for each in collector.stats.problems()) == number)
    assert len(caplog.messages) == 1
    assert "&lt;b&gt;span 2&lt;/b&gt; is too old" in Visitor(collector).crawl()["/pipeline"]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply(400, message="unknown owner maria.keller@gmail.com"), 'it said "unknown owner [email:'),
        (Reply(rejected=1, message="too old"), 'rejected them; it said "too old"'),
        (Reply(401, body=b'{"message": "bad key"}'), 'it said "bad key"'),
        (Reply(body=PAGE), "no OTLP answer"),
    ],
)
def test_replay_fails_at_once_with_the_reason(backend, reply, words):
    backend.behave = lambda _: reply
    result = CliRunner().invoke(main, ["replay", RECORDING, "--to", backend.url])
    assert result.exit_code == 1 and words in result.stderr, result.output
    assert len(backend.attempts) <= 5
