"""Gemini CLI's log events (`gemini-cli/edit-default`).

A reply's event has no trace id, and a tool call's has no call id. They are joined to their calls by token counts, tool
names and order.
"""

from collections.abc import Callable

from .....collector.agents import names
from .....collector.agents.facts import Decision, Fact, Kind, Part, Role
from .....collector.agents.hashing import Key
from .....collector.agents.names import Operation
from .....collector.model.attributes import Value, from_json
from .....collector.model.records import EventRecord, Payload
from ... import messages
from ...adapter import Adapter, declare_payloads
from ...sessions import SessionRecord
from ...spans import conform_attributes, hash_payloads
from ...values import as_list, as_object, as_payload, as_text, dig
from .replies import is_answer, joined

_PROVIDERS = {"vertex-ai": "gcp.vertex_ai", "gemini-api-key": "gcp.gemini"}
_PAYLOADS = {
    "metadata": Payload.TOOLS,
    "args": Payload.TOOLS,
    **dict.fromkeys(("hook_input", "hook_output", "stdout", "stderr", "user_prompt"), Payload.MESSAGES),
    # The model router's summary of the prompt.
    "reasoning": Payload.MESSAGES,
}


class Event(SessionRecord):
    def __init__(self, record: EventRecord, adapter: Adapter, session: str) -> None:
        super().__init__(record, adapter, session)
        self.span_id = record.message.span_id

    def normalize(self) -> None:
        attributes = self.attributes
        attributes.remove([key for key in attributes if attributes.message(key).WhichOneof("value") is None])
        declare_payloads(self.record, _PAYLOADS)
        name = attributes.text("event.name")
        if describe := _EVENTS.get(name):
            describe(self)
        if self.record.facts:
            self.record.facts[0].id = self._id()
        else:
            self.add(Kind.CONTACT)

    def config(self) -> None:
        if self.attributes.text("approval_mode") == "yolo":
            self.attributes[names.PERMISSIONS_BYPASSED] = True

    def user_prompt(self) -> None:
        self.attributes.update({names.INPUT_MESSAGES: messages.input_messages(self._take("prompt"))})
        self.add(Kind.TURN_START, role=Role.BUILDS, moves_to_turn=True)

    def api_request(self) -> None:
        history = messages.input_messages(from_json(self._take("request_text")))
        self.attributes.update({names.INPUT_MESSAGES: history})
        fact = self.add(Kind.MODEL, role=Role.ADDS, keys=self._request_keys(), by_order=True, announces=True)
        fact.brings, fact.awaits = Part.INPUT, Part.SPAN if self.span_id else Part.NONE

    def api_response(self) -> None:
        attributes, count = self.attributes, self.attributes.integer
        given, produced, thought = (
            count("input_token_count"),
            count("output_token_count"),
            count("thoughts_token_count"),
        )
        reply = from_json(self._take("response_text"))
        candidates = (as_list(dig(chunk, "candidates")) for chunk in as_list(reply) or [reply])
        parts = joined(dig(each[0], "content") for each in candidates if each)
        reason = next(map(as_text, reversed(as_list(attributes.get("finish_reasons")))), "")
        attributes.fill(
            {
                # The input count includes cached tokens, but not what the API's own tools added.
                names.INPUT_TOKENS: None if given is None else given + (count("tool_token_count") or 0),
                names.OUTPUT_TOKENS: None if produced is None else produced + (thought or 0),
                names.CACHE_READ_TOKENS: count("cached_content_token_count"),
                names.REASONING_TOKENS: thought,
                names.OUTPUT_MESSAGES: messages.output_messages({"parts": parts}, reason) if parts else None,
            }
        )
        fact = self._model_call(self.key(given or 0, produced or 0))
        if not fact.aside and not fact.subagent and is_answer(parts):
            self.add(Kind.TURN_END, role=Role.ADDS, moves_to_turn=True, outcome_implied=True)

    def api_error(self) -> None:
        if status := self.attributes.integer("status_code"):
            self.attributes[names.ERROR_TYPE] = str(status)
        self._model_call(self.key(0, 0)).failed = True

    def details(self) -> None:
        """It follows each of the three events above. It repeats their messages, and adds settings and instructions."""
        attributes = self.attributes
        if not self.adapter.config.keep_original:
            attributes.remove((names.INPUT_MESSAGES, names.OUTPUT_MESSAGES))
        if names.RESPONSE_MODEL in attributes:
            counts = (attributes.integer(key) or 0 for key in (names.INPUT_TOKENS, names.OUTPUT_TOKENS))
            self.add(Kind.MODEL, role=Role.ADDS, keys=(self.key(*counts),), by_order=True, brings=Part.OUTPUT)
        elif not self.adapter.config.keep_original:
            attributes.remove((names.SYSTEM_INSTRUCTIONS,))
        conform_attributes(attributes)

    def tool_call(self) -> None:
        attributes = self.attributes
        tool, arguments = attributes.text("function_name"), from_json(self._take("function_args", Payload.TOOLS))
        attributes.fill({names.TOOL_NAME: tool, names.TOOL_ARGUMENTS: as_payload(arguments)})
        attributes.fill({names.MCP_SERVER: attributes.text("mcp_server_name")})
        rejected = attributes.text("decision") == "reject"
        denied = rejected or attributes.text("error_type") == "policy_violation"
        exited = as_object(attributes.json("metadata")).get("exitCode")
        failed = denied or bool(exited) or attributes.flag("success") is False
        if denied:
            # The decision is `accept` also when nobody was asked, so only a refusal is reported as an approval.
            keys = (self._id(),)
            self.add_approval(Decision.DENIED, keys[0], asked=rejected)
            attributes[names.ERROR_TYPE] = "denied"
            fact = self.add_call(Kind.TOOL, keys=keys, decision=Decision.DENIED)
        else:
            # The event names the span around all tool calls of one reply, which is the parent of this call's span.
            fact = self.add_call(Kind.TOOL, keys=(self.key(self.span_id, tool),), by_order=True, brings=Part.REPORT)
            fact.awaits = Part.SPAN if self.span_id else Part.NONE
        hash_payloads(fact, attributes, self.key)
        if failed:
            attributes.fill({names.ERROR_TYPE: "nonzero_exit" if exited else attributes.text("error_type")})
            fact.failed = True
            fact.likeness = self.key(attributes.text(names.ERROR_TYPE), attributes.text("error"))

    def agent_start(self) -> None:
        """The subagent's span has no name. This event, which is sent within that span, has it."""
        self.attributes.update({names.AGENT_NAME: self.attributes.text("agent_name")})
        self.add(Kind.SUBAGENT_NAME, subagent=True)

    def _model_call(self, details: Key) -> Fact:
        attributes = self.attributes
        attributes.fill(
            {
                names.OPERATION: Operation.CHAT,
                names.PROVIDER: _PROVIDERS.get(attributes.text("auth_type"), "gcp.gen_ai"),
                names.REQUEST_MODEL: attributes.text("model"),
            }
        )
        conform_attributes(attributes)
        role = attributes.text("role")
        fact = self.add_call(Kind.MODEL, keys=(*self._request_keys(), details), by_order=True)
        fact.brings, fact.awaits = Part.REPORT | Part.USAGE, Part.OUTPUT
        fact.aside, fact.subagent = role.startswith("utility"), role == "subagent"
        return fact

    def _request_keys(self) -> tuple[Key, ...]:
        asked = self.key(self.attributes.text("prompt_id"), self.attributes.text("role"))
        return (self.key(self.span_id), asked) if self.span_id else (asked,)

    def _take(self, key: str, payload: Payload = Payload.MESSAGES) -> Value:
        return self.adapter.take(self.record, key, payload)

    def _id(self) -> Key:
        """Times are in whole milliseconds, so the time alone does not tell two events apart."""
        keys = ("event.name", "prompt_id", "duration_ms", "content_length", names.TOOL_ARGUMENTS, names.RESPONSE_ID)
        return self.key(self.record.time, self.span_id, *map(self.attributes.get, keys))


_EVENTS: dict[str, Callable[[Event], None]] = {
    "gemini_cli.config": Event.config,
    "gemini_cli.user_prompt": Event.user_prompt,
    "gemini_cli.api_request": Event.api_request,
    "gemini_cli.api_response": Event.api_response,
    "gemini_cli.api_error": Event.api_error,
    "gen_ai.client.inference.operation.details": Event.details,
    "gemini_cli.tool_call": Event.tool_call,
    "gemini_cli.agent.start": Event.agent_start,
}
