"""One pass over opened records: apply the key rules, gather every string, redact them all at once, write back."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import compress, count, pairwise
from typing import Any, NamedTuple, TypeAlias

from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from ...collector.agents import names
from ...collector.agents.hashing import Hasher
from ...collector.model.attributes import Attributes, Pairs, read_utf8, read_value, to_json
from ...collector.model.records import EventRecord
from ...collector.plugins.components import Excerpt
from .config import IDENTIFIERS, is_essential
from .keys import SCAN, Action, KeyPolicy, Verdict
from .mentions import Known
from .places import CONTENT_KEYS, Owner, inner_attributes, own_attributes, text_fields
from .redactor import Redacted, Redactor
from .rule import Found
from .view import PSEUDONYM

_PSEUDONYM = re.compile(PSEUDONYM)
_OPTION = re.compile(r"--[\w.-]+")
_LONG_TEXT = 32 * 1024

CutEarly: TypeAlias = Callable[[str, Excerpt], str]


class _Field(NamedTuple):
    """A string that is not an attribute's whole value."""

    holder: Any
    name: str
    text: bytes


class _List(NamedTuple):
    pairs: Pairs
    is_own: bool
    keys: tuple[str, ...]
    texts: list[bytes]
    """Of each pair, the string to scan, after its key's label if it has one. Empty where there is none."""
    verdicts: Mapping[int, Verdict]

    def unlabelled_texts(self) -> list[bytes]:
        texts = self.texts.copy()
        for position, verdict in self.verdicts.items():
            texts[position] = texts[position].removeprefix(verdict.label)
        return texts


class Sweep:
    def __init__(self, redactor: Redactor, keys: KeyPolicy, hasher: Hasher, cut_early: CutEarly | None) -> None:
        self._cut_early = cut_early
        self._redactor = redactor
        self._policy = keys
        self._hasher = hasher
        self._lists: defaultdict[Owner, list[_List]] = defaultdict(list)
        self._fields: defaultdict[Owner, list[_Field]] = defaultdict(list)
        self._texts: set[bytes] = set()
        self._binary: set[bytes] = set()
        self._keys: set[str] = set()
        self.found: defaultdict[Owner, list[Found]] = defaultdict(list)

    def add(self, owner: Owner) -> None:
        for holder, field in text_fields(owner):
            self._add_field(owner, holder, field)
        self._add_list(owner, own_attributes(owner), is_own=True)
        for pairs, is_series in inner_attributes(owner):
            self._add_list(owner, pairs, is_series=is_series)
        if isinstance(owner, EventRecord):
            self._add_value(owner, owner.message.body, "")

    def finish(self) -> None:
        if not (changes := self._changes()):
            return
        renamed = {key: change for key in self._keys if (change := changes.get(key.encode()))}
        for owner, fields in self._fields.items():
            for place, field in enumerate(fields):
                if change := changes.get(field.text):
                    fields[place] = field._replace(text=change.text)
                    self._write(owner, field.holder, field.name, change)
        for owner, lists in list(self._lists.items()):
            # Inner lists first: indexing a list that repeats a key copies it.
            for listed in reversed(lists):
                self._write_list(owner, listed, changes)
                if renamed and (keys := [key for key in listed.keys if key in renamed]):
                    attributes = owner.attributes if listed.is_own else Attributes(listed.pairs)
                    attributes.rename({key: renamed[key].text.decode() for key in keys})
                    self.found[owner] += [found for key in keys for found in renamed[key].found]
                    # Its pairs may have moved, so it is gathered anew for mentions.
                    self._lists.pop(owner, None)
                    self._fields.pop(owner, None)

    def remove_mentions(self, owner: Owner, known: Sequence[Known]) -> None:
        """After `finish`. Names and ids stay as they are, or a run would change its name half way."""
        if owner not in self._lists:
            self.add(owner)
        fields = [field for field in self._fields[owner] if field.name in ("string_value", "message")]
        lists = [(listed, listed.unlabelled_texts()) for listed in self._lists[owner]]
        texts = {field.text for field in fields}.union(*(texts for _, texts in lists))
        if not (changes := self._redactor.without_mentions(texts, known)):
            return
        for key in IDENTIFIERS:
            changes.pop(owner.attributes.text(key).encode(), None)
        for field in fields:
            if change := changes.get(field.text):
                self._write(owner, field.holder, field.name, change)
        for listed, texts in lists:
            for position, (key, text) in enumerate(zip(listed.keys, texts, strict=True)):
                if text in changes and not (listed.is_own and (is_essential(key) or key in names.WHO)):
                    self._write(owner, listed.pairs[position].value, "string_value", changes[text])

    def _changes(self) -> dict[bytes, Redacted]:
        texts = self._texts.union(map(str.encode, self._keys))
        cuts = {text: cut for text in texts if len(text) > _LONG_TEXT and (cut := self._cut(text))}
        changes = self._redactor.redact_all(texts.difference(cuts).union(cut.text for cut in cuts.values()))
        return changes | {text: cut.then(changes.get(cut.text)) for text, cut in cuts.items()}

    def _cut(self, text: bytes) -> Redacted | None:
        if self._cut_early is None or text in self._binary:
            return None
        found: list[Found] = []

        def excerpt(whole: str, start: int, end: int) -> str:
            redacted = self._redactor.excerpt(whole, start, end)
            found.extend(redacted.found)
            return redacted.text.decode()

        cut = self._cut_early(whole := text.decode(), excerpt)
        return None if cut is whole else Redacted(cut.encode(), found)

    def _write(self, owner: Owner, holder: Any, field: str, change: Redacted, label: bytes = b"") -> None:
        text = change.text.removeprefix(label)
        # A value takes UTF-8 as it is, which spares a long text two conversions.
        setattr(holder, field, text if isinstance(holder, AnyValue) else text.decode())
        if change.found:
            self.found[owner] += change.found

    def _write_list(self, owner: Owner, listed: _List, changes: Mapping[bytes, Redacted]) -> None:
        pairs, _, _, texts, verdicts = listed
        for position in compress(count(), map(changes.__contains__, texts)):
            change = changes[texts[position]]
            texts[position] = change.text
            self._write(owner, pairs[position].value, "string_value", change, verdicts.get(position, SCAN).label)

    def _add_field(self, owner: Owner, holder: Any, field: str) -> None:
        if text := getattr(holder, field):
            if isinstance(text, bytes):
                self._binary.add(text)
            else:
                text = text.encode()
            self._fields[owner].append(_Field(holder, field, text))
            self._texts.add(text)

    def _add_list(
        self, owner: Owner, pairs: Pairs, parent: str | None = None, *, is_own: bool = False, is_series: bool = False
    ) -> None:
        keys = tuple(owner.attributes.keys() if is_own else [pair.key for pair in pairs[:]])
        verdicts = self._policy.verdicts(keys, parent)
        if dropped := {keys[position] for position, verdict in verdicts.items() if verdict.action is Action.DROP}:
            self._drop(owner.attributes if is_own else Attributes(pairs), dropped, is_series)
            self._add_list(owner, pairs, parent, is_own=is_own)
            return
        values = [pair.value for pair in pairs[:]]
        texts = [
            read_utf8(value) if key in CONTENT_KEYS else value.string_value.encode()
            for key, value in zip(keys, values, strict=True)
        ]
        others = {position: values[position] for position, text in enumerate(texts) if not text}
        for position, verdict in verdicts.items():
            if verdict.action is Action.IGNORE or (
                verdict.action is not Action.SCAN and self._hide(owner, values[position], verdict)
            ):
                texts[position] = b""
                others.pop(position, None)
            elif texts[position]:
                texts[position] = verdict.label + texts[position]
        self._lists[owner].append(_List(pairs, is_own, keys, texts, verdicts))
        self._keys.update(keys)
        self._texts.update(texts)
        for position, value in others.items():
            if not value.int_value:
                self._add_value(owner, value, f"{parent}.{keys[position]}" if parent else keys[position])

    def _add_value(self, owner: Owner, value: AnyValue, path: str) -> None:
        match value.WhichOneof("value"):
            case "string_value" | "bytes_value" as field:
                self._add_field(owner, value, field)
            case "array_value":
                for option, item in pairwise(value.array_value.values):  # As in `process.command_args`.
                    if _OPTION.fullmatch(option.string_value) and not item.string_value.startswith("-"):
                        self._hide_if_named(owner, item, option.string_value)
                for item in value.array_value.values:
                    self._add_value(owner, item, path)
            case "kvlist_value":
                members = {pair.key: pair.value for pair in value.kvlist_value.values}
                if "value" in members and (name := members.get("name") or members.get("key")):
                    self._hide_if_named(owner, members["value"], name.string_value)
                self._add_list(owner, value.kvlist_value.values, path)
            case _:
                pass

    def _drop(self, attributes: Attributes, keys: set[str], is_series: bool) -> None:
        if is_series:
            # Series that differed only in these keys would otherwise overwrite each other in the backend.
            values = {key: attributes.get(key) for key in (*keys, names.SERIES)}
            attributes[names.SERIES] = self._hasher.key(values).hex()
        attributes.remove(keys)

    def _hide_if_named(self, owner: Owner, value: AnyValue, name: str) -> None:
        """For a value whose name stands beside it, and is not its key."""
        if (verdict := self._policy.by_name(name)).action is not Action.SCAN:
            self._hide(owner, value, verdict)

    def _hide(self, owner: Owner, value: AnyValue, verdict: Verdict) -> bool:
        """Replace a whole value, if the verdict holds for it. A list, as of a header's values, stays a list."""
        if value.HasField("array_value"):
            hidden = [self._hide(owner, item, verdict) for item in value.array_value.values]
            return all(hidden)
        content = read_value(value)
        text = content if isinstance(content, str) else to_json(content)
        if content is None or not text or _PSEUDONYM.fullmatch(text) or self._redactor.allows(text):
            return True
        if not verdict.holds(text):
            return False
        found = self._redactor.found(verdict.kind, text)
        value.string_value = found.pseudonym
        self.found[owner].append(found)
        return True
