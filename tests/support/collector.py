"""A running collector on free ports: `InProcess` on a thread of the test, `Subprocess` as `agentcol run`.

Both take YAML, in which `receivers` and `service.pipelines` may be left out: an `otlp` receiver then feeds one pipeline
of all the processors and exporters, in their order.
"""

import asyncio
import os
import re
import signal
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from agentcol.collector.config.load import loads
from agentcol.collector.config.model import ComponentSpec
from agentcol.collector.runtime.running import Collector
from support.backend import eventually
from support.loopback import ask, get
from support.replay import otlp_requests

AGENTCOL = Path(sys.executable).with_name("agentcol")
CHAIN = {"processors": dict.fromkeys(("normalize", "identity", "redact", "assemble", "findings", "truncate", "health"))}
SCRAPED = {"metrics": {"readers": [{"pull": {"exporter": {"prometheus": {"port": 0}}}}]}}
"""A `service.telemetry` that `Subprocess.scrape` can read."""


def complete(config, *, grpc=False):
    sections = yaml.safe_load(config) if isinstance(config, str) else dict(config)
    protocols = {name: {"endpoint": "127.0.0.1:0"} for name in (("http", "grpc") if grpc else ("http",))}
    sections.setdefault("receivers", {"otlp": {"protocols": protocols}})
    service = sections.setdefault("service", {})
    service.setdefault("extensions", list(sections.get("extensions") or ()))
    ends = {group: list(sections.get(group) or ()) for group in ("receivers", "processors", "exporters")}
    service.setdefault("pipelines", {"agents": ends})
    return yaml.safe_dump(sections, sort_keys=False)


class _Client:
    def post(self, path, body, content_type=None, headers=None):
        """Without a type, the body's first byte tells JSON."""
        body = body.encode() if isinstance(body, str) else body
        content_type = content_type or ("application/json" if body[:1] in b"{[" else "application/x-protobuf")
        return ask(self.addresses["http"], "POST", path, body, {"Content-Type": content_type, **(headers or {})})

    def play(self, recording):
        """Post each request of an OTLP/JSON recording."""
        for kind, request in otlp_requests(recording):
            assert self.post(f"/v1/{kind}", request).status == 200

    @property
    def url(self):
        return f"http://{self.addresses['http']}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class InProcess(_Client):
    """`processors` maps ids to the test's own classes, which go at the end of every pipeline."""

    def __init__(self, config, data_dir, *, ephemeral=False, grpc=False, processors=None):
        configuration = replace(loads(complete(config, grpc=grpc)), data_dir=data_dir)
        own = {id: ComponentSpec(id, cls, cls.Config()) for id, cls in (processors or {}).items()}
        pipelines = {name: replace(p, processors=(*p.processors, *own)) for name, p in configuration.pipelines.items()}
        configuration = replace(configuration, processors=configuration.processors | own, pipelines=pipelines)
        self.collector = Collector(configuration, ephemeral=ephemeral)
        self.stats = self.collector.stats
        self.undelivered = None

    def start(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self.call(self.collector.start())
        except BaseException:
            self._end_loop()
            raise
        self.addresses = self.collector.addresses

    def call(self, coroutine):
        """Run a coroutine on the collector's event loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def stop(self, seconds=None):
        """Stop as SIGTERM does, and return what stayed undelivered."""
        if not self._loop.is_closed():
            self.undelivered = self.call(self.collector.stop(seconds))
            self._end_loop()
        return self.undelivered

    def problems(self):
        return [f"{problem.component}: {problem.message}" for problem in self.stats.problems()]

    def _end_loop(self):
        self.call(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


class Subprocess(_Client):
    """It keeps its configuration, `data` directory and `log` in `directory`, and can be started again."""

    def __init__(self, config, directory, *arguments, env=None, grpc=False):
        directory.mkdir(parents=True, exist_ok=True)
        self.data_dir = directory / "data"
        self._log = directory / "log"
        (directory / "config.yaml").write_text(complete(config, grpc=grpc))
        self.command = [AGENTCOL, "run", "--config", directory / "config.yaml", *arguments]
        clean = {name: value for name, value in os.environ.items() if not name.startswith(("OTEL_", "AGENTCOL_"))}
        self.env = clean | {"AGENTCOL_DATA_DIR": str(self.data_dir)} | (env or {})

    @property
    def log(self):
        """Standard output and error since the latest start."""
        return self._log.read_bytes()[self._log_start :].decode()

    def start(self):
        with self._log.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(self.command, env=self.env, stdout=log, stderr=log)
        eventually(lambda: "agentcol is ready" in self.log or self.process.poll() is not None, 60)
        assert self.process.poll() is None, self.log
        patterns = {
            "http": r"OTLP/HTTP.* on https?://([\w.]+:\d+)",
            "grpc": r"OTLP/gRPC on ([\w.]+:\d+)",
            "health": r"health check on http://([\w.]+:\d+)",
            "metrics": r"own metrics on http://([\w.]+:\d+)",
        }
        self.addresses = {name: found[1] for name, each in patterns.items() if (found := re.search(each, self.log))}

    def scrape(self):
        """The samples on the Prometheus page of its own metrics."""
        families = text_string_to_metric_families(get(self.addresses["metrics"], "/metrics").body.decode())
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of one of its own metrics, over the series that have these labels."""
        return sum(s.value for s in self.scrape() if s.name == name and labels.items() <= s.labels.items())

    def stop(self, number=signal.SIGTERM):
        """Returns the exit code."""
        self.process.send_signal(number)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()
