"""The `health_check` extension."""

import time
from typing import Annotated, Any

from aiohttp import web

from ...config.types import Settings, doc, ignored
from ...model.times import SECOND, format_duration, format_time
from ...network.endpoint import Endpoint
from ...network.page import Page
from ...network.tls import ServerTls
from ...plugins.components import Context, Extension
from ...plugins.stats import Stat


class ResponseBody(Settings, frozen=True, kw_only=True):
    healthy: Annotated[str, doc("The body of the 200.")] = ""
    unhealthy: Annotated[str, doc("The body of the 503.")] = ""


class HealthCheckConfig(Settings, frozen=True, kw_only=True):
    endpoint: Annotated[Endpoint, doc("Where to listen.")] = Endpoint("127.0.0.1", 13133)
    path: Annotated[str, doc("The path that answers. `/` stands for any.")] = "/"
    tls: Annotated[ServerTls | None, doc("Serve over TLS.")] = None
    response_body: Annotated[ResponseBody | None, doc("Bodies of your own, in place of the JSON.")] = None
    check_collector_pipeline: Annotated[Any, ignored("a backend's outage is no reason to restart")] = None


class HealthCheck(Extension[HealthCheckConfig]):
    """Answers 200 while the collector takes data, and 503 while it starts, stops or cannot store it."""

    Config = HealthCheckConfig

    def __init__(self, config: HealthCheckConfig, context: Context) -> None:
        super().__init__(config, context)
        self.page = Page(config.endpoint, config.path, self._render)
        self._since = time.time_ns()

    async def start(self) -> None:
        await self.page.start(self.config.tls and self.config.tls.context())

    async def stop(self) -> None:
        await self.page.stop()

    def describe(self) -> list[str]:
        return [f"health check on {'https' if self.config.tls else 'http'}://{self.page.endpoint}{self.page.path}"]

    def _render(self) -> web.Response:
        trouble = self.context.cluster.trouble if self.context.cluster else ""
        if self.context.stats.total(Stat.STORAGE_DELETED):
            trouble = "its database was deleted"
        healthy = self.ready and not trouble
        status = 200 if healthy else 503
        if body := self.config.response_body:
            return web.Response(status=status, text=body.healthy if healthy else body.unhealthy)
        report = {
            "status": "Server available" if healthy else "Server not available",
            "upSince": format_time(self._since),
            "uptime": format_duration((time.time_ns() - self._since) // SECOND * SECOND),
        }
        return web.json_response(report | ({"error": trouble} if trouble else {}), status=status)
