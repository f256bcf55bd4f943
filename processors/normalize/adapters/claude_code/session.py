"""What Claude Code's events, spans and hooks have in common: the ids that join them, and a model call's attributes."""

from collections.abc import Callable
from typing import Any

from .....collector.agents import names
from .....collector.agents.facts import Decision, Dependency, Fact, Kind, Unanswered
from .....collector.agents.hashing import Key
from .....collector.model.attributes import Attributes, Value, to_json
from .....collector.model.records import Record
from .....collector.model.times import MILLISECOND

SERVICE = "claude-code"
QUESTION_TOOL = "AskUserQuestion"
SUBAGENT_TOOLS = ("Agent", "Task")
BYPASS_MODE = "bypassPermissions"
WITHHELD = "<REDACTED>"

_OWN_WORK = ("sdk", "repl_main_thread", "main", "agent")
_PROVIDERS = {"bedrock": "aws.bedrock", "vertex": "gcp.vertex_ai", "foundry": "azure.ai.inference"}


class Session:
    """Makes the facts of one record."""

    def __init__(self, record: Record, key: Callable[..., Key], session: str, prompt: str, subagent: str) -> None:
        self._record = record
        self.key = key
        # `OTEL_METRICS_INCLUDE_SESSION_ID=false` takes the session's id from every record. Sessions must still not mix.
        self.thread = key(SERVICE, session or getattr(record.message, "trace_id", b"") or prompt)
        self._prompt = key(prompt) if prompt else None
        self._subagent = key(subagent) if subagent else None
        attributes = record.attributes
        attributes.update({names.CONVERSATION_ID: session})
        # The client copies the resource's attributes onto each record, where the name would pass for a subagent's.
        if attributes.text(names.AGENT_NAME) == record.resource.attributes.text(names.AGENT_NAME):
            attributes.remove((names.AGENT_NAME,))

    def add(self, kind: Kind, **fields: Any) -> Fact:
        fact = Fact(kind, self._record.time, thread=self.thread, subagent=self._subagent is not None, **fields)
        self._record.facts.append(fact)
        return fact

    def add_in_turn(self, kind: Kind, duration_ms: float | None = None, **fields: Any) -> Fact:
        """A fact that may have to be built into a trace. A subagent's work is a turn within its caller's."""
        fact = self.add(kind, turn=self._subagent or self._prompt, **fields)
        fact.outer_turn = self._prompt if self._subagent else None
        fact.start = max(fact.time - int(max(duration_ms or 0, 0) * MILLISECOND), 0)
        return fact

    def wait(self, tool: str) -> None:
        """A permission prompt has no id (`claude-code/waiting`).

        The answer finds the wait by the session, and the end of the tool call finds it by the tool's name.
        """
        self._record.attributes.update({names.TOOL_NAME: tool, names.APPROVAL_DECISION: Decision.PENDING})
        dependency = Dependency.QUESTION if tool == QUESTION_TOOL else Dependency.APPROVAL
        self.add(Kind.WAIT, dependency=dependency, keys=(self.thread, self.key(self.thread, tool)))

    def resume(self, tool: str = "", *, asked: bool = False) -> None:
        self.add(Kind.RESUME, aside=not asked, keys=(self.key(self.thread, tool) if tool else self.thread,))

    def describe_model_call(self, fact: Fact, attributes: Attributes) -> None:
        """The same for the event and the span, which share these attributes."""
        uncached, output = attributes.integer("input_tokens"), attributes.integer("output_tokens")
        read, created = attributes.integer("cache_read_tokens"), attributes.integer("cache_creation_tokens")
        attributes.fill(
            {
                names.PROVIDER: _PROVIDERS.get(attributes.text("anthropic.provider"), "anthropic"),
                names.REQUEST_MODEL: attributes.text("model"),
                names.RESPONSE_ID: attributes.text("request_id"),
                names.INPUT_TOKENS: None if uncached is None else uncached + (read or 0) + (created or 0),
                names.OUTPUT_TOKENS: output,
                names.CACHE_READ_TOKENS: read,
                names.CACHE_CREATION_TOKENS: created,
                names.COST: attributes.number("cost_usd"),
            }
        )
        if (first_token := attributes.number("ttft_ms")) is not None:
            attributes.fill({names.TIME_TO_FIRST_CHUNK: first_token / 1000})
        if request := attributes.text("request_id"):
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
    """A denied call has no `tool_result` event with its input. Only its command or its file is told (`denied`)."""
    known = {"command": detail("full_command"), "file_path": detail("file_path")}
    return to_json(found) if (found := {key: value for key, value in known.items() if value}) else None


def was_asked(source: str) -> bool:
    """Whether a decision's source is a person, and not a rule or a hook."""
    return source.startswith("user")
