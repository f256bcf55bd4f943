"""A health record in plain words, so that every page, notice and command says the same."""

from typing import NamedTuple

from .record import HealthRecord, Reason, Resolution


class Explanation(NamedTuple):
    label: str
    """A few words, for a table's cell."""
    meaning: str
    advice: str
    """What to do. Empty where nothing needs doing."""


EXPLANATIONS = {
    Reason.EXITED: Explanation(
        "crashed",
        "The process exited with an error, and nothing came since.",
        "Read the agent's own log, then start it again.",
    ),
    Reason.HEARTBEAT_MISSED: Explanation(
        "no heartbeat",
        "Nothing has arrived for longer than the contract's heartbeat.",
        "Check that the process is running and can reach the collector.",
    ),
    Reason.UNTYPED_WAIT: Explanation(
        "waiting, details missing",
        "It is waiting, but the wait lacks a reason, an owner or a due time.",
        "Send them with the wait, or set defaults under `wait` in the contract.",
    ),
    Reason.DEPENDENCY: Explanation(
        "waiting for an answer",
        "It is waiting for someone else, and the answer is not yet due.",
        "Answer it, or tell the wait's owner.",
    ),
    Reason.OUTCOME_PASSED: Explanation("done and verified", "It ended, and the check passed.", ""),
    Reason.OUTCOME_FAILED: Explanation(
        "ended, check failed",
        "It ended, but the check failed.",
        "Reopen the task, and tell the agent which check failed.",
    ),
    Reason.UNVERIFIED_CLAIM: Explanation(
        "ended, not verified",
        "It finished, and no check has confirmed the result.",
        "To have results verified, give the contract an `outcome` that can run, or send an `outcome` event.",
    ),
    Reason.OVERDUE_WAIT: Explanation(
        "answer overdue",
        "The answer that it waits for is overdue.",
        "Answer it, or remind the wait's owner.",
    ),
    Reason.REPEATING: Explanation(
        "repeating itself",
        "It keeps making the same tool calls, with the same results.",
        "Interrupt it, and retry once with a hint or another approach.",
    ),
    Reason.TURN_FAILED: Explanation(
        "turn failed",
        "Its last turn ended in an error, and no work came since.",
        "Read the turn's error, then send the prompt again.",
    ),
    Reason.PROGRESS_UNKNOWN: Explanation(
        "progress unknown",
        "The progress probe gave no number, so work cannot be told from a stall.",
        "Run the contract's progress probe by hand, and mend it.",
    ),
    Reason.PROGRESS_REGRESSED: Explanation(
        "lost ground",
        "Its progress counter moved, but not past its best value.",
        "Check whether work was undone, or the counter was reset.",
    ),
    Reason.PROGRESS: Explanation("making progress", "The task moved forward in the last window.", ""),
    Reason.PROVIDER_ERRORS: Explanation(
        "model calls failing",
        "Its model calls keep failing.",
        "Check the provider's status, the rate limits and the API key.",
    ),
    Reason.NO_PROGRESS: Explanation(
        "busy, no progress",
        "It has been active for a whole window without progress.",
        "Look at its latest calls, and retry once with a narrower task.",
    ),
    Reason.WINDOW_OPEN: Explanation("too early to tell", "It started or resumed less than a window ago.", ""),
    Reason.SILENT: Explanation(
        "quiet",
        "It has shown no work lately. It may be idle, slow or gone.",
        "To tell which, send heartbeats (`agentcol exec` does) and set `heartbeat` in the contract.",
    ),
}

OVER_COST_LIMIT = Explanation(
    "spending without progress",
    "It has spent more than the contract allows since its last progress.",
    "Stop it, or raise `max_cost_without_progress`.",
)

OVER_BUDGET = Explanation(
    "over its budget",
    "It has spent all that the contract allows for a run.",
    "Stop it, or raise `max_cost`.",
)

RESOLUTIONS = {
    Resolution.PROGRESS: "it is making progress again",
    Resolution.OUTCOME_PASSED: "its check passed",
    Resolution.CONTACT: "it is in contact again",
    Resolution.ENDED: "the run has ended",
    Resolution.DISMISSED: "it was dismissed",
    Resolution.EXPIRED: "the run was forgotten, and the incident expired unresolved",
}


def summary(record: HealthRecord) -> str:
    """One line, such as `stuck: repeating itself (tool: Bash)`. It holds telemetry's text: escape it."""
    line = f"{record.state}: {EXPLANATIONS[record.reason].label}"
    if found := details(record):
        line += f" ({'; '.join(found)})"
    return line


def overspending(record: HealthRecord) -> Explanation | None:
    """The limit on its cost that it has passed, if any."""
    return OVER_BUDGET if record.cost_over_budget else OVER_COST_LIMIT if record.cost_over_limit else None


def details(record: HealthRecord) -> list[str]:
    """What is particular to this run: the wait, the evidence that a person can read, the spending."""
    found: list[str] = []
    wait = [record.dependency_reason, record.dependency_owner and f"owner: {record.dependency_owner}"]
    if any(wait):
        found.append(", ".join(filter(None, wait)))
    found += (reference for reference in record.evidence if not reference.startswith("span: "))
    if record.cost_over_limit:
        found.append(f"${record.cost_since_progress or 0:.2f} spent without progress")
    if record.cost_over_budget:
        found.append(f"${record.run_cost or 0:.2f} spent, with a budget of ${record.cost_budget or 0:.2f}")
    return found
