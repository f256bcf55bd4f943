"""`agentcol exec` as a gate: a collector of the command's own judges the run, and that decides the exit code."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path

from ..agents.health import words
from ..agents.health.terms import Terms
from ..config.model import Configuration, type_of
from ..launch.client import DEFAULT_ENDPOINT, Client, Connection, LaunchError
from ..launch.job_summary import GITHUB_VARIABLE, JobSummary, figures
from ..launch.private import Ending, plain_configuration, with_private_collector, with_terms
from ..launch.reporter import takes_telemetry
from ..launch.signals import Signals
from ..plugins.registry import Group
from .options import load_or_exit
from .summary import closing
from .terminal import say

_FELL_SHORT = 3
_EXPORT_DELAY_MS = 500
"""Under a budget. All that is spent while telemetry waits to be sent is spent past it."""
_Start = Callable[[Connection, asyncio.Event, Callable[[str], None]], Awaitable[int]]


@dataclass(frozen=True, slots=True)
class Job:
    connection: Connection
    """To the user's running collector, if there is one."""
    client: Client | None
    terms: Terms
    config_path: Path | None
    require: str | None

    async def run(self, start: _Start, signals: Signals) -> int:
        """Raises `LaunchError` or `StartError`."""
        configuration = await self._configuration()
        if self.terms.attempts and not (self.client and self.client.can_be_sent_back):
            say("only Claude Code can be sent back, and the command is not `claude`; --attempts may do nothing")

        silence: list[str] = []

        def command(endpoint: str, over_budget: asyncio.Event) -> Awaitable[int]:
            private = replace(self.connection, endpoint=endpoint, token="")
            if self.terms.max_cost is None:
                return start(private, asyncio.Event(), silence.append)
            return start(replace(private, export_delay_ms=_EXPORT_DELAY_MS), over_budget, silence.append)

        managed = self.client.managed_endpoint() if self.client else ""
        return self._conclude(await with_private_collector(configuration, command, signals, managed), silence)

    async def _configuration(self) -> Configuration:
        if self.config_path:
            configuration = load_or_exit(self.config_path, needs=(Group.RECEIVERS,))
        elif await takes_telemetry(self.connection):
            configuration = plain_configuration(self.connection)
        else:
            configuration = plain_configuration(None)
            if self.connection.endpoint != DEFAULT_ENDPOINT:
                say(f"no collector takes telemetry at {self.connection.endpoint}, so none of it is kept")
        if (self.require or self.terms) and "health" not in map(type_of, configuration.processors):
            option = "--check" if self.terms.checks else "--require" if self.require else "--max-cost"
            raise LaunchError(f"{option} needs the `health` processor in a pipeline of the configuration")
        return with_terms(configuration, self.terms) if self.terms else configuration

    def _conclude(self, ending: Ending, silence: list[str]) -> int:
        agent, run = self.connection.agent, self.connection.run
        health = ending.observer.health_of(agent, run)
        if silence and not ending.observer.runs_besides(health):  # Else it did send, under other names.
            say(silence[0])
        changes = self.terms.changed_files() if self.terms.changed_files else ()
        has_budget = self.terms.max_cost is not None
        faults = {
            "--max-cost was reached": has_budget and ending.observer.over_budget.is_set(),
            "protected files changed": bool(changes),
            f"required {self.require}": self.require is not None and (health is None or health.state != self.require),
        }
        remarks = [remark for remark, holds in faults.items() if holds]
        if has_budget and ending.ran_over_budget and ending.code:
            state = "ended by signal"  # The health record takes it for a crash.
        else:
            state = words.summary(health) if health else "no health record"
        summary = JobSummary(f"{agent} {run}", "; ".join([state, *remarks]), figures(health, ending.observer, changes))
        _show_on_github(summary)
        for line in (*closing(ending.undelivered, ephemeral=True), *summary.lines()):
            say(line)
        return _FELL_SHORT if remarks else ending.code or int(bool(ending.undelivered))


def _show_on_github(summary: JobSummary) -> None:
    if path := os.environ.get(GITHUB_VARIABLE):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(summary.markdown())
        except OSError as error:
            say(f"cannot write the summary to ${GITHUB_VARIABLE}: {error.strerror}")
