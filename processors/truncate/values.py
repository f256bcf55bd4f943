"""The values of a record that can be cut."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

from opentelemetry.proto.common.v1.common_pb2 import AnyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from ...collector.agents import names
from ...collector.model.attributes import read_utf8, read_value, write_value
from ...collector.model.records import EventRecord, Record, Resource, Scope, SpanRecord
from .text import byte_length, cut_text, may_hold_blob, note
from .tree import Fitted, Note, encode, fit, is_label, like_its_neighbours, measured, parse, strip_blobs, text_part

_NOTES: dict[str, Note] = {
    names.SYSTEM_INSTRUCTIONS: text_part,
    names.TOOL_DEFINITIONS: lambda text, _: {"type": "truncated", "name": text},
    "gen_ai.retrieval.documents": lambda text, _: {"id": text, "score": 0},
}


class Cuttable:
    """One value. It keeps the original, so that a second, deeper cut still says how much went in all."""

    def __init__(self, key: str, holder: AnyValue | Status, prefix: str = "") -> None:
        self.name = prefix + key
        self._make_note = _NOTES.get(key, like_its_neighbours)
        self._has_schemas = key == names.TOOL_DEFINITIONS
        self.is_cut = False
        self._holder = holder
        self._text = holder.message.encode() if isinstance(holder, Status) else read_utf8(holder)
        """The original if it is a string, in UTF-8."""
        self._other: Any = None if self._text or isinstance(holder, Status) else read_value(holder)
        self._has_blobs = True
        self.size = self._measure(self._other or self._text)

    def drop_blobs(self) -> None:
        if self._has_blobs and (not self._text or may_hold_blob(self._text)):
            whole = self._text.decode() or self._other
            if (stripped := strip_blobs(whole)) != whole:
                self._text, self._other = (stripped.encode(), None) if isinstance(stripped, str) else (b"", stripped)
                self._write(stripped)
        self._has_blobs = False

    def cut(self, limit: int) -> None:
        if self.size > limit:
            self.drop_blobs()
        room = limit
        # A structure's size in protobuf differs from its size in JSON, by which it is cut.
        while self.size > limit and room > 0:
            self._write(self._shortened(room))
            room = room * limit // max(self.size, 1) - 1

    def _shortened(self, limit: int) -> Any:
        if isinstance(self._other, bytes):
            return note(len(self._other))
        if self._tree is None:
            return cut_text(self._text, limit) or ""
        tree = _without_schemas(self._tree, limit) if self._has_schemas else self._tree
        fitted = fit(tree, limit, self._make_note)
        value = fitted.value if fitted else type(self._tree.value)()
        return encode(value).decode() if self._text else value

    @cached_property
    def _tree(self) -> Fitted | None:
        """Only once the blobs have gone."""
        tree = parse(self._text) if self._text else self._other
        return None if tree is None else measured(tree)

    def _write(self, value: Any) -> None:
        if isinstance(self._holder, Status):
            self._holder.message = value
        else:
            write_value(self._holder, value)
        self.size = self._measure(value)
        self.is_cut = True

    def _measure(self, value: Any) -> int:
        if isinstance(value, str):
            return byte_length(value)
        return len(value) if isinstance(value, bytes) else self._holder.ByteSize()


def _without_schemas(tools: Fitted, limit: int) -> Fitted:
    """A part of a JSON Schema is no valid schema, so tools' parameters go whole, the largest first."""
    value: object = tools.value
    if not isinstance(value, list):
        return tools
    kept: list[Any] = list(cast("list[Any]", value))
    sizes = {
        place: measured(tool["parameters"]).size
        for place, tool in enumerate(kept)
        if isinstance(tool, dict) and "parameters" in tool
    }
    excess = tools.size - limit
    for place in sorted(sizes, key=sizes.__getitem__, reverse=True):
        if excess > 0:
            remark = note(sizes[place])
            kept[place] = {key: each for key, each in kept[place].items() if key != "parameters"} | {
                "truncated": remark
            }
            excess -= sizes[place] - len(remark) - 2
    return measured(kept)


def is_kept_whole(key: str, size: int) -> bool:
    return is_label(key, size) or key in (names.TRUNCATED, names.REDACTED)


def cuttables(owner: Record | Resource | Scope, least: int) -> Iterator[Cuttable]:
    """The values of more than `least` bytes, under the names by which `agentcol.truncated` lists them."""
    lists = [("", owner.message.attributes)]
    if isinstance(owner, SpanRecord):
        lists += [("events.", event.attributes) for event in owner.message.events]
        lists += [("links.", link.attributes) for link in owner.message.links]
        if owner.message.status.ByteSize() > least:
            yield Cuttable("status.message", owner.message.status)
    elif isinstance(owner, EventRecord) and owner.message.body.ByteSize() > least:
        yield Cuttable("body", owner.message.body)
    for prefix, pairs in lists:
        for pair in pairs:
            if (size := pair.value.ByteSize()) > least and not is_kept_whole(pair.key, size):
                yield Cuttable(pair.key, pair.value, prefix)
