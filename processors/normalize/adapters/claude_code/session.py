"""What Claude Code's events, spans and hooks have in common: the ids that join them, and a model call's attributes."""

from collections.abc import Callable
from typing import Any

from .....collector.agents import names
from .....collector.agents.facts import Decision, Dependency, Fact, Kind, Role, Unanswered
from .....collector.model.attributes import Value, to_json
from .....collector.model.records import Record
from .....collector.model.times import MILLISECOND
from ...adapter import Adapter

SERVICE = "claude-code"
QUESTION_TOOL = "AskUserQuestion"
SUBAGENT_TOOLS = ("Agent", "Task")
BYPASS_MODE = "bypassPermissions"
WITHHELD = "<REDACTED>"

_OWN_WORK = ("sdk", "repl_main_thread", "main", "agent")
_PROVIDERS = {"bedrock": "aws.bedrock", "vertex": "gcp.vertex_ai", "foundry": "azure.ai.inference"}


class ClaudeCodeRecord:
    """Makes the facts of one event, span or hook."""

    def __init__(self, record: Record, adapter: Adapter, session: str, prompt: str, subagent: str) -> None:
        self.record = record
        self.adapter = adapter
        self.key = adapter.key
        self.attributes = attributes = record.attributes
        self.time = record.time
        # `OTEL_METRICS_INCLUDE_SESSION_ID=false` takes the session's id from every record. Sessions must still not mix.
        self.thread = self.key(SERVICE, session or getattr(record.message, "trace_id", b"") or prompt)
        self._prompt, self._subagent = prompt, subagent
        if session:
            attributes[names.CONVERSATION_ID] = session
        # The client copies the resource's attributes onto each record, where the name would pass for a subagent's.
        if (name := attributes.text(names.AGENT_NAME)) and name == record.resource.attributes.text(names.AGENT_NAME):
            attributes.remove((names.AGENT_NAME,))

    def add(self, kind: Kind, **fields: Any) -> Fact:
        fact = Fact(kind, self.time, thread=self.thread, subagent=bool(self._subagent), **fields)
        self.record.facts.append(fact)
        return fact

    def add_in_turn(self, kind: Kind, role: Role, duration_ms: float | None = None) -> Fact:
        """A fact that may have to be built into a trace. A subagent's work is a turn within its caller's."""
        fact = self.add(kind)
        fact.role, fact.turn = role, self.key(self._prompt) if self._prompt else None
        if self._subagent:
            fact.turn, fact.outer_turn = self.key(self._subagent), fact.turn
        fact.start = (
            max(self.time - int(duration_ms * MILLISECOND), 0) if duration_ms and duration_ms > 0 else self.time
        )
        return fact

    def wait(self, tool: str) -> None:
        """A permission prompt has no id (`claude-code/waiting`).

        The answer finds the wait by the session, and the end of the tool call finds it by the tool's name.
        """
        self.attributes.update({names.TOOL_NAME: tool, names.APPROVAL_DECISION: Decision.PENDING})
        dependency = Dependency.QUESTION if tool == QUESTION_TOOL else Dependency.APPROVAL
        self.add(Kind.WAIT, dependency=dependency, keys=(self.thread, self.key(self.thread, tool)))

    def resume(self, tool: str = "", *, asked: bool = False) -> None:
        self.add(Kind.RESUME, aside=not asked, keys=(self.key(self.thread, tool) if tool else self.thread,))

    def describe_model_call(self, fact: Fact) -> None:
        """The same for the event and the span, which share these attributes."""
        attributes = self.attributes
        request, first_token = attributes.text("request_id"), attributes.number("ttft_ms")
        uncached, output = attributes.integer("input_tokens"), attributes.integer("output_tokens")
        read, created = attributes.integer("cache_read_tokens"), attributes.integer("cache_creation_tokens")
        attributes.fill(
            {
                names.PROVIDER: _PROVIDERS.get(attributes.text("anthropic.provider"), "anthropic"),
                names.REQUEST_MODEL: attributes.text("model"),
                names.RESPONSE_ID: request,
                names.INPUT_TOKENS: None if uncached is None else uncached + (read or 0) + (created or 0),
                names.OUTPUT_TOKENS: output,
                names.CACHE_READ_TOKENS: read,
                names.CACHE_CREATION_TOKENS: created,
                names.COST: attributes.number("cost_usd"),
                names.TIME_TO_FIRST_CHUNK: first_token and first_token / 1000,
            }
        )
        if request:
            fact.keys = (self.key(request),)
        else:
            # A call that never connected has no request id, and some providers give none.
            fact.keys = (self.key(attributes.text("model"), fact.failed, output or 0, read or 0),)
            fact.by_order = True
        source = attributes.text("query_source") or attributes.text("query_source_safe")
        fact.aside = bool(source) and not source.startswith(_OWN_WORK)
        fact.unanswered = Unanswered.FAILED
        if fact.subagent:
            # It is `agent:builtin:NAME` on events and `agent.builtin.NAME` on spans (`claude-code/subagent`).
            named = source.replace(":", ".").split(".", 2)[2:]
            attributes.update({names.AGENT_NAME: attributes.text("agent.name") or "".join(named)})


def denied_arguments(detail: Callable[[str], Value]) -> str | None:
    """A denied call has no `tool_result` event with its input. Only its command or its file is sent (`denied`)."""
    known = {"command": detail("full_command"), "file_path": detail("file_path")}
    return to_json(found) if (found := {key: value for key, value in known.items() if value}) else None


def was_asked(source: str) -> bool:
    """Whether a decision's source is a person, and not a rule or a hook."""
    return source.startswith("user")
