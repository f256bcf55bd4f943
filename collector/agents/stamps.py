"""What a gateway knows of a sender from its token. It replaces whatever the sender claims."""

from collections.abc import Mapping

from ..model.attributes import Attributes
from ..model.batch import Batch
from ..model.records import MetricRecord, Record
from . import names
from .hashing import Hasher


def stamp_batch(batch: Batch, values: Mapping[str, str], hasher: Hasher) -> None:
    for raw in batch.raw:
        raw.stamp = values
    for resource in {record.resource for record in batch.records()}:
        _stamp_resource(resource.attributes, values)
    for scope in {record.scope for record in batch.records()}:
        scope.attributes.remove(values)
    for record in batch.records():
        if isinstance(record, MetricRecord):
            for point in record.points:
                _stamp_point(Attributes(point.attributes), values, hasher)
        else:
            record.attributes.update(values)


def stamp_record(record: Record, values: Mapping[str, str]) -> None:
    """For one that an adapter has made of a stamped JSON value."""
    _stamp_resource(record.resource.attributes, values)
    record.attributes.update(values)


def stamp_of(record: Record) -> dict[str, str]:
    resource = record.resource.attributes
    keys = resource.get(names.STAMPED)
    return {key: resource.text(key) for key in keys if isinstance(key, str)} if isinstance(keys, list) else {}


def _stamp_resource(attributes: Attributes, values: Mapping[str, str]) -> None:
    attributes.update({**values, names.STAMPED: [*values]})


def _stamp_point(attributes: Attributes, values: Mapping[str, str], hasher: Hasher) -> None:
    claims = {key: attributes.get(key) for key, value in values.items() if attributes.get(key) not in (None, value)}
    if claims:
        # Series that differed only in their claims would otherwise overwrite each other in the backend.
        attributes[names.SERIES] = hasher.key(claims, attributes.get(names.SERIES)).hex()
    attributes.update(values)
