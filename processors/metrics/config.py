from typing import Annotated, Literal

import msgspec

from ...collector.config.types import Duration, Settings, doc
from ...collector.model.times import SECOND


class Dimension(Settings, frozen=True):
    name: Annotated[str, doc("The attribute's name on the metrics.", min_length=1)]
    sources: Annotated[
        tuple[str, ...], doc("Attributes of the span or its resource; the first with a value wins. Else `name`.")
    ] = msgspec.field(default=(), name="from")
    default: Annotated[str | None, doc("For a call that has none of them.")] = None


class MetricsConfig(Settings, frozen=True):
    dimensions: Annotated[
        tuple[str | Dimension, ...], doc("More attributes to break the metrics down by, such as `user.id`.")
    ] = ()
    temporality: Annotated[
        Literal["cumulative", "delta"], doc("Whether a point holds the total so far, or what came since the last.")
    ] = "cumulative"
    interval: Annotated[Duration, doc("How often the metrics are written.")] = Duration.parse("60s")
    expiration: Annotated[Duration, doc("A cumulative series ends after this long without a call.")] = Duration.parse(
        "24h"
    )
    max_series: Annotated[
        int, doc("The most sets of attributes. Further calls are counted under `otel.metric.overflow`.", ge=1)
    ] = 2000
    source_metrics: Annotated[
        Literal["rename", "drop", "keep"],
        doc("What becomes of a runtime's own metrics of the same names. With `keep`, the derived ones are renamed."),
    ] = "rename"

    def __post_init__(self) -> None:
        if self.interval < SECOND:
            raise ValueError("`interval` must be at least 1s")
        if self.expiration < self.interval:
            raise ValueError("`expiration` must be at least as long as `interval`")
