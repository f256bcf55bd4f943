"""The few lines that a job ends with, for the terminal and for GitHub's page of the job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..agents.health.record import HealthRecord, Outcome
from ..cli.terminal import dollars, plural, printable
from .observer import Observer

GITHUB_VARIABLE = "GITHUB_STEP_SUMMARY"
_CHANGES_NAMED = 5


@dataclass(frozen=True, slots=True)
class JobSummary:
    name: str
    state: str
    figures: dict[str, str]

    def lines(self) -> list[str]:
        """The state comes last, where a script looks for it."""
        return [*(f"{key}: {text}" for key, text in self.figures.items()), f"{self.name}: {self.state}"]

    def markdown(self) -> str:
        rows = (
            f"| {key.capitalize()} | {_code(text)} |" for key, text in {"state": self.state, **self.figures}.items()
        )
        return "\n".join(["", f"| agentcol | {_code(self.name)} |", "| --- | --- |", *rows, "", ""])


def figures(health: HealthRecord | None, observer: Observer, changes: Sequence[str]) -> dict[str, str]:
    """`changes` are those to protected files."""
    if health is None:
        return {}
    calls = observer.calls
    return {
        "checks": _checks(health, changes),
        "loops": str(observer.loops or "none"),
        "calls": f"{plural(calls['model'], 'model call')}, {plural(calls['tool'], 'tool call')}",
        "cost": _cost(health),
    }


def _checks(health: HealthRecord, changes: Sequence[str]) -> str:
    unknown = "none" if health.version_outcome == "reported" else "no result"
    text = unknown if health.outcome is Outcome.UNKNOWN else str(health.outcome)
    if changes:
        more = f" and {len(changes) - _CHANGES_NAMED} more" if len(changes) > _CHANGES_NAMED else ""
        text = f"failed: {', '.join(changes[:_CHANGES_NAMED])}{more}"
    if health.steer_attempts:
        text += (
            f"; the agent was sent back {'once' if health.steer_attempts == 1 else f'{health.steer_attempts} times'}"
        )
    return text


def _cost(health: HealthRecord) -> str:
    if health.run_cost is None:
        return "unknown" + (", so the budget could not be applied" if health.cost_budget else "")
    return dollars(health.run_cost) + (f" of {dollars(health.cost_budget)}" if health.cost_budget else "")


def _code(text: str) -> str:
    """A code span, in which an agent's text can make no link, image, mention or table cell."""
    line = printable(text, 1000).replace("|", "\N{BROKEN BAR}")
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"
