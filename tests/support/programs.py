"""The third-party servers that tests/interop/tools.mk installs."""

import json
import os
import socket
import subprocess
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import yaml

from agentcol.collector.model.otlp.json import encode
from support.backend import eventually
from support.loopback import get

TOOLS = Path(__file__).parents[2] / ".tools"


@contextmanager
def serving(command, ports, home, env=None):
    """Run a server in an empty environment, from when it listens on its ports. Its output goes to `log` in `home`."""
    home.mkdir(parents=True, exist_ok=True)
    environment = {"PATH": os.defpath, "HOME": str(home), **(env or {})}
    with (home / "log").open("ab") as log:
        process = subprocess.Popen(command, cwd=home, env=environment, stdout=log, stderr=log)
    try:
        eventually(lambda: process.poll() is not None or all(map(_listens, ports)), 300)
        assert process.poll() is None, (home / "log").read_text()[-3000:]
        yield
    finally:
        process.kill()
        process.wait()


def go_collector(program, config, ports, home):
    """The OpenTelemetry Collector, or a program built on it, without telemetry of its own."""
    home.mkdir(parents=True, exist_ok=True)
    config["service"]["telemetry"] = {"metrics": {"level": "none"}}
    (home / "config.yaml").write_text(yaml.safe_dump(config))
    binary = TOOLS / program / program.partition("-")[0]  # `otelcol-kafka` is a build of `otelcol`.
    return serving([binary, "--config", "config.yaml"], ports, home, {"OTEL_TRACES_SAMPLER": "always_off"})


def contents(records):
    """The Collector writes an absent body as an empty one."""
    return Counter(
        tuple(encode(part.message).replace(b'"body":{},', b"") for part in (record, record.scope, record.resource))
        for record in records
    )


def query(port, path):
    """The JSON of a successful answer, else None."""
    response = get(f"127.0.0.1:{port}", path)
    return json.loads(response.body) if response.status == 200 else None


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
