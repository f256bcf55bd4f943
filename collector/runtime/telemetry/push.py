"""Sending the collector's own metrics over OTLP.

The SDK collects and encodes them, and agentcol's exporter sends them. The SDK's exporters would add the credentials in
`OTEL_EXPORTER_OTLP_HEADERS`, which are meant for another backend, and would log what the backend says.
"""

import asyncio
from typing import Any

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import ObservableCounter
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from yarl import URL

from ...config.types import Duration
from ...delivery.errors import backend_words
from ...model.records import Signal
from ...model.times import MILLISECOND
from ...network.tls import ClientTls
from ...plugins.components import Context, Exporter, PermanentError, RetryableError, StartError
from ...plugins.registry import Group, available
from .config import PeriodicReader

_LAST_SEND_SECONDS = 2


class Pusher:
    """Nothing is queued or tried again: the next send has the newer counts."""

    def __init__(self, config: PeriodicReader, context: Context) -> None:
        """Raises `StartError`."""
        delta = config.exporter.otlp.temporality_preference == "delta"
        self.reader = InMemoryMetricReader({ObservableCounter: AggregationTemporality.DELTA} if delta else {})
        self.exporter = _exporter(config, context)
        self._seconds = config.interval / 1000
        self._context = context
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        await self.exporter.start()
        self._task = asyncio.create_task(self._repeat())

    async def stop(self) -> None:
        """It sends the final counts."""
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])
            await self._send(_LAST_SEND_SECONDS)
        await self.exporter.stop()

    async def _repeat(self) -> None:
        while True:
            await asyncio.sleep(self._seconds)
            await self._send()

    async def _send(self, seconds: float | None = None) -> None:
        if metrics := self.reader.get_metrics_data():
            try:
                async with asyncio.timeout(seconds):
                    await self.exporter.export(Signal.METRICS, encode_metrics(metrics).SerializeToString())
            except (RetryableError, PermanentError, TimeoutError) as error:
                cause = str(error) or "no answer"
                message = f"{cause}; the collector's own metrics were not sent"
                self._context.stats.problem(self._context.id, message, backend_words(error))


def _exporter(config: PeriodicReader, context: Context) -> Exporter[Any]:
    otlp, url = config.exporter.otlp, URL(config.exporter.otlp.url)
    factory = available(Group.EXPORTERS)["otlp_grpc" if otlp.protocol == "grpc" else "otlp_http"].load()
    is_whole = otlp.protocol != "grpc" and url.path != "/"
    files = {"ca_file": otlp.certificate, "cert_file": otlp.client_certificate, "key_file": otlp.client_key}
    tls: dict[str, Any] = {key: str(path) for key, path in files.items() if path}
    try:
        settings = factory.Config(
            signals=(Signal.METRICS,),
            headers=otlp.headers,
            compression=otlp.compression,
            timeout=Duration(min(otlp.timeout, config.timeout) * MILLISECOND),
            tls=ClientTls(**tls),
            **{"metrics_endpoint" if is_whole else "endpoint": otlp.url},
        )
    except ValueError as error:
        raise StartError(str(error)) from None
    return factory(settings, context)
