"""Load in which each span has a number, with a record of which were offered and which acknowledged."""

import http.client
import itertools
import threading
import time
from contextlib import contextmanager

import grpc

from agentcol.collector.agents import names
from agentcol.collector.model.otlp.protobuf import LAYOUTS
from agentcol.collector.model.records import Signal
from support.backend import eventually

RAW_VALUES = ("ledger.keeper@example.com", "AKIAIOSFODNN7EXAMPLE", "4111 1111 1111 1111")
_EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_TEXT = f"{'Some ordinary words. ' * 40} Write to {', then '.join(RAW_VALUES)}"
_PAUSE = 0.02


class Ledger:
    def __init__(self, collector):
        self.offered = set()
        self.acknowledged = set()
        self.refusals = set()
        """The HTTP statuses and gRPC codes of the requests that were not acknowledged."""
        self.collector_is_up = threading.Event()
        self._collector = collector
        self._numbers = itertools.count(1)

    def plain_spans(self):
        """Requests that go straight to the queues."""
        yield [self._span() for _ in range(10)]

    def turn(self):
        """Calls that `assemble` holds until their agent's span comes, in a later request."""
        root = self._span(**{names.OPERATION: "invoke_agent", names.AGENT_NAME: "clerk"})
        operations = ("chat", "execute_tool") * 3
        yield [self._span(root, **{names.OPERATION: operation}) for operation in operations]
        yield [root]

    def send(self, spans, transport="http"):
        numbers = {span["number"] for span in spans}
        self.offered |= numbers
        answer = (self._over_http if transport == "http" else self._over_grpc)(_request(spans))
        if answer in (200, grpc.StatusCode.OK):
            self.acknowledged |= numbers
        else:
            self.refusals.add(answer)

    @contextmanager
    def load(self, *sources):
        """Each source is sent again and again, over both transports at once."""
        ended = threading.Event()

        def repeat(source, transport):
            while not ended.wait(_PAUSE):
                for spans in source():
                    if self.collector_is_up.wait(_PAUSE):
                        self.send(spans, transport)

        threads = [threading.Thread(target=repeat, args=each) for each in itertools.product(sources, ("http", "grpc"))]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            ended.set()
            for thread in threads:
                thread.join()

    def wait_for_more(self, spans):
        goal = len(self.acknowledged) + spans
        eventually(lambda: len(self.acknowledged) >= goal, 60)

    def _span(self, parent=None, **attributes):
        number = next(self._numbers)
        return {"number": number, "parent": parent and parent["number"], "attributes": {"note": _TEXT, **attributes}}

    def _over_http(self, request):
        try:
            return self._collector.post("/v1/traces", request, "application/x-protobuf").status
        except (OSError, http.client.HTTPException):
            return None

    def _over_grpc(self, request):
        with grpc.insecure_channel(self._collector.addresses["grpc"]) as channel:
            try:
                channel.unary_unary(_EXPORT)(request, timeout=30)
            except grpc.RpcError as error:
                return error.code()
        return grpc.StatusCode.OK


def _request(spans):
    request, now = LAYOUTS[Signal.TRACES].request(), time.time_ns()
    messages = request.resource_spans.add().scope_spans.add().spans
    for span in spans:
        message = messages.add(
            trace_id=(span["parent"] or span["number"]).to_bytes(16),
            span_id=span["number"].to_bytes(8),
            parent_span_id=span["parent"].to_bytes(8) if span["parent"] else b"",
            name="work",
            start_time_unix_nano=now - 1000,
            end_time_unix_nano=now,
        )
        for key, value in span["attributes"].items():
            message.attributes.add(key=key).value.string_value = value
    return request.SerializeToString()
