"""Removes the classes of content that the user does not want stored."""

import re
from collections.abc import Iterable
from typing import Any, cast

from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR

from ...collector.agents import names
from ...collector.agents.hashing import Hasher
from ...collector.model.attributes import Attributes, from_json, read_value, stringify, to_json, write_value
from ...collector.model.records import EventRecord, Payload, Record, SpanRecord
from . import reasoning
from .config import RedactConfig, is_essential, wildcards
from .places import inner_attributes
from .reasoning import NOT_STORED
from .safe import is_safe, safe_name

_MESSAGE_LISTS = (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES, names.SYSTEM_INSTRUCTIONS)
_TOOL_KEYS = (
    names.TOOL_ARGUMENTS,
    names.TOOL_RESULT,
    names.TOOL_DEFINITIONS,
    "gen_ai.tool.description",
    "gen_ai.retrieval.documents",
    "gen_ai.retrieval.query.text",
)
_ERROR_KEYS = (names.ERROR_MESSAGE, "exception.message", "exception.stacktrace", "otel.status_description")
_ABOUT_AN_ERROR = re.compile("error|exception|failure|stack|traceback", re.IGNORECASE)
_IS_AN_ERROR = re.compile(
    r"(?:error|exception|status)[._]?(?:message|description)$|(?:error|stack.?trace)$", re.IGNORECASE
)
_OLDER_COPIES = {"gen_ai.prompt": Payload.MESSAGES, "gen_ai.completion": Payload.MESSAGES}
_PART_LABELS = ("type", "id", "name")
_COMMAND_LINE = ("process.command_args", "process.command_line")
# For the records of a runtime that no adapter knows. It is looked for in the scope's name and in the keys.
_SIGN_OF_AN_AGENT = re.compile(
    r"(?<![a-z])(?:gen_?ai|llm|ai|mcp|(?<!user[_.-])agents?|tool|prompt|completion|session.id)(?![a-z])|(?:in|out)put\.value"
    "|openai|anthropic|lang(?:chain|graph|fuse|smith)|openinference|traceloop|mlflow|genkit",
    re.IGNORECASE,
)
_MOST_SERVICES = 10_000


class ContentFilter:
    def __init__(self, config: RedactConfig, hasher: Hasher) -> None:
        self._store = store = config.store
        self._hasher = hasher
        keys = config.keys
        self._is_chosen = wildcards((*store.keep, *keys.pseudonymize, *keys.ignore, *(keys.allow or ()))).fullmatch
        self._keeps_only_safe = not (store.messages and store.tools)
        self._agent_services: set[bytes] = set()
        self._unwanted_keys = [
            *(() if store.messages else _MESSAGE_LISTS),
            *(() if store.tools else _TOOL_KEYS),
            *(() if store.errors else _ERROR_KEYS),
        ]
        self.concerns_all = not (store.messages and store.tools and store.errors and store.bodies)
        """Whether every record must be opened."""
        self.alerts = [] if store.reasoning else [reasoning.ALERT]
        """Triggers for the serialized records that may hold unwanted content."""

    def concerns(self, record: Record) -> bool:
        """Whether it may hold unwanted content that no trigger would show."""
        return not self._store.reasoning and Payload.REASONING in (record.payloads or {}).values()

    def note_agents(self, records: Iterable[Record]) -> None:
        """Call it with each batch first. Once a service has shown an agent's record, all its records count as such."""
        for record in records if self._keeps_only_safe else ():
            if not self._is_an_agent_s(record) and (
                record.source or _SIGN_OF_AN_AGENT.search(" ".join((record.scope.name, *record.attributes)))
            ):
                self._agent_services.add(self._service(record))

    def apply(self, record: Record) -> None:
        copies = _OLDER_COPIES | record.payloads if record.payloads else _OLDER_COPIES
        self._filter(record.attributes, copies)
        if isinstance(record, SpanRecord):
            for part in (*record.message.events, *record.message.links):
                self._filter(Attributes(part.attributes), copies)
            if not self._store.errors and record.message.status.message:
                record.message.status.message = ""
        elif isinstance(record, EventRecord) and (
            not self._store.bodies or ("" in copies and self._is_unwanted(copies[""], record.message.body))
        ):
            record.message.ClearField("body")
        if self._keeps_only_safe and self._is_an_agent_s(record):
            self._keep_only_safe(record, copies)

    def _service(self, record: Record) -> bytes:
        return self._hasher.key(record.resource.attributes.text(names.SERVICE_NAME))

    def _is_an_agent_s(self, record: Record) -> bool:
        """With too many services to remember, every record is taken for one."""
        return len(self._agent_services) >= _MOST_SERVICES or self._service(record) in self._agent_services

    def _keep_only_safe(self, record: Record, copies: dict[str, Payload]) -> None:
        """What is of no known class could be of either, so it goes unless it is known to be safe."""
        record.resource.attributes.remove(_COMMAND_LINE)  # A prompt is often an argument.
        record.attributes.remove(self._unknown(record.attributes, copies))
        for pairs, tells_series_apart in inner_attributes(record):
            attributes = Attributes(pairs)
            unknown = self._unknown(attributes, copies)
            if tells_series_apart:
                attributes.update(
                    {key: self._hasher.pseudonym("id", stringify(attributes.get(key))) for key in unknown}
                )
            else:
                attributes.remove(unknown)
        safe = [value for key, value in record.attributes.items() if is_safe(key, value)]
        if isinstance(record, SpanRecord):
            for named in (record.message, *record.message.events):
                named.name = safe_name(named.name, safe)
        elif isinstance(record, EventRecord):
            log = record.message
            log.event_name = safe_name(log.event_name, ())
            name, body = log.event_name or record.attributes.text("event.name"), log.body.string_value
            is_its_name = bool(name) and name in (body, body.partition(".")[2])
            is_an_error = self._store.errors and log.severity_number >= SEVERITY_NUMBER_ERROR
            if not (is_its_name or is_an_error or "" in copies or name == names.HEALTH_EVENT):
                log.ClearField("body")

    def _unknown(self, attributes: Attributes, copies: dict[str, Payload]) -> list[str]:
        """The keys that are neither safe, nor chosen by the user, nor of a class that is stored."""
        return [
            key
            for key, value in attributes.items()
            if not (is_safe(key, value) or key in copies or key in _MESSAGE_LISTS or key in _TOOL_KEYS)
            and not (self._is_chosen(key) or (self._store.errors and _IS_AN_ERROR.search(key)))
        ]

    def _filter(self, attributes: Attributes, copies: dict[str, Payload]) -> None:
        unwanted = [key for key in self._unwanted_keys if key in attributes]
        own_copies = (attributes.keys() & copies.keys()).difference(_MESSAGE_LISTS)
        unwanted += [key for key in own_copies if self._is_unwanted(copies[key], attributes.message(key))]
        for key in _MESSAGE_LISTS if self._store.messages else ():
            if key in attributes and self._has_unwanted_parts(text := _as_text(attributes.message(key))):
                # A copy that is spread over many keys may not say which of them holds such a part.
                unwanted += [copy for copy in own_copies if copies[copy] is Payload.MESSAGES]
                if not self._edit(attributes.message(key), text):
                    unwanted.append(key)
        if not self._store.errors:
            # Runtimes keep copies under keys of their own. A code or a type is one word, and stays.
            about_errors = (key for key in attributes if _ABOUT_AN_ERROR.search(key) and not is_essential(key))
            unwanted += [key for key in about_errors if " " in _as_text(attributes.message(key))]
        if unwanted:
            attributes.remove(set(unwanted))

    def _is_unwanted(self, payload: Payload, value: AnyValue) -> bool:
        """A source's copy of the messages has a shape of its own, so it goes whole if it may hold unwanted parts."""
        store = self._store
        if payload is Payload.MESSAGES:
            return not store.messages or self._has_unwanted_parts(_as_text(value))
        return not (store.tools if payload is Payload.TOOLS else store.reasoning)

    def _has_unwanted_parts(self, messages: str) -> bool:
        return not self._store.tools or (not self._store.reasoning and reasoning.may_be_in(messages))

    def _edit(self, value: AnyValue, text: str) -> bool:
        """Take the unwanted parts out of a conventional list. False if it cannot be read, and so must go whole."""
        items = from_json(text)
        if not isinstance(items, list):
            # Instructions are often plain text.
            return not text.lstrip().startswith(("[", "{"))
        kept = self._parts(cast("list[Any]", items))
        write_value(value, to_json(kept) if value.HasField("string_value") else kept)
        return True

    def _parts(self, items: list[Any], role: object = None) -> list[Any]:
        """Messages and their parts are edited alike, since instructions are a list of parts alone."""
        kept: list[Any] = []
        for item in items:
            if isinstance(item, dict):
                item = cast("dict[str, Any]", item)
                if not self._store.reasoning:
                    if reasoning.is_part(item):
                        continue
                    item = reasoning.removed_from(item)
                if not self._store.tools:
                    item = _without_tool_payloads(item, item.get("role", role))
                for key in ("parts", "content"):
                    if isinstance(item.get(key), list):
                        item[key] = self._parts(item[key], item.get("role", role))
            kept.append(item)
        return kept


def _as_text(value: AnyValue) -> str:
    return value.string_value or to_json(read_value(value))


def _without_tool_payloads(item: dict[str, Any], role: object) -> dict[str, Any]:
    """What the schema requires of a part stays, with a note in place of the payload."""
    kind = str(item.get("type", ""))
    labels = {key: item[key] for key in _PART_LABELS if key in item}
    if kind == "tool_call_response":
        return labels | {"response": NOT_STORED}
    if kind in ("server_tool_call", "server_tool_call_response"):
        return labels | {kind: {"type": NOT_STORED}}
    if "tool" in kind or "function" in kind:
        return labels
    if role in ("tool", "function") and "parts" not in item:
        return ({"role": role} if "role" in item else {"type": "text"}) | {"content": NOT_STORED}
    return {key: value for key, value in item.items() if key not in ("tool_calls", "function_call")}
