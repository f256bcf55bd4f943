"""Applies one mapping: a user's, or the description of a built-in runtime."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from types import ModuleType
from typing import Any

from msgspec.structs import replace
from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR, SEVERITY_NUMBER_INFO

from .....collector.agents import names
from .....collector.agents.conventions import mark_failed
from .....collector.agents.hashing import Hasher
from .....collector.agents.names import Operation
from .....collector.model.attributes import Attributes, Value
from .....collector.model.records import Payload, RawRecord, Record, SpanRecord
from .....collector.plugins.registry import Group, available
from ...adapter import Adapter, Arrival, BadRecordError, declare_payloads
from ...config import NormalizeConfig
from ...cost import reported
from ...exchange import read_request, read_response, read_settings
from ...sessions import set_apart
from ...spans import complete_usage
from ...token_counts import read_usage
from ...values import as_object
from ..events import SIGNALS
from ..genai import GenAI, await_messages
from . import fields
from .built_in import descriptions
from .config import Form, Rule, RuntimeMapping, Source
from .facts import attach_facts
from .fields import FIELDS, TYPES, Reader
from .plans import Plan, Plans
from .subject import BODY, Subject

_ANY_OTHER_LINE = Rule(operation="heartbeat")
# A user's mapping is asked before all adapters, and a description after those that plug-ins bring.
_USERS, _OTHER_LINES, _BUILT_IN = 500, 499, -10
# The fields that hold a whole object, in the order in which they fill in what is still missing.
_OBJECTS: dict[str, Callable[[str, Value], Mapping[str, Value]]] = {
    "usage": lambda _, value: read_usage(value),
    "settings": lambda _, value: read_settings(value),
    "request": read_request,
    "response": read_response,
}


class Mapped(Adapter):
    """A description's module may hold a subclass, which overrides `translate`, `normalize` or `arrange`."""

    name = "mapping"
    priority = _BUILT_IN

    def __init__(self, config: NormalizeConfig, hasher: Hasher, mapping: RuntimeMapping, priority: int | None = None):
        self.name = mapping.name
        super().__init__(config, hasher)
        self.priority = self.priority if priority is None else priority
        self._is_users = priority is not None
        self._hasher = hasher
        self._extends = mapping.extends
        self._plans = _built_in_plans().get(id(mapping)) or Plans(mapping)
        self.known_by = self._plans.known_by
        self.reads_lines = self._plans.reads_lines
        self.general = GenAI(config, hasher)

    @classmethod
    def instances(cls, config: NormalizeConfig, hasher: Hasher) -> Sequence[Adapter]:
        other_lines = [
            replace(mapping, records=(Form.LINES,), rules=(_ANY_OTHER_LINE,))
            for mapping in config.mappings
            if mapping.match and Form.LINES in mapping.records
        ]
        return [
            *(cls(config, hasher, mapping, _USERS) for mapping in config.mappings),
            *(cls(config, hasher, mapping, _OTHER_LINES) for mapping in other_lines),
            *(_class_in(module)(config, hasher, mapping) for mapping, module in descriptions()),
        ]

    @classmethod
    def advice(cls) -> Mapping[str, str]:
        return {mapping.name: mapping.content_advice for mapping, _ in descriptions()}

    def may_know(self, scope: str, texts: Mapping[str, str]) -> bool:
        return self._plans.may_fit(scope, texts)

    def recognizes(self, record: Record) -> bool:
        return self._plans.find(record) is not None

    def normalize(self, record: Record, arrival: Arrival) -> None:
        if plan := self._plans.find(record):
            self._apply(plan, Subject(record), record, arrival, prefix="")

    def read(self, raw: RawRecord, arrival: Arrival) -> list[Record] | None:
        if (plan := self._plans.find(raw)) is None:
            return None
        kind = "event" if plan.rule is _ANY_OTHER_LINE else plan.rule.operation or "event"
        name = ".".join(filter(None, (self.name, kind, plan.rule.stage)))
        event = arrival.new_event(name, raw.arrived, raw, service=self.name, scope="agentcol.mapping")
        event.attributes.update({f"{self.name}.{key}": value for key, value in as_object(raw.value).items()})
        values = self._apply(plan, Subject(raw), event, arrival, prefix=f"{self.name}.")
        event.message.severity_number = SEVERITY_NUMBER_ERROR if "error" in values else SEVERITY_NUMBER_INFO
        return [event]

    def translate(self, span: SpanRecord, arrival: Arrival) -> None:
        """For a subclass. The rule's fields are in the span, which has not yet been conformed or described."""

    @cached_property
    def _extended(self) -> Adapter:
        return available(Group.ADAPTERS)[self._extends].load()(self.config, self._hasher)

    def _apply(self, plan: Plan, subject: Subject, record: Record, arrival: Arrival, prefix: str) -> dict[str, Any]:
        """Returns the fields that the record has."""
        rule = plan.rule
        values = self._values(plan.fields, lambda name, _: FIELDS[name].read, subject)
        own = self._values(plan.attributes, lambda _, source: TYPES[source.type], subject)
        operation = rule.operation or record.attributes.text(names.OPERATION)
        self._move_content(plan, subject, record, operation, prefix)
        record.attributes.update(own)
        if values:
            _write(record.attributes, values, operation)
        record.source = self.source
        if rule.operation == "housekeeping":
            set_apart(record)
        elif isinstance(record, SpanRecord) and rule.operation not in SIGNALS:
            self._span(record, rule, values, arrival)
        elif rule.operation is None and self._extended.recognizes(record):
            self._extended.normalize(record, arrival)
        else:
            attach_facts(record, rule, values, self.key)
        if "id" in values and record.facts:
            record.facts[0].id = self.key(self.name, rule.operation, rule.stage, values["id"])
        return values

    def _values(
        self, sources: dict[str, Source], reader: Callable[[str, Source], Reader], subject: Subject
    ) -> dict[str, Any]:
        """A value that does not fit rejects the record under a user's mapping. A built-in one leaves it out."""
        values: dict[str, Any] = {}
        for name, source in sources.items():
            try:
                if (value := fields.read(name, source, reader(name, source), subject)) is not None:
                    values[name] = value
            except BadRecordError:
                if self._is_users:
                    raise
        return values

    def _span(self, span: SpanRecord, rule: Rule, values: dict[str, Any], arrival: Arrival) -> None:
        attributes, message = span.attributes, span.message
        if rule.operation == "step":
            attributes.remove((names.OPERATION,))
        else:
            attributes.update({names.OPERATION: rule.operation})
        if "error" in values:
            mark_failed(span, values.get("error_type", ""), values["error"])
        if "duration" in values and message.start_time_unix_nano == message.end_time_unix_nano:
            message.start_time_unix_nano = max(message.end_time_unix_nano - values["duration"], 0)
        self.translate(span, arrival)
        if rule.operation is None:
            self._extended.normalize(span, arrival)
        else:
            complete_usage(attributes, attributes.integer("gen_ai.usage.total_tokens"))
            self.general.finish(span)
        for fact in span.facts:
            fact.expects_twin |= rule.awaits == "parent"
            if rule.awaits == "messages":
                await_messages(span, fact)

    def _move_content(self, plan: Plan, subject: Subject, record: Record, operation: str, prefix: str) -> None:
        """Remove the attributes that content was read from, and declare to `redact` any copy that stays."""
        attributes = record.attributes
        holders = {
            (prefix + found.holder if found.holder else BODY): (
                Payload.TOOLS if operation == Operation.EXECUTE_TOOL else payload
            )
            for name, source in plan.fields.items()
            if (payload := FIELDS[name].payload)
            for found in map(subject.find, source.paths)
            if found
        }
        keys = [key.removeprefix(prefix) for key in attributes] if prefix else attributes
        others = {
            prefix + key if key else BODY: payload for payload, each in plan.content.items() for key in each.among(keys)
        }
        declare_payloads(record, others | holders if self.config.keep_original else others)
        if unwanted := plan.remove.among(keys):
            attributes.remove([prefix + key for key in unwanted])
        if holders and not self.config.keep_original:
            attributes.remove(holders)
            if isinstance(record, SpanRecord):
                for event in record.message.events:
                    Attributes(event.attributes).remove(holders)
            elif BODY in holders:
                record.message.ClearField("body")


def _write(attributes: Attributes, values: dict[str, Any], operation: str) -> None:
    attributes.update({FIELDS[name].attribute: values[name] for name in values if FIELDS[name].attribute})
    is_model = operation in names.MODEL_OPERATIONS
    attributes.update({names.RESPONSE_ID if is_model else names.TOOL_CALL_ID: values.get("call_id")})
    for name, read in _OBJECTS.items():
        if name in values:
            attributes.fill(read(operation, values[name]))
    if is_model and isinstance(response := values.get("response"), str):
        reported.read_response(attributes, response)


def _class_in(module: ModuleType | None) -> type[Mapped]:
    subclasses = (each for each in Mapped.__subclasses__() if module and each.__module__ == module.__name__)
    return next(subclasses, Mapped)


@cache
def _built_in_plans() -> dict[int, Plans]:
    """By the identity of each description, which lasts as long as the process. Every pipeline shares them."""
    return {id(mapping): Plans(mapping) for mapping, _ in descriptions()}
