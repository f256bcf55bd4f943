"""What a cluster costs against one process, how evenly it shares the load, and how long a restore takes.

It prints the table and the sizing of docs/cluster.md, and fails if a target is missed or any output is wrong.
"""

import argparse
import gzip
import json
import math
import os
import re
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from agentcol.collector.agents import names
from agentcol.collector.model.otlp.protobuf import decode
from agentcol.collector.model.records import Signal
from support.backend import eventually
from support.collector import Subprocess
from support.kafka import Broker

from .chain.backend import Backend
from .chain.checks import check
from .chain.contenders import Job
from .chain.loads import LOADS, Traffic, traffic
from .chain.sessions import Author

MEMBERS, SENDERS, PARTITIONS, RUNS = 4, 4, 24, 10_000
MOST_CPU, MOST_SKEW = 1.6, 0.2
WANTED_RATE, BUSY_SHARE = 100_000, 0.7
CHAIN = ("normalize", "identity", "redact", "assemble", "findings", "truncate", "health", "metrics")
TITLES = {"events": "Claude Code events", "payloads": "3 KB spans"}
WARM_UP_SESSIONS = 100
PATIENCE = 600
LAST_ROUNDS_SECONDS = 2


class Cost(NamedTuple):
    """Microseconds of CPU for a record."""

    collectors: list[float]
    broker: float


class Comparison(NamedTuple):
    records: int
    alone: float
    members: list[float]
    broker: float

    @property
    def ratio(self) -> float:
        return sum(self.members) / self.alone

    @property
    def skew(self) -> float:
        return max(abs(each * MEMBERS / sum(self.members) - 1) for each in self.members)


class Arrivals:
    """What a backend has received."""

    def __init__(self, backend: Backend) -> None:
        self.requests: list[tuple[Signal, bytes]] = []
        self._backend = backend
        self._judged: set[str] = set()
        self._counts = dict.fromkeys(Signal, 0)

    def has_all_of(self, sent: Sequence[Traffic]) -> bool:
        """Each record, and a health record of each conversation."""
        for signal, body in self._backend.received[len(self.requests) :]:
            self.requests.append((signal, gzip.decompress(body)))
            batch = decode(*self.requests[-1])
            health = [event for event in batch.events if event.message.event_name == names.HEALTH_EVENT]
            self._judged.update(event.attributes.text(names.CONVERSATION_ID) for event in health)
            self._counts[signal] += sum(span.message.name != names.HEALTH_EVENT for span in batch.spans)
            self._counts[signal] += len(batch.events) - len(health)
        signal = sent[0].requests[0].signal
        assert signal
        is_judged = all(each.conversations <= self._judged for each in sent)
        return is_judged and self._counts[signal] >= sum(each.records for each in sent)


def configured(backend: Backend, cluster: dict[str, Any] | None) -> dict[str, Any]:
    readers = [{"pull": {"exporter": {"prometheus": {"host": "127.0.0.1", "port": 0}}}}]
    service = {"pseudonym_key": "benchmark", "telemetry": {"metrics": {"readers": readers}}}
    return {
        "processors": dict.fromkeys(CHAIN),
        "exporters": {"otlp_http": {"endpoint": backend.url}},
        "service": service | ({"cluster": cluster} if cluster else {}),
    }


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(broker: Broker, folder: Path, warm_up: Traffic, load: list[Traffic], *, is_cluster: bool) -> Cost:
    """From the load's first request until the backend has it all. Each sender posts to the collectors in turn."""
    cluster = {"brokers": [broker.address], "name": folder.name, "partitions": PARTITIONS} if is_cluster else None
    with Backend() as backend, ExitStack() as stack:
        config, arrivals, sent = configured(backend, cluster), Arrivals(backend), list[Traffic]()
        collectors = [
            stack.enter_context(Subprocess(config, folder / str(n))) for n in range(MEMBERS if cluster else 1)
        ]
        pids = [each.process.pid for each in (*collectors, broker)]

        def send(first: int, own: Traffic) -> None:
            for request, collector in zip(own.requests, islice(cycle(collectors), first, None), strict=False):
                assert collector.post(request.path, request.bodies["protobuf"]).status == 200, collector.log

        def deliver(by_sender: list[Traffic]) -> list[float]:
            sent.extend(by_sender)
            with ThreadPoolExecutor(SENDERS) as senders:
                list(senders.map(send, range(SENDERS), by_sender))
            eventually(lambda: arrivals.has_all_of(sent), PATIENCE)
            time.sleep(LAST_ROUNDS_SECONDS)
            return list(map(cpu_seconds, pids))

        if cluster:
            share = PARTITIONS // MEMBERS
            eventually(lambda: all(c.metric("agentcol_cluster_partitions") == share for c in collectors), PATIENCE)
        before, after = deliver([warm_up]), deliver(load)
        arrivals.has_all_of(sent)
    if faults := check(Job.WHOLE_CHAIN, sent, arrivals.requests):
        sys.exit(f"The output of `{folder.name}` is wrong: {'; '.join(faults)}.")
    records = sum(each.records for each in load)
    *used, of_broker = ((end - start) / records * 1e6 for start, end in zip(before, after, strict=True))
    return Cost(used, of_broker)


def compare(broker: Broker, folder: Path, name: str, scale: int) -> Comparison:
    author, counts = Author(1), (WARM_UP_SESSIONS, *[scale * LOADS[name].sessions // SENDERS] * SENDERS)
    print(f"Writing and sending the load `{name}`...", file=sys.stderr)
    warm_up, *load = (traffic(LOADS[name].write(author, count), "batched") for count in counts)
    [alone], _ = measure(broker, folder / f"{name}-alone", warm_up, load, is_cluster=False)
    records = sum(each.records for each in load)
    return Comparison(records, alone, *measure(broker, folder / name, warm_up, load, is_cluster=True))


def restore(broker: Broker, folder: Path) -> float:
    """The seconds from when a member is given the partition until it works on it."""
    print(f"Restoring {RUNS:,} runs...", file=sys.stderr)
    with Backend() as backend:
        config = configured(backend, {"brokers": [broker.address], "name": "restore", "partitions": 1})
        with Subprocess(config, folder / "first") as first:
            eventually(lambda: "took over" in first.log, PATIENCE)
            for start in range(0, RUNS, 250):
                calls = [{"type": "tool", "agent": "bot", "run": str(start + n), "tool": "read"} for n in range(250)]
                assert first.post("/v1/events", json.dumps(calls)).status == 200
            eventually(lambda: first.metric("agentcol_exporter_sent_total", signal="logs") >= 2 * RUNS, PATIENCE)
        with Subprocess(config, folder / "second") as second:
            found = eventually(lambda: re.search(r"with (\d+) stored entries, in (.*) s", second.log), PATIENCE)
    assert int(found[1]) >= RUNS
    return float(found[2])


def report(comparisons: dict[str, Comparison], restore_seconds: float) -> None:
    def cores(micros: float) -> str:
        return str(math.ceil(WANTED_RATE * micros / 1e6 / BUSY_SHARE))

    results = comparisons.values()
    rows = [
        ("", [TITLES[name] for name in comparisons], "Target"),
        ("---", ["---" for _ in results], "---"),
        ("Records sent", [f"{each.records:,}" for each in results], ""),
        ("CPU for a record, one process", [f"{each.alone:.0f} µs" for each in results], ""),
        ("The same, summed over members", [f"{sum(each.members):.0f} µs" for each in results], ""),
        ("Ratio", [f"{each.ratio:.2f}" for each in results], f"At most {MOST_CPU}"),
        ("Furthest member from the mean", [f"{each.skew:.0%}" for each in results], f"At most {MOST_SKEW:.0%}"),
        ("The broker's CPU for a record", [f"{each.broker:.0f} µs" for each in results], ""),
        (f"**Members for {WANTED_RATE:,} records a second**", [cores(sum(each.members)) for each in results], ""),
        ("**Broker cores for that**", [cores(each.broker) for each in results], ""),
    ]
    for title, cells, target in rows:
        print(f"| {title} | {' | '.join(cells)} | {target} |".replace("|  |", "| |"))
    print(f"\nA partition of {RUNS:,} live runs is restored in {restore_seconds:.1f} s.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=8, help="times as many sessions as `make bench` sends")
    scale = parser.parse_args().scale
    with TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        comparisons = {name: compare(broker, Path(folder), name, scale) for name in TITLES}
        report(comparisons, restore(broker, Path(folder)))
    missed = [name for name, each in comparisons.items() if each.ratio > MOST_CPU or each.skew > MOST_SKEW]
    print(f"\nA target is missed with: {', '.join(missed)}." if missed else "\nAll targets are met.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
