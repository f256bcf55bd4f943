"""The processor: picks the records worth opening, has them swept, and keeps the evidence."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

from msgspec.structs import replace

from ...collector.agents import names
from ...collector.model.attributes import Value, stringify
from ...collector.model.batch import Batch
from ...collector.model.records import EventRecord, MetricRecord, Payload, Record
from ...collector.plugins.components import Context, Processor, Step
from ...collector.plugins.stats import Stat
from . import reasoning
from .config import RedactConfig, is_essential
from .credentials import Credentials
from .keys import SCAN, KeyPolicy
from .memory import Memory, keys_of
from .mentions import Known
from .ner.prose import prose_of
from .places import Owner, inner_attributes, text_fields
from .redactor import Redactor
from .rule import Found
from .screen import Screen
from .store import ContentFilter
from .sweep import CutEarly, Sweep

WITHHELD = "withheld"

_MOST_TO_LEARN_FROM = 256 * 1024
_BATCHES_REMEMBERED = 2000
"""Raw texts and ids that never come again would else be kept for hours, and memory would creep."""


class Redact(Processor[RedactConfig]):
    """Replaces personal data and secrets with pseudonyms, and drops the content that is not to be stored."""

    Config = RedactConfig
    safe_to_repeat = True
    thread_safe = True
    redacts = True
    follows = ("normalize", "identity")

    def __init__(self, config: RedactConfig, context: Context) -> None:
        super().__init__(config, context)
        self._keys = KeyPolicy(config)
        self._content = ContentFilter(config, context.hasher)
        self._redactor = Redactor(config, context.hasher)
        self._screen = Screen(self._redactor, self._keys)
        self._memory = Memory()
        self._batches = count(1)
        self._cut_early: CutEarly | None = None
        self._credentials = Credentials(config, context.hasher)
        self._inspectors: list[Processor[Any]] = []

    @property
    def may_wait(self) -> bool:
        return bool(self.config.ner)

    def placed_before(self, later: Sequence[Processor[Any]]) -> None:
        self._inspectors = [each for each in later if each.inspects]
        # Any other processor between the two may need whole values.
        reached = takewhile(lambda each: _type_of(each) in ("assemble", "findings", "truncate"), later)
        self._cut_early = next((each.cut_early for each in reached if _type_of(each) == "truncate"), None)
        self._content.unknown.keep(key for each in later for key in each.configured_keys())

    def leave_plain(self, key: str) -> None:
        keys = replace(self.config.keys, ignore=(*self.config.keys.ignore, key))
        self._keys = KeyPolicy(replace(self.config, keys=keys))
        self._screen = Screen(self._redactor, self._keys)

    def redact_text(self, text: str) -> str:
        return self._redactor.redact(text)

    def withheld(self) -> frozenset[Payload]:
        return frozenset(payload for payload in Payload if not getattr(self.config.store, payload))

    def warm_up(self) -> None:
        self._redactor.warm_up()
        reasoning.may_be_in(b"")
        if self._inspectors:
            self._credentials.find({b"compiles these too"})

    def process(self, batch: Batch, step: Step) -> None:
        for raw in batch.raw:
            batch.reject(raw, "this is not OTLP, and no `normalize` processor before `redact` has read it")
        batch.raw.clear()
        if next(self._batches) % _BATCHES_REMEMBERED == 0:
            for each in (self._screen, self._redactor, self._credentials):
                each.forget()
        records = list(batch.records())
        self._content.unknown.note_agents(records)
        owners = [*records, *{shared for record in records for shared in (record.resource, record.scope)}]
        kinds: list[str] = []
        notes = self._inspect([record for record in (*batch.spans, *batch.events) if record.source])
        try:
            self._clean(self._suspects(owners), records, kinds)
        except Exception:
            # Redacting twice changes nothing, so all can be tried again, to find the one at fault.
            for owner in owners:
                self._clean_or_withhold(owner, kinds, batch)
        for record, lines in notes:
            record.attributes[names.NOTES] = record.attributes.text(names.NOTES) + lines
        for record in records:
            record.unstored = None
        for kind, total in Counter(kinds).items() if kinds else ():
            self.context.stats.count(Stat.REDACTIONS, total, kind=kind)

    def _inspect(self, records: Sequence[Record]) -> list[tuple[Record, str]]:
        """Another agentcol has seen what it forwards, and saw it raw. A failure costs one record's notes."""
        records = [record for record in records if not (record.facts and record.facts[0].forwarded)]
        try:
            return [note for each in self._inspectors for note in each.inspect(records, self._credentials.find).items()]
        except Exception as error:
            if len(records) > 1:
                return [note for record in records for note in self._inspect([record])]
            self.context.stats.fault(self.context.id, error)
            return []

    def _suspects(self, owners: list[Owner]) -> list[Owner]:
        if self._content.concerns_all:
            return owners
        suspects = self._screen.suspects(owners)
        return [
            each for each in owners if each in suspects or (isinstance(each, Record) and self._content.concerns(each))
        ]

    def _clean(self, owners: Sequence[Owner], records: Sequence[Record], kinds: list[str]) -> None:
        """The rules need only read `owners`, but any of the `records` may mention a value. It adds to `kinds`."""
        if not (owners or self._memory or self._redactor.ner):
            return
        sweep = Sweep(self._redactor, self._keys, self.context.hasher, self._cut_early)
        try:
            for owner in owners:
                if isinstance(owner, Record):
                    if self.config.store.messages and not self.config.store.tools:
                        self._learn_from_tools(owner)
                    self._content.apply(owner)
                sweep.add(owner)
            sweep.finish()
            self._remove_mentions(sweep, records)
        finally:
            for owner, found in sweep.found.items():
                its_kinds = [each.kind for each in found]
                kinds += its_kinds
                _note(owner, its_kinds)

    def _remove_mentions(self, sweep: Sweep, records: Sequence[Record]) -> None:
        records = [record for record in records if not isinstance(record, MetricRecord)]
        recognized = self._recognized(records)
        if not (sweep.found or recognized or self._memory):
            return
        keys = {record: keys_of(record) for record in records}
        for owner, found in (*sweep.found.items(), *recognized.items()):
            if isinstance(owner, Record):
                self._memory.learn(keys.get(owner) or keys_of(owner), found)
        for record in records if self._memory else ():
            known = self._memory.recall(keys[record])
            # The memory is bounded, and nothing else would remove these.
            if forgotten := [
                each for each in recognized.get(record, ()) if not any(each.value in k.values for k in known)
            ]:
                known.append(Known(forgotten))
            if known:
                sweep.remove_mentions(record, known)

    def _recognized(self, records: Sequence[Record]) -> dict[Record, list[Found]]:
        if not (ner := self._redactor.ner):
            return {}
        found = self._redactor.recognize([list(prose_of(record, ner.content)) for record in records])
        return {record: values for record, values in zip(records, found, strict=True) if values}

    def _learn_from_tools(self, record: Record) -> None:
        """Before their results are removed, since a reply may repeat what is in them."""
        texts = (stringify(record.attributes.get(key)) for key in (names.TOOL_RESULT, names.INPUT_MESSAGES))
        for text in texts:
            for redacted in self._redactor.redact_all({text[:_MOST_TO_LEARN_FROM].encode()}).values():
                self._memory.learn(keys_of(record), redacted.found)

    def _clean_or_withhold(self, owner: Owner, kinds: list[str], batch: Batch) -> None:
        try:
            self._clean([owner], [owner] if isinstance(owner, Record) else [], kinds)
        except Exception as error:
            self.context.stats.fault(self.context.id, error)
            kinds.append(WITHHELD)
            if isinstance(owner, MetricRecord):  # Without their attributes, its series would be one.
                batch.drop(owner, "failed")
            else:
                self._withhold(owner)

    def _withhold(self, owner: Owner) -> None:
        """Leave ids, times and what of the essential attributes can be redacted, so that the call still counts."""
        kept: dict[str, Value] = {}
        for key in filter(is_essential, owner.attributes):
            with suppress(Exception):
                value = owner.attributes.get(key)
                if self._keys.verdict(key) is SCAN and isinstance(value, str | int | float):
                    kept[self._redactor.redact(key)] = self._redactor.redact(value) if isinstance(value, str) else value
        owner.attributes.remove(list(owner.attributes))
        owner.attributes.update(kept)
        for holder, field in text_fields(owner):
            if getattr(holder, field):
                setattr(holder, field, f"[{WITHHELD}]")
        for pairs, _ in inner_attributes(owner):
            del pairs[:]
        if isinstance(owner, EventRecord):
            owner.message.ClearField("body")
        _note(owner, [WITHHELD])


def _type_of(processor: Processor[Any]) -> str:
    return processor.context.id.partition("/")[0]


def _note(owner: Owner, kinds: list[str]) -> None:
    if isinstance(owner, Record):
        earlier = owner.attributes.get(names.REDACTED)
        known = [kind for kind in earlier if isinstance(kind, str)] if isinstance(earlier, list) else []
        owner.attributes[names.REDACTED] = sorted({*known, *kinds})
