"""How fast the dashboard's pages answer with 100,000 spans stored, and what browsing costs the senders.

The spans go through a real `agentcol run` with the whole chain. Exits 1 if a page's median misses the target.
"""

import json
import random
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from urllib.request import ProxyHandler, build_opener

import click
from opentelemetry.proto.trace.v1.trace_pb2 import Span

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from agentcol.collector.agents import names
from agentcol.collector.model.otlp.protobuf import encode
from agentcol.collector.model.records import Resource, Scope, Signal, SpanRecord
from agentcol.collector.model.times import DAY, SECOND
from support.backend import eventually
from support.collector import Subprocess
from support.dashboard import configuration

TARGET_MS = 300
ROUNDS = 9
SENDING_SECONDS = 10
AGENTS = 20
LONGEST_TURN = 5000
SHAPES = {
    "turns": "turns of 10 spans, 5 to a session, and one turn of 5,000",
    "calls": "lone model calls, each its own trace, session and run",
}
WORDS = re.findall(r"\w+", "the cart total is rounded twice, so read the failing test and change one line")
ORIGIN = Resource.of({names.SERVICE_NAME: "benchmark"}), Scope.named("benchmark")
RANDOM = random.Random(2026)


def words(count):
    return " ".join(RANDOM.choices(WORDS, k=count))


def said(role, count):
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": words(count)}], "finish_reason": "stop"}])


def span(trace, parent, start, seconds, attributes):
    times = {"start_time_unix_nano": start, "end_time_unix_nano": start + seconds * SECOND}
    record = SpanRecord(Span(trace_id=trace, span_id=RANDOM.randbytes(8), parent_span_id=parent, **times), *ORIGIN)
    record.attributes.update(attributes)
    return record


def model_call():
    usage = {names.INPUT_TOKENS: RANDOM.randrange(1000, 50_000), names.OUTPUT_TOKENS: 300, names.COST: 0.02}
    content = {names.INPUT_MESSAGES: said("user", 150), names.OUTPUT_MESSAGES: said("assistant", 50)}
    return {names.OPERATION: "chat", names.REQUEST_MODEL: f"model-{RANDOM.randrange(3)}", **usage, **content}


def tool_call(is_looping):
    arguments, result = ("again", "the same") if is_looping else (words(10), words(150))
    content = {names.TOOL_ARGUMENTS: json.dumps({"query": arguments}), names.TOOL_RESULT: result}
    return {names.OPERATION: "execute_tool", names.TOOL_NAME: "search", **content}


def turn(session, start, size):
    """One session in twenty loops, and its turns fail."""
    trace, is_looping = RANDOM.randbytes(16), session % 20 == 0
    identity = {names.AGENT_NAME: f"agent-{session % AGENTS}", names.CONVERSATION_ID: f"session-{session}"}
    if size == 1:
        return [span(trace, b"", start, 1, identity | model_call())]
    own = {names.OPERATION: "invoke_agent", names.ERROR_TYPE: "gave up" if is_looping else None}
    root = span(trace, b"", start, size, identity | own | {names.INPUT_MESSAGES: said("user", 15)})
    calls = (model_call() if step % 2 == 0 else tool_call(is_looping) for step in range(1, size))
    return [
        root,
        *(span(trace, root.message.span_id, start + n * SECOND, 1, identity | call) for n, call in enumerate(calls)),
    ]


def history(shape, total):
    """Requests of about 500 spans, from over six days, the longest turn last."""
    size, turns_a_session, longest = (10, 5, LONGEST_TURN) if shape == "turns" else (1, 1, 0)
    count, now, pending = (total - longest) // size, time.time_ns(), []
    for number in range(count):
        pending += turn(1 + number // turns_a_session, now - 6 * DAY + number * (6 * DAY - 60 * SECOND) // count, size)
        if len(pending) >= 500 or number == count - 1:
            yield encode(Signal.TRACES, pending)
            pending = []
    if longest:
        yield encode(Signal.TRACES, turn(0, now - longest * SECOND, longest))


def send(collector, request):
    response = collector.post("/v1/traces", request)
    assert response.status == 200, response.body


def fetch(collector, path):
    url = re.search(r"dashboard at (http://[\d.:]+)", collector.log)[1]
    with build_opener(ProxyHandler({})).open(url + path) as response:
        return response.read().decode()


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - start) * 1000


def paths(collector):
    latest = re.search(r'href="(/trace\?id=\w+)', fetch(collector, "/traces"))[1]
    run, session = (
        re.search(rf'href="(/{page}\?[^"]+)', fetch(collector, f"/{page}s"))[1].replace("&amp;", "&")
        for page in ("run", "session")
    )
    lists = [
        page + query
        for page in ("/", "/runs", "/agents", "/sessions", "/traces")
        for query in ("", "?agent=agent-1&since=24h", "?state=stuck", "?state=uncertain", "?state=ended")
    ]
    lists += (f"/usage?by={key}&since={since}" for key in ("model", "tool") for since in ("24h", "30d"))
    lists.append("/search?q=rounded")
    return [*lists, "/sessions?page=30", run, session, f"{session}&page=20", latest, f"{latest}&page=15", "/pipeline"]


def sending(collector, browsed):
    """One sender and one visitor, each without a pause."""
    over = Event()

    def browse():
        for count, path in enumerate(cycle(browsed)):
            if over.is_set():
                return count
            fetch(collector, path)
        return 0

    latencies, end = [], time.monotonic() + SENDING_SECONDS
    with ThreadPoolExecutor(1) as pool:
        visitor = pool.submit(browse)
        while time.monotonic() < end:
            spans = [
                each
                for _ in range(5)
                for each in turn(RANDOM.randrange(10**6, 10**9), time.time_ns() - 10 * SECOND, 10)
            ]
            latencies.append(timed(send, collector, encode(Signal.TRACES, spans)))
        over.set()
    rate = 50_000 * len(latencies) / sum(latencies)
    acknowledged = f"acknowledged in {statistics.median(latencies):.0f} ms, at worst {max(latencies):.0f} ms"
    return f"{rate:,.0f} spans/s, {acknowledged}; {visitor.result()} pages"


def measure(shape, total, directory):
    print(f"\n{total:,} spans: {SHAPES[shape]}")
    with Subprocess(configuration(), directory) as collector:
        for request in history(shape, total):
            send(collector, request)
        eventually(lambda: time.sleep(1) or f"holds {total:,} spans" in fetch(collector, "/pipeline"), 600)
    with Subprocess(configuration(), directory) as collector:
        print(f"{timed(fetch, collector, '/'):6.0f} ms  the first visit after a start")
        print("median   worst")
        pages, medians = paths(collector), []
        for path in pages:
            times = [timed(fetch, collector, path) for _ in range(ROUNDS)]
            medians.append(statistics.median(times))
            print(f"{medians[-1]:6.0f} {max(times):7.0f} ms  {path}")
        print(f"Sending alone:  {sending(collector, [])}")
        print(f"While browsing: {sending(collector, pages)}")
    return max(medians) < TARGET_MS


@click.command(help=__doc__)
@click.option("--spans", default=100_000, type=click.IntRange(10_000), show_default=True)
@click.option("--shape", "shapes", type=click.Choice(list(SHAPES)), multiple=True, default=list(SHAPES))
def main(spans, shapes):
    with TemporaryDirectory() as directory:
        held = [measure(shape, spans // 10 * 10, Path(directory) / shape) for shape in shapes]
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
