"""Applies the user's mappings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from opentelemetry.proto.logs.v1.logs_pb2 import SEVERITY_NUMBER_ERROR, SEVERITY_NUMBER_INFO

from .....collector.agents.hashing import Hasher
from .....collector.model.attributes import Attributes
from .....collector.model.records import MetricRecord, Payload, RawRecord, Record, SpanRecord
from ...adapter import Adapter, Arrival, declare_payloads
from ...config import NormalizeConfig
from ...values import as_object
from . import fields
from .config import FIELDS_OF, Rule, RuntimeMapping, Source, as_source
from .facts import attach_facts
from .fields import FIELDS, TYPES
from .subject import BODY, Subject

_ANY_OTHER_LINE = Rule(operation="heartbeat")


@dataclass(frozen=True, slots=True)
class _Plan:
    """A rule, with all that it takes over from its mapping."""

    name: str
    rule: Rule
    fields: dict[str, Source]
    attributes: dict[str, Source]
    content: dict[str, Payload]

    @classmethod
    def of(cls, mapping: RuntimeMapping, rule: Rule) -> "_Plan":
        wanted = FIELDS_OF[rule.operation]
        return cls(
            mapping.name,
            rule,
            {name: as_source(spec) for name, spec in (mapping.fields | rule.fields).items() if name in wanted},
            {key: as_source(spec) for key, spec in (mapping.attributes | rule.attributes).items()},
            mapping.content | rule.content,
        )


class Mapped(Adapter):
    name = "mapping"
    priority = 500

    def __init__(self, config: NormalizeConfig, hasher: Hasher) -> None:
        super().__init__(config, hasher)
        self._mappings = [
            (mapping, [_Plan.of(mapping, rule) for rule in mapping.rules], _Plan.of(mapping, _ANY_OTHER_LINE))
            for mapping in config.mappings
        ]

    def recognizes(self, record: Record) -> bool:
        return bool(self._mappings) and not isinstance(record, MetricRecord) and bool(self._plan(Subject(record)))

    def normalize(self, record: Record, arrival: Arrival) -> None:
        subject = Subject(record)
        if plan := self._plan(subject):
            self._apply(plan, subject, _values(plan, subject), record, prefix="")

    def read(self, raw: RawRecord, arrival: Arrival) -> list[Record] | None:
        subject = Subject(raw)
        plan = self._plan(subject) or next(self._lines_of_no_rule(subject), None)
        if plan is None:
            return None
        values = _values(plan, subject)
        kind = "event" if plan.rule is _ANY_OTHER_LINE else plan.rule.operation
        name = ".".join(filter(None, (plan.name, kind, plan.rule.stage)))
        event = arrival.new_event(name, raw.arrived, raw, service=plan.name, scope="agentcol.mapping")
        event.attributes.update({f"{plan.name}.{key}": value for key, value in as_object(raw.value).items()})
        event.message.severity_number = SEVERITY_NUMBER_ERROR if "error" in values else SEVERITY_NUMBER_INFO
        self._apply(plan, subject, values, event, prefix=f"{plan.name}.")
        return [event]

    def _plan(self, subject: Subject) -> _Plan | None:
        for mapping, plans, _ in self._mappings:
            if subject.form in mapping.records and subject.fits(mapping.match):
                for plan in plans:
                    if subject.fits(plan.rule.match):
                        return plan
        return None

    def _lines_of_no_rule(self, subject: Subject) -> Iterator[_Plan]:
        for mapping, _, other in self._mappings:
            if mapping.match and subject.form in mapping.records and subject.fits(mapping.match):
                yield other

    def _apply(self, plan: _Plan, subject: Subject, values: dict[str, Any], record: Record, prefix: str) -> None:
        attributes = record.attributes
        own = {key: fields.read(key, source, TYPES[source.type], subject) for key, source in plan.attributes.items()}
        self._move_content(plan, subject, record, prefix)
        attributes.update(own | {FIELDS[name].attribute: values[name] for name in values if FIELDS[name].attribute})
        record.source = f"{plan.name}/{self.version}"
        attach_facts(record, plan.rule, values, self.key)
        if "id" in values:
            record.facts[0].id = self.key(plan.name, plan.rule.operation, plan.rule.stage, values["id"])

    def _move_content(self, plan: _Plan, subject: Subject, record: Record, prefix: str) -> None:
        """What holds a field of content goes with it, or `redact` is told that a copy stays."""
        holders = {
            (prefix + found.holder if found.holder else BODY): payload
            for name, source in plan.fields.items()
            if (payload := FIELDS[name].payload)
            for found in map(subject.find, source.paths)
            if found
        }
        others = {BODY if key == "$body" else prefix + key: payload for key, payload in plan.content.items()}
        declare_payloads(record, others | holders if self.config.keep_original else others)
        if not self.config.keep_original:
            record.attributes.remove(holders)
            if isinstance(record, SpanRecord):
                for event in record.message.events:
                    Attributes(event.attributes).remove(holders)
            elif BODY in holders:
                record.message.ClearField("body")


def _values(plan: _Plan, subject: Subject) -> dict[str, Any]:
    """The fields that the record has."""
    values = {name: fields.read(name, source, FIELDS[name].read, subject) for name, source in plan.fields.items()}
    return {name: value for name, value in values.items() if value is not None}
