"""A real OTLP backend on loopback, over HTTP and gRPC, that keeps what it takes and can be made to misbehave."""

import gzip
import ssl
import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from google.protobuf import any_pb2, json_format
from google.rpc import error_details_pb2, status_pb2

from agentcol.collector.model.otlp import json, protobuf
from agentcol.collector.model.records import Signal

_GRPC_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    403: grpc.StatusCode.PERMISSION_DENIED,
    404: grpc.StatusCode.UNIMPLEMENTED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    429: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}


def eventually(condition, seconds=20):
    """Wait until `condition()` is true, and return its value."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, f"not within {seconds} s"
        time.sleep(0.01)
    return value


@dataclass
class Reply:
    """An HTTP status; gRPC answers with its counterpart. The data is kept only with a 2xx."""

    status: int = 200
    retry_after: object = None
    rejected: int = 0
    message: str = ""
    hang: float = 0
    """Seconds to wait before the answer."""
    headers: dict = field(default_factory=dict)
    body: bytes | None = None
    """In place of OTLP's."""


@dataclass
class Received:
    signal: Signal
    path: str
    headers: dict
    size: int
    records: list
    time: float = field(default_factory=time.monotonic)


class Backend:
    """`url` and `grpc_url` are for `--to`; `grpc_address` is `host:port`.

    `replies` are used up first, one a request; then `behave(received)` decides.
    `tls` is (certificate file, key file, file of the clients' authority or None).
    """

    def __init__(self, tls=None):
        self.attempts = []
        self.taken = []
        self.replies = deque()
        self.behave = lambda received: Reply()
        self._tls = tls
        self._ports = (0, 0)
        self._stopping = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def records(self, signal):
        return [record for received in list(self.taken) if received.signal == signal for record in received.records]

    @property
    def spans(self):
        """As `SpanRecord`s: see `.message` and `.attributes`."""
        return self.records(Signal.TRACES)

    @property
    def events(self):
        return self.records(Signal.LOGS)

    @property
    def metrics(self):
        return self.records(Signal.METRICS)

    def start(self):
        """After a `stop`, it comes back on the same ports."""
        self._stopping.clear()
        self._http = _HttpServer(("127.0.0.1", self._ports[0]), _HttpHandler)
        self._http.backend = self
        self._grpc = grpc.server(
            ThreadPoolExecutor(8), [_GrpcHandler(self)], options=[("grpc.max_receive_message_length", -1)]
        )
        address = f"127.0.0.1:{self._ports[1]}"
        port = self._secure(address) if self._tls else self._grpc.add_insecure_port(address)
        self._ports = (self._http.server_port, port)
        secure = "s" if self._tls else ""
        self.url = f"http{secure}://127.0.0.1:{self._http.server_port}"
        self.grpc_address = f"127.0.0.1:{port}"
        self.grpc_url = f"grpc{secure}://{self.grpc_address}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        self._grpc.start()

    def stop(self):
        if not self._stopping.is_set():
            self._stopping.set()
            self._http.shutdown()
            self._http.server_close()
            self._grpc.stop(None).wait()

    def _secure(self, address):
        certificate, key, clients = self._tls
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        if clients:
            context.load_verify_locations(clients)
            context.verify_mode = ssl.CERT_REQUIRED
        self._http.socket = context.wrap_socket(self._http.socket, server_side=True, do_handshake_on_connect=False)
        pair = (key.read_bytes(), certificate.read_bytes())
        credentials = grpc.ssl_server_credentials([pair], clients and clients.read_bytes(), bool(clients))
        return self._grpc.add_secure_port(address, credentials)

    def _answer(self, signal, path, headers, body):
        decode = json.decode if headers.get("content-type") == "application/json" else protobuf.decode
        received = Received(signal, path, headers, len(body), list(decode(signal, body).of_signal(signal)))
        self.attempts.append(received)
        reply = self.replies.popleft() if self.replies else self.behave(received)
        self._stopping.wait(reply.hang)
        layout = protobuf.LAYOUTS[signal]
        response = layout.response()
        if reply.status < 300:
            self.taken.append(received)
        if reply.rejected:
            setattr(response.partial_success, layout.rejected, reply.rejected)
            response.partial_success.error_message = reply.message
        return reply, response


class _HttpServer(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        """Clients that are killed or time out are part of the tests."""


class _HttpHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        backend = self.server.backend
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers["content-length"]))
        if backend._stopping.is_set() or len(body) < int(headers["content-length"]):
            self.close_connection = True
            return
        if headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        signal = next((signal for signal in Signal if signal in self.path), Signal.TRACES)
        reply, response = backend._answer(signal, self.path, headers, body)
        if reply.status >= 300:
            response = status_pb2.Status(message=reply.message)
        as_json = headers["content-type"] == "application/json"
        data = json_format.MessageToJson(response).encode() if as_json else response.SerializeToString()
        data = data if reply.body is None else reply.body
        self.send_response(reply.status)
        extra = {} if reply.retry_after is None else {"Retry-After": reply.retry_after}
        for name, value in {"Content-Type": headers["content-type"], **extra, **reply.headers}.items():
            self.send_header(name, str(value))
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class _GrpcHandler(grpc.GenericRpcHandler):
    def __init__(self, backend):
        self._backend = backend

    def service(self, details):
        signal = next(signal for signal in Signal if f".{signal.removesuffix('s')}" in details.method)

        def export(body, context):
            reply, response = self._backend._answer(signal, details.method, dict(details.invocation_metadata), body)
            if reply.status < 300:
                return response.SerializeToString() if reply.body is None else reply.body
            code = _GRPC_CODES[reply.status]
            if reply.retry_after is not None:
                info, detail = error_details_pb2.RetryInfo(), any_pb2.Any()
                info.retry_delay.FromMilliseconds(int(reply.retry_after * 1000))
                detail.Pack(info)
                status = status_pb2.Status(code=code.value[0], message=reply.message, details=[detail])
                context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
            too_large = f"grpc: received message larger than max ({len(body)} vs. 1000)" * (reply.status == 413)
            return context.abort(code, reply.message or too_large)

        return grpc.unary_unary_rpc_method_handler(export)
