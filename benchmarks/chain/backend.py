"""The OTLP/HTTP backend that every contender sends to. It only keeps what arrives, to be read after the run."""

import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from agentcol.collector.model.records import Signal


class Backend(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received: list[tuple[Signal, bytes]] = []
        self.available = True
        self.on_request: Callable[[], None] = lambda: None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A contender that stops may reset its connections. The checks notice if that loses anything."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        backend = self.server
        assert isinstance(backend, Backend)
        body = self.rfile.read(int(self.headers["content-length"]))
        if available := backend.available:
            backend.received.append((Signal(self.path.removeprefix("/v1/")), body))
            backend.on_request()
        self.send_response(200 if available else 503)
        self.send_header("content-type", "application/x-protobuf")
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
