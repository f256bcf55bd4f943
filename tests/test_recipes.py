"""The configurations in config/ and deploy/, run as they ship."""

import json
import re
import secrets

import pytest
import trustme
from click.testing import CliRunner

from agentcol.collector.agents import names
from agentcol.collector.cli.main import main
from agentcol.collector.model.attributes import Attributes
from agentcol.collector.model.records import Signal
from support.collector import InProcess
from support.metrics import CUMULATIVE, DELTA, counter
from support.replay import RECORDINGS, replay
from support.shipped import ROOT, on_free_ports
from support.truth import truth_of

SHIPPED = sorted([*ROOT.glob("config/*.yaml"), *ROOT.glob("deploy/*/agentcol.yaml"), *ROOT.glob("examples/*/*.yaml")])
SESSION = RECORDINGS / "claude-code" / "edit-content.jsonl"
TOKEN = secrets.token_hex(16)


def recipe(name):
    return on_free_ports((ROOT / name).read_text())


def set_variables(monkeypatch, path, url):
    """Each variable that has no default gets a value."""
    for name in re.findall(r"\$\{env:(\w+)\}", path.read_text()):
        monkeypatch.setenv(name, url if name.endswith(("ENDPOINT", "URL")) else TOKEN)


def tokens(backend):
    return sum(span.attributes.integer(names.INPUT_TOKENS) or 0 for span in backend.spans)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: str(path.relative_to(ROOT)))
def test_it_is_valid_without_a_warning(path, monkeypatch):
    set_variables(monkeypatch, path, "http://127.0.0.1:9")
    result = CliRunner().invoke(main, ["validate", "--config", str(path)])
    assert (result.exit_code, "warning" in result.output) == (0, False), result.output


@pytest.mark.parametrize(
    ("name", "variable", "signals", "header"),
    [
        ("config/jaeger.yaml", "JAEGER_ENDPOINT", {"traces"}, None),
        ("config/tempo.yaml", "TEMPO_ENDPOINT", {"traces"}, None),
        ("config/phoenix.yaml", "PHOENIX_ENDPOINT", {"traces"}, None),
        ("config/langfuse.yaml", "LANGFUSE_HOST", {"traces"}, "authorization"),
        ("config/honeycomb.yaml", "HONEYCOMB_ENDPOINT", set(Signal), "x-honeycomb-team"),
        ("config/datadog.yaml", "DD_OTLP_ENDPOINT", set(Signal), "dd-api-key"),
        ("config/prometheus.yaml", "PROMETHEUS_URL", {"metrics"}, None),
        ("config/before-collector.yaml", "COLLECTOR_ENDPOINT", set(Signal), None),
        ("deploy/kubernetes/agentcol.yaml", "BACKEND_ENDPOINT", set(Signal), "authorization"),
    ],
)
def test_a_backend_gets_what_it_takes(name, variable, signals, header, backend, collect, monkeypatch):
    config = recipe(name)
    set_variables(monkeypatch, ROOT / name, backend.url)
    over_grpc = any(id.startswith("otlp_grpc") for id in config["exporters"])
    monkeypatch.setenv(variable, f"http://{backend.grpc_address}" if over_grpc else backend.url)
    collector = collect(config, ephemeral=True)
    collector.play(SESSION)
    if "datadog" in name:
        collector.post("/v1/metrics", counter([(1, 2, 5)], CUMULATIVE))
    assert not collector.stop()
    assert {each.signal for each in backend.attempts} == signals
    assert "traces" not in signals or tokens(backend) == truth_of(SESSION)["input_tokens_total_including_cache"]
    assert not header or all(TOKEN in each.headers[header] for each in backend.attempts)
    if "langfuse" in name:
        assert {each.path for each in backend.attempts} == {"/api/public/otel/v1/traces"}
        assert all(names.SESSION_ID in span.attributes and names.USER_ID in span.attributes for span in backend.spans)
    if "tempo" in name:
        assert max(len(span.attributes.text(key).encode()) for span in backend.spans for key in span.attributes) <= 2048
    if "datadog" in name:
        kinds = [(each.message, each.message.WhichOneof("data")) for each in backend.metrics]
        assert {getattr(metric, kind).aggregation_temporality for metric, kind in kinds if kind != "gauge"} == {DELTA}
        for each in backend.attempts:
            sent = each.headers.get("dd-otlp-source"), each.headers.get("compute_stats")
            assert sent == (("llmobs", "true") if each.signal == "traces" else (None, None))


def langfuse_type(span):
    """A stand-in for Langfuse, with the order of the rules in its ObservationTypeMapper.ts."""
    kinds = {"LLM": "generation", "EMBEDDING": "generation", "TOOL": "tool", "AGENT": "other", "CHAIN": "other"}
    operations = dict.fromkeys(names.MODEL_OPERATIONS, "generation") | {"execute_tool": "tool", "invoke_agent": "other"}
    names_a_tool = (
        span.get("ai.operationId") == "ai.toolCall" or span.get(names.TOOL_NAME) or span.get(names.TOOL_CALL_ID)
    )
    names_a_model = any(map(span.get, (names.REQUEST_MODEL, names.RESPONSE_MODEL, "llm.model_name", "model")))
    return (
        span.get("langfuse.observation.type")
        or kinds.get(span.get("openinference.span.kind"))
        or operations.get(span.operation)
        or ("tool" if names_a_tool else "generation" if names_a_model else "other")
    )


@pytest.mark.parametrize(
    "recording",
    ["codex/edit-default", "claude-code/edit-content", "openinference/openai-agents-doubled", "ai-sdk/v7-tool-loop"],
)
def test_langfuse_gets_the_cost_and_each_call_once(recording, monkeypatch):
    path = RECORDINGS / f"{recording}.jsonl"
    monkeypatch.setenv("LANGFUSE_AUTH", TOKEN)
    output = replay(path, config=(ROOT / "config/langfuse.yaml").read_text())
    types, truth = [langfuse_type(span) for span in output.spans], truth_of(path)
    assert (types.count("generation"), types.count("tool")) == (truth["model_calls"], truth["tool_calls"])
    assert output.total("gen_ai.usage.cost") == output.total(names.COST) > 0


def content_of(output):
    """The longer strings in the messages, arguments and results."""

    def strings(value):
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from () if key in ("id", "name") else strings(item)
        elif isinstance(value, str) and len(value) >= 24 and " " in value:
            yield json.dumps(value, ensure_ascii=False)[1:25]

    def parsed(text):
        try:
            return json.loads(text)
        except ValueError:
            return text

    return {text for span in output.spans for key in names.CONTENT for text in strings(parsed(span.get(key, "")))}


@pytest.mark.parametrize("folder", sorted(path.name for path in RECORDINGS.iterdir() if path.name != "health-cases"))
def test_strict_privacy_lets_no_content_out_and_keeps_the_counts(folder):
    recordings = sorted((RECORDINGS / folder).rglob("*.jsonl"), key=lambda path: path.stat().st_size)
    recordings = [path for path in recordings if "no-content" not in path.name][::4]
    usual = replay(*recordings)
    strict = replay(*recordings, config=(ROOT / "config/strict-privacy.yaml").read_text())
    assert content_of(usual)
    assert [text for text in content_of(usual) if text in strict.text] == []
    assert strict.total(names.INPUT_TOKENS) == usual.total(names.INPUT_TOKENS) > 0
    assert [each["agent.health.state"] for each in strict.health] == [
        each["agent.health.state"] for each in usual.health
    ]


@pytest.mark.parametrize("recording", ["claude-code/edit-content", "gemini-cli/edit-default", "codex/edit-default"])
def test_a_laptop_sends_no_id_of_a_person_or_an_account(recording, monkeypatch):
    def ids(output):
        keys = r"user\.\w+|organization\.id|installation\.id|host\.name"
        return set(re.findall(rf'"key":"(?:{keys})","value":{{"stringValue":"(.*?)"', output))

    path = RECORDINGS / f"{recording}.jsonl"
    set_variables(monkeypatch, ROOT / "config/gateway-laptop.yaml", "http://127.0.0.1:9")
    sent = ids(replay(path, config=(ROOT / "config/gateway-laptop.yaml").read_text()).text)
    assert sent
    assert [value for value in sent if not re.fullmatch(r"\[\w+:\w{8}]", value)] == []


def test_laptops_behind_a_gateway(backend, tmp_path, monkeypatch):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    files = {"CA": authority.cert_pem, "CERT": issued.cert_chain_pems[0], "KEY": issued.private_key_pem}
    for name, pem in files.items():
        pem.write_to_path(tmp_path / name)
        monkeypatch.setenv(f"GATEWAY_{name}_FILE", str(tmp_path / name))
    laptops = {secrets.token_hex(16): SESSION, secrets.token_hex(16): SESSION.with_name("loop.jsonl")}
    lines = (f'{token} name="Person {number}" team=t{number}' for number, token in enumerate(laptops))
    (tmp_path / "tokens").write_text("\n".join(lines))
    monkeypatch.setenv("GATEWAY_TOKENS_FILE", str(tmp_path / "tokens"))
    monkeypatch.setenv("AGENTCOL_PSEUDONYM_KEY", secrets.token_hex(16))
    monkeypatch.setenv("BACKEND_ENDPOINT", backend.url)
    monkeypatch.setenv("BACKEND_TOKEN", TOKEN)

    def work(token, recording):
        monkeypatch.setenv("GATEWAY_TOKEN", token)
        with InProcess(recipe("config/gateway-laptop.yaml"), tmp_path / token, ephemeral=True) as laptop:
            laptop.play(recording)
            return laptop.stop(2 if token == "revoked" else None)

    with InProcess(recipe("config/gateway.yaml"), tmp_path / "gateway") as gateway:
        monkeypatch.delenv("BACKEND_TOKEN")
        monkeypatch.setenv("GATEWAY_ENDPOINT", f"https://{gateway.addresses['http']}")
        assert not any(work(token, recording) for token, recording in laptops.items())
        assert work("revoked", SESSION.with_name("denied.jsonl"))

    expected = sum(truth_of(each)["input_tokens_total_including_cache"] for each in laptops.values())
    assert tokens(backend) == expected
    assert {each.headers["authorization"] for each in backend.attempts} == {f"Bearer {TOKEN}"}
    health = [each.attributes for each in backend.events if each.message.event_name == names.HEALTH_EVENT]
    assert (
        len({each.text("agent.health.incident") for each in health if each.text("agent.health.state") == "stuck"}) == 1
    )
    usage = [each for each in backend.metrics if each.message.name == "gen_ai.client.token.usage"]
    latest = {
        (each.resource.message.SerializeToString(), str(point.attributes)): point.sum
        for each in usage
        for point in each.points
        if '"input"' in str(point.attributes)
    }
    assert sum(latest.values()) == expected
    assert {Attributes(point.attributes).text(names.TEAM) for each in usage for point in each.points} == {"t0", "t1"}
    sent = b"".join(record.message.SerializeToString() for signal in Signal for record in backend.records(signal))
    assert [value for value in truth_of(SESSION)["must_not_leak"] if value.encode() in sent] == []
