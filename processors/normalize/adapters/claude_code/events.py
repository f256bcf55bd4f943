"""Claude Code's log events.

With tracing off, the turn's spans are built from them (`claude-code/edit-default`). With it on, they only add to Claude
Code's own spans (`claude-code/edit-content`).
"""

from collections.abc import Callable

from .....collector.agents import names
from .....collector.agents.facts import Decision, Fact, Kind, Part, Role
from .....collector.model.records import EventRecord, Payload
from ... import messages
from ...adapter import Adapter, declare_if_any
from ...content import tool_definitions
from ...spans import hash_payloads
from ...values import as_object, as_payload, as_text
from .session import SUBAGENT_TOOLS, WITHHELD, ClaudeCodeRecord, denied_arguments, was_asked

_PAYLOADS = {
    "body": Payload.MESSAGES,
    "system_prompt": Payload.MESSAGES,
    "tool": Payload.TOOLS,
    "tool_parameters": Payload.TOOLS,
}


class Event(ClaudeCodeRecord):
    def __init__(self, record: EventRecord, adapter: Adapter) -> None:
        session, prompt, subagent = record.attributes.texts(("session.id", "prompt.id", "agent_id"))
        super().__init__(record, adapter, session, prompt, subagent)
        self.traced = bool(record.message.trace_id)

    def normalize(self) -> None:
        name = self.attributes.text("event.name") or self.record.message.body.string_value.removeprefix("claude_code.")
        if describe := _EVENTS.get(name):
            describe(self)
        declare_if_any(self.record, _PAYLOADS)
        if not self.record.facts:
            self.add(Kind.CONTACT)
        elif (sequence := self.attributes.get("event.sequence")) is not None:
            # The sequence starts again when a session is resumed (`claude-code/resume-compact`).
            self.record.facts[0].id = self.key(sequence, self.time)

    def call(self, kind: Kind, *, failed: bool = False) -> Fact:
        """The report of a finished call."""
        fact = self.add_in_turn(kind, Role.BUILDS, self.attributes.number("duration_ms"))
        fact.brings, fact.awaits, fact.failed = Part.REPORT, Part.SPAN if self.traced else Part.NONE, failed
        return fact

    def text(self, key: str) -> str:
        """Content that is moving to a conventional attribute, if the user's settings let it through."""
        if self.attributes.text(key) in ("", WITHHELD):
            return ""
        return as_text(self.adapter.take(self.record, key, Payload.MESSAGES))

    def user_prompt(self) -> None:
        prompt, copy = self.text("prompt"), self.text("prompt_text")
        self.attributes.update({names.INPUT_MESSAGES: messages.input_messages(prompt or copy)})
        # A built-in command such as /clear is not a turn, unless it makes the agent work (`claude-code/multi-turn`).
        command = self.attributes.text("command_source") == "builtin"
        if command:
            self.attributes[names.TASK_NAME] = f"command /{self.attributes.text('command_name')}"
        self.add_in_turn(Kind.TURN_START, Role.ADDS if self.traced or command else Role.BUILDS).aside = command

    def api_request(self) -> None:
        self.describe_model_call(self.call(Kind.MODEL))

    def api_error(self) -> None:
        status = self.attributes.integer("status_code")
        self.attributes.fill(
            {names.ERROR_TYPE: status and str(status), names.ERROR_MESSAGE: self.attributes.text("error")}
        )
        self.describe_model_call(self.call(Kind.MODEL, failed=True))

    def assistant_response(self) -> None:
        if response := self.text("response"):
            self.attributes[names.OUTPUT_MESSAGES] = messages.output_messages(response)
            self._add_content(Part.OUTPUT, "request_id")

    def api_request_body(self) -> None:
        # A long body is cut in the middle of its JSON, and then stays where it is (`claude-code/raw-bodies`).
        if body := as_object(self.attributes.json("body")):
            self.adapter.take(self.record, "body", Payload.MESSAGES)
            self.attributes.update(
                {
                    names.INPUT_MESSAGES: messages.input_messages(body.get("messages")),
                    names.SYSTEM_INSTRUCTIONS: messages.system_instructions(body.get("system")),
                    names.TOOL_DEFINITIONS: tool_definitions(body.get("tools")),
                }
            )
            self._add_content(Part.INPUT, "request_body_id")

    def api_response_body(self) -> None:
        if body := as_object(self.attributes.json("body")):
            self.adapter.take(self.record, "body", Payload.MESSAGES)
            self.attributes.update({names.OUTPUT_MESSAGES: messages.output_messages(body)})
        self._add_content(Part.OUTCOME, "request_id", "request_body_id")

    def tool_decision(self) -> None:
        denied = self.attributes.text("decision") == "reject"
        source = self.attributes.text("source")
        if not denied and self.attributes.text("tool_name") in SUBAGENT_TOOLS:
            self.add(Kind.DELEGATION, keys=self._name_tool())
        if source == "config" and not denied:
            return
        self.resume(asked=was_asked(source))
        if not denied and not was_asked(source):
            return
        keys = self._name_tool()
        decision = Decision.DENIED if denied else Decision.APPROVED
        self.attributes[names.APPROVAL_DECISION] = decision
        approval = self.call(Kind.APPROVAL)
        approval.decision, approval.aside = decision, not was_asked(source)
        approval.parent = keys[0] if keys else None
        # The approval's span has no call id, but this event has that span's id (`claude-code/waiting`).
        approval.keys = (*keys, self.key(self.record.message.span_id)) if self.traced else keys
        if denied:
            # No result follows a rejection, so this event is the only record of the call (`claude-code/denied`).
            details = as_object(self.attributes.json("tool_parameters"))
            self.attributes.fill({names.TOOL_ARGUMENTS: denied_arguments(details.get)})
            tool = self.call(Kind.TOOL, failed=True)
            tool.keys, tool.decision = keys, decision
            tool.likeness = self.key(decision, self.attributes.text("tool_parameters"))

    def tool_result(self) -> None:
        attributes = self.attributes
        fact = self.call(Kind.TOOL, failed=attributes.flag("success") is False)
        fact.keys = self._name_tool()
        if (arguments := self.adapter.take(self.record, "tool_input", Payload.TOOLS)) is not None:
            attributes.fill({names.TOOL_ARGUMENTS: as_payload(arguments)})
        hash_payloads(fact, attributes, self.key)
        if fact.arguments:
            # The client abridges long and nested arguments, so their size helps to tell them apart.
            fact.arguments = self.key(fact.arguments, attributes.integer("tool_input_size_bytes"))
        if fact.failed:
            attributes.fill(
                {names.ERROR_TYPE: attributes.text("error_type"), names.ERROR_MESSAGE: attributes.text("error")}
            )
            fact.likeness = self.key(attributes.integer("tool_input_size_bytes"), attributes.text("error_type"))

    def subagent_completed(self) -> None:
        self.attributes.update({names.AGENT_NAME: self.attributes.text("agent_type")})
        if not self.traced:
            self.add_in_turn(Kind.TURN_END, Role.BUILDS, self.attributes.number("duration_ms"))

    def hook_execution_start(self) -> None:
        if self.attributes.text("hook_event") == "PermissionRequest":
            self.wait(self.attributes.text("hook_name").partition(":")[2])

    def _add_content(self, part: Part, *ids: str) -> None:
        keys = tuple(self.key(value) for value in map(self.attributes.text, ids) if value)
        if keys:
            self.add(Kind.MODEL, role=Role.ADDS, brings=part, keys=keys)

    def _name_tool(self) -> tuple[bytes, ...]:
        name, call_id = self.attributes.text("tool_name"), self.attributes.text("tool_use_id")
        if name == "mcp_tool":
            details = as_object(self.attributes.json("tool_parameters"))
            if details.get("mcp_tool_name"):
                name = f"mcp__{details.get('mcp_server_name')}__{details['mcp_tool_name']}"
        self.attributes.fill({names.TOOL_NAME: name, names.TOOL_CALL_ID: call_id})
        return (self.key(call_id),) if call_id else ()


_EVENTS: dict[str, Callable[[Event], None]] = {
    describe.__name__: describe
    for describe in (
        Event.user_prompt,
        Event.api_request,
        Event.api_error,
        Event.assistant_response,
        Event.api_request_body,
        Event.api_response_body,
        Event.tool_decision,
        Event.tool_result,
        Event.subagent_completed,
        Event.hook_execution_start,
    )
}
