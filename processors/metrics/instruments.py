"""The metrics, and what one span adds to each."""

from dataclasses import dataclass
from typing import TypeAlias

from ...collector.agents import names
from ...collector.agents.names import Operation
from ...collector.model.records import SpanRecord
from ...collector.model.times import SECOND

TOKEN_TYPE = "gen_ai.token.type"

Measurement: TypeAlias = tuple[str, float]
"""The key of an instrument, and a value for it."""

_TOKENS = tuple(4.0**power for power in range(14))
_CALL_SECONDS = tuple(round(0.01 * 2**power, 2) for power in range(14))
_TURN_SECONDS = tuple(round(0.1 * 2**power, 1) for power in range(13))
_WORKFLOW_SECONDS = (1.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 7200.0)


@dataclass(frozen=True, slots=True)
class Instrument:
    name: str
    unit: str
    description: str
    bounds: tuple[float, ...] = ()
    """A histogram's. Without them it is a counter."""
    token_type: str = ""
    whole: bool = True


_USAGE = ("gen_ai.client.token.usage", "{token}", "Number of input and output tokens used.", _TOKENS)
_CACHE = ("agentcol.cache.tokens", "{token}", "The input tokens that were read from or written to a cache.")

# The keys are stored. Other bounds need another key.
INSTRUMENTS = {
    "input": Instrument(*_USAGE, token_type="input"),
    "output": Instrument(*_USAGE, token_type="output"),
    "model": Instrument("gen_ai.client.operation.duration", "s", "GenAI operation duration.", _CALL_SECONDS),
    "first_chunk": Instrument(
        "gen_ai.client.operation.time_to_first_chunk", "s", "Time to the first chunk of a response.", _CALL_SECONDS
    ),
    "tool": Instrument("gen_ai.execute_tool.duration", "s", "The duration of a tool call.", _CALL_SECONDS),
    "turn": Instrument("gen_ai.invoke_agent.duration", "s", "The duration of an agent's turn.", _TURN_SECONDS),
    "workflow": Instrument("gen_ai.invoke_workflow.duration", "s", "The duration of a workflow.", _WORKFLOW_SECONDS),
    "cache_read": Instrument(*_CACHE, token_type="cache_read"),
    "cache_creation": Instrument(*_CACHE, token_type="cache_creation"),
    "cost": Instrument(names.COST, "{USD}", "What model calls cost, in US dollars.", whole=False),
    "calls": Instrument("agentcol.calls", "{call}", "Model calls, tool calls, turns and workflows."),
    "tool_errors": Instrument("agentcol.tool.errors", "{call}", "Tool calls that failed."),
}

_DURATIONS: dict[str, str] = {
    **dict.fromkeys(names.MODEL_OPERATIONS, "model"),
    Operation.EXECUTE_TOOL: "tool",
    Operation.INVOKE_AGENT: "turn",
    Operation.INVOKE_WORKFLOW: "workflow",
}
# A turn has usage only where none of its calls has.
_WITH_USAGE = names.MODEL_OPERATIONS | {Operation.INVOKE_AGENT}
_OF_A_MODEL_CALL = {
    "input": names.INPUT_TOKENS,
    "output": names.OUTPUT_TOKENS,
    "cache_read": names.CACHE_READ_TOKENS,
    "cache_creation": names.CACHE_CREATION_TOKENS,
    "first_chunk": names.TIME_TO_FIRST_CHUNK,
    "cost": names.COST,
}
# Far above any real value, and low enough that no sum overflows.
_LARGEST = 1e12

# The attributes that tell the series of one operation apart, beside the user's.
LABELS: dict[str, tuple[str, ...]] = {
    operation: (*subject, names.ERROR_TYPE)
    for operation, subject in {
        **dict.fromkeys(
            names.MODEL_OPERATIONS, (names.AGENT_NAME, names.PROVIDER, names.REQUEST_MODEL, names.RESPONSE_MODEL)
        ),
        Operation.EXECUTE_TOOL: (names.AGENT_NAME, names.TOOL_NAME),
        Operation.INVOKE_AGENT: (names.AGENT_NAME,),
        Operation.INVOKE_WORKFLOW: (names.WORKFLOW_NAME,),
    }.items()
}


def measure(span: SpanRecord, operation: str) -> list[Measurement]:
    measurements: list[Measurement] = [("calls", 1)]
    attributes = span.attributes
    start, end = span.message.start_time_unix_nano, span.message.end_time_unix_nano
    if 0 < start < end:  # A span that was built from one event may not know how long its call took.
        measurements.append((_DURATIONS[operation], (end - start) / SECOND))
    if operation in _WITH_USAGE:
        for instrument, value in zip(_OF_A_MODEL_CALL, attributes.numbers(_OF_A_MODEL_CALL.values()), strict=False):
            if value is not None and 0 <= value < _LARGEST:
                measurements.append((instrument, value))
    elif operation == Operation.EXECUTE_TOOL and names.ERROR_TYPE in attributes:
        measurements.append(("tool_errors", 1))
    return measurements
