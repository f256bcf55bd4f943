import json

import pytest

from agentcol.collector.agents import names
from support.backend import eventually
from support.collector import CHAIN
from support.conversations import Conversation, conversations
from support.programs import TOOLS, query, serving
from support.replay import RECORDINGS
from support.sending import exporter
from support.shipped import ROOT, on_free_ports

HTTP, GRPC = 16006, 16317
SETTINGS = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_PORT": str(HTTP),
    "PHOENIX_GRPC_PORT": str(GRPC),
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_AGENTS_DISABLE_BASH": "true",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
}
TOKENS = ("input_tokens_total_including_cache", "output_tokens")
RECORDED_TOKENS = {
    "claude-code/backend-outage": [104171, 1865],  # The client itself lost one call.
    "openclaw/2026.4.27-slow.otlp": [0, 0],  # This version's spans have no usage.
    "openclaw/2026.4.27-tools.otlp": [0, 0],
}
KNOWN_TO_HAVE_MESSAGES = ("claude-code/edit-content", "ai-sdk/v6-generate-tools", "pydantic-ai/anthropic")


@pytest.fixture(scope="module", autouse=True)
def phoenix(own_network, tmp_path_factory):
    with serving([TOOLS / "phoenix/bin/phoenix", "serve"], [HTTP, GRPC], tmp_path_factory.mktemp("phoenix"), SETTINGS):
        yield


@pytest.mark.parametrize("conversation", conversations(), ids=lambda conversation: conversation.name)
def test_a_recording_shows_its_true_tokens_and_its_messages(collect, backend, conversation):
    project = conversation.name.replace("/", "-")
    naming = {"resource": {"attributes": [{"action": "upsert", "key": "openinference.project.name", "value": project}]}}
    to_phoenix = {"endpoint": f"http://127.0.0.1:{HTTP}", "signals": ["traces"]}
    exporters = {"otlp_http/phoenix": to_phoenix, "otlp_http": exporter(backend)}
    collector = collect({"processors": CHAIN["processors"] | naming, "exporters": exporters}, ephemeral=True)
    conversation.send_to(collector)
    assert not collector.stop()
    sent = {span.message.span_id.hex(): span.attributes for span in backend.spans}
    eventually(lambda: len(listed(project, "spans")) == len(sent), 60)

    traces, truth = listed(project, "traces"), conversation.truth
    totals = [sum(trace[f"token_count_{kind}"] for trace in traces) for kind in ("prompt", "completion")]
    assert totals == RECORDED_TOKENS.get(conversation.name, [truth.get(key, 0) for key in TOKENS])
    spans, compared = listed(project, "spans"), []
    for span in spans:
        ours = sent[span["context"]["span_id"]]
        if ours.text(names.OPERATION) in names.MODEL_OPERATIONS:
            assert span["span_kind"] == "LLM"
            for key, side in ((names.INPUT_MESSAGES, "input"), (names.OUTPUT_MESSAGES, "output")):
                shown = [value for name, value in span["attributes"].items() if name.startswith(f"llm.{side}_messages")]
                assert [text for text in texts(ours.text(key)) if text not in shown] == []
                compared += texts(ours.text(key))
    assert compared or conversation.name not in KNOWN_TO_HAVE_MESSAGES
    stored = json.dumps(spans, ensure_ascii=False)
    assert [value for value in truth.get("must_not_leak", ()) if value in stored] == []


def test_the_shipped_configuration_reaches_it(collect, monkeypatch):
    monkeypatch.setenv("PHOENIX_ENDPOINT", f"http://127.0.0.1:{HTTP}")
    collector = collect(on_free_ports((ROOT / "config/phoenix.yaml").read_text()), ephemeral=True)
    Conversation(RECORDINGS / "pydantic-ai/anthropic.jsonl").send_to(collector)
    assert not collector.stop()
    eventually(lambda: "invoke_agent refund-clerk" in {span["name"] for span in listed("default", "spans")}, 60)


def listed(project, kind):
    return (query(HTTP, f"/v1/projects/{project}/{kind}?limit=1000") or {"data": []})["data"]


def texts(messages):
    parts = (part for message in json.loads(messages or "[]") for part in message["parts"])
    return [part["content"] for part in parts if part["type"] == "text" and part["content"]]
