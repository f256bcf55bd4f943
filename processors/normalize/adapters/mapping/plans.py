"""A mapping, compiled once, so that most records are turned away by their scope or name alone."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fnmatch import translate
from functools import lru_cache

from .....collector.model.records import EventRecord, Payload, RawRecord, Record, SpanRecord
from ...adapter import NAME, name_of
from .config import COMMON, FIELDS_OF, Form, Rule, RuntimeMapping, Source, as_source
from .paths import first_keys
from .subject import BODY, Condition, Subject

_LONGEST_CACHED_NAME = 256


class Keys:
    """Attribute keys, of which some may be globs."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._exact = list(keys)
        globs = [".*".join(map(re.escape, key.split("*"))) for key in self._exact if "*" in key]
        self._pattern = re.compile("|".join(globs)) if globs else None

    def among(self, keys: Iterable[str]) -> list[str]:
        return self._exact + list(filter(self._pattern.fullmatch, keys)) if self._pattern else self._exact


@dataclass(frozen=True, slots=True)
class Plan:
    """A rule, with all that it takes over from its mapping."""

    rule: Rule
    conditions: list[Condition]
    """Those on anything but the scope and the name."""
    fields: dict[str, Source]
    attributes: dict[str, Source]
    content: dict[Payload, Keys]
    remove: Keys

    @classmethod
    def of(cls, mapping: RuntimeMapping, rule: Rule) -> "Plan":
        inherited = FIELDS_OF[rule.operation] if rule.operation else COMMON
        fields = {name: spec for name, spec in mapping.fields.items() if name in inherited} | rule.fields
        content = {BODY if key == "$body" else key: kind for key, kind in (mapping.content | rule.content).items()}
        return cls(
            rule,
            _conditions(rule.match),
            {name: as_source(spec) for name, spec in fields.items()},
            {key: as_source(spec) for key, spec in (mapping.attributes | rule.attributes).items()},
            {kind: Keys(key for key in content if content[key] is kind) for kind in dict.fromkeys(content.values())},
            Keys((*mapping.remove, *rule.remove)),
        )


class Plans:
    def __init__(self, mapping: RuntimeMapping) -> None:
        self._mapping = mapping
        self._conditions = _conditions(mapping.match)
        self._plans = [Plan.of(mapping, rule) for rule in mapping.rules]
        self._cached = lru_cache(maxsize=1024)(self._candidates)
        self._kinds = {_RECORDS[form] for form in mapping.records}
        self.known_by = frozenset(_deciding_keys(mapping))
        self.reads_lines = RawRecord in self._kinds and bool(self._candidates(None, None))

    def may_fit(self, scope: str, texts: Mapping[str, str]) -> bool:
        """See `Adapter.may_know`."""

        def allows(match: Mapping[str, tuple[str, ...]]) -> bool:
            known = (path for path in match if self.known_by.issuperset(first_keys(path) or (path,)))
            return _allows(match, "$scope", scope) and all(_may_hold(path, match[path], texts) for path in known)

        mapping = self._mapping
        return (
            self._kinds != {RawRecord} and allows(mapping.match) and any(allows(each.match) for each in mapping.rules)
        )

    def find(self, record: Record | RawRecord) -> Plan | None:
        """That of the first rule that fits."""
        if type(record) not in self._kinds:
            return None
        if isinstance(record, RawRecord):
            candidates = self._cached(None, None)
        else:
            scope, name = record.scope.name, name_of(record)
            is_short = len(scope) + len(name) <= _LONGEST_CACHED_NAME
            candidates = (self._cached if is_short else self._candidates)(scope, name or None)
        if not candidates or not (subject := Subject(record)).fits(self._conditions):
            return None
        return next((plan for plan in candidates if subject.fits(plan.conditions)), None)

    def _candidates(self, scope: str | None, name: str | None) -> list[Plan]:
        def allows(match: Mapping[str, tuple[str, ...]]) -> bool:
            return _allows(match, "$scope", scope) and _allows(match, "$name", name)

        return [plan for plan in self._plans if allows(plan.rule.match)] if allows(self._mapping.match) else []


_RECORDS = {Form.SPANS: SpanRecord, Form.LOGS: EventRecord, Form.LINES: RawRecord}


def _deciding_keys(mapping: RuntimeMapping) -> Iterator[str]:
    """Its scope is enough to turn most records away. Else its own conditions are, else those of its rules."""
    matches = [mapping.match] if mapping.match else [rule.match for rule in mapping.rules]
    for match in matches if mapping.records != (Form.LINES,) else ():
        if "$scope" not in match:
            # Every record has a name, which costs a read. Few have one of the keys.
            yield from [key for path in match for key in first_keys(path)] or match.keys() & {NAME}


def _may_hold(path: str, globs: tuple[str, ...], texts: Mapping[str, str]) -> bool:
    if text := texts.get(path):
        # A shorter key may lead to a value too, and the record's own comes before its resource's.
        return _pattern(globs).match(text) is not None or len(texts.keys() & first_keys(path)) > 1
    return path == NAME or not texts.keys().isdisjoint(first_keys(path))


def _allows(match: Mapping[str, tuple[str, ...]], path: str, value: str | None) -> bool:
    return path not in match or (value is not None and _pattern(match[path]).match(value) is not None)


def _conditions(match: Mapping[str, tuple[str, ...]]) -> list[Condition]:
    others = match.keys() - {"$scope", "$name"}
    return [(path, _pattern(match[path])) for path in match if path in others]


@lru_cache(maxsize=1024)
def _pattern(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)) or "(?!)", re.IGNORECASE)
