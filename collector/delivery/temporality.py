"""Giving all of an exporter's metrics one temporality.

It happens as they are queued, in the same transaction, so neither a retry nor a crash can count a point twice.
"""

import hashlib
import sqlite3
import zlib
from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from typing import Any

import msgspec
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1.common_pb2 import KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE, AGGREGATION_TEMPORALITY_DELTA

from ..model.otlp.protobuf import decode, encode
from ..model.records import MetricRecord, Signal
from ..model.times import DAY, MILLISECOND, MINUTE
from .points import P, Point, amount, has_value, minus, plus
from .requests import Request, temporality_of

SERIES_MIGRATIONS = (
    """
    CREATE TABLE series (key BLOB PRIMARY KEY, updated INTEGER NOT NULL, value BLOB NOT NULL);
    CREATE INDEX series_updated ON series (updated)
    """,
)
_REMEMBERED = 7 * DAY
_RECENT_POINTS = 32
_DELTA, _CUMULATIVE = AGGREGATION_TEMPORALITY_DELTA, AGGREGATION_TEMPORALITY_CUMULATIVE


class _Series(msgspec.Struct):
    total: bytes = b""
    """The latest cumulative point, without its attributes."""
    recent: list[int] = []
    """Checksums of the latest deltas, by which a sender's retry is known."""


def convert(connection: sqlite3.Connection, exporter: str, wanted: str, data: bytes, now: int) -> Request:
    """`wanted` is `cumulative` or `delta`. The result may have fewer points or more."""
    source, target = (_DELTA, _CUMULATIVE) if wanted == "cumulative" else (_CUMULATIVE, _DELTA)
    connection.execute("DELETE FROM series WHERE updated < ?", (now - _REMEMBERED,))
    records = decode(Signal.METRICS, data).metrics
    changed: dict[bytes, _Series] = {}
    repeats: dict[bytes, frozenset[int]] = {}
    for record in records:
        if temporality_of(record) != source:
            continue
        kind = record.message.WhichOneof("data") or ""
        metric: Any = getattr(record.message, kind)
        origin = _origin(record, exporter, wanted, kind)
        points: list[Point] = []
        for point in metric.data_points:
            if not has_value(point):
                points.append(point)
                continue
            key = _key(origin, point, start=point.start_time_unix_nano if source == _CUMULATIVE else 0)
            if key not in changed:
                changed[key] = _load(connection, key)
                # Equal points within one request are no retry.
                repeats[key] = frozenset(changed[key].recent)
            if source == _CUMULATIVE:
                points += _as_delta(point, changed[key], monotonic=kind != "sum" or metric.is_monotonic)
            elif (checksum := zlib.crc32(point.SerializeToString())) not in repeats[key] or not point.time_unix_nano:
                changed[key].recent = [*changed[key].recent, checksum][-_RECENT_POINTS:]
                points += _as_cumulative(point, changed[key])
        metric.aggregation_temporality = target
        metric.ClearField("data_points")
        metric.data_points.extend(points)
    rows = ((key, now, msgspec.msgpack.encode(series)) for key, series in changed.items())
    connection.executemany("REPLACE INTO series VALUES (?, ?, ?)", rows)
    kept = [record for record in records if record.count]
    return Request(encode(Signal.METRICS, kept), sum(record.count for record in kept))


def _as_cumulative(delta: P, series: _Series) -> list[P]:
    if before := _total(series, delta):
        with suppress(ValueError):
            total = plus(delta, before)
            total.start_time_unix_nano = before.start_time_unix_nano
            # Processes with equal attributes share a series, and Prometheus takes one point a millisecond, in order.
            total.time_unix_nano = max(delta.time_unix_nano, before.time_unix_nano + MILLISECOND)
            _keep(series, total)
            return [total]
    total = deepcopy(delta)
    if total.time_unix_nano <= MINUTE:
        _keep(series, total)
        return [total]
    # A backend takes the difference of two points, and would miss what the first holds. An old zero would be refused.
    zero, end = minus(delta, delta), delta.time_unix_nano
    zero.ClearField("exemplars")
    zero.time_unix_nano = min(max(delta.start_time_unix_nano, end - MINUTE), end - MILLISECOND)
    zero.start_time_unix_nano = total.start_time_unix_nano = min(delta.start_time_unix_nano or end, zero.time_unix_nano)
    _keep(series, total)
    return [zero, total]


def _as_delta(total: P, series: _Series, *, monotonic: bool) -> list[P]:
    """A point that is late or repeated gives nothing, since an earlier delta has held it."""
    before = _total(series, total)
    if before and total.time_unix_nano <= before.time_unix_nano:
        has_grown = total.time_unix_nano == before.time_unix_nano and amount(total) > amount(before)
        if not has_grown:
            return []
    _keep(series, total)
    if not before:
        return [total]
    delta = deepcopy(total)
    # A total that has shrunk began again from zero.
    if not monotonic or amount(total) >= amount(before):
        with suppress(ValueError):
            delta = minus(total, before)
    delta.start_time_unix_nano = before.time_unix_nano
    return [delta]


def _total(series: _Series, like: P) -> P | None:
    with suppress(DecodeError):
        return type(like).FromString(series.total) if series.total else None


def _keep(series: _Series, total: Point) -> None:
    bare = deepcopy(total)
    bare.ClearField("attributes")
    bare.ClearField("exemplars")
    series.total = bare.SerializeToString()


def _load(connection: sqlite3.Connection, key: bytes) -> _Series:
    for (value,) in connection.execute("SELECT CAST(value AS BLOB) FROM series WHERE key = ?", (key,)).fetchall():
        with suppress(ValueError):
            return msgspec.msgpack.decode(value, type=_Series)
    return _Series()


def _origin(record: MetricRecord, *more: str) -> bytes:
    metric, scope = record.message, record.scope.message
    attributes = _sorted(record.resource.message.attributes), _sorted(scope.attributes)
    return msgspec.msgpack.encode((more, attributes, scope.name, scope.version, metric.name, metric.unit))


def _key(origin: bytes, point: Point, start: int) -> bytes:
    """Totals with different starts come from different processes, and histograms of different bounds do not add up."""
    bounds = list(getattr(point, "explicit_bounds", ())), getattr(point, "zero_threshold", 0)
    identity = msgspec.msgpack.encode((_sorted(point.attributes), bounds, start))
    return hashlib.blake2b(origin + identity, digest_size=16).digest()


def _sorted(attributes: Iterable[KeyValue]) -> list[bytes]:
    return sorted(pair.SerializeToString() for pair in attributes)
