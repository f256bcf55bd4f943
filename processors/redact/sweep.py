"""One pass over opened records: apply the key rules, gather every string, redact them all at once, write back."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress, pairwise
from typing import Any, NamedTuple, TypeAlias

from opentelemetry.proto.common.v1.common_pb2 import AnyValue

from ...collector.agents import names
from ...collector.agents.hashing import Hasher
from ...collector.model.attributes import Attributes, Pairs, read_value, to_json
from ...collector.model.records import EventRecord
from ...collector.plugins.components import Excerpt
from .config import IDENTIFIERS, is_essential
from .keys import SCAN, Action, KeyPolicy, Verdict
from .mentions import Known
from .places import Owner, inner_attributes, own_attributes, text_fields
from .redactor import Redactor
from .rule import Found
from .rules.labelled import kind_of
from .rules.values import is_opaque, looks_random
from .view import PSEUDONYM

_PSEUDONYM = re.compile(PSEUDONYM)
_NUMBER = re.compile(r"[\d\s()+.-]{3,32}")
_OPTION = re.compile(r"--[\w.-]+")
_SHORTEST_PERSONAL_NUMBER = 7
_LONG_TEXT = 32 * 1024

CutEarly: TypeAlias = Callable[[str, Excerpt], str]
_Change: TypeAlias = tuple[Any, list[Found]]


class Sighting(NamedTuple):
    found: Found
    place: str
    """An attribute's key, a dotted path into a map, `body`, or the name of another field. Raw, like `found.value`."""


class _List(NamedTuple):
    pairs: Pairs
    is_own: bool
    parent: str | None
    keys: tuple[str, ...]
    texts: list[str]
    """Of each pair, the string to scan, after its key's label if it has one. Empty where there is none."""
    verdicts: Mapping[int, Verdict]


class Sweep:
    def __init__(self, redactor: Redactor, keys: KeyPolicy, hasher: Hasher, cut_early: CutEarly | None) -> None:
        self._cut_early = cut_early
        self._redactor = redactor
        self._verdicts = keys.verdicts
        self._by_name = keys.by_name
        self._hasher = hasher
        self._lists: defaultdict[Owner, list[_List]] = defaultdict(list)
        self._fields: defaultdict[Owner, list[tuple[Any, str, str | bytes, str]]] = defaultdict(list)
        self._texts: set[str | bytes] = set()
        self.found: defaultdict[Owner, list[Sighting]] = defaultdict(list)

    def add(self, owner: Owner) -> None:
        for holder, field in text_fields(owner):
            self._add_field(owner, holder, field, field)
        self._add_list(owner, own_attributes(owner), is_own=True)
        for pairs, is_series in inner_attributes(owner):
            self._add_list(owner, pairs, is_series=is_series)
        if isinstance(owner, EventRecord):
            self._add_value(owner, owner.message.body, "")

    def finish(self) -> None:
        changes = self._changes()
        if not changes:
            return
        for owner, fields in self._fields.items():
            for holder, field, text, place in fields:
                if change := changes.get(text):
                    setattr(holder, field, change[0])
                    self._note(owner, change[1], place)
        for owner, lists in self._lists.items():
            # Inner lists first: indexing a list that repeats a key copies it.
            for each in reversed(lists):
                self._write(owner, each, changes)

    def remove_mentions(self, owner: Owner, known: Sequence[Known]) -> None:
        """After `finish`. Names and ids stay as they are, or a run would change its name half way."""
        if owner not in self._lists:
            self.add(owner)
        identity = {owner.attributes.text(key) for key in IDENTIFIERS}
        holders = [each for each in self._free_texts(owner) if getattr(each[0], each[1]) not in identity]
        texts = [getattr(holder, field).encode() for holder, field, _ in holders]
        for index, (redacted, found) in self._redactor.without_mentions(texts, known).items():
            holder, field, place = holders[index]
            setattr(holder, field, redacted.decode())
            self._note(owner, found, place)

    def _free_texts(self, owner: Owner) -> Iterator[tuple[Any, str, str]]:
        for holder, field, text, place in self._fields[owner]:
            if isinstance(text, str) and field in ("string_value", "message"):
                yield holder, field, place
        for listed in self._lists[owner]:
            for position, (key, text) in enumerate(zip(listed.keys, listed.texts, strict=True)):
                if text and not (listed.is_own and (is_essential(key) or key in names.WHO)):
                    yield listed.pairs[position].value, "string_value", _path(listed.parent, key)

    def _changes(self) -> dict[str | bytes, _Change]:
        texts = list(self._texts)
        changes = {text: cut for text in texts if len(text) > _LONG_TEXT and (cut := self._cut(text))}
        shortened = [changes[text][0] if text in changes else text for text in texts] if changes else texts
        encoded = [text if isinstance(text, bytes) else text.encode() for text in shortened]
        for index, (redacted, found) in self._redactor.redact_all(encoded).items():
            text = texts[index]
            earlier = changes[text][1] if text in changes else []
            changes[text] = redacted if isinstance(text, bytes) else redacted.decode(), earlier + found
        return changes

    def _cut(self, text: str | bytes) -> _Change | None:
        found: list[Found] = []

        def excerpt(whole: str, start: int, end: int) -> str:
            redacted = self._redactor.excerpt(whole, start, end)
            found.extend(redacted.found)
            return redacted.text.decode()

        cut = self._cut_early(text, excerpt) if self._cut_early and isinstance(text, str) else text
        return None if cut is text else (cut, found)

    def _note(self, owner: Owner, found: list[Found], place: str) -> None:
        if found:
            self.found[owner] += [Sighting(each, place) for each in found]

    def _write(self, owner: Owner, listed: _List, changes: Mapping[str | bytes, _Change]) -> None:
        pairs, is_own, parent, keys, texts, verdicts = listed
        for position in compress(range(len(texts)), map(changes.__contains__, texts)):
            redacted, found = changes[texts[position]]
            pairs[position].value.string_value = redacted.removeprefix(verdicts.get(position, SCAN).label)
            self._note(owner, found, _path(parent, keys[position]))
        if renamed := changes.keys() & keys:
            attributes = owner.attributes if is_own else Attributes(pairs)
            attributes.rename({key: changes[key][0] for key in keys if key in renamed})
            for key in renamed:
                self._note(owner, changes[key][1], _path(parent, changes[key][0]))

    def _add_field(self, owner: Owner, holder: Any, field: str, place: str) -> None:
        if text := getattr(holder, field):
            self._fields[owner].append((holder, field, text, place))
            self._texts.add(text)

    def _add_list(
        self, owner: Owner, pairs: Pairs, parent: str | None = None, *, is_own: bool = False, is_series: bool = False
    ) -> None:
        keys = tuple(owner.attributes.keys() if is_own else [pair.key for pair in pairs])
        verdicts = self._verdicts(keys, parent)
        if dropped := {keys[position] for position, verdict in verdicts.items() if verdict.action is Action.DROP}:
            self._drop(owner.attributes if is_own else Attributes(pairs), dropped, is_series)
            self._add_list(owner, pairs, parent, is_own=is_own)
            return
        texts = [pair.value.string_value for pair in pairs[:]]
        others = {position for position, text in enumerate(texts) if not text}
        for position, verdict in verdicts.items():
            path = _path(parent, keys[position])
            if verdict.action is Action.IGNORE or (
                verdict.action is not Action.SCAN and self._hide(owner, pairs[position].value, verdict, path)
            ):
                texts[position] = ""
                others.discard(position)
            elif texts[position]:
                texts[position] = verdict.label + texts[position]
        self._lists[owner].append(_List(pairs, is_own, parent, keys, texts, verdicts))
        self._texts.update(keys, texts)
        for position in others:
            self._add_value(owner, pairs[position].value, _path(parent, keys[position]))

    def _add_value(self, owner: Owner, value: AnyValue, path: str) -> None:
        match value.WhichOneof("value"):
            case "string_value" | "bytes_value" as field:
                self._add_field(owner, value, field, path or "body")
            case "array_value":
                for option, item in pairwise(value.array_value.values):  # As in `process.command_args`.
                    if _OPTION.fullmatch(option.string_value) and not item.string_value.startswith("-"):
                        self._hide_if_named(owner, item, option.string_value, path)
                for item in value.array_value.values:
                    self._add_value(owner, item, path)
            case "kvlist_value":
                members = {pair.key: pair.value for pair in value.kvlist_value.values}
                if "value" in members and (name := members.get("name") or members.get("key")):
                    self._hide_if_named(owner, members["value"], name.string_value, path)
                self._add_list(owner, value.kvlist_value.values, path)
            case _:
                pass

    def _drop(self, attributes: Attributes, keys: set[str], is_series: bool) -> None:
        if is_series:
            # Series that differed only in these keys would otherwise overwrite each other in the backend.
            values = {key: attributes.get(key) for key in (*keys, names.SERIES)}
            attributes[names.SERIES] = self._hasher.key(values).hex()
        attributes.remove(keys)

    def _hide_if_named(self, owner: Owner, value: AnyValue, name: str, path: str) -> None:
        """For a value whose name stands beside it, and is not its key."""
        if (verdict := self._by_name(name)).action is not Action.SCAN:
            self._hide(owner, value, verdict, path)

    def _hide(self, owner: Owner, value: AnyValue, verdict: Verdict, path: str) -> bool:
        """Replace a whole value, if the verdict holds for it. A list, as of a header's values, stays a list."""
        if value.HasField("array_value"):
            hidden = [self._hide(owner, item, verdict, path) for item in value.array_value.values]
            return all(hidden)
        content = read_value(value)
        text = content if isinstance(content, str) else to_json(content)
        if content is None or not text or _PSEUDONYM.fullmatch(text) or self._redactor.allows(text):
            return True
        if not _holds(verdict, text):
            return False
        found = self._redactor.found(verdict.kind, text, "key")
        value.string_value = found.pseudonym
        self._note(owner, [found], path)
        return True


def _path(parent: str | None, key: str) -> str:
    return f"{parent}.{key}" if parent else key


def _holds(verdict: Verdict, text: str) -> bool:
    if verdict.says:
        return bool(kind_of(verdict.says, text, of_a_person=verdict.of_a_person))
    if verdict.action is Action.HIDE_RANDOM:
        return looks_random(text.encode(), 20) and is_opaque(text.encode())
    if verdict.action is Action.HIDE_NUMBER:
        return bool(_NUMBER.fullmatch(text)) and len(text) >= _SHORTEST_PERSONAL_NUMBER
    return True
