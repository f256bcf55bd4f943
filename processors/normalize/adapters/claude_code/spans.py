"""Claude Code's own spans."""

from collections.abc import Callable
from typing import Any

from .....collector.agents import names
from .....collector.agents.conventions import has_failed
from .....collector.agents.facts import Decision, Fact, Kind, Part, Role
from .....collector.agents.names import Operation
from .....collector.model.attributes import Attributes
from .....collector.model.records import Payload, SpanRecord
from ... import messages
from ...adapter import Adapter, Arrival, declare_payloads
from ...spans import conform, hash_payloads
from ...values import as_list, as_payload, as_text
from .session import SUBAGENT_TOOLS, WITHHELD, ClaudeCodeRecord, denied_arguments, was_asked

_OUTPUTS = ("content", "output", "diff")
_PAYLOADS = {
    **dict.fromkeys(("new_context", "system_prompt_preview", "system_reminders"), Payload.MESSAGES),
    **dict.fromkeys(("tool_input", "full_command", "bash_command", "file_path", *_OUTPUTS), Payload.TOOLS),
}


class NativeSpan(ClaudeCodeRecord):
    def __init__(self, record: SpanRecord, adapter: Adapter, arrival: Arrival) -> None:
        self.span = record
        self.arrival = arrival
        attributes = record.attributes
        # A subagent's spans have the subagent's id as their conversation (`claude-code/subagent`).
        conversation = attributes.text(names.CONVERSATION_ID)
        session = attributes.text("session.id") or conversation
        subagent = attributes.text("agent_id") or (conversation if conversation != session else "")
        super().__init__(record, adapter, session, "", subagent)

    def normalize(self) -> None:
        declare_payloads(self.span, _PAYLOADS)
        kind = self.attributes.text("span.type") or self.span.message.name.removeprefix("claude_code.")
        if describe := _SPANS.get(kind):
            describe(self)
        if not self.span.facts:
            self.add(Kind.CONTACT)
        conform(self.span)

    def call(self, kind: Kind, operation: Operation, **fields: Any) -> Fact:
        self.attributes[names.OPERATION] = operation
        start = self.span.message.start_time_unix_nano
        return self.add(kind, start=start, failed=has_failed(self.span), brings=Part.SPAN, **fields)

    def interaction(self) -> None:
        if self.attributes.text("user_prompt") not in ("", WITHHELD):
            prompt = self.adapter.take(self.span, "user_prompt", Payload.MESSAGES)
            self.attributes[names.INPUT_MESSAGES] = messages.input_messages(prompt)
            self.adapter.take(self.span, "new_context", Payload.MESSAGES)
        self.call(Kind.TURN, Operation.INVOKE_AGENT, awaits=Part.REPORT, outcome_implied=True)

    def llm_request(self) -> None:
        attributes = self.attributes
        if attributes.flag("success") is False:
            status = attributes.integer("status_code")
            attributes.fill({names.ERROR_TYPE: str(status) if status else attributes.text("error_class") or "_OTHER"})
        self.describe_model_call(self.call(Kind.MODEL, Operation.CHAT, awaits=Part.REPORT))
        reasons = as_list(attributes.get(names.FINISH_REASONS))
        reply = self.adapter.take(self.span, "response.model_output", Payload.MESSAGES)
        attributes.fill(
            {names.OUTPUT_MESSAGES: messages.output_messages(reply, as_text(reasons[0]) if reasons else "")}
        )

    def tool(self) -> None:
        attributes = self.attributes
        # Only `tool_name` has an MCP tool's full name, which the model and the hooks use (`claude-code/mcp`).
        attributes.update({names.TOOL_NAME: attributes.text("tool_name")})
        attributes.fill({names.TOOL_CALL_ID: attributes.text("tool_use_id")})
        arguments, result = self._detail("tool_input"), self._detail("new_context")
        attributes.fill({names.TOOL_ARGUMENTS: arguments, names.TOOL_RESULT: self._output() or result})
        keys = tuple(self.key(id) for id in (attributes.text("tool_use_id"), self.span.message.span_id) if id)
        fact = self.call(Kind.TOOL, Operation.EXECUTE_TOOL, keys=keys, awaits=Part.REPORT)
        hash_payloads(fact, attributes, self.key)
        if command := attributes.text("full_command"):
            fact.likeness = self.key(command)  # Without log events, nothing else shows a loop.

    def execution(self) -> None:
        """When a tool fails, this child of its span is marked, and the span itself is not (`claude-code/edit-content`).

        Under the tool that starts a subagent, it is that subagent's turn (`claude-code/subagent`).
        """
        failed = has_failed(self.span) or self.attributes.flag("success") is False
        tool = self.arrival.parent_of(self.span)
        if tool and tool.attributes.text("tool_name") in SUBAGENT_TOOLS:
            self.attributes.update({names.AGENT_NAME: tool.attributes.text("subagent_type")})
            self.call(Kind.TURN, Operation.INVOKE_AGENT).subagent = True
        elif failed:
            self.attributes.update({names.ERROR_TYPE: self.attributes.text("error_class")})
            self._fail_tool()
        elif tool is None and (call_id := self.attributes.text("tool_use_id")):
            self.add(Kind.CONTACT, keys=(self.key(call_id),))

    def blocked_on_user(self) -> None:
        """Every tool call has this span. It is an approval only if a person was asked or the call was refused."""
        asked, denied = was_asked(self.attributes.text("source")), self.attributes.text("decision") == "reject"
        if not asked and not denied:
            return
        decision = Decision.DENIED if denied else Decision.APPROVED
        tool = self.arrival.parent_of(self.span)
        self.attributes.update(
            {names.APPROVAL_DECISION: decision, names.TOOL_NAME: tool and tool.attributes.text("tool_name")}
        )
        keys = (self.key(self.span.message.span_id),)
        self.call(
            Kind.APPROVAL, Operation.TOOL_APPROVAL, keys=keys, awaits=Part.REPORT, decision=decision, aside=not asked
        )
        if denied:
            self._fail_tool(decision)
        if denied and tool:
            tool.attributes.fill({names.TOOL_ARGUMENTS: denied_arguments(tool.attributes.get)})

    def _fail_tool(self, decision: Decision | None = None) -> None:
        keys = (self.key(self.span.message.parent_span_id),)
        self.add(Kind.TOOL, role=Role.ADDS, brings=Part.OUTCOME, keys=keys, failed=True, decision=decision)

    def _detail(self, key: str) -> str:
        """The value may follow a heading such as `[TOOL INPUT: Read]` (`claude-code/detailed-traces`)."""
        text = as_text(self.adapter.take(self.span, key, Payload.TOOLS))
        return text.partition("\n")[2] if text.startswith("[TOOL ") else text

    def _output(self) -> str | None:
        for event in self.span.message.events:
            attributes = Attributes(event.attributes)
            key = next((key for key in _OUTPUTS if key in attributes), None)
            if event.name == "tool.output" and key:
                return as_payload(attributes.get(key) if self.adapter.config.keep_original else attributes.pop(key))
        return None


_SPANS: dict[str, Callable[[NativeSpan], None]] = {
    "interaction": NativeSpan.interaction,
    "llm_request": NativeSpan.llm_request,
    "tool": NativeSpan.tool,
    "tool.execution": NativeSpan.execution,
    "tool.blocked_on_user": NativeSpan.blocked_on_user,
}
