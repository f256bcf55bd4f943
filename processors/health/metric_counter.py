"""Progress that is read from a metric. A metric is no contact, so it only finds runs that exist."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_DELTA, NumberDataPoint

from ...collector.agents import names
from ...collector.agents.facts import Run
from ...collector.agents.hashing import Key
from ...collector.model.attributes import Attributes, as_number
from ...collector.model.records import MetricRecord
from ...collector.plugins.state import State
from .evidence import Progress
from .text import bounded

_MAX_SERIES = 64
_IDS = (names.RUN_ID, names.AGENT_ID, names.CONVERSATION_ID)


class Reading(NamedTuple):
    series: Key
    value: float
    time: int
    is_delta: bool


def enrol(state: State, run: Run, until: int) -> None:
    """Make this the run that is meant by a point that names only its conversation, or only its agent."""
    for agent_id, conversation in {("", run.conversation), (run.agent_id, ""), ("", "")}:
        state.put(_alias(Run(run.agent, "", agent_id, conversation)), run.key, due=until)


def readings(state: State, record: MetricRecord) -> Iterator[tuple[str, Reading]]:
    """Each number, with the key of its run."""
    is_delta = record.message.sum.aggregation_temporality == AGGREGATION_TEMPORALITY_DELTA
    for point in record.points:
        if not isinstance(point, NumberDataPoint) or not (kind := point.WhichOneof("value")):
            continue
        own, shared = Attributes(point.attributes), record.resource.attributes
        agent = own.text(names.AGENT_NAME) or shared.text(names.AGENT_NAME) or shared.text(names.SERVICE_NAME)
        run = bounded(Run(agent, *(own.text(key) or shared.text(key) for key in _IDS)))
        key = run.key if run.id else state.get(_alias(run), str)
        value = as_number(getattr(point, kind))
        if key is not None and value is not None:
            series = blake2b(repr(sorted(own.items())).encode(), digest_size=8).digest()
            yield key, Reading(series, value, point.time_unix_nano, is_delta)


def total(progress: Progress, readings: list[Reading]) -> float:
    """The counter is the sum over the metric's series. A delta that is sent again is not added again."""
    for reading in sorted(readings, key=lambda each: each.time):
        value, time = progress.series.get(reading.series, (0.0, -1))
        if reading.time > time and (time >= 0 or len(progress.series) < _MAX_SERIES):
            progress.series[reading.series] = (
                value + reading.value if reading.is_delta else reading.value,
                reading.time,
            )
    return sum(value for value, _ in progress.series.values())


def _alias(run: Run) -> str:
    return "alias:" + Run(run.agent, f"c{run.conversation}" if run.conversation else f"a{run.agent_id}").key
