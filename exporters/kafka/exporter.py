"""The `kafka` exporter."""

import asyncio
from typing import TYPE_CHECKING

from ...collector.model.records import Signal
from ...collector.network.kafka import needing_the_extra
from ...collector.plugins.components import Exporter
from .config import KafkaExporterConfig
from .messages import messages_of

if TYPE_CHECKING:
    from .writer import Writer


class KafkaExporter(Exporter[KafkaExporterConfig]):
    """Writes OTLP to Kafka topics. It needs the extra `kafka`."""

    Config = KafkaExporterConfig
    _writer: "Writer | None" = None

    async def start(self) -> None:
        with needing_the_extra():
            from .writer import Writer
        self._writer = Writer(self.config)

    async def stop(self) -> None:
        if writer := self._writer:
            self._writer = None
            writer.abandon()

    def describe(self) -> list[str]:
        topics = ", ".join(dict.fromkeys(map(self.config.topic_of, self.config.signals)))
        return [f"Kafka topics {topics} on {', '.join(self.config.brokers)}"]

    async def export(self, signal: Signal, request: bytes) -> int:
        assert self._writer
        await self._writer.write(await asyncio.to_thread(messages_of, self.config, signal, request))
        return 0

    async def probe(self) -> None:
        assert self._writer
        await asyncio.to_thread(self._writer.ping)
