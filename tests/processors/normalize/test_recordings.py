"""Every recording of every runtime, through the default configuration."""

from collections import Counter
from dataclasses import dataclass, field

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from agentcol.collector.agents import names
from support import semconv
from support.replay import RECORDINGS, path_of, recorded, replay
from support.truth import CALLS, assert_private, assert_totals, truth_of


@dataclass
class Row:
    files: str
    shows: dict = field(default_factory=dict)
    """What the format shows, under the truth file's keys, where it cannot reach the truth. None: nothing."""


ONE_READ = {"tool_calls": 1, "tools": ["Read"]}
HIDDEN_RETRY = {"model_calls": 2, "model_errors": 1}
NO_USAGE = {"input_tokens_total_including_cache": 0, "output_tokens": 0, "cache_read_tokens": 0}
NO_CALLS = NO_USAGE | {"model_calls": 0, "model_errors": 0, "tool_calls": 0, "tool_errors": 0, "tools": []}
SECOND_HOP = "processors: {normalize: , identity: , redact: , assemble: , truncate: , metrics: }"

# A row is a glob over the truth files. Where several match one, the later add to the earlier.
TABLE = [
    Row("ai-sdk/v6-*"),
    Row("ai-sdk/v6-stream-errors", {"model_calls": 1, "model_errors": 1}),  # An aborted stream leaves no span.
    Row("ai-sdk/v7-*", {"conversation_ids": []}),  # Without runtime context.
    Row("ai-sdk/v7-full-*", {"conversation_ids": ["conversation-123"]}),
    Row("ai-sdk/v7-legacy-*", {"conversation_ids": ["conversation-123"]}),
    Row("ai-sdk/v7*-model-errors", HIDDEN_RETRY),
    Row("claude-agent-sdk/*"),
    Row("claude-code/*"),
    Row("claude-code/api-errors", HIDDEN_RETRY),
    # The client gave up on its first events.
    Row(
        "claude-code/backend-outage",
        {"model_calls": 8, "input_tokens_total_including_cache": 104171, "output_tokens": 1865},
    ),
    Row("claude-code/loop-invalid", ONE_READ | {"tool_errors": 0}),
    Row("claude-code/waiting-killed", ONE_READ),
    Row("claude-code/waiting-hangup", ONE_READ),
    Row("cloudflare-agents/*"),
    Row("cloudflare-agents/*.events", NO_CALLS),
    Row("cloudflare-agents/*.tail", NO_CALLS),
    *(Row(f"cloudflare-agents/{run}.otlp", {"agent_names": []}) for run in ("background", "core", "crash")),  # No turn.
    Row("codex/*"),
    Row("codex/edit-content", {"model_calls": 4 + 1}),  # This ledger's count leaves out the call that failed.
    Row("copilot-cli/*"),
    Row("gemini-cli/*"),
    Row("gemini-cli/edit-content", {"model_calls": 6 + 1}),
    Row("gemini-cli/edit-private", {"tool_errors": 1}),  # An exit code is only in the output, which is not sent.
    Row("openclaw/*"),
    Row("openclaw/*.log", NO_CALLS),
    Row("openclaw/*.otlp", NO_USAGE),
    Row("openclaw/*-tools.otlp", {"model_errors": 0, "tool_errors": 1}),
    # OpenCode loses its last spans at exit. These copies leave out most of its internal ones.
    Row(
        "opencode/edit-content",
        {
            "model_calls": 6,
            "input_tokens_total_including_cache": 77315,
            "output_tokens": 1571,
            "cache_read_tokens": None,
        }
        | {"tool_calls": 5, "tools": ["bash", "bash", "read", "read", "edit"]},
    ),
    Row(
        "opencode/subagent",
        {"model_calls": 2, "input_tokens_total_including_cache": 12456, "output_tokens": 580, "cache_read_tokens": 0}
        | {"tool_calls": 1, "tools": ["read"]},
    ),
    Row("openinference/*"),
    Row("openllmetry/*"),
    Row("otel-genai/*"),
    Row("otel-genai/openai-v2-*", {"agent_names": ["support-desk"]}),  # It sees no agent, so that is the service.
    Row("pydantic-ai/*"),
    Row("qwen-code/*"),
]
# One of each runtime and style.
MIXED = [
    "ai-sdk/v7-subagent",
    "claude-code/subagent",
    "cloudflare-agents/chat-v7.otlp",
    "cloudflare-agents/think-approval.events",
    "codex/edit-content",
    "gemini-cli/edit-default",
    "openclaw/2026.4.27-tools.otlp",
    "openinference/openai-agents-doubled",
    "openllmetry/langgraph",
    "openllmetry/openai-decorators-0.46",
    "otel-genai/openai-v2-log-events",
    "otel-genai/strands",
    "pydantic-ai/anthropic",
]

SHOWN = {}
for row in TABLE:
    paths = sorted(RECORDINGS.glob(f"{row.files}.truth.json"))
    assert paths, row.files
    for path in paths:
        SHOWN.setdefault(f"{path.parent.name}/{path.name.removesuffix('.truth.json')}", {}).update(row.shows)


def comparable(spans):
    """All of each span, whatever the order of its attributes."""

    def whole(span):
        rest = Span()
        rest.CopyFrom(span.message)
        rest.ClearField("attributes")
        return span.name, span.attributes, span.resource, span.scope, rest

    return [whole(span) for span in sorted(spans, key=lambda span: (span.trace_id, span.span_id, span.end))]


def told(event):
    return event.time, event.name, repr(event.body), repr(sorted(event.attributes.items()))


def measured(output):
    totals = Counter()
    for point in output.metrics:
        totals[point.name] += point.value
    return dict(totals)


@pytest.fixture(scope="module", params=SHOWN)
def name(request):
    return request.param


def test_it_adds_up_to_its_truth(name):
    output = recorded(name)
    truth = {key: value for key, value in (truth_of(path_of(name)) | SHOWN[name]).items() if value is not None}
    assert (output.rejections, output.stats.problems()) == ([], [])
    if "tools" in truth and len(truth["tools"]) != truth.get("tool_calls"):  # Some ledgers name each tool once.
        assert {span[names.TOOL_NAME] for span in output.of("execute_tool")} == set(truth.pop("tools"))
    assert_totals(output, truth)
    assert_private(output, truth)
    if "agent_names" in truth:
        agents = {span[names.AGENT_NAME] for span in output.of(*CALLS, "invoke_agent")}
        assert agents == set(truth["agent_names"])


def test_its_spans_have_the_conventional_shape(name):
    output = recorded(name)
    for span in output.of(*CALLS, "invoke_agent", "invoke_workflow", "tool_approval"):
        assert span.name.partition(" ")[0] == span.operation
        assert span.failed == (names.ERROR_TYPE in span)
        assert span.start <= span.end
    for span in output.of(*names.MODEL_OPERATIONS):
        assert span.message.kind == Span.SPAN_KIND_CLIENT
        cached = span.get(names.CACHE_READ_TOKENS, 0) + span.get(names.CACHE_CREATION_TOKENS, 0)
        assert cached <= span.get(names.INPUT_TOKENS, 0)
        assert span.get(names.REASONING_TOKENS, 0) <= span.get(names.OUTPUT_TOKENS, 0)
    others = [span for span in output.spans if span.operation not in names.MODEL_OPERATIONS]
    assert [
        (span.name, key) for span in others for key in span.attributes if key.startswith(names.USAGE_PREFIXES)
    ] == []


def test_its_attributes_have_the_conventional_types_and_schemas(name):
    assert [(span.name, fault) for span in recorded(name).spans for fault in semconv.faults(span)] == []


def test_its_metrics_count_each_call_once(name):
    output = recorded(name)

    def total(metric, **wanted):
        points = (point for point in output.metrics if point.name == metric)
        return sum(
            point.value for point in points if all(value in point.attributes.values() for value in wanted.values())
        )

    assert total("gen_ai.client.token.usage", type="input") == output.total(names.INPUT_TOKENS)
    assert total("gen_ai.client.token.usage", type="output") == output.total(names.OUTPUT_TOKENS)
    assert total("agentcol.cost.usd") == pytest.approx(output.total(names.COST))
    assert total("agentcol.calls", operation="execute_tool") == len(output.of("execute_tool"))
    assert total("agentcol.tool.errors") == sum(span.failed for span in output.of("execute_tool"))


def test_a_second_pass_changes_nothing(name):
    once = recorded(name)
    twice = replay(once.text.encode(), config=SECOND_HOP)
    assert (twice.rejections, twice.stats.problems()) == ([], [])
    assert comparable(twice.spans) == comparable(once.spans)
    assert sorted(map(told, twice.events)) == sorted(map(told, once.events))
    assert measured(twice) == pytest.approx(measured(once))


def test_the_check_of_the_conventions_finds_the_faults_of_a_source():
    raw = replay(path_of("otel-genai/strands"), path_of("pydantic-ai/openai"), config="processors: {identity: }")
    found = {fault.partition(" at ")[0] for span in raw.spans for fault in semconv.faults(span)}
    assert {"gen_ai.system is deprecated", names.INPUT_MESSAGES} <= found


def test_no_recording_is_left_out():
    assert len(SHOWN) == len(list(RECORDINGS.glob("*/*.truth.json")))


def test_runtimes_in_one_stream_give_the_spans_that_each_gives_alone():
    """The recordings were made at different times, so their lines are dealt out in turn to make them overlap."""
    files = [path_of(name).read_bytes().splitlines(keepends=True) for name in MIXED]
    stream = b"".join(lines[n] for n in range(max(map(len, files))) for lines in files if n < len(lines))
    patient = "processors: {normalize: {}, identity: {}, redact: {}, assemble: {hold: 9000h, turn_timeout: 9000h}}"
    alone = [span for name in MIXED for span in replay(path_of(name), config=patient).spans]
    assert comparable(replay(stream, config=patient).spans) == comparable(alone)


def test_recordings_that_are_replayed_together_give_the_spans_that_each_gives_alone():
    alone = [span for name in MIXED for span in recorded(name).spans]
    assert comparable(replay(*map(path_of, MIXED)).spans) == comparable(alone)
