"""Codex's log events. Turns and model calls have no ids, so their events are joined by order (`codex/edit-default`)."""

from collections.abc import Callable
from contextlib import suppress

from .....collector.agents import names
from .....collector.agents.facts import Decision, Fact, Kind, Part, Role
from .....collector.agents.health.results import comparable
from .....collector.model.records import EventRecord, Payload
from .....collector.model.times import parse_time
from ... import messages
from ...adapter import Adapter
from ...sessions import SessionRecord, set_apart
from ...spans import conform_attributes
from ...values import as_text
from .output import SCRIPTS, read_output

_WITHHELD = "[REDACTED]"
_INNER_CALL = "exec-"
"""The id of a call that the model's script made starts so. Only the script is a tool call (`codex/edit-default`)."""
_MODEL_ENDPOINTS = ("", "unknown", "/responses", "/chat/completions")
_COMPACTION_ENDPOINT = "/responses/compact"
_REFUSALS = ("denied", "abort", "timed_out")
# The input count includes cached tokens, and the output count reasoning.
_USAGE = {
    names.INPUT_TOKENS: "input_token_count",
    names.OUTPUT_TOKENS: "output_token_count",
    names.CACHE_READ_TOKENS: "cached_token_count",
    names.CACHE_CREATION_TOKENS: "cache_write_token_count",
    names.REASONING_TOKENS: "reasoning_token_count",
}


class Event(SessionRecord):
    def __init__(self, record: EventRecord, adapter: Adapter) -> None:
        super().__init__(record, adapter, record.attributes.text("conversation.id"))
        message = record.message
        # Codex puts a place in its own source code in the event's name field.
        self.name = message.event_name = self.attributes.text("event.name")
        message.time_unix_nano = record.time
        if not message.time_unix_nano:
            with suppress(ValueError):
                message.time_unix_nano = parse_time(self.attributes.text("event.timestamp"))
        self.tool, self.call_id = self.attributes.text("tool_name"), self.attributes.text("call_id")

    def normalize(self) -> None:
        if describe := _EVENTS.get(self.name):
            describe(self)
        if self.record.facts:
            self.record.facts[0].id = self.key(self.name, self.record.time, self.call_id)
        elif self.thread:
            self.add(Kind.CONTACT)
        else:
            set_apart(self.record)

    def conversation_starts(self) -> None:
        """Inside its sandbox, Codex has no need to ask."""
        text = self.attributes.text
        if (text("approval_policy"), text("sandbox_policy")) == ("never", "danger-full-access"):
            self.attributes[names.PERMISSIONS_BYPASSED] = True

    def user_prompt(self) -> None:
        if self.attributes.text("prompt") not in ("", _WITHHELD):
            prompt = self.adapter.take(self.record, "prompt", Payload.MESSAGES)
            self.attributes[names.INPUT_MESSAGES] = messages.input_messages(prompt)
        self.add(Kind.TURN_START, role=Role.BUILDS)

    def request(self) -> None:
        """One attempt at a model call. It is sent when the reply begins, and the usage follows in another event."""
        endpoint = self.attributes.text("endpoint")
        if endpoint not in (*_MODEL_ENDPOINTS, _COMPACTION_ENDPOINT):
            return
        status = self.attributes.integer("http.response.status_code") or 0
        fact = self._model_call(Part.REPORT)
        fact.aside = endpoint == _COMPACTION_ENDPOINT
        if status >= 400:
            self.attributes[names.ERROR_TYPE] = str(status)
            fact.failed = True
        if fact.failed or fact.aside:
            fact.by_order, fact.brings = False, Part.REPORT | Part.USAGE
        else:
            fact.announces, fact.awaits = True, Part.USAGE

    def stream_event(self) -> None:
        # `response.completed` comes twice. Only the second has the usage or the error (`codex/edit-content`).
        attributes = self.attributes
        if attributes.text("event.kind") != "response.completed":
            return
        if "input_token_count" in attributes or attributes.text(names.ERROR_MESSAGE):
            attributes.fill({name: attributes.get(key) for name, key in _USAGE.items()})
            conform_attributes(attributes)
            # A connection is warmed up by a request that generates nothing.
            self._model_call(Part.USAGE).aside = attributes.integer(names.OUTPUT_TOKENS) == 0

    def tool_decision(self) -> None:
        denied = self.attributes.text("decision").lower().startswith(_REFUSALS)
        asked = self.attributes.text("source").lower() == "user"
        if not denied and not asked:
            return
        self.attributes.fill({names.TOOL_NAME: self.tool, names.TOOL_CALL_ID: self.call_id})
        call = self.key(self.call_id) if self.call_id and not self.call_id.startswith(_INNER_CALL) else None
        self.add_approval(Decision.DENIED if denied else Decision.APPROVED, call, asked=asked)
        if denied and call:
            self.add(Kind.TOOL, role=Role.ADDS, keys=(call,), failed=True, decision=Decision.DENIED)

    def tool_result(self) -> None:
        attributes = self.attributes
        content = {
            name: as_text(self.adapter.take(self.record, key, Payload.TOOLS))
            for name, key in ((names.TOOL_ARGUMENTS, "arguments"), (names.TOOL_RESULT, "output"))
        }
        attributes.fill({**content, names.TOOL_NAME: self.tool, names.TOOL_CALL_ID: self.call_id})
        attributes.fill({names.MCP_SERVER: attributes.text("mcp_server")})
        output = read_output(self.tool, content[names.TOOL_RESULT])
        failed = bool(output.exit_code) or output.script_failed or attributes.flag("success") is False
        if output.exit_code:
            attributes.fill({names.ERROR_TYPE: "nonzero_exit"})
        script = self.key(_INNER_CALL)
        if self.call_id.startswith(_INNER_CALL):
            # A script may not print its commands' exit codes, so the failure is added to the script's call.
            if failed:
                self.add(Kind.TOOL, role=Role.ADDS, keys=(script,), by_order=True, announces=True, failed=True)
            return
        fact = self.add_call(Kind.TOOL, brings=Part.REPORT, failed=failed)
        fact.keys = (self.key(self.call_id),) if self.call_id else ()
        if self.tool in SCRIPTS:
            fact.keys, fact.by_order = (*fact.keys, script), True
        if content[names.TOOL_ARGUMENTS]:
            fact.arguments = self.key(attributes.json(names.TOOL_ARGUMENTS))
        if output.gist is not None and content[names.TOOL_RESULT]:
            fact.result = self.key(comparable(output.gist))

    def _model_call(self, part: Part) -> Fact:
        # Only the session's first event names the provider, and then as the user's settings do. The API is OpenAI's.
        self.attributes.fill({names.PROVIDER: "openai", names.REQUEST_MODEL: self.attributes.text("model")})
        failed = bool(self.attributes.text(names.ERROR_MESSAGE))
        return self.add_call(Kind.MODEL, by_order=True, brings=part, failed=failed)


_EVENTS: dict[str, Callable[[Event], None]] = {
    "codex.conversation_starts": Event.conversation_starts,
    "codex.user_prompt": Event.user_prompt,
    "codex.api_request": Event.request,
    "codex.websocket_request": Event.request,
    "codex.sse_event": Event.stream_event,
    "codex.tool_decision": Event.tool_decision,
    "codex.tool_result": Event.tool_result,
}
