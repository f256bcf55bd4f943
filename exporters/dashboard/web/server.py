"""The HTTP server. Pages are made on one thread of their own, so the receivers never wait for one."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import parse_qsl

from aiohttp import web

from ....collector.network.endpoint import Endpoint
from ....collector.network.page import SILENT_LOG
from ....collector.plugins.components import Context
from ..config import DashboardConfig
from .access import Access, host_of

if TYPE_CHECKING:
    from .site import Reply, Site

T = TypeVar("T")

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_STATIC = Path(__file__).with_name("static")
_MOST_WAITING = 32
_LARGEST_FORM = 4096


class Server:
    def __init__(self, config: DashboardConfig, context: Context, path: Path) -> None:
        self._config = config
        self._context = context
        self._path = path
        self._access = Access(config)
        self._renderer = ThreadPoolExecutor(1, "dashboard-pages")
        self._waiting = 0
        self._runner: web.AppRunner | None = None

    async def start(self) -> str:
        """Returns its URL. Raises `StartError`."""
        tls = self._config.tls.context() if self._config.tls else None
        listener = self._config.endpoint.listen()
        endpoint = Endpoint.of(listener)
        self._cookie_name = f"agentcol-{endpoint.port}"
        application = web.Application(middlewares=[self._guard], client_max_size=_LARGEST_FORM)
        application.on_response_prepare.append(_add_headers)
        application.router.add_static("/static", _STATIC)
        application.router.add_route("*", "/api/{route:.*}", self._answer)
        application.router.add_get("/{page:.*}", self._show)
        application.router.add_post("/v1/{signal}", self._turn_away)
        application.router.add_post("/sign-out", self._sign_out)
        application.router.add_post("/{page:.*}", self._sign_in)
        self._runner = web.AppRunner(application, logger=SILENT_LOG, access_log=None, shutdown_timeout=1)
        await self._runner.setup()
        await web.SockSite(self._runner, listener, ssl_context=tls).start()
        return f"{'https' if tls else 'http'}://{endpoint}"

    async def stop(self) -> None:
        if self._runner:
            await self._runner.cleanup()
        self._renderer.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _site(self) -> "Site":
        """Made at the first visit: most collectors never need the templates in memory."""
        from .site import Site

        return Site(self._config, self._context, self._path)

    @web.middleware
    async def _guard(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        if not self._access.knows(request.headers.get("Host", "")):
            raise web.HTTPForbidden(
                text="This host name is not the dashboard's. If it is, add it to `allowed_hosts`.\n"
            )
        return await handler(request)

    def _admits(self, request: web.Request) -> bool:
        return self._access.admits(request.headers.get("Authorization", ""), request.cookies.get(self._cookie_name, ""))

    async def _answer(self, request: web.Request) -> web.Response:
        from . import api

        if request.method not in ("GET", "HEAD"):
            raise web.HTTPMethodNotAllowed(request.method, ["GET", "HEAD"])
        if self._admits(request):
            parameters = {name: request.query.getall(name) for name in request.query}
            document = await self._in_turn(lambda: api.answer(request.path, parameters, self._path, self._context))
        else:
            document = api.error(401, "send the dashboard's token as `Authorization: Bearer TOKEN`")
        return _response(*document)

    async def _show(self, request: web.Request) -> web.Response:
        if not self._admits(request):
            return await self._render(lambda: self._site.sign_in(was_wrong=False))
        return await self._render(lambda: self._site.answer(host_of(request.host), request.path, dict(request.query)))

    async def _sign_in(self, request: web.Request) -> web.Response:
        """The form posts to the page that was asked for."""
        if not self._config.token:
            raise web.HTTPMethodNotAllowed("POST", ["GET", "HEAD"])
        form = dict(parse_qsl((await request.read()).decode(errors="replace")))
        if not self._access.is_token(form.get("token", "")):
            return await self._render(lambda: self._site.sign_in(was_wrong=True))
        response = web.Response(status=303, headers={"Location": "/" + request.rel_url.raw_path_qs.lstrip("/")})
        # Anyone may send this header, but all that it can do is to make their own cookie stricter.
        secure = request.secure or request.headers.get("X-Forwarded-Proto", "").lower().startswith("https")
        response.set_cookie(self._cookie_name, self._access.cookie, httponly=True, samesite="Lax", secure=secure)
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        """A form on another site comes without the cookie, and so signs nobody out."""
        response = web.Response(status=303, headers={"Location": "/"})
        if self._cookie_name in request.cookies:
            response.del_cookie(self._cookie_name)
        return response

    async def _turn_away(self, _: web.Request) -> web.Response:
        message = "telemetry was sent to the dashboard's port; send it to the `otlp` receiver, by default on port 4318"
        self._context.stats.problem(self._context.id, message)
        raise web.HTTPNotFound(text=f"{message}\n")

    async def _render(self, work: Callable[[], "Reply"]) -> web.Response:
        return _response(*await self._in_turn(work), "text/html")

    async def _in_turn(self, work: Callable[[], T]) -> T:
        if self._waiting >= _MOST_WAITING:
            raise web.HTTPServiceUnavailable(
                text="Too many pages are asked for at once.\n", headers={"Retry-After": "1"}
            )
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._renderer, work)
        finally:
            self._waiting -= 1


def _response(status: int, body: bytes, content_type: str) -> web.Response:
    headers = {"Cache-Control": "no-store"} | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    return web.Response(status=status, body=body, content_type=content_type, charset="utf-8", headers=headers)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")
