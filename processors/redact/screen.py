"""Picks the records that are worth opening. Most have nothing to redact, and to walk one from Python is slow.

It takes serialized records apart one level at a time, all of them together, and keeps only the distinct parts. The
same attributes come again and again, so little is left to read.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache, partial
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from opentelemetry.proto.common.v1.common_pb2 import KeyValue

from ...collector.model.records import MetricRecord, Record, SpanRecord
from . import reasoning
from .keys import Action, KeyPolicy
from .memo import Memo
from .places import CONTENT_KEYS, Owner
from .redactor import Redactor

_Judge: TypeAlias = Callable[[set[bytes]], Collection[bytes]]
"""Gives those of the texts or serialized messages that are suspect."""

_ALWAYS_OPENED_BYTES = 1536
"""Content is rarely seen twice, so a span that has any, or a larger event, costs less to open than to take apart."""
_REPEATED_TYPES = ("AnyValue", "Resource", "InstrumentationScope")
_HIDE_NOTHING = (Action.SCAN, Action.IGNORE)
_MEMO_BYTES = 2**20
_FIELD_NUMBERS = range(1, 64)


def _parser_of_parts() -> Callable[[bytes], Any]:
    """Reads any message as lists of bytes, one for each field of texts or of messages. Numbers are passed over."""
    file, field = descriptor_pb2.FileDescriptorProto(name="parts.proto"), descriptor_pb2.FieldDescriptorProto
    fields = [field(name=f"f{n}", number=n, type=field.TYPE_BYTES, label=field.LABEL_REPEATED) for n in _FIELD_NUMBERS]
    file.message_type.add(name="Parts", field=fields)
    pool: Any = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Parts")).FromString


_parse = _parser_of_parts()


class Screen:
    """Threads may share one."""

    def __init__(self, redactor: Redactor, keys: KeyPolicy) -> None:
        self._redactor = redactor
        self._keys = keys
        self._memos: list[Memo[bytes, None]] = []
        self._judge_texts = self._remembering(self._suspect_texts)
        self._judge_of = cache(self._new_judge)

    def forget(self) -> None:
        for memo in self._memos:
            memo.clear()

    def suspects(self, owners: Iterable[Owner]) -> set[Owner]:
        """Those in which a rule, a key's name or hidden reasoning may change something."""
        suspects: set[Owner] = set()
        by_type: defaultdict[Any, dict[Owner, bytes]] = defaultdict(dict)
        for owner in owners:
            if isinstance(owner, SpanRecord) and not owner.attributes.keys().isdisjoint(CONTENT_KEYS):
                suspects.add(owner)
                continue
            serialized = owner.message.SerializePartialToString()
            if isinstance(owner, Record):
                is_suspect = len(serialized) > _ALWAYS_OPENED_BYTES and not isinstance(owner, MetricRecord)
            else:
                is_suspect = owner.schema_url and self._judge_texts({owner.schema_url.encode()})
            if is_suspect:
                suspects.add(owner)
            else:
                by_type[type(owner.message)][owner] = serialized
        for message_type, group in by_type.items():
            if found := self._judge_of(message_type.DESCRIPTOR)(set(group.values())):
                suspects.update(owner for owner, serialized in group.items() if serialized in found)
        return suspects

    def _new_judge(self, message_type: Any) -> _Judge:
        if message_type.name == "KeyValue":
            return self._remembering(self._suspect_attributes)
        if message_type.name == "KeyValueList":  # What a map's keys say depends on its path.
            return set
        judges = {field.number: judge for field in message_type.fields if (judge := self._judge_of_field(field))}

        def suspect_messages(messages: set[bytes]) -> set[bytes]:
            suspect: set[bytes] = set()
            # Messages that are joined read as one, which has the parts of all.
            for field, parts in _parse(b"".join(messages)).ListFields():
                if judge := judges.get(field.number):
                    suspect.update(judge(set(parts[:])))
            if not suspect or len(messages) == 1:
                return messages if suspect else suspect
            return {message for message in messages if _has_any(message, suspect)}

        return self._remembering(suspect_messages) if message_type.name in _REPEATED_TYPES else suspect_messages

    def _judge_of_field(self, field: Any) -> _Judge | None:
        """Ids and numbers have none."""
        if field.name == "array_value":  # Values nest, so this judge cannot be made yet.
            return lambda parts: self._judge_of(field.message_type)(parts)
        if field.message_type:
            return self._judge_of(field.message_type)
        return self._judge_texts if field.type == field.TYPE_STRING or field.name == "bytes_value" else None

    def _remembering(self, judge: _Judge) -> _Judge:
        self._memos.append(memo := Memo[bytes, None](_MEMO_BYTES))
        return partial(memo.results, work_out=lambda new: dict.fromkeys(judge(new)))

    def _suspect_attributes(self, attributes: set[bytes]) -> set[bytes]:
        texts = {attribute: self._texts_of(KeyValue.FromString(attribute)) for attribute in attributes}
        changed = self._redactor.redact_all({text for each in texts.values() for text in each or ()}).keys()
        return {attribute for attribute, each in texts.items() if each is None or not changed.isdisjoint(each)}

    def _texts_of(self, pair: KeyValue) -> tuple[bytes, ...] | None:
        """What the rules must read of an attribute. None if it is suspect whatever they find."""
        key, value = pair.key, pair.value
        verdict, text = self._keys.verdict(key), value.string_value
        if verdict.action not in _HIDE_NOTHING and (not text or verdict._replace(of_a_person=True).holds(text)):
            return None
        if not text:
            is_number = value.int_value or value.double_value
            is_suspect = not is_number and self._judge_of(value.DESCRIPTOR)({value.SerializePartialToString()})
            return None if is_suspect else (key.encode(),)
        if reasoning.is_spoken_of(encoded := text.encode()):
            return None
        return (key.encode(),) if verdict.action is Action.IGNORE else (key.encode(), verdict.label + encoded)

    def _suspect_texts(self, texts: set[bytes]) -> set[bytes]:
        """A command's option may say that the next text of its list is a secret."""
        others = (text for text in texts if text.startswith(b"--") or reasoning.is_spoken_of(text))
        return {*others, *self._redactor.redact_all(texts)}


def _has_any(message: bytes, parts: set[bytes]) -> bool:
    for _, its_parts in _parse(message).ListFields():  # noqa: SIM110 - a generator is slower.
        if not parts.isdisjoint(its_parts[:]):
            return True
    return False
