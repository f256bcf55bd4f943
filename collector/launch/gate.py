"""Runs a command beside its private collector, and says what came of it."""

import signal
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from ..agents.health.record import HealthRecord, HealthState
from ..config.model import Configuration
from ..delivery.dispatch import Undelivered
from ..runtime.running import DRAIN_SECONDS, Collector
from .private import VERDICT, Verdict, make_private
from .signals import Signals


class Finding(NamedTuple):
    code: int
    health: HealthRecord | None
    undelivered: Undelivered


async def with_private_collector(
    configuration: Configuration,
    agent: str,
    run: str,
    command: Callable[[str], Awaitable[int]],
    signals: Signals,
    preferred_endpoint: str = "",
) -> Finding:
    """`command` is given the collector's address. Raises `StartError` or `LaunchError`."""
    with tempfile.TemporaryDirectory(prefix="agentcol-") as data_dir:
        collector = Collector(make_private(configuration, Path(data_dir), preferred_endpoint), ephemeral=True)
        await collector.start()
        patient = False
        try:
            code = await command(f"http://{collector.addresses['http']}")
            # With the terminal gone, nobody awaits a long probe.
            patient = signal.SIGHUP not in signals.received
        finally:
            with signals.routed(lambda _: collector.hurry()):
                undelivered = await collector.stop(None if patient else DRAIN_SECONDS, patient=patient)
    verdict = collector.exporters[VERDICT]
    assert isinstance(verdict, Verdict)
    return Finding(code, _own(list(verdict.latest.values()), agent, run), undelivered)


def _own(records: list[HealthRecord], agent: str, run: str) -> HealthRecord | None:
    """The command's run. Should the configuration have renamed or redacted it, the run that needs most attention."""
    named = [record for record in records if (record.agent, record.run) == (agent, run)]
    return min(named or records, key=lambda record: list(HealthState).index(record.state), default=None)
