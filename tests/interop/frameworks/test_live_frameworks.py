"""What the recordings lack: subagents, handoffs, streams, an approval, and instrumentations stacked in other ways."""

import os
import subprocess
from pathlib import Path

import pytest

from agentcol.collector.agents import names
from support import semconv
from support.chat_api import INPUT_TOKENS, OUTPUT_TOKENS, ChatApi
from support.collector import InProcess
from support.replay import replay

HERE = Path(__file__).parent
TOOLS = HERE.parents[2] / ".tools" / "frameworks"
CHAIN = "processors: {normalize: , identity: , redact: , assemble: , truncate: }"

DELEGATED = (["clerk", "finder", "finder", "clerk"], ["ask", "lookup"])
# The agent of each model call, and the tools that ran.
EXPECTED = {
    "agents_handoff": (["clerk", "finder", "finder"], ["lookup"]),
    "agents_subagent": DELEGATED,
    "langchain_subagent": DELEGATED,
    "langchain_graph": (["finder", "finder"], ["lookup"]),
}
CASES = [
    *(
        (instrumentation, scenario, *expected)
        for instrumentation in ("openinference", "openllmetry", "official")
        for scenario, expected in EXPECTED.items()
        if (instrumentation, scenario) != ("official", "langchain_graph")
    ),
    ("official", "langchain_graph", ["shop", "shop"], ["lookup"]),  # It takes the graph for a workflow.
    ("pydantic", "pydantic_subagent", *DELEGATED),
    ("pydantic", "pydantic_approval", ["clerk"], []),
    ("strands", "strands_subagent", *DELEGATED),
]


@pytest.mark.parametrize(("instrumentation", "scenario", "agents", "tools"), CASES)
def test_each_call_counts_once_and_toward_its_agent(instrumentation, scenario, agents, tools, tmp_path):
    path = tmp_path / "out.jsonl"
    config = f"{CHAIN}\nexporters: {{file: {{path: {path}}}}}"
    with ChatApi() as api, InProcess(config, tmp_path / "data", ephemeral=True) as collector:
        environment = {
            "PATH": os.defpath,
            "HOME": str(tmp_path),
            "OPENAI_API_KEY": "dummy",
            "OPENAI_BASE_URL": api.url,
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
            "OTEL_SERVICE_NAME": "shop",
            "TRACELOOP_BASE_URL": collector.url,
            "TRACELOOP_TELEMETRY": "false",
        }
        command = [TOOLS / instrumentation / "bin" / "python", HERE / "program.py", instrumentation, scenario]
        subprocess.run(command, env=environment, check=True, timeout=300)
    output = replay(path, config="processors: {truncate: }")
    assert collector.problems() == []
    assert [call[names.AGENT_NAME] for call in output.of("chat")] == agents
    assert [call[names.TOOL_NAME] for call in output.of("execute_tool")] == tools
    assert output.total(names.INPUT_TOKENS) == api.calls * INPUT_TOKENS
    assert output.total(names.OUTPUT_TOKENS) == api.calls * OUTPUT_TOKENS
    assert all(names.INPUT_MESSAGES in call and names.COST in call for call in output.of("chat"))
    assert "mara.quill" not in output.text
    assert [fault for span in output.spans for fault in semconv.faults(span)] == []
