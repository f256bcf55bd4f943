"""Reads the state of version 1, which release 0.1.0 stored. There a run was one flat struct, on a clock of its own."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ...collector.plugins.components import Step
from .agents import GAUGE
from .runs import BY_CONTACT, RUNS, Runs, TrackedRun
from .signals import ClockTime

OLD_CLOCK = "clock"


class OldClock(msgspec.Struct, gc=False):
    wall: int
    """When the collector was last running. The partition's clock goes on from there."""
    down: int = 0
    """How far the runs' times were behind that."""


def from_version_1(step: Step) -> None:
    """What belongs to an agent has kept its form."""
    state, runs = step.state, Runs(step.state)
    clock = state.get(OLD_CLOCK, OldClock) or OldClock(step.clock)
    state.delete(OLD_CLOCK)
    state.reschedule(GAUGE, step.clock)
    for key in state.keys(BY_CONTACT):
        state.delete(key)
    for key in state.keys(RUNS):
        tracked = convert_run(state.get(key, dict[str, Any]) or {}, clock)
        runs.list_by_contact(tracked)
        runs.put(tracked, due=step.clock)
        state.save()


def convert_run(old: Mapping[str, Any], clock: OldClock) -> TrackedRun:
    evidence = old.get("evidence", {})
    new = {
        **_pick(old, run="run", first_at="first_at", judged_at="judged_at", conditions="met"),
        **_pick(old, outcome_probe="outcome_check", progress_probe="progress_check", to_dismiss="to_dismiss"),
        "incidents": _pick(old, open="incidents", causes="causes"),
        "source": {
            **_pick(old, adapters="sources", resource="resource", contact_wall="contact_wall"),
            **_pick(old, trace_id="trace_id", span_id="span_id", parent_id="parent_id"),
        },
        "reported": {
            **_pick(old, verdict="verdict", at="told_at", count="records"),
            **_pick(old, has_news="has_news", is_final="is_final", replaces="replaces"),
        },
        "evidence": {
            **_pick(evidence, progress="progress", reports_progress="has_reported"),
            "contact": _pick(
                evidence, time="newest_time", at="contact_at", exit_time="exit_time", exit_code="exit_code"
            ),
            "window": _pick(evidence, time="restart_time", at="restart_at", repeats="repeats"),
            "calls": {
                **_pick(evidence, time="call_time", at="call_at"),
                "model_failures": int(evidence.get("model_failed", False)),
                **_pick(evidence, first_failure_at="call_at"),
                **_pick(evidence, tool_time="tool_time", task_time="new_work_time", recent="history"),
            },
            "cost": _pick(evidence, usd="usd", usd_since_progress="usd_since_progress", entries="ledger"),
            "waits": {
                **_pick(evidence, open="waits", answer_time="answer_time", resume_time="resume_time"),
                **_pick(evidence, last_start_time="waited_from_time", last_end_time="waited_until_time"),
                **_pick(evidence, turn_start_time="turn_start_time"),
            },
            "claim": {
                **_pick(evidence, done_time="done_time", work_time="work_time", at="claim_at", count="claims"),
                **_pick(evidence, turn_end_time="turn_end_time", turn_failed_time="turn_failed_time"),
            },
            "check": _pick(evidence, version="outcome_version", result="result", is_outdated="recheck"),
        },
    }
    tracked = msgspec.convert(new, TrackedRun)
    tracked.change_times(ClockTime, lambda at: at + clock.down)
    tracked.evidence.cost.is_known = tracked.evidence.cost.usd > 0
    tracked.source.start_wall = tracked.first_at
    for wait in tracked.evidence.waits.open:
        wait.worked_on = tracked.evidence.progress.time > wait.time
    return tracked


def _pick(old: Mapping[str, Any], **old_names: str) -> dict[str, Any]:
    """The fields that are set, each under its new name."""
    return {name: old[old_name] for name, old_name in old_names.items() if old_name in old}
