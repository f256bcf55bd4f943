"""What a private collector has seen of its command. It is an exporter, so it sees what a backend would."""

import asyncio
from collections import Counter

from ..agents import names
from ..agents.health.record import HealthRecord, HealthState, Reason, health_records
from ..delivery.config import ExporterConfig
from ..model.otlp import protobuf
from ..model.records import Signal
from ..plugins.components import Context, Exporter

_KINDS: dict[str, str] = {**dict.fromkeys(names.MODEL_OPERATIONS, "model"), names.Operation.EXECUTE_TOOL: "tool"}


class Observer(Exporter[ExporterConfig]):
    def __init__(self, config: ExporterConfig, context: Context) -> None:
        super().__init__(config, context)
        self.over_budget = asyncio.Event()
        self.loops = 0
        self._latest: dict[tuple[str, str], HealthRecord] = {}
        self._calls: dict[bytes, str] = {}
        """By their spans' ids, since several pipelines may each export a call."""

    async def export(self, signal: Signal, request: bytes) -> int:
        batch = protobuf.decode(signal, request)
        for _, record in health_records(batch):
            earlier = self._latest.get((record.agent, record.run))
            self.loops += record.reason is Reason.REPEATING and not (earlier and earlier.reason is Reason.REPEATING)
            self._latest.pop((record.replaces_agent, record.replaces_run), None)
            self._latest[record.agent, record.run] = record
            if record.cost_over_budget or (record.cost_budget and (self.cost or 0) >= record.cost_budget):
                self.over_budget.set()
        for span in batch.spans:
            kind = _KINDS.get(span.attributes.text(names.OPERATION))
            if kind and names.DUPLICATE_OF not in span.attributes:
                self._calls[span.message.trace_id + span.message.span_id] = kind
        return 0

    @property
    def calls(self) -> Counter[str]:
        """Of the kinds `model` and `tool`."""
        return Counter(self._calls.values())

    @property
    def cost(self) -> float | None:
        """Of all runs, since the command has spent it whatever names it gave. None if no call had a price."""
        costs = [record.run_cost for record in self._latest.values() if record.run_cost is not None]
        return round(sum(costs), 9) if costs else None

    def runs_besides(self, health: HealthRecord | None) -> list[HealthRecord]:
        return [record for record in self._latest.values() if record is not health]

    def health_of(self, agent: str, run: str) -> HealthRecord | None:
        """Should the configuration have renamed or redacted the run, that of the run that needs most attention."""
        order = list(HealthState)
        worst = min(self._latest.values(), key=lambda record: order.index(record.state), default=None)
        return self._latest.get((agent, run), worst)
