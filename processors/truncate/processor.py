"""The processor: first the limit on each value, then the limit on the record."""

from collections.abc import Sequence
from typing import Annotated, Any

from ...collector.agents import names
from ...collector.config.types import ByteSize, Settings, doc
from ...collector.model.batch import Batch
from ...collector.model.records import EventRecord, SpanRecord
from ...collector.plugins.components import Excerpt, Processor, Step
from ...collector.plugins.stats import Stat
from .early import cut_early
from .values import Cuttable, cuttables, is_kept_whole

_LEAST_VALUE_LIMIT = 64
_LEAST_RECORD_LIMIT = 1024
_LEAST_SHARE = 256
"""Below this, a record sheds whole events and attributes instead of cutting every value further."""
_MOST_LISTED = 32


class TruncateConfig(Settings, frozen=True, kw_only=True):
    max_value_bytes: Annotated[
        ByteSize, doc("The most bytes in an attribute's value, a log body or a status message.")
    ] = ByteSize(16 * 1024)
    max_record_bytes: Annotated[ByteSize, doc("The most bytes in a serialized span or log record.")] = ByteSize(
        256 * 1024
    )

    def __post_init__(self) -> None:
        if self.max_value_bytes < _LEAST_VALUE_LIMIT:
            raise ValueError(f"`max_value_bytes` must be at least {_LEAST_VALUE_LIMIT}")
        if self.max_record_bytes < _LEAST_RECORD_LIMIT:
            raise ValueError(f"`max_record_bytes` must be at least {_LEAST_RECORD_LIMIT}")


class Truncate(Processor[TruncateConfig]):
    """Cuts values and records to a size, so that JSON stays valid and each cut says how much went."""

    Config = TruncateConfig
    safe_to_repeat = True
    thread_safe = True
    follows = ("redact", "assemble", "findings")

    def cut_early(self, text: str, excerpt: Excerpt) -> str:
        return cut_early(text, min(self.config.max_value_bytes, self.config.max_record_bytes), excerpt)

    def process(self, batch: Batch, step: Step) -> None:
        small = min(self.config.max_value_bytes, self.config.max_record_bytes)
        for record in (*batch.spans, *batch.events):
            if (size := record.message.ByteSize()) > small:
                try:
                    if self._truncate(record, size):
                        self.context.stats.count(Stat.TRUNCATED, 1, signal=record.signal)
                except Exception as error:
                    self.context.stats.fault(self.context.id, error)
                    batch.drop(record, "failed")
        for shared in {shared for record in batch.records() for shared in (record.resource, record.scope)}:
            if shared.message.ByteSize() > self.config.max_value_bytes:
                for value in cuttables(shared, self.config.max_value_bytes):
                    value.cut(self.config.max_value_bytes)

    def _truncate(self, record: SpanRecord | EventRecord, size: int) -> bool:
        value_limit, record_limit = self.config.max_value_bytes, self.config.max_record_bytes
        # Indexing may copy a list that repeats a key, so it comes before any value is held.
        earlier = record.attributes.get(names.TRUNCATED)
        listing = _Listing(record, earlier if isinstance(earlier, list) else [], min(value_limit, record_limit // 4))
        may_overflow = size + listing.limit > record_limit
        values = list(cuttables(record, min(value_limit, _LEAST_SHARE) if may_overflow else value_limit))
        for value in values:
            value.cut(value_limit)
        listing.add_cut(values)
        if may_overflow and record.message.ByteSize() > record_limit:
            for value in values:
                value.drop_blobs()
            listing.add_cut(values)
            _share_out(record, values, record_limit, listing)
            _shed(record, record_limit, listing)
        return listing.is_changed


class _Listing:
    """`agentcol.truncated`, which must fit the limits too."""

    def __init__(self, record: SpanRecord | EventRecord, earlier: Sequence[object], limit: int) -> None:
        self._record = record
        self._names = dict.fromkeys(name for name in earlier if isinstance(name, str))
        self.limit = limit
        self.is_changed = False

    def add_cut(self, values: Sequence[Cuttable]) -> None:
        self.add(*(value.name for value in values if value.is_cut))

    def add(self, *added: str) -> None:
        if not added:
            return
        self.is_changed = True
        self._names.update(dict.fromkeys(added))
        listed = list(self._names)[:_MOST_LISTED]
        while listed and sum(len(name.encode()) + 6 for name in listed) > self.limit - 16:
            listed.pop()
        rest = len(self._names) - len(listed)
        self._record.attributes[names.TRUNCATED] = [*listed, f"+{rest}"] if rest else listed


def _share_out(record: SpanRecord | EventRecord, values: Sequence[Cuttable], limit: int, listing: _Listing) -> None:
    """Cut the largest values to one size, the greatest at which the record fits."""
    share = limit
    while share > _LEAST_SHARE and (excess := record.message.ByteSize() - limit) > 0:
        sizes = sorted((value.size for value in values), reverse=True)
        total, level = 0, 0
        for count, (size, following) in enumerate(zip(sizes, [*sizes[1:], 0], strict=False), 1):
            total += size
            if (level := (total - excess) // count) >= following:
                break
        share = max(min(level, share - 16), _LEAST_SHARE)
        for value in values:
            value.cut(share)
        listing.add_cut(values)


def _shed(record: SpanRecord | EventRecord, limit: int, listing: _Listing) -> None:
    """Remove links, events from the middle, and then the largest attributes. OTLP has a count for each."""
    message: Any = record.message
    for field in ("links", "events") if isinstance(record, SpanRecord) else ():
        items = getattr(message, field)
        if items and message.ByteSize() > limit:
            listing.add(field)
            excess = message.ByteSize() - limit + 8
            start = stop = len(items) // 2
            while excess > 0 and stop - start < len(items):
                if start >= len(items) - stop:
                    start -= 1
                    excess -= items[start].ByteSize() + 2
                else:
                    excess -= items[stop].ByteSize() + 2
                    stop += 1
            del items[start:stop]
            _count_dropped(message, field, stop - start)
    if (excess := message.ByteSize() - limit) <= 0:
        return
    excess += listing.limit + 32
    unwanted: list[str] = []
    for pair in sorted(record.message.attributes, key=lambda pair: -pair.ByteSize()):
        is_number = pair.value.WhichOneof("value") in ("int_value", "double_value", "bool_value")
        if excess > 0 and not is_number and not is_kept_whole(pair.key, pair.value.ByteSize()):
            unwanted.append(pair.key)
            excess -= pair.ByteSize() + 2
    record.attributes.remove(unwanted)
    _count_dropped(message, "attributes", len(unwanted))
    listing.add(*unwanted)


def _count_dropped(message: Any, field: str, count: int) -> None:
    name = f"dropped_{field}_count"
    setattr(message, name, min(getattr(message, name) + count, 2**32 - 1))
