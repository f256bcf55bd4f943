"""The recordings of frameworks and SDKs, and what of its truth file each can show."""

from collections import Counter

from agentcol.collector.agents import names
from support import semconv
from support.replay import RECORDINGS
from support.truth import CALLS, totals, truth_of

_SERVICE = {"agent_names": ["travel-desk"]}  # Only a model's client is seen, so the agent is the service.
_NO_REASONING = {"reasoning_tokens_among_output": 0}

# What a format shows, under the truth file's keys, where it cannot reach the truth.
FRAMEWORKS = {
    "agno/basic": _NO_REASONING,
    "agno/chat": {},
    "autogen/basic": {},
    "crewai/basic": {},
    "genkit/basic": {},
    "google-adk/basic": {},
    "google-adk/basic-default": {"messages": False},
    "google-adk/basic-schema1": {},
    "langfuse/basic": {},
    "langfuse/basic-langgraph": {},
    "langsmith/basic": {},
    "litellm/basic": _SERVICE,
    "litellm/basic-proxy": _SERVICE,
    "litellm/basic-sync": _SERVICE,
    "litellm/basic-v2": _SERVICE | _NO_REASONING,
    "llamaindex/basic": {},
    "llamaindex/chat": {},
    "logfire/basic": _SERVICE,
    "logfire/basic-agents": {},
    "logfire/basic-anthropic": _SERVICE | _NO_REASONING,
    "logfire/chat": {"agent_names": ["release-bot"]},
    "logfire/other": {"agent_names": ["release-bot"]},
    "mastra/basic": {},
    "mcp/basic": {},
    "mlflow/basic": {},
    "mlflow/basic-genai": _NO_REASONING,
    "ms-agent-framework/basic": {},
    "openlit/basic": _SERVICE | _NO_REASONING,
    # Its spans name a tool as the model knows it, with its plug-in's prefix.
    "semantic-kernel/basic": {"tools": ["desk-charge_card", "desk-find_booking", "fare_auditor-fare_auditor"]},
    # The call of a managed agent has no tool span.
    "smolagents/basic": {"tool_calls": 4, "tools": ["charge_card", "final_answer", "find_booking"]},
}


def path_of(name):
    return RECORDINGS / "frameworks" / f"{name}.jsonl"


def shortfalls(name, output):
    """The keys of the truth that an output gets wrong."""
    truth = {"messages": True} | truth_of(path_of(name)) | FRAMEWORKS[name]
    models = output.of(*names.MODEL_OPERATIONS)
    found = totals(output) | {
        "reasoning_tokens_among_output": output.total(names.REASONING_TOKENS),
        "agent_names": {span[names.AGENT_NAME] for span in output.of(*CALLS, "invoke_agent")},
        "model_calls_by_agent": dict(Counter(span[names.AGENT_NAME] for span in models)),
        "messages": all(names.INPUT_MESSAGES in span and names.OUTPUT_MESSAGES in span for span in models),
    }
    for key in ("tools", "agent_names", "conversation_ids"):
        found[key], truth[key] = set(found[key]), set(truth[key])
    if len(truth["agent_names"]) == 1:
        del found["model_calls_by_agent"]
    wrong = [key for key in found if found[key] != truth[key]]
    return wrong + ["conventions"] * any(fault for span in output.spans for fault in semconv.faults(span))
