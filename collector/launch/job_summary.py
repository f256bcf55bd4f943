"""The few lines that a job ends with, for the terminal and for GitHub's page of the job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..agents.health.record import HealthRecord, Outcome
from ..cli.terminal import dollars, plural, printable
from .observer import Observer

GITHUB_VARIABLE = "GITHUB_STEP_SUMMARY"
_MOST_NAMED = 5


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
    calls, others = observer.calls, [f"{each.agent} {each.run}" for each in observer.runs_besides(health)]
    return {
        "checks": _checks(health, changes),
        "loops": str(observer.loops or "none"),
        "calls": f"{plural(calls['model'], 'model call')}, {plural(calls['tool'], 'tool call')}",
        "cost": _cost(observer.cost, health.cost_budget),
        **({"other runs": f"{_some_of(others)} (counted above, but not in the state)"} if others else {}),
    }


def _checks(health: HealthRecord, changes: Sequence[str]) -> str:
    unknown = "none" if health.version_outcome == "reported" else "no result"
    text = unknown if health.outcome is Outcome.UNKNOWN else str(health.outcome)
    if changes:
        text = f"failed: {_some_of(changes)}"
    if health.steer_attempts:
        text += (
            f"; the agent was sent back {'once' if health.steer_attempts == 1 else f'{health.steer_attempts} times'}"
        )
    return text


def _some_of(items: Sequence[str]) -> str:
    more = f" and {len(items) - _MOST_NAMED} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(items[:_MOST_NAMED]) + more


def _cost(cost: float | None, budget: float | None) -> str:
    if cost is None:
        return "unknown" + (", so the budget could not be applied" if budget else "")
    return dollars(cost) + (f" of {dollars(budget)}" if budget else "")


def _code(text: str) -> str:
    """A code span, in which an agent's text can make no link, image, mention or table cell."""
    line = printable(text, 1000).replace("|", "\N{BROKEN BAR}")
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"
