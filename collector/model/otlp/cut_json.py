"""Cutting a request in OTLP/JSON."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import accumulate
from typing import Any

import msgspec
from msgspec import Raw

from ..framing.json_text import STRING, mend_surrogates
from ..records import Signal
from .cutting import MAX_VALUES, Bytes, Entry, Slice, check_records, cut, grouped, too_many_values
from .json_schema import json_name
from .protobuf import LAYOUTS

_NEXT_MARK = re.compile(rb'(?:[^"{\[:,]++|%s)*+([{\[:,]|\Z)' % STRING)
_NEXT_NON_NUMBER = re.compile(rb'((?:[^"NI-]++|%s|(?!NaN|-?Infinity).)*+)(NaN|-?Infinity|\Z)' % STRING)
_WEIGHTS = {b"{": 3, b"[": 3, b":": 2, b",": 1}
_NULL = Raw(b"null")


def cut_json(signals: Iterable[Signal], body: bytes) -> Iterator[bytes]:
    """What has no records of these signals, or not the shape of a request, stays whole. Raises `TooLargeError`."""
    entries = _regular_entries(signals, body)
    if entries is None:
        entries = _regular_entries(signals, _mended(body))
    if not entries:
        if not _fits(body):
            raise too_many_values()
        yield body
    elif len(entries) == 1:
        [(signal, its_entries)] = entries.items()
        yield from cut(body, its_entries, partial(_request, signal), _fits)
    else:
        # The body itself must not stand in for one signal's share of it.
        for signal, its_entries in entries.items():
            yield from cut_json([signal], _request(signal, grouped(its_entries)))


class _Traced(msgspec.Struct, rename="camel", gc=False):
    trace_id: Raw = Raw()


def _regular_entries(signals: Iterable[Signal], body: bytes) -> dict[Signal, list[Entry]] | None:
    try:
        return {signal: entries for signal in signals if (entries := list(_entries(signal, body)))}
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return None


def _entries(signal: Signal, body: bytes) -> Iterator[Entry]:
    layout, seen = LAYOUTS[signal], 0

    def split(text: bytes | Raw, own: str, inner: str) -> tuple[bytes, list[tuple[Raw, _Traced]]]:
        nonlocal seen
        envelope = _envelope_reader(own, inner).decode(text)
        rest = {own: envelope.own, "schemaUrl": envelope.camel_url or envelope.snake_url}
        rest = {key: value for key, value in rest.items() if value}
        array = envelope.camel or envelope.snake or _NULL
        # These are far smaller than the elements' texts, so they are counted first.
        traced = msgspec.json.decode(array, type=list[_Traced | None] | None) or []
        seen += len(traced)
        check_records(max(len(traced), seen // 3))
        elements = zip(msgspec.json.decode(array, type=list[Raw]) if traced else [], traced, strict=True)
        return msgspec.json.encode(rest)[1:-1], [(text, each) for text, each in elements if each]

    for by_resource, _ in split(body, "resource", layout.resources)[1]:
        resource, scopes = split(by_resource, "resource", layout.scopes)
        for by_scope, _ in scopes:
            scope, records = split(by_scope, "scope", layout.items)
            for record, traced in records:
                trace = bytes(traced.trace_id) if signal is Signal.TRACES else b""
                yield Entry(resource, scope, memoryview(record), trace)


@cache
def _envelope_reader(own: str, inner: str) -> "msgspec.json.Decoder[Any]":
    """Keys may be spelled as in the protobuf schema too."""
    names = {"own": own, "camel": json_name(inner), "snake": inner, "camel_url": "schemaUrl", "snake_url": "schema_url"}
    if names["camel"] == inner:
        del names["snake"]
    fields = [(name, Raw, Raw()) for name in names]
    absent = {} if "snake" in names else {"snake": None}
    return msgspec.json.Decoder(msgspec.defstruct("Envelope", fields, rename=names, namespace=absent))


def _request(signal: Signal, resources: Slice) -> bytes:
    def envelope(rest: bytes, key: str, inner: Iterable[Bytes]) -> bytes:
        return b'{%s"%s":[%s]}' % (rest and rest + b",", json_name(key).encode(), b",".join(inner))

    layout = LAYOUTS[signal]
    by_resource = (
        envelope(resource, layout.scopes, (envelope(scope, layout.items, records) for scope, records in scopes.items()))
        for resource, scopes in resources.items()
    )
    return envelope(b"", layout.resources, by_resource)


def _mended(body: bytes) -> bytes:
    """Rid of what real senders write and a strict parser refuses: a byte-order mark, half an emoji, a bare `NaN`."""
    text = mend_surrogates(body.removeprefix(b"\xef\xbb\xbf").decode("latin-1")).encode("latin-1")
    if b"NaN" in text or b"Infinity" in text:
        return _NEXT_NON_NUMBER.sub(lambda match: match[1] + (match[2] and b'"%s"' % match[2]), text)
    return text


def _fits(text: bytes) -> bool:
    if sum(weight * text.count(mark) for mark, weight in _WEIGHTS.items()) <= MAX_VALUES:
        return True
    # Marks inside strings cost nothing, but it is slow to tell them apart.
    totals = accumulate(_WEIGHTS.get(match[1], 0) for match in _NEXT_MARK.finditer(text))
    return all(total <= MAX_VALUES for total in totals)
