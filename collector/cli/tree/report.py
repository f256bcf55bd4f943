"""A replay for a person to read: its traces, each run's last health, and the totals."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from click import style

from ...agents.health.record import HealthRecord, HealthState, Transition, health_records
from ...agents.health.words import EXPLANATIONS, summary
from ...agents.names import MODEL_OPERATIONS, Operation
from ...model.batch import Batch
from ...plugins.stats import Stat, Stats
from ..terminal import dollars, plural, printable
from .calls import Call, Usage, agents_work, subagents
from .traces import clock, trace_lines

_COLORS = {HealthState.COMPLETED: "green", HealthState.WORKING: "green", HealthState.WAITING: "yellow"}


@dataclass(slots=True)
class _Run:
    last: HealthRecord
    incidents: list[tuple[int, HealthRecord]] = field(default_factory=list[tuple[int, HealthRecord]])


class Report:
    """Keeps a few short values of each span, so a long replay fits in memory."""

    def __init__(self) -> None:
        self._traces: dict[bytes, list[Call]] = {}
        self._runs: dict[tuple[str, str], _Run] = {}
        self._events = 0
        self._points = 0

    def add(self, batch: Batch) -> None:
        for span in batch.spans:
            self._traces.setdefault(span.message.trace_id, []).append(Call.of(span))
        for event, health in health_records(batch):
            run = self._runs.setdefault((health.agent, health.run), _Run(health))
            run.last = health
            if health.replaces_run and (merged := self._runs.get((health.replaces_agent, health.replaces_run))):
                run.incidents[:0] = merged.incidents
                del self._runs[health.replaces_agent, health.replaces_run]
            if health.incident_transition is Transition.OPENED:
                run.incidents.append((event.time, health))
        self._events += len(batch.events)
        self._points += sum(metric.count for metric in batch.metrics)

    def lines(self, stats: Stats, width: int, *, all_spans: bool = False) -> Iterator[str]:
        traces = list(self._traces.values())
        work = [] if all_spans else [agents_work(trace) for trace in traces]
        shown = work if any(work) else traces
        yield from trace_lines(shown, width)
        if hidden := sum(map(len, traces)) - sum(map(len, shown)):
            yield style(f"Left out, unless you add --all-spans: {plural(hidden, 'span')} without a call", dim=True)
            yield ""
        if self._runs:
            yield style("Health", bold=True, underline=True)
            for run in self._runs.values():
                yield from _health_lines(run)
            yield ""
        yield from self._total_lines(stats)

    def _total_lines(self, stats: Stats) -> Iterator[str]:
        calls = [call for trace in self._traces.values() for call in trace]
        usage = Usage.total(calls)
        tools = [call for call in calls if call.operation == Operation.EXECUTE_TOOL]
        delegated = {call for trace in self._traces.values() for call in subagents(trace)}
        turns = [call for call in calls if call.operation == Operation.INVOKE_AGENT and not call.aside]
        counts = [
            _count([turn for turn in turns if turn not in delegated], "turn"),
            _count([turn for turn in turns if turn in delegated], "subagent"),
            _count([call for call in calls if call.operation in MODEL_OPERATIONS], "model call"),
            _count(tools, "tool call"),
        ]
        tokens = f"{usage.input:,} tokens in and {usage.output:,} out" if usage.input or usage.output else ""
        if totals := ", ".join(filter(None, (*counts, tokens, "" if usage.cost is None else dollars(usage.cost)))):
            yield style(totals, bold=True)
        for stat, label, verb in ((Stat.REDACTIONS, "kind", "Redacted"), (Stat.DROPPED, "reason", "Dropped")):
            counts_by_name = Counter[str]()
            for reading in stats.readings(stat):
                counts_by_name[reading.labels[label]] += int(reading.value)
            if counts_by_name.total():
                yield f"{verb}: {', '.join(f'{count:,} {name}' for name, count in counts_by_name.most_common())}"
        if calls or self._events or self._points:
            items = f"{plural(len(calls), 'span')}, {plural(self._events, 'log record')}"
            yield style(f"{items} and {plural(self._points, 'data point')}; --format json shows them in full", dim=True)
        else:
            yield "No telemetry."


def _count(calls: list[Call], noun: str) -> str:
    failed = sum(1 for call in calls if call.error)
    return plural(len(calls), noun) + (f" ({failed:,} failed)" if failed else "") if calls else ""


def _health_lines(run: _Run) -> Iterator[str]:
    last = run.last
    yield ""
    yield f"{printable(last.agent, 48) or 'unnamed'}, run {printable(last.run, 64)}"
    for time, incident in run.incidents:
        if summary(incident) != summary(last):
            yield f"  {style('▲', fg='red')} at {clock(time)} it was {printable(summary(incident))}"
    yield "  " + style(f"● {printable(summary(last))}", fg="red" if last.alert else _COLORS.get(last.state), bold=True)
    explanation = EXPLANATIONS[last.reason]
    for sentence in filter(None, (explanation.meaning, explanation.advice)):
        yield style(f"    {sentence}", dim=True)
