"""The collector's processors, for turns that are long over."""

from collections.abc import Iterable, Iterator
from contextlib import closing

from ..agents.hashing import Hasher
from ..config.model import Configuration, type_of
from ..model.batch import Batch
from ..model.records import Signal
from ..plugins.components import Context
from ..plugins.state import create_state_table
from ..plugins.stats import Stats
from ..runtime.pipeline import Pipeline
from ..runtime.storage.database import connect

_ABOUT_THE_PRESENT = frozenset(("health", "metrics"))
"""The past opens no incident, and moves no counter."""


class Chain:
    """That of the first pipeline that takes traces and has an exporter, else of the first that takes traces."""

    def __init__(self, configuration: Configuration, hasher: Hasher, stats: Stats) -> None:
        pipelines = [each for each in configuration.pipelines.values() if Signal.TRACES in each.signals]
        ids = min(pipelines, key=lambda each: not each.exporters).processors if pipelines else ()
        self._processors = [
            spec.build(Context(spec.id, stats, hasher))
            for spec in map(configuration.processors.__getitem__, ids)
            if _ABOUT_THE_PRESENT.isdisjoint((type_of(spec.id), *spec.factory.needs))
        ]

    def run(self, batches: Iterable[Batch], now: int) -> Iterator[Batch]:
        """Each call starts with no state, and leaves nothing held."""
        with closing(connect(None)) as connection:
            create_state_table(connection)
            connection.execute("BEGIN")  # As in a replay.
            pipeline = Pipeline("import", self._processors, connection, live=False)
            pipeline.start(now)
            for batch in batches:
                pipeline.prepare(batch, now)
                pipeline.complete(batch, now)
                pipeline.save()
                yield batch
            yield from pipeline.close(now)
