"""Adding and subtracting the data points of one series."""

import math
from collections import Counter
from copy import deepcopy
from typing import Any, TypeVar

from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK,
    ExponentialHistogramDataPoint,
    HistogramDataPoint,
    NumberDataPoint,
)

Point = NumberDataPoint | HistogramDataPoint | ExponentialHistogramDataPoint
P = TypeVar("P", bound=Point)

_MOST_BUCKETS = 160
"""The default of the OpenTelemetry SDKs, for each sign of an exponential histogram."""


def amount(point: Point) -> float:
    """What grows in a monotonic series."""
    if isinstance(point, NumberDataPoint):
        return point.as_int if point.HasField("as_int") else point.as_double
    return point.count


def has_value(point: Point) -> bool:
    is_finite = math.isfinite(point.as_double if isinstance(point, NumberDataPoint) else point.sum)
    return is_finite and not point.flags & DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK


def plus(point: P, other: P) -> P:
    """All but the values comes from `point`. Raises `ValueError` if a count does not fit its field."""
    return _combined(point, other, 1)


def minus(point: P, other: P) -> P:
    """Raises `ValueError` if a histogram's count would be negative."""
    return _combined(point, other, -1)


def _combined(point: P, other: Any, sign: int) -> P:
    result = deepcopy(point)
    if isinstance(result, NumberDataPoint):
        value = amount(result) + sign * amount(other)
        setattr(result, "as_int" if result.HasField("as_int") and other.HasField("as_int") else "as_double", value)
        return result
    _combine_extremes(result, other, sign)
    result.count += sign * other.count
    if result.HasField("sum"):
        result.sum += sign * other.sum
    if isinstance(result, HistogramDataPoint):
        result.bucket_counts[:] = [a + sign * b for a, b in zip(result.bucket_counts, other.bucket_counts, strict=True)]
    else:
        _combine_exponential(result, other, sign)
    return result


def _combine_extremes(result: Any, other: Any, sign: int) -> None:
    """Those of a difference cannot be known."""
    holders = [each for each in (result, other) if each.count]
    for field, choose in (("min", min), ("max", max)):
        if sign > 0 and holders and all(each.HasField(field) for each in holders):
            setattr(result, field, choose(getattr(each, field) for each in holders))
        elif other.count:
            result.ClearField(field)


def _combine_exponential(
    result: ExponentialHistogramDataPoint, other: ExponentialHistogramDataPoint, sign: int
) -> None:
    """Each step down in scale joins pairs of buckets, so two scales meet at the lower one."""
    scale = min((each.scale for each in (result, other) if each.count > each.zero_count), default=result.scale)
    sides = [Counter[int](), Counter[int]()]
    for point, factor in ((result, 1), (other, sign)):
        for side, buckets in zip(sides, (point.positive, point.negative), strict=True):
            for index, count in enumerate(buckets.bucket_counts, buckets.offset):
                if count:
                    side[index >> max(point.scale - scale, 0)] += factor * count
    most = max(_MOST_BUCKETS, len(result.positive.bucket_counts), len(result.negative.bucket_counts))
    steps = 0
    while any(side and (max(side) >> steps) - (min(side) >> steps) >= most for side in sides):
        steps += 1
    result.scale = scale - steps
    result.zero_count += sign * other.zero_count
    for side, buckets in zip(sides, (result.positive, result.negative), strict=True):
        buckets.offset = min(side, default=0) >> steps
        counts = [0] * ((max(side) >> steps) - buckets.offset + 1 if side else 0)
        for index, count in side.items():
            counts[(index >> steps) - buckets.offset] += count
        buckets.bucket_counts[:] = counts
