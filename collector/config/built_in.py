"""Components of the OpenTelemetry Collector whose work the core does anyway. A file may name them; none is started."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from ..delivery.config import BatchConfig, ExporterConfig
from ..plugins.components import Exporter, Receiver
from ..plugins.registry import Group
from .model import ComponentSpec
from .types import ByteSize, Duration, Settings, doc, ignored

_NO_METADATA = ignored("a request's headers are not kept")
_BOUNDED = ignored("the bytes in flight are limited, and the queues are on disk")
_ONE_DATABASE = ignored("the database looks after itself")
_OWNER_ALONE = ignored("the directory is made if it is missing, for its owner alone")


class Batching(Settings, frozen=True, kw_only=True):
    """Built in. Its values go to `sending_queue.batch` of each of the pipeline's exporters that sets none itself."""

    timeout: Annotated[Duration | None, doc("Becomes `flush_timeout`.")] = None
    send_batch_size: Annotated[Annotated[int, msgspec.Meta(ge=0)] | None, doc("Becomes `min_size`.")] = None
    send_batch_max_size: Annotated[Annotated[int, msgspec.Meta(ge=0)] | None, doc("Becomes `max_size`.")] = None
    metadata_keys: Annotated[tuple[str, ...] | None, _NO_METADATA] = None
    metadata_cardinality_limit: Annotated[int | None, _NO_METADATA] = None

    def applied_to(self, exporter: ComponentSpec[Exporter[Any]]) -> ComponentSpec[Exporter[Any]]:
        config: ExporterConfig = exporter.config
        if config.sending_queue.batch != BatchConfig():
            return exporter
        given = {"flush_timeout": self.timeout, "min_size": self.send_batch_size, "max_size": self.send_batch_max_size}
        batch = msgspec.structs.replace(BatchConfig(), **{k: value for k, value in given.items() if value is not None})
        queue = msgspec.structs.replace(config.sending_queue, batch=batch)
        return replace(exporter, config=msgspec.structs.replace(config, sending_queue=queue))


class MemoryLimiter(Settings, frozen=True, kw_only=True):
    """Built in: past the receivers' limit on bytes in flight, senders are told to try again."""

    limit_mib: Annotated[
        int, doc("Lowers `max_bytes_in_flight` of the pipeline's receivers to a quarter of this. 0: no change.", ge=0)
    ] = 0
    check_interval: Annotated[Duration | None, _BOUNDED] = None
    spike_limit_mib: Annotated[int | None, _BOUNDED] = None
    limit_percentage: Annotated[int | None, _BOUNDED] = None
    spike_limit_percentage: Annotated[int | None, _BOUNDED] = None
    min_gc_interval_when_soft_limited: Annotated[Duration | None, _BOUNDED] = None
    min_gc_interval_when_hard_limited: Annotated[Duration | None, _BOUNDED] = None

    def applied_to(self, receiver: ComponentSpec[Receiver[Any]]) -> ComponentSpec[Receiver[Any]]:
        # A request is in memory several times over: as it came, decoded, and encoded for the queue.
        limit = ByteSize(self.limit_mib * 2**20 // 4)
        if not 0 < limit < getattr(receiver.config, "max_bytes_in_flight", 0):
            return receiver
        return replace(receiver, config=msgspec.structs.replace(receiver.config, max_bytes_in_flight=limit))


class FileStorage(Settings, frozen=True, kw_only=True):
    """Built in: the queues and the processors' state are always on disk."""

    directory: Annotated[Path | None, doc("The data directory, in place of the usual one.")] = None
    fsync: Annotated[bool, doc("Wait for the disk at each commit, so that it outlasts a power cut too.")] = False
    timeout: Annotated[Duration | None, _ONE_DATABASE] = None
    max_size: Annotated[int | None, ignored("each exporter has `sending_queue.max_disk_size`")] = None
    compaction: Annotated[dict[str, Any] | None, _ONE_DATABASE] = None
    recreate: Annotated[bool | None, _ONE_DATABASE] = None
    create_directory: Annotated[bool | None, _OWNER_ALONE] = None
    directory_permissions: Annotated[str | None, _OWNER_ALONE] = None


@dataclass(frozen=True, slots=True)
class BuiltIn:
    config: type[Settings]
    notice: str
    """Said once, in place of a warning for each key that has no effect."""


BUILT_IN: dict[Group, dict[str, BuiltIn]] = {
    Group.RECEIVERS: {},
    Group.PROCESSORS: {
        "batch": BuiltIn(Batching, "each exporter's queue merges requests, with this timeout and these sizes"),
        "memory_limiter": BuiltIn(MemoryLimiter, "the bytes in flight are always limited; only `limit_mib` applies"),
    },
    Group.EXPORTERS: {},
    Group.EXTENSIONS: {
        "file_storage": BuiltIn(FileStorage, "the queues are always on disk; only `directory` and `fsync` apply"),
    },
}
