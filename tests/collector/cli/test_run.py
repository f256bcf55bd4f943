"""`agentcol run`, as a process."""

import json
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from agentcol.collector.agents import names
from support.backend import Reply, eventually
from support.collector import CHAIN, Subprocess
from support.loopback import get
from support.sending import sending
from support.spans import numbered, numbers, one_log, one_metric

PLAIN_COLLECTOR = Path(__file__).parents[1] / "config" / "plain-collector.yaml"
SECRET = "not-for-any-log"


def refusal(collector):
    ended = subprocess.run(collector.command, env=collector.env, capture_output=True, text=True, timeout=60)
    assert "Traceback" not in ended.stderr
    return ended.returncode, ended.stderr


def test_it_says_where_data_goes_and_sends_to_the_url_as_the_variables_say(backend, tmp_path):
    env = {"OTEL_EXPORTER_OTLP_HEADERS": f"x-key=Bearer%20{SECRET}", "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}
    with Subprocess(CHAIN | {"exporters": {"file": None}}, tmp_path, "--to", backend.url, env=env, grpc=True) as run:
        run.post("/v1/traces", numbered([1]))
    assert run.process.returncode == 0
    [received] = backend.taken
    assert (received.headers["x-key"], received.headers["content-type"]) == (f"Bearer {SECRET}", "application/json")
    for words in (
        f"Listening: OTLP/gRPC on {run.addresses['grpc']}",
        f"Sending:   OTLP/JSON lines to {run.data_dir / 'telemetry.jsonl'} (file)",
        f"Sending:   OTLP/HTTP to {backend.url} (otlp_http/to)",
        "Content:   sent after redaction: messages, tool arguments and results; dropped: reasoning",
    ):
        assert words in run.log
    assert SECRET not in run.log


def test_its_own_address_is_refused(backend, tmp_path):
    listener = {"otlp": {"protocols": {"http": {"endpoint": backend.url.removeprefix("http://")}}}}
    code, message = refusal(Subprocess({"receivers": listener}, tmp_path, "--to", backend.url))
    assert code == 2 and "agentcol's own address" in message


def test_what_a_stop_leaves_is_sent_by_the_next_start_and_a_second_collector_is_refused(backend, tmp_path):
    backend.stop()
    with Subprocess(sending(backend), tmp_path) as run:
        run.post("/v1/traces", numbered([1, 2]))
        code, message = refusal(run)
        assert code == 1 and "another agentcol is using the data directory" in message
    assert run.process.returncode == 0 and "2 items wait on disk for the next start" in run.log
    with run:
        assert "Queued:    2 items for otlp_http, from before" in run.log
        backend.start()
    assert numbers(backend.spans) == [1, 2]


def test_an_ephemeral_stop_closes_the_turn_and_writes_final_health(backend, tmp_path):
    with Subprocess(CHAIN, tmp_path, "--ephemeral", "--to", backend.grpc_url) as run:
        run.post("/v1/events?agent=clerk&run=r-1", '{"type": "turn.start"}\n{"type": "tool", "tool": "search"}')
    assert run.process.returncode == 0
    assert {"invoke_agent clerk", "execute_tool search"} <= {span.message.name for span in backend.spans}
    assert names.HEALTH_EVENT in {event.message.event_name for event in backend.events}


@pytest.mark.parametrize(("status", "fate"), [(503, "were not delivered"), (400, "were dropped")])
def test_an_ephemeral_stop_fails_if_anything_stays_undelivered(backend, tmp_path, status, fate):
    backend.behave = lambda _: Reply(status)
    with Subprocess(sending(backend), tmp_path, "--ephemeral", "--drain-timeout", "500ms") as run:
        run.post("/v1/traces", numbered([1, 2]))
        eventually(lambda: "the backend answered" in run.log)
    assert run.process.returncode == 1 and f"2 items {fate}" in run.log


def test_a_second_signal_ends_the_wait_and_the_log_can_be_json(backend, tmp_path):
    backend.behave = lambda _: Reply(hang=600)
    config = sending(backend, timeout=0) | {"service": {"telemetry": {"logs": {"encoding": "json"}}}}
    with Subprocess(config, tmp_path, "--drain-timeout", "10m") as run:
        run.post("/v1/traces", numbered([1]))
        run.process.send_signal(signal.SIGINT)
        eventually(lambda: "stopping" in run.log)
    assert run.process.returncode == 0
    assert [json.loads(line)["level"] for line in run.log.splitlines()][-2:] == ["info", "warning"]


def test_a_plain_collector_file_runs(backend, tmp_path):
    """Only its ports and its directory are changed."""
    config = yaml.safe_load(PLAIN_COLLECTOR.read_text())
    free = {"endpoint": "127.0.0.1:0"}
    protocols = config["receivers"]["otlp"]["protocols"]
    protocols |= {"grpc": protocols["grpc"] | free, "http": free}
    config["extensions"]["health_check"] = free
    config["extensions"]["file_storage/queue"]["directory"] = str(tmp_path / "storage")
    config["exporters"]["otlp/jaeger"]["endpoint"] = backend.grpc_address
    config["exporters"]["otlphttp"]["endpoint"] = backend.url
    with Subprocess(config, tmp_path) as run:
        assert get(run.addresses["health"], "/").status == 200
        for path, request in {"traces": numbered([1]), "logs": one_log(), "metrics": one_metric()}.items():
            assert run.post(f"/v1/{path}", request).status == 200
    assert [span.lookup("deployment.environment.name") for span in backend.spans] == ["test"]
    assert {received.signal for received in backend.taken if received.headers.get("x-tenant")} == {"logs", "metrics"}
    assert (tmp_path / "storage" / "agentcol.db").exists()
    assert "debug: 1 spans" in run.log and "NOT redacted" in run.log
    assert [run.log.count(f"`{name}` is built in") for name in ("batch", "memory_limiter", "file_storage")] == [1] * 3
