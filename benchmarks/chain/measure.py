"""One run: start a contender, warm it up, and then send it a load and check its output, or let it rest."""

import gzip
import os
import subprocess
import time
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from agentcol.collector.model.framing.framer import otlp_signals
from agentcol.collector.model.otlp import json as otlp_json
from agentcol.collector.model.otlp.protobuf import encode

from .backend import Backend
from .checks import check
from .contenders import Contender
from .loads import ENCODINGS, Request, Traffic
from .process import ContenderError, Process, on_one_core

_RETRY_SECONDS = 60
_STARTS = 5
_REST_SECONDS = 10


@dataclass(frozen=True)
class Result:
    """Times are seconds, and sizes bytes."""

    records: int
    size: int
    cpu: float
    ack_p50: float
    ack_p99: float
    peak_memory: int
    faults: list[str]


@dataclass(frozen=True)
class Rest:
    ready: float
    first_ack: float
    """From the start, so with what is loaded on first use."""
    cpu: float
    """The share of a core, once it has had some work and has no more."""
    memory: int


def measure(contender: Contender, warm_up: Traffic, load: Traffic, encoding: str, *, outage: bool = False) -> Result:
    """With `outage`, the backend is away until the whole load has been acknowledged."""
    with _started(contender) as (process, backend):
        _send(process, warm_up.requests, encoding)
        process.settle()
        start = process.cpu_seconds()

        backend.available, delivered = not outage, len(backend.received)
        acks = _send(process, load.requests, encoding)
        backend.available, end = True, time.perf_counter() + _RETRY_SECONDS
        while len(backend.received) == delivered and time.perf_counter() < end:
            time.sleep(0.05)
        process.settle()

        # What it sends while it stops is work too, but its exit is not.
        readings = [(process.cpu_seconds(), process.memory("VmHWM"))]
        backend.on_request = lambda: readings.append((process.cpu_seconds(), process.memory("VmHWM")))
        process.stop()
    cpu, peak_memory = max(readings)
    percentiles = quantiles(acks, n=100, method="inclusive") if len(acks) > 1 else acks * 99
    faults = check(
        contender.job, [warm_up, load], [(signal, gzip.decompress(body)) for signal, body in backend.received]
    )
    return Result(load.records, load.size, cpu - start, percentiles[49], percentiles[98], peak_memory, faults)


def measure_replay(contender: Contender, warm_up: Traffic, load: Traffic) -> Result:
    """What the warm-up's short file costs is taken off, which is mostly the start."""
    (start, _), (cpu, output) = _replay(contender, warm_up), _replay(contender, load)
    received = [
        (signal, encode(signal, otlp_json.decode(signal, line).of_signal(signal)))
        for line in output.splitlines()
        for signal in otlp_signals(line)
    ]
    return Result(
        load.records - warm_up.records, load.size, cpu - start, 0, 0, 0, check(contender.job, [load], received)
    )


def _replay(contender: Contender, load: Traffic) -> tuple[float, bytes]:
    """The CPU that it took, and what it printed."""
    with TemporaryDirectory(prefix="agentcol-bench-") as directory:
        file, output = Path(directory, "events.jsonl"), Path(directory, "output.jsonl")
        file.write_bytes(load.requests[0].bodies["json"])
        before = os.times()
        with output.open("wb") as stdout:
            command = on_one_core([contender.command[0], "replay", file])
            done = subprocess.run(command, env={"HOME": directory}, stdout=stdout, stderr=subprocess.PIPE, text=True)
        after = os.times()
        if done.returncode:
            raise ContenderError(f"{contender.title} could not replay the file:\n{done.stderr[-2000:]}")
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        return cpu, output.read_bytes()


def measure_rest(contender: Contender, warm_up: Traffic) -> Rest:
    readies: list[float] = []
    first_acks: list[float] = []
    for _ in range(_STARTS):
        with _started(contender) as (process, _):
            readies.append(time.perf_counter() - process.started)
            first_acks.append(readies[-1] + _send(process, warm_up.requests[:1], "protobuf")[0])
    with _started(contender) as (process, _):
        _send(process, warm_up.requests, "protobuf")
        process.settle()
        start = process.cpu_seconds()
        time.sleep(_REST_SECONDS)
        cpu, memory = (process.cpu_seconds() - start) / _REST_SECONDS, process.memory("VmRSS")
    return Rest(median(readies), median(first_acks), cpu, memory)


@contextmanager
def _started(contender: Contender) -> Generator[tuple[Process, Backend]]:
    with (
        TemporaryDirectory(prefix="agentcol-bench-") as directory,
        Backend() as backend,
        Process(contender, backend.url, Path(directory)) as process,
    ):
        process.wait_until_ready()
        yield process, backend


def _send(process: Process, requests: Sequence[Request], encoding: str) -> list[float]:
    """One request at a time, as an SDK's exporter sends. Returns how long each waited for its acknowledgement."""
    waits: list[float] = []
    for request in requests:
        start = time.perf_counter()
        process.post(request.path, request.bodies[encoding], ENCODINGS[encoding])
        waits.append(time.perf_counter() - start)
    return waits
