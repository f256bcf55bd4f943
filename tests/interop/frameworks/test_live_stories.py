"""Each framework on stories that its recordings lack: streamed turns, a loop, a model's refusal, and no content."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from agentcol.collector.plugins.stats import Stat
from support import semconv
from support.collector import InProcess
from support.replay import replay
from support.story_api import CACHED, INPUT, OUTPUT, REFUSAL, STORIES, StoryApi

HERE = Path(__file__).parent
TOOLS = HERE.parents[2] / ".tools" / "frameworks"

STORE_OFF = "processors: {normalize: , identity: , redact: {store: {messages: false, tools: false}}, assemble: }"


@dataclass(frozen=True)
class Runtime:
    """What its telemetry can show."""

    environment: str
    agent: bool = True
    conversation: bool = True
    cache: tuple = tuple(STORIES)
    """The stories in which it shows cached tokens."""
    named_without_content: bool = True
    failed_turn: bool = True
    hides_content: bool = True
    loop_limit: int = 6
    """How often it lets one call repeat before it asks the model for an answer."""


RUNTIMES = {
    "adk": Runtime("adk"),
    "adk_schema1": Runtime("adk"),
    "microsoft": Runtime("microsoft", conversation=False),
    "kernel": Runtime("kernel", conversation=False, cache=("loop",)),
    "autogen": Runtime("autogen", conversation=False),
    "crewai": Runtime("crewai", loop_limit=5),
    "llamaindex": Runtime("llamaindex", named_without_content=False),
    "agno": Runtime("agno"),
    "smolagents": Runtime("smolagents", cache=("loop",), failed_turn=False),
    "litellm": Runtime("litellm", agent=False, conversation=False),
    "litellm_in_a_span": Runtime("litellm", agent=False, conversation=False, hides_content=False),
    "langfuse": Runtime("langfuse", hides_content=False),
    "langfuse_graph": Runtime("langfuse", hides_content=False),
    "langsmith": Runtime("langsmith"),
    "logfire": Runtime("logfire", agent=False, hides_content=False),
    "logfire_agents": Runtime("logfire"),
    "openlit": Runtime("openlit", agent=False),
    "mlflow": Runtime("mlflow", hides_content=False),
    "mcp": Runtime("mcp"),
    "mastra": Runtime("mastra"),
    "genkit": Runtime("genkit", conversation=False, hides_content=False),
}


def record(name, stories, folder):
    """Run the stories in one process, since it is slow to start. Returns what it sent, and when each story began."""
    path, tools, private = folder / "sent.jsonl", TOOLS / RUNTIMES[name].environment, stories == ["private"]
    told = {
        story: {
            "prompts": [f"Where is walrus {story} {turn}?" for turn in range(len(STORIES[story]))],
            "stream": story == "streamed",
            "raises": story in ("refused", "loop"),
        }
        for story in stories
    }
    if (tools / "node_modules").exists():
        (folder / "node_modules").symlink_to(tools / "node_modules")
        command = [shutil.which("node"), shutil.copy(HERE / "stories.mjs", folder)]
    else:
        command = [tools / "bin" / "python", HERE / "stories.py"]
    with (
        StoryApi() as api,
        InProcess(f"exporters: {{file: {{path: {path}}}}}", folder / "data", ephemeral=True) as collector,
    ):
        environment = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "STORIES": json.dumps(told),
            **dict.fromkeys(
                ("OPENAI_API_KEY", "GOOGLE_API_KEY", "LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY"), "dummy"
            ),
            **dict.fromkeys(
                ("OPENAI_BASE_URL", "OPENAI_API_BASE", "GOOGLE_GEMINI_BASE_URL", "LANGSMITH_ENDPOINT"), api.url
            ),
            **dict.fromkeys(("OTEL_EXPORTER_OTLP_ENDPOINT", "LANGFUSE_BASE_URL"), collector.url),
            **({} if private else {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY"}),
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "OTEL_BSP_SCHEDULE_DELAY": "20",  # So that children come in other requests than their parents.
            "OTEL_SERVICE_NAME": "shop",
            "MASTRA_TELEMETRY_DISABLED": "1",
        }
        command += [name, *stories] if private else [name]
        ran = subprocess.run(
            command, env=environment, cwd=folder, check=True, timeout=600, stdout=subprocess.PIPE, text=True
        )
    return path, {story: int(time) for story, time in re.findall(r"^story (\w+) (\d+)$", ran.stdout, re.MULTILINE)}


def split(path, starts):
    output = replay(path)
    assert (output.rejections, output.stats.problems()) == ([], [])
    ends = [*list(starts.values())[1:], 2**63]
    for (story, start), end in zip(starts.items(), ends, strict=True):
        spans = [span for span in output.spans if start <= span.start < end]
        runs = {story, *(span.trace_id for span in spans)}
        yield story, replace(output, spans=spans, events=[each for each in output.health if each[names.RUN_ID] in runs])


def figures(output):
    models = output.of(*names.MODEL_OPERATIONS)
    tools = [span for span in output.of("execute_tool") if span[names.TOOL_NAME] != "final_answer"]
    return {
        "model calls": len(models),
        "model errors": sum(span.failed for span in models),
        "input": output.total(names.INPUT_TOKENS),
        "cached": output.total(names.CACHE_READ_TOKENS),
        "output": output.total(names.OUTPUT_TOKENS),
        "priced": sum(names.COST in span for span in models if not span.failed),
        "with input": sum("walrus" in span.get(names.INPUT_MESSAGES, "") for span in models if not span.failed),
        "with output": sum(bool(re.search("walrus|order", span.get(names.OUTPUT_MESSAGES, ""))) for span in models),
        "tool calls": len(tools),
        "tool errors": sum(span.failed for span in tools),
        "turns": len(output.of("invoke_agent")),
        "failed turns": sum(span.failed for span in output.of("invoke_agent")),
        "agents": {span[names.AGENT_NAME] for span in (*models, *tools, *output.of("invoke_agent"))},
        "conversations": {span.get(names.CONVERSATION_ID) for span in (*models, *tools)},
        "stuck": any(event["agent.health.state"] == "stuck" for event in output.health),
        "faults": {fault for span in output.spans for fault in semconv.faults(span)},
    }


def expected(runtime, story):
    replies = [reply for turn in STORIES[story] for reply in turn]
    replies = replies[-runtime.loop_limit - 1 :] if story == "loop" else replies
    has_turn = runtime.agent and (story != "refused" or runtime.failed_turn)
    answered = len(replies) - replies.count(REFUSAL)
    tools = [tool for reply in replies if runtime.agent and isinstance(reply, list) for tool, _ in reply]
    return {
        "model calls": len(replies),
        "model errors": replies.count(REFUSAL),
        "input": answered * INPUT,
        "cached": answered * CACHED * (story in runtime.cache),
        "output": answered * OUTPUT,
        "priced": answered,
        **dict.fromkeys(("with input", "with output"), 0 if story == "private" else answered),
        "tool calls": len(tools),
        "tool errors": tools.count("charge"),
        "turns": len(STORIES[story]) * has_turn,
        "failed turns": replies.count(REFUSAL) * has_turn,
        "agents": {"clerk" if has_turn and (story != "private" or runtime.named_without_content) else "shop"},
        "conversations": {story if runtime.conversation else None},
        "stuck": "charge" in tools,
        "faults": set(),
    }


def check(name, path, starts):
    found = {story: figures(output) for story, output in split(path, starts)}
    assert found == {story: expected(RUNTIMES[name], story) for story in starts}


@pytest.mark.parametrize("name", RUNTIMES)
def test_streamed_turns_a_loop_and_a_refusal(name, tmp_path):
    path, starts = record(name, ["streamed", "loop", "refused"], tmp_path)
    check(name, path, starts)
    stored = replay(path, config=STORE_OFF)
    assert "walrus" not in stored.text
    assert {each.labels["scope"] for each in stored.stats.readings(Stat.NOT_UNDERSTOOD)} <= {"shop"}  # Its own spans.


@pytest.mark.parametrize("name", [name for name, runtime in RUNTIMES.items() if runtime.hides_content])
def test_without_content_different_calls_are_no_loop(name, tmp_path):
    path, starts = record(name, ["private"], tmp_path)
    check(name, path, starts)
