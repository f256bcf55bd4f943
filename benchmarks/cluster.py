"""What a cluster costs against one process, how evenly it shares the load, and how long a restore takes."""

import json
import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from support.backend import eventually
from support.collector import Subprocess
from support.kafka import Broker

from .chain.backend import Backend
from .chain.loads import LOADS, Traffic, traffic
from .chain.sessions import Author

MEMBERS, PARTITIONS, RUNS = 4, 24, 10_000
MOST_CPU, MOST_SKEW = 1.6, 0.2
CHAIN = ("normalize", "identity", "redact", "assemble", "findings", "truncate", "health", "metrics")
PATIENCE = 600
QUIET_SECONDS = 1.5


def configured(backend: Backend, cluster: dict[str, Any] | None) -> dict[str, Any]:
    readers = [{"pull": {"exporter": {"prometheus": {"host": "127.0.0.1", "port": 0}}}}]
    service = {"pseudonym_key": "benchmark", "telemetry": {"metrics": {"readers": readers}}}
    return {
        "processors": dict.fromkeys(
            ("normalize", "identity", "redact", "assemble", "findings", "truncate", "health", "metrics")
        ),
        "exporters": {"otlp_http": {"endpoint": backend.url}},
        "service": service | ({"cluster": cluster} if cluster else {}),
    }


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / 100


def send(collectors: Sequence[Subprocess], load: Traffic, backend: Backend) -> None:
    """In turn to each, and then until the backend has had no span for a while."""
    for request, collector in zip(load.requests, cycle(collectors)):
        assert collector.post(f"/v1/{request.signal}", request.bodies["protobuf"]).status == 200
    wait_until_quiet(backend)


def wait_until_quiet(backend: Backend) -> None:
    before = -1
    while before != (before := sum(signal == "traces" for signal, _ in list(backend.received))):
        time.sleep(QUIET_SECONDS)


def used_by(pids: Sequence[int], work: Callable[[], None]) -> list[float]:
    before = list(map(cpu_seconds, pids))
    work()
    return [cpu_seconds(pid) - start for pid, start in zip(pids, before, strict=True)]


def compare(broker: Broker, folder: Path) -> bool:
    author, is_met = Author(1), True
    with Backend() as backend, ExitStack() as stack:
        cluster = {"brokers": [broker.address], "name": "load", "partitions": PARTITIONS}
        one = stack.enter_context(Subprocess(configured(backend, None), folder / "one"))
        members = [Subprocess(configured(backend, cluster), folder / f"member-{n}") for n in range(MEMBERS)]
        for member in members:
            stack.enter_context(member)
        share = PARTITIONS // MEMBERS
        eventually(lambda: all(each.metric("agentcol_cluster_partitions") == share for each in members), PATIENCE)
        print("| Load | Records | One process | Cluster | Ratio | Furthest member from the mean | Broker |")
        for name in ("events", "payloads"):
            warm_up = traffic(LOADS[name].write(author, 100), "batched")
            load = traffic(LOADS[name].write(author, 8 * LOADS[name].sessions), "batched")
            send([one], warm_up, backend)
            send(members, warm_up, backend)
            [alone] = used_by([one.process.pid], lambda load=load: send([one], load, backend))
            pids = [each.process.pid for each in (*members, broker)]
            *shares, of_broker = used_by(pids, lambda load=load: send(members, load, backend))
            ratio, skew = sum(shares) / alone, max(abs(each * MEMBERS / sum(shares) - 1) for each in shares)
            micros = [f"{seconds / load.records * 1e6:.0f} µs" for seconds in (alone, sum(shares), of_broker)]
            print(f"| {name} | {load.records:,} | {micros[0]} | {micros[1]} | {ratio:.2f} | {skew:.0%} | {micros[2]} |")
            is_met &= ratio <= MOST_CPU and skew <= MOST_SKEW
    return is_met


def restore(broker: Broker, folder: Path) -> None:
    with Backend() as backend:
        config = configured(backend, {"brokers": [broker.address], "name": "restore", "partitions": 1})
        with Subprocess(config, folder / "first") as first:
            eventually(lambda: "took over" in first.log, PATIENCE)
            for start in range(0, RUNS, 250):
                calls = [{"type": "tool", "agent": "bot", "run": str(start + n), "tool": "read"} for n in range(250)]
                assert first.post("/v1/events", json.dumps(calls)).status == 200
            eventually(lambda: first.metric("agentcol_exporter_sent_total", signal="traces") >= RUNS, PATIENCE)
        with Subprocess(config, folder / "second") as second:
            found = eventually(lambda: re.search(r"took over 1 partitions in (.* s)", second.log), PATIENCE)
    print(f"A partition of {RUNS:,} live runs is restored in {found[1]}.")


def main() -> int:
    with TemporaryDirectory() as name, Broker(Path(name)) as broker:
        is_met = compare(broker, Path(name))
        restore(broker, Path(name))
    if not is_met:
        print(f"Missed: at most {MOST_CPU} times the CPU, and each member within {MOST_SKEW:.0%} of the mean.")
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
