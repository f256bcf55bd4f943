import re
from enum import StrEnum
from typing import Annotated, Any, Literal, TypeAlias

import msgspec

from .....collector.agents import names
from .....collector.config.types import Settings, doc
from .....collector.model.records import Payload
from .....collector.plugins.registry import Group, available
from .paths import steps_of


class Form(StrEnum):
    SPANS = "spans"
    LOGS = "logs"
    LINES = "lines"


class Source(Settings, frozen=True, kw_only=True):
    paths: Annotated[tuple[str, ...], doc("Paths. The first that leads to a value gives it.")] = msgspec.field(
        default=(), name="from"
    )
    sum: Annotated[tuple[str, ...], doc("Paths to numbers that are added up, in place of `from`.")] = ()
    pattern: Annotated[str, doc("A regular expression with one group, which picks the value out of a text.")] = ""
    values: Annotated[dict[str, Any], doc("Values to replace, as in `{ok: null}`. Letter case does not count.")] = (
        msgspec.field(default_factory=dict[str, Any])
    )
    default: Annotated[Any, doc("The value where no path leads to one.")] = None
    scale: Annotated[float | None, doc("Multiplies a number: 0.01 turns cents into dollars.")] = None
    unit: Annotated[Literal["ns", "us", "ms", "s", "m", "h"] | None, doc("Of a `duration` that is a bare number.")] = (
        None
    )
    format: Annotated[str, doc("Of a time that is neither RFC 3339 nor a number, as for `strptime`.")] = ""
    type: Annotated[
        Literal["string", "int", "double", "bool"] | None, doc("What to convert one of `attributes` to.")
    ] = None

    def __post_init__(self) -> None:
        if self.paths and self.sum:
            raise ValueError("give `from` or `sum`, not both")
        if not (self.paths or self.sum or self.default is not None):
            raise ValueError("give `from`, `sum` or `default`")
        for path in (*self.paths, *self.sum):
            steps_of(path)
        try:
            if self.pattern and re.compile(self.pattern).groups != 1:
                raise ValueError("`pattern` needs exactly one group in parentheses")
        except re.error as error:
            raise ValueError(f"`pattern`: {error.msg}") from None


Spec: TypeAlias = str | tuple[str, ...] | Source
"""A path, several paths, or a whole source."""

FieldName: TypeAlias = Literal[
    "agent",
    "agent_id",
    "conversation",
    "run",
    "user",
    "turn",
    "id",
    "time",
    "start",
    "duration",
    "error",
    "error_type",
    "input",
    "output",
    "instructions",
    "request",
    "response",
    "tools",
    "settings",
    "usage",
    "workflow",
    "model",
    "response_model",
    "provider",
    "finish_reason",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_creation_tokens",
    "reasoning_tokens",
    "cost_usd",
    "tool",
    "call_id",
    "arguments",
    "result",
    "decision",
    "value",
    "reason",
    "owner",
    "due",
    "passed",
    "evidence",
    "code",
]
OperationName: TypeAlias = Literal[
    "invoke_agent",
    "invoke_workflow",
    "chat",
    "text_completion",
    "generate_content",
    "embeddings",
    "execute_tool",
    "tool_approval",
    "retrieval",
    "step",
    "housekeeping",
    "heartbeat",
    "progress",
    "wait",
    "resume",
    "done",
    "outcome",
    "exit",
]


class _Reading(Settings, frozen=True, kw_only=True):
    match: Annotated[dict[str, tuple[str, ...]], doc("For each path, globs of which its value must fit one.")] = (
        msgspec.field(default_factory=dict[str, tuple[str, ...]])
    )
    fields: Annotated[dict[FieldName, Spec], doc("Where each field is: a path, several, or a source.")] = msgspec.field(
        default_factory=dict[FieldName, Spec]
    )
    attributes: Annotated[dict[str, Spec], doc("Further attributes to set, and where each is.")] = msgspec.field(
        default_factory=dict[str, Spec]
    )
    content: Annotated[
        dict[str, Payload], doc("Attributes or members that no field reads and that hold content. `*` is any text.")
    ] = msgspec.field(default_factory=dict[str, Payload])
    remove: Annotated[tuple[str, ...], doc("Attributes to remove once the fields are read. `*` is any text.")] = ()

    def __post_init__(self) -> None:
        for path in self.match:
            steps_of(path)
        for name, spec in (*self.fields.items(), *self.attributes.items()):
            try:
                _check(name, as_source(spec), is_field=name in self.fields)
            except ValueError as error:
                raise ValueError(f"`{name}`: {error}") from None


class Rule(_Reading, frozen=True, kw_only=True):
    operation: Annotated[
        OperationName | None, doc("What a record that fits is. Without it, the adapter of `extends` decides.")
    ] = None
    stage: Annotated[
        Literal["start", "end", "details"] | None,
        doc("For a call or turn in two log events or lines. `details` adds to the model call whose span it names."),
    ] = None
    awaits: Annotated[
        Literal["messages", "parent"] | None,
        doc("What a call's span is held for: the log events with its messages, or a parent that reports it too."),
    ] = None


class RuntimeMapping(_Reading, frozen=True, kw_only=True):
    name: Annotated[
        str, doc("The runtime's name: its `agentcol.source`, and the prefix of a line's members.", pattern=r"^[\w-]+$")
    ]
    records: Annotated[tuple[Form, ...], doc("What it reads: spans, log events, JSON lines.")] = tuple(Form)
    extends: Annotated[str, doc("The adapter that goes on to read a record whose rule has no `operation`.")] = "genai"
    content_advice: Annotated[str, doc("How to make the runtime send content. The dashboard shows a built-in's.")] = ""
    rules: Annotated[tuple[Rule, ...], doc("The first that fits a record applies.", min_length=1)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.extends not in (adapters := available(Group.ADAPTERS).keys() - {"mapping", "normalized"}):
            raise ValueError(f"`extends` must be one of {', '.join(sorted(adapters))}")
        for number, rule in enumerate(self.rules):
            if problem := _problem(rule, self):
                raise ValueError(f"rules[{number}] ({rule.operation or 'no operation'}) {problem}")


COMMON = {"agent", "agent_id", "conversation", "run", "user", "id", "time"}
_CALL = {*COMMON, "turn", "start", "duration", "error", "error_type"}
_USAGE = {
    *("usage", "cost_usd", "input_tokens", "output_tokens"),
    *("cache_read_tokens", "cache_creation_tokens", "reasoning_tokens"),
}
_TURN = {*_CALL, "input", "output", "instructions", "request", "response"}
_MODEL = {*_TURN, *_USAGE, "tools", "settings", "model", "response_model", "provider", "finish_reason", "call_id"}
_TOOL = {*_CALL, "tool", "call_id", "arguments", "result", "request", "response"}
FIELDS_OF: dict[str | None, set[str]] = {
    None: _MODEL | _TOOL | {"workflow"},
    "invoke_agent": _TURN,
    "invoke_workflow": {*_TURN, "workflow"},
    **dict.fromkeys(names.MODEL_OPERATIONS, _MODEL),
    "execute_tool": _TOOL,
    **dict.fromkeys(("retrieval", "step"), COMMON | {"error", "error_type"}),
    "housekeeping": set(),
    "tool_approval": {*_CALL, "tool", "call_id", "decision"},
    "progress": {*COMMON, "value"},
    "wait": {*COMMON, "reason", "owner", "due"},
    "outcome": {*COMMON, "passed", "evidence"},
    "exit": {*COMMON, "code"},
    **dict.fromkeys(("heartbeat", "resume", "done"), COMMON),
}
_REQUIRED: dict[str | None, str] = {
    "progress": "value",
    "outcome": "passed",
    "exit": "code",
    "tool_approval": "decision",
}


def as_source(spec: Spec) -> Source:
    return spec if isinstance(spec, Source) else Source(paths=(spec,) if isinstance(spec, str) else spec)


def _check(name: str, source: Source, *, is_field: bool) -> None:
    if source.unit and name != "duration":
        raise ValueError("`unit` is for `duration`; other numbers take `scale`")
    if source.format and name not in ("time", "start"):
        raise ValueError("`format` is for `time` and `start`")
    if source.type and is_field:
        raise ValueError("`type` is for `attributes`; a field has its own")


def _problem(rule: Rule, mapping: RuntimeMapping) -> str:
    known, given = FIELDS_OF[rule.operation], {*mapping.fields, *rule.fields}
    if not (rule.match or mapping.match):
        return "needs a `match`, its own or the mapping's, or it would take every record"
    if foreign := sorted(rule.fields.keys() - known):
        return f"has no field `{foreign[0]}`; it has {', '.join(sorted(known))}"
    if rule.stage and ("start" not in known or rule.operation in (None, "invoke_workflow")):
        return "has no `stage`: only calls and turns do"
    if rule.stage == "details":
        return "" if rule.operation in names.MODEL_OPERATIONS else "has no `details`: only model calls do"
    if rule.stage and rule.operation != "invoke_agent" and "call_id" not in given:
        return "needs the field `call_id`, which joins a call's start to its end"
    if (required := _REQUIRED.get(rule.operation)) and required not in given and rule.stage != "start":
        return f"needs the field `{required}`"
    return ""
