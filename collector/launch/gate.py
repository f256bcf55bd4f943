"""Runs a command beside its private collector, and says what came of it."""

import asyncio
import signal
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple

from ..config.model import Configuration
from ..delivery.dispatch import Undelivered
from ..runtime.running import DRAIN_SECONDS, Collector
from .findings import Findings
from .private import FINDINGS, make_private
from .signals import Signals


class Ending(NamedTuple):
    code: int
    findings: Findings
    undelivered: Undelivered
    ran_over_budget: bool
    """That was known while the command still ran."""


async def with_private_collector(
    configuration: Configuration,
    command: Callable[[str, asyncio.Event], Awaitable[int]],
    signals: Signals,
    preferred_endpoint: str = "",
) -> Ending:
    """`command` is given the collector's address, and an event that is set once a run is over its budget.

    Raises `StartError` or `LaunchError`.
    """
    with tempfile.TemporaryDirectory(prefix="agentcol-") as data_dir:
        collector = Collector(make_private(configuration, Path(data_dir), preferred_endpoint), ephemeral=True)
        await collector.start()
        findings = collector.exporters[FINDINGS]
        assert isinstance(findings, Findings)
        patient = False
        try:
            code = await command(f"http://{collector.addresses['http']}", findings.over_budget)
            ran_over_budget = findings.over_budget.is_set()
            # With the terminal gone, nobody awaits a long probe.
            patient = signal.SIGHUP not in signals.received
        finally:
            with signals.routed(lambda _: collector.hurry()):
                undelivered = await collector.stop(None if patient else DRAIN_SECONDS, patient=patient)
    return Ending(code, findings, undelivered, ran_over_budget)
