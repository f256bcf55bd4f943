"""The collector's own metrics, as a service. The SDK is slow to import, so it is loaded only for a reader."""

from typing import TYPE_CHECKING

from ...plugins.components import Service
from .config import TelemetryConfig

if TYPE_CHECKING:
    from .sdk import Readers


class OwnMetrics(Service[TelemetryConfig]):
    readers: "Readers | None" = None

    async def start(self) -> None:
        metrics = self.config.metrics
        if metrics.level != "none" and (metrics.readers or metrics.address):
            from .sdk import Readers

            self.readers = Readers(self.config, self.context)
            await self.readers.start()

    async def stop(self) -> None:
        readers, self.readers = self.readers, None
        if readers:
            await readers.stop()

    def describe(self) -> list[str]:
        return self.readers.describe() if self.readers else []
