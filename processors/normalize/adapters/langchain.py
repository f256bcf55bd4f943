"""LangChain's objects, as the instrumentations that listen to its callbacks serialize them."""

from collections.abc import Mapping

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from ....collector.agents import names
from ....collector.agents.facts import Dependency, Fact, Kind
from ....collector.agents.names import Operation
from ....collector.model.attributes import Attributes, Value, from_json
from ....collector.model.records import SpanRecord
from .. import messages
from ..values import as_list, as_object, as_payload, as_text, first, unquoted

UNNAMED_GRAPH = "LangGraph"
_INTERRUPTS = ("GraphInterrupt", "NodeInterrupt")


def take_interrupt(record: SpanRecord) -> Fact | None:
    """LangGraph pauses for a person by raising an exception, which any instrumentation records as an error of the tool
    and the node that it passes (`faults/health/langgraph-interrupt`). This removes the error, and returns the wait."""
    if record.message.status.code != Status.STATUS_CODE_ERROR:
        return None
    span = record.message
    exceptions = [event for event in span.events if event.name == "exception"]
    raised = [Attributes(event.attributes) for event in exceptions]
    # LangSmith gives every exception the type `Exception`, and its repr as the message (`langsmith/basic`).
    types = [each.text(key).partition("(")[0] for each in raised for key in ("exception.type", "exception.message")]
    types += (record.attributes.text(names.ERROR_TYPE), span.status.message.partition("(")[0])
    if not any(each.rpartition(".")[2] in _INTERRUPTS for each in types):
        return None
    span.ClearField("status")
    record.attributes.remove((names.ERROR_TYPE,))
    for event in exceptions:
        span.events.remove(event)
    return Fact(Kind.WAIT, record.time, dependency=Dependency.PAUSED)


def operation_of(name: str, metadata: Mapping[str, Value], *, is_root: bool, is_agent: bool = False) -> str | None:
    """Whether a chain is an agent, a workflow or only a step. Its name alone says nothing: a node may be `agent`."""
    step = metadata.get("langgraph_node")
    if name != step and name in (metadata.get("lc_agent_name"), UNNAMED_GRAPH):
        return Operation.INVOKE_AGENT
    if step is not None:
        return None
    is_graph = as_text(metadata.get("ls_integration")).startswith(("langgraph", "langchain_create_agent"))
    if name == "AgentExecutor" or is_graph or (is_root and (is_agent or "thread_id" in metadata)):
        return Operation.INVOKE_AGENT
    return Operation.INVOKE_WORKFLOW if is_root else None


def metadata_under(prefix: str, attributes: Attributes) -> dict[str, Value]:
    """What `operation_of` reads, where each member is an attribute."""
    keys = ("langgraph_node", "lc_agent_name", "ls_integration", "thread_id")
    return {key: unquoted(attributes.get(prefix + key)) for key in keys if prefix + key in attributes}


def turn_content(given: Value, produced: Value) -> dict[str, Value]:
    """What an agent was asked and what it answered, from its graph's state before and after."""
    before, after = _messages(given), _messages(produced)
    return {
        names.INPUT_MESSAGES: messages.input_messages(before or _text(given, "input")),
        names.OUTPUT_MESSAGES: messages.output_messages(after[-1:] or _text(produced, "output")),
    }


def tool_result(value: Value) -> str | None:
    """The content of a tool's message, without the ids that would make every result a new one."""
    fields = _fields(from_json(value))
    return as_payload(fields.get("content") if fields.get("type") == "tool" else value)


def has_tool_failed(value: Value) -> bool:
    """A tool that handles its own errors returns them."""
    fields = _fields(from_json(value))
    return fields.get("type") == "tool" and fields.get("status") == "error"


def _fields(value: Value) -> Mapping[str, Value]:
    source = as_object(value)
    return as_object(first(source, "kwargs", "data")) or source


def _text(state: Value, key: str) -> Value:
    """A state of another shape is the application's own, and is kept whole."""
    return as_text(as_object(state).get(key)) or as_payload(state or None)


def _messages(state: Value) -> list[Value]:
    listed = as_object(state).get("messages")
    return [_message(item) for item in (as_list(listed) if isinstance(listed, list) else [listed]) if item]


def _message(value: Value) -> Value:
    if len(pair := as_list(value)) == 2:
        return {"role": pair[0], "content": pair[1]}
    fields = _fields(value)
    return {"role": fields.get("type"), **fields} if "content" in fields else value
