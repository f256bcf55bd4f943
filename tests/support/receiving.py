"""A receiver on real sockets, with an intake that only keeps what it is handed."""

import asyncio
import socket
import threading
from contextlib import contextmanager

import grpc
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub

from agentcol.collector.agents.hashing import Hasher
from agentcol.collector.config.load import loads
from agentcol.collector.model.batch import Batch
from agentcol.collector.plugins.components import Context, OverloadedError
from agentcol.collector.plugins.stats import Stat, Stats
from support.loopback import ask

PROTOBUF = {"Content-Type": "application/x-protobuf"}
JSON = {"Content-Type": "application/json"}
ANY_PORT = {"endpoint": "127.0.0.1:0"}


class KeepingIntake:
    def __init__(self):
        self.kept = Batch()
        self.stored = {}
        self.full = False
        self.waiting = 0
        self.open = threading.Event()
        self.open.set()

    async def accept(self, batch, checkpoint=None):
        self.waiting += 1
        while not self.open.is_set():
            await asyncio.sleep(0.005)
        self.waiting -= 1
        if self.full:
            raise OverloadedError("the queue is full")
        self.kept.extend(batch)
        self.stored = {key: value for key, value in (self.stored | dict(checkpoint or {})).items() if value is not None}

    async def accept_slices(self, slices):
        for batch in list(slices):
            await self.accept(batch)
        return []

    async def checkpoint(self):
        return dict(self.stored)


def build(type, settings, intake=None, extensions=None):
    """The receiver and its extensions, from configuration as a user writes it."""
    service = {"extensions": list(extensions or ()), "pipelines": {"all": {"receivers": [type]}}}
    configuration = loads(yaml.dump({"receivers": {type: settings}, "extensions": extensions, "service": service}))
    stats, hasher = Stats(), Hasher(b"key")
    built = {id: spec.build(Context(id, stats, hasher)) for id, spec in configuration.extensions.items()}
    receiver = configuration.receivers[type].build(Context(type, stats, hasher, extensions=built))
    receiver.intake = intake or KeepingIntake()
    return receiver


def problems(receiver):
    return "\n".join(problem.message for problem in receiver.context.stats.problems())


class Served:
    def __init__(self, receiver, loop):
        self.receiver, self.loop = receiver, loop
        self.intake, self.kept = receiver.intake, receiver.intake.kept
        self.http, self.grpc = receiver.addresses.get("http"), receiver.addresses.get("grpc")

    @property
    def problems(self):
        return problems(self.receiver)

    def refused(self, reason):
        return self.receiver.context.stats.total(Stat.REFUSED, reason=reason)

    def post(self, path, body=b"", headers=None, method="POST", tls=None):
        return ask(self.http, method, path, body, headers, tls)

    def connect(self):
        host, port = self.http.split(":")
        return socket.create_connection((host, int(port)), timeout=20)

    def export(self, request, credentials=None, address=None, **options):
        address, direct = address or self.grpc, [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        opened = (
            grpc.secure_channel(address, credentials, direct) if credentials else grpc.insecure_channel(address, direct)
        )
        with opened as channel:
            return TraceServiceStub(channel).Export(request, timeout=20, **options)


@contextmanager
def serving(http=None, grpc=None, extensions=None, **settings):
    """`http` and `grpc` are each protocol's settings; `{}` turns it on."""
    protocols = {name: ANY_PORT | each for name, each in (("http", http), ("grpc", grpc)) if each is not None}
    receiver = build("otlp", {"protocols": protocols, **settings}, extensions=extensions)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        for service in (*receiver.context.extensions.values(), receiver):
            asyncio.run_coroutine_threadsafe(service.start(), loop).result()
        yield Served(receiver, loop)
    finally:
        receiver.intake.open.set()
        for service in (receiver, *receiver.context.extensions.values()):
            asyncio.run_coroutine_threadsafe(service.stop(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        # aiohttp may still be reading the rest of a refused body. In a collector, `asyncio.run` cancels that.
        left = asyncio.all_tasks(loop)
        others = [task for task in left if task.get_coro().__qualname__ != "RequestHandler.start"]
        for task in left:
            task.cancel()
        if left:
            loop.run_until_complete(asyncio.wait(left))
        loop.close()
    assert not others, "tasks outlived the receiver and its extensions"


def traces(*names, **fields):
    spans = [{"name": name, "trace_id": b"t" * 16, "span_id": b"s" * 8} | fields for name in names]
    return ExportTraceServiceRequest(resource_spans=[{"scope_spans": [{"spans": spans}]}])
