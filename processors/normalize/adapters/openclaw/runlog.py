"""What the transcript and the trajectory share: the messages of a session, as events.

Both may be followed at once. A message has the same id in either, so its second record is a duplicate. The
trajectory also has lines of its own for a tool call, with other times (`openclaw/2026.9.6-tools.trajectory`).
"""

from collections.abc import Mapping
from typing import TypeAlias

from .....collector.agents import names
from .....collector.agents.facts import Dependency, Fact, Kind, Part, Role
from .....collector.agents.health.results import comparable
from .....collector.model.attributes import Value, as_number
from .....collector.model.records import RawRecord, Record
from .....collector.model.times import parse_time
from ... import messages
from ...adapter import Adapter, Arrival, required
from ...sessions import SessionRecord
from ...spans import conform_attributes, hash_payloads
from ...values import as_count, as_list, as_object, as_payload, as_text, dig

SERVICE = "openclaw"

Line: TypeAlias = Mapping[str, Value]

_FAILED = ("error", "failed", "timeout", "forbidden", "blocked")
_AWAITS_APPROVAL = "approval-pending"


def time_of(line: Line, field: str) -> int:
    return required(field, line.get(field), parse_time)


def time_within(message: Line, otherwise: int) -> int:
    try:
        return min(parse_time(message.get("timestamp")), otherwise)
    except ValueError:
        return otherwise


class RunLog:
    """Collects the events that replace one line."""

    def __init__(self, raw: RawRecord, adapter: Adapter, arrival: Arrival, session: str, agent: str) -> None:
        self._raw = raw
        self._adapter = adapter
        self._arrival = arrival
        self._session = session
        self._agent = agent
        self.key = adapter.key
        self.records: list[Record] = []

    def event(self, name: str, time: int, attributes: Line | None = None) -> SessionRecord:
        record = self._arrival.new_event(f"{SERVICE}.{name}", time, self._raw, service=SERVICE, scope=SERVICE)
        record.attributes.update({names.AGENT_NAME: self._agent, names.AGENT_ID: self._agent, **(attributes or {})})
        conform_attributes(record.attributes)
        self.records.append(record)
        return SessionRecord(record, self._adapter, self._session)

    def finish(self) -> list[Record]:
        for record in self.records:
            if not record.facts:
                SessionRecord(record, self._adapter, self._session).add(Kind.CONTACT)
            for fact in record.facts:
                # A transcript names its agent only by its path, which a copy has lost.
                fact.provisional_name = not self._agent
                fact.two_feeds = True
        return self.records

    def reply(self, message: Line, end: int) -> None:
        """An assistant's message: a model call, and either the tool calls that it asks for or the turn's end."""
        if message.get("provider") == SERVICE:
            # The gateway's own note of what it delivered.
            self.event("message", end)
            return
        reason, start = as_text(message.get("stopReason")), time_within(message, end)
        content = as_list(message.get("content")) or as_text(message.get("content"))
        failed = reason == "error"
        event = self.event(
            "model.call",
            end,
            {
                names.PROVIDER: as_text(message.get("provider")),
                names.REQUEST_MODEL: as_text(message.get("model")),
                names.RESPONSE_MODEL: as_text(message.get("responseModel")),
                names.RESPONSE_ID: as_text(message.get("responseId")),
                names.FINISH_REASONS: [reason] if reason else None,
                names.OUTPUT_MESSAGES: messages.output_messages({"content": content}, reason) if content else None,
                **usage_of(as_object(message.get("usage"))),
                **(_model_error(message) if failed else {}),
            },
        )
        call = self.key(Kind.MODEL, message.get("timestamp") or end, message.get("responseId"))
        event.add(Kind.MODEL, start=start, id=call, keys=(call,), role=Role.BUILDS, failed=failed)
        asked = [part for part in map(as_object, as_list(content)) if part.get("type") == "toolCall"]
        if failed:
            # OpenClaw may still retry, or try another model.
            event.add(Kind.TURN_END, role=Role.ADDS, failed=True, outcome_implied=True)
        elif reason == "aborted" or not asked:
            event.add(Kind.TURN_END, role=Role.BUILDS, inferred=reason == "aborted")
        else:
            for part in asked:
                self.tool_call(part.get("id"), part.get("name"), part.get("arguments"), end, message)

    def tool_call(self, call_id: Value, tool: Value, arguments: Value, time: int, message: Line | None = None) -> None:
        named = {names.TOOL_NAME: as_text(tool), names.TOOL_CALL_ID: as_text(call_id)}
        event = self.event("tool.call", time, {**named, names.TOOL_ARGUMENTS: as_payload(arguments)})
        if call_id:
            fact = event.add(Kind.TOOL, 0, role=Role.ADDS, announces=True)
            self._identify(fact, call_id, message)
            hash_payloads(fact, event.attributes, self.key)

    def tool_result(
        self, call_id: Value, tool: Value, result: Line, time: int, message: Line | None = None, *, failed: bool
    ) -> None:
        details = as_object(result.get("details"))
        status, exited = details.get("status"), as_number(details.get("exitCode"))
        texts = (as_text(dig(part, "text")) for part in as_list(result.get("content")))
        text = as_text(result.get("content")) or "\n".join(filter(None, texts))
        named = {names.TOOL_NAME: as_text(tool), names.TOOL_CALL_ID: as_text(call_id)}
        event = self.event("tool.result", time, {**named, names.TOOL_RESULT: text})
        # `isError` is false after a non-zero exit, and in 2026.4.27 also after an exception (`openclaw/*-tools`).
        fact = event.add(Kind.TOOL, role=Role.BUILDS, failed=failed or status in _FAILED or bool(exited))
        if call_id:
            self._identify(fact, call_id, message)
        if fact.failed:
            error = {names.ERROR_MESSAGE: as_text(details.get("error"))}
            event.attributes.update({names.ERROR_TYPE: "nonzero_exit" if exited else "tool_error", **error})
        # Polling a running command is not a loop, and images cannot be compared.
        if status != "running" and all(dig(part, "type") == "text" for part in as_list(result.get("content"))):
            fact.result = self.key(comparable(text))
        if status == _AWAITS_APPROVAL:
            event.add(Kind.WAIT, dependency=Dependency.APPROVAL)

    def result_message(self, message: Line, end: int) -> None:
        failed = message.get("isError") is True
        self.tool_result(message.get("toolCallId"), message.get("toolName"), message, end, message, failed=failed)

    def prompt(self, content: Value, time: int, role: Role, feed: Part, more: Line | None = None) -> None:
        given = messages.input_messages({"role": "user", "content": content}) if content else None
        event = self.event("prompt", time, {names.INPUT_MESSAGES: given, **(more or {})})
        event.add(Kind.TURN_START, id=self.key(feed, time, content), role=role, brings=feed)

    def _identify(self, fact: Fact, call_id: Value, message: Line | None) -> None:
        """Some providers reuse tool call ids, so the time is part of a record's identity."""
        fact.brings = Part.REPORT if message is None else Part.OUTPUT
        fact.id = self.key(fact.role, call_id, fact.time if message is None else message.get("timestamp"))
        fact.keys = (self.key(call_id),)


def usage_of(usage: Line) -> dict[str, Value]:
    """Its `input` leaves out cached tokens, and its cost is 0 for a model whose price it does not know."""
    uncached, read, written = (as_count(usage.get(key)) for key in ("input", "cacheRead", "cacheWrite"))
    return {
        names.INPUT_TOKENS: None if uncached is None else uncached + (read or 0) + (written or 0),
        names.OUTPUT_TOKENS: as_count(usage.get("output")),
        names.CACHE_READ_TOKENS: read,
        names.CACHE_CREATION_TOKENS: written,
        names.REASONING_TOKENS: as_count(usage.get("reasoningTokens")),
        names.COST: as_number(dig(usage.get("cost"), "total")) or None,
    }


def _model_error(message: Line) -> dict[str, Value]:
    text = as_text(message.get("errorMessage"))
    status = text.partition(" ")[0]
    code = as_text(message.get("errorCode")) or (status if len(status) == 3 and status.isdigit() else "")
    return {names.ERROR_TYPE: code or as_text(message.get("errorType")), names.ERROR_MESSAGE: text}
