"""Publishing the collector's own metrics through the OpenTelemetry SDK."""

import asyncio
import uuid
from importlib.metadata import version

from aiohttp import web
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader
from opentelemetry.sdk.resources import Resource

from ...network.endpoint import Endpoint
from ...network.page import Page
from ...plugins.components import Context
from .config import TelemetryConfig
from .instruments import register
from .push import Pusher


class Readers:
    def __init__(self, config: TelemetryConfig, context: Context) -> None:
        """Raises `StartError`."""
        self.pages: list[Page] = []
        self._pushers = [Pusher(reader.periodic, context) for reader in config.metrics.readers if reader.periodic]
        readers: list[MetricReader] = [pusher.reader for pusher in self._pushers]
        if config.metrics.address:
            readers.append(self._pull(config.metrics.address))
        for reader in config.metrics.readers:
            if reader.pull:
                prometheus = reader.pull.exporter.prometheus
                readers.append(self._pull(Endpoint(prometheus.host.strip("[]"), prometheus.port)))
        own = {"name": "agentcol", "version": version("agentcol"), "instance.id": str(uuid.uuid4())}
        attributes = {f"service.{key}": value for key, value in own.items()} | config.resource
        resource = Resource({key: value for key, value in attributes.items() if value is not None})
        self._provider = MeterProvider(readers, resource, shutdown_on_exit=False)
        register(self._provider.get_meter("agentcol"), context.stats)

    async def start(self) -> None:
        for each in (*self.pages, *self._pushers):
            await each.start()

    async def stop(self) -> None:
        await asyncio.gather(*(each.stop() for each in (*self.pages, *self._pushers)))
        self._provider.shutdown()

    def describe(self) -> list[str]:
        served = [f"own metrics on http://{page.endpoint}{page.path}" for page in self.pages]
        return served + [f"own metrics as {line}" for pusher in self._pushers for line in pusher.exporter.describe()]

    def _pull(self, endpoint: Endpoint) -> MetricReader:
        from opentelemetry.exporter.prometheus import PrometheusMetricReader
        from prometheus_client import CollectorRegistry, generate_latest

        registry = CollectorRegistry()
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        self.pages.append(
            Page(endpoint, "/metrics", lambda: web.Response(body=generate_latest(registry), headers=headers))
        )
        return PrometheusMetricReader(scope_info_enabled=False, registry=registry)
