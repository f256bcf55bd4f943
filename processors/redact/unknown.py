"""Removes text of no known class from an agent's records, while messages or tool content are not to be stored."""

import re
from collections.abc import Collection, Iterable
from enum import Enum
from functools import lru_cache

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR

from ...collector.agents import names
from ...collector.agents.hashing import Hasher
from ...collector.model.attributes import Attributes, stringify
from ...collector.model.records import EventRecord, Record, SpanRecord
from .config import RedactConfig, is_essential, wildcards
from .places import inner_attributes
from .reasoning import NOT_STORED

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

# What health reads, the words of its own records, and who ran the agent.
_KNOWN_KEYS = frozenset({names.WAIT_REASON, names.WAIT_OWNER, names.OUTCOME_EVIDENCE, *names.WHO})
_KNOWN_PREFIXES = ("agent.health.", "agent.finding.", "vcs.")

# The rest is judged by the words of the key, so that it holds for keys that no adapter has seen.
_NAMED_THINGS = (
    "agent|app|client|collection|command|environment|evaluation|event|function|hook|host|method|model|module|node|operation"
    "|plugin|prompt|protocol|provider|scope|sdk|server|service|skill|subagent|system|thread|tool|workflow"
)
_LABEL_KEY = re.compile(
    r"(?:^|_)(?:ids?|uuid|hash|fingerprint|type|kind|class|category|role|version|model|provider|system|tier|speed|effort"
    r"|status|state|outcome|decision|level|mode|policy|phase|stage|source|origin|initiator|trigger|channel|op|operation"
    r"|method|route|scheme|transport|protocol|api|modality|language|timestamp|time|namespace|team|tenant|env|environment"
    r"|region|entrypoint|hook_event|score_label|(?:finish|stop)_reasons?|(?:server|peer)_address"
    rf"|(?:{_NAMED_THINGS})_name)$"
)
_MEASURE_KEY = re.compile(
    r"(?:^|_)(?:tokens?|token_count_\w+|count|length|size|bytes|ms|duration|cost|usd|attempt|sequence|port"
    r"|(?:status|exit|error)_code)$"
)
# In `tool.arguments.order_id` or `output.status`, the last word is the content's own.
_INSIDE_CONTENT = re.compile(
    r"(?:^|[.:])(?:[a-z]+_)*(?:args|arguments|param(?:eter)?s|inputs?|outputs?|results?|variables?|body|payload|data"
    r"|content|messages|documents|records|state)[.:](?!(?:mime_)?type$)",
    re.IGNORECASE,
)
_BETWEEN_WORDS = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z])(?=[A-Z])")
_LABEL = re.compile(r"[\w.:/@#+\[\]{}<>-]{0,128}", re.ASCII)
_NUMBER = re.compile(r"-?\d{1,20}(?:\.\d{1,20})?", re.ASCII)
_NO_CONTENT = re.compile(r"true|false|\[[a-z][a-z0-9_]*:[0-9a-f]{8}\]|", re.IGNORECASE)
_CODE = re.compile(r"[A-Z]{2,8}|(?i:step|turn|event)|.*(?:[A-Za-z][._/][A-Za-z]|[a-z][A-Z]).*")
_LONGEST_KEY = 200


class _Holds(Enum):
    ANYTHING_SAFE = 1
    LABEL = 2
    MEASURE = 3
    UNKNOWN = 4
    CONTENT = 5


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
                named.name = _safe_name(named.name, record.attributes)
        elif isinstance(record, EventRecord):
            record.message.event_name = _safe_name(record.message.event_name, record.attributes)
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
                _is_safe(key, attributes) or self._is_chosen(key) or (self._keeps_errors and _IS_AN_ERROR.search(key))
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


def _is_safe(key: str, attributes: Attributes) -> bool:
    """Numbers and flags are safe outside content. Text is safe only as one word, under a key that names a label."""
    holds = _holds(key) if len(key) <= _LONGEST_KEY else _Holds.CONTENT
    if holds is _Holds.ANYTHING_SAFE or holds is _Holds.CONTENT:
        return holds is _Holds.ANYTHING_SAFE
    value = attributes.get(key)
    if isinstance(value, str):
        form = {_Holds.LABEL: _LABEL, _Holds.MEASURE: _NUMBER}.get(holds, _NO_CONTENT)
        return bool(form.fullmatch(value) or _NO_CONTENT.fullmatch(value))
    if isinstance(value, list):
        return holds is _Holds.LABEL and all(isinstance(item, str) and _LABEL.fullmatch(item) for item in value)
    return value is None or isinstance(value, int | float)


def _safe_name(name: str, attributes: Attributes) -> str:
    """A span's or an event's name, up to its first word that could be content. Safe attributes' values are none."""
    if _LABEL.fullmatch(name):
        return name
    known = {word for key in attributes if _is_safe(key, attributes) for word in attributes.text(key).split()}
    words = name.split()
    for position, word in enumerate(words):
        is_code = position == 0 and _LABEL.fullmatch(word) and _CODE.fullmatch(word)
        if not (is_code or word in known or (len(word) < 4 and word.isdigit())):
            return " ".join([*words[:position], NOT_STORED])
    return name


@lru_cache(maxsize=8192)
def _holds(key: str) -> _Holds:
    if is_essential(key) or key in _KNOWN_KEYS or key.startswith(_KNOWN_PREFIXES):
        return _Holds.ANYTHING_SAFE
    if _INSIDE_CONTENT.search(key):
        return _Holds.CONTENT
    words = _BETWEEN_WORDS.sub("_", key).lower()
    if _MEASURE_KEY.search(words):
        return _Holds.MEASURE
    return _Holds.LABEL if _LABEL_KEY.search(words) else _Holds.UNKNOWN
