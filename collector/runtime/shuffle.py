"""Sorting a batch by the partitions that own its keys."""

from collections import defaultdict
from typing import Any

from ..model.batch import Batch, Observation
from ..model.records import Record
from ..plugins.components import Partition, Processor


def by_partition(processor: Processor[Any], batch: Batch, here: Partition) -> dict[int, Batch]:
    """What has no key stays `here`, but a record without one goes with its first observation."""

    def owner(item: Record | Observation, otherwise: int) -> int:
        try:
            key = processor.key_of(item)
        except Exception as error:
            processor.context.stats.fault(processor.context.id, error)
            return otherwise
        return otherwise if key is None else here.owner_of(key)

    shares = defaultdict[int, Batch](Batch)
    observed: dict[Record, int] = {}
    for observation in batch.observations:
        number = owner(observation, here.number)
        shares[number].observations.append(observation)
        observed.setdefault(observation.record, number)
    for record in batch.records():
        shares[owner(record, observed.get(record, here.number))].add(record)
    return shares
