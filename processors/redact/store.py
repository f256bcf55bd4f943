"""Removes the classes of content that the user does not want stored."""

import re
from typing import Any, cast

from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from ...collector.agents import names
from ...collector.agents.hashing import Hasher
from ...collector.model.attributes import Attributes, from_json, read_utf8, read_value, to_json, write_value
from ...collector.model.records import EventRecord, Payload, Record, SpanRecord
from . import reasoning
from .config import RedactConfig, is_essential
from .reasoning import NOT_STORED
from .unknown import UnknownContent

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
_OLDER_COPIES = {"gen_ai.prompt": Payload.MESSAGES, "gen_ai.completion": Payload.MESSAGES}
_PART_LABELS = ("type", "id", "name")


class ContentFilter:
    def __init__(self, config: RedactConfig, hasher: Hasher) -> None:
        self._store = store = config.store
        self.unknown = UnknownContent(config, hasher, known=(*_MESSAGE_LISTS, *_TOOL_KEYS))
        self._unwanted_keys = [
            *(() if store.messages else _MESSAGE_LISTS),
            *(() if store.tools else _TOOL_KEYS),
            *(() if store.errors else _ERROR_KEYS),
        ]
        self.concerns_all = not (store.messages and store.tools and store.errors and store.bodies)
        """Whether every record must be opened."""

    def concerns(self, record: Record) -> bool:
        """Whether it may hold reasoning that only its adapter knows for such."""
        if self._store.reasoning or not record.payloads:
            return False
        if isinstance(record, SpanRecord) and (record.message.events or record.message.links):
            return Payload.REASONING in record.payloads.values()
        return Payload.REASONING in map(record.payloads.get, ("", *record.attributes.keys()))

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
        self.unknown.apply(record, copies.keys())

    def _filter(self, attributes: Attributes, copies: dict[str, Payload]) -> None:
        keys = attributes.keys()
        unwanted = [key for key in self._unwanted_keys if key in keys]
        own_copies = (keys & copies.keys()).difference(_MESSAGE_LISTS)
        unwanted += [key for key in own_copies if self._is_unwanted(copies[key], attributes.message(key))]
        for key in _MESSAGE_LISTS if self._store.messages else ():
            if key in keys and self._has_unwanted_parts(attributes.message(key)):
                # A copy that is spread over many keys may not say which of them holds such a part.
                unwanted += [copy for copy in own_copies if copies[copy] is Payload.MESSAGES]
                if not self._edit(attributes.message(key)):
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
            return not store.messages or self._has_unwanted_parts(value)
        return not (store.tools if payload is Payload.TOOLS else store.reasoning)

    def _has_unwanted_parts(self, messages: AnyValue) -> bool:
        if not self._store.tools:
            return True
        return not self._store.reasoning and reasoning.may_be_in(read_utf8(messages) or _as_text(messages).encode())

    def _edit(self, value: AnyValue) -> bool:
        """Take the unwanted parts out of a conventional list. False if it cannot be read, and so must go whole."""
        items = from_json(text := _as_text(value))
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
