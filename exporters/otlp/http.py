"""The `otlp_http` exporter."""

import asyncio
import os
import re
import ssl
import time
import urllib.request
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from typing import Annotated, Any, Literal

import aiohttp
import msgspec
from isal.isal_zlib import compress  # pyright: ignore[reportUnknownVariableType]
from yarl import URL

from ...collector.config.types import doc, ignored
from ...collector.delivery.client import is_http_url, plain_headers
from ...collector.delivery.errors import TooLargeError, UnsupportedSignalError
from ...collector.model.attributes import as_number
from ...collector.model.otlp import json
from ...collector.model.otlp.protobuf import LAYOUTS
from ...collector.model.records import Signal
from ...collector.network.endpoint import is_loopback
from ...collector.network.reloading import Reloading
from ...collector.plugins.components import PermanentError, RetryableError
from .bodies import Form, is_page, read_reason, read_success
from .common import UNTUNED, OtlpConfig, OtlpExporter

_LONGEST_REPLY = 4 * 2**20
# OTLP names four. The others come from a proxy or a captive portal on the way: 520 to 530 are Cloudflare's.
_RETRYABLE = (429, 502, 503, 504, 408, 511, *range(520, 531))
_UNAUTHORIZED = (401, 403, 407)
_NO_SUCH_SIGNAL = (404, 405, 501)
# The OpenTelemetry Collector, and the backends built on it, say this with a 400 where the protocol asks for 413.
_TOO_LARGE_IN_GO = b"request body too large"
# Go and nginx say this with a 400.
_NEEDS_TLS = re.compile(rb"HTTP request (?:was sent )?to (?:an )?HTTPS")


class HttpConfig(OtlpConfig, frozen=True, kw_only=True):
    endpoint: Annotated[str, doc("The base URL. Each signal goes to `/v1/traces`, `/v1/logs` or `/v1/metrics`.")] = ""
    traces_endpoint: Annotated[str, doc("The whole URL for traces, used as it is.")] = ""
    logs_endpoint: Annotated[str, doc("The whole URL for logs, used as it is.")] = ""
    metrics_endpoint: Annotated[str, doc("The whole URL for metrics, used as it is.")] = ""
    encoding: Annotated[Literal["proto", "json"], doc("The form of a request's body.")] = "proto"
    check_response: Annotated[bool, doc("If false, any 2xx counts as delivered, even one with a web page.")] = True
    proxy_url: Annotated[str, doc("An HTTP proxy. By default `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` decide.")] = ""
    compression_params: Annotated[Any, UNTUNED] = None
    max_idle_conns: Annotated[int | None, UNTUNED] = None
    max_idle_conns_per_host: Annotated[int | None, UNTUNED] = None
    max_conns_per_host: Annotated[int | None, UNTUNED] = None
    idle_conn_timeout: Annotated[str | None, UNTUNED] = None
    disable_keep_alives: Annotated[bool | None, UNTUNED] = None
    force_attempt_http2: Annotated[bool | None, UNTUNED] = None
    http2_read_idle_timeout: Annotated[str | None, UNTUNED] = None
    http2_ping_timeout: Annotated[str | None, UNTUNED] = None
    keepalive: Annotated[Any, UNTUNED] = None
    cookies: Annotated[Any, ignored("no cookie is kept")] = None
    profiles_endpoint: Annotated[str | None, ignored("agentcol takes no profiles")] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in ("endpoint", "traces_endpoint", "logs_endpoint", "metrics_endpoint", "proxy_url"):
            if getattr(self, key) and not is_http_url(getattr(self, key)):
                raise ValueError(f"`{key}` must be a URL that begins with http:// or https://")
        if not self.urls():
            raise ValueError("`endpoint` must be set")
        if "authorization" in plain_headers(self.headers) and any(url.user for url in self.urls().values()):
            raise ValueError("give the credentials in the URL or in an `authorization` header, not both")
        # With only `traces_endpoint`, the other signals have nowhere to go.
        msgspec.structs.force_setattr(self, "signals", tuple(self.urls()))

    def urls(self) -> dict[Signal, URL]:
        urls: dict[Signal, URL] = {}
        for signal in self.signals:
            if whole := getattr(self, f"{signal}_endpoint"):
                urls[signal] = URL(whole.strip())
            elif self.endpoint:
                base = URL(self.endpoint.strip())
                urls[signal] = (base / "v1" / signal.value).with_query(base.query)
        return urls


class HttpExporter(OtlpExporter[HttpConfig]):
    """Sends OTLP over HTTP."""

    Config = HttpConfig
    _session: aiohttp.ClientSession | None = None

    async def start(self) -> None:
        await super().start()
        self._urls = self.config.urls()
        self._proxies = {signal: self.config.proxy_url or _system_proxy(url) for signal, url in self._urls.items()}
        tls, secure = self.config.tls, any(url.scheme == "https" for url in self._urls.values())
        self._tls = Reloading(tls.context, tls.reload_interval.seconds, self.context) if secure else None
        form = "json" if self.config.encoding == "json" else "x-protobuf"
        self._session = aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=self.config.timeout.seconds or None),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"user-agent": self.user_agent, "content-type": f"application/{form}"}
            | ({"content-encoding": "gzip"} if self.config.compresses else {}),
        )

    async def stop(self) -> None:
        if self._session:
            await self._session.close()

    def describe(self) -> list[str]:
        whole = [url for signal, url in self.config.urls().items() if getattr(self.config, f"{signal}_endpoint")]
        base = [URL(self.config.endpoint.strip())] if len(whole) < len(self.config.urls()) else []
        return [f"OTLP/HTTP to {', '.join(str(url.with_user(None).with_query(None)) for url in base + whole)}"]

    async def export(self, signal: Signal, request: bytes) -> int:
        assert self._session
        url = self._urls[signal]
        try:
            async with self._session.post(
                url,
                data=await asyncio.to_thread(self._body, signal, request),
                headers=self.headers(),
                proxy=self._proxies[signal],
                ssl=self._tls.current() if self._tls else True,
                server_hostname=self.config.tls.server_name_override or None if url.scheme == "https" else None,
                # A redirect would take the credentials to another host.
                allow_redirects=False,
            ) as response:
                reply = await _read(response)
        except (aiohttp.ClientError, OSError) as error:
            raise RetryableError(f"cannot reach {url.host}:{url.port}: {_cause(error)}") from None
        if 200 <= response.status < 300:
            success = read_success(signal, reply)
            if success.form is Form.OTLP or (success.form is Form.ACKNOWLEDGEMENT and self.config.check_response):
                return await self.settle(signal, success)
            if not self.config.check_response:
                return 0
        raise await self.quoting(self._refusal(signal, response, reply), read_reason(reply))

    def credentials(self) -> list[str]:
        urls = [*self._urls.values(), *(URL(proxy) for proxy in self._proxies.values() if proxy)]
        logins = [aiohttp.BasicAuth(url.user, url.password or "", "utf-8").encode() for url in urls if url.user]
        return [*super().credentials(), *logins, *(value for url in urls for value in url.query.values())]

    def _refusal(self, signal: Signal, response: aiohttp.ClientResponse, reply: bytes) -> Exception:
        status = response.status
        message = f"the backend answered {status}"
        with suppress(ValueError):
            message += f" {HTTPStatus(status).phrase}"
        if status < 300:
            return self.not_otlp(f"{message} with {'a web page' if is_page(reply) else 'a body of its own'}", signal)
        if status < 400 or (status == 400 and _NEEDS_TLS.search(reply)):
            return self.not_otlp(message, signal)
        if status in _UNAUTHORIZED:
            return self.unauthorized(message)
        if status in _RETRYABLE:
            return RetryableError(message, _retry_after(response.headers.get("Retry-After", "")))
        if status in _NO_SUCH_SIGNAL:
            return UnsupportedSignalError(message)
        too_large = status == 413 or (status == 400 and _TOO_LARGE_IN_GO in reply)
        return TooLargeError(message) if too_large else PermanentError(message)

    def _body(self, signal: Signal, request: bytes) -> bytes:
        if self.config.encoding == "json":
            request = json.encode(LAYOUTS[signal].request.FromString(request))
        return compress(request, level=1, wbits=31) if self.config.compresses else request


def _system_proxy(url: URL) -> str | None:
    if is_loopback(url.host or "") or urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    proxy = urllib.request.getproxies().get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


async def _read(response: aiohttp.ClientResponse) -> bytes:
    try:
        return await response.content.readexactly(_LONGEST_REPLY)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


def _cause(error: BaseException) -> str:
    """Never the error's own text, which may hold the URL's secrets or the request's headers."""
    cause = error.__cause__ or error
    if isinstance(error, TimeoutError):
        return "no answer within the `timeout`"
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({cause.verify_message})"
    if isinstance(cause, ssl.SSLError):
        return f"TLS failed ({str(cause.reason).lower().replace('_', ' ')})"
    if isinstance(cause, OSError) and cause.errno:
        return os.strerror(cause.errno).lower() if cause.errno > 0 else "the host name is unknown"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered {error.status}"
    if isinstance(error, aiohttp.ClientResponseError):
        return "the answer is not HTTP/1.1; is this a gRPC port?"
    return "the connection closed without an answer"


def _retry_after(text: str) -> float:
    """Seconds, or a date."""
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(text):
            return mktime_tz(date) - time.time()
    return as_number(text) or 0
