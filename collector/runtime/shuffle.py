"""Sorting a batch by the partitions that own its keys."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ..model.batch import Batch, Observation
from ..model.records import Record
from ..plugins.components import Partition, Processor


def by_partition(processor: Processor[Any], batch: Batch, here: Partition) -> dict[int, Batch]:
    """What has no key stays `here`, but a record without one goes with its first observation."""
    records = list(batch.records())
    of_observations, of_records = _keys(processor, batch.observations), _keys(processor, records)
    owners = {key: here.owner_of(key) for key in {*of_observations, *of_records} if key is not None}
    if not owners:
        return {here.number: batch.copy()} if batch else {}
    shares = defaultdict[int, Batch](Batch)
    observed: dict[Record, int] = {}
    for observation, key in zip(batch.observations, of_observations, strict=True):
        number = here.number if key is None else owners[key]
        shares[number].observations.append(observation)
        observed.setdefault(observation.record, number)
    for record, key in zip(records, of_records, strict=True):
        shares[observed.get(record, here.number) if key is None else owners[key]].add(record)
    return shares


def _keys(processor: Processor[Any], items: Sequence[Record | Observation]) -> list[str | bytes | None]:
    """An item on which the processor fails has no key."""
    try:
        return list(map(processor.key_of, items))
    except Exception as error:
        if len(items) > 1:
            return [key for item in items for key in _keys(processor, [item])]
        processor.context.stats.fault(processor.context.id, error)
        return [None]
