"""Removes text of no known class from an agent's records, while messages or tool content are not to be stored."""

import re
from collections.abc import Collection, Iterable

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR

from ...collector.agents import names
from ...collector.agents.hashing import Hasher
from ...collector.model.attributes import Attributes, stringify
from ...collector.model.records import EventRecord, Record, SpanRecord
from .config import RedactConfig, wildcards
from .places import inner_attributes
from .safe import is_safe, safe_name

_IS_AN_ERROR = re.compile(
    r"(?:error|exception|status)[._]?(?:message|description)$|(?:error|stack.?trace)$", re.IGNORECASE
)
_COMMAND_LINE = ("process.command_args", "process.command_line")
# For the records of a runtime that no adapter knows. It is looked for in the scope's name and in the keys.
_SIGN_OF_AN_AGENT = re.compile(
    r"(?<![a-z])(?:gen_?ai|llm|ai|mcp|(?<!user[_.-])agents?|tool|prompt|completion|session.id)(?![a-z])|(?:in|out)put\.value"
    "|openai|anthropic|lang(?:chain|graph|fuse|smith)|openinference|traceloop|mlflow|genkit",
    re.IGNORECASE,
)
_MOST_SERVICES = 10_000
_LONGEST_SERVICE = 256


class UnknownContent:
    def __init__(self, config: RedactConfig, hasher: Hasher, known: Collection[str]) -> None:
        """`known` are the keys whose class is known, and which the caller has dealt with."""
        store, keys = config.store, config.keys
        self._is_on = not (store.messages and store.tools)
        self._keeps_errors = store.errors
        self._hasher = hasher
        self._kept = set(known)
        self._is_chosen = wildcards((*store.keep, *keys.pseudonymize, *keys.ignore, *(keys.allow or ()))).fullmatch
        self._agent_services: set[str] = set()

    def keep(self, keys: Iterable[str]) -> None:
        self._kept.update(keys)

    def note_agents(self, records: Iterable[Record]) -> None:
        """Call it with each batch first. Once a service has shown an agent's record, all its records count as such."""
        for record in records if self._is_on else ():
            if not self._is_an_agent_s(record) and (
                record.source or _SIGN_OF_AN_AGENT.search(" ".join((record.scope.name, *record.attributes)))
            ):
                self._agent_services.add(_service(record))

    def apply(self, record: Record, declared: Collection[str]) -> None:
        """`declared` are more keys of a known class, on this record alone. The key `""` is a log's body."""
        if not (self._is_on and self._is_an_agent_s(record)):
            return
        record.resource.attributes.remove(_COMMAND_LINE)  # A prompt is often an argument.
        record.attributes.remove(self._unknown(record.attributes, declared))
        for pairs, tells_series_apart in inner_attributes(record):
            attributes = Attributes(pairs)
            unknown = self._unknown(attributes, declared)
            if tells_series_apart:
                for key in unknown:
                    attributes[key] = self._hasher.pseudonym("id", stringify(attributes.get(key)))
            else:
                attributes.remove(unknown)
        if isinstance(record, SpanRecord):
            for named in (record.message, *record.message.events):
                named.name = safe_name(named.name, record.attributes)
        elif isinstance(record, EventRecord):
            record.message.event_name = safe_name(record.message.event_name, record.attributes)
            if "" not in declared and not self._keeps_body(record):
                record.message.ClearField("body")

    def _is_an_agent_s(self, record: Record) -> bool:
        """With too many services to remember, every record is taken for one."""
        return len(self._agent_services) >= _MOST_SERVICES or _service(record) in self._agent_services

    def _unknown(self, attributes: Attributes, declared: Collection[str]) -> list[str]:
        others = (key for key in attributes if key not in self._kept and key not in declared)
        return [
            key
            for key in others
            if not (
                is_safe(key, attributes) or self._is_chosen(key) or (self._keeps_errors and _IS_AN_ERROR.search(key))
            )
        ]

    def _keeps_body(self, event: EventRecord) -> bool:
        log = event.message
        name, body = log.event_name or event.attributes.text("event.name"), log.body.string_value
        is_its_name = bool(name) and name in (body, body.partition(".")[2])
        is_an_error = self._keeps_errors and log.severity_number >= SEVERITY_NUMBER_ERROR
        return is_its_name or is_an_error or name in (names.HEALTH_EVENT, names.FINDING_EVENT)


def _service(record: Record) -> str:
    return record.resource.attributes.text(names.SERVICE_NAME)[:_LONGEST_SERVICE]
