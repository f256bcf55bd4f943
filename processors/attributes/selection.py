"""The `include` and `exclude` of the `attributes` processor."""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Any, Literal

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from ...collector.agents import names
from ...collector.config.types import Settings, doc, ignored
from ...collector.model.attributes import Attributes, stringify
from ...collector.model.records import EventRecord, MetricRecord, Record, SpanRecord
from .pattern import Pattern

_KINDS = {number: name for name, number in Span.SpanKind.items()}


class Pair(Settings, frozen=True, kw_only=True):
    key: Annotated[str, doc("The attribute that must be there.")]
    value: Annotated[Any, doc("The value that it must have. Unset: any.")] = None


class Library(Settings, frozen=True, kw_only=True):
    name: Annotated[str, doc("The instrumentation scope's name.")]
    version: Annotated[str | None, doc("Its version. Unset: any.")] = None


class Severity(Settings, frozen=True, kw_only=True):
    min: Annotated[int, doc("The lowest severity number that matches.")]
    match_undefined: Annotated[bool, doc("Whether a log record without a severity matches.")] = False


class Selection(Settings, frozen=True, kw_only=True, dict=True):
    """Every key that is set must match. Keys for one signal leave out the signals that have none set."""

    match_type: Annotated[Literal["strict", "regexp"], doc("How text is compared.")] = "strict"
    services: Annotated[tuple[str, ...], doc("`service.name` is one of these.")] = ()
    attributes: Annotated[tuple[Pair, ...], doc("The record, or the data point, has all of these.")] = ()
    resources: Annotated[tuple[Pair, ...], doc("The resource has all of these.")] = ()
    libraries: Annotated[tuple[Library, ...], doc("The scope is one of these.")] = ()
    span_names: Annotated[tuple[str, ...], doc("The span's name is one of these.")] = ()
    span_kinds: Annotated[tuple[str, ...], doc("The span's kind is one of these, such as `SPAN_KIND_CLIENT`.")] = ()
    log_bodies: Annotated[tuple[str, ...], doc("The log record's body is one of these.")] = ()
    log_severity_texts: Annotated[tuple[str, ...], doc("Its severity text is one of these.")] = ()
    log_severity_number: Annotated[Severity | None, doc("Its severity is high enough.")] = None
    metric_names: Annotated[tuple[str, ...], doc("The metric's name is one of these.")] = ()
    regexp: Annotated[dict[str, Any] | None, ignored("matches are not cached")] = None

    def __post_init__(self) -> None:
        if not (self._patterns or self.attributes or self.resources or self.log_severity_number):
            raise ValueError("set at least one thing to match, such as `span_names` or `attributes`")

    def matches(self, record: Record, attributes: Attributes) -> bool:
        return (
            self._matches_signal(record)
            and self._has(attributes, self.attributes)
            and self._has(record.resource.attributes, self.resources)
            and self._among(record.resource.attributes.text(names.SERVICE_NAME), self.services)
            and (not self.libraries or any(self._is_scope(record, library) for library in self.libraries))
        )

    @cached_property
    def _patterns(self) -> dict[str, Pattern | None]:
        """For each text to compare with, its regular expression if it is one."""
        texts = [
            *self.services,
            *self.span_names,
            *self.span_kinds,
            *self.log_bodies,
            *self.log_severity_texts,
            *self.metric_names,
            *(text for library in self.libraries for text in (library.name, library.version or "")),
            *(pair.value for pair in self.attributes + self.resources if isinstance(pair.value, str)),
        ]
        return {text: Pattern.parse(text) if self.match_type == "regexp" else None for text in texts}

    def _matches_signal(self, record: Record) -> bool:
        of_spans = self.span_names or self.span_kinds
        of_logs = self.log_bodies or self.log_severity_texts or self.log_severity_number
        if isinstance(record, SpanRecord) and of_spans:
            span = record.message
            return self._among(span.name, self.span_names) and self._among(_KINDS.get(span.kind, ""), self.span_kinds)
        if isinstance(record, EventRecord) and of_logs:
            log, severity = record.message, self.log_severity_number
            return (
                self._among(log.body.string_value, self.log_bodies)
                and self._among(log.severity_text, self.log_severity_texts)
                and (
                    severity is None
                    or (log.severity_number >= severity.min if log.severity_number else severity.match_undefined)
                )
            )
        if isinstance(record, MetricRecord) and self.metric_names:
            return self._among(record.message.name, self.metric_names)
        return not (of_spans or of_logs or self.metric_names)

    def _is_scope(self, record: Record, library: Library) -> bool:
        return self._is(record.scope.name, library.name) and (
            library.version is None or self._is(record.scope.message.version, library.version)
        )

    def _has(self, attributes: Attributes, pairs: Iterable[Pair]) -> bool:
        return all(pair.key in attributes and self._has_value(attributes, pair) for pair in pairs)

    def _has_value(self, attributes: Attributes, pair: Pair) -> bool:
        if pair.value is None:
            return True
        value = attributes.get(pair.key)
        if self.match_type == "regexp" and isinstance(pair.value, str):
            return self._is(stringify(value), pair.value)
        return type(value) is type(pair.value) and value == pair.value

    def _among(self, text: str, wanted: tuple[str, ...]) -> bool:
        return not wanted or any(self._is(text, each) for each in wanted)

    def _is(self, text: str, wanted: str) -> bool:
        pattern = self._patterns[wanted]
        return pattern.regex.search(text) is not None if pattern else text == wanted
