"""What the largest legal requests cost a running collector in memory, and how long they hold up a heartbeat.

Each case starts a collector of its own with the whole chain, on one core, and sends it a heartbeat ten times a second
meanwhile. It exits with 1 if a case is past its limit.
"""

import argparse
import gzip
import http.client
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from agentcol.collector.model.otlp.protobuf import LAYOUTS
from agentcol.collector.model.records import Signal

from .chain.backend import Backend
from .chain.contenders import CONTENDERS, Contender
from .chain.process import Process

_MB = 10**6
_MOST_BYTES = 64 * 2**20
_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_BETWEEN_HEARTBEATS = 0.1
_WORDS = "the agent reads a file and says what it found there "


@dataclass(frozen=True)
class Case:
    path: str
    body: Callable[[], bytes]
    content_type: str = _JSON
    is_gzipped: bool = False
    peak: int | None = 400
    """The limit of the process's memory, in MB."""
    added: int | None = None
    """The limit of what the case adds to it."""
    of_the_stop: bool = False
    """What is measured is the stop after the request."""
    status: int = 200


def _text(size: int, number: int = 0) -> str:
    return f"{number} {_WORDS * (size // len(_WORDS) + 1)}"[:size]


def _events(count: int, *, runs: int = 100, result: int = 0) -> list[dict[str, Any]]:
    return [
        {"type": "tool", "agent": "bot", "run": f"run-{n % runs}", "tool": "search", "arguments": {"page": n}}
        | ({"result": _text(result, n)} if result else {})
        for n in range(count)
    ]


def _lines(values: Iterable[object]) -> bytes:
    return b"\n".join(map(msgspec.json.encode, values))


def _spans(count: int, result: int) -> list[dict[str, Any]]:
    """Turns of nine tool calls each."""
    now = time.time_ns()

    def span(number: int) -> dict[str, Any]:
        root = number - number % 10 + 10
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "bot"}
        attributes["gen_ai.conversation.id"] = f"run-{root % 1000}"
        if number + 1 != root:
            attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "search"}
            attributes["gen_ai.tool.call.result"] = _text(result, number)
        return {
            "traceId": f"{root:032x}",
            "spanId": f"{number + 1:016x}",
            "parentSpanId": "" if number + 1 == root else f"{root:016x}",
            "name": "call",
            "startTimeUnixNano": now + number,
            "endTimeUnixNano": now + number + 1000,
            "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
        }

    return list(map(span, range(count)))


def _json(spans: list[dict[str, Any]]) -> bytes:
    return msgspec.json.encode({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def _protobuf(spans: list[dict[str, Any]]) -> bytes:
    request: Any = LAYOUTS[Signal.TRACES].request()
    added = request.resource_spans.add().scope_spans.add().spans
    for span in spans:
        added.add(
            trace_id=bytes.fromhex(span["traceId"]),
            span_id=bytes.fromhex(span["spanId"]),
            parent_span_id=bytes.fromhex(span["parentSpanId"]),
            name=span["name"],
            start_time_unix_nano=span["startTimeUnixNano"],
            end_time_unix_nano=span["endTimeUnixNano"],
            attributes=[
                {"key": pair["key"], "value": {"string_value": pair["value"]["stringValue"]}}
                for pair in span["attributes"]
            ],
        )
    return request.SerializeToString()


def _many_attributes(count: int) -> bytes:
    [span] = _spans(1, 10)
    span["attributes"] += [{"key": f"key.{n}", "value": {"stringValue": "value"}} for n in range(count)]
    return _protobuf([span])


def _result(value: object) -> bytes:
    return _lines([_events(1)[0] | {"result": value}])


def _customers(size: int) -> str:
    rows = (f"{n},Dana Park,dana.park{n}@example.org,+1 415 555 {n % 10_000:04}\n" for n in range(size // 50))
    return "".join(rows)[:size]


CASES = {
    "10,000 small events": Case("/v1/events", lambda: _lines(_events(10_000)), peak=None, added=40),
    "99,000 small events": Case("/v1/events", lambda: _lines(_events(99_000))),
    "99,000 events of 99,000 runs": Case("/v1/events", lambda: _lines(_events(99_000, runs=99_000))),
    "99,000 events as an array, gzip": Case(
        "/v1/events", lambda: msgspec.json.encode(_events(99_000, result=560)), is_gzipped=True
    ),
    "100,000 spans, protobuf": Case("/v1/traces", lambda: _protobuf(_spans(100_000, 540)), _PROTOBUF),
    "100,000 spans, JSON, gzip": Case("/v1/traces", lambda: _json(_spans(100_000, 260)), is_gzipped=True),
    "100,000 spans, JSON to /v1/events": Case("/v1/events", lambda: _json(_spans(100_000, 260))),
    "One span of 245,000 attributes": Case("/v1/traces", partial(_many_attributes, 245_000), _PROTOBUF),
    "One span of 2,600,000 attributes": Case("/v1/traces", partial(_many_attributes, 2_600_000), _PROTOBUF, status=413),
    "One span of 64 MiB, protobuf": Case("/v1/traces", lambda: _protobuf(_spans(1, _MOST_BYTES - 999)), _PROTOBUF),
    "One span of 64 MiB, JSON": Case("/v1/traces", lambda: _json(_spans(1, _MOST_BYTES - 999))),
    "One event of 64 MiB": Case("/v1/events", lambda: _result(_text(_MOST_BYTES - 999))),
    "Two events of 32 MiB": Case("/v1/events", lambda: b"\n".join([_result(_text(_MOST_BYTES // 2 - 999))] * 2)),
    "Two spans of 32 MiB": Case("/v1/traces", lambda: _protobuf(_spans(2, _MOST_BYTES // 2 - 999)), _PROTOBUF),
    "One event of 220,000 objects": Case("/v1/events", lambda: _result([{"a": n, "b": 1} for n in range(220_000)])),
    "A 3 MiB CSV of customers": Case("/v1/events", lambda: _result(_customers(3 * 2**20))),
    "A stop with 20,000 runs": Case(
        "/v1/events", lambda: _lines(_events(20_000, runs=20_000)), peak=None, added=50, of_the_stop=True
    ),
}


def _send(address: str, case: Case, body: bytes) -> int:
    connection = http.client.HTTPConnection(address, timeout=3600)
    encoding = {"content-encoding": "gzip"} if case.is_gzipped else {}
    connection.request("POST", case.path, body, {"content-type": case.content_type} | encoding)
    return connection.getresponse().status


def _heartbeat(process: Process) -> float:
    """How long it waits, in the collector's CPU time, which other programs on the machine do not change."""
    began = process.cpu_seconds()
    process.post("/v1/events", b'{"type": "heartbeat", "agent": "other"}', _JSON)
    return process.cpu_seconds() - began


def measure(name: str, case: Case, contender: Contender) -> bool:
    body = case.body()
    size = len(body)
    assert size <= _MOST_BYTES, size
    body = gzip.compress(body, 1) if case.is_gzipped else body
    with (
        Backend() as backend,
        tempfile.TemporaryDirectory() as directory,
        Process(contender, backend.url, Path(directory)) as process,
        ThreadPoolExecutor() as pool,
    ):
        process.wait_until_ready()
        process.post("/v1/events", _lines(_events(10, result=100)), _JSON)
        process.settle()
        before, cpu = process.reset_peak(), process.cpu_seconds()
        sent, waits = pool.submit(_send, process.address, case, body), [0.0]
        while not sent.done():
            waits.append(_heartbeat(process))
            time.sleep(_BETWEEN_HEARTBEATS)
        process.settle()
        peak, cpu = process.memory("VmHWM"), process.cpu_seconds() - cpu
        if case.of_the_stop:
            before = peak = process.reset_peak()
            stopped = pool.submit(process.stop)
            while not stopped.done():
                peak = max(peak, process.peak_if_running())
                time.sleep(0.01)
            stopped.result()
    peak, added = peak // _MB, (peak - before) // _MB
    is_met = sent.result() == case.status and peak < (case.peak or sys.maxsize) and added < (case.added or sys.maxsize)
    limit = f"peak < {case.peak}" if case.peak else f"added < {case.added}"
    cells = name, f"{size / 2**20:.0f}", sent.result(), peak, added, limit, f"{cpu:.1f}", f"{max(waits):.2f}"
    print("|", " | ".join(map(str, (*cells, "yes" if is_met else "NO"))), "|", flush=True)
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="run only the cases whose names hold one of these")
    parser.add_argument("--program", type=Path, help="another `agentcol` to measure")
    arguments = parser.parse_args()
    contender = CONTENDERS["agentcol"]
    if arguments.program:
        contender = replace(contender, command=(arguments.program, *contender.command[1:]))
    print("| Request | MiB | Answer | Peak, MB | Added, MB | Limit | CPU, s | Longest heartbeat, s | Met |")
    print("| --- " * 9 + "|")
    chosen = {name: case for name, case in CASES.items() if any(part in name for part in arguments.cases or [""])}
    met = [measure(name, case, contender) for name, case in chosen.items()]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
