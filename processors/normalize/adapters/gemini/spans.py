"""Gemini CLI's spans (`gemini-cli/edit-content`).

It starts a trace for each model call and for each reply's tool calls. These are moved into one trace for the turn.
"""

import re
from collections.abc import Callable
from typing import Any

from .....collector.agents import names
from .....collector.agents.conventions import has_failed
from .....collector.agents.facts import Fact, Kind, Part
from .....collector.agents.health.results import comparable
from .....collector.agents.names import Operation
from .....collector.model.attributes import Value, from_json
from .....collector.model.records import Payload, SpanRecord
from ... import messages
from ...adapter import Adapter, declare_payloads
from ...content import tool_definitions
from ...sessions import SessionRecord
from ...spans import conform, hash_payloads
from ...values import as_list, as_object, as_payload, as_text, dig, first
from .replies import joined

# The client's values under these conventional names are not conventional. `keep_original` keeps them renamed.
_ORIGINALS = {names.INPUT_MESSAGES: "gemini_cli.input", names.OUTPUT_MESSAGES: "gemini_cli.output"}
_PROCESS_IDS = re.compile(r"^(?:Process Group PGID|Background PIDs): .*$", re.MULTILINE)


class NativeSpan(SessionRecord):
    def __init__(self, record: SpanRecord, adapter: Adapter, session: str) -> None:
        super().__init__(record, adapter, session)
        self.span = record

    def normalize(self) -> None:
        attributes = self.attributes
        operation = as_text(attributes.pop(names.OPERATION))
        # Every span has the product's name and description, which would hide the name that the user gave the agent.
        if attributes.text(names.AGENT_NAME) == self.adapter.name:
            attributes.remove((names.AGENT_NAME, "gen_ai.agent.description"))
        given, produced = map(attributes.json, _ORIGINALS)
        if self.adapter.config.keep_original:
            attributes.rename(_ORIGINALS)
            declare_payloads(self.record, dict.fromkeys(_ORIGINALS.values(), Payload.MESSAGES))
        attributes.remove(_ORIGINALS)
        if describe := _SPANS.get(operation):
            describe(self, given, produced)
        else:
            self.add(Kind.CONTACT, start=self.span.message.start_time_unix_nano, moves_to_turn=True, aside=True)
        conform(self.span)

    def llm_call(self, given: Value, produced: Value) -> None:
        """A value that the client cut at 10,000 characters is no longer JSON, and is left to the log events."""
        attributes = self.attributes
        parts = joined(as_list(produced) or [produced])
        instructions = attributes.pop(names.SYSTEM_INSTRUCTIONS)
        tools = as_list(from_json(attributes.pop(names.TOOL_DEFINITIONS)))
        attributes.fill(
            {
                names.INPUT_MESSAGES: messages.input_messages(given) if as_list(given) else None,
                names.OUTPUT_MESSAGES: messages.output_messages({"parts": parts}) if parts else None,
                names.SYSTEM_INSTRUCTIONS: _instructions(instructions),
                names.TOOL_DEFINITIONS: tool_definitions(
                    [each for tool in tools for each in as_list(dig(tool, "functionDeclarations"))]
                ),
            }
        )
        # In the conventions this attribute names a prompt template. Here it is the id of the user's prompt.
        attributes.rename({"gen_ai.prompt.name": "prompt_id"})
        self._call(Kind.MODEL, Operation.CHAT, keys=(self.key(self.span.message.span_id),), awaits=Part.REPORT)

    def tool_call(self, given: Value, produced: Value) -> None:
        attributes = self.attributes
        attributes.rename({"gen_ai.tool.call_id": names.TOOL_CALL_ID})
        response = dig(produced, "response")
        reply = dig(next(iter(as_list(dig(response, "responseParts"))), None), "functionResponse", "response")
        result = as_payload(first(as_object(reply), "output", "error") or reply)
        attributes.fill({names.TOOL_ARGUMENTS: as_payload(dig(given, "args")), names.TOOL_RESULT: result})
        # The span's status is OK even when the call failed.
        if dig(response, "data", "exitCode"):
            attributes.fill({names.ERROR_TYPE: "nonzero_exit"})
        elif dig(produced, "status") == "error":
            attributes.fill({names.ERROR_TYPE: as_text(dig(response, "errorType")) or "tool_error"})
        batch = self.key(self.span.message.parent_span_id, attributes.text(names.TOOL_NAME))
        keys = (self.key(attributes.text(names.TOOL_CALL_ID) or self.span.message.span_id), batch)
        fact = self._call(Kind.TOOL, Operation.EXECUTE_TOOL, keys=keys, by_order=True, awaits=Part.REPORT)
        hash_payloads(fact, attributes, self.key)
        fact.result = None if result is None else self.key(comparable(_PROCESS_IDS.sub("", result)))

    def agent_call(self, given: Value, produced: Value) -> None:
        task = as_payload(dig(given, "prompt") or given)
        self.attributes.fill({names.INPUT_MESSAGES: messages.input_messages(task)})
        self._call(Kind.TURN, Operation.INVOKE_AGENT, subagent=True)

    def _call(self, kind: Kind, operation: Operation, **fields: Any) -> Fact:
        self.attributes[names.OPERATION] = operation
        start = self.span.message.start_time_unix_nano
        return self.add(kind, start=start, failed=has_failed(self.span), brings=Part.SPAN, moves_to_turn=True, **fields)


def _instructions(value: Value) -> str | None:
    parsed = from_json(value)
    return None if parsed is value else messages.system_instructions(dig(parsed, "parts") or parsed)


_SPANS: dict[str, Callable[[NativeSpan, Value, Value], None]] = {
    describe.__name__: describe for describe in (NativeSpan.llm_call, NativeSpan.tool_call, NativeSpan.agent_call)
}
