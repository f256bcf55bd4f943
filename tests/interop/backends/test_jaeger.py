import pytest

from agentcol.collector.agents import names
from support.backend import eventually
from support.collector import CHAIN, Subprocess
from support.conversations import Conversation, conversations
from support.programs import go_collector, query
from support.replay import RECORDINGS
from support.sending import sending
from support.shipped import ROOT, on_free_ports

GRPC, HTTP, QUERY = 24317, 24318, 26686


@pytest.fixture
def jaeger(tmp_path):
    def on(**ports):
        return {protocol: {"endpoint": f"127.0.0.1:{port}"} for protocol, port in ports.items()}

    config = {
        "extensions": {
            "jaeger_storage": {"backends": {"kept": {"memory": {"max_traces": 100_000}}}},
            "jaeger_query": {"storage": {"traces": "kept"}, **on(http=QUERY, grpc=QUERY - 1)},
        },
        "receivers": {"otlp": {"protocols": on(grpc=GRPC, http=HTTP)}},
        "exporters": {"jaeger_storage_exporter": {"trace_storage": "kept"}},
        "service": {
            "extensions": ["jaeger_storage", "jaeger_query"],
            "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["jaeger_storage_exporter"]}},
        },
    }
    with go_collector("jaeger", config, [GRPC, HTTP, QUERY], tmp_path / "jaeger"):
        yield


@pytest.mark.usefixtures("jaeger")
@pytest.mark.parametrize("url", [f"grpc://127.0.0.1:{GRPC}", f"http://127.0.0.1:{HTTP}"])
def test_each_span_is_found_with_its_name_parent_and_tokens(backend, tmp_path, url):
    with Subprocess(CHAIN | sending(backend), tmp_path, "--ephemeral", "--to", url) as collector:
        for conversation in conversations():
            conversation.send_to(collector)
    assert collector.process.returncode == 0, collector.log
    assert collector.log.count("give the exporter `signals: [traces]`") == 1
    traces = {}
    for span in backend.spans:
        message = span.message
        shown = (
            message.span_id.hex(),
            message.name,
            message.parent_span_id.hex(),
            span.attributes.get(names.INPUT_TOKENS),
        )
        traces.setdefault(message.trace_id.hex(), set()).add(shown)
    assert len(traces) > len(conversations())
    for trace_id, spans in traces.items():
        [found] = query(QUERY, f"/api/traces/{trace_id}")["data"]
        assert set(map(as_shown, found["spans"])) == spans
    assert eventually(lambda: query(QUERY, "/api/traces?service=claude-code&operation=execute_tool%20Bash")["data"])


def test_the_shipped_configuration_reaches_it(collect, monkeypatch, jaeger):
    monkeypatch.setenv("JAEGER_ENDPOINT", f"http://127.0.0.1:{GRPC}")
    collector = collect(on_free_ports((ROOT / "config/jaeger.yaml").read_text()), ephemeral=True)
    Conversation(RECORDINGS / "pydantic-ai/anthropic.jsonl").send_to(collector)
    assert not collector.stop()
    assert query(QUERY, "/api/services")["data"]


def as_shown(span):
    parents = (each["spanID"] for each in span["references"] if each["refType"] == "CHILD_OF")
    tags = {tag["key"]: tag["value"] for tag in span["tags"]}
    return span["spanID"], span["operationName"], next(parents, ""), tags.get(names.INPUT_TOKENS)
