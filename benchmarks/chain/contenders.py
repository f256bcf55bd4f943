"""The programs that are compared, and how each is started."""

import sys
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

_HERE = Path(__file__).parent
_TOOLS = _HERE.parents[1] / ".tools"
_AGENTCOL = Path(sys.executable).with_name("agentcol")
_FIRST_RELEASE = _TOOLS / "first-release" / "bin" / "agentcol"


class Job(Enum):
    """What a contender's output is held to."""

    PASS_THROUGH = auto()
    NEAREST = auto()
    """Rename, redact and truncate."""
    WHOLE_CHAIN = auto()


@dataclass(frozen=True)
class Contender:
    title: str
    job: Job
    command: tuple[str | Path, ...]
    """`{NAME}` in it, like `${env:NAME}` in a configuration, is one of HTTP, GRPC, BACKEND and DIRECTORY."""


def _agentcol(config: str, program: Path = _AGENTCOL) -> tuple[str | Path, ...]:
    # With `--ephemeral` it finishes what it holds when it is stopped, so that this work is counted too.
    return program, "run", "--ephemeral", "--config", _HERE / "config" / config


def _otelcol(config: str) -> tuple[str | Path, ...]:
    return _TOOLS / "otelcol" / "otelcol", "--config", _HERE / "config" / config


_ROTEL = (
    _TOOLS / "rotel" / "bin" / "rotel-agent",
    "start",
    "--otlp-http-endpoint={HTTP}",
    "--otlp-grpc-endpoint={GRPC}",
    "--otlp-exporter-endpoint={BACKEND}",
    "--otlp-exporter-protocol=http",
)

CONTENDERS = {
    "agentcol": Contender("agentcol, whole chain", Job.WHOLE_CHAIN, _agentcol("agentcol.yaml")),
    "first-release": Contender("agentcol 0.1.0", Job.WHOLE_CHAIN, _agentcol("first-release.yaml", _FIRST_RELEASE)),
    "otelcol": Contender("Collector, configured", Job.NEAREST, _otelcol("otelcol.yaml")),
    "agentcol-empty": Contender("agentcol, empty pipeline", Job.PASS_THROUGH, _agentcol("agentcol-empty.yaml")),
    "otelcol-empty": Contender("Collector, passing through", Job.PASS_THROUGH, _otelcol("otelcol-empty.yaml")),
    "rotel": Contender("Rotel, passing through", Job.PASS_THROUGH, _ROTEL),
}
