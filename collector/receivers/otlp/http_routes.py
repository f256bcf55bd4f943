"""What an HTTP request gets as its answer."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial

import msgspec
from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError
from google.rpc.status_pb2 import Status

from ...config.types import ByteSize, Duration
from ...model.batch import Batch
from ...model.framing.json_text import GZIP_MARK
from ...model.otlp import json as otlp_json
from ...model.records import RESOURCE_PARAMETER, ReturnAddress, Signal
from ...network.endpoint import is_loopback
from ..compression import ENCODINGS, CompressionError, TooLargeError, decompress
from ..submit import Outcome
from . import bodies, origins
from .activity import REQUESTS_HEADER
from .config import EVENTS_PATH, STATUS_PATH, HttpConfig
from .gate import Caller, Gate, export_response
from .refusal import Reason, RefusalError
from .status import status_of
from .waiting import relay_answer

_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"
_PROTOBUF_TYPES = (_PROTOBUF, "application/protobuf")
_LANGFUSE_PATH = "/api/public/otel/v1/traces"  # Its SDK adds this to LANGFUSE_BASE_URL.
_ERRORS_TOLD = 100
_REFUSAL_HEADERS = {
    Reason.OVERLOADED: {"Retry-After": "1"},
    Reason.NOT_STORED: {"Retry-After": "1"},
    Reason.UNAUTHENTICATED: {"WWW-Authenticate": "Bearer"},
    Reason.WRONG_METHOD: {"Allow": "POST"},
}


class Routes:
    def __init__(self, config: HttpConfig, gate: Gate) -> None:
        self._config = config
        self._gate = gate
        self._signals = config.paths
        self._paths = [*self._signals, EVENTS_PATH]
        self._authenticator = config.auth.find(gate.context) if config.auth else None
        self._encodings = [each for each in ENCODINGS if each in (config.compression_algorithms or ENCODINGS)]
        self._headers = {name: value.reveal() for name, value in config.response_headers.items()}

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        permission: dict[str, str] = {}
        try:
            permission = origins.permission(self._config.cors, request.headers)
            response = await self._route(request)
        except RefusalError as refusal:
            # A browser's look for an icon, or a scanner's, is no lost telemetry.
            if request.method not in ("GET", "HEAD"):
                self._gate.report(refusal)
            response = _refuse(request, refusal)
        response.headers.update(self._headers | permission)
        return response

    async def _route(self, request: web.BaseRequest) -> web.StreamResponse:
        # An endpoint that was given with a final slash doubles it.
        path = "/" + request.path.strip("/")
        if path == _LANGFUSE_PATH and path not in self._paths:
            path = next(each for each, signal in self._signals.items() if signal is Signal.TRACES)
        if path == "/" and request.method in ("GET", "HEAD"):
            return _json({"service": "agentcol", "paths": self._paths})
        if request.method == "OPTIONS" and "origin" in request.headers:
            return web.Response(status=204, headers=origins.preflight(self._config.cors, request.headers))
        caller = Caller(self._authenticator, request.headers)
        # By POST, to which a browser always adds `Origin`, so that no web page can read it.
        if path == STATUS_PATH and request.method == "POST":
            return _json(await status_of(self._gate.context, in_detail=is_loopback(request.remote or "")))
        if path not in self._paths:
            raise RefusalError(Reason.WRONG_PATH, self._explain_path(path))
        if request.method != "POST":
            raise RefusalError(Reason.WRONG_METHOD, f"{path} takes POST only")
        if path == EVENTS_PATH:
            return await self._events(request, caller)
        return await self._export(request, caller, self._signals[path])

    def _explain_path(self, path: str) -> str:
        if path == "/":
            return f"it has no path; an endpoint for one signal needs one of {', '.join(self._paths)}"
        if known := next((each for each in self._paths if path.endswith(each)), None):
            return f"its path has something before {known}; give the sender's endpoint without a path"
        return f"its path is none of {', '.join(self._paths)}"

    async def _export(self, request: web.BaseRequest, caller: Caller, signal: Signal) -> web.Response:
        if request.content_type in _PROTOBUF_TYPES:
            outcome = await self._store(request, caller, partial(bodies.from_protobuf, signal))
            return web.Response(
                body=export_response(signal, outcome).SerializeToString(), content_type=request.content_type
            )
        if request.content_type == _JSON:
            outcome = await self._store(request, caller, partial(bodies.from_json, signal))
            return web.Response(body=otlp_json.encode(export_response(signal, outcome)), content_type=_JSON)
        raise RefusalError(Reason.WRONG_CONTENT_TYPE, f"its Content-Type is neither {_PROTOBUF} nor {_JSON}")

    async def _events(self, request: web.BaseRequest, caller: Caller) -> web.StreamResponse:
        parameters = {
            _well_formed(key): _well_formed(value)
            for key, value in request.query.items()
            if value and (key in ("agent", "run") or key.startswith(RESOURCE_PARAMETER))
        }
        replies = self._gate.context.replies
        if replies.are_offered:
            with replies.expect() as (ticket, answers):
                address = ReturnAddress(ticket)
                outcome = await self._store(request, caller, partial(bodies.from_events, parameters, address))
                if address.form and not outcome.rejections:
                    return await relay_answer(request, answers, address.form, self._headers)
        else:
            outcome = await self._store(request, caller, partial(bodies.from_events, parameters, None))
        # An agent's hook reads the reply as its orders, so a success says nothing else.
        if not outcome.rejections:
            response = _json({})
            if caller.is_supervisor:
                response.headers[REQUESTS_HEADER] = str(self._gate.activity.of(parameters.get("run", "")))
            return response
        errors = [str(rejection) for rejection in outcome.rejections[:_ERRORS_TOLD]]
        reply = {"accepted": outcome.accepted, "rejected": outcome.rejected, "errors": errors}
        # An error status would invite the sender to repeat the events that were taken.
        return _json(reply, 200 if outcome.accepted else 400)

    async def _store(
        self, request: web.BaseRequest, caller: Caller, decode: Callable[[bytes], Iterator[Batch]]
    ) -> Outcome:
        encoding = request.headers.get("content-encoding", "").strip().lower()
        if encoding not in ("", "identity", *self._encodings):
            raise RefusalError(
                Reason.WRONG_ENCODING, f"its Content-Encoding is none of {', '.join(['identity', *self._encodings])}"
            )
        with self._gate.reservation() as hold:
            body = await _read(request, hold, self._config.max_request_body_size, self._config.read_timeout)
            if body and encoding in self._encodings:
                body = _unpack(encoding, body, self._config.max_request_body_size)
                hold(len(body))
            elif body.startswith(GZIP_MARK):
                raise RefusalError(Reason.UNDECODABLE, "its body is gzipped; say so with `Content-Encoding: gzip`")
            storing = self._gate.store(decode, body, caller)
            del body
            return await storing


async def _read(request: web.BaseRequest, hold: Callable[[int], None], limit: int, timeout: Duration) -> bytes:
    if (request.content_length or 0) > limit:
        raise _too_large(limit)
    if (
        request.version == HttpVersion11
        and request.headers.get("expect", "").lower() == "100-continue"
        and request.transport
    ):
        request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = bytearray()
    try:
        # A small body has come with its headers, and a timer would cost more than reading it.
        async with nullcontext() if request.content.is_eof() else asyncio.timeout(timeout.seconds or None):
            while chunk := await request.content.readany():
                if len(body) + len(chunk) > limit:
                    raise _too_large(limit)
                hold(len(body) + len(chunk))
                body += chunk
    except TimeoutError:
        raise RefusalError(Reason.TOO_SLOW, f"its body took longer than {timeout} (`read_timeout`)") from None
    except (OSError, HttpProcessingError, web.RequestPayloadError):
        raise RefusalError(Reason.UNDECODABLE, "its body broke off before the end") from None
    return bytes(body)


def _unpack(encoding: str, body: bytes, limit: int) -> bytes:
    try:
        return decompress(encoding, body, limit)
    except TooLargeError:
        raise _too_large(limit) from None
    except CompressionError:
        raise RefusalError(Reason.UNDECODABLE, f"its body is not the {encoding} that Content-Encoding names") from None


def _too_large(limit: int) -> RefusalError:
    return RefusalError(Reason.TOO_LARGE, f"it is larger than {ByteSize(limit)}, counted after decompression")


def _refuse(request: web.BaseRequest, refusal: RefusalError) -> web.Response:
    code, status = refusal.reason.grpc_code, refusal.reason.http_status
    if request.content_type in _PROTOBUF_TYPES:
        body = Status(code=code, message=str(refusal)).SerializeToString()
        response = web.Response(status=status, body=body, content_type=request.content_type)
    else:
        response = _json({"code": code, "message": str(refusal)}, status)
    response.headers.update(_REFUSAL_HEADERS.get(refusal.reason, {}))
    if not request.content.is_eof():
        response.force_close()
    return response


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value) + b"\n", content_type=_JSON)


def _well_formed(text: str) -> str:
    """A URL's bytes that are not UTF-8 arrive as lone surrogates, which protobuf refuses."""
    return text.encode(errors="replace").decode()
